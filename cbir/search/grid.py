"""Between the grid of a user's file and the upright working picture or voxels, on which boxes are fractions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cbir.images import Layout, Turn
from cbir.methods.contract import Box

if TYPE_CHECKING:
    from cbir.images import Picture
    from cbir.store.pictures.reading import Image
    from cbir.voxels import Voxels

    FileGrid = Image | Picture | Layout

PixelBox = tuple[int, ...]
"""`(left, top, right, bottom)` or, in a volume, the first index along each axis of its array, then the ends."""


def turn_of(file: "FileGrid") -> Turn:
    """From the file's grid to the upright one."""
    turn = file.upright if isinstance(file, Layout) else getattr(file, "turn", None)
    return turn if isinstance(turn, Turn) else Turn.parse(turn)


def size_of(file: "FileGrid") -> tuple[int, ...]:
    """In the order of a box's numbers."""
    return file.shape if isinstance(file, Layout) else (file.width, file.height)


def unturned(box: Box, file: "FileGrid") -> Box:
    """An upright box as fractions of the file's grid, in the order that users know."""
    box = turn_of(file).inverse.box(box)
    return (*box[2::-1], *box[:2:-1]) if isinstance(file, Layout) else box


def to_pixels(box: Box, file: "FileGrid") -> PixelBox:
    """The file's pixels or voxels whose centres lie in an upright box, and at least one."""
    corners, size = np.reshape(unturned(box, file), (2, -1)), np.array(size_of(file))
    edges = corners * size
    if isinstance(file, Layout):
        levels, places = np.r_[0, plane_levels(file), 1], np.r_[0, np.arange(size[file.axis]) + 0.5, size[file.axis]]
        edges[:, file.axis] = np.interp(corners[:, file.axis], levels, places)
    start, end = np.ceil(edges - 0.5 - 1e-9).astype(int)
    start = np.where(start < end, start, edges.mean(axis=0).astype(int)).clip(0, size - 1)
    return *start.tolist(), *np.clip(end, start + 1, size).tolist()


def to_upright(box: Box, image: "Image | Picture") -> Box:
    """A box of the file's pixels, as fractions of the upright picture."""
    return turn_of(image).box(to_fractions(box, image.width, image.height))


def to_fractions(box: Box, *size: float) -> Box:
    """`size` is the width, the height and any depth."""
    return tuple(np.divide(box, size * 2).tolist())


def to_file(array: NDArray[Any], file: "FileGrid") -> NDArray[Any]:
    """A mask, or a picture's map of numbers, on the file's grid. A soft mask is interpolated and cut at a half."""
    if isinstance(file, Layout):
        return voxel_grid(file, array.shape).to_file(array)
    array = turn_of(file).inverse.apply(array)
    if array.dtype.kind != "f":
        return resample(array, file.height, file.width)
    from PIL import Image

    soft = Image.fromarray(np.ascontiguousarray(array, np.float32))
    return np.asarray(soft.resize((file.width, file.height), Image.Resampling.BILINEAR)) > 0.5


def filled(box: PixelBox, file: "FileGrid") -> NDArray[np.bool_]:
    """A box of the file's pixels or voxels as a mask."""
    order = slice(None, None, 1 if isinstance(file, Layout) else -1)
    mask = np.zeros(size_of(file)[order], bool)
    mask[tuple(map(slice, *np.reshape(box, (2, -1))))[order]] = True
    return mask


def upright_mask(box: Box, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """An upright box as a mask on the working grid."""
    start, end = np.reshape(box, (2, -1))[:, ::-1] * shape
    mask = np.zeros(shape, bool)
    mask[tuple(map(slice, np.floor(start + 1e-9).astype(int), np.ceil(end - 1e-9).astype(int)))] = True
    return mask


def slice_at(box: Box, file: "FileGrid") -> int | None:
    """If an upright box in a volume has no thickness, its index along the array's axis that it lies across."""
    flat = np.flatnonzero(np.equal(*np.reshape(unturned(box, file), (2, -1))))
    return to_pixels(box, file)[flat[0]] if isinstance(file, Layout) and flat.size else None


def voxel_grid(layout: Layout, shape: tuple[int, ...]) -> "Voxels":
    """Voxels without values, which serve to carry masks and points."""
    from cbir.voxels import Voxels

    return Voxels(np.broadcast_to(np.float32(0), shape), layout)


def plane_levels(layout: Layout) -> NDArray[np.float64]:
    """The centre of each of a volume's planes, in fractions of its extent along the array's slice axis."""
    levels = (layout.steps - layout.steps[0] + layout.widths[0] / 2) / layout.widths.sum()
    return 1 - levels[::-1] if layout.turn.flips[layout.axis] else levels


def bounds(mask: NDArray[np.bool_]) -> PixelBox:
    """The box round a mask, last axis first: `(left, top, right, bottom)` in a picture."""
    axes = range(mask.ndim)
    filled = [np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in reversed(axes)]
    return *(int(each[0]) for each in filled), *(int(each[-1]) + 1 for each in filled)


def resample(array: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Each new pixel takes the value under its centre."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(array.shape, (height, width), strict=True)
    )
    return array[rows][:, columns]
