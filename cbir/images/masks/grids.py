"""The grid of an image or volume, and how marks get onto it from another."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from cbir.errors import InputError
from cbir.images.geometry import Layout, Place
from cbir.images.header import Spacing
from cbir.images.planes import normal_of
from cbir.images.turn import Turn

ELSEWHERE = "it was drawn on another image, or its geometry was lost"
_TIE = 1e-3
"""Moves a point off the border between two voxels, so that rounding errors do not decide where it falls."""


@dataclass(frozen=True)
class Flat:
    """The grid of one picture."""

    shape: tuple[int, int]
    """Rows and columns."""
    place: Place | None = None
    spacing: Spacing | None = None


Target = Layout | Flat


@dataclass(frozen=True, eq=False)
class Grid:
    """A target as a stack of frames, (slice, row, column). A picture is a stack of one."""

    shape: tuple[int, ...]
    affine: np.ndarray
    steps: np.ndarray = field(default_factory=lambda: np.zeros(1))
    turn: Turn = field(default=Turn.none(3))
    """To the file's own array."""
    slowest_first: bool = True
    oriented: bool = False
    measured: bool = False
    flat: bool = False

    @classmethod
    def of(cls, target: Target) -> "Grid":
        if isinstance(target, Layout):
            back = target.turn.inverse
            shape, affine = back.order(target.shape), target.affine @ back.matrix(target.shape)
            return cls(shape, affine, target.steps, target.turn, target.slowest_first, target.oriented, target.measured)
        affine, shape, place = np.eye(4), (1, *target.shape), target.place
        if place is None:
            width, height = target.spacing or (1.0, 1.0)
            affine[:3, :3] = np.diag([width, height, 1.0])[:, ::-1]
            return cls(shape, affine, measured=target.spacing is not None, flat=True)
        through = place.through or normal_of(place.across, place.down)
        affine[:3] = np.array([through, place.down, place.across, place.origin]).T
        return cls(shape, affine, np.zeros(1), place.turn, place.slowest_first, place.oriented, place.measured, True)

    @property
    def to_stored(self) -> Turn:
        """To the order of the file's bytes, the fastest axis first, which is that of NIfTI and of ITK's indexes."""
        return self.turn.then(Turn((2, 1, 0), (False,) * 3)) if self.slowest_first else self.turn

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest index that lie in it."""
        ends = np.diff(self.steps)[[0, -1]] if len(self.steps) > 1 else np.ones(2)
        last = np.array([self.steps[-1] + (ends[1] - 1) / 2, *np.subtract(self.shape[1:], 1)])
        return np.array([[-ends[0] / 2, -0.5, -0.5], last + 0.5])

    def stack(self, mask: np.ndarray) -> np.ndarray:
        """A user's mask as (slice, row, column)."""
        expected = self.shape[1:] if self.flat else self.turn.order(self.shape)
        if mask.shape != expected:
            raise InputError(f"a mask of the shape {mask.shape} does not fit an image of the shape {expected}")
        return (mask[None] if self.flat else self.turn.inverse.apply(mask)).astype(bool, copy=False)

    def unstack(self, stack: np.ndarray) -> np.ndarray:
        return stack[0] if self.flat else self.turn.apply(stack)

    def indexes(self, points: np.ndarray) -> np.ndarray:
        """Points of the patient, one in each row, as fractional indexes."""
        return moved(np.linalg.inv(self.affine), points)

    def require_geometry(self, kind: str) -> None:
        if not self.oriented:
            raise InputError(f"the {kind} is placed by its geometry, and the image has no position in the patient")


def moved(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ affine[:3, :3].T + affine[:3, 3]


def corners(bounds: np.ndarray) -> np.ndarray:
    return np.array(list(product(*np.transpose(bounds))), float)


def sample(values: np.ndarray, to_values: np.ndarray, shape: tuple[int, ...], step: float) -> np.ndarray:
    """One slice of a grid, each pixel of which takes the nearest of `values`, or 0 beyond them."""
    offset = to_values[:3, 3] + step * to_values[:3, 0] + _TIE + 0.5
    indexes, inside = [], np.ones((1, 1), bool)
    for start, slopes, size in zip(offset, to_values[:3, 1:3], values.shape, strict=True):
        # Where the two grids are parallel, each index follows only the row or the column, and stays a vector.
        terms = zip(slopes, np.indices(shape, sparse=True), strict=True)
        index = np.floor(start + sum(slope * line for slope, line in terms if abs(slope) * line.size > _TIE / 2))
        inside = inside & (index >= 0) & (index < size)
        if not inside.any():
            return np.zeros(shape, values.dtype)
        indexes.append(index.clip(0, size - 1).astype(np.intp))
    return np.broadcast_to(values[tuple(indexes)] * inside, shape)


def fill(polygons: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie in an odd number of polygons. Each corner is a (row, column).

    `skimage.draw.polygon` tests each pixel against each edge, which takes minutes for the outline of a body.
    """
    crossings = np.zeros((shape[0], shape[1] + 1), np.uint8)
    for polygon in polygons:
        start, end = polygon - _TIE, np.roll(polygon, -1, axis=0) - _TIE
        first, last = np.ceil(np.sort([start[:, 0], end[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
        edges = np.repeat(np.arange(len(start)), last - first)
        rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
        (top, left), (down, across) = start[edges].T, (end - start)[edges].T
        columns = np.ceil(left + (rows - top) * across / down).clip(0, shape[1]).astype(int)
        np.bitwise_xor.at(crossings, (rows, columns), 1)
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1].astype(bool)
