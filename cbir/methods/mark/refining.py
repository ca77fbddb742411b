"""The fine stage: look at a fine map through a placement, and take the small change that fits best."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark import detail, model
from cbir.methods.mark.geometry import Placement, lattice, span, turn
from cbir.methods.mark.maps import Pyramid
from cbir.methods.mark.marked import Frame, Marked, judge
from cbir.methods.mark.templates import Templates

_FINEST = 0.012  # The smallest cell, as a share of the picture's span: about three working pixels.
_SAMPLES = 3
_LEVEL = 1e-6  # A parabola that bends less has no summit.
_STRIDE = 3  # Between the places of the strangers that are tried.
_LUCKIEST = 11  # So many of them say what chance gives.


class Step(NamedTuple):
    """What one fit looks at, and how far it may change a placement."""

    frame: Frame
    radius: float = 5.5
    """Of the window, in cells."""
    stretch: float = 1.15
    """Either axis may be stretched or squeezed by this factor."""
    tilt: float = 10
    shift: int = 2
    """The longest move, in cells."""
    stiffness: float = 0.6
    """A change must raise the score by this times its square to be taken."""
    drag: float = 0.0
    """The same for a move, in cells."""
    slender: bool = False
    """Whether cells have the mark's proportions, so that they are finest across it."""


class Refiner:
    def __init__(self, marked: Marked, step: Step) -> None:
        window = marked.window(step.frame)
        proportions = np.sqrt(marked.sides / span(marked.sides)) if step.slender else np.ones(2)
        self._cell = np.diag(proportions * max(span(window.radii) / step.radius, _FINEST * window.picture.span))
        logs = 0, -math.log(step.stretch), math.log(step.stretch)
        changes = list(product(logs, logs, (0, -step.tilt, step.tilt) if step.tilt else (0,)))
        self._changes = [turn(angle) @ np.diag(np.exp([x, y])) for x, y, angle in changes]
        self._shift, self._side = step.shift, 2 * step.shift + 1
        self._moves = lattice(self._side, self._side) - step.shift
        costs = [step.stiffness * (x * x + y * y + math.radians(angle) ** 2) for x, y, angle in changes]
        self._costs = np.add.outer(step.drag * (self._moves**2).sum(1), costs)
        axes = list(np.linalg.inv(self._changes) @ self._cell)
        self._templates = Templates(window, axes, [self._cell] * len(axes), _SAMPLES)
        middle = self._templates.reach + step.shift + 1
        self._places, self._grid = self._moves + middle, (2 * middle + 1).tolist()

    def step(self, picture: Pyramid, start: Placement, detail_prior: NDArray[np.float32] | None = None) -> Placement:
        """The improved placement. Its score is its likeness alone, though `detail_prior` helped to choose it."""
        axes = start.linear @ self._cell
        columns, rows = self._grid
        cells = picture.map(axes, start.centre, columns, rows, _SAMPLES)
        scores = likeness = self._templates.correlate(cells, self._places)
        if detail_prior is not None:
            places = (start.centre + self._moves @ axes.T) / picture.size
            scores = judge(likeness, detail.read(detail_prior, places)[:, None])
        move, change = divmod(int((scores - self._costs).argmax()), len(self._changes))
        row, column = divmod(move, self._side)
        surface = scores[:, change].reshape(self._side, self._side)
        (x, gain_x), (y, gain_y) = _summit(surface[row].tolist(), column), _summit(surface[:, column].tolist(), row)
        return Placement(
            min(float(likeness[move, change]) + gain_x + gain_y, 1),
            start.linear @ self._changes[change],
            start.centre + axes @ (x - self._shift, y - self._shift),
            start.prior,
        )

    def luck(self) -> float:
        """The likeness that the best places of unrelated pictures reach. It is high for a simple window."""
        strangers = model.load().strangers
        places = _STRIDE * lattice(*(side // _STRIDE for side in strangers.shape[1::-1]))
        likeness = self._templates.correlate(strangers, places).max(axis=1)
        return float(np.partition(likeness, -_LUCKIEST)[-_LUCKIEST:].mean())


def _summit(line: list[float], top: int) -> tuple[float, float]:
    """Where a parabola through a value and its lower neighbours peaks, and how much higher it is there."""
    if 0 < top < len(line) - 1:
        before, highest, after = line[top - 1 : top + 2]
        if (bend := 2 * highest - before - after) > max(abs(after - before), _LEVEL):
            offset = (after - before) / (2 * bend)
            return top + offset, offset * (after - before) / 4
    return top, 0.0
