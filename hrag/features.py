"""Each pixel's features, as integers: only then are sums exact and ties true ties."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hrag import blobworld, filters
from hrag.merging.criteria import MAX_CHANNELS

MAX_PIXELS = 2**26
BLOBWORLD_WEIGHTS = (1.0, 1.0, 0.25, 0.25)
"""Of grey value, contrast, polarity and anisotropy, for a grey value stretched between 0 and 1."""
_FINE = 2**16


class Features(NamedTuple):
    values: np.ndarray
    """int32 (height, width, channels), none negative."""
    unit: float
    """What a step of 1 in `values` is in the features' own units."""
    shading: np.ndarray
    """The channels of `values` whose steepness is evidence of a boundary."""
    source: np.ndarray
    """Integers (height, width, channels) that are flat wherever the picture is."""


def checked(array: ArrayLike, name: str) -> np.ndarray:
    """An image as (height, width, channels), or an error that says why it is none."""
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, not of {array.dtype}")
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"{name} must have the shape (height, width) or (height, width, channels), not {array.shape}")
    array = np.atleast_3d(array)
    if array[..., 0].size > MAX_PIXELS or array.shape[2] > MAX_CHANNELS:
        raise ValueError(
            f"{name} of shape {array.shape} exceed {MAX_PIXELS:,} pixels or {MAX_CHANNELS} channels: shrink them"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} hold NaN or infinity: replace these, for example with numpy.nan_to_num")
    return array


def extract(pixels: np.ndarray, features: str | ArrayLike) -> Features:
    """The named features of `checked` pixels, or the caller's own."""
    if not isinstance(features, str):
        own = checked(features, "features")
        if own.shape[:2] != pixels.shape[:2]:
            raise ValueError(f"features need the image's height and width {pixels.shape[:2]}, not {own.shape[:2]}")
        return quantise(own)
    if features not in _BUILT_IN:
        raise ValueError(f"features must be an array or one of {', '.join(_BUILT_IN)}, not {features!r}")
    return _BUILT_IN[features](pixels)


def quantise(values: np.ndarray) -> Features:
    """Count from each channel's least value in steps of a power of two, as finely as exact arithmetic allows.

    Two regions' areas times the difference of their means must fit in 63 bits.
    """
    height, width, channels = values.shape
    bits = min(30, 64 - ((height * width) ** 2 - 1).bit_length())
    planes = [values[..., channel] for channel in range(channels)]
    lows = [plane.min() for plane in planes]
    result = np.empty(values.shape, np.int32)
    if values.dtype.kind != "f" and all(
        int(p.max()) - int(low) <= 2**bits for p, low in zip(planes, lows, strict=True)
    ):
        for channel, (plane, low) in enumerate(zip(planes, lows, strict=True)):
            np.subtract(plane, low, out=result[..., channel], dtype=np.int32, casting="unsafe")
        return Features(result, 1.0, result, result)
    half_range = max(float(plane.max()) / 2 - float(low) / 2 for plane, low in zip(planes, lows, strict=True))
    exponent = max(math.frexp(half_range)[1] + 1 - bits, -1074)
    for channel, (plane, low) in enumerate(zip(planes, lows, strict=True)):
        result[..., channel] = np.rint(np.ldexp(plane.astype(np.float64) / 2 - float(low) / 2, 1 - exponent))
    return Features(result, 2.0**exponent, result, result)


def _rgb(pixels: np.ndarray) -> np.ndarray:
    """The three colours of RGB, or of RGBA with a constant alpha."""
    channels = pixels.shape[2]
    if channels != 3 and (channels != 4 or pixels[..., 3].min() != pixels[..., 3].max()):
        raise ValueError(
            f"pixels with {channels} channel(s) are not RGB or opaque RGBA: "
            "to merge on their channels as they are, call build(pixels, features=pixels)"
        )
    return pixels[..., :3]


def _grey(pixels: np.ndarray) -> Features:
    if pixels.shape[2] == 1:
        return quantise(pixels)
    red, green, blue = np.split(_rgb(pixels).astype(np.float64), 3, axis=2)
    return quantise(0.299 * red + 0.587 * green + 0.114 * blue)


def _colour(pixels: np.ndarray) -> Features:
    return quantise(_rgb(pixels))


def stretched(pixels: np.ndarray) -> np.ndarray:
    """Grey values between 0 and 1."""
    grey = _grey(pixels).values[..., 0]
    return grey / max(grey.max(), 1)


def _blobworld(pixels: np.ndarray) -> Features:
    grey = stretched(pixels)
    planes = grey, *np.moveaxis(blobworld.texture(grey), -1, 0)
    weighted = [np.rint(plane * (weight * _FINE)) for plane, weight in zip(planes, BLOBWORLD_WEIGHTS, strict=True)]
    rounded = quantise(np.stack(weighted, axis=-1, dtype=np.int32, casting="unsafe"))
    return rounded._replace(unit=rounded.unit / _FINE)


def _relief(pixels: np.ndarray) -> Features:
    """How far a pixel stands above or below its wide surroundings, and where it lies.

    The height levels off towards -1 and 1. That draws the border of an object at the foot of its edge, whether it is
    bright or dark, and makes its inside more even than its rim. A little of the grey value keeps steps within it.
    """
    grey = np.rint(stretched(pixels) * _FINE).astype(np.int32, order="C")
    longest = max(grey.shape)
    reach = max(3 * longest // 16, 1)
    smooth = filters.box(grey, 1)
    excess = smooth - filters.tent(grey, reach)
    size = np.abs(excess)
    relief = excess / (size + 0.75 * filters.tent(size, reach) + _FINE / 32)
    values = np.empty((*grey.shape, 3), np.int32)
    values[..., 0] = np.rint(relief * (_FINE / 2) + 0.2 * smooth)
    # Crossing the whole image counts about as much as going from the darkest relief to the brightest.
    stride = max(round(0.8 * _FINE / longest), 1)
    values[..., 1], values[..., 2] = (stride * axis for axis in np.ogrid[: grey.shape[0], : grey.shape[1]])
    rounded = quantise(values)
    return Features(rounded.values, 2 * rounded.unit / _FINE, rounded.values[..., :1], grey[..., None])


_BUILT_IN = {"grey": _grey, "colour": _colour, "blobworld": _blobworld, "relief": _relief}
