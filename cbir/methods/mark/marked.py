"""The marked structure, as every stage sees it."""

from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.mark import detail
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.geometry import UPRIGHT, Floats, Placement, ramp, span
from cbir.methods.mark.templates import Window

PIECE = 0.8
"""A mark that covers this much of its picture says that the picture is itself a piece of something larger."""
IS_REGION = 0.55, 0.75
"""Between these overlaps with its best region, a mark is more and more clearly that region."""
STANDOUT = 0.25
"""The weight of standing out, for a small mark that clearly does."""
_NOTABLE = 0.06  # Added to it even for one that has a shape of its own.
_SMALL = 0.14, 0.08  # Between these shares of its picture's span, a mark is found less and less by its shape.
_CLEAR = 0.5  # A mark that stands out by this much clearly does.
_AMOUNT, _EDGES, _ORDER = 0.06, 0.14, 0.4  # The weights of its traits.
_DOUBT = 0.1  # What an irregularity just like the mark loses, so that a clearer one has room to gain.
_SLENDER = 1.5  # A mark is slender if it is so many times longer than wide (twice that if it is a region),
_NARROW = 0.12  # and narrower than this share of its picture's span.
_FADING = 0.2  # Priors fade when a likeness is this near to 1.
_LEAST_ROOM = 1e-6

Score = TypeVar("Score", float, Floats)


class Frame(NamedTuple):
    """How much of the query is looked at with the mark."""

    margin: float
    """As a share of the mark's span."""
    least: float = 0.0
    """The least radius, as a share of the picture's span."""


AROUND_PIECE = Frame(0.1)


class Marked:
    def __init__(self, fine_map: FineMap, box: Floats) -> None:
        """`box` is in fractions of the picture."""
        start, end = np.reshape(box, (2, 2)) * fine_map.size
        self.fine_map, self.centre, self.sides = fine_map, (start + end) / 2, end - start
        self.itself = Placement(1.0, UPRIGHT, self.centre)
        self.share = span(self.sides) / fine_map.span
        self.is_piece = is_piece(box)
        (self._own,) = detail.read(detail.standout(fine_map.detail, self.share), self.centre[None] / fine_map.size)
        fits = overlap(self.itself.box(self.sides), fine_map.boxes)
        self.region_fit = 0.0 if self.is_piece else float(fits.max())
        """The overlap of the mark's box with that of its picture's best region."""
        is_region = ramp(self.region_fit, *IS_REGION)
        narrow = min(self.sides.max() / (_SLENDER * (1 + is_region)), _NARROW * fine_map.span)
        self.is_slender = bool(self.sides.min() < narrow)
        """Whether it may be one of a row of like things."""
        self.bright = fine_map.bright[fits.argmax()]
        self._notable = ramp(self.share, *_SMALL) * ramp(self._own, 0, _CLEAR)
        self.standout = self._notable * (1 - is_region)
        """From 0 to 1: how far it is a small irregularity, with no shape of its own."""
        self._traits = detail.traits(fine_map.grey, fine_map.detail, self.centre)
        self._priors: WeakKeyDictionary[FineMap, NDArray[np.float32] | None] = WeakKeyDictionary()

    def window(self, frame: Frame) -> Window:
        radii = np.maximum(self.sides / 2 + frame.margin * span(self.sides), frame.least * self.fine_map.span)
        return Window(self.fine_map, self.centre, radii)

    def detail_prior(self, details: NDArray[np.int8]) -> NDArray[np.float32] | None:
        """A prior for each cell of another picture: zero where it stands out as much as the mark."""
        weight = STANDOUT * self.standout + _NOTABLE * self._notable
        return weight * (detail.standout(details, self.share) - self._own) if weight else None

    def fine_prior(self, fine_map: FineMap) -> NDArray[np.float32] | None:
        """The same for a fine map, worked out once."""
        if fine_map not in self._priors:
            self._priors[fine_map] = self.detail_prior(fine_map.detail)
        return self._priors[fine_map]

    def irregularity(self, fine_map: FineMap, point: Floats) -> float:
        """A prior for a point of another picture: high if it is an irregularity of the mark's kind."""
        if (prior := self.fine_prior(fine_map)) is None:
            return 0.0
        there = float(detail.read(prior, point[None] / fine_map.size)[0])
        if not self.standout:
            return there
        amount, edges, order = detail.traits(fine_map.grey, fine_map.detail, point) - self._traits
        unlike = _DOUBT + _AMOUNT * abs(amount) + _EDGES * edges - _ORDER * order
        return there - self.standout * float(unlike)


def is_piece(box: Floats) -> bool:
    return bool((box[2:] - box[:2]).prod() >= PIECE)


def judge(likeness: Score, prior: Score | float) -> Score:
    """A prior settles what appearance leaves open, so it cannot move a perfect match or make one."""
    room = np.maximum(1 - likeness, _LEAST_ROOM)
    moved = np.minimum(1, room / _FADING) * prior
    return likeness + np.minimum(moved, room * np.tanh(moved / room).clip(0))
