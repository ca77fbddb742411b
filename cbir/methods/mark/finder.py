"""One marked structure, made ready to be found in other pictures: with its surroundings, or alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.description import CoarseMap, FineMap
from cbir.methods.mark.geometry import UPRIGHT, Floats, Placement, ramp
from cbir.methods.mark.marked import AROUND_PIECE, Frame, Marked, judge
from cbir.methods.mark.refining import Refiner, Step
from cbir.methods.mark.scanning import PIECE_POSES, POSES, Scanner
from cbir.methods.mark.snapping import Snapper

STARTS = 2
"""The places in each picture that are looked at closely."""
_BEHIND = 0.2  # A start that trails the best by more is passed over.

_AMBIGUOUS = 0.36, 0.5  # Between these lucks, likeness says less and less, and irregularity more and more.

_USUAL = Step(Frame(1, 0.18)), Step(Frame(0.3, 0.075))
_FOR_PIECE = Step(AROUND_PIECE, 7, 1.04, 0), Step(AROUND_PIECE, 15, 1.015, 0)
_FOR_SLENDER = (
    _USUAL[0],
    Step(Frame(1, 0.15), 10, 1.08, 0, stiffness=2, drag=0.004, slender=True),
    Step(Frame(0.3, 0.06), 8, 1.1, 5, shift=1, stiffness=2, drag=0.004, slender=True),
)
_IN_STEP = 0.1  # A slender mark that moved less than this share of the picture may have slipped to a neighbour.
_STAYED, _STRAYED = 0.06, 1.5  # What it gains in the very same place, and the move in its own sides that ends the gain.


class Finder:
    """Finds the mark where its surroundings and its place agree too, as they do for anatomy."""

    def __init__(self, coarse_map: NDArray[np.int8], fine_map: bytes, box: Floats) -> None:
        """The query's record, and the mark's box as fractions."""
        self.marked = marked = Marked(FineMap(fine_map), box)
        self._snapper = Snapper(marked)
        self._scanners = [Scanner(marked, poses) for poses in (PIECE_POSES if marked.is_piece else [POSES])]
        if not marked.is_piece:
            self._scanners[0].distrust_twins(CoarseMap.unpack(coarse_map))
        steps = _FOR_PIECE if marked.is_piece else _FOR_SLENDER if marked.is_slender else _USUAL
        self._wide, *self._closer = (Refiner(marked, step) for step in steps)
        self.luck = self._wide.luck(), self._closer[-1].luck()
        """The likeness that unrelated pictures give the widest fit, and the closest."""
        marked.standout *= ramp(sum(self.luck) / 2, *_AMBIGUOUS)

    def scan(self, coarse_map: NDArray[np.int8], near: Floats | None = None) -> list[Placement]:
        """A few rough placements in a picture, best first: anywhere, or next to a point."""
        picture = CoarseMap.unpack(coarse_map)
        starts = [start for scanner in self._scanners for start in scanner.scan(picture, STARTS, near)]
        return sorted(starts, key=lambda start: -start.score)[:STARTS]

    def roughly(self, fine_map: FineMap, starts: Sequence[Placement]) -> tuple[float, Placement]:
        """Fit the starts with wide surroundings. Gives the promise of the best fit, and that fit."""
        prior = self.marked.fine_prior(fine_map)
        fits = (self._wide.step(fine_map, each, prior) for each in starts if each.score >= starts[0].score - _BEHIND)
        judged = ((judge(fit.score, self._prior(fine_map, fit)), fit) for fit in fits)
        return max(judged, key=lambda pair: pair[0])

    def closely(self, fine_map: FineMap, rough: Placement) -> Placement:
        """Fit again with less and less of the surroundings, snap, and score."""
        marked, fits = self.marked, [self._held_back(fine_map, rough)]
        prior = marked.fine_prior(fine_map)
        for refiner in self._closer:
            fits.append(refiner.step(fine_map, fits[-1], prior))
        fine = self._snapper.snap(fine_map, fits[-1])
        likeness = sum(fit.score for fit in fits) / len(fits)
        return fine._replace(score=judge(likeness, self._prior(fine_map, fine)))

    def refine_at(self, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> Placement:
        """The placement that fits best when started from a box, given as fractions."""
        pixels = box * np.tile(fine_map.size, 2)
        start = self.scan(coarse_map, near=(pixels[:2] + pixels[2:]) / 2)[0].fitted(self.marked.sides, pixels)
        return self.closely(fine_map, self.roughly(fine_map, [start])[1])

    def _prior(self, fine_map: FineMap, fit: Placement) -> float:
        marked = self.marked
        prior = fit.prior + marked.irregularity(fine_map, fit.centre)
        if marked.is_slender:
            move = np.hypot(*(self._move(fine_map, fit) * marked.fine_map.size / marked.sides))
            prior += _STAYED * max(1 - move / _STRAYED, 0)
        return prior

    def _held_back(self, fine_map: FineMap, rough: Placement) -> Placement:
        """A wide fit cannot tell a slender thing from the next in its row, so the mark's own place has half the say."""
        if not self.marked.is_slender:
            return rough
        across = self._move(fine_map, rough) * (self.marked.sides == self.marked.sides.min())
        if np.abs(across).max() > _IN_STEP or rough.linear.diagonal().min() <= abs(rough.linear[0, 1]):
            return rough
        linear = (rough.linear + UPRIGHT * fine_map.span / self.marked.fine_map.span) / 2
        return rough._replace(linear=linear, centre=rough.centre - across * fine_map.size / 2)

    def _move(self, fine_map: FineMap, placement: Placement) -> Floats:
        """From the mark's place, in fractions of the picture."""
        return placement.centre / fine_map.size - self.marked.centre / self.marked.fine_map.size
