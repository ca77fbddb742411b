import io

import highdicom
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from cbir.images import Turn, from_array

SYNTAXES = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]


def shows(picture, expected):
    return np.abs(picture.grey.astype(int) - from_array(expected).grey).max() <= 1


def table(entries, first, syntax, bits=16):
    words = entries.astype("u1").view("<u2") if bits == 8 else entries
    data = words.astype("<u2" if syntax.is_little_endian else ">u2").tobytes()
    return {"LUTDescriptor": ("SS" if first < 0 else "US", [len(entries), first, bits]), "LUTData": ("OW", data)}


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        ("LINEAR", lambda x: ((x - 39.5) / 9 + 0.5).clip(0, 1)),
        ("LINEAR_EXACT", lambda x: ((x - 40) / 10 + 0.5).clip(0, 1)),
        ("SIGMOID", lambda x: 1 / (1 + np.exp(-4 * (x - 40) / 10))),
    ],
)
@pytest.mark.parametrize(
    ("model", "shape", "inverted"),
    [("MONOCHROME2", "IDENTITY", 0), ("MONOCHROME2", "INVERSE", 1), ("MONOCHROME1", "INVERSE", 1)],
)
def test_rescale_then_window_then_one_inversion(grey, dicom, read, function, formula, model, shape, inverted):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": [40, 0], "WindowWidth": [10, 999]}
    (picture,) = read(
        dicom(grey, VOILUTFunction=function, PhotometricInterpretation=model, PresentationLUTShape=shape, **tags)
    )
    assert np.array_equal(picture.values, 2.0 * grey - 100)
    assert shows(picture, abs(inverted - formula(2.0 * grey - 100)))


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("bits", [8, 16])
def test_tables(grey, dicom, read, syntax, bits):
    entries = np.arange(400) ** 2 * (2**bits - 1) // 399**2
    expected = entries[(2 * grey.astype(int) - 50).clip(0, 399)]
    signed = 2 * grey.astype("i2") - 150
    (picture,) = read(dicom(signed, syntax, ModalityLUTSequence=table(entries, -100, syntax, bits)))
    assert np.array_equal(picture.values, expected)
    voi = {"VOILUTSequence": table(entries, -100, syntax, bits), "WindowCenter": 0, "WindowWidth": 10}
    assert shows(read(dicom(grey.astype("u2"), syntax, RescaleSlope=2, RescaleIntercept=-150, **voi))[0], expected)


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 9000, "WindowWidth": 100},
        {"WindowCenter": 0, "WindowWidth": 0},
        {"WindowCenter": 50},
        {"WindowCenter": ("LO", "n/a"), "WindowWidth": ("LO", "n/a")},
        {"RescaleSlope": 0, "RescaleIntercept": ""},
        {"VOILUTSequence": {"LUTDescriptor": ("US", [2, 5000, 16]), "LUTData": ("US", [0, 9])}},
        {"VOILUTSequence": {}},
        {"RescaleSlope": 0.005, "WindowCenter": 0.6375, "WindowWidth": 1.275},
    ],
)
def test_useless_or_odd_transforms_lose_no_contrast(grey, dicom, read, tags):
    assert shows(read(dicom(grey, **tags))[0], grey)


def test_a_window_that_catches_only_a_marker_is_passed_over(grey, dicom, read):
    pixels = grey.astype("u2")
    pixels[-1, -1] = 4000
    assert shows(read(dicom(pixels, WindowCenter=3000, WindowWidth=100))[0], grey)


def test_the_archives_window_rules_ct_only(grey, dicom, read):
    tags = {"RescaleSlope": 8, "RescaleIntercept": -1024, "WindowCenter": 0, "WindowWidth": 4000}
    (picture,) = read(dicom(grey, Modality="CT", **tags), ct_window=(40, 400))
    assert shows(picture, (8.0 * grey - 1024).clip(-160, 240))
    assert (picture.values.min(), picture.metadata["units"]) == (-1024, "HU")
    assert shows(read(dicom(grey, Modality="MR", **tags), ct_window=(40, 400))[0], grey)
    missed, usual = (read(dicom(grey, Modality="CT", **tags), ct_window=window)[0] for window in ((9000, 10), None))
    assert np.array_equal(missed.grey, usual.grey)


@pytest.mark.parametrize("model", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("value", [("SS", -2000), ("US", 65536 - 2000)])
def test_padding_is_black_and_takes_no_contrast(grey, dicom, read, model, value):
    pixels = (grey if model == "MONOCHROME2" else ~grey).astype("i2")
    pixels[20:24], pixels[24:28] = -2000, -1995
    tags = {"PixelPaddingValue": value, "PixelPaddingRangeLimit": ("SS", -1990)}
    grey[20:28] = 0
    assert shows(read(dicom(pixels, PhotometricInterpretation=model, **tags))[0], grey)


def test_padding_that_is_the_only_contrast_stays(grey, dicom, read):
    assert shows(read(dicom((grey > 99).astype("u2"), PixelPaddingValue=("US", 0)))[0], grey > 99)


def test_each_frame_has_its_own_transforms(grey, dicom, read):
    own = [
        {"PixelValueTransformationSequence": {"RescaleSlope": -1, "RescaleIntercept": 255}},
        {"FrameVOILUTSequence": {"WindowCenter": 50.5, "WindowWidth": 101}, "FrameAnatomySequence": {}},
        {"FrameAnatomySequence": {"FrameLaterality": "L"}, "PixelMeasuresSequence": {"PixelSpacing": [3, 3]}},
    ]
    shared = {"PixelMeasuresSequence": {"PixelSpacing": [2, 2]}}
    file = dicom(np.stack([grey] * 3), PerFrameFunctionalGroupsSequence=own, SharedFunctionalGroupsSequence=shared)
    pictures = read(file)
    assert all(map(shows, pictures, (~grey, grey.clip(0, 100), grey)))
    assert [picture.spacing for picture in pictures] == [(2, 2), (2, 2), (3, 3)]
    assert [picture.metadata.get("laterality") for picture in pictures] == [None, None, "L"]
    assert pictures[0].digest != pictures[2].digest


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [({"PixelSpacing": [1, 0.5]}, (0.5, 1)), ({"PixelAspectRatio": [2, 1], "PixelSpacing": [0, 0]}, None)],
)
def test_pixels_that_are_not_square(grey, dicom, read, tags, spacing):
    (picture,) = read(dicom(grey, **tags))
    assert (picture.width, picture.height, picture.spacing) == (56, 40, spacing)
    assert np.array_equal(picture.grey, grey.repeat(2, 0))
    assert Image.open(io.BytesIO(picture.preview())).size == (56, 80)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("right", "overshoots"), [(40, False), (110, True)])
def test_ultrasound_loses_its_banner_and_no_anatomy(grey, dicom, read, channels, right, overshoots):
    corners = {"MinX0": 20, "MinY0": 15, "MaxX1": right, "MaxY1": 29}
    region = {f"RegionLocation{name}": value for name, value in corners.items()} | {"RegionSpatialFormat": 1}
    for axis in "XY":
        region |= {f"PhysicalUnits{axis}Direction": 3, f"PhysicalDelta{axis}": 0.025}
    grey[:8] = 0
    grey[1:5, 4:30:3] = 255
    (picture,) = read(dicom(np.dstack([grey] * channels).squeeze(), SequenceOfUltrasoundRegions=region))
    grey[:8] *= overshoots
    assert np.array_equal(picture.values, grey)
    assert picture.spacing == (None if overshoots else (0.25, 0.25))


def test_a_name_beside_the_tip_of_a_fan_is_hidden(dicom, read):
    y, x = np.indices((120, 160))
    fan = (np.abs(x - 100) < 0.5 * y) * np.random.default_rng(0).integers(60, 220, y.shape).astype("u1")
    named = fan.copy()
    named[3:9, 4:60:3] = 255
    corners = {"MinX0": 80, "MinY0": 40, "MaxX1": 120, "MaxY1": 80}
    region = {f"RegionLocation{name}": value for name, value in corners.items()}
    assert np.array_equal(read(dicom(named, SequenceOfUltrasoundRegions=region))[0].values, fan)


def test_a_real_title_bar_is_hidden(data, read):
    (picture,) = read(data / "dicom/pydicom-data/gdcm-US-ALOKA-16.dcm")
    assert not picture.grey[:8].any()


def test_a_real_fan_is_whole(data, read):
    path = data / "dicom/pydicom/examples_ybr_color.dcm"
    assert np.abs(read(path, [0])[0].values - from_array(pydicom.dcmread(path).pixel_array[0]).values).max() <= 3


@pytest.mark.parametrize(
    "name",
    [
        "pydicom/MR_small",
        "pydicom-data/vlut_04",
        "pydicom-data/MR2_UNCR",
        "pydicom-data/RG3_J2KI",
    ],
)
def test_real_files_are_shown_as_highdicom_shows_them(data, read, name):
    path = data / "dicom" / f"{name}.dcm"
    (picture,) = read(path)
    assert shows(picture, picture.turn.apply(highdicom.imread(path).get_frame(1, apply_voi_transform=None)))


def test_a_real_modality_table_agrees_with_pydicom(data, read):
    dataset = pydicom.dcmread(data / "dicom/pydicom-data/mlut_18.dcm")
    assert shows(read(dataset.filename)[0], pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset))


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("model", ["MONOCHROME1", "MONOCHROME2"])
def test_windows_agree_with_highdicom(grey, dicom, read, function, model):
    tags = {"RescaleSlope": 1, "RescaleIntercept": -100, "WindowCenter": 40, "WindowWidth": 200, "HighBit": 7}
    file = dicom(grey, VOILUTFunction=function, PhotometricInterpretation=model, **tags)
    assert shows(read(file)[0], highdicom.imread(file.getvalue()).get_frame(1, apply_voi_transform=True))


@pytest.mark.parametrize("turn", ["+0+1", "-0+1", "+0-1", "-0-1", "+1+0", "-1+0", "+1-0", "-1-0"])
@pytest.mark.parametrize(
    ("tags", "down", "across"),
    [
        ({"Modality": "MR"}, "P", "L"),
        ({"Modality": "MR"}, "F", "L"),
        ({"Modality": "MR"}, "F", "P"),
        ({"Modality": "DX"}, "F", "L"),
        ({"Modality": "MG", "ImageLaterality": "L"}, "R", "A"),
        ({"Modality": "MG", "ImageLaterality": "R"}, "L", "P"),
        ({"Modality": "MG", "ImageLaterality": "L"}, "FR", "A"),
        ({"Modality": "MG", "ImageLaterality": "R"}, "FL", "P"),
    ],
)
def test_however_it_is_stored_a_picture_is_shown_upright(grey, dicom, read, turn, tags, down, across):
    turn = Turn.parse(turn)
    opposite = str.maketrans("LRPAHF", "RLAPFH")
    down, across = (
        n.translate(opposite) if flip else n for n, flip in zip(turn.order((down, across)), turn.flips, strict=True)
    )
    if tags["Modality"] == "MR":
        cosines = [(letter == "LPH"[n]) - (letter == "RAF"[n]) for letter in (across, down) for n in range(3)]
        tags = tags | {"ImageOrientationPatient": cosines}
    stored, spacing = turn.apply(grey), turn.order((2, 1))
    (picture,) = read(dicom(stored, PatientOrientation=[across, down], PixelSpacing=list(spacing), **tags))
    assert np.array_equal(picture.grey, grey.repeat(2, 0))
    assert (picture.height, picture.width, picture.spacing[::-1]) == (*stored.shape, spacing)
    assert (picture.turn, picture.digest) == (turn.inverse, from_array(stored).digest)


@pytest.mark.parametrize(
    ("tags", "size"),
    [
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, 0.1),
        ({"DistanceSourceToDetector": 900, "DistanceSourceToPatient": 600}, 0.12),
        ({"EstimatedRadiographicMagnificationFactor": 1.8, "PixelSpacing": [0.18, 0.18]}, 0.1),
        ({"EstimatedRadiographicMagnificationFactor": 1.8, "PixelSpacing": [0.11, 0.11]}, 0.11),
        ({"EstimatedRadiographicMagnificationFactor": 0}, 0.18),
    ],
)
def test_spacing_allows_for_magnification(grey, dicom, read, tags, size):
    assert read(dicom(grey, ImagerPixelSpacing=[0.18, 0.18], **tags))[0].spacing == (size, size)


def test_float_pixels(grey, dicom, read):
    pixels = np.where(grey == 0, np.nan, grey / 1000).astype("f4")
    (picture,) = read(dicom(pixels, WindowCenter=0.1, WindowWidth=0.1))
    assert shows(picture, grey.clip(50, 150))
