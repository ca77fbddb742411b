"""From outlines on a few slices to one of the whole volume."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store
from cbir.structures import owners, pixels
from cbir.structures.inputs import Target
from cbir.structures.masks import Mask
from cbir.structures.pixels import VolumePixels


def carry(store: Store, volume: Any, masks: Mapping[int, Any]) -> NDArray[np.bool_]:
    """For a user's slices, by their index along the array's slice axis. Nothing is stored."""
    stored = owners.named(store, volume, flat=False)
    if not isinstance(stored, Volume):
        raise InputError(f"{stored.path} is no volume, so nothing can be carried through it.")
    count = stored.shape[stored.grid.axis]
    if not isinstance(masks, Mapping) or not masks or not all(plane in range(count) for plane in masks):
        raise InputError(f"Give each slice's mask by its index, from 0 to {count - 1}, as in {{40: mask}}.")
    drawn = {int(n): Target(store, stored, plane=int(n)).mask(f"slice {n}", masks[n]).array() for n in masks}
    return carried(pixels.of_volume(store, stored), drawn).array()


def carried(source: VolumePixels, drawn: Mapping[int, NDArray[np.bool_]]) -> Mask:
    """`drawn` is by index across the file's slices, which stay exactly as given.

    Between two of them, each counts for more the nearer it is. So an empty one ends the structure.
    """
    from cbir import outlining

    voxels, scan = source.voxels, source.scan()
    grid, axis = voxels.grid, voxels.axis
    by_level = dict(sorted({voxels.level(plane): mask for plane, mask in drawn.items()}.items()))
    soft = np.zeros(voxels.shape, np.float32)
    for own, (level, mask) in zip(np.eye(len(by_level)), by_level.items(), strict=True):
        if mask.any():
            shares = voxels.from_file(np.broadcast_to(np.expand_dims(mask, grid.axis), grid.shape))
            weights = np.interp(np.arange(voxels.shape[axis]), list(by_level), own).astype(np.float32)
            soft += outlining.carry(scan, axis, level, np.moveaxis(shares, axis, 0)[level]) * np.expand_dims(
                weights, [n for n in range(3) if n != axis]
            )
    whole = voxels.to_file(soft)
    for plane, mask in drawn.items():
        np.moveaxis(whole, grid.axis, 0)[plane] = mask
    return Mask.of(whole)
