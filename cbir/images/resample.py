"""Area averaging and contrast stretching that commute, bit for bit, with turns and mirrorings."""

from functools import lru_cache

import numpy as np

from hrag.compiled import kernel

Shape = tuple[int, int]
TAIL = 0.005
"""The share of pixels that a stretch clips at each end."""


def fit(shape: tuple[int, ...], pixel: tuple[float, float], side: int) -> Shape:
    """The shape with square pixels and no side over `side`. `pixel` is a pixel's width and height, in any unit."""
    height, width = shape[0] * (pixel[1] / min(pixel)), shape[1] * (pixel[0] / min(pixel))
    scale = min(1.0, side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def area_sums(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """The mean under each cell of a grid of `shape`, times `pixels.size`.

    `pixels` is uint8, uint16 or float32. For the first two every term is a whole number under 2**53, so the sums
    are exact in any order.
    """
    source = np.ascontiguousarray(pixels).view()
    source.flags.writeable = False  # One compiled signature for each type.
    sums = np.empty(shape)
    _sum_cells(source, *_overlaps(pixels.shape[0], shape[0]), *_overlaps(pixels.shape[1], shape[1]), sums)
    return sums


def stretch_limits(levels: np.ndarray, tail: float = TAIL) -> tuple[float, float]:
    """The levels that become black and white: the two percentiles, or the extremes where those are equal."""
    rank = int(tail * (levels.size - 1))
    flat = levels.flatten()
    flat.partition(rank)
    low = flat[rank]
    flat.partition(flat.size - 1 - rank)
    high = flat[-1 - rank]
    return (float(low), float(high)) if low < high else (float(flat.min()), float(flat.max()))


def stretch(sums: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low`..`high` to 0..255. A blank picture is black."""
    grey = np.zeros(sums.shape, np.uint8)
    if low < high:
        _stretch(sums.ravel(), float(low), float(high), grey.ravel())
    return grey


@lru_cache(maxsize=256)
def _overlaps(pixels: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell along one axis, a first pixel and the overlaps with it and the next few, in 1/cells of a pixel."""
    start = np.arange(cells) * pixels
    first = start // cells
    taps = int(((start + pixels - 1) // cells - first).max()) + 1
    first = np.minimum(first, pixels - taps)
    edge = (first[:, None] + np.arange(taps)) * cells - start[:, None]
    overlap = np.minimum(edge + cells, pixels) - np.maximum(edge, 0)
    return first.astype(np.uint32), overlap.clip(0).T.astype(np.float64, order="C")


@kernel
def _sum_cells(
    pixels: np.ndarray, top: np.ndarray, down: np.ndarray, left: np.ndarray, across: np.ndarray, sums: np.ndarray
) -> None:
    band = np.empty(pixels.shape[1])
    for y in range(sums.shape[0]):
        for x in range(band.size):
            band[x] = 0.0
        for tap in range(down.shape[0]):
            row, weight = pixels[top[y] + tap], down[tap, y]
            for x in range(band.size):
                band[x] += weight * row[x]
        cells = sums[y]
        for x in range(cells.size):
            cells[x] = 0.0
        for tap in range(across.shape[0]):
            shifted, weights = band[tap:], across[tap]
            for x in range(cells.size):
                cells[x] += weights[x] * shifted[left[x]]


@kernel
def _stretch(sums: np.ndarray, low: float, high: float, grey: np.ndarray) -> None:
    for i in range(sums.size):
        # One rounding only, so that the result is the same at every bit depth.
        level = (min(max(sums[i], low), high) - low) * 255.0 / (high - low)
        grey[i] = np.int32(level + 0.5)
