"""Adding never deletes a picture, whatever has become of its file."""

import multiprocessing
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cbir
from cbir.ingest import adding, walk
from cbir.store.pictures import reading
from tests import jobs, phantoms, scans

HEAD = phantoms.draw("head", 0)[0]


def seen(archive):
    return [(image.id, image.label, image.left_path) for image in archive.images()]


def test_the_next_disc_leaves_the_first_one_whole_and_it_can_be_put_back(archive, tmp_path):
    file, table = tmp_path / "cdrom/DICOM/IM0", tmp_path / "labels.csv"

    def insert(content, label):
        file.write_bytes(content)
        os.utime(file, (0, 0))
        table.write_text(f"path,label\nDICOM/IM0,{label}\n")
        return archive.add(tmp_path / "cdrom", labels=table)

    first = phantoms.write_dicom(file, np.stack([HEAD, HEAD[::-1]]), PatientID="A1").read_bytes()
    second = phantoms.write_dicom(file, phantoms.draw("bone", 0)[0], PatientID="B2").read_bytes()
    insert(first, "first")
    a, b = (image.id for image in archive.images())
    report = insert(second, "second")
    c = archive.images()[2].id
    assert (report.added, [(each.id, each.frame) for each in report.replaced]) == (1, [(a, 0), (b, 1)])
    assert seen(archive) == [(a, "first", True), (b, "first", True), (c, "second", None)]
    assert [image.id for image in archive.images(where={"left_path": True})] == [a, b]
    assert (reading.at_path(archive._store, str(file), 0).id, archive.status()["patients"]) == (c, 2)
    assert archive.add(tmp_path / "cdrom") == cbir.Report(unchanged=1)

    report = insert(first, "first")
    assert (report.added, report.unchanged, [each.id for each in report.replaced]) == (0, 2, [c])
    assert seen(archive) == [(a, "first", None), (b, "first", None), (c, "second", True)]
    (tmp_path / "found").write_bytes(second)
    assert archive.add(tmp_path / "found").moved == 1
    assert seen(archive)[2] == (c, "second", None)


def test_one_picture_under_two_patients_is_two_images(archive, tmp_path):
    for patient in ("A1", "B2"):
        archive.add(phantoms.write_dicom(tmp_path / "IM0", HEAD, PatientID=patient))
    assert [image.left_path for image in archive.images()] == [True, None]


@pytest.mark.parametrize("uids", [{}, {"PatientID": "", "StudyInstanceUID": "", "SeriesInstanceUID": ""}])
def test_the_next_disc_is_another_volume_even_under_the_same_uids(archive, tmp_path, uids):
    archive.add(scans.write_series(tmp_path, scans.body((6, 24, 24))[0], **uids))
    (first,) = archive.volumes()
    archive.add(scans.write_series(tmp_path, scans.body((6, 24, 24), seed=1)[0], **uids))
    assert [(each.id == first.id, each.slices, each.left_path) for each in archive.volumes()] == [
        (True, 6, True),
        (False, 6, None),
    ]


CORRECTIONS = {
    "spacing": {"PixelSpacing": [0.5, 0.5]},
    "aspect": {"PixelSpacing": [0.5, 1.5]},
    "units": {"RescaleSlope": 2, "RescaleIntercept": -100},
    "orientation": {"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]},
    "patient": {"PatientID": "B2"},
    "negative": {"PhotometricInterpretation": "MONOCHROME1"},
}


@pytest.mark.parametrize("correction", CORRECTIONS.values(), ids=list(CORRECTIONS))
def test_a_corrected_header_keeps_the_id_labels_regions_and_what_users_built(archive, tmp_path, correction):
    tags = {"Modality": "MR", "PatientID": "A1", "SOPInstanceUID": "1.2.9"}
    archive.add(phantoms.write_dicom(tmp_path / "a.dcm", HEAD, **tags))
    (old,) = archive.images()
    before = archive.regions(old.id)
    largest = max(before[1:], key=lambda region: region.area)
    mask, vector = largest.mask(), archive.vectors()[1]
    mine = "MATCH (i:Image), (r:Region {id: $id}) SET i.label = 'kept', r.mine = 1 CREATE (i)-[:MINE]->(r)"
    archive.cypher(mine, {"id": largest.id}, write=True)

    report = archive.add(phantoms.write_dicom(tmp_path / "a.dcm", HEAD, **tags | correction))
    (new,) = archive.images()
    assert (report.added, report.replaced, new.id, new.label) == (1, [], old.id, "kept")
    assert (new.patient != old.patient, archive.status()["patients"]) == ("PatientID" in correction, 1)
    after = archive.regions(new.id)
    assert [(each.id, each.father) for each in after] == [(each.id, each.father) for each in before]
    (row,) = archive.cypher("MATCH (:Image)-[:MINE]->(r {mine: 1}) RETURN r.id AS id, r.x AS x, r.mean AS mean")
    assert (row["id"], row["x"]) == (largest.id, pytest.approx(largest.x, abs=0.01))
    mean = HEAD[mask].mean() * correction.get("RescaleSlope", 1) + correction.get("RescaleIntercept", 0)
    assert row["mean"] == pytest.approx(mean, abs=1)
    if spacing := correction.get("PixelSpacing"):
        assert after[0].diameter_mm == pytest.approx(2 * np.sqrt(HEAD.size * np.prod(spacing) / np.pi))
    if "PhotometricInterpretation" in correction:
        assert not np.allclose(archive.vectors()[1], vector)


def test_a_corrected_volume_keeps_its_id_and_regions(archive, tmp_path):
    stack = scans.body((6, 24, 24))[0]
    archive.add([scans.write_nifti(tmp_path / "a.nii", stack), scans.write_series(tmp_path / "b", stack)])
    before = [(each.id, [image.id for image in each.images]) for each in archive.volumes()]
    archive.cypher("MATCH (v:Volume)-[:ROOT]->(r) CREATE (v)-[:MINE]->(r)", write=True)
    scans.write_nifti(tmp_path / "a.nii", stack, spacing=(4, 1, 1))
    scans.write_series(tmp_path / "b", stack, heights=range(0, 18, 3))
    assert archive.add(tmp_path / "a.nii", slices=2).replaced == []
    assert archive.add(tmp_path).replaced == []
    assert [(each.id, [image.id for image in each.images]) for each in archive.volumes()] == before
    assert [each.spacing for each in archive.volumes()] == [(1, 1, 4), (3, 2, 2)]
    assert archive.status()["series"] == 2
    rows = archive.cypher("MATCH (v:Volume)-[:MINE]->(r) RETURN r.volume_ml AS ml ORDER BY v.serial")
    assert [row["ml"] for row in rows] == pytest.approx([stack.size * 4 / 1000, stack.size * 12 / 1000])


def test_where_no_time_of_change_is_kept_the_bytes_are_compared(archive, tmp_path, monkeypatch):
    assert walk.stamp_of(SimpleNamespace(st_size=1, st_mtime_ns=4 * 10**9, st_ctime_ns=4 * 10**9)) == ""
    monkeypatch.setattr(walk, "sys", SimpleNamespace(platform="win32"))
    file = phantoms.write_dicom(tmp_path / "IM0", HEAD)
    assert walk.stamp_of(file.stat()) == ""
    archive.add(file)
    assert archive.add(file) == cbir.Report(unchanged=1)
    assert len(archive.add(phantoms.write_dicom(file, HEAD[::-1])).replaced) == 1


def test_provisional_images_are_read_again_in_place(archive, tmp_path):
    for name in "abc":
        phantoms.write_png(tmp_path / f"{name}.png", "bone", ord(name))
    archive.add(tmp_path)
    before = archive.images()
    archive.cypher("MATCH (i:Image)-[:DATA]->(d) SET i.provisional = true REMOVE d.values", write=True)
    (tmp_path / "b.png").rename(tmp_path / "moved.png")
    phantoms.write_png(tmp_path / "c.png", "head")
    assert adding.reread(archive._store) == cbir.Report(unchanged=1, refreshed=1)
    assert archive.add(tmp_path / "moved.png") == cbir.Report(moved=1, refreshed=1)
    assert [image.id for image in archive.images()] == [image.id for image in before]
    assert [reading.values(archive._store, image) is None for image in before] == [False, False, True]


def test_a_file_that_is_now_cut_otherwise_passes_its_labels_on(archive, tmp_path):
    archive.add(scans.write_nifti(tmp_path / "a.nii", scans.body((4, 24, 24))[0]))
    older = "MATCH (i:Image) SET i.provisional = true, i.width = 9, i.label = 'all', i.note = i.frame"
    archive.cypher(older + ", i.digest = 'abc', i.unsorted = 0 REMOVE i.file_place, i.pixel_hash", write=True)
    report = adding.reread(archive._store)
    assert (report.added, len(report.replaced)) == (4, 4)
    described = [(each.label, "note" in each.properties, each.left_path) for each in archive.images()]
    assert described == 4 * [("all", True, True)] + 4 * [("all", False, None)]
    assert [each.left_path for each in archive.volumes()] == [None]
    assert (adding.reread(archive._store), archive.add(tmp_path)) == (cbir.Report(), cbir.Report(unchanged=4))


def test_labels_are_stored_with_their_images(archive, collection):
    def stop(state):
        if state.report.added:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        archive.add(collection / "images", labels=collection / "labels.csv", progress=stop)
    assert 0 < len(archive) < 24
    assert all(image.label for image in archive.images())


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_forked_children_can_add(archive, tmp_path, monkeypatch):
    files = [phantoms.write_png(tmp_path / f"{n}.png", "bone", n) for n in range(4)]
    archive.add(files[0])
    monkeypatch.setattr(jobs, "archive", archive)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(jobs.add, files[:3]) == [0, 1, 1]
    assert (archive.add(files).added, len(archive)) == (1, 4)
