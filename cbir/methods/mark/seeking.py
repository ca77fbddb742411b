"""One example's two readings, with its surroundings and alone, on one scale, and what chance gives on that scale."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.contract import Chance, Example
from cbir.methods.mark.alone import Alone
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.finder import Finder
from cbir.methods.mark.geometry import UPRIGHT, Floats, Placement

# A chance level is a base, plus gains times the mark's luck among strangers, up to a limit.
_BASE, _GAINS, _LIMIT = 0.225, (0.26, 0.45), 0.9
_BASE_ALONE, _GAIN_ALONE, _LIMIT_ALONE = 0.43, 0.9, 0.92
_IRREGULAR, _SLENDER = -0.07, -0.02  # Added for marks of these kinds.
_SHAPELESS = 1.5  # Alone, the misfit of an irregularity counts this much more.
_SPREAD = 0.025
_POOLING = 0.2  # The share by which the level falls for the mean of many examples, whose luck differs.
_AT_BOX = 0.5  # A fit that overlaps the box that it was tried at by less counts for less.
_SAME_BOX, _ELSEWHERE = 0.9, 0.3
_COPY = 0.86  # The likeness of a very copy.
_TWINS = 4  # The places of its own picture where a twin is sought.


class Seeker:
    def __init__(self, example: Example) -> None:
        self.features, self.marked_box = example.features, box_of(example)
        self.finder = Finder(self.features.column("coarse_map"), self.features.blob("fine_map"), self.marked_box)
        self.marked = self.finder.marked
        self.alone = Alone(self.marked)

    @cached_property
    def level(self) -> float:
        """The score that is as likely to be chance as not."""
        kind = _IRREGULAR * self.marked.standout + _SLENDER * self.marked.is_slender
        return min(_BASE + float(np.dot(_GAINS, self.finder.luck)) + kind, _LIMIT)

    @cached_property
    def has_twin(self) -> bool:
        """Whether its own picture holds the mark a second time, so that its place must tell them apart."""
        own = self.marked.fine_map
        starts = self.alone.scan(self.features.column("coarse_map"), _TWINS)
        fits = (self.fit_alone(own, self.alone.roughly(own, start)) for start in starts)
        return any(fit.score > self.level and overlap(self.marked_box, self.box(fit, own)) < _ELSEWHERE for fit in fits)

    def conviction(self, fine_map: FineMap, fit: Placement) -> float:
        """How far a fit with surroundings is above luck, plus how far the mark alone is in that place.

        Anatomy differs between patients, so a very copy of the mark speaks against it.
        """
        likeness = self.alone.roughly(fine_map, fit).score
        return (fit.score - sum(self.finder.luck) / 2 + likeness - self.alone.rough_luck) * (likeness < _COPY)

    def fit_alone(self, fine_map: FineMap, rough: Placement) -> Placement:
        """Finish a fit of the mark alone. Its score lies as far from chance towards 1 as its likeness does."""
        fit = self.alone.closely(fine_map, rough)
        misfit = (1 - fit.score) / (1 - min(_BASE_ALONE + _GAIN_ALONE * self.alone.luck, _LIMIT_ALONE))
        return fit._replace(score=1 - misfit * (1 + _SHAPELESS * self.marked.standout) * (1 - self.level))

    def fit_at(
        self, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats, alone: bool = True, slack: float = _AT_BOX
    ) -> Placement:
        """The better reading at a box, given as fractions. It counts for less if it has to leave the box to fit."""
        fits, pixels = [self.finder.refine_at(coarse_map, fine_map, box)], box * np.tile(fine_map.size, 2)
        if alone and not self.marked.is_piece:
            starts = Placement(0, UPRIGHT, pixels[:2]), *self.alone.scan(coarse_map, 1, (pixels[:2] + pixels[2:]) / 2)
            rough = (self.alone.roughly(fine_map, start.fitted(self.marked.sides, pixels)) for start in starts)
            fits.append(self.fit_alone(fine_map, best_of(list(rough))))
        shares = (min(1, float(overlap(box, self.box(fit, fine_map))) / slack) for fit in fits)
        return best_of([fit._replace(score=fit.score * share) for fit, share in zip(fits, shares, strict=True)])

    def recover(self, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> Placement:
        """The placement behind a result's box. If it was found in another way, the best that has that box."""
        fit = self.finder.closely(fine_map, self.finder.roughly(fine_map, self.finder.scan(coarse_map))[1])
        if overlap(box, self.box(fit, fine_map)) > _SAME_BOX:
            return fit
        return self.fit_at(coarse_map, fine_map, box).fitted(self.marked.sides, box * np.tile(fine_map.size, 2))

    def is_itself(self, blob: bytes, box: Floats) -> bool:
        return blob == self.features.blob("fine_map") and bool(overlap(self.marked_box, box) > _SAME_BOX)

    def box(self, placement: Placement, fine_map: FineMap) -> Floats:
        """A placement's box as fractions. It lies on the picture and covers at least a pixel."""
        start, end = placement.box(self.marked.sides).reshape(2, 2)
        start = start.clip(0, fine_map.size - 1)
        return (np.array([start, end.clip(start + 1, fine_map.size)]) / fine_map.size).ravel()


def chance_of(seekers: Sequence[Seeker]) -> Chance:
    """For the mean score of these examples."""
    level = sum(seeker.level for seeker in seekers) / len(seekers)
    return Chance(level * (1 - _POOLING * (1 - 1 / len(seekers))), _SPREAD)


def best_of(fits: Sequence[Placement]) -> Placement:
    return max(fits, key=lambda fit: fit.score)


def box_of(example: Example) -> Floats:
    assert example.mark is not None
    return np.array(example.mark.box, float)
