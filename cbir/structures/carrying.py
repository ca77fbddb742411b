"""From outlines on a few slices to one of the whole volume."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cbir.structures.masks import Mask
from cbir.structures.pixels import VolumePixels


def carried(source: VolumePixels, drawn: Mapping[int, NDArray[np.bool_]]) -> Mask:
    """`drawn` is by index across the file's slices, which stay exactly as given.

    Between two of them, each counts for more the nearer it is. So an empty one ends the structure.
    """
    from cbir.outlining import carry

    voxels, scan = source.voxels, source.scan()
    grid, axis = voxels.grid, voxels.axis
    by_level = dict(sorted({voxels.level(plane): mask for plane, mask in drawn.items()}.items()))
    soft = np.zeros(voxels.shape, np.float32)
    for own, (level, mask) in zip(np.eye(len(by_level)), by_level.items(), strict=True):
        if mask.any():
            shares = voxels.from_file(np.broadcast_to(np.expand_dims(mask, grid.axis), grid.shape)).take(level, axis)
            weights = np.interp(np.arange(voxels.shape[axis]), list(by_level), own).astype(np.float32)
            soft += carry(scan, axis, level, shares) * np.expand_dims(weights, [n for n in range(3) if n != axis])
    whole = voxels.to_file(soft)
    for plane, mask in drawn.items():
        np.moveaxis(whole, grid.axis, 0)[plane] = mask
    return Mask.of(whole)
