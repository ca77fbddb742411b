"""Evaluation against the scores that follow from `search` itself."""

import csv
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.boxes import overlap
from cbir.evaluation import images as evaluation
from cbir.evaluation.intervals import estimate
from tests import phantoms

K = 4


@pytest.fixture(scope="module")
def muddled(filled, collection):
    """The collection with two wrong labels, one image unlabelled, and a series of three frames."""
    frames = np.stack([phantoms.draw("head", seed)[0] for seed in (20, 21, 22)])
    filled.add(phantoms.write_dicom(collection.parent / "series" / "loop.dcm", frames))
    relabel = "MATCH (i:Image) WHERE i.path ENDS WITH $name SET i.label = $label"
    for name, label in {"bone3.png": "head", "head5.png": "chest", "bone6.png": None, "loop.dcm": "head"}.items():
        filled.cypher(relabel, {"name": name, "label": label}, write=True)
    return filled


@pytest.fixture(scope="module")
def scored(muddled):
    return muddled.evaluate(k=K)


LABELLED = {"label": list(phantoms.KINDS)}


def by_searching(archive, queries, method):
    figures = []
    for image in queries:
        hits = archive.search(image.id, 99, method=method, other_patients=True, where=LABELLED)
        right = [hit.label == image.label for hit in hits]
        precisions = [np.mean(right[: n + 1]) for n in range(len(right)) if right[n]]
        figures.append([right[0], sum(right[:K]) / K, np.mean(precisions)])
    return np.mean(figures, axis=0)


def values(scores):
    return [scores.p_at_1.value, scores.p_at_k.value, scores.map.value]


@pytest.mark.parametrize("method", ["default", "pattern", "subtree"])
def test_figures_are_those_of_search(muddled, scored, method):
    assert values(scored.methods[method]) == pytest.approx(by_searching(muddled, muddled.images(LABELLED), method))


def test_each_class_has_its_figures(muddled, scored):
    bones = scored.methods["default"].classes["bone"]
    assert bones.queries == 6
    assert values(bones) == pytest.approx(by_searching(muddled, muddled.images({"label": "bone"}), None))


def test_queries_are_spread_over_the_paths(muddled):
    ordered = sorted(muddled.images(LABELLED), key=lambda image: (image.path, image.frame))
    few = muddled.evaluate(methods="default", k=K, queries=5)
    expected = by_searching(muddled, [ordered[n] for n in (0, 5, 10, 15, 20)], None)
    assert (few.queries, values(few.methods["default"])) == (5, pytest.approx(expected))


def test_a_shortlist_is_followed_by_the_rest(muddled, scored, monkeypatch):
    monkeypatch.setattr("cbir.methods.whole.ranking._SHORTLIST", K)
    assert muddled.evaluate(methods=["default"], k=K).methods["default"] == scored.methods["default"]


def test_the_baselines_come_last(scored):
    assert (scored.images, scored.queries, scored.groups) == (26, 26, 13)
    assert list(scored.methods) == ["default", "pattern", "subtree", "thumbnail", "chance"]
    assert scored.methods["thumbnail"].p_at_k.value > 2 * scored.methods["chance"].p_at_k.value > 0.5


@pytest.mark.parametrize(("relevant", "total"), [(1, 1), (1, 5), (2, 3), (3, 7)])
def test_chance_is_the_mean_over_all_orders(relevant, total):
    orders = set(permutations([True] * relevant + [False] * (total - relevant)))
    expected = np.mean([evaluation._measure(np.array(order), K)[:3] for order in orders], axis=0)
    assert evaluation._by_chance(relevant, total, K)[:3] == pytest.approx(expected)


def test_wrong_labels_are_the_suspects(scored):
    found = {(Path(each.path).name, each.label, each.suggested, each.against) for each in scored.suspects}
    assert found == {("bone3.png", "head", "bone", 4), ("head5.png", "chest", "head", 4)}


def test_intervals_resample_groups():
    random = np.random.default_rng(0)
    once = random.random((100, 1))
    (alone,) = estimate(once, np.arange(100))
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * once.std() / 10, rel=0.1)
    (repeated,) = estimate(np.repeat(once, 20, axis=0), np.arange(2000) // 20)
    assert vars(repeated) == pytest.approx(vars(alone))
    assert estimate(once, np.zeros(100, int))[0].low is None


def test_it_prints_and_draws(scored, tmp_path):
    assert f"default    {scored.methods['default'].p_at_1}" in str(scored)
    assert "bone3.png" in str(scored)
    scored.save(tmp_path / "curves.png")
    assert np.asarray(Image.open(tmp_path / "curves.png")).std() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"queries": 0}, "queries must be"),
        ({"methods": ["best"]}, "Choose from default, pattern, subtree"),
        ({"where": {"label": None}}, "cbir label"),
        ({"where": {"group": "bone-0"}}, "one patient or group"),
        ({"regions": "regions.csv", "methods": ["pattern"]}, "Choose from default, subtree"),
    ],
)
def test_what_cannot_be_scored_is_refused(muddled, arguments, message):
    with pytest.raises(cbir.InputError, match=message):
        muddled.evaluate(**arguments)


def write_outlines(file, rows, columns="path,label,group,left,top,right,bottom"):
    with file.open("w", newline="") as output:
        csv.writer(output).writerows([columns.split(","), *rows])
    return file


def test_region_figures_are_those_of_search(muddled, tmp_path):
    """The table's groups are not the archive's, and both count. Every third outline is off its disc."""
    images = sorted(muddled.images({"group": [f"head-{n}" for n in range(4)]}), key=lambda image: image.path)[:7]
    boxes = {i.id: np.add(phantoms.draw("head", n)[1], 7 * (n % 3 == 0)).tolist() for n, i in enumerate(images)}
    group = {image.id: n % 3 for n, image in enumerate(images)}
    rows = [[image.path, "disc", group[image.id], *boxes[image.id]] for image in images]
    rows += [["absent.png", "disc", 0, 1, 1, 50, 50], ["loop.dcm", "disc", 0, 1, 1, 50, 50]]
    rows += [[images[0].path, "speck", 0, 5, 5, 6, 6]]
    result = muddled.evaluate(write_outlines(tmp_path / "regions.csv", rows), methods=["default"], k=K)

    overlaps = []
    for image in images:
        others = [each.id for each in muddled.images() if group.get(each.id) != group[image.id]]
        hits = muddled.search(image.id, K, box=boxes[image.id], other_patients=True, where={"id": others})
        overlaps += [overlap(hit.box, boxes[hit.id]) if hit.id in boxes else 0 for hit in hits]
    strict, loose = (np.greater_equal(overlaps, least).mean() for least in (0.5, 0.25))
    discs = result.methods["default"].classes["disc"]
    assert (discs.p_at_k.value, discs.p_at_k_loose.value) == pytest.approx((strict, loose))
    assert 0 < strict < loose
    assert result.methods["default"].p_at_k.value == pytest.approx(strict * 7 / 8)
    assert (result.outlined, result.unmatched, list(result.refused)) == (7, [9, 10], [11])
    assert "too small" in str(result)
    result.save(tmp_path / "curves.svg")
    assert (tmp_path / "curves.svg").stat().st_size


def test_masks_stand_in_for_boxes(muddled, tmp_path):
    boxed, masked = [], []
    for seed in 0, 2, 4:
        left, top, right, bottom = box = phantoms.draw("bone", seed)[1]
        mask = np.zeros((phantoms.HEIGHT, phantoms.WIDTH), bool)
        mask[top:bottom, left:right] = True
        Image.fromarray(mask).save(tmp_path / f"{seed}.png")
        boxed.append([f"bone{seed}.png", "disc", "", *box])
        masked.append([f"bone{seed}.png", "disc", f"{seed}.png"])
    tables = write_outlines(tmp_path / "a.csv", boxed), write_outlines(tmp_path / "b.csv", masked, "path,label,mask")
    first, second = (muddled.evaluate(table, where={"label": "bone"}) for table in tables)
    assert first == second
    assert list(first.methods) == ["default", "subtree", "thumbnail"]
    assert first.methods["default"].p_at_k.value == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("row", "columns", "message"),
    [
        (["bone0.png", "disc"], "path,label", "needs a column label, and either"),
        (["bone0.png", "disc", 1, "x", 9, 9], "path,label,left,top,right,bottom", "line 2: .* numbers"),
        (["bone0.png", "disc", 50, 50, 9, 9], "path,label,left,top,right,bottom", "line 2: the box is empty"),
        (["bone0.png", "disc", "lost.png"], "path,label,mask", "line 2: The mask"),
        (["other.png", "disc", 1, 1, 50, 50], "path,label,left,top,right,bottom", "No row"),
    ],
)
def test_a_bad_table_of_outlines_is_refused(muddled, tmp_path, row, columns, message):
    with pytest.raises(cbir.InputError, match=message):
        muddled.evaluate(write_outlines(tmp_path / "regions.csv", [row], columns))
