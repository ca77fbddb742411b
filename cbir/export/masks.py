"""Every region's mask, as one map of numbers for each image or volume, on the grid of its file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cbir.search import grid, regions
from cbir.search.stored import Stored
from cbir.store.pictures import reading
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store

COLUMNS = ("id", "image", "file", "first", "last")
_LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def write(store: Store, rows: Sequence[int], volumes: Sequence[Volume], folder: Path) -> Iterator[list[Any]]:
    """Write each map of deepest regions, and give the range of its values that is each region's mask."""
    for row in rows:
        (image,) = reading.at_rows(store, [row])
        tree, name = Stored(store, image).regions, f"{image.id}.png"
        labels = tree.labels.astype(np.uint8 if len(tree) <= 256 else np.uint16)
        Image.fromarray(grid.to_file(labels, image)).save(folder / name, compress_level=3)
        yield from _ranges(image.id, name, tree.end.tolist())
    for volume in volumes:
        name = f"{volume.id}.nii.gz"
        yield from _ranges(volume.id, name, _write_volume(store, volume, folder / name))


def _ranges(owner: str, file: str, ends: list[int]) -> Iterator[list[Any]]:
    return ([f"{owner}:{number}", owner, file, number, end - 1] for number, end in enumerate(ends))


def _write_volume(store: Store, volume: Volume, file: Path) -> list[int]:
    """Each region is painted over its father, with the smooth border that its `mask` has."""
    import nibabel

    owner = regions.features_of(store, volume)
    tree = owner.regions
    labels, voxels = np.zeros(volume.shape, np.uint16), grid.voxel_grid(volume.grid, tree.shape)
    for number in range(1, len(tree)):
        start, end = np.reshape(grid.to_pixels(regions.box_of(owner, number), volume.grid), (2, 3))
        near = tuple(map(slice, (start - 1).clip(0), end + 1))
        labels[near][voxels.to_file(tree.mask(number))[near]] = number
    image = nibabel.Nifti1Image(labels, _LPS_TO_RAS @ volume.affine)
    image.header.set_xyzt_units("mm" if volume.spacing else "unknown")
    nibabel.save(image, file)
    return tree.end.tolist()
