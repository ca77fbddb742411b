import csv
import io
import json
import pickle
import shutil
import zipfile

import networkx
import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from nibabel import orientations
from PIL import Image
from scipy import ndimage

import cbir
from cbir import cli
from cbir.search import sources
from tests import phantoms, scans
from tests.database import empty

SHAPE, SPACING = (64, 56, 18), (2.0, 2.0, 4.0)
BALL, RADIUS = np.array([20, 34, 9]), 17


def ball(seed):
    steps = (np.indices(SHAPE).T - BALL - seed).T * np.reshape(SPACING, (3, 1, 1, 1))
    return np.linalg.norm(steps, axis=0) < RADIUS


def body(seed):
    """Blobs that differ from slice to slice and from seed to seed, and a bright ball."""
    blobs = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), (3, 3, 1.2))
    return np.where(ball(seed), 1500, 500 + 200 * np.tanh(blobs / blobs.std()) + 300 * blobs).astype(np.int16)


def nifti(voxels, spacing=SPACING):
    image = nibabel.Nifti1Image(voxels, np.diag([-spacing[0], -spacing[1], spacing[2], 1]))
    image.header.set_xyzt_units("mm")
    return image


def write_series(folder, seed, series="1.2.9"):
    for n, plane in enumerate(body(seed).T):
        place = {"ImagePositionPatient": [0, 0, 4 * n], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        who = {"PatientID": f"P{seed}", "StudyInstanceUID": f"1.2.{seed}", "SeriesInstanceUID": series}
        phantoms.write_dicom(folder / f"{7 * n % 18}.dcm", plane, Modality="MR", PixelSpacing=[2, 2], **place, **who)
    return folder


def middle(seed, codes, counts):
    """Slices 3 to 14, resampled, and saved with other axes."""
    zoom = np.divide(counts, (64, 56, 12))
    image = nifti(ndimage.zoom(body(seed)[..., 3:15], zoom, order=1, mode="nearest", grid_mode=True), SPACING / zoom)
    turn = orientations.ornt_transform(nibabel.io_orientation(image.affine), orientations.axcodes2ornt(codes))
    return image.as_reoriented(turn)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    for seed in range(3):
        nifti(body(seed)).to_filename(folder / f"v{seed}.nii.gz")
    write_series(folder / "series", 3)
    phantoms.write_png(folder / "flat.png")
    (folder / "labels.csv").write_text("path,label,patient\nv0.nii.gz,a,Q\nv1.nii.gz,b,Q\nv2.nii.gz,b,R\n")
    return folder


@pytest.fixture(scope="module")
def stocked(_shared, folder):
    empty(_shared)
    _shared.add(folder, labels=folder / "labels.csv", progress=False)
    yield _shared
    empty(_shared)


@pytest.fixture(scope="module")
def ids(stocked):
    """By seed."""
    volumes = sorted(stocked.volumes(), key=lambda volume: (volume.path.endswith(".dcm"), volume.path))
    assert len(volumes) == 4
    return [volume.id for volume in volumes]


def test_a_file_a_folder_and_an_id_find_whole_volumes(stocked, folder, ids, tmp_path):
    copy = shutil.copy(folder / "v1.nii.gz", tmp_path)
    hits = stocked.search(folder / "v1.nii.gz")
    assert (hits[0].volume, hits[0].path, hits[0].score) == (ids[1], str(folder / "v1.nii.gz"), 1)
    assert (hits[0].slices, hits[0].box, hits[0].label) == (range(18), None, "b")
    assert sorted(hit.volume for hit in hits) == sorted(ids)
    for query in ids[1], hits[0], copy, io.BytesIO((folder / "v1.nii.gz").read_bytes()):
        assert {hit.id: hit.score for hit in stocked.search(query)} == pytest.approx({h.id: h.score for h in hits})
    shutil.make_archive(tmp_path / "disc", "zip", folder, "series")
    elsewhere = shutil.copytree(folder / "series", tmp_path / "copy")
    dropped = sources.in_files([io.BytesIO(file.read_bytes()) for file in elsewhere.iterdir()], stocked.settings)
    for query in folder / "series", elsewhere, dropped, tmp_path / "disc.zip", tmp_path / "disc.zip/series":
        assert [(hit.volume, hit.score) for hit in stocked.search(query, k=1)] == [(ids[3], 1)]
        assert ids[3] not in [hit.volume for hit in stocked.search(query, other_patients=True)]


@pytest.mark.parametrize(
    ("seed", "codes", "counts", "plane"),
    [
        (0, "RAS", (51, 45, 19), "axial"),
        (1, "PIL", (30, 70, 36), "sagittal"),
        (2, "LSA", (80, 28, 36), "coronal"),
        (3, "IAR", (51, 45, 19), "axial"),
    ],
)
def test_a_resampled_part_with_other_axes_finds_its_source(stocked, ids, tmp_path, seed, codes, counts, plane):
    middle(seed, codes, counts).to_filename(tmp_path / "part.nii")
    assert cbir.images.inspect(tmp_path / "part.nii").metadata["plane"] == plane
    best, second, *_ = stocked.search(tmp_path / "part.nii")
    assert best.volume == ids[seed]
    assert best.confidence > second.confidence
    assert (best.slices.start, best.slices.stop) == pytest.approx((3, 15), abs=1)
    assert best.mask().sum() == 64 * 56 * len(best.slices)
    parts = best.explain()
    assert sum(part.share for part in parts) == pytest.approx(best.score)
    ours, theirs = np.array([(part.query_slice, part.slice) for part in parts]).T
    assert len(parts) == 16 and (np.diff(ours) > 0).all()
    assert theirs == pytest.approx(
        2.5 + (counts[2] - 0.5 - ours if "I" in codes else ours + 0.5) * 12 / counts[2], abs=1.1
    )


def test_a_block_from_within_a_volume_is_known_for_a_copy(stocked, ids, tmp_path):
    nifti(ndimage.zoom(body(2)[25:60, 7:37, 6:16], (1.3, 1.2, 1), order=1), (2 / 1.3, 2 / 1.2, 4)).to_filename(
        tmp_path / "block.nii"
    )
    best, second, *_ = stocked.search(tmp_path / "block.nii")
    assert (best.volume, best.slices) == (ids[2], range(6, 16))
    assert best.score > 0.9 > second.score
    assert [(part.query_slice, part.slice) for part in best.explain()] == [(n, n + 6) for n in range(10)]


def test_a_frame_and_a_mark_find_the_best_slice_of_each_volume(stocked, folder, ids):
    for query in folder / "series", ids[3]:
        hits = stocked.search(query, frame=12, box=(13, 27, 34, 48))
        assert (hits[0].path, hits[0].score) == (str(folder / "series" / f"{7 * 12 % 18}.dcm"), 1)
        assert sorted(hit.volume for hit in hits if hit.volume) == sorted(ids)
        assert {hit.slices for hit in hits} == {None}
    assert stocked.search(folder / "series/0.dcm")[0].slices is None


def test_filters_patients_and_cypher_choose_among_volumes(stocked, ids):
    def found(**how):
        return {hit.volume for hit in stocked.search(ids[0], **how)}

    assert found(where={"label": "b"}) == set(ids[1:3])
    assert found(where={"label": "none"}) == set()
    assert found(without=ids[1]) == {ids[0], *ids[2:]}
    assert {hit.volume for hit in stocked.search(ids[0]) if hit.same_patient} == set(ids[:2])
    assert found(other_patients=True) == set(ids[2:])
    assert found(within="MATCH (v:Volume) WHERE v.path ENDS WITH '.dcm' RETURN v") == {ids[3]}
    assert found(within="MATCH (i:Image {label: 'a', frame: 2}) RETURN i") == {ids[0]}
    slices = stocked.search(ids[0], frame=3, within=f"RETURN '{ids[2]}'", per_series=None, k=99)
    assert [hit.volume for hit in slices] == [ids[2]] * 18
    assert stocked.search(ids[:2], unlike=[ids[2]])[-1].volume == ids[2]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_point_selects_a_region_on_the_files_own_grid_and_finds_its_like(stocked, ids):
    region = stocked.region_at(ids[0], BALL)
    assert iou(region.mask(), ball(0)) > 0.7
    assert region.box == tuple(np.r_[np.argwhere(region.mask()).min(0), np.argwhere(region.mask()).max(0) + 1])
    assert region.centre == pytest.approx(BALL, abs=0.6)
    assert region.volume_ml == pytest.approx(region.mask().sum() * 16 / 1000, rel=0.01)
    assert region == stocked.region_at(ids[0], BALL[:2], frame=BALL[2])
    assert region in stocked.regions(ids[0])
    assert iou(stocked.region_at(ids[3], BALL[:2] + 3, frame=12).mask(), ball(3).T) > 0.7
    among = "MATCH (r:Region) WHERE r.volume_ml < 100 RETURN r"
    for query in [
        {"query": region},
        {"query": ids[0], "point": BALL},
        {"query": ids[0], "mask": ball(0), "method": "subtree"},
        {"query": ids[0], "box": region.box},
        {"query": ids[0], "frame": 9, "point": BALL[:2], "within": among},
        {"query": ids[0], "frame": 9, "box": (12, 26, 29, 43), "within": among},
    ]:
        hits = stocked.search(**query)
        assert (hits[0].region, hits[0].box) == (region.id, region.box), query
        for hit in hits:
            seed = ids.index(hit.volume)
            assert iou(hit.mask(), ball(seed).T if seed == 3 else ball(seed)) > 0.5, query
    assert sum(part.share for part in hits[1].explain()) == pytest.approx(hits[1].score)


def test_trees_compare_volumes_whether_stored_or_not(stocked, folder, ids, tmp_path):
    for query in ids[2], shutil.copy(folder / "v2.nii.gz", tmp_path):
        best = stocked.search(query, method="subtree")[0]
        assert best.volume == ids[2]
        assert {part.region for part in best.explain()} <= {region.id for region in stocked.regions(ids[2])}


def test_a_slice_without_nodes_has_regions(stocked):
    image = stocked.volumes()[0].images[9]
    regions = stocked.regions(image.id)
    assert len(regions) > 5
    assert [region.area for region in regions] == pytest.approx([region.area_fraction for region in regions])
    assert stocked.search(regions[2])[0].id == image.id


def test_a_changed_file_is_read_afresh_and_an_offline_one_is_not(stocked, folder, ids):
    path = folder / "v0.nii.gz"
    kept = path.rename(folder / "kept")
    try:
        assert stocked.search(path)[0].volume == ids[0]
        shutil.copy(folder / "v2.nii.gz", path)
        assert stocked.search(path)[0].volume == stocked.search(path, frame=4)[0].volume == ids[2]
    finally:
        kept.replace(path)


def test_what_cannot_be_searched_says_why(stocked, folder, ids, tmp_path):
    write_series(tmp_path / "two/a", 5)
    write_series(tmp_path / "two/b", 6, "1.2.10")
    phantoms.write_png(tmp_path / "flat/a.png")
    nifti(np.zeros(SHAPE, np.int16)).to_filename(tmp_path / "blank.nii")
    for query, how, message in [
        (tmp_path / "two", {}, "several volumes"),
        (folder, {}, "several volumes"),
        (tmp_path / "flat", {}, "holds no volume"),
        (tmp_path / "blank.nii", {}, "blank"),
        (ids[0], {"box": (1, 1, 30, 30)}, "frame="),
        (ids[0], {"frame": 18}, "no frame 18"),
        (ids[0], {"point": (64, 0, 0)}, "outside the volume"),
        (ids[0], {"method": "pattern"}, "whole image"),
        ([ids[0], folder / "flat.png"], {}, "Some examples are volumes"),
        (folder / "flat.png", {"within": "MATCH (:Volume)-[:ROOT]->(r) RETURN r"}, "3-D regions"),
    ]:
        with pytest.raises(cbir.InputError, match=message):
            stocked.search(query, **how)


def test_frames_with_no_place_are_a_film_when_only_a_picture_will_do(stocked, tmp_path):
    film = phantoms.write_dicom(tmp_path / "film.dcm", body(0).T)
    for how in {"box": (12, 26, 29, 43)}, {"method": "pattern"}:
        assert stocked.search(film, **how) == stocked.search(film, frame=0, **how)


def test_a_member_of_a_zip_file_is_a_query(stocked, folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "disc.zip", "w") as disc:
        disc.write(folder / "flat.png", "in/flat.png")
        disc.write(folder / "v1.nii.gz", "in/v1.nii.gz")
    for name in "flat.png", "v1.nii.gz":
        assert stocked.search(tmp_path / "disc.zip/in" / name)[0].path == str(folder / name)


def test_commands_print_and_draw_volumes(stocked, folder, location, ids, tmp_path):
    def call(*words):
        return CliRunner().invoke(cli.cbir, [*map(str, words), "-a", location], catch_exceptions=False).stdout

    (best,) = json.loads(call("search", ids[1], "-k", 1, "--json", "--explain", "--save", tmp_path / "a.svg"))
    assert (best["volume"], best["slices"], best["explain"][-1]["slice"]) == (ids[1], [0, 18], 17)
    assert "frames 0-17" in (tmp_path / "a.svg").read_text()
    assert "0-17" in call("search", folder / "series")
    call("search", ids[3], "--frame", 11, "-k", 1, "--save", tmp_path / "b.svg")
    assert (tmp_path / "b.svg").read_text().count("frame 11") == 2
    for name, shown in ("stored.png", ids[3]), ("file.png", folder / "series"):
        call("show", shown, "--save", tmp_path / name)
    stored, file = (np.asarray(Image.open(tmp_path / name).convert("L"), float) for name in ("stored.png", "file.png"))
    assert stored.std() > 30 and np.abs(stored - file).mean() < 8


def test_exports_hold_volumes_and_their_masks_lie_in_place(stocked, folder, ids, tmp_path):
    stocked.export(tmp_path / "a.graphml", where={"label": "a"})
    graph, regions = networkx.read_graphml(tmp_path / "a.graphml"), stocked.regions(ids[0])
    assert (graph.nodes[ids[0]]["labels"], "path" in graph.nodes[ids[0]]) == (":Volume", False)
    assert sorted(edge["index"] for edge in graph[ids[0]].values() if edge["type"] == "SLICE") == list(range(18))
    assert all(graph.has_edge(region.father or ids[0], region.id) for region in regions)
    stocked.export(tmp_path / "masks", "masks", where={"label": "a"})
    with (tmp_path / "masks/masks.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["image"] == ids[0]]
    written = nibabel.load(tmp_path / "masks" / rows[0]["file"])
    np.testing.assert_allclose(written.affine, nibabel.load(folder / "v0.nii.gz").affine, atol=1e-4)
    labels = np.asarray(written.dataobj)
    for row, region in list(zip(rows, regions, strict=True))[::25]:
        assert np.array_equal((labels >= int(row["first"])) & (labels <= int(row["last"])), region.mask())


def test_uneven_coronal_and_four_dimensional_volumes_are_searched_in_their_own_terms(stocked, tmp_path):
    kept, planes = [image.id for image in stocked.images()], [0, 1, 2, 3, 5, 7, 9, 10, 11, 12, 15, 17]
    uneven = scans.write_series(tmp_path / "uneven", body(7).T, heights=4 * np.arange(18), only=planes)
    coronal = nibabel.Nifti1Image(body(8), [[2, 0, 0, 0], [0, 0, 4, 0], [0, -2, 0, 0], [0, 0, 0, 1]])
    coronal.to_filename(tmp_path / "coronal.nii")
    nifti(np.stack([body(9), body(10)], axis=-1)).to_filename(tmp_path / "phases.nii")
    try:
        stocked.add([uneven, tmp_path / "coronal.nii", tmp_path / "phases.nii"], progress=False)
        nifti(body(7)[..., 5:12]).to_filename(tmp_path / "a.nii")
        hit = stocked.search(tmp_path / "a.nii")[0]
        assert (hit.path, hit.slices) == (str(uneven / "999.dcm"), range(4, 9))
        coronal.slicer[:, :, 2:9].to_filename(tmp_path / "b.nii")
        hit = stocked.search(tmp_path / "b.nii")[0]
        assert (hit.plane, hit.slices, hit.frame) == ("coronal", range(2, 9), 5)
        picture = cbir.images.read_frame(tmp_path / "coronal.nii", stocked.settings, 16).values
        y, x = np.argwhere(picture > 1400).mean(axis=0)
        assert iou(stocked.region_at(hit.volume, (x, y), frame=16).mask(), ball(8)) > 0.6
        nifti(body(10)).to_filename(tmp_path / "c.nii")
        later, first = (stocked.search(tmp_path / name)[0] for name in ("c.nii", "phases.nii"))
        assert (later.path, later.frame, first.frame, later.slices) == (first.path, 27, 9, range(18))
        assert pickle.loads(pickle.dumps(later)).to_dict() == later.to_dict()
    finally:
        empty(stocked, keep=kept)
