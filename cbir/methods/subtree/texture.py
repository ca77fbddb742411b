"""What a picture looks like round each point of a grid, whichever way it is turned or mirrored.

Eight fields (grey, edge strength, and the edges' direction as three circular harmonics) are differentiated twice at
three scales. Each point's numbers are then turned into a frame that the picture itself gives there.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from cbir.methods.gaussians import gaussians
from cbir.methods.subtree.model import Floats

GRID = 24
"""Points along the longer side."""
_FINE = 128
"""Samples of the fields along the longer side."""
_SCALES = (2.0, 4.5, 10.0)
"""Deviations of the Gaussians, in samples."""
_LEAST_BLUR, _BLURS_IN_SIDE = 0.6, 256
"""The picture is first blurred by this many pixels, or by its longer side over this if that is more."""
_WHITE = 255
_WEAK_EDGES = np.float32(0.3)
"""Added to the edge strength by which the other fields are divided."""
_GREY_GAIN, _MOST_GREY_GAIN = 8, 6
"""The derivatives of grey are multiplied by the first over the squared edge strength, up to the second."""
_NO_DIRECTION, _NO_SIDE = np.float32(1e-3), np.float32(1e-4)
"""Below these, a slope no longer gives a direction, or decides a flip."""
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
    strength = jets[:, 0, _STRENGTH] + _WEAK_EDGES
    jets[:, :, _STRENGTH:] /= strength[:, None, None]
    jets[:, 1:, _GREY] *= np.minimum(_GREY_GAIN / strength**2, _MOST_GREY_GAIN)[:, None]
    jets[:, 0, _STRENGTH] = np.log(strength) / 2
    _steer(jets)
    return np.moveaxis(jets.reshape(-1, *jets.shape[-2:]), 0, -1)


def _fields(grey: NDArray[np.uint8]) -> Floats:
    longest = max(grey.shape)
    blur = max(_LEAST_BLUR, longest / _BLURS_IN_SIDE)
    down, across = (gaussians(length, longest / _FINE, blur, 2) for length in grey.shape)
    smooth, sloped = down @ grey.astype(np.float32)
    dx, dy = smooth @ across[1].T, sloped @ across[0].T
    slope = np.sqrt(dx * dx + dy * dy) + _NO_DIRECTION
    cos, sin, strength = dx / slope, dy / slope, np.sqrt(slope)
    cos2, sin2 = cos * cos - sin * sin, 2 * cos * sin
    harmonics = (cos, sin, cos2, sin2, cos2 * cos2 - sin2 * sin2, 2 * cos2 * sin2)
    return np.stack([smooth @ across[0].T / _WHITE, strength, *(strength * each for each in harmonics)])


def _derivatives(fields: Floats, scale: float) -> Floats:
    """(derivatives, fields, rows, columns)"""
    count, height, width = fields.shape
    down, across = (gaussians(length, _FINE / GRID, scale, 3) for length in (height, width))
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
    turn = np.sqrt(edges / (np.abs(edges) + _NO_DIRECTION))
    turns = list(itertools.accumulate([turn] * 4, np.multiply))
    for view, pairs in ((jets.swapaxes(0, 1), _DERIVATIVE_PAIRS), (np.moveaxis(jets, 2, 0), _FIELD_PAIRS)):
        for place, speed in pairs:
            cos, sin = turns[speed - 1].real.copy(), turns[speed - 1].imag.copy()
            x, y = view[place], view[place + 1]
            view[place], view[place + 1] = x * cos - y * sin, x * sin + y * cos
    for flipped, slope in ((_FLIPPED_BY_HALF_TURN, jets[1, 1, _GREY]), (_FLIPPED_BY_MIRROR, jets[2, 2, _GREY])):
        jets[:, flipped] *= slope / (np.abs(slope) + _NO_SIDE)
