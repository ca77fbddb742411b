import shutil
import zipfile

import nibabel
import numpy as np
import pytest

import cbir
from cbir import voxels
from cbir.store.pictures import reading
from cbir.store.stacks import volume_building, volumes
from tests import database, phantoms, scans

STACK, BALL = scans.body()


def best_region(archive, volume, mask):
    """The properties of the 3-D region that best fits a mask on the file's grid, and its own mask."""
    small = volumes.voxels(archive._store, volume, voxels.REGION_VOXELS)
    regions = volumes.regions(archive._store, volume)
    number = int(regions.overlaps(small.from_file(mask) >= 0.5).argmax())
    found = small.to_file(regions.mask(number))
    return reading.region_properties(archive._store, volume.id)[number], found


def count(archive, pattern):
    return archive.cypher(f"RETURN COUNT {{ {pattern} }} AS n")[0]["n"]


def test_a_series_and_its_conversions_are_the_same_volume(archive, tmp_path):
    scans.write_series(tmp_path / "a", STACK)
    scans.write_nifti(tmp_path / "b.nii.gz", STACK)
    scans.write_nifti(tmp_path / "c.nii", STACK, order=(0, 2, 1))
    assert cbir.estimate(tmp_path).volumes == archive.add(tmp_path).volumes == 3
    found = archive.volumes()
    assert [each.shape for each in found] == [(12, 40, 48), (48, 40, 12), (12, 48, 40)]
    assert [each.spacing for each in found] == [(5, 2, 2), (2, 2, 5), (5, 2, 2)]
    assert [image.path for image in found[0].images] == [str(tmp_path / f"a/{999 - n}.dcm") for n in range(12)]
    assert found[0].path == found[0].images[0].path
    for volume, mask in zip(found, (BALL, BALL.T, BALL.transpose(0, 2, 1)), strict=True):
        assert np.abs(volumes.voxels(archive._store, volume).values - STACK).mean() < 1
        region, own = best_region(archive, volume, mask)
        assert (own & mask).sum() / (own | mask).sum() > 0.85
        assert region["volume_ml"] == pytest.approx(own.sum() * 20 / 1000)
        own = volume.grid.upright.apply(own)
        assert region["mean"] == pytest.approx(STACK[own].mean(), abs=0.5)
        centre = np.argwhere(own).mean(axis=0) * (5, 2, 2)
        assert [region[key] for key in ("z_mm", "y_mm", "x_mm")] == pytest.approx(centre)
    assert count(archive, "(:Series)-[:VOLUME]->(:Volume)-[:ROOT]->(:Region)") == 3
    assert count(archive, "(:Volume)-[:ROOT]->()-[:SON*0..]->()") == count(archive, "(:Region)")
    assert archive.volumes(where={"modality": "MR"}) == found[:1]
    assert volumes.at_path(archive._store, tmp_path / "a") == found[:1]
    before = archive.status()
    assert archive.add(tmp_path).volumes == 0
    assert archive.status() == before


def test_a_slice_has_regions_and_answers_every_search_without_nodes(archive, tmp_path):
    archive.add([scans.write_series(tmp_path / "a", STACK), phantoms.write_png(tmp_path / "b.png")])
    image = archive.volumes()[0].images[7]
    assert count(archive, "(:Image)-[:ROOT]->()") == 1
    region = max(archive.regions(image.id), key=lambda r: (r.mask() & BALL[7]).sum() / (r.mask() | BALL[7]).sum())
    assert region.mean == pytest.approx(STACK[7][region.mask()].mean(), abs=2)
    assert region.diameter_mm == pytest.approx(2 * np.sqrt(4 * region.mask().sum() / np.pi))
    for options in ({}, {"method": "pattern"}, {"method": "subtree"}, {"box": region.box}):
        assert image.id in [hit.id for hit in archive.search(image.path, frame=0, k=13, per_series=None, **options)]


@pytest.mark.parametrize("uids", [{}, {"PatientID": "", "StudyInstanceUID": "", "SeriesInstanceUID": ""}])
def test_a_volume_keeps_its_id_while_slices_come_and_go(archive, tmp_path, uids):
    archive.add(scans.write_series(tmp_path, STACK, only=range(4, 8), **uids))
    (first,) = archive.volumes()
    archive.cypher("MATCH (v:Volume) SET v.note = 'mine'", write=True)
    archive.add(scans.write_series(tmp_path, STACK, only=[0, 1, 2, 3, 8, 9, 10, 11], **uids))
    (whole,) = archive.volumes()
    assert (whole.id, whole.shape, whole.note) == (first.id, (12, 40, 48), "mine")
    assert len({image.series for image in whole.images} - {None}) == archive.status()["series"] == 1
    archive.cypher("MATCH (i:Image {id: $id}) DETACH DELETE i", {"id": whole.images[5].id}, write=True)
    volume_building.build(archive._store)
    (gapped,) = archive.volumes()
    assert (gapped.id, gapped.shape, gapped.spacing, gapped.evenly_spaced) == (first.id, (11, 40, 48), (5, 2, 2), False)
    assert volumes.voxels(archive._store, gapped).shape == (12, 40, 48)
    database.empty(archive, keep=[gapped.images[0].id])
    volume_building.build(archive._store)
    assert count(archive, "(n:Volume|VolumeData)") + count(archive, "(r:Region WHERE r.volume IS NOT NULL)") == 0
    assert archive.images()[0].in_volume is None


def test_an_add_that_was_stopped_is_finished_by_the_next(archive, tmp_path):
    scans.write_nifti(tmp_path / "a.nii", STACK)

    def stop(state):
        if state.report.added:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        archive.add(tmp_path, progress=stop)
    assert not archive.volumes()
    archive.add(tmp_path)
    assert [len(volume.images) for volume in archive.volumes()] == [12]


def test_a_moved_volume_keeps_its_id_and_a_copy_is_another(archive, tmp_path):
    archive.add(scans.write_nifti(tmp_path / "a.nii", STACK))
    (before,) = archive.volumes()
    (tmp_path / "a.nii").rename(tmp_path / "b.nii")
    assert archive.add(tmp_path).volumes == 0
    shutil.copy(tmp_path / "b.nii", tmp_path / "c.nii")
    archive.add(tmp_path)
    moved, copy = archive.volumes()
    assert (moved.id, moved.path, copy.path) == (before.id, str(tmp_path / "b.nii"), str(tmp_path / "c.nii"))


def test_a_table_gives_a_volume_the_spacing_that_its_file_lacks(archive, tmp_path):
    np.save(tmp_path / "a.npy", STACK)
    (tmp_path / "t.csv").write_text("path,spacing,slice_thickness\na.npy,2,5\n")
    archive.add(tmp_path / "a.npy")
    (before,) = archive.volumes()
    archive.label(tmp_path / "t.csv")
    (after,) = archive.volumes()
    assert (before.spacing, after.id, sorted(after.spacing)) == (None, before.id, [2, 2, 5])
    assert archive.regions(after.id)[0].volume_ml == pytest.approx(STACK.size * 20 / 1000)


def test_time_points_are_volumes_and_localizers_repeats_and_loops_are_not(archive, tmp_path):
    scans.write_nifti(tmp_path / "dynamic.nii", np.stack([STACK, STACK + 9], axis=-1))
    scans.write_series(tmp_path / "mr", STACK)
    shutil.copy(tmp_path / "mr/995.dcm", tmp_path / "mr/again.dcm")
    scans.write_series(
        tmp_path / "mr/scout", STACK[:2], heights=[70, 75], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    phantoms.write_dicom(tmp_path / "loop.dcm", STACK[:3], Modality="US", FrameTime=30)
    archive.add(tmp_path)
    assert [len(volume.images) for volume in archive.volumes()] == [12, 12, 12]
    assert len(archive) == 24 + 12 + 1 + 2 + 3
    assert count(archive, "(:Image)-[:ROOT]->()") == 2 + 3


def test_blank_slices_and_label_maps_are_skipped_and_not_read_again(archive, tmp_path, monkeypatch):
    stack = STACK.copy()
    stack[:2] = stack[6:9] = 0
    scans.write_nifti(tmp_path / "scan.nii.gz", stack)
    scans.write_nifti(tmp_path / "ball.nii.gz", BALL.astype("u1"))
    report = archive.add(tmp_path)
    reasons = [each.reason for each in report.skipped]
    assert (report.added, "label map" in reasons[0], reasons[1][:27]) == (7, True, "5 of its 12 frames: a blank")
    (volume,) = archive.volumes()
    assert (volume.shape, volume.planes) == ((48, 40, 12), [2, 3, 4, 5, 9, 10, 11])
    assert np.abs(volumes.voxels(archive._store, volume).values - stack).max() < 20
    if archive.folder:
        monkeypatch.setattr(cbir.images, "inspect", None)
        again = archive.add(tmp_path)
        assert (again.unchanged, again.skipped) == (7, report.skipped)


@pytest.mark.parametrize("uid", ["1.2.3", ""])
def test_a_series_keeps_its_grid_round_its_blank_files(archive, tmp_path, uid):
    stack = STACK[:9].copy()
    stack[0] = stack[4:7] = 0
    scans.write_series(tmp_path, stack, SeriesInstanceUID=uid)
    for _ in range(2):  # The second time, they are known to be blank.
        database.empty(archive)
        assert (archive.add(tmp_path).volumes, len(archive)) == (1, 5)
        (volume,) = archive.volumes()
        assert (volume.shape, volume.planes, volume.plane_of(3)) == (stack.shape, [1, 2, 3, 7, 8], 7)
    assert np.abs(volume.voxels().values - stack).max() < 20


def test_a_series_has_one_grey_scale_however_it_arrives(archive, tmp_path):
    stack = STACK.copy()
    stack[:3] = np.random.default_rng(0).poisson(2, stack[:3].shape)

    def empty_slice():
        (volume,) = archive.volumes()
        return cbir.images.grey_of(archive.preview(volume.images[1].id), (40, 48))

    archive.add(scans.write_series(tmp_path, stack, only=range(3), Modality="PT"))
    ids = [image.id for image in archive.images()]
    assert archive.add(scans.write_series(tmp_path, stack, only=range(3, 11), Modality="PT")).refreshed >= 3
    assert empty_slice().max() < 8
    assert archive.add(scans.write_series(tmp_path, stack, only=[11], Modality="PT")).refreshed == 1
    assert count(archive, "MATCH (i:Image) RETURN DISTINCT i.grey_scale") == 1
    assert [image.id for image in archive.images()[:3]] == ids
    assert archive.add(tmp_path).refreshed == 0
    database.empty(archive)
    assert archive.add(tmp_path).refreshed == 0
    assert empty_slice().max() < 8


def test_slices_are_spread_over_the_positions_of_a_4d_series(archive, tmp_path):
    stack = scans.body((9, 24, 24))[0]
    scans.write_nifti(tmp_path / "a.nii", np.stack([stack + time for time in range(10)], axis=-1))
    for time in range(5):
        scans.write_series(tmp_path / f"b/{time}", stack + time, TemporalPositionIdentifier=time + 1)
    assert archive.add(tmp_path, slices=5).added == 10
    nifti, series = archive.volumes()
    assert [image.frame for image in nifti.images] == [0, 2, 4, 6, 8]
    assert [image.path[-7:-4] for image in series.images] == ["999", "997", "995", "993", "991"]


def test_zip_files_and_pairs_are_read_in_place(archive, tmp_path):
    series = scans.write_series(tmp_path / "unpacked", STACK[:4])
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in/cd.zip", "w") as container:
        for name in ("__MACOSX/._x", "DICOM/.hidden", "scouts/a.dcm"):
            container.writestr(name, "x")
        for file in series.iterdir():
            container.write(file, f"DICOM/{file.name}")
    nibabel.Nifti1Pair(STACK[4:7].T, np.eye(4)).to_filename(tmp_path / "in/pair.img")
    (tmp_path / "in/broken.zip").write_bytes(b"PK\x03\x04 and no more")
    report = archive.add(tmp_path / "in", exclude="scouts")
    assert (report.added, [each.path for each in report.skipped]) == (7, [str(tmp_path / "in/broken.zip")])
    assert [each.path for each in archive.volumes()] == [
        str(tmp_path / f"in/{n}") for n in ("cd.zip/DICOM/999.dcm", "pair.hdr")
    ]
    assert archive.add([tmp_path / "in/cd.zip/DICOM", tmp_path / "in/pair.img"]).unchanged == 7
    (tmp_path / "in/pair.img").write_bytes(STACK[8:11].tobytes())
    assert len(archive.add(tmp_path / "in/pair.hdr").replaced) == 3
