"""Write one grey picture in the forms in which people really save it.

python -m benchmarks.ordinary_files PICTURE OUT_FOLDER

Every file holds the same one picture, though some bend the standard as real devices do. A search with
any of them must find PICTURE first, with the boxes of its regions in the same places.
"""

import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def dicom(pixels: np.ndarray, photometric: str = "MONOCHROME2", bits: int = 12, **tags: object) -> Dataset:
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID, data.Modality = uid.SecondaryCaptureImageStorage, "DX"
    data.PatientName, data.PatientID, data.PatientBirthDate = "Sample^Person", "SAMPLE-0001", "19700203"
    data.set_pixel_data(pixels, photometric, bits)
    data.update(tags)
    return data


def item(**tags: object) -> list[Dataset]:
    """A DICOM sequence of one item."""
    data = Dataset()
    data.update(tags)
    return [data]


def write_forms(source: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    image = Image.open(source).convert("L")
    grey = np.asarray(image)
    twelve = grey.astype("u2") * 16

    for mode in ("L", "LA", "RGB", "RGBA"):
        image.convert(mode).save(out / f"mode_{mode}.png")
    shuffle = np.random.default_rng(0).permutation(256).astype("u1")
    indexed = Image.fromarray(shuffle[grey])
    indexed.putpalette(np.repeat(np.argsort(shuffle), 3).astype("u1").tobytes())
    indexed.save(out / "palette.png")
    Image.fromarray(grey.astype("u2") * 257).save(out / "16_bit.png")
    Image.fromarray(twelve).save(out / "12_bits_in_16.png")
    image.save(out / "UPPER CASE.JPG", quality=95, progressive=True)
    image.convert("CMYK").save(out / "cmyk.jpg", quality=95)
    image.save(out / "png_named_as.jpg", "PNG")
    image.save(out / "Röntgen 手 (1), 'copy'.bmp")
    image.save(out / "lossless.webp", lossless=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(out / "exif_turned.jpg", quality=95, exif=exif)
    tifffile.imwrite(out / "float.tif", grey.astype("f4") / 255)
    tifffile.imwrite(out / "big_endian_16.tiff", twelve, byteorder=">")
    tifffile.imwrite(out / "white_is_zero.tif", 255 - grey, photometric="miniswhite")
    tifffile.imwrite(out / "rgb_16.tif", np.dstack([twelve] * 3), photometric="rgb")
    with tifffile.TiffWriter(out / "with_thumbnail.tif") as pages:
        pages.write(grey, metadata=None)
        pages.write(grey[::8, ::8], subfiletype=1, metadata=None)

    run_length = dicom(twelve)
    run_length.compress(uid.RLELossless)
    implicit = dicom(twelve)
    implicit.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    squares = (np.arange(4096) ** 2 * 65535 // 4095**2).astype("<u2")
    roots = np.sqrt(twelve * 4095.0).round().astype("u2")
    table = item(LUTDescriptor=[4096, 0, 16])
    table[0].add_new("LUTData", "OW", squares.tobytes())
    negated = item(PixelValueTransformationSequence=item(RescaleSlope=-1, RescaleIntercept=4080, RescaleType="US"))
    padded = np.where(grey == 0, -30000, twelve.astype("i2")).astype("i2")
    padding = dicom(padded, bits=16)
    padding.add_new("PixelPaddingValue", "SS", -30000)
    for name, data in {
        "plain.dcm": dicom(twelve),
        "IM000001": dicom(twelve),
        "1.2.840.99999.1.42": implicit,
        "run_length.dcm": run_length,
        "monochrome1.dcm": dicom(4080 - twelve, "MONOCHROME1"),
        "monochrome1_inverse.dcm": dicom(4080 - twelve, "MONOCHROME1", PresentationLUTShape="INVERSE"),
        "signed_rescaled.dcm": dicom(twelve.astype("i2") - 2000, bits=16, RescaleSlope=0.5, RescaleIntercept=-24),
        "two_windows.dcm": dicom(twelve, WindowCenter=[2040, 500], WindowWidth=[4081, 100]),
        "monochrome1_identity.dcm": dicom(4080 - twelve, "MONOCHROME1", PresentationLUTShape="IDENTITY"),
        "window_under_one.dcm": dicom(
            twelve, RescaleSlope=0.0002, RescaleIntercept=0, WindowCenter=0.408, WindowWidth=0.816
        ),
        "window_misses_the_pixels.dcm": dicom(twelve, WindowCenter=20000, WindowWidth=400),
        "voi_table.dcm": dicom(roots, VOILUTSequence=table),
        "functional_groups.dcm": dicom(4080 - twelve, SharedFunctionalGroupsSequence=negated),
        "padding.dcm": padding,
        "rgb.dcm": dicom(np.dstack([grey] * 3), "RGB", 8),
    }.items():
        data.save_as(out / name, enforce_file_format=True)
    bare = dicom(twelve)
    del bare.file_meta
    bare.save_as(out / "no_preamble.dcm", implicit_vr=True)


if __name__ == "__main__":
    write_forms(Path(sys.argv[1]), Path(sys.argv[2]))
