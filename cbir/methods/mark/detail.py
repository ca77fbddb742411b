"""Where a picture has detail that no straight edge explains, and how far a place stands out by it.

Correlation is ruled by long edges, so a small break in a bone would match any smooth stretch of bone. This cue is
blind to such edges, and to direction.
"""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.gaussians import gaussians
from cbir.methods.mark.geometry import Floats
from hrag.compiled import vector_kernel

_NOISE = 0.3  # In squared grey levels a pixel.
_LEVELS = 16  # Stored steps for each factor of e.
_LIMIT = 2.0
_REACH = 5  # In deviations: beside a strong edge, even the far tail of a blur counts.


def measure(grey: NDArray[np.uint8]) -> Floats:
    """The logarithm of the structure tensor's smaller eigenvalue, at every other pixel, scaled to fit in 0..127."""
    padded = np.pad(grey, 1, "edge").astype(np.float32)
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    x, y = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    height, width = grey.shape
    rows, columns = _gaussian((height + 1) // 2, height, 2.5), _gaussian((width + 1) // 2, width, 2.5)
    xx, yy, xy = (rows @ product @ columns.T for product in (x * x, y * y, x * y))
    smaller = np.maximum(xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy * xy), 0) / (2 * 8**2)
    return np.minimum(_LEVELS * np.log1p(smaller / _NOISE), 127)


def standout(detail: NDArray[np.integer], share: float) -> Floats:
    """For each cell, the detail in a mark there less that around it. `share` is the mark's span over the picture's."""
    height, width = detail.shape
    cells = (height * width) ** 0.5
    inner, outer = (round(max(sigma * cells, 0.1), 1) for sigma in (0.2 * share, max(0.7 * share, 0.04)))
    values = detail * np.float32(1 / _LEVELS)
    difference = _gaussian(height, height, inner) @ values @ _gaussian(width, width, inner).T
    difference -= _gaussian(height, height, outer) @ values @ _gaussian(width, width, outer).T
    return difference.clip(-_LIMIT, _LIMIT)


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
