"""Finding structures, judging what was found, and searching by it. The tests share one archive, and run in order."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cbir
from tests import bodies, phantoms
from tests.database import empty
from tests.training import brief_training  # noqa: F401

CHESTS = 11


@pytest.fixture(scope="module")
def truth(_shared, tmp_path_factory):
    """Chests of which two are outlined, and a bone. The originals are gone."""
    empty(_shared)
    folder = tmp_path_factory.mktemp("outlined") / "scans"
    masks = {str(path): masks for path, masks in (bodies.write_chest(folder, seed) for seed in range(CHESTS))}
    phantoms.write_png(folder / "other.png", "bone")
    _shared.add(folder)
    shutil.rmtree(folder)
    for path in list(masks)[:2]:
        _shared.annotate(path, masks[path])
    return masks


@pytest.fixture(scope="module")
def archive(_shared, truth):
    return _shared


@pytest.fixture(scope="module")
def segmented(archive):
    """By a run that is stopped after its first job, and another that goes on."""
    stop, told = threading.Event(), []
    with ThreadPoolExecutor(1) as executor:
        first = archive.segment(executor=executor, stop=stop, progress=lambda done, _: done and stop.set())
    return first, archive.segment(progress=lambda *state: told.append(state)), told


def found(archive, name="heart"):
    return archive.structures(name, where={"source": "found"})


def test_a_stopped_run_is_resumed(segmented):
    first, second, told = segmented
    assert (first.stopped, first.found + first.absent, first.unchanged) == (True, 24, 6)
    assert (second.stopped, second.found + second.absent, second.unchanged) == (False, 6, 30)
    assert told == [(0, 2), (2, 2)]


def test_structures_are_found_where_they_are(archive, truth, segmented):
    outlines = found(archive, None)
    assert len(outlines) == 3 * (CHESTS - 2)
    assert np.mean([bodies.dice(each.mask(), truth[each.path][each.name]) for each in outlines]) > 0.9
    assert all(each.model_labelled and 0.5 < each.confidence <= 1 for each in outlines)
    assert {each.path.endswith("other.png") for each in archive.structures(absent=True)} == {True}


def test_nothing_is_done_twice(archive, segmented):
    revision = archive.status()["revision"]
    assert archive.segment() == cbir.SegmentReport(unchanged=3 * (CHESTS + 1))
    assert archive.status()["revision"] == revision
    with pytest.raises(cbir.InputError, match="known names"):
        archive.segment("haert")


def test_search_by_structures(archive, truth, segmented):
    query = archive.structures("heart")[0]
    hits = archive.search(query.path, k=20, method="structures")
    assert (hits[0].path, hits[0].score) == (query.path, pytest.approx(1))
    assert {hit.path for hit in hits} == set(truth)
    other = next(hit for hit in hits[1:] if hit.spacing_x)
    parts = {part.name: part for part in other.explain()}
    assert sum(part.share for part in parts.values()) == pytest.approx(other.score)
    assert f"mm² against {query.area_mm2:,.0f}" in parts["heart"].reason
    rows, columns = np.nonzero(query.mask())
    assert parts["heart"].query_box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    with pytest.raises(cbir.InputError, match="no structures"):
        archive.search(archive.structures(absent=True)[0].image, method="structures")


def test_leaving_out_each_example(archive, segmented):
    evaluation = archive.evaluate_structures("lung")
    assert (len(evaluation.outlines), list(evaluation.dice)) == (4, ["left_lung", "right_lung"])
    assert 0.85 < min(evaluation.dice.values()) < 1
    assert "left_lung" in str(evaluation)


def test_requests_can_be_repeated_but_not_be_outdated(archive, truth, segmented):
    each = found(archive)[-1]
    for _ in range(2):
        rejected = archive.reject(each.id, version=each.version)
    assert (rejected.source, rejected.id in {other.id for other in archive.structures()}) == ("rejected", False)
    right = truth[each.path]["heart"]
    for request in archive.accept, archive.delete_structure, lambda stale: archive.correct(stale, right):
        with pytest.raises(cbir.OutdatedError):
            request(each)
    accepted = archive.accept(rejected)
    assert (accepted.source, accepted.measures, accepted.model_labelled) == ("accepted", each.measures, True)
    for _ in range(2):
        drawn = archive.correct(accepted, right)
    assert (drawn.id, drawn.source, drawn.confidence, drawn.model_labelled) == (each.id, "drawn", None, False)
    with pytest.raises(cbir.OutdatedError):
        archive.accept(accepted)
    with pytest.raises(cbir.InputError, match="was drawn"):
        archive.reject(drawn)
    assert [archive.delete_structure(drawn) for _ in range(2)] == [True, False]


def test_a_second_round_redoes_only_what_is_stale(archive, truth, segmented):
    accepted, rejected, drawn, *_ = found(archive)
    accepted, rejected, lungs = archive.accept(accepted), archive.reject(rejected), archive.structures("lung")

    def draw_meanwhile(done, _):
        if not done:
            archive.annotate(drawn.image, {"heart": truth[drawn.path]["heart"]})

    report = archive.segment(progress=draw_meanwhile)
    assert report.names == {"heart": CHESTS - 5}
    assert [archive.structure(each.id) for each in (accepted, rejected)] == [accepted, rejected]
    assert np.array_equal(archive.structure(drawn.id).mask(), truth[drawn.path]["heart"])
    assert archive.structures("lung") == lungs


def test_volumes(archive, tmp_path):
    labels = {}
    for seed, cavity in enumerate([1, 0.8, 0.95, 0.75]):
        voxels, own = bodies.heart(seed, cavity)
        labels[str(bodies.write_nifti(tmp_path / f"heart{seed}.nii.gz", voxels))] = own
    archive.add(tmp_path)
    paths = list(labels)
    for path in paths[:2]:
        archive.annotate(path, labels[path], names=bodies.HEART)
    assert archive.segment("left_ventricle").names == {"left_ventricle": 2}
    assert all(bodies.dice(each.mask(), labels[each.path] == 1) > 0.8 for each in found(archive, "left_ventricle"))
    hits = archive.search(paths[3], method="structures")
    assert [hit.path for hit in hits[:2]] == [paths[3], paths[1]]
    assert " mL against " in hits[1].explain()[0].reason
