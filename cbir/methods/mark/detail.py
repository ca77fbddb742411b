"""Where a picture has detail that no straight edge explains, and how far a place stands out by it.

Correlation is ruled by long edges, so a small break in a bone would match any smooth stretch of bone. This cue is
blind to such edges, and to direction.
"""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.gaussians import gaussians
from cbir.methods.mark.geometry import Floats
from cbir.methods.mark.maps import SOBEL_GAIN
from hrag.compiled import vector_kernel

_NOISE = 0.3  # In squared grey levels a pixel.
_LEVELS = 16  # Stored steps for each factor of e.
_LIMIT = 2.0
_REACH = 5  # In deviations: beside a strong edge, even the far tail of a blur counts.
_TENSOR = 2.5  # The deviation of the structure tensor's window, in pixels.
_INNER, _OUTER = 0.2, 0.7  # The deviations of a mark and of what is around it, as shares of its span.
_LEAST_OUTER = 0.04  # As a share of the picture's span.
_LEAST_BLUR = 0.1  # In cells.
_STORED = np.iinfo(np.int8).max

_BLOCK, _BLOCKS = 4, 18  # Traits are measured on so many blocks a side, each of so many pixels.
_CORE, _NEARBY, _AROUND = 0.9, 2.6, 4.0  # Deviations, in blocks.
_OFFSETS = (np.arange(_BLOCKS) - (_BLOCKS - 1) / 2) ** 2
_BELLS = np.exp(-np.add.outer(_OFFSETS, _OFFSETS).ravel() / (2 * np.array([[_CORE], [_NEARBY], [_AROUND]]) ** 2))
_BELLS /= _BELLS.sum(axis=1, keepdims=True)


def measure(grey: NDArray[np.uint8]) -> Floats:
    """The logarithm of the structure tensor's smaller eigenvalue, at every other pixel, scaled to fit in 0..127."""
    padded = np.pad(grey, 1, "edge").astype(np.float32)
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    x, y = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    height, width = grey.shape
    rows, columns = _gaussian((height + 1) // 2, height, _TENSOR), _gaussian((width + 1) // 2, width, _TENSOR)
    xx, yy, xy = (rows @ product @ columns.T for product in (x * x, y * y, x * y))
    smaller = np.maximum(xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy * xy), 0) / (2 * SOBEL_GAIN**2)
    return np.minimum(_LEVELS * np.log1p(smaller / _NOISE), _STORED)


def standout(detail: NDArray[np.integer], share: float) -> Floats:
    """For each cell, the detail in a mark there less that around it. `share` is the mark's span over the picture's."""
    height, width = detail.shape
    cells = (height * width) ** 0.5
    deviations = _INNER * share, max(_OUTER * share, _LEAST_OUTER)
    inner, outer = (round(max(each * cells, _LEAST_BLUR), 1) for each in deviations)
    values = detail * np.float32(1 / _LEVELS)
    difference = _gaussian(height, height, inner) @ values @ _gaussian(width, width, inner).T
    difference -= _gaussian(height, height, outer) @ values @ _gaussian(width, width, outer).T
    return difference.clip(-_LIMIT, _LIMIT)


def traits(grey: NDArray[np.uint8], detail: NDArray[np.int8], point: Floats) -> Floats:
    """The detail at a point, how far its edges outdo those nearby, and how parallel they are around."""
    xx, yy, xy = tensor = _tensors(grey, *(point - _BLOCK * _BLOCKS / 2).round().astype(int).tolist())
    core, nearby, _ = _BELLS @ np.log1p((xx + yy) / _NOISE)
    xx, yy, xy = tensor @ _BELLS[-1]
    amount = read(detail * np.float32(1 / _LEVELS), point[None] / grey.shape[::-1])[0]
    return np.array([amount, core - nearby, np.hypot(xx - yy, 2 * xy) / (xx + yy + _NOISE)])


@vector_kernel
def _tensors(grey: NDArray[np.uint8], left: int, top: int) -> Floats:
    """The mean products xx, yy and xy of the gradient in each block of a square. The picture's edge is repeated."""
    sums = np.zeros((3, _BLOCKS * _BLOCKS))
    height, width = grey.shape
    for i in range(_BLOCK * _BLOCKS):
        y = min(max(top + i, 0), height - 1)
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for j in range(_BLOCK * _BLOCKS):
            x, block = min(max(left + j, 0), width - 1), i // _BLOCK * _BLOCKS + j // _BLOCK
            across = (float(grey[y, min(x + 1, width - 1)]) - float(grey[y, max(x - 1, 0)])) / (2 * _BLOCK)
            down = (float(grey[below, x]) - float(grey[above, x])) / (2 * _BLOCK)
            sums[0, block] += across * across
            sums[1, block] += down * down
            sums[2, block] += across * down
    return sums


@vector_kernel
def read(plane: NDArray[np.float32], fractions: Floats) -> NDArray[np.float32]:
    """Interpolate a plane at points (x, y), given as fractions of its sides."""
    height, width = plane.shape
    values = np.empty(len(fractions), np.float32)
    for i in range(len(fractions)):
        x = min(max(fractions[i, 0] * width - 0.5, 0), width - 1)
        y = min(max(fractions[i, 1] * height - 0.5, 0), height - 1)
        left, top = int(x), int(y)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        upper = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
        lower = plane[bottom, left] + (x - left) * (plane[bottom, right] - plane[bottom, left])
        values[i] = upper + (y - top) * (lower - upper)
    return values


def _gaussian(count: int, length: int, sigma: float) -> NDArray[np.float32]:
    """The matrix that blurs a line of `length` values and takes `count` evenly spaced samples of it."""
    return gaussians(length, length / count, sigma, reach=_REACH, repeat_edges=False)[0]
