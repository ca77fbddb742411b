"""Which of the nested regions under a point is meant."""

import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hrag import descriptors, grid
from hrag.regions import Regions

SHORTEST = 4
"""A region is passed over unless each side of its box is this many pixels, or voxels of the finest spacing."""
_LEAST_SHARPNESS, _LEAST_CONTRAST = 0.1, 1
_CENTRING = 2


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
    index, grey, axes = tuple(map(operator.index, index)), np.asarray(grey, np.float64), len(regions.shape)
    if len(index) != axes or not all(0 <= at < length for at, length in zip(index, regions.shape, strict=True)):
        raise ValueError(f"index {index} is not inside an image of shape {regions.shape}")
    steps = np.divide(regions.spacing, min(regions.spacing)) if regions.spacing else np.ones(axes)
    deepest, numbers = regions.labels[index], np.arange(len(regions))
    start, end = np.split(regions.boxes, 2, axis=1)
    large = ((end - start) * steps[::-1] >= SHORTEST).all(axis=1)
    under = (numbers > 0) & (numbers <= deepest) & (deepest < regions.end) & large
    if not under.any():
        return 0
    contrast = np.abs(descriptors.contrast(regions, regions.sums(grey)))
    # Summed over a region, the Laplacian leaves only the steps across its border.
    laplacian = np.zeros(regions.shape)
    for (here, there), face in zip(grid.sides(axes), grid.face_areas(regions.spacing), strict=True):
        rise = (grey[here] - grey[there]) * face
        laplacian[there] += rise
        laplacian[here] -= rise
    sharpness = np.abs(regions.sums(laplacian)) / regions.perimeter
    off_centre = (((2 * np.array(index[::-1]) + 1 - start - end) / (end - start)) ** 2).sum(axis=1)
    merit = (sharpness + _LEAST_SHARPNESS) * (contrast + _LEAST_CONTRAST) * np.exp(-_CENTRING * off_centre)
    return int(np.argmax(merit / regions.area ** (1 / axes) * under))
