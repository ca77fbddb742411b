import json

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from skimage.draw import polygon2mask

from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.images import masks
from cbir.images.masks import Flat, Segment
from cbir.images.masks.grids import fill

LIVER = ("SCT", "10200004", "Liver")


@pytest.fixture
def labels():
    values = np.zeros((6, 20, 24), "u1")
    values[1:4, 3:9, 4:15], values[2, 5:7, 6:8], values[3:6, 12:17, 16:19], values[5, 1, 2] = 1, 0, 2, 2
    return values


def load_series(paths):
    return sitk.ReadImage([str(path) for path in paths])


def like(array, image):
    made = sitk.GetImageFromArray(array)
    made.CopyInformation(image)
    return made


def on(image, reference):
    return sitk.GetArrayFromImage(sitk.Resample(image, reference, interpolator=sitk.sitkNearestNeighbor))


def found(path, target, *args, **kwargs):
    return {each.name: each.mask for each in masks.open_outlines(path).segments(target, *args, **kwargs)}


def union(path, target):
    return masks.open_outlines(path).union(target).mask


def same(got, **expected):
    return got.keys() == expected.keys() and all(np.array_equal(got[name], expected[name]) for name in got)


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
def test_a_label_map_is_placed_by_its_own_geometry(series, volumes, body, labels, axes, tmp_path, suffix):
    paths = series(body(), axes)
    drawn, (layout,) = like(labels, load_series(paths)), volumes(*paths)
    finer = sitk.Expand(drawn, [3, 3, 3], sitk.sitkNearestNeighbor)
    for image in (drawn, sitk.DICOMOrient(drawn, "SRA"), drawn[2:20, 1:18, 1:], finer):
        sitk.WriteImage(image, tmp_path / f"map.{suffix}")
        got = found(tmp_path / f"map.{suffix}", layout, {1: "liver", 2: "spleen", 3: "cyst"})
        assert same(got, liver=labels == 1, spleen=labels == 2, cyst=labels == 3)
        slice_3 = Flat((20, 24), images.inspect(paths[3]).places[0])
        assert np.array_equal(union(tmp_path / f"map.{suffix}", slice_3), labels[3] > 0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.SetOrigin((300, 0, 0)),
        lambda image: image.SetOrigin(np.add(image.GetOrigin(), (0, 0, 6))),
        lambda image: image.SetSpacing((1, 1, 1)),
        lambda image: image[:20, :18],
        lambda image: sitk.ConstantPad(image, (0, 0, 0), (4, 4, 0)),
    ],
)
def test_a_label_map_of_another_image_is_refused(series, volumes, body, labels, tmp_path, spoil):
    paths = series(body())
    image = like(labels, load_series(paths))
    spoilt = spoil(image)
    sitk.WriteImage(image if spoilt is None else spoilt, tmp_path / "map.nii")
    with pytest.raises(InputError, match="another image"):
        union(tmp_path / "map.nii", volumes(*paths)[0])


def test_values_need_names_and_slicer_gives_them(series, volumes, body, labels, tmp_path):
    paths = series(body())
    reference, (layout,) = load_series(paths), volumes(*paths)
    sitk.WriteImage(like(labels, reference), tmp_path / "map.nii")
    with pytest.raises(InputError, match="values 1, 2; give their names"):
        found(tmp_path / "map.nii", layout)
    assert same(found(tmp_path / "map.nii", layout, {1: "organ", 2: "organ"}), organ=labels > 0)

    tumour = np.roll(labels == 1, 2, axis=2)
    layers = sitk.Compose([like(labels, reference), like(tumour.astype("u1"), reference)])[:21, :18]
    for n, (name, layer, value) in enumerate([("Leber", 0, 1), ("Milz", 0, 2), ("Läsion", 1, 1)]):
        for key, text in {"ID": f"s{n}", "Name": name, "Layer": layer, "LabelValue": value}.items():
            layers.SetMetaData(f"Segment{n}_{key}", str(text))
    layers.SetMetaData(
        "Segment0_Tags", "TerminologyEntry:List~SCT^123037004^Anatomy~SCT^10200004^Liver~^^~Codes~^^~^^|"
    )
    sitk.WriteImage(layers, tmp_path / "a.seg.nrrd", useCompression=True)
    assert same(found(tmp_path / "a.seg.nrrd", layout), Leber=labels == 1, Milz=labels == 2, Läsion=tumour)
    assert [each.code for each in masks.open_outlines(tmp_path / "a.seg.nrrd").segments(layout)] == [LIVER, None, None]
    with pytest.raises(InputError, match="no structure 'Niere'"):
        found(tmp_path / "a.seg.nrrd", layout, {"Niere": "kidney"})


@pytest.mark.parametrize("source", ["series", "nii", "nrrd", "mha"])
def test_written_nifti_lies_on_its_source(series, volumes, body, labels, axes, tmp_path, source):
    paths = series(body(), axes)
    reference = load_series(paths)
    if source != "series":
        paths = [tmp_path / f"scan.{source}"]
        sitk.WriteImage(reference, paths[0])
    own = labels.T if source in ("nii", "nrrd") else labels
    segments = [Segment("liver", own == 1, LIVER, True), Segment("spleen", own == 2), Segment("both", own > 0)]
    (layout,) = volumes(*paths)
    written = masks.write_nifti(tmp_path / "x.nii.gz", segments, layout)
    assert list(written.values()) == [{1: "liver", 2: "spleen"}, {3: "both"}]
    first, second = map(sitk.ReadImage, written)
    assert first.IsSameImageGeometryAs(reference, 1e-4, 1e-4)
    assert np.array_equal(sitk.GetArrayFromImage(first), labels)
    assert np.array_equal(on(second, reference), 3 * (labels > 0))
    assert nibabel.load(tmp_path / "x.nii.gz").header["descrip"] == b"model-labelled"
    liver, spleen = masks.open_outlines(tmp_path / "x.nii.gz").segments(layout)
    assert (liver.name, liver.code, liver.model_labelled, spleen.model_labelled) == ("liver", LIVER, True, False)
    assert np.array_equal(liver.mask, own == 1)


@pytest.mark.parametrize(
    ("heights", "lean"), [([0, 3, 6, 12, 15, 18], 0), ([0, 2, 4, 6, 11, 16], 0), (None, 0.31), (None, -0.43)]
)
def test_uneven_and_tilted_series(series, volumes, body, labels, tmp_path, heights, lean):
    paths = series(body(), heights=heights, lean=lean)
    (layout,) = volumes(*paths)
    masks.write_nifti(tmp_path / "x.nii", [Segment("a", labels == 1), Segment("b", labels == 2)], layout)
    written = sitk.ReadImage(tmp_path / "x.nii")
    assert np.array_equal([on(written, sitk.ReadImage(path))[0] for path in paths], labels)
    assert same(found(tmp_path / "x.nii", layout), a=labels == 1, b=labels == 2)
    drawn = like(labels, load_series(paths))
    sitk.WriteImage(drawn, tmp_path / "drawn.nrrd")
    assert np.array_equal(union(tmp_path / "drawn.nrrd", layout), labels > 0)


@pytest.mark.parametrize("source", ["scan.nii", "scan.hdr", "scan.npy", "scan.png"])
def test_sources_with_no_orientation(volumes, body, labels, tmp_path, source):
    path = tmp_path / source
    if source == "scan.png":
        Image.fromarray(body()[0]).save(path)
        target, mask, stored = Flat((20, 24)), labels[3] > 0, labels[3:4] > 0
    else:
        if source == "scan.npy":
            np.save(path, body())
        else:
            (nibabel.Nifti1Image if "nii" in source else nibabel.AnalyzeImage)(body().T.astype("i2"), None).to_filename(
                path
            )
        (target,), stored = volumes(path), labels > 0
        mask = stored if source == "scan.npy" else stored.T
    masks.write_nifti(tmp_path / "x.nii", [Segment("a", mask)], target)
    written = sitk.ReadImage(tmp_path / "x.nii")
    assert np.array_equal(sitk.GetArrayFromImage(written), stored)
    if source == "scan.nii":
        assert written.IsSameImageGeometryAs(sitk.ReadImage(path))
    assert same(found(tmp_path / "x.nii", target), a=mask)
    np.save(tmp_path / "mask.npy", mask)
    assert np.array_equal(union(tmp_path / "mask.npy", target), mask)


def test_written_seg_lies_on_its_source(series, volumes, body, labels, axes, tmp_path):
    paths = series(body(), axes, PatientName="Müller^Jo", SpecificCharacterSet="ISO_IR 100")
    sources, reference = [(path, 0) for path in paths], load_series(paths)
    masks.write_seg(tmp_path / "one.dcm", [Segment("a", labels > 0)], sources)
    assert np.array_equal(on(sitk.ReadImage(tmp_path / "one.dcm"), reference) > 0, labels > 0)

    masks.write_seg(tmp_path / "x.dcm", [Segment("肝", labels == 1, LIVER, True), Segment("all", labels > 0)], sources)
    seg = highdicom.seg.segread(tmp_path / "x.dcm")
    pixels = seg.get_pixels_by_source_instance([f"1.2.3.{n}" for n in range(1, 7)])
    assert np.array_equal(pixels, np.stack([labels == 1, labels > 0], axis=-1))
    assert (seg.PatientName, seg.SegmentSequence[0].SegmentAlgorithmType) == ("Müller^Jo", "AUTOMATIC")

    sitk.WriteImage(sitk.DICOMOrient(reference, "SRA"), tmp_path / "scan.nii")
    turned = sitk.GetArrayFromImage(sitk.DICOMOrient(like(labels, reference), "SRA")).T
    outlines = masks.open_outlines(tmp_path / "x.dcm")
    assert (outlines.kind, outlines.series, len(outlines.instances)) == ("DICOM SEG", ["1.2.5"], 6)
    for (layout,), expected in ((volumes(*paths), labels), (volumes(tmp_path / "scan.nii"), turned)):
        first, second = outlines.segments(layout)
        assert (first.name, first.code, first.model_labelled, second.model_labelled) == ("肝", LIVER, True, False)
        assert np.array_equal([first.mask, second.mask], [expected == 1, expected > 0])
    with pytest.raises(InputError, match="outside the image"):
        found(tmp_path / "x.dcm", volumes(*series(body(), axes, 90 + np.arange(6), folder="other"))[0])


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_other_programs_segs(series, volumes, body, labels, tmp_path, kind):
    paths = series(body(), FrameOfReferenceUID="1.2.6", SliceThickness=6, heights=[0, 3, 6, 12, 15, 18])
    masks.write_seg(tmp_path / "x.dcm", [Segment("a", labels == 1), Segment("b", labels == 2)], [(p, 0) for p in paths])
    ours, sources = highdicom.seg.segread(tmp_path / "x.dcm"), list(map(pydicom.dcmread, paths))
    for source in sources:
        source.update(dict.fromkeys(["PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID"]))
        source.update(dict.fromkeys(["AccessionNumber", "StudyDate", "StudyTime"]))
    pixels = np.stack([0.1 + 0.7 * (labels == n) for n in (1, 2)], axis=-1) if kind == "FRACTIONAL" else labels
    theirs = highdicom.seg.Segmentation(sources, pixels, kind, ours.SegmentSequence, "1.9", 1, "1.8", 1, *"abcd")
    theirs.save_as(tmp_path / "theirs.dcm")
    assert same(found(tmp_path / "theirs.dcm", volumes(*paths)[0]), a=labels == 1, b=labels == 2)


def test_seg_of_a_radiograph_and_of_a_multi_frame_file(dicom, grey, labels, data, volumes, tmp_path):
    (tmp_path / "chest.dcm").write_bytes(dicom(grey, Modality="DX").getvalue())
    masks.write_seg(tmp_path / "x.dcm", [Segment("lung", grey > 99)], [(tmp_path / "chest.dcm", 0)])
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "x.dcm")).squeeze() > 0, grey > 99)
    assert same(found(tmp_path / "x.dcm", Flat(grey.shape)), lung=grey > 99)
    Image.fromarray(grey).save(tmp_path / "chest.png")
    with pytest.raises(InputError, match="must refer to DICOM"):
        masks.write_seg(tmp_path / "x.dcm", [Segment("lung", grey > 99)], [(tmp_path / "chest.png", 0)])

    enhanced = data / "dicom/pydicom-data/eCT_Supplemental.dcm"
    mask = pydicom.dcmread(enhanced).pixel_array > 1100
    masks.write_seg(tmp_path / "y.dcm", [Segment("a", mask)], [(enhanced, 0), (enhanced, 1)])
    assert same(found(tmp_path / "y.dcm", volumes(enhanced)[0]), a=mask)


def test_rtstruct_with_a_hole_and_two_parts(series, volumes, body, labels, axes, tmp_path):
    paths = series(body(), axes)
    reference = load_series(paths)

    def item(**tags):
        made = pydicom.Dataset()
        made.update(tags)
        return made

    def box(z, top, bottom, left, right):
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        points = [reference.TransformContinuousIndexToPhysicalPoint((x - 0.5, y - 0.5, float(z))) for x, y in corners]
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=np.ravel(points).round(2).tolist())

    contours = {
        7: [*(box(z, 3, 9, 4, 15) for z in (1, 2, 3)), box(2, 5, 7, 6, 8)],
        8: [*(box(z, 12, 17, 16, 19) for z in (3, 4, 5)), box(5, 1, 2, 2, 3)],
        9: [item(ContourGeometricType="POINT", ContourData=[0, 0, 0])],
    }
    item(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID="1.2",
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in {7: "a", 8: "b", 9: "iso"}.items()],
        ROIContourSequence=[item(ReferencedROINumber=n, ContourSequence=each) for n, each in contours.items()],
    ).save_as(tmp_path / "rs.dcm", implicit_vr=True, enforce_file_format=True)
    assert same(found(tmp_path / "rs.dcm", volumes(*paths)[0]), a=labels == 1, b=labels == 2)
    assert same(
        found(tmp_path / "rs.dcm", Flat((20, 24), images.inspect(paths[2]).places[0]), {"A": "x"}), x=labels[2] == 1
    )
    with pytest.raises(InputError, match="another image"):
        found(tmp_path / "rs.dcm", volumes(*paths[:3])[0])
    with pytest.raises(InputError, match="no position"):
        found(tmp_path / "rs.dcm", Flat((20, 24)))


@pytest.mark.parametrize("seed", range(5))
def test_polygons_are_filled_as_scikit_image_does(seed):
    polygon = np.random.default_rng(seed).uniform(-5, 45, (9, 2))
    assert np.count_nonzero(fill([polygon], (30, 40)) != polygon2mask((30, 40), polygon)) <= 2


def test_coco_both_ways(grey, tmp_path):
    speckle = np.random.default_rng(0).random(grey.shape) > 0.5
    drawn = [
        Segment("a", grey > 99, LIVER, True),
        Segment("b", speckle),
        Segment("c", grey >= 0),
        Segment("d", grey < 0),
    ]
    masks.write_coco(tmp_path / "x.json", [("0.png", (3, 3), []), ("1.png", grey.shape, drawn)])
    coco = COCO(tmp_path / "x.json")
    for annotation, segment in zip(coco.imgToAnns[2], drawn[:3], strict=True):
        assert annotation["segmentation"]["counts"] == rle.encode(np.asfortranarray(segment.mask))["counts"].decode()
        assert annotation["bbox"] == rle.toBbox(annotation["segmentation"]).tolist()
        assert annotation["model_labelled"] == segment.model_labelled
    assert same(found(tmp_path / "x.json", Flat(grey.shape), source="1.png"), a=grey > 99, b=speckle, c=grey >= 0)
    assert same(found(tmp_path / "x.json", Flat(grey.shape), {"a": "x", "d": "y"}, "1.png"), x=grey > 99)

    polygons = [[4, 3, 30.2, 6.5, 22, 33], [20, 10, 50, 10, 50, 20, 20, 20]]
    coco.dataset["annotations"][0]["segmentation"] = polygons
    coco.dataset["annotations"][1]["segmentation"] = {"size": [40, 56], "counts": [40, 80, 2120]}
    (tmp_path / "y.json").write_text(json.dumps(coco.dataset))
    got = found(tmp_path / "y.json", Flat(grey.shape), source="1.png")
    assert np.count_nonzero(got["a"] != rle.decode(rle.merge(rle.frPyObjects(polygons, 40, 56)))) < 10
    assert np.flatnonzero(got["b"].all(axis=0)).tolist() == [1, 2]
    with pytest.raises(InputError, match="do not fit"):
        found(tmp_path / "y.json", Flat((56, 40)), source="1.png")


def test_mask_pictures(labels, tmp_path):
    values, target = labels[3], Flat((20, 24))
    masks.write_png(tmp_path / "x.png", Segment("a", values == 1, model_labelled=True))
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "x.png")), 255 * (values == 1))
    (segment,) = masks.open_outlines(tmp_path / "x.png").segments(target)
    assert (segment.name, segment.model_labelled, segment.mask.sum()) == ("", True, 66)
    Image.open(tmp_path / "x.png").save(tmp_path / "x.jpg")
    assert np.array_equal(union(tmp_path / "x.jpg", target), values == 1)
    picture = Image.fromarray(values)
    picture.save(tmp_path / "grey.png")
    picture.putpalette([0, 0, 0, 200, 0, 0, 0, 90, 0])
    picture.save(tmp_path / "palette.png")
    for name in ("grey.png", "palette.png"):
        assert same(found(tmp_path / name, target, {1: "a", 2: "b"}), a=values == 1, b=values == 2)
    with pytest.raises(InputError, match="24 x 20 pixels, which do not fit the image's 20 x 24"):
        union(tmp_path / "x.png", Flat((24, 20)))
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(UnreadableError, match="not COCO"):
        masks.open_outlines(tmp_path / "notes.json")
