import csv
import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid

from cbir.errors import UnreadableError
from cbir.images import from_array, inspect
from cbir.images.dicom import pixels as pixel_data

ENCODERS = {
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12),
    uid.JPEGExtended12Bit: lambda frame: imagecodecs.jpeg8_encode(frame, level=100, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", bitspersample=12),
}


@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, *ENCODERS])
@pytest.mark.parametrize("signed", [False, True])
def test_frames_in_each_transfer_syntax(grey, dicom, read, syntax, signed):
    stack = grey + np.arange(3, dtype="i2")[:, None, None] * 300 + (-1500 if signed else 200)
    tags = {"BitsStored": 12, "PixelRepresentation": int(signed)}
    if syntax in ENCODERS:
        stored = stack.view("u2") if syntax == uid.JPEGLSLossless else stack.view("u2") & 0xFFF
        encoded = [bytes(ENCODERS[syntax](frame)) for frame in stored]
        tags["PixelData"] = encaps.encapsulate(encoded, fragments_per_frame=2, has_bot=signed)
    file = dicom(stack, syntax, **tags)
    tolerance = 2 if syntax == uid.JPEGExtended12Bit else 0
    assert np.abs([picture.values for picture in read(file)] - stack).max() <= tolerance
    assert np.abs([picture.values for picture in read(file, [2, 0, 0])] - stack[[2, 0, 0]]).max() <= tolerance
    with pytest.raises(UnreadableError, match="cut short"):
        inspect(io.BytesIO(file.getvalue()[:-100]))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_files_without_preamble_or_meta_information(grey, dicom, read, syntax):
    content = dicom(grey.astype("u2"), syntax).getvalue()
    meta_end = 144 + int.from_bytes(content[140:144], "little")
    for start in (132, meta_end):
        assert read(io.BytesIO(content[start:]))[0].digest == from_array(grey).digest


@pytest.mark.parametrize("shift", [4, 0], ids=["true", "misstated"])
@pytest.mark.parametrize("signed", [False, True])
def test_samples_in_the_high_bits(grey, dicom, read, shift, signed):
    values = grey.astype("i2") * 16 - 2048 if signed else grey.astype("u2") * 16
    assert np.array_equal(read(dicom(values << shift, BitsStored=12, HighBit=15))[0].values, values)


def test_numbers_with_a_decimal_comma(grey, dicom, read):
    content = dicom(grey, RescaleSlope="-1.5", RescaleIntercept="0.25", PixelSpacing=["0.75", "0.75"]).getvalue()
    for number in b"-1.5", b"0.25", b"0.75":
        content = content.replace(number, number.replace(b".", b","))
    (picture,) = read(io.BytesIO(content))
    assert np.array_equal(picture.values, grey * -1.5 + 0.25)
    assert picture.spacing == (0.75, 0.75)


def test_one_bit_frames_that_start_within_a_byte(dicom, read):
    bits = np.random.default_rng(0).integers(0, 2, (9, 3, 5), "u1")
    file = dicom(bits, BitsAllocated=1, BitsStored=1, PixelData=("OB", pydicom.pixels.pack_bits(bits)))
    assert np.array_equal([picture.values for picture in read(file)], bits)


@pytest.mark.parametrize(("syntax", "order"), [(uid.ImplicitVRLittleEndian, "<"), (uid.ExplicitVRBigEndian, ">")])
def test_palettes(grey, dicom, read, syntax, order):
    palette = np.random.default_rng(0).integers(0, 65536, (100, 3))
    tags = {"PhotometricInterpretation": "PALETTE COLOR"}
    for name, entries in zip(("Red", "Green", "Blue"), palette.T, strict=True):
        tags[f"{name}PaletteColorLookupTableDescriptor"] = ("US", [100, 20, 16])
        tags[f"{name}PaletteColorLookupTableData"] = entries.astype(f"{order}u2").tobytes()
    assert read(dicom(grey, syntax, **tags))[0].digest == from_array(palette[grey.clip(20, 119) - 20]).digest


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"Rows": 60_000, "Columns": 60_000}, "limit"),
        ({"NumberOfFrames": 1_000_000}, "limit"),
        ({"NumberOfFrames": 2}, "fewer pixels"),
        ({"SamplesPerPixel": 7}, "layout"),
        ({"syntax": uid.MPEG4HP41, "PixelData": encaps.encapsulate([b"film"])}, "video"),
    ],
)
def test_refusals_need_only_the_header(grey, dicom, tags, reason):
    with pytest.raises(UnreadableError, match=reason):
        inspect(dicom(grey, **tags))


def test_streams_that_outgrow_their_header_are_refused(grey, dicom, read, monkeypatch):
    larger = encaps.encapsulate([imagecodecs.jpeg8_encode(grey.repeat(9, 0))])
    with pytest.raises(UnreadableError, match="damaged"):
        read(dicom(grey, uid.JPEGBaseline8Bit, PixelData=larger))
    monkeypatch.setattr(pixel_data, "MAX_INFLATED_BYTES", 1000)
    with pytest.raises(UnreadableError, match="limit"):
        inspect(dicom(grey, uid.DeflatedExplicitVRLittleEndian))


def test_every_real_file_that_pydicom_decodes_is_read(data, read):
    with (data / "dicom" / "files.csv").open() as listing:
        rows = list(csv.DictReader(listing))
    assert len(rows) > 150
    for row in rows:
        path, frames = data / "dicom" / row["path"], int(row["frames"] or 1)
        if path.name.startswith("liver"):
            with pytest.raises(UnreadableError, match="SEG"):
                inspect(path)
        elif row["pydicom_3.0.2_with_codecs"] == "ok":
            assert inspect(path).frames == frames, path.name
            for picture in read(path, sorted({0, frames - 1})):
                assert (picture.width, picture.height) == (int(row["width"]), int(row["height"])), path.name
                assert np.ptp(picture.grey) >= (10 if picture.scale else 255), path.name
        elif not row["width"]:
            with pytest.raises(UnreadableError):
                inspect(path)


@pytest.mark.parametrize(
    "twins",
    [
        "693_UNCR 693_J2KR",
        "US1_UNCR US1_J2KR",
        "MR_small MR_small_RLE MR_small_bigendian MR_small_jp2klossless MR_small_jpeg_ls_lossless MR_small_padded",
        "SC_rgb SC_rgb_16bit SC_rgb_expb SC_rgb_rle SC_rgb_jpeg_gdcm",
        "JLSL_RGB_ILV0 JLSL_RGB_ILV1 JLSL_RGB_ILV2",
        "OBXXXX1A OBXXXX1A_expb OBXXXX1A_rle",
        "gdcm-US-ALOKA-16 gdcm-US-ALOKA-16_big",
        "color-pl color-px",
    ],
)
def test_real_lossless_twins_have_one_digest(data, read, twins):
    paths = [next((data / "dicom").glob(f"*/{name}.dcm")) for name in twins.split()]
    assert len({read(path)[-1].digest for path in paths}) == 1


@pytest.mark.parametrize("name", ["+eb+cr", "+eb+cy+n1", "+eb+cy+np", "+eb+cy+s4"])
def test_real_jpeg_colour_agrees_with_pydicom(data, read, name):
    path = data / "dicom" / "pydicom" / f"SC_rgb_dcmtk_{name}.dcm"
    expected = from_array(pydicom.pixels.pixel_array(path, decoding_plugin="pillow"))
    assert np.abs(read(path)[0].values - expected.values).max() <= 2
