"""Boxes, turns and placements. Points are (x, y) in working pixels, with the picture's corner at zero."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
UPRIGHT = np.eye(2)


class Placement(NamedTuple):
    """An affine map from the query to another picture: `centre + linear @ (point - the mark's centre)`."""

    score: float
    linear: Floats
    centre: Floats
    prior: float = 0.0
    """Zero or less: how unusual this pose and this place are for the mark."""

    def box(self, sides: Floats) -> Floats:
        """The bounds of the ellipse in a box with these sides, once carried over. A turn does not inflate them."""
        half = np.sqrt(self.linear**2 @ sides**2) / 2
        return np.concatenate([self.centre - half, self.centre + half])

    def fitted(self, sides: Floats, box: Floats) -> "Placement":
        """Stretched and moved so that the mark's box becomes `box`."""
        now = self.box(sides)
        stretch = (box[2:] - box[:2]) / (now[2:] - now[:2])
        return self._replace(linear=stretch[:, None] * self.linear, centre=(box[:2] + box[2:]) / 2)


def turn(degrees: float) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def span(sides: Floats) -> float:
    """The side of a square with the same area. Lengths are compared between pictures as shares of their spans."""
    return math.sqrt(sides[0] * sides[1])


def ramp(value: float, none: float, full: float) -> float:
    """0 at `none` and beyond, 1 at `full` and beyond, and straight between them."""
    return min(max((float(value) - none) / (full - none), 0.0), 1.0)


def lattice(columns: int, rows: int) -> NDArray[np.int64]:
    """The (x, y) of every cell of a grid, row by row."""
    return np.column_stack(np.divmod(np.arange(columns * rows, dtype=np.int64), columns)[::-1])
