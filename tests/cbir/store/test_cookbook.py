"""Every recipe's answer, against one worked out in Python from the arrays and the images' properties."""

import runpy
import shutil
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cbir.store.cookbook import Recipe, recipes
from cbir.store.querying.queries import plain
from tests import phantoms

ROOT = Path(__file__).parents[3]
RECIPES = {recipe.name: recipe for recipe in recipes()}


@pytest.fixture(scope="module")
def stocked(filled, collection, tmp_path_factory):
    """The collection, with a copy that leaks into another split, a blank picture, and links."""
    folder = tmp_path_factory.mktemp("more")
    shutil.copy(collection / "images" / "bone0.png", folder / "copy.png")
    phantoms.write_dicom(folder / "blank.dcm", np.zeros((40, 40)))
    (folder / "labels.csv").write_text("path,label,group,split\ncopy.png,head,bone-0,test\n")
    filled.add(folder, labels=folder / "labels.csv")
    filled.link(4)
    return filled


@pytest.fixture(scope="module")
def ask(stocked):
    def answer(name, *columns, **values):
        """The named columns of each row, with ids for nodes."""
        rows = stocked.cypher(RECIPES[name].query, RECIPES[name].parameters | values)
        picked = [tuple(row[c]["id"] if hasattr(row[c], "labels") else row[c] for c in columns) for row in rows]
        return [row[0] for row in picked] if len(columns) == 1 else picked

    return answer


def anatomy(archive, image):
    tree, regions = archive.hierarchy(image.id), archive.regions(image.id)
    above = [[m for m in range(n) if tree.end[m] > n] for n in range(len(tree))]
    return SimpleNamespace(id=image.id, tree=tree, regions=regions, above=above, ids=[r.id for r in regions])


@pytest.fixture(scope="module")
def chests(stocked):
    return [anatomy(stocked, image) for image in stocked.images({"label": "chest"})]


@pytest.fixture(scope="module")
def chest(chests):
    return chests[0]


def outermost(image, numbers):
    return [n for n in numbers if not set(image.above[n]) & set(numbers)]


def test_census(stocked, ask):
    kinds = defaultdict(list)
    for image in stocked.images():
        kinds[image.modality, image.label].append(image.patient)
    expected = {(*kind, len(owners), len(set(owners) - {None})) for kind, owners in kinds.items()}
    assert set(ask("census", "modality", "label", "images", "patients")) == expected


def test_subtree(ask, chest):
    for n in 0, 1, 5, len(chest.ids) - 1:
        expected = [(chest.ids[m], chest.tree.depth[m] - chest.tree.depth[n]) for m in range(n, chest.tree.end[n])]
        assert sorted(ask("subtree", "region", "levels", region=chest.ids[n])) == sorted(expected)


def test_neighbors(ask, chest):
    for n in np.unique(chest.tree.neighbor_pairs())[::25]:
        own = chest.regions[n].brightness
        expected = {chest.ids[m]: chest.regions[m].brightness - own for m in chest.tree.neighbors(n)}
        assert dict(ask("neighbors", "neighbor", "brighter_by", region=chest.ids[n])) == expected != {}


def test_common_ancestor(ask, chest):
    for a, b in np.random.default_rng(0).integers(len(chest.ids), size=(10, 2)):
        both = chest.tree.mask(a) | chest.tree.mask(b)
        smallest = max(n for n in [*chest.above[a], a] if chest.tree.mask(n)[both].all())
        assert ask("common-ancestor", "region", region=chest.ids[a], other=chest.ids[b]) == [chest.ids[smallest]]


def test_in_a_box(ask, chest):
    boxes = chest.tree.boxes / np.tile(chest.tree.shape[::-1], 2)
    inside = np.flatnonzero((boxes >= 0.1).all(1) & (boxes <= 0.9).all(1)).tolist()
    assert set(ask("in-a-box", "region", image=chest.id)) == {chest.ids[n] for n in outermost(chest, inside)} != set()


@pytest.mark.parametrize("count", [1, 2, 12, 100, 1000])
def test_partition(ask, chest, count):
    parts, sizes = np.unique(cut := chest.tree.partition(count=count), return_counts=True)
    rows = ask("partition", "region", "whole", "share", image=chest.id, count=count)
    assert {(part, whole): share for part, whole, share in rows} == pytest.approx(
        {(chest.ids[n], size == chest.tree.area[n]): size / cut.size for n, size in zip(parts, sizes, strict=True)}
    )


def test_hounsfield(ask, chest):
    within = [n for n, region in enumerate(chest.regions) if -900 <= region.mean <= -500]
    assert set(ask("hounsfield", "region", image=chest.id)) == {chest.ids[n] for n in outermost(chest, within)} != set()


def likeness(archive, image_id):
    ids, vectors = archive.vectors()
    scores = dict(zip(ids.tolist(), (1 + vectors @ vectors[ids == image_id][0]) / 2, strict=True))
    return dict(sorted(scores.items(), key=lambda item: -item[1])[1:])


def test_nearest_images(stocked, ask, chest):
    expected = likeness(stocked, chest.id)
    assert ask("nearest-images", "image", image=chest.id, k=5) == list(expected)[:5]
    assert dict(ask("nearest-images", "image", "similarity", image=chest.id, k=99)) == pytest.approx(expected, abs=1e-5)


def test_nearest_regions(stocked, ask, chest):
    expected = {}
    for image_id in list(likeness(stocked, chest.id))[:4]:
        regions = stocked.regions(image_id)
        distances = np.square(np.subtract([r.features for r in regions], chest.regions[3].features)).sum(axis=1)
        expected[regions[distances.argmin()].id] = 1 / (1 + distances.min())
    found = ask("nearest-regions", "region", "similarity", region=chest.ids[3], images=4)
    assert dict(found) == pytest.approx(expected, abs=1e-5)


def test_pattern_similarity(stocked, ask):
    for image in stocked.images()[::5]:  # The last is blank, so it has deviations of zero.
        expected = {hit.id: hit.score for hit in stocked.search(image.id, 99, method="pattern", per_series=None)}
        found = dict(ask("pattern-similarity", "image", "score", image=image.id, k=99))
        assert found == pytest.approx(expected, abs=1e-9)


def test_common_patterns(stocked, ask):
    shares = defaultdict(Counter)
    for (image,) in map(dict.values, stocked.cypher("MATCH (i:Image {label: 'bone'}) RETURN i")):
        for prototype, prior in zip(image["pattern_prototype"], image["pattern_prior"], strict=True):
            shares[prototype][image["id"]] += prior
    commonest = sorted(shares, key=lambda prototype: (-len(shares[prototype]), prototype))[:3]
    expected = [(p, len(shares[p]), pytest.approx(shares[p].total() / len(shares[p]))) for p in commonest]
    assert ask("common-patterns", "prototype", "images", "share", label="bone", k=3) == expected


def test_same_patient(stocked, ask, chest):
    own = stocked.image(chest.id)
    (other,) = [image for image in stocked.images() if image.patient == own.patient and image.id != own.id]
    assert ask("same-patient", "study", "series", "image", image=own.id) == [(other.study, other.series, other.id)]


def test_identical(ask):
    (images,) = ask("identical", "images")
    assert {Path(image["path"]).name for image in images} == {"bone0.png", "copy.png"}


def test_leaks(stocked, ask):
    patient = next(image.patient for image in stocked.images() if image.path.endswith("bone0.png"))
    assert ask("leaks", "who", "splits") == [(patient, ["test", "train"])]


@pytest.fixture(scope="module")
def nearest(stocked):
    links = defaultdict(list)
    for row in stocked.cypher("MATCH (a)-[s:SIMILAR]->(b) RETURN a.id, b.id ORDER BY s.rank"):
        links[row["a.id"]].append(row["b.id"])
    return links


def test_mutual(ask, chests, nearest):
    expected = {image.id: [near for near in nearest[image.id] if image.id in nearest[near]] for image in chests}
    assert {image.id: ask("mutual", "image", image=image.id) for image in chests} == expected
    assert any(expected.values())


def test_confused_labels(stocked, ask, nearest):
    label = {image.id: image.label for image in stocked.images()}
    pairs = Counter((label[a], label[b]) for a in nearest for b in nearest[a])
    expected = {(a, b, count) for (a, b), count in pairs.items() if a and b and a != b}
    assert set(ask("confused-labels", "label", "looks_like", "links")) == expected != set()


def test_every_recipe_is_checked():
    assert len(RECIPES) >= 15
    tests = "".join(file.read_text("utf-8") for file in Path(__file__).parent.glob("test_*cookbook.py"))
    assert [name for name in RECIPES if f"def test_{name.replace('-', '_')}(" not in tests] == []


@pytest.mark.parametrize("recipe", recipes(), ids=RECIPES)
def test_a_recipe_runs_as_it_stands(stocked, recipe):
    def answer_about(image):
        examples = {"image": image.id, "region": f"{image.id}:1", "other": f"{image.id}:2", "label": image.label}
        return plain(stocked.cypher(recipe.query, recipe.parameters | examples))

    # It takes whichever image Neo4j comes to first.
    assert plain(stocked.cypher(recipe.standalone())) in map(answer_about, stocked.images())


@pytest.mark.parametrize("text", ["it's", 'a "b"', "\\", "\\u0022 + 1", "$label", "é\n\U0001f9b4"])
def test_a_value_that_is_written_in_stays_text(stocked, text):
    recipe = Recipe("echo", "", "", "", "RETURN $label AS label", {"label": None})
    assert stocked.cypher(recipe.standalone(label=text)) == [{"label": text}]


def test_the_page_is_current():
    script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts" / "write_cookbook.py")))
    page = script.PAGE.read_text(encoding="utf-8")
    assert page == script.updated(page), "run scripts/write_cookbook.py"
