"""A volume's slices as one small, upright, evenly spaced array, and masks carried between that and the file's grid."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbir import images
from cbir.settings import Settings

MOST_VOXELS = 4_000_000
"""How large `Voxels` are, unless fewer are asked for."""
REGION_VOXELS = 700_000
"""The size of the grid on which a volume's regions are found."""

Shape = tuple[int, ...]
Floats = NDArray[np.float32]

_LONGEST_SIDE = 2048
_TAIL_PERCENT = 0.5
_RANGE = struct.Struct("<dd")
_TOP_LEVEL = 4095
_BULK_LEVELS = 600
"""The levels that a picture's values get between its two percentiles, if the rest then fit below the top."""
_SMALL_PICTURE = 160 * 160
"""Up to this many pixels, fewer of them average out the noise of compression, and bytes are few anyway."""


def pack_values(values: Floats) -> bytes:
    """A picture's values as a 12-bit JPEG behind their lowest and their step. A mean over a few pixels survives it."""
    import imagecodecs

    values = values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    sample = np.sort(values[::4, ::4], axis=None)
    tail = int(sample.size * _TAIL_PERCENT / 100)
    bulk = float(sample[-1 - tail]) - float(sample[tail])
    small = values.size <= _SMALL_PICTURE
    step = max((high - low) / _TOP_LEVEL, 0 if small else bulk / _BULK_LEVELS) or 1.0
    levels = ((values.astype(np.float64) - low) / step + 0.5).astype(np.uint16)
    return _RANGE.pack(low, step) + bytes(imagecodecs.jpeg8_encode(levels, level=96 if small else 80, bitspersample=12))


def unpack_values(packed: bytes) -> Floats:
    """The values, in the file's own units, on the upright working grid."""
    import imagecodecs

    low, step = _RANGE.unpack_from(packed)
    return imagecodecs.jpeg8_decode(packed[_RANGE.size :]) * np.float32(step) + np.float32(low)


def millilitres(grid: "images.Layout", mask: ArrayLike) -> float | None:
    """The volume of a mask on the file's grid, also where slices are tilted or unevenly spaced."""
    counts = grid.turn.inverse.apply(np.asarray(mask)).sum(axis=(1, 2))
    return float(counts @ grid.widths) * math.prod(grid.spacing) / 1000 if grid.spacing else None


@dataclass(frozen=True, eq=False)
class Voxels:
    """A whole volume on axes (z, y, x) that run most nearly to the head, the back and the left."""

    values: Floats = field(repr=False)
    """In the file's own units."""
    grid: "images.Layout"
    """The file's own."""
    scale: "images.Scale | None" = None
    """That of its slices."""
    settings: Settings | None = field(default=None, repr=False)

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        """As it is shown: CT as its slices are, and anything else stretched between its own percentiles."""
        if self.scale and self.scale.hounsfield:
            return images.shown(self.values, self.scale, self.settings)
        low, high = np.percentile(self.values, [_TAIL_PERCENT, 100 - _TAIL_PERCENT])
        low, high = (low, high) if low < high else (self.values.min(), self.values.max())
        return ((self.values.clip(low, high) - low) * (255 / (high - low or 1)) + 0.5).astype(np.uint8)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def axis(self) -> int:
        """The axis along which the slices were taken."""
        return self.turn.axes.index(0)

    @property
    def spacing(self) -> tuple[float, ...]:
        """In mm if `grid.spacing` is known, and else in the file's own steps."""
        return tuple(np.divide(self.turn.order(_lengths(self.grid)), self.shape).tolist())

    @property
    def affine(self) -> NDArray[np.float64]:
        """From an index (z, y, x) to patient coordinates."""
        stacked = np.eye(4)
        for axis, cells in enumerate(self._cells):
            stacked[axis, axis], stacked[axis, 3] = cells.widths[0], cells.centres[0]
        from_stack = self.grid.affine @ np.linalg.inv(self.grid.turn.matrix(_stack_shape(self.grid)))
        return from_stack @ stacked @ self.turn.matrix(self.turn.inverse.order(self.shape))

    def reduced(self, most: int) -> "Voxels":
        """The same with at `most` so many voxels, as near to cubes as they can be without making any up."""
        shape = _fitting(self.turn.order(_lengths(self.grid)), self.shape, most)
        weights = [_weights(_even(0, 1, old), _even(0, 1, new)) for old, new in zip(self.shape, shape, strict=True)]
        return self if shape == self.shape else replace(self, values=_resample(self.values, weights))

    def from_file(self, mask: ArrayLike) -> Floats:
        """The share of each voxel that a `mask` on the file's grid fills."""
        stack = self.grid.turn.inverse.apply(np.asarray(mask))
        through, *in_plane = map(_weights, _file_cells(self.grid), self._cells)
        planes = np.zeros((len(stack), *map(len, in_plane)), np.float32)
        for n in np.flatnonzero(stack.any(axis=(1, 2))):
            planes[n] = _resample(stack[n], in_plane)
        return np.ascontiguousarray(self.turn.apply(_resample(planes, [through])))

    def to_file(self, mask: ArrayLike) -> NDArray[np.bool_]:
        """Where a `mask` on this grid, which may be soft, is at least a half on the file's."""
        through, *in_plane = map(_weights, self._cells, _file_cells(self.grid))
        levels = np.ascontiguousarray(self.turn.inverse.apply(np.asarray(mask)), np.float32)
        stack = np.zeros(_stack_shape(self.grid), bool)
        for plane, weights in zip(stack, through, strict=True):
            near = np.flatnonzero(weights)
            if (soft := np.tensordot(weights[near], levels[near], 1)).max() >= 0.5:
                plane[...] = _resample(soft, in_plane) >= 0.5
        return self.grid.turn.apply(stack)

    def point(self, index: Sequence[int]) -> tuple[int, ...]:
        """The voxel (z, y, x) in which the file's voxel with this `index` lies."""
        stacked = _turned_index(index, self.grid.turn.inverse, self.grid.shape)
        pairs = zip(stacked, _file_cells(self.grid), self._cells, strict=True)
        cell = [ours.nearest(theirs.centres[n]) for n, theirs, ours in pairs]
        return _turned_index(cell, self.turn, self.turn.inverse.order(self.shape))

    def file_point(self, point: Sequence[int]) -> tuple[int, ...]:
        """The index of the file's voxel at the centre of the voxel `point`, as (z, y, x)."""
        stacked = _turned_index(point, self.turn.inverse, self.shape)
        pairs = zip(stacked, self._cells, _file_cells(self.grid), strict=True)
        cell = [theirs.nearest(ours.centres[n]) for n, ours, theirs in pairs]
        return _turned_index(cell, self.grid.turn, _stack_shape(self.grid))

    def level(self, plane: int) -> int:
        """The index along `axis` at which the file's `plane` lies."""
        return self.point([plane if axis == self.grid.axis else 0 for axis in range(3)])[self.axis]

    def plane(self, level: int) -> int:
        """The file's plane that lies nearest to a `level` along `axis`."""
        return self.file_point([level if axis == self.axis else 0 for axis in range(3)])[self.grid.axis]

    @cached_property
    def turn(self) -> "images.Turn":
        """From the slices, stacked, to this array."""
        return self.grid.turn.then(self.grid.upright)

    @cached_property
    def _cells(self) -> list["_Cells"]:
        return _covering(self.grid, self.turn.inverse.order(self.shape))


def assemble(grid: "images.Layout", planes: Iterable[Floats]) -> Voxels:
    """`planes` are the values of the slices that `grid` has, in order, each lying as in its file at any size."""
    planes = iter(planes)
    first = next(planes)
    _, rows, columns = _stack_shape(grid)
    finest = max(len(grid.slices), round(np.ptp(grid.steps)) + 1), *np.minimum((rows, columns), first.shape).tolist()
    through, down, across = _covering(grid, _fitting(_lengths(grid), finest, MOST_VOXELS))
    present = np.array([n for n, name in enumerate(grid.slices) if name is not None])
    stack = np.empty((len(grid.slices), len(down.centres), len(across.centres)), np.float32)
    weights: dict[Shape, list[Floats]] = {}
    for n in present:
        plane = first if n == present[0] else next(planes)
        if plane.shape not in weights:
            own = _even(-0.5, rows - 0.5, plane.shape[0]), _even(-0.5, columns - 0.5, plane.shape[1])
            weights[plane.shape] = list(map(_weights, own, (down, across)))
        stack[n] = _resample(plane, weights[plane.shape])
    _fill_holes(stack, present)
    values = _resample(stack, [_weights(_file_cells(grid)[0], through)])
    return Voxels(np.ascontiguousarray(grid.turn.then(grid.upright).apply(values)), grid)


def of_pictures(grid: "images.Layout", pictures: Iterable["images.Picture"], settings: Settings) -> Voxels:
    """The voxels of a volume that is not stored. `pictures` are the slices that `grid` has, in order."""
    scales = []

    def values(picture: "images.Picture") -> Floats:
        scales.append(picture.scale)
        return picture.turn.inverse.apply(picture.values)

    return replace(assemble(grid, map(values, pictures)), scale=scales[0], settings=settings)


def _fill_holes(stack: Floats, present: NDArray[np.int_]) -> None:
    """Slices that were taken at even intervals stand for those between them. Any other hole was blank."""
    holes = np.setdiff1d(np.arange(len(stack)), present)
    if not holes.size:
        return
    stack[holes] = min(stack[n].min() for n in present)
    gaps = np.diff(present)
    if gaps.size and np.ptp(gaps) <= 1:
        for before, after in pairwise(present):
            stack[before : after + 1] = np.linspace(stack[before], stack[after], after - before + 1)


@dataclass(frozen=True)
class _Cells:
    """The cells along one axis, in the file's own steps."""

    centres: NDArray[np.float64]
    edges: NDArray[np.float64]

    @property
    def widths(self) -> NDArray[np.float64]:
        return np.diff(self.edges)

    def nearest(self, position: float) -> int:
        return int(np.abs(self.centres - position).argmin())


def _even(start: float, stop: float, count: int) -> _Cells:
    edges = np.linspace(start, stop, count + 1)
    return _Cells((edges[1:] + edges[:-1]) / 2, edges)


def _stack_shape(grid: "images.Layout") -> Shape:
    return grid.turn.inverse.order(grid.shape)


def _file_cells(grid: "images.Layout") -> list[_Cells]:
    """Slices, rows and columns."""
    edges = grid.steps[0] - grid.widths[0] / 2 + np.r_[0, grid.widths.cumsum()]
    return [_Cells(grid.steps, edges), *(_even(-0.5, count - 0.5, count) for count in _stack_shape(grid)[1:])]


def _covering(grid: "images.Layout", shape: Shape) -> list[_Cells]:
    return [_even(own.edges[0], own.edges[-1], count) for own, count in zip(_file_cells(grid), shape, strict=True)]


def _lengths(grid: "images.Layout") -> tuple[float, ...]:
    """The extent through the slices, down the rows and across the columns."""
    steps = grid.turn.inverse.order(replace(grid, measured=True).spacing or ())
    return tuple(step * float(np.ptp(cells.edges)) for step, cells in zip(steps, _file_cells(grid), strict=True))


def _fitting(lengths: Sequence[float], finest: Sequence[int], most: int) -> Shape:
    """The largest shape within both limits whose cells are as near to cubes as can be."""
    if math.prod(finest) <= most:
        return tuple(finest)
    sides = np.arange(1, _LONGEST_SIDE + 1)[:, None] * np.divide(lengths, max(lengths))
    shapes = np.round(sides + 1e-4).clip(1, finest).astype(int)  # The nudge keeps rounding in a header from halves.
    return tuple(shapes[shapes.prod(axis=1) <= max(most, 1)][-1].tolist())


def _weights(source: _Cells, target: _Cells) -> Floats:
    """A row for each target cell: the mean over it where it is the wider, and else a line between two sources."""
    overlap = np.minimum(source.edges[1:], target.edges[1:, None]) - np.maximum(
        source.edges[:-1], target.edges[:-1, None]
    )
    weights = overlap.clip(0) / target.widths[:, None]
    place = np.interp(target.centres, source.centres, np.arange(len(source.centres)))
    narrow = target.widths < np.interp(target.centres, source.centres, source.widths)
    weights[narrow] = (1 - np.abs(place[narrow, None] - np.arange(len(source.centres)))).clip(0)
    return weights.round(7).astype(np.float32)


def _resample(array: NDArray[Any], weights: Sequence[Floats]) -> Floats:
    """Apply a matrix to each of the leading axes."""
    array = np.asarray(array, np.float32)
    for axis, matrix in enumerate(weights):
        if len(matrix) != array.shape[axis] or (matrix.diagonal() != 1).any():
            array = np.moveaxis(np.tensordot(matrix, array, (1, axis)), 0, axis)
    return array


def _turned_index(index: Sequence[int], turn: "images.Turn", shape: Shape) -> tuple[int, ...]:
    moved = zip(turn.order(index), turn.order(shape), turn.flips, strict=True)
    return tuple(int(count - 1 - n if flip else n) for n, count, flip in moved)
