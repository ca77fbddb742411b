"""Masks and maps as the page has them: upright, small, and in runs."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import cbir
from cbir import images
from cbir.search import grid
from cbir.search.volumes import section

Mask = NDArray[np.bool_]
Shape = tuple[int, ...]
_THUMBNAIL_SIDE = 192


def encode(array: NDArray[Any]) -> dict[str, Any]:
    """An array of two or three dimensions as a `models.Map`."""
    flat = array.ravel().astype(int)
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    sides = dict(zip(("width", "height", "depth"), array.shape[::-1], strict=False))
    return sides | {"values": flat[starts].tolist(), "lengths": np.diff(starts, append=flat.size).tolist()}


def decode(shape: Shape, values: Sequence[int], lengths: Sequence[int]) -> Mask:
    if len(values) != len(lengths) or sum(lengths) != math.prod(shape):
        raise cbir.InputError("The outline's runs do not fill its grid.")
    return np.repeat(np.not_equal(values, 0), lengths).reshape(shape)


def from_file(mask: Mask, file: "grid.FileGrid", shape: Shape) -> Mask:
    """A mask on the grid of a file, upright and with this shape. What is too fine for that shows where it is most."""
    if mask.ndim == 3:
        shares = grid.voxel_grid(file, shape).from_file(mask)  # type: ignore[arg-type]
    else:
        upright = Image.fromarray(np.ascontiguousarray(grid.turn_of(file).apply(mask), np.float32))
        shares = np.asarray(upright.resize(shape[::-1], Image.Resampling.BOX))  # type: ignore[arg-type]
    return (shares > 0) & (shares >= min(0.5, shares.max()))


def to_file(drawn: Mask, file: "grid.FileGrid", old: Mask | None = None) -> Mask:
    """Away from where `drawn` differs from an `old` mask of the file, that keeps its own finer pixels."""
    from scipy.ndimage import maximum_filter

    new = grid.to_file(drawn.astype(np.float32), file)
    if old is None:
        return new
    changed = drawn != from_file(old, file, drawn.shape)
    near = maximum_filter(changed, 3).astype(np.float32)
    return np.where(grid.to_file(near, file), new, old)


def widest_cut(layout: images.Layout, mask: Mask) -> dict[str, Any]:
    """Of an upright mask in a volume, the map of the slice that holds most of it, with that slice's `plane`."""
    voxels = grid.voxel_grid(layout, mask.shape)
    level = int(mask.sum(axis=tuple({0, 1, 2} - {voxels.axis})).argmax())
    cut = section(mask, voxels.axis, (level + 0.5) / mask.shape[voxels.axis])
    return encode(cut) | {"plane": voxels.plane(level)}


def thumbnail(owner: cbir.Image | cbir.Volume, mask: Mask) -> dict[str, Any]:
    """A mask on the grid of a file, as a small flat map."""
    file = owner.grid if isinstance(owner, cbir.Volume) else owner
    small = from_file(mask, file, tuple(min(side, _THUMBNAIL_SIDE) for side in grid.turn_of(file).order(mask.shape)))
    return widest_cut(owner.grid, small) if isinstance(owner, cbir.Volume) else encode(small)


def jpeg(grey: NDArray[np.uint8], spacing: NDArray[np.floating]) -> bytes:
    """A section through voxels, with square pixels."""
    height, width = np.rint(grey.shape * spacing / spacing.min()).clip(1, 1024).astype(int).tolist()
    file = io.BytesIO()
    picture = Image.fromarray(np.ascontiguousarray(grey)).resize((width, height), Image.Resampling.BILINEAR)
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()
