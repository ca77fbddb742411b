import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cbir.errors import UnreadableError
from cbir.images import from_array, inspect


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations(grey, read, orientation):
    image = Image.fromarray(grey)
    image.getexif()[274] = orientation
    (picture,) = read(tiff(grey, extratags=[(274, "H", 1, orientation)]))
    assert np.array_equal(picture.values, ImageOps.exif_transpose(image))


def test_colour_models(grey, read):
    colour = np.dstack([grey, grey[::-1], grey[:, ::-1]])
    half = np.where(grey > 99, 255, 0).astype("u1")
    palette = np.random.default_rng(0).integers(0, 256, (3, 256)).astype("u2")
    for expected, file in [
        (colour, tiff(colour.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")),
        (colour, tiff(colour.astype("u2") * 257, photometric="rgb", compression="lzw", tile=(16, 16), bigtiff=True)),
        (colour, tiff(np.dstack([~colour, 0 * grey]), photometric="separated")),
        (grey, tiff(np.dstack([0 * colour, ~grey]), photometric="separated")),
        (colour, tiff(np.dstack([colour, half]), photometric="rgb", extrasamples=["unspecified"])),
        (grey & half, tiff(np.dstack([grey, half]), photometric="minisblack", extrasamples=["unassalpha"])),
        (palette.T[grey], tiff(grey, photometric="palette", colormap=palette * 257)),
        (palette.T[grey], tiff(grey, photometric="palette", colormap=palette * 256)),
        (half, tiff(half == 0, photometric="miniswhite")),
        (half, tiff(half > 0, photometric="minisblack")),
        (grey, tiff(65535 - grey.astype("u2"), photometric="miniswhite", byteorder=">")),
        (grey, tiff(1 - grey / 255, photometric="miniswhite")),
    ]:
        assert read(file)[0].digest == from_array(expected).digest
    ycbcr = np.asarray(Image.fromarray(colour).convert("YCbCr"))
    for file in (tiff(colour, compression="jpeg"), tiff(ycbcr, photometric="ycbcr", subsampling=(1, 1))):
        assert np.abs(read(file)[0].values - from_array(colour).values).mean() < 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib"},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"truncate": True},
        {"ome": True},
        {"volumetric": True, "tile": (2, 16, 16)},
    ],
)
def test_stacks(grey, read, options):
    stack = grey + 300 * np.arange(6, dtype="u2")[:, None, None]
    file = tiff(stack.reshape(2, 3, 40, 56), photometric="minisblack", **options)
    assert np.array_equal([picture.values for picture in read(file)], stack)
    assert np.array_equal([picture.values for picture in read(file, [4, 1])], stack[[4, 1]])
    with pytest.raises(UnreadableError):
        inspect(io.BytesIO(file.getvalue()[: len(file.getvalue()) // 2]))


@pytest.mark.parametrize(
    ("pages", "widths"),
    [
        ([(4, {"subfiletype": 1}), (1, {})], [56]),
        ([(1, {"subifds": 1}), (2, {"subfiletype": 1})], [56]),
        ([(1, {"tile": (16, 16)}), (4, {}), (2, {"tile": (16, 16)})], [56]),
        ([(1, {}), (2, {})], [56, 28]),
    ],
)
def test_thumbnails_and_pyramid_levels_are_no_frames(grey, read, pages, widths):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for step, options in pages:
            writer.write(grey[::step, ::step], metadata=None, **options)
    assert [picture.width for picture in read(buffer)] == widths


def test_resolution_gives_the_aspect_and_only_a_calibration_gives_the_spacing(grey, read):
    (printed,) = read(tiff(grey, resolution=(200, 100)))
    assert (printed.spacing, printed.grey.shape, printed.height) == (None, (80, 56), 40)
    assert read(tiff(grey, imagej=True, resolution=(2, 4), metadata={"unit": "mm"}))[0].spacing == (0.5, 0.25)


def test_limits(grey):
    file = tiff(grey, metadata=None)
    file.seek(0)
    with tifffile.TiffFile(file) as opened:
        for name in ("ImageWidth", "ImageLength"):
            opened.pages[0].tags[name].overwrite(50_000)
    for past in (file, tiff(np.zeros((30_000, 2, 2), "u1"), imagej=True, truncate=True)):
        with pytest.raises(UnreadableError, match="limit"):
            inspect(past)
