"""A picture that its header turns is searched upright, and answers on the grid of its own file."""

import csv

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.boxes import overlap
from cbir.search import grid
from tests import phantoms
from tests.database import empty

LYING = {
    "upright": ([1, 0, 0, 0, 1, 0], lambda array: array),
    "prone": ([-1, 0, 0, 0, -1, 0], lambda array: array[::-1, ::-1]),
    "side": ([0, -1, 0, 1, 0, 0], lambda array: array.T[:, ::-1]),
}


def write(path, lying, seed=0, kind="chest"):
    orientation, laid = LYING[lying]
    pixels, (left, top, right, bottom) = phantoms.draw(kind, seed)
    y, x = np.indices(pixels.shape) + 0.5
    disc = np.hypot(x - (left + right) / 2, y - (top + bottom) / 2) < (right - left) / 2
    tags = {"Modality": "MR", "ImageOrientationPatient": orientation, "PatientID": f"{path.stem}{seed}"}
    phantoms.write_dicom(path, np.ascontiguousarray(laid(pixels)), **tags)
    return laid(disc)


@pytest.fixture(scope="module")
def scans(_shared, tmp_path_factory):
    """The archive, and each file's disc by its path."""
    folder = tmp_path_factory.mktemp("turned")
    discs = {str(folder / f"{name}.dcm"): write(folder / f"{name}.dcm", name, n) for n, name in enumerate(LYING)}
    empty(_shared)
    _shared.add(folder, progress=False)
    yield _shared, discs
    empty(_shared)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("lying", LYING)
def test_marks_and_hits_lie_on_their_own_files(scans, tmp_path, lying):
    (archive, discs), disc = scans, write(tmp_path / "query.dcm", lying, 9)
    box = grid.bounds(disc)
    for mark in {"box": box}, {"mask": disc}, {"point": np.argwhere(disc).mean(0)[::-1]}:
        hits = archive.search(tmp_path / "query.dcm", **mark)
        assert len(hits) == 3
        for hit in hits:
            assert overlap(hit.box, grid.bounds(discs[hit.path])) > 0.6
            assert iou(hit.mask(), discs[hit.path]) > 0.75
    for part in hits[0].explain():
        assert overlap(part.query_box, box) > 0 < overlap(part.box, hits[0].box)


def test_regions_and_their_export_lie_on_their_own_files(scans, tmp_path):
    archive, discs = scans
    archive.export(tmp_path, "masks")
    with (tmp_path / "masks.csv").open() as table:
        rows = {row["id"]: row for row in csv.DictReader(table)}
    for image in archive.images():
        disc = discs[image.path]
        centre = np.argwhere(disc).mean(0)[::-1]
        region = archive.region_at(image.id, centre)
        assert iou(region.mask(), disc) > 0.7
        assert region.box == grid.bounds(region.mask())
        assert region.centre == pytest.approx(centre, abs=1.5)
        assert region.box_fraction == pytest.approx((region.left, region.top, region.right, region.bottom))
        assert (*region.centre_fraction, region.area_fraction) == pytest.approx((region.x, region.y, region.area))
        labels, row = np.asarray(Image.open(tmp_path / f"{image.id}.png")), rows[region.id]
        assert np.array_equal((labels >= int(row["first"])) & (labels <= int(row["last"])), region.mask())


def test_a_regions_id_means_the_stored_region_however_its_file_is_read(scans, tmp_path):
    archive, discs = scans
    image = archive.images({"path": next(iter(discs))})[0]
    region = archive.regions(image.id)[7]
    pixels = phantoms.draw("chest", 0)[0].astype(np.uint16)
    phantoms.write_dicom(tmp_path / "copy.dcm", pixels, Modality="MR", WindowCenter=60, WindowWidth=50)
    assert archive.search(tmp_path / "copy.dcm", region=region.id) == archive.search(region)


def test_a_path_that_holds_another_picture_never_stands_for_the_old_image(scans, tmp_path):
    archive, path = scans[0], tmp_path / "IM0.dcm"
    write(path, "upright", 5, "head")
    archive.add(path, progress=False)
    old = archive.search(path)[0]
    write(path, "upright", 6, "bone")
    assert old.score == 1 > archive.search(path)[0].score
    assert old.id in [hit.id for hit in archive.search(path, other_patients=True)]
    with pytest.raises(cbir.InputError, match="another image"):
        archive.search(path, region=f"{old.id}:1")
    archive.add(path, progress=False)
    path.unlink()
    assert archive.search(path)[0].id != old.id
