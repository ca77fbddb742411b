import io
import pickle
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
from PIL import Image

import cbir
from cbir.boxes import overlap
from cbir.search import grid
from cbir.search.pool import ArchivePool
from tests import phantoms, scans

METHODS = [None, "pattern", "subtree"]


@pytest.mark.parametrize("seed", range(30))
def test_the_pool_cuts_as_a_plain_loop_does(seed):
    random = np.random.default_rng(seed)
    count, k, quota = random.integers(1, 300), random.integers(1, 20), random.integers(0, 3)
    series, allowed = random.integers(0, 8, count) * (random.random(count) < 0.95), random.random(count) < 0.7
    scores = random.integers(0, 30, count) / 30 + series % 2
    expected = []
    for row in sorted(np.flatnonzero(allowed), key=lambda row: -scores[row]):
        if not quota or not series[row] or sum(series[each] == series[row] for each in expected) < quota:
            expected.append(row)
    pool = ArchivePool(None, SimpleNamespace(series=series), allowed, k, quota)
    assert pool.best(np.arange(count), scores, k, quota).tolist() == expected[:k]
    shortlist = pool.shortlist(scores, 25)
    assert shortlist[pool.best(shortlist, scores[shortlist], k, quota)].tolist() == expected[:k]


@pytest.mark.parametrize("share", [0.9, 0.05, 0.001])
def test_a_filter_that_is_asked_lazily_gives_the_same_rows(share):
    random = np.random.default_rng(0)
    scores, passes, everyone = random.random(30_000), random.random(30_000) < share, np.ones(30_000, bool)
    snapshot, asked = SimpleNamespace(series=np.zeros(30_000, int)), []

    def sieve(rows):
        asked.append(rows)
        return [row for row in rows or range(30_000) if passes[row]]

    lazy = ArchivePool(None, snapshot, everyone, 10, 1, sieve).shortlist(scores, 50)
    assert lazy.tolist() == ArchivePool(None, snapshot, passes, 10, 1).shortlist(scores, 50).tolist()
    assert (None in asked) == (share == 0.001)


@pytest.mark.parametrize("method", METHODS)
def test_a_path_an_array_a_file_and_an_id_find_the_same(filled, collection, method):
    path = collection / "images/head3.png"
    hits = filled.search(path, k=24, method=method)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(0 <= hit.score <= 1 for hit in hits)
    (stored,) = filled.images({"path": path})
    for query in (np.asarray(Image.open(path)), Image.open(path), io.BytesIO(path.read_bytes()), stored.id, stored):
        again = filled.search(query, k=24, method=method)
        assert {hit.id: hit.score for hit in again} == pytest.approx({hit.id: hit.score for hit in hits}, abs=1e-5)


@pytest.mark.parametrize("method", [None, "subtree"])
def test_an_outside_image_finds_its_kind_and_is_surer_of_it_than_of_others(filled, tmp_path, method):
    queries = {kind: phantoms.draw(kind, 99)[0] for kind in phantoms.KINDS}
    queries["chest"] = phantoms.write_dicom(
        tmp_path / "a.dcm", queries["chest"], RescaleSlope=5, RescaleIntercept=-1000
    )
    for kind, query in queries.items():
        hits = filled.search(query, k=24, method=method)
        assert {hit.label for hit in hits[:4]} == {kind}
        assert hits[0].confidence > 0.5
        assert filled.search(query, k=24, method=method, min_confidence=hits[8].confidence) == hits[:9]
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    assert filled.search(noise, method=method, min_confidence=0.5) == []


def test_an_identical_picture_comes_first_with_one(filled):
    for image in filled.images():
        first, second = filled.search(image.path, k=2)
        assert (first.id, first.score) == (image.id, 1)
        assert second.score < 1


@pytest.mark.parametrize("how", [{}, {"method": "pattern"}, {"method": "subtree"}, {"box": (120, 140, 180, 190)}])
def test_filters_apply_before_the_cut_and_shares_add_up(filled, collection, how):
    query = collection / "images/head0.png"
    hits = filled.search(query, k=3, where={"label": "bone", "age": (40, 55)}, **how)
    assert [(hit.label, 40 <= hit.age <= 55) for hit in hits] == [("bone", True)] * 3
    assert filled.search(query, where={"label": "none"}, **how) == []
    with pytest.raises(cbir.InputError, match="holds text"):
        filled.search(query, where={"label": (1, 2)}, **how)
    others = filled.search(query, k=99, other_patients=True, **how)
    assert len(others) == 22
    assert "head-0" not in {hit.group for hit in others}
    assert filled.search(query, k=99, other_patients=True, min_score=others[4].score, **how) == others[:5]
    for hit in others[:3]:
        parts = hit.explain()
        assert sum(part.share for part in parts) == pytest.approx(hit.score)
        boxes = {region.id: region.box for region in filled.regions(hit.id)}
        assert all(part.region in boxes for part in parts if part.region)


def test_chosen_images_and_the_first_examples_patient_can_be_left_out(filled, collection):
    examples = [collection / "images/head0.png", collection / "images/head2.png"]
    hits = filled.search(examples, k=24)
    assert {hit.group for hit in hits if hit.same_patient} == {"head-0"}
    assert filled.search(examples, k=24, other_patients="first") == [hit for hit in hits if not hit.same_patient]
    assert filled.search(examples, k=24, without=[hits[0], hits[1].id]) == hits[2:]


def test_the_specimens_of_a_pattern_tile_their_picture(filled, collection):
    parts = filled.search(collection / "images/head0.png", method="pattern")[1].explain()
    for masks in zip(*((part.working_query_mask, part.working_mask) for part in parts), strict=True):
        assert (np.unique(masks, axis=0).sum(axis=0) == 1).all()


def test_counter_examples_push_their_like_down(filled, collection):
    head, bone, chest = (collection / "images" / name for name in ("head0.png", "bone0.png", "chest0.dcm"))

    def scores(*query, **how):
        return np.array(
            [score for _, score in sorted((hit.id, hit.score) for hit in filled.search(*query, k=24, **how))]
        )

    both = scores([head, bone])
    np.testing.assert_allclose(both, (scores(head) + scores(bone)) / 2, atol=1e-3)
    lead = np.maximum(scores(chest) - both, 0)
    np.testing.assert_allclose(scores([head, bone], unlike=chest), np.maximum(both - lead, 0), atol=1e-3)
    assert "chest" not in {hit.label for hit in filled.search([head, bone], unlike=[chest])}


def test_every_kind_of_mark_finds_the_disc_in_other_images(filled, collection, tmp_path):
    query, (_, box) = collection / "images/head0.png", phantoms.draw("head", 0)
    region = max(filled.regions(filled.images({"path": query})[0].id), key=lambda each: overlap(each.box, box))
    assert grid.bounds(region.mask()) == region.box
    Image.fromarray(region.mask()).save(tmp_path / "mask.png")
    centre = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
    marks = [
        {"box": box},
        {"point": centre},
        {"mask": region.mask()},
        {"mask": tmp_path / "mask.png"},
        {"region": region.id},
    ]
    for mark in [*marks, {"region": region.id, "method": "subtree"}]:
        for hit in filled.search(query, k=3, other_patients=True, where={"label": "head"}, **mark):
            assert overlap(hit.box, phantoms.draw("head", int(hit.path[-5]))[1]) > 0.5, mark
            assert hit.mask().shape == (phantoms.HEIGHT, phantoms.WIDTH)
            assert overlap(grid.bounds(hit.mask()), hit.box) > 0.5
            assert all(name.startswith(hit.id) for name in hit.regions)
    hits = filled.search(region=region.id)
    assert hits == filled.search(region) == filled.search(region.id)
    assert filled.search(hits[:2])[0].box


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"box": (290, 10, 340, 60)}, "outside the image, which is 300 x 240"),
        ({"point": (300, 5)}, "outside the image"),
        ({"box": (50, 50, 52, 52)}, "too small"),
        ({"box": (50, 50, 20, 20)}, "not a corner and a size"),
        ({"box": (1, 2, float("nan"), 4)}, "A box is"),
        ({"mask": np.ones((300, 240))}, "has the shape"),
        ({"mask": np.zeros((240, 300))}, "empty"),
        ({"box": (0, 0, 99, 99), "point": (5, 5)}, "one way"),
        ({"region": "0123456789abcdef:3"}, "No image"),
        ({"box": (0, 0, 99, 99), "method": "pattern"}, "whole image"),
        ({"k": 0}, "k must"),
        ({"k": 10**9}, "10,000"),
        ({"method": "deep"}, "no method"),
        ({"frame": 1}, "no frame 1"),
        ({"where": {"colour": 1}}, "known keys"),
        ({"where": {"age": (55, 40)}}, "ends below its start"),
    ],
)
def test_bad_searches_say_what_is_wrong(filled, collection, how, message):
    with pytest.raises(cbir.InputError, match=message):
        filled.search(collection / "images/head0.png", **how)


def test_among_pictures_a_volume_needs_a_frame_and_a_film_is_its_first(filled, tmp_path):
    stack = scans.body()[0]
    with pytest.raises(cbir.InputError, match="holds none"):
        filled.search(scans.write_nifti(tmp_path / "a.nii", stack))
    film = phantoms.write_dicom(tmp_path / "film.dcm", stack)
    assert filled.search(film) == filled.search(film, frame=0)


def test_a_header_code_is_found_in_any_letter_case(filled):
    (code, count), *_ = (pair for pair in filled.values("modality") if pair[0])
    assert filled.count({"modality": code.lower()}) == count


def test_hits_can_be_sliced_tabulated_and_pickled(filled, collection):
    hits = filled.search(collection / "images/head0.png", box=phantoms.draw("head", 0)[1])
    assert hits[1:3].to_dataframe()["id"].tolist() == [hits[1].id, hits[2].id]
    assert pandas.DataFrame(hits)["score"].tolist() == [hit.score for hit in hits]
    assert hits[0].explain()
    kept = pickle.loads(pickle.dumps(hits))
    assert [(hit, hit.box, hit.age) for hit in kept] == [(hit, hit.box, hit.age) for hit in hits]
    with pytest.raises(cbir.InputError, match="Search again"):
        kept[0].explain()


def test_hits_become_a_table_and_a_picture_without_paths(filled, collection, tmp_path):
    hits = filled.search(collection / "images/head0.png", k=5, box=phantoms.draw("head", 0)[1])
    assert hits.to_dataframe()["score"].tolist() == [hit.score for hit in hits]
    assert hits._repr_html_().startswith('<img src="data:image/png')
    hits.save(tmp_path / "ids.svg")
    hits.save(tmp_path / "paths.svg", paths=True)
    assert "head0" not in (tmp_path / "ids.svg").read_text()
    assert "head0" in (tmp_path / "paths.svg").read_text()
