"""Quarter turns and mirrorings of a grid, in any number of dimensions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Value = TypeVar("Value")


@dataclass(frozen=True)
class Turn:
    """Axis `n` of the result is axis `axes[n]` of the source, reversed if `flips[n]`.

    >>> turn = Turn.parse("+1-0")
    >>> turn.apply(np.array([[1, 2], [3, 4]])).tolist()
    [[3, 1], [4, 2]]
    """

    axes: tuple[int, ...] = (0, 1)
    flips: tuple[bool, ...] = (False, False)

    @classmethod
    def none(cls, dimensions: int = 2) -> Self:
        """The turn that changes nothing."""
        return cls(tuple(range(dimensions)), (False,) * dimensions)

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """The inverse of `str`. No text is no turn of a picture."""
        parts = re.findall(r"([+-])(\d)", text or "+0+1")
        return cls(tuple(int(axis) for _, axis in parts), tuple(sign == "-" for sign, _ in parts))

    @classmethod
    def nearest(cls, directions: ArrayLike, wanted: ArrayLike) -> Self:
        """The turn that brings a grid's axes nearest to those wanted. Each row of either is one axis's direction."""
        directions = np.asarray(directions, float)
        cosines = np.asarray(wanted, float) @ (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
        cosines, rows = cosines.round(4), np.arange(len(cosines))  # So that rounding in a header settles no tie.
        axes = max(permutations(range(len(rows))), key=lambda axes: np.abs(cosines[rows, axes]).sum())
        return cls(axes, tuple((cosines[rows, axes] < 0).tolist()))

    def __str__(self) -> str:
        return "".join(f"{'-' if flip else '+'}{axis}" for axis, flip in zip(self.axes, self.flips, strict=True))

    def __bool__(self) -> bool:
        return self != self.none(len(self.axes))

    @property
    def inverse(self) -> "Turn":
        """The turn that undoes this one."""
        axes = tuple(map(self.axes.index, range(len(self.axes))))
        return Turn(axes, tuple(self.flips[axis] for axis in axes))

    def then(self, other: "Turn") -> "Turn":
        """This turn followed by an `other`."""
        flips = zip(other.order(self.flips), other.flips, strict=True)
        return Turn(other.order(self.axes), tuple(first != second for first, second in flips))

    def apply(self, array: np.ndarray) -> np.ndarray:
        """A turned view of an array. Any further axes, such as colours, stay last."""
        moved = array.transpose(*self.axes, *range(len(self.axes), array.ndim))
        return moved[tuple(slice(None, None, -1 if flip else 1) for flip in self.flips)]

    def order(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """`values`, one for each axis, such as a shape or a spacing, in the order of the turned axes."""
        return tuple(values[axis] for axis in self.axes)

    def point(self, point: Sequence[float], size: Sequence[float] | None = None) -> tuple[float, ...]:
        """Where a `point` (x, y) goes in a picture whose `(width, height)` is `size` before the turn, or else 1 by 1.

        Coordinates run from edge to edge, so the centre of the first pixel is at 0.5.
        """
        ends = self.order(size[::-1]) if size else (1,) * len(self.axes)
        moved = zip(self.order(point[::-1]), ends, self.flips, strict=True)
        return tuple(end - value if flip else value for value, end, flip in moved)[::-1]

    def box(self, box: Sequence[float], size: Sequence[float] | None = None) -> tuple[float, ...]:
        """Where a `box` (left, top, right, bottom) goes. `size` is as for `point`."""
        first, last = self.point(box[: len(self.axes)], size), self.point(box[len(self.axes) :], size)
        return (*map(min, first, last), *map(max, first, last))

    def matrix(self, shape: Sequence[int]) -> np.ndarray:
        """From an index of the turned array to that of the source, which has `shape`. It is homogeneous."""
        matrix = np.zeros((len(self.axes) + 1,) * 2)
        matrix[-1, -1] = 1
        for new, (old, flip) in enumerate(zip(self.axes, self.flips, strict=True)):
            matrix[old, new], matrix[old, -1] = (-1, shape[old] - 1) if flip else (1, 0)
        return matrix
