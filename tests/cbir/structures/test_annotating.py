"""Outlines go in in every form, come back exactly, and outlast what happens to their images."""

import pickle
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

import cbir
from cbir.store.stacks import volume_building
from tests import bodies, database, phantoms


@pytest.fixture
def chests(archive, tmp_path):
    written = [bodies.write_chest(tmp_path / "scans", seed) for seed in range(2)]
    archive.add(tmp_path / "scans")
    return written


def save(path, mask):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask.astype(np.uint8) * (255 if mask.dtype == bool else 1)).save(path)
    return path


def stored(archive, **choice):
    return {each.name: each.mask() for each in archive.structures(**choice)}


def same(ours, theirs):
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


def count(archive, label):
    return archive.cypher(f"RETURN COUNT {{ (:{label}) }} AS n")[0]["n"]


def test_arrays_come_back_exactly_and_are_measured(archive, chests):
    (path, masks), (png, others) = chests
    speckles = np.random.default_rng(0).random(masks["heart"].shape) < 0.3
    report = archive.annotate(path, masks | {"speckles": speckles, "tumour": None})
    assert (report.added, report.absent) == (4, 1)
    assert same(stored(archive), masks | {"speckles": speckles})
    assert [each.name for each in archive.structures(absent=True)] == ["tumour"]
    (heart,) = archive.structures("heart")
    assert (heart.source, heart.model_labelled, heart.confidence, heart.path) == ("drawn", False, None, str(path))
    assert heart.area_mm2 == pytest.approx(masks["heart"].sum() * 6)
    assert heart.mean == pytest.approx(2.0 * bodies.chest(0)[0][masks["heart"]].mean() - 200, abs=3)
    assert pickle.loads(pickle.dumps(heart)) == heart
    archive.annotate(png, others)
    table = archive.structures("lung").to_dataframe()
    assert table.area_mm2.isna().tolist() == [False, False, True, True]
    assert table.pixels.tolist() == [
        each[name].sum() for each in (masks, others) for name in ("left_lung", "right_lung")
    ]


def test_a_picture_that_is_shown_turned_keeps_its_own_grid(archive, tmp_path):
    pixels, masks = bodies.chest(0)
    lying = {name: mask.T[::-1] for name, mask in masks.items()}
    tags = {"ImageOrientationPatient": [0, 1, 0, -1, 0, 0], "PixelSpacing": [2.5, 2.5]}
    archive.add(path := phantoms.write_dicom(tmp_path / "turned.dcm", pixels.T[::-1], **tags))
    assert archive.hierarchy(archive.images()[0].id).shape == pixels.shape
    archive.annotate(path, lying)
    assert same(stored(archive), lying)
    (lung,) = archive.structures("left_lung")
    assert lung.mean == pytest.approx(pixels[masks["left_lung"]].mean(), abs=1)
    assert lung.height_mm == 2.5 * masks["left_lung"].any(axis=1).sum()
    assert lung.y < 0.4


def test_the_graph(archive, chests):
    path, masks = chests[0]
    archive.annotate(path, masks | {"chest": np.ones_like(masks["heart"])})
    edges = archive.cypher("MATCH (a:Structure)-[e]->(b:Structure) RETURN a.name, type(e), b.name")
    assert {tuple(edge.values()) for edge in edges} == {
        *((name, "INSIDE", "chest") for name in masks),
        *(("heart", "TOUCHES", lung) for lung in ("left_lung", "right_lung")),
    }
    regions = {region.id: region.mask() for region in archive.regions(archive.structures()[0].image)}
    covered = archive.structures("heart")[0].covers
    assert bodies.dice(np.any([regions[each] for each in covered], axis=0), masks["heart"]) > 0.9
    assert list(covered.values()) == pytest.approx([masks["heart"][regions[each]].mean() for each in covered], abs=0.2)
    assert [each.name for each in archive.structures("39607008")] == ["left_lung", "right_lung"]
    assert archive.define("heart", part_of="chest").code == "80891009"
    assert [each.name for each in archive.structures("chest")] == ["chest", "heart"]
    with pytest.raises(cbir.InputError, match="itself a part"):
        archive.define("chest", part_of="heart")
    archive.define("heart", part_of=[])


def test_measures_in_where(archive, chests):
    for path, masks in chests:
        archive.annotate(path, masks)
    area = archive.structures("heart")[0].area_mm2
    assert archive.structure_values("area_mm2", "heart") == [area, None]
    assert archive.count({"structure": "lung"}) == 2
    assert [image.path for image in archive.images({"heart.area_mm2": (area - 1, area + 1)})] == [str(chests[0][0])]
    assert archive.count({"heart.area_mm2": (area + 1, None)}) == 0
    assert [image.path for image in archive.images({"heart.area_mm2": None})] == [str(chests[1][0])]
    assert [each.name for each in archive.structures(where={"area_mm2": (None, area)})] == ["heart"]
    assert len(archive.structures(where={"modality": "CT", "source": "drawn"})) == 3
    assert [each.name for each in archive.structures(order="-area_mm2", limit=1)] == ["right_lung"]
    with pytest.raises(cbir.InputError, match=r"heart\.area_mm2"):
        archive.count({"haert.area_mm2": 1})


def test_a_spacing_from_a_later_table_is_followed(archive, chests, tmp_path):
    path, masks = chests[1]
    archive.annotate(path, masks)
    for spacing in 0.5, 2:
        (tmp_path / "spacing.csv").write_text(f"path,spacing\nscans/{path.name},{spacing}\n")
        archive.label(tmp_path / "spacing.csv")
        (row,) = archive.cypher("MATCH (s:Structure {name: 'heart'}) RETURN s.area_mm2 AS area")
        assert row["area"] == pytest.approx(masks["heart"].sum() * spacing**2)


def test_files_tables_and_folders(archive, chests, tmp_path):
    (path, masks), (png, others) = chests
    heart = masks["heart"]
    labels = heart * 1 + masks["left_lung"] * 2
    assert archive.annotate(path, {"heart": save(tmp_path / "one.png", heart)}).added == 1
    assert archive.annotate(path, labels, names={1: "heart", 2: "left_lung"}).unchanged == 1
    assert archive.annotate(path, save(tmp_path / "map.png", labels), names={1: "heart", 2: "left_lung"}).unchanged == 2
    for name in "a/chest0_heart.png", "b/heart/chest0.png", "c/chest0/heart.png", "d/heart_masks/chest0_mask.png":
        save(tmp_path / name, heart)
        assert archive.annotate(tmp_path / name[0]).unchanged == 1
    save(tmp_path / "e/chest1.png", others["heart"])
    save(tmp_path / "e/chest7.png", heart)
    report = archive.annotate(tmp_path / "scans", tmp_path / "e", names="heart")
    assert (report.added, report.unmatched) == (1, [str(tmp_path / "e/chest7.png")])
    lungs = [save(tmp_path / f"{name}.png", others[name]).name for name in ("left_lung", "right_lung")]
    rows = [f"scans/chest1.png,lungs,,,,,{name}" for name in lungs] + [
        "chest1.png,box,10,20,30,25,",
        "x.png,box,1,1,2,2,",
    ]
    (tmp_path / "regions.csv").write_text("\n".join(["path,label,left,top,right,bottom,mask", *rows]))
    assert archive.annotate(tmp_path / "regions.csv").unmatched == ["x.png"]
    found = stored(archive, of=png)
    assert np.array_equal(found["lungs"], others["left_lung"] | others["right_lung"])
    assert found["box"].sum() == found["box"][20:25, 10:30].sum() == 100


def test_regions_and_hits(archive, chests):
    image, other = archive.images()
    regions = archive.regions(image.id)
    archive.annotate(image.id, {"one": regions[3], "two": [regions[3].id, regions[-1]]})
    assert same(stored(archive), {"one": regions[3].mask(), "two": regions[3].mask() | regions[-1].mask()})
    hit = next(hit for hit in archive.search(image.id, mask=chests[0][1]["heart"]) if hit.id == other.id)
    archive.annotate(hit, {"heart": hit})
    assert same(stored(archive, of=other), {"heart": hit.mask()})
    for foreign in regions[3], archive.search(other.id)[0]:
        with pytest.raises(cbir.InputError):
            archive.annotate(other.id, {"wrong": foreign})


def test_what_does_not_fit_stores_nothing(archive, chests, tmp_path):
    path, masks = chests[0]
    heart = masks["heart"]
    for bad in heart.T, heart[None], heart * np.nan, "no-such.png", object(), save(tmp_path / "small.png", heart[1:]):
        with pytest.raises(cbir.InputError):
            archive.annotate(path, {"heart": heart, "lung": bad})
    save(tmp_path / "masks/chest0_heart.png", heart)
    save(tmp_path / "masks/chest1_heart.png", heart[1:])
    for arguments in (tmp_path / "masks",), (path,), (path, heart), (path, {" ": heart}), (tmp_path / "x.png", masks):
        with pytest.raises(cbir.InputError):
            archive.annotate(*arguments)
    assert count(archive, "Structure") == count(archive, "Outline") == 0


def test_a_drawing_is_replaced_only_on_request(archive, chests):
    path, masks = chests[0]
    (first,) = archive.annotate(path, {"heart": masks["heart"]}).ids
    listed = archive.structure(first)
    for other in masks["left_lung"], None:
        with pytest.raises(cbir.InputError, match="overwrite"):
            archive.annotate(path, {"new": masks["heart"], "heart": other})
    assert same(stored(archive), {"heart": masks["heart"]})
    assert archive.annotate(path, {"heart": masks["left_lung"]}, overwrite=True).replaced == [first]
    with pytest.raises(cbir.OutdatedError):
        listed.mask()


def test_a_drawing_follows_its_image_and_goes_with_it(archive, chests, tmp_path):
    path, masks = chests[0]
    archive.annotate(path, masks | {"tumour": None})
    archive.cypher("CREATE (:Structure {name: 'my own'}), (:Outline {image: 'mine'})", write=True)
    moved = shutil.move(tmp_path / "scans", tmp_path / "moved")
    archive.add(moved)
    corrected = pydicom.dcmread(moved / path.name)
    corrected.PixelSpacing = [1.2, 1.25]
    corrected.save_as(moved / path.name)
    archive.add(moved)
    assert same(stored(archive, of=moved / path.name), masks)
    assert archive.structures("heart")[0].area_mm2 == pytest.approx(masks["heart"].sum() * 1.5)
    database.discard(archive._store, [archive.structures()[0].image])
    assert [count(archive, label) for label in ("Structure", "Outline", "Absence")] == [1, 1, 0]
    archive.cypher("MATCH (n:Structure|Outline) DELETE n", write=True)


def test_a_volume_in_one_file(archive, tmp_path):
    voxels, labels = bodies.heart(0)
    path = bodies.write_nifti(tmp_path / "heart.nii.gz", voxels)
    archive.add(path)
    labels[3:6, 3:6, 0] = 3  # On the blank slice, which is no stored image.
    masks = {name: labels == value for value, name in bodies.HEART.items()}
    flip = np.diag([-1.0, 1, 1, 1]) + np.eye(4, k=3) * 47
    mirrored = bodies.write_nifti(tmp_path / "seg.nii.gz", labels[::-1], bodies.AFFINE @ flip)
    assert archive.annotate(path, mirrored, names=bodies.HEART).added == 3
    assert same(stored(archive, names="heart"), masks)
    for each in archive.structures():
        assert (each.volume, each.image, each.area_mm2) == (archive.volumes()[0].id, None, None)
        assert each.volume_ml == pytest.approx(masks[each.name].sum() * 0.02)
    assert archive.structures("myocardium")[0].mean == pytest.approx(voxels[labels == 2].mean(), abs=4)
    assert archive.cypher("MATCH (a)-[:INSIDE]->(b) RETURN a.name, b.name") == [
        {"a.name": "left_ventricle", "b.name": "myocardium"}
    ]
    assert archive.cypher("MATCH (s:Structure) WHERE NOT (s)-[:COVERS]->() RETURN s") == []
    assert len(archive.volumes({"left_ventricle.volume_ml": (1, None)})) == 1
    elsewhere = bodies.write_nifti(tmp_path / "far.nii.gz", labels, bodies.AFFINE + np.eye(4, k=3) * 500)
    with pytest.raises(cbir.InputError):
        archive.annotate(path, elsewhere, names={1: "other"})


def test_a_series_with_a_blank_file_takes_masks_with_it_and_without(archive, tmp_path):
    voxels, labels = (each.T[:6] for each in bodies.heart(0))
    archive.add(folder := bodies.write_series(tmp_path / "ct", voxels))
    archive.annotate(folder, {"with": labels == 1, "without": labels[1:] == 1})
    assert same(stored(archive), dict.fromkeys(["with", "without"], labels == 1))


def test_an_rtstruct_finds_its_series(archive, tmp_path):
    def item(**tags):
        made = pydicom.Dataset()
        made.update(tags)
        return made

    archive.add(bodies.write_series(tmp_path / "ct", bodies.heart(0)[0].T[1:5]))
    corners = np.array([(4, 3), (15, 3), (15, 9), (4, 9)]) - 0.5
    points = [np.c_[corners * (2, 2.5), [4 * z] * 4].ravel().tolist() for z in (1, 2)]
    contours = [item(ContourGeometricType="CLOSED_PLANAR", ContourData=each) for each in points]
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID="1.2.3")])
    item(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID="1.9",
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[item(ROINumber=7, ROIName="GTV")],
        ROIContourSequence=[item(ReferencedROINumber=7, ContourSequence=contours)],
    ).save_as(tmp_path / "rs.dcm", implicit_vr=True, enforce_file_format=True)
    archive.annotate(tmp_path / "rs.dcm")
    mask = stored(archive)["GTV"]
    assert mask.sum() == mask[1:3, 3:9, 4:15].sum() == 132


def test_slices_are_carried_through_their_volume(archive, tmp_path):
    voxels, labels = bodies.heart(0)
    path, truth = bodies.write_nifti(tmp_path / "heart.nii.gz", voxels), labels == 1
    archive.add(path)
    with pytest.raises(cbir.InputError, match="frame="):
        archive.annotate(path, {"cavity": truth[..., 7]})
    for frames in [7], [7, 9]:
        archive.annotate(path, {"cavity": truth[..., frames[-1]]}, frame=frames[-1])
        (carried,) = archive.structures()
        assert (carried.source, carried.model_labelled) == ("drawn", True)
        assert np.array_equal(carried.mask()[..., frames], truth[..., frames])
        assert bodies.dice(carried.mask(), truth) > 0.75
    assert np.array_equal(archive.carry(path, {n: truth[..., n] for n in frames}), carried.mask())
    with pytest.raises(cbir.OutdatedError, match="overwrite"):
        archive.annotate(path, {"cavity": truth[..., 9]}, frame=7)


def test_a_series_that_gains_and_loses_slices(archive, tmp_path):
    voxels, labels = (each.T[1:] for each in bodies.heart(0))
    folder, truth = bodies.write_series(tmp_path / "ct", voxels, range(4, 10)), labels == 1
    archive.add(folder)
    archive.annotate(folder, {"cavity": truth[4:10], "tumour": None})
    archive.add(bodies.write_series(folder, voxels, [2, 3, 10]))
    truth[:4] = truth[10:] = False
    (row,) = archive.cypher("MATCH (:Volume)-[:HAS]->(s)-[:COVERS]->() RETURN DISTINCT s.volume_ml AS ml")
    assert row["ml"] == pytest.approx(truth.sum() * 0.02)
    assert same(stored(archive), {"cavity": truth[2:11]})
    slices = archive.volumes()[0].images
    database.discard(archive._store, [image.id for image in slices[:4]])
    volume_building.build(archive._store)
    assert same(stored(archive), {"cavity": truth[6:11]})
    assert archive.structures()[0].volume_ml == pytest.approx(truth[6:].sum() * 0.02)
    assert len(archive.structures(absent=True)) == 1
    archive.cypher("MATCH (v:Volume) DETACH DELETE v", write=True)
    archive.add(bodies.write_series(folder, voxels, [5]))
    assert bodies.dice(stored(archive)["cavity"].sum(0) > 0, truth.sum(0) > 0) > 0.9
    database.discard(archive._store, [image.id for image in archive.images()])
    assert [count(archive, label) for label in ("Structure", "Outline", "Absence")] == [0, 0, 0]
