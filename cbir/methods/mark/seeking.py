"""One example's two readings, with its surroundings and alone, on one scale, and what chance gives on that scale."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.contract import Chance, Example
from cbir.methods.mark.alone import Alone
from cbir.methods.mark.copies import Tracker
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.finder import Finder
from cbir.methods.mark.geometry import UPRIGHT, Floats, Placement

# A chance level is a base, plus gains times the mark's luck among strangers, up to a limit.
_BASE, _GAINS, _LIMIT = 0.165, (0.24, 0.36), 0.9
_BASE_ALONE, _GAIN_ALONE, _LIMIT_ALONE = 0.43, 0.9, 0.92
_IRREGULAR, _SLENDER = -0.04, 0.07  # Added for marks of these kinds.
_BY_SIZE, _LARGEST = 0.235, 0.6  # Added for a mark's share of its picture, up to a limit: whole pictures are alike.
_SHAPELESS = 1.5  # Alone, the misfit of an irregularity counts this much more.
_SPREAD = 0.025
_POOLING = 0.22  # The share by which the level falls for the mean of many examples, whose luck differs,
_SHAPELESS_POOLING = 0.18  # and further if they are irregularities, of which no two are alike.
_AT_BOX = 0.5  # A fit that overlaps the box that it was tried at by less counts for less.
_SAME_BOX, _ELSEWHERE = 0.9, 0.3
_SURE = 0.9  # A copy that scores more needs no second reading.
_PROMISING = 0.45  # The share of the way from luck to 1 that a rough fit must have come to be finished.
_TWINS = 4  # The places of its own picture where a twin is sought.


class Seeker:
    def __init__(self, example: Example) -> None:
        self.features, self.marked_box = example.features, box_of(example)
        self.finder = Finder(self.features.column("coarse_map"), self.features.blob("fine_map"), self.marked_box)
        self.marked = self.finder.marked
        self.alone, self._tracker = Alone(self.marked), Tracker(self.marked)

    @cached_property
    def level(self) -> float:
        """The score that is as likely to be chance as not."""
        kind = _IRREGULAR * self.marked.standout + _SLENDER * self.marked.is_slender
        kind += _BY_SIZE * min(self.marked.share, _LARGEST)
        return min(_BASE + float(np.dot(_GAINS, self.finder.luck)) + kind, _LIMIT)

    @cached_property
    def has_twin(self) -> bool:
        """Whether its own picture holds the mark a second time, so that its place must tell them apart."""
        own = self.marked.fine_map
        starts = self.alone.scan(self.features.column("coarse_map"), _TWINS)
        fits = (self.likeness_at(own, start) for start in starts)
        return any(fit and overlap(self.marked_box, self.box(fit, own)) < _ELSEWHERE for fit in fits)

    def conviction(self, fine_map: FineMap, fit: Placement) -> float:
        """How far a fit with surroundings is above luck, plus how far the mark alone is in that place."""
        return fit.score - sum(self.finder.luck) / 2 + self.alone.roughly(fine_map, fit).score - self.alone.rough_luck

    def copy_at(self, fine_map: FineMap, start: Placement) -> Placement | None:
        """The exact copy of the mark that lies there, if one does."""
        fit = self._tracker.follow(fine_map, start)
        return fit._replace(score=self.level + fit.score * (1 - self.level)) if fit.score > 0 else None

    def likeness_at(self, fine_map: FineMap, start: Placement) -> Placement | None:
        """The fit of the mark alone there, if it is better than chance."""
        rough = self.alone.roughly(fine_map, start)
        if rough.score < self.alone.rough_luck + _PROMISING * (1 - self.alone.rough_luck):
            return None
        fit = self.fit_alone(fine_map, rough)
        return fit if fit.score > self.level else None

    def found_at(self, fine_map: FineMap, start: Placement) -> Placement | None:
        """The better of those two."""
        copy = self.copy_at(fine_map, start)
        if copy and copy.score > _SURE:
            return copy
        fits = [fit for fit in (copy, self.likeness_at(fine_map, copy or start)) if fit]
        return best_of(fits) if fits else None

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
            best = best_of(list(rough))
            fits += filter(None, [self.fit_alone(fine_map, best), self.copy_at(fine_map, best)])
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
    pooling = _POOLING + _SHAPELESS_POOLING * sum(seeker.marked.standout for seeker in seekers) / len(seekers)
    return Chance(level * (1 - pooling * (1 - 1 / len(seekers))), _SPREAD)


def best_of(fits: Sequence[Placement]) -> Placement:
    return max(fits, key=lambda fit: fit.score)


def box_of(example: Example) -> Floats:
    assert example.mark is not None
    return np.array(example.mark.box, float)
