"""Scans, the grids that they are resampled on, and filters. A picture is handled as a volume of one slice."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbir.outlining import kernels
from cbir.outlining.kernels import Floats, Map

SIDE = 256.0
"""Without millimetres, lengths are such that a picture or a slice has the area of a square of this side."""

THICK = 2.0  # Slices count as thick when they are this many times as far apart as their pixels.
_NO_SHIFTS = np.zeros((0, 0, 0, 0), np.float32)


@dataclass(frozen=True)
class Scan:
    """A picture (row, column) or a volume (z, y, x), upright, with its spacing along each axis if that is known."""

    grey: NDArray
    spacing: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Grid:
    """Points in space: `affine` takes (slice, row, column, 1) to a place."""

    shape: tuple[int, ...]
    affine: Floats

    @classmethod
    def over(cls, low: Floats, high: Floats, step: ArrayLike, flat: bool, odd: bool = False) -> "Grid":
        """Cells of exactly this size, centred on a box that they about fill."""
        shape = np.maximum(np.rint((high - low) / np.asarray(step)), (2 - flat, 2, 2)).astype(int) | odd
        steps = np.full(3, step, float)
        return cls(tuple(shape.tolist()), affine_of(np.diag(steps), (low + high - (shape - 1) * steps) / 2))

    @cached_property
    def step(self) -> Floats:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.affine)

    @property
    def live(self) -> NDArray[np.bool_]:
        """The axes that have more than one point."""
        return np.array(self.shape) > 1

    def corners(self) -> Floats:
        return apply(self.affine, np.indices((2, 2, 2)).reshape(3, -1).T * self.shape - 0.5)

    def points(self) -> Floats:
        return apply(self.affine, np.indices(self.shape).reshape(3, -1).T)

    def moved(self, pose: Floats) -> "Grid":
        return Grid(self.shape, pose @ self.affine)

    def part(self, start: ArrayLike, shape: ArrayLike, stride: ArrayLike = 1) -> "Grid":
        """The grid that starts at an index of this one, and goes by `stride` of its cells."""
        inner = affine_of(np.diag(np.full(3, stride, float)), np.asarray(start, float))
        return Grid(tuple(np.asarray(shape, int).tolist()), self.affine @ inner)


class Field(NamedTuple):
    """Values (channel, slice, row, column) on a grid."""

    values: Map
    grid: Grid

    def on(self, grid: Grid, shifts: Map = _NO_SHIFTS) -> Map:
        """Interpolated at another grid's points, each moved by `shifts` of that grid's cells."""
        out = np.empty((len(self.values), *grid.shape), np.float32)
        kernels.interpolate(np.ascontiguousarray(self.values, np.float32), self.grid.inverse @ grid.affine, shifts, out)
        return out


class Pyramid:
    """A field at ever coarser steps, so that it can be resampled on any grid without aliasing."""

    def __init__(self, field: Field) -> None:
        self.grid, self._levels = field.grid, [field]

    def on(self, grid: Grid) -> Map:
        wanted, level = grid.step[1:].min(), 0
        while 1.9 * self._levels[level].grid.step[1:].min() <= wanted and min(self._levels[level].grid.shape[1:]) > 4:
            level += 1
            if level == len(self._levels):
                self._levels.append(_halved(self._levels[-1]))
        return self._levels[level].on(grid)


def _halved(field: Field) -> Field:
    grid = field.grid
    stride = np.where(grid.live & (grid.step < 1.5 * grid.step[1:].min()), 2, 1)
    coarse = grid.part((stride - 1) / 2, -(-np.array(grid.shape) // stride), stride)
    return Field(Field(blur(field.values, 0.6 * (stride - 1)), grid).on(coarse), coarse)


class Layout:
    """How a scan's arrays are laid out here: with three axes, the thickest or `first` leading, centred in space."""

    def __init__(self, scan: Scan, first: int | None = None) -> None:
        self.shape = np.shape(scan.grey)
        self.flat = len(self.shape) == 2 or 1 in self.shape
        shape = np.array((1, *self.shape)[-3:])
        step = np.array((1.0, *(np.ones(3) if scan.spacing is None else scan.spacing))[-3:])
        thickest = int(shape.argmin() if self.flat else step.argmax())
        if first is None:
            first = thickest if self.flat or step[thickest] >= THICK * step.min() else 0
        self._order = np.roll(np.arange(3), -first)
        shape, step = shape[self._order], step[self._order]
        if self.flat or scan.spacing is None:
            step *= SIDE / np.sqrt(np.prod((shape * step)[1:]))
        if self.flat:
            step[0] = 1
        self.grid = Grid(tuple(shape.tolist()), affine_of(np.diag(step), (1 - shape) * step / 2))

    def places(self) -> Floats:
        """The affine map from the scan's own indices to space."""
        return self.grid.affine @ np.eye(4)[[*self._order, 3]]

    def inward(self, array: NDArray) -> NDArray:
        return array.reshape((1, *self.shape)[-3:]).transpose(self._order)

    def outward(self, array: NDArray) -> NDArray:
        return array.transpose(np.argsort(self._order)).reshape(self.shape)

    def soft(self, chances: Field) -> Map:
        """One structure's chances as an array like the scan's. Only the part around it takes up memory."""
        soft, likely = np.zeros(self.grid.shape, np.float32), chances.values[0] > 0.25
        if likely.any():
            first, last = bounds(likely)
            around = chances.grid.part(first - 1, last - first + 2)
            corners = apply(self.grid.inverse, around.corners())
            start, end = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1], 0, soft.shape).astype(int)
            soft[window(start, end)] = chances.on(self.grid.part(start, end - start))[0]
        return self.outward(soft)

    def grey(self, scan: Scan) -> Pyramid:
        """The scan's values, with all but the extremes between 0 and 1."""
        values = np.nan_to_num(np.array(self.inward(np.asarray(scan.grey)), np.float32, order="C"), False, 0, 0, 0)
        sample = values.ravel()[:: values.size // 20_000 | 1]
        low, high = np.percentile(sample, (0.5, 99.5))
        if high <= low:
            low, high = values.min(), values.max()
        values -= low
        values /= (high - low) or 1
        return Pyramid(Field(values.clip(0, 1.5, out=values)[None], self.grid))


def affine_of(linear: ArrayLike, shift: ArrayLike = 0) -> Floats:
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = linear, shift
    return affine


def apply(affine: Floats, points: NDArray) -> Floats:
    return points @ affine[:3, :3].T + affine[:3, 3]


def turn(angle: float) -> Floats:
    """A rotation within the slices, by radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def bounds(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first index and the end of a mask that is not empty, along each axis."""
    used = [np.flatnonzero(mask.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
    return np.array([u[0] for u in used]), np.array([u[-1] + 1 for u in used])


def window(start: NDArray, end: NDArray) -> tuple[slice, ...]:
    return tuple(map(slice, start.tolist(), end.tolist()))


def _slid(values: Map, axis: int, taps: NDArray, least: bool) -> Map:
    axis += values.ndim - 3
    lines = np.ascontiguousarray(values, np.float32).reshape(
        -1, values.shape[axis], math.prod(values.shape[axis + 1 :])
    )
    return kernels.slide(lines, np.asarray(taps, np.float32), least).reshape(values.shape)


def blur(values: NDArray, sigma: ArrayLike) -> Map:
    """A Gaussian filter over the last three axes. `sigma` is in cells."""
    for axis, width in enumerate((np.full(3, sigma, float)).tolist()):
        if width > 0.3 and values.shape[axis - 3] > 1:
            values = _slid(values, axis, _bell(width), False)
    return values.astype(np.float32, copy=False)


@lru_cache(256)
def _bell(width: float) -> Map:
    reach = int(2.5 * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def depth(mask: NDArray[np.bool_], step: Floats, reach: float) -> Map:
    """The distance to a mask's border, positive inside it, as far as `reach`."""
    squares = np.stack([mask, ~mask]) * np.float32(reach**2)
    for axis in range(3):
        if mask.shape[axis] > 1 and (count := int(reach / step[axis])):
            squares = _slid(squares, axis, (np.arange(-count, count + 1) * step[axis]) ** 2, True)
    inner, outer = np.maximum(np.sqrt(squares) - np.float32(step[1:].min() / 2), 0)
    return inner - outer


def slope(values: Map, axis: int) -> Map:
    """Central differences along one of the last three axes."""
    return _slid(values, axis, np.array([-0.5, 0, 0.5]), False)


def logistic(odds: Map) -> Map:
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


def dice(a: NDArray, b: NDArray) -> float:
    return float(2 * np.minimum(a, b).sum() / max(a.sum() + b.sum(), 1e-9))
