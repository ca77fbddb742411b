"""Exported outlines, read back by independent libraries, lie where they were drawn."""

import csv
import json

import numpy as np
import pydicom
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import cbir
from tests import bodies

sitk = pytest.importorskip("SimpleITK")
OBLIQUE = Rotation.from_euler("xyz", [20, -15, 30], degrees=True).as_matrix()


def rows(folder):
    return list(csv.DictReader((folder / "measures.csv").read_text("utf-8").splitlines()))


def on_source(mask, source):
    """As (slice, row, column), by the two files' own geometry."""
    return sitk.GetArrayFromImage(sitk.Resample(sitk.ReadImage(mask), source, interpolator=sitk.sitkNearestNeighbor))


def comes_back(archive, *arguments):
    """Into the archive, once its own outlines are gone."""
    before = archive.structures()
    for each in before:
        archive.delete_structure(each)
    archive.annotate(*arguments)
    return archive.structures() == before


def test_a_flipped_and_oblique_nifti(archive, tmp_path):
    voxels, labels = bodies.heart(0)
    affine = bodies.AFFINE.copy()
    affine[:3] = OBLIQUE @ affine[:3]
    archive.add(path := bodies.write_nifti(tmp_path / "heart.nii.gz", voxels, affine))
    masks = {name: labels == value for value, name in bodies.HEART.items()} | {"whole/=heart": labels > 0}
    archive.annotate(path, masks)
    assert archive.export_structures(tmp_path / "out") == 4
    for row in rows(tmp_path / "out"):
        found = int(row["value"]) == on_source(tmp_path / "out" / row["mask"], sitk.ReadImage(path)).T
        assert np.array_equal(found, masks[row["name"]])
        assert (float(row["volume_ml"]), "path" in row) == (pytest.approx(found.sum() * 0.02), False)
    assert comes_back(archive, tmp_path / "out")
    for target, format in ("out", None), ("seg", "seg"), ("x.json", None), ("x.nii.gz", None):
        with pytest.raises(cbir.InputError):
            archive.export_structures(tmp_path / target, format=format)


def test_an_oblique_series(archive, tmp_path):
    voxels, labels = (each.T[1:] for each in bodies.heart(0))
    folder = bodies.write_series(tmp_path / "ct", voxels, directions=OBLIQUE[:2].ravel().round(8))
    archive.add(
        [
            folder,
            bodies.write_series(tmp_path / "twin", voxels + 1, uid="1.2.4", directions=OBLIQUE[:2].ravel().round(8)),
        ]
    )
    archive.annotate(folder, {"left_ventricle": labels == 1, "my wall": labels == 2})
    source = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    archive.export_structures(tmp_path / "nifti")
    assert np.array_equal(on_source(next((tmp_path / "nifti").glob("*.nii.gz")), source), labels * (labels < 3))
    archive.export_structures(tmp_path / "seg", format="seg")
    seg = pydicom.dcmread(file := next((tmp_path / "seg").glob("*.dcm")))
    read = np.zeros_like(labels)
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        *_, plane = source.TransformPhysicalPointToIndex(
            list(map(float, groups.PlanePositionSequence[0].ImagePositionPatient))
        )
        read[plane][frame > 0] = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
    assert np.array_equal(read, labels * (labels < 3))
    assert seg.SegmentSequence[0].SegmentedPropertyTypeCodeSequence[0].CodeValue == "87878005"
    assert comes_back(archive, file)
    with pytest.raises(cbir.InputError, match="another series"):
        archive.annotate(tmp_path / "twin", file)


def test_pictures(archive, tmp_path):
    coco = pytest.importorskip("pycocotools.coco")
    truth = dict(bodies.write_chest(tmp_path / "scans", seed) for seed in range(2))
    archive.add(tmp_path / "scans")
    for path, masks in truth.items():
        archive.annotate(path, masks)
    archive.cypher("MATCH (s:Structure {name: 'heart'}) SET s.model_labelled = true", write=True)
    archive.export_structures(tmp_path / "png", paths=True)
    for row in rows(tmp_path / "png"):
        assert np.array_equal(
            np.asarray(Image.open(tmp_path / "png" / row["mask"])) > 0, truth[tmp_path / row["path"]][row["name"]]
        )
        assert row["model_labelled"] == str(row["name"] == "heart")
    assert comes_back(archive, tmp_path / "png")
    archive.export_structures(file := tmp_path / "coco.json")
    assert "chest0" not in json.dumps(json.loads(file.read_text()))
    read = coco.COCO(file)
    assert len(read.anns) == 6
    for each in read.anns.values():
        name, image = read.cats[each["category_id"]]["name"], archive.image(read.imgs[each["image_id"]]["file_name"])
        assert np.array_equal(read.annToMask(each), truth[tmp_path / image.path][name])
        assert each["model_labelled"] == (name == "heart")
    assert comes_back(archive, file)
