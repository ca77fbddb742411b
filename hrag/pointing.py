"""Which of the nested regions under a point is meant."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hrag import descriptors, filters, grid
from hrag.regions import Regions

SHORTEST = 4
"""A region is passed over unless each side of its box is this many pixels, or voxels of the finest spacing."""
_LEAST_SHARPNESS, _LEAST_CONTRAST = 0.1, 1
_CENTRING = 3.2
_AT_EDGE = 0.95  # A region keeps this share of its merit for each side of a picture that it reaches.
_LARGE = 0.2  # Past this share of the image, merit also falls in step with area.
_LEVELS = 256  # For each grey level, since blurring works on integers.


class _Taste(NamedTuple):
    """How the traits of a region are weighed."""

    blur: int
    """The radius over which its border is looked at. An organ's is often soft, and the texture within it sharp."""
    contrast: float
    smallness: float
    """The powers of its contrast, by which its merit rises, and of its width, by which it falls."""


_IN_PICTURE, _IN_VOLUME = _Taste(3, 0.5, 0.4), _Taste(0, 1, 0.7)


def region_at(regions: Regions, grey: ArrayLike, index: Sequence[int]) -> int:
    """The region that a click most likely means: sharp, distinct, small and centred on it. At worst, the root.

    Args:
        regions: those of a picture or a volume.
        grey: its grey values, from 0 to 255.
        index: the pixel's row and column, or the voxel's three indices.

    >>> import hrag
    >>> grey = np.zeros((60, 60))
    >>> grey[10:30, 20:50] = 200
    >>> regions = hrag.anatomy(grey)
    >>> bool(regions.overlaps(grey > 0)[region_at(regions, grey, (20, 35))] > 0.7)
    True
    """
    index = tuple(map(operator.index, index))
    if len(index) != len(regions.shape) or not all(0 <= at < n for at, n in zip(index, regions.shape, strict=True)):
        raise ValueError(f"index {index} is not inside an image of shape {regions.shape}")
    deepest, numbers = regions.labels[index], np.arange(len(regions))
    under = (numbers <= deepest) & (deepest < regions.end)
    merits = _merits(regions, grey) * _centring(index, *np.split(regions.boxes.T[::-1], 2)[::-1])
    return int(np.argmax(merits * under))


def click_map(regions: Regions, grey: ArrayLike) -> NDArray[np.int32]:
    """What `region_at` gives for every pixel or voxel, at the cost of one pass over each region's box.

    Args:
        regions: those of a picture or a volume.
        grey: its grey values, from 0 to 255.

    >>> import hrag
    >>> grey = np.zeros((60, 60))
    >>> grey[10:30, 20:50] = 200
    >>> regions = hrag.anatomy(grey)
    >>> int(click_map(regions, grey)[20, 35]) == region_at(regions, grey, (20, 35))
    True
    """
    merits, best, chosen = _merits(regions, grey), np.zeros(regions.shape), np.zeros(regions.shape, np.int32)
    for number in np.flatnonzero(merits).tolist():
        end, start = np.split(regions.boxes[number, ::-1], 2)
        box = tuple(map(slice, start, end))
        merit, labels = merits[number] * _centring(np.ogrid[box], start, end), regions.labels[box]
        wins = (merit > best[box]) & (number <= labels) & (labels < regions.end[number])
        np.copyto(best[box], merit, where=wins)
        np.copyto(chosen[box], number, where=wins)
    return chosen


def _merits(regions: Regions, grey: ArrayLike) -> NDArray[np.float64]:
    """Of each region for a click at its centre. The root and those that are too thin have none."""
    grey, axes = np.asarray(grey, np.float64), len(regions.shape)
    taste = _IN_VOLUME if regions.spacing else _IN_PICTURE
    steps = np.divide(regions.spacing, min(regions.spacing)) if regions.spacing else np.ones(axes)
    start, end = np.split(regions.boxes, 2, axis=1)
    large = ((end - start) * steps[::-1] >= SHORTEST).all(axis=1) & (np.arange(len(regions)) > 0)
    contrast = np.abs(descriptors.contrast(regions, regions.sums(grey)))
    if taste.blur:
        grey = filters.tent(np.ascontiguousarray(grey * _LEVELS, np.int32), taste.blur) / _LEVELS
    # Summed over a region, the Laplacian leaves only the steps across its border.
    laplacian = np.zeros(regions.shape)
    for (here, there), face in zip(grid.sides(axes), grid.face_areas(regions.spacing), strict=True):
        rise = (grey[here] - grey[there]) * face
        laplacian[there] += rise
        laplacian[here] -= rise
    sharpness = np.abs(regions.sums(laplacian)) / regions.perimeter.clip(1e-9)
    # An organ often fills a volume from its first slice to its last, so only a picture's edges count.
    edges = (start == 0).sum(axis=1) + (end == regions.shape[::-1]).sum(axis=1) if regions.spacing is None else 0
    bulk = regions.area ** (taste.smallness / axes) * np.maximum(regions.area / (_LARGE * grey.size), 1)
    distinctness = (sharpness + _LEAST_SHARPNESS) * (contrast + _LEAST_CONTRAST) ** taste.contrast
    return large * distinctness * _AT_EDGE**edges / bulk


def _centring(index: Any, start: Any, end: Any) -> NDArray[np.float64]:
    """1 at the centre of a box, and less towards its edges. Each argument has an entry for every axis."""
    sides = zip(index, start, end, strict=True)
    return math.prod(np.exp(-_CENTRING * ((2 * at + 1 - low - high) / (high - low)) ** 2) for at, low, high in sides)  # type: ignore[return-value]
