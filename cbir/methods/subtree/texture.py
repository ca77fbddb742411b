"""What a picture looks like round each point of a grid, whichever way it is turned or mirrored.

Eight fields (grey, edge strength, and the edges' direction as three circular harmonics) are differentiated twice at
three scales. Each point's numbers are then turned into a frame that the picture itself gives there.
"""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GRID = 24
"""Points along the longer side."""
_FINE = 128
"""Samples of the fields along the longer side."""
_SCALES = (2.0, 4.5, 10.0)
"""Deviations of the Gaussians, in samples."""
_REACH = 3.5
_GREY, _STRENGTH = 0, 1
_FIELD_PAIRS = ((2, 1), (4, 2), (6, 4))
"""Where each harmonic's real part is among the fields, and how many times faster than the picture it turns."""
_DERIVATIVE_PAIRS = ((1, 1), (4, 2))
"""The same for the derivatives: value, d/dx, d/dy, Laplacian, xx - yy, 2 xy."""
_FLIPPED_BY_HALF_TURN = np.not_equal.outer([0, 1, 1, 0, 0, 0], [0, 0, 1, 1, 0, 0, 0, 0])
_FLIPPED_BY_MIRROR = np.not_equal.outer([0, 0, 1, 0, 0, 1], [0, 0, 0, 1, 0, 1, 0, 1])


def textures(grey: NDArray[np.uint8]) -> Floats:
    """(rows, columns, 144) for a grid that is centred on the picture, with a spacing of its longer side over GRID."""
    fields = _fields(grey)
    jets = np.stack([_derivatives(fields, scale) for scale in _SCALES])
    strength = jets[:, 0, _STRENGTH] + np.float32(0.3)
    jets[:, :, _STRENGTH:] /= strength[:, None, None]
    jets[:, 1:, _GREY] *= np.minimum(8 / strength**2, 6)[:, None]
    jets[:, 0, _STRENGTH] = np.log(strength) / 2
    _steer(jets)
    return np.moveaxis(jets.reshape(-1, *jets.shape[-2:]), 0, -1)


def _fields(grey: NDArray[np.uint8]) -> Floats:
    longest = max(grey.shape)
    down, across = (_gaussians(length, longest / _FINE, max(0.6, longest / 256), 2) for length in grey.shape)
    smooth, sloped = down @ grey.astype(np.float32)
    dx, dy = smooth @ across[1].T, sloped @ across[0].T
    slope = np.sqrt(dx * dx + dy * dy) + np.float32(1e-3)
    cos, sin, strength = dx / slope, dy / slope, np.sqrt(slope)
    cos2, sin2 = cos * cos - sin * sin, 2 * cos * sin
    harmonics = (cos, sin, cos2, sin2, cos2 * cos2 - sin2 * sin2, 2 * cos2 * sin2)
    return np.stack([smooth @ across[0].T / 255, strength, *(strength * each for each in harmonics)])


def _derivatives(fields: Floats, scale: float) -> Floats:
    """(derivatives, fields, rows, columns)"""
    count, height, width = fields.shape
    down, across = (_gaussians(length, _FINE / GRID, scale, 3) for length in (height, width))
    rows = (down.reshape(-1, height) @ fields).reshape(count, 3, -1, width)

    def derivative(y: int, x: int) -> Floats:
        return rows[:, y] @ across[x].T

    xx, yy = derivative(0, 2), derivative(2, 0)
    return np.stack([derivative(0, 0), derivative(0, 1), derivative(1, 0), xx + yy, xx - yy, 2 * derivative(1, 1)])


def _steer(jets: Floats) -> None:
    """Turn each point's (scales, derivatives, fields) so that its edges face along x, then settle the two flips.

    Where the picture gives no direction, whatever depends on one fades to zero.
    """
    edges = jets[1, 0, 4] - 1j * jets[1, 0, 5]
    turn = np.sqrt(edges / (np.abs(edges) + np.float32(1e-3)))
    turns = list(itertools.accumulate([turn] * 4, np.multiply))
    for view, pairs in ((jets.swapaxes(0, 1), _DERIVATIVE_PAIRS), (np.moveaxis(jets, 2, 0), _FIELD_PAIRS)):
        for place, speed in pairs:
            cos, sin = turns[speed - 1].real.copy(), turns[speed - 1].imag.copy()
            x, y = view[place], view[place + 1]
            view[place], view[place + 1] = x * cos - y * sin, x * sin + y * cos
    for flipped, slope in ((_FLIPPED_BY_HALF_TURN, jets[1, 1, _GREY]), (_FLIPPED_BY_MIRROR, jets[2, 2, _GREY])):
        jets[:, flipped] *= slope / (np.abs(slope) + np.float32(1e-4))


@functools.lru_cache(maxsize=128)
def _gaussians(length: int, step: float, deviation: float, orders: int) -> Floats:
    """(orders, samples, length): a Gaussian and its derivatives at centred, evenly spaced places. Edges repeat."""
    count = max(1, round(length / step))
    centres = (length - 1) / 2 + (np.arange(count)[:, None] - (count - 1) / 2) * step
    radius = int(_REACH * deviation) + 1
    taps = np.rint(centres).astype(np.intp) + np.arange(-radius, radius + 1)
    offsets = (taps - centres) / deviation
    bell = np.maximum(np.exp(-(offsets**2) / 2) - np.exp(-(_REACH**2) / 2), 0)
    bell /= bell.sum(axis=1, keepdims=True)
    slopes = [bell * (power - (bell * power).sum(axis=1, keepdims=True)) for power in (offsets, offsets**2)]
    places = (np.arange(count)[:, None] * length + taps.clip(0, length - 1)).ravel()
    filters = [np.bincount(places, weights.ravel(), count * length) for weights in [bell, *slopes][:orders]]
    return np.array(filters, np.float32).reshape(orders, count, length)
