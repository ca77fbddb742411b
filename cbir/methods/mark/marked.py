"""The marked structure, as every stage sees it."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark import detail
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.geometry import Floats, Placement, span
from cbir.methods.mark.templates import Window

PIECE = 0.8
"""A mark that covers this much of its picture says that the picture is itself a piece of something larger."""
STANDOUT = 0.1
"""The weight of standing out, for a small mark that clearly does."""
SMALL = 0.08
"""From this share of its picture's span to twice that, standing out fades: a larger mark is found by its shape."""

Score = TypeVar("Score", float, Floats)


class Marked:
    def __init__(self, fine_map: FineMap, box: Floats) -> None:
        """`box` is in fractions of the picture."""
        start, end = np.reshape(box, (2, 2)) * fine_map.size
        self.fine_map, self.centre, self.sides = fine_map, (start + end) / 2, end - start
        self.itself = Placement(1.0, np.eye(2), self.centre)
        self.share = span(self.sides) / fine_map.span
        self.is_piece = is_piece(box)
        self._own = own = detail.read(detail.standout(fine_map.detail, self.share), self.centre[None] / fine_map.size)[
            0
        ]
        weight = STANDOUT * float(np.clip(2 - self.share / SMALL, 0, 1) * np.clip(2 * own, -1, 1))
        self.standout = weight if abs(weight) > 0.005 else 0.0

    def window(self, context: float, least: float) -> Window:
        """The mark with a margin of `context` times its span, and a radius of at least `least` times its picture's."""
        radii = np.maximum(self.sides / 2 + context * span(self.sides), least * self.fine_map.span)
        return Window(self.fine_map, self.centre, radii)

    def detail_prior(self, details: NDArray[np.int8]) -> NDArray[np.float32]:
        """A prior for each cell of another picture: zero where it stands out, or is plain, as much as the mark."""
        if not self.standout:
            return np.zeros(details.shape, np.float32)
        return self.standout * (detail.standout(details, self.share) - self._own)


def is_piece(box: Floats) -> bool:
    return bool((box[2:] - box[:2]).prod() >= PIECE)


def judge(likeness: Score, prior: Score | float) -> Score:
    """A prior settles what appearance leaves open, so it cannot move a perfect match or lift any above 1."""
    return likeness + np.minimum(1, 5 - 5 * likeness) * prior
