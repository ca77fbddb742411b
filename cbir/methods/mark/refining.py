"""The fine stage: look at a fine map through a placement, and take the small change that fits best."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark import detail
from cbir.methods.mark.geometry import Placement, lattice, span, turn
from cbir.methods.mark.maps import Pyramid
from cbir.methods.mark.marked import judge
from cbir.methods.mark.templates import Templates, Window

_FINEST = 0.012  # The smallest cell, as a share of the picture's span: about three working pixels.
_SAMPLES = 3
_STIFFNESS = 0.6  # A change must raise the score by this times its square to be taken.
_SHIFT = 2  # The longest move, in cells.
_SIDE = 2 * _SHIFT + 1
_MOVES = lattice(_SIDE, _SIDE) - _SHIFT


class Refiner:
    def __init__(self, window: Window, stretch: float = 1.15, tilt: float = 10, radius: float = 5.5) -> None:
        """Each step may move a placement, stretch or squeeze either axis by `stretch`, and turn it by `tilt` degrees.

        `radius` is the window's, in cells.
        """
        self._cell = max(span(window.radii) / radius, _FINEST * window.picture.span)
        logs, angles = (0, -math.log(stretch), math.log(stretch)), (0, -tilt, tilt) if tilt else (0,)
        changes = list(product(logs, logs, angles))
        self._changes = [turn(angle) @ np.diag(np.exp([x, y])) for x, y, angle in changes]
        self._costs = np.array([_STIFFNESS * (x * x + y * y + math.radians(angle) ** 2) for x, y, angle in changes])
        axes = list(np.linalg.inv(self._changes) * self._cell)
        self._templates = Templates(window, axes, [np.eye(2) * self._cell] * len(axes), _SAMPLES)
        middle = self._templates.reach + _SHIFT + 1
        self._places, self._grid = _MOVES + middle, (2 * middle + 1).tolist()

    def step(self, picture: Pyramid, start: Placement, detail_prior: NDArray[np.float32]) -> Placement:
        """The improved placement. Its score is its likeness alone, though `detail_prior` helped to choose it."""
        axes = start.linear * self._cell
        columns, rows = self._grid
        likeness = self._templates.correlate(picture.map(axes, start.centre, columns, rows, _SAMPLES), self._places)
        scores = judge(likeness, detail.read(detail_prior, (start.centre + _MOVES @ axes.T) / picture.size)[:, None])
        move, change = divmod(int((scores - self._costs).argmax()), len(self._changes))
        row, column = divmod(move, _SIDE)
        surface = scores[:, change].reshape(_SIDE, _SIDE)
        (x, gain_x), (y, gain_y) = _summit(surface[row].tolist(), column), _summit(surface[:, column].tolist(), row)
        return Placement(
            min(float(likeness[move, change]) + gain_x + gain_y, 1),
            start.linear @ self._changes[change],
            start.centre + axes @ (x - _SHIFT, y - _SHIFT),
            start.prior,
        )


def _summit(line: list[float], top: int) -> tuple[float, float]:
    """Where a parabola through the highest value and its neighbours peaks, and how much higher it is there."""
    if 0 < top < len(line) - 1:
        before, highest, after = line[top - 1 : top + 2]
        if (bend := 2 * highest - before - after) > 1e-6:
            offset = (after - before) / (2 * bend)
            return top + offset, offset * (after - before) / 4
    return top, 0.0
