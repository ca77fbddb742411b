"""Each pixel's features, as integers: only then are sums exact and ties true ties."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hrag import blobworld, filters
from hrag.grid import Spacing
from hrag.merging.criteria import MAX_CHANNELS

MAX_PIXELS = 2**26
BLOBWORLD_WEIGHTS = (1.0, 1.0, 0.25, 0.25)
"""Of grey value, contrast, polarity and anisotropy, for a grey value stretched between 0 and 1."""
_FINE = 2**16


class Features(NamedTuple):
    values: np.ndarray
    """int32 (*shape, channels), none negative."""
    unit: float
    """What a step of 1 in `values` is in the features' own units."""
    shading: np.ndarray
    """The channels of `values` whose steepness is evidence of a boundary."""
    source: np.ndarray
    """Integers (*shape, channels) that are flat wherever the picture is."""


def checked_spacing(spacing: ArrayLike | None) -> Spacing | None:
    """A volume's spacing as three floats, or an error that says why it is none."""
    if spacing is None:
        return None
    steps = np.asarray(spacing)
    if steps.shape != (3,) or steps.dtype.kind not in "iuf" or not (np.isfinite(steps) & (steps > 0)).all():
        raise ValueError(
            f"spacing must be three positive numbers, one for each axis of a volume, not {spacing!r}. "
            "A picture takes none"
        )
    return tuple(steps.astype(float).tolist())


def checked(array: ArrayLike, name: str, spacing: Spacing | None = None) -> np.ndarray:
    """A picture, or with `spacing` a volume, as (*shape, channels), or an error that says why it is none."""
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, not of {array.dtype}")
    axes, names = (3, "depth, height, width") if spacing else (2, "height, width")
    if array.ndim not in (axes, axes + 1) or array.size == 0:
        raise ValueError(f"{name} must have the shape ({names}) or ({names}, channels), not {array.shape}")
    array = array if array.ndim > axes else array[..., None]
    if array[..., 0].size > MAX_PIXELS or array.shape[-1] > MAX_CHANNELS:
        raise ValueError(
            f"{name} of shape {array.shape} exceed {MAX_PIXELS:,} pixels or {MAX_CHANNELS} channels: shrink them"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} hold NaN or infinity: replace these, for example with numpy.nan_to_num")
    return array


def extract(pixels: np.ndarray, features: str | ArrayLike, spacing: Spacing | None = None) -> Features:
    """The named features of `checked` pixels, or the caller's own."""
    if not isinstance(features, str):
        own, shape = checked(features, "features", spacing), pixels.shape[:-1]
        if own.shape[:-1] != shape:
            sides = "depth, height and width" if spacing else "height and width"
            raise ValueError(f"features need the image's {sides} {shape}, not {own.shape[:-1]}")
        return quantise(own)
    match features:
        case "grey":
            return _grey(pixels)
        case "colour":
            return quantise(_rgb(pixels))
        case "blobworld" if spacing:
            raise ValueError("features='blobworld' describes pictures: for a volume use grey, relief or an array")
        case "blobworld":
            return _blobworld(pixels)
        case "relief":
            return _relief(pixels, spacing)
    raise ValueError(f"features must be an array or one of grey, colour, blobworld, relief, not {features!r}")


def quantise(values: np.ndarray) -> Features:
    """Count from each channel's least value in steps of a power of two, as finely as exact arithmetic allows.

    Two regions' areas times the difference of their means must fit in 63 bits.
    """
    planes = [values[..., channel] for channel in range(values.shape[-1])]
    bits = min(30, 64 - (planes[0].size ** 2 - 1).bit_length())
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
    channels = pixels.shape[-1]
    if channels != 3 and (channels != 4 or pixels[..., 3].min() != pixels[..., 3].max()):
        raise ValueError(
            f"pixels with {channels} channel(s) are not RGB or opaque RGBA: for a volume, give its spacing=; "
            "to merge on their channels as they are, call build(pixels, features=pixels)"
        )
    return pixels[..., :3]


def _grey(pixels: np.ndarray) -> Features:
    if pixels.shape[-1] == 1:
        return quantise(pixels)
    red, green, blue = np.split(_rgb(pixels).astype(np.float64), 3, axis=-1)
    return quantise(0.299 * red + 0.587 * green + 0.114 * blue)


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


class Relief(NamedTuple):
    reach: float
    """How far a pixel's surroundings stretch, as a share of the longest side."""
    levelling: float
    """The height is a half where it is this many times the usual height of the surroundings, plus `floor`."""
    floor: float
    grey: float
    """The weight of the grey value, beside a height between -1/2 and 1/2."""
    place: float
    """What crossing the whole image counts for, on the same scale."""


PICTURE_RELIEF = Relief(reach=3 / 16, levelling=0.75, floor=1 / 32, grey=0.2, place=0.8)
VOLUME_RELIEF = PICTURE_RELIEF._replace(grey=1.0, place=0.5)
_THICK = 1.5
"""A volume is not smoothed along an axis whose spacing is this many times the finest."""


def _relief(pixels: np.ndarray, spacing: Spacing | None) -> Features:
    """How far a pixel stands above or below its wide surroundings, and where it lies.

    The height levels off towards -1 and 1. That draws the border of an object at the foot of its edge, whether it is
    bright or dark, and makes its inside more even than its rim. A little of the grey value keeps steps within it.
    """
    grey = np.rint(stretched(pixels) * _FINE).astype(np.int32, order="C")
    weights = VOLUME_RELIEF if spacing else PICTURE_RELIEF
    steps = [step / min(spacing) for step in spacing] if spacing else [1.0, 1.0]
    longest = max(length * step for length, step in zip(grey.shape, steps, strict=True))
    reach = [max(int(weights.reach * longest / step), 1) for step in steps]
    smooth = filters.box(grey, [int(step < _THICK) for step in steps])
    excess = smooth - filters.tent(grey, reach)
    size = np.abs(excess)
    relief = excess / (size + weights.levelling * filters.tent(size, reach) + weights.floor * _FINE)
    values = np.moveaxis(np.empty((1 + grey.ndim, *grey.shape), np.int32), 0, -1)  # each channel in one piece
    values[..., 0] = np.rint(relief * (_FINE / 2) + weights.grey * smooth)
    for axis, (index, step) in enumerate(zip(np.indices(grey.shape, sparse=True), steps, strict=True)):
        values[..., 1 + axis] = index * max(round(weights.place * _FINE * step / longest), 1)
    rounded = quantise(values)
    return Features(rounded.values, 2 * rounded.unit / _FINE, rounded.values[..., :1], grey[..., None])
