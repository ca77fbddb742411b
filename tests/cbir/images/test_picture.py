import io

import numpy as np
import pytest
from PIL import Image

from cbir.errors import InputError
from cbir.images import from_array, grey_of
from cbir.images.resample import area_sums


@pytest.mark.parametrize("seed", range(20))
def test_area_sums_equal_those_of_repeated_pixels(seed):
    random = np.random.default_rng(seed)
    height, width, rows, columns = random.integers(1, 24, 4).tolist()
    pixels = random.integers(0, 65536, (height, width)).astype("u2")
    repeated = pixels.repeat(rows, 0).repeat(columns, 1).reshape(rows, height, columns, width)
    assert np.array_equal(area_sums(pixels, (rows, columns)), repeated.sum((1, 3)))


@pytest.mark.parametrize("shape", [(301, 517), (257, 256, 3), (1, 900), (1, 1)])
@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "i8", "f4", "f8"])
def test_grey_commutes_with_turns_and_mirrorings(shape, kind):
    pixels = np.random.default_rng(0).normal(0, 40 if kind == "u1" else 9000, shape)
    pixels = (abs(pixels) if kind[0] == "u" else pixels).astype(kind)
    grey = from_array(pixels).grey
    assert max(grey.shape) == min(256, max(shape[:2]))
    for turns in range(4):
        assert np.array_equal(from_array(np.rot90(pixels, turns)).grey, np.rot90(grey, turns))
        assert np.array_equal(from_array(np.rot90(pixels[::-1], turns)).grey, np.rot90(grey[::-1], turns))


def test_the_stretch_lies_between_percentiles_and_values_keep_their_units():
    pixels = np.random.default_rng(0).normal(-500, 100, (200, 200))
    picture = from_array(pixels)
    low, high = np.percentile(pixels, [0.5, 99.5])
    assert np.abs(picture.grey - (255 * (pixels - low) / (high - low)).clip(0, 255)).max() < 1
    assert picture.values.dtype == np.float32
    assert np.allclose(picture.values, pixels)


def test_one_picture_in_any_type_has_one_digest(grey):
    opaque = np.full_like(grey, 255)
    forms = [grey.astype(kind) for kind in (">u2", "i4", "u8", "f2", "f8")]
    forms += [grey / 255, grey.astype("u2") * 257, grey[..., None], grey.tolist(), np.asfortranarray(grey)]
    forms += [np.dstack([grey] * 3), np.dstack([grey, opaque]), np.dstack([grey] * 3 + [opaque]) / 255]
    for form in forms:
        assert from_array(form).digest == from_array(grey).digest
        assert np.array_equal(from_array(form).grey, grey)


def test_different_pictures_have_different_digests(grey):
    touched = grey.copy()
    touched[20, 20] += 1
    forms = [grey, touched, grey.reshape(56, 40), grey + 1e-9, np.dstack([grey, grey, touched]), grey * 0, grey * 0 + 9]
    assert len({from_array(form).digest for form in forms}) == len(forms)


def test_wild_values_do_not_flatten_a_picture(grey):
    pixels = grey + 0.25
    pixels[0, :3], pixels[-1, -2:] = (np.nan, -np.inf, -1e300), (np.inf, 1e30)
    picture = from_array(pixels)
    assert np.abs(picture.grey.astype(int) - grey).max() <= 1
    assert np.isfinite(picture.values).all()
    assert not from_array(np.full((4, 4), np.nan)).grey.any()


def test_faint_contrast_is_never_blank():
    speck = np.zeros((600, 600), "u1")
    speck[5, 5] = 1
    ink = np.dstack([speck * 0] * 3 + [speck * 255])
    equally_bright = np.array([[[255, 0, 0], [76, 76, 76]]], "u1")
    for pixels in (speck, speck > 0, speck * 1e-20, speck + 1e9 + 0.5, ink, equally_bright):
        assert np.ptp(from_array(pixels).grey) == 255


def test_what_is_transparent_is_black(grey):
    alpha = np.where(np.arange(56) < 30, 255, 0) + 0 * grey
    assert from_array(np.dstack([grey, alpha])).digest == from_array(grey * (alpha > 0)).digest


def test_a_preview_keeps_colour_and_gives_grey_back(grey):
    pixels = np.dstack([grey] * 3).repeat(16, 0).repeat(16, 1)
    pixels[200:400, 200:400] = 200, 40, 90
    picture = from_array(pixels)
    preview = Image.open(io.BytesIO(picture.preview()))
    assert (preview.format, preview.size, dict(preview.getexif())) == ("JPEG", (512, 366), {})
    assert np.allclose(preview.getpixel((170, 170)), (200, 40, 90), atol=4)
    assert np.abs(grey_of(picture.preview(), picture.grey.shape).astype(int) - picture.grey).mean() < 1


@pytest.mark.parametrize("pixels", [np.zeros((1, 1)), np.full((3, 3, 3), (9, 0, 0)), np.ones((1, 5000), bool)])
def test_blank_and_thin_pictures_have_previews(pixels):
    picture = from_array(pixels)
    assert grey_of(picture.preview(), picture.grey.shape).shape == picture.grey.shape


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((3, 8, 8)), "channels last"),
        (np.zeros((0, 5)), "empty"),
        ([["a"]], "numbers"),
        ([[1], [1, 2]], "same length"),
        (np.broadcast_to(0, (50_000, 50_000)), "limit"),
    ],
)
def test_bad_arrays(array, message):
    with pytest.raises(InputError, match=message):
        from_array(array)
