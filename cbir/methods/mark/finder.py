"""One marked structure, made ready to be found in other pictures."""

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.mark import detail
from cbir.methods.mark.description import CoarseMap, FineMap
from cbir.methods.mark.geometry import Floats, Placement
from cbir.methods.mark.marked import Marked, judge
from cbir.methods.mark.refining import Refiner
from cbir.methods.mark.scanning import PIECE_POSES, POSES, Scanner
from cbir.methods.mark.snapping import Snapper

STARTS = 2
"""The places in each picture that are looked at closely."""


class Finder:
    def __init__(self, coarse_map: NDArray[np.int8], fine_map: bytes, box: Floats) -> None:
        """The query's record, and the mark's box as fractions."""
        self.marked = marked = Marked(FineMap(fine_map), box)
        self._snapper = Snapper(marked)
        if marked.is_piece:
            self._scanners = [Scanner(marked, poses) for poses in PIECE_POSES]
            self._refiners = [
                Refiner(marked.window(0.1, 0), 1.04, 0, 7),
                Refiner(marked.window(0.1, 0), 1.015, 0, 15),
            ]
        else:
            self._scanners = [Scanner(marked, POSES)]
            self._scanners[0].distrust_twins(CoarseMap.unpack(coarse_map))
            self._refiners = [
                Refiner(marked.window(1, 0.18)),
                Refiner(marked.window(0.3, 0.075)),
            ]

    def scan(self, coarse_map: NDArray[np.int8], near: Floats | None = None) -> list[Placement]:
        """A few rough placements in a picture, best first: anywhere, or next to a point."""
        picture = CoarseMap.unpack(coarse_map)
        starts = [start for scanner in self._scanners for start in scanner.scan(picture, STARTS, near)]
        return sorted(starts, key=lambda start: -start.score)[:STARTS]

    def refine(self, fine_map: FineMap, starts: list[Placement]) -> Placement:
        """Fit each start with its surroundings, the best of them again with little but the mark, and snap that."""
        detail_prior = self.marked.detail_prior(fine_map.detail)

        def judged(placement: Placement, likeness: float) -> float:
            there = float(detail.read(detail_prior, placement.centre[None] / fine_map.size)[0])
            return judge(likeness, placement.prior + there)

        wide, close = self._refiners
        rough = max(
            (wide.step(fine_map, start, detail_prior) for start in starts), key=lambda each: judged(each, each.score)
        )
        fine = self._snapper.snap(fine_map, close.step(fine_map, rough, detail_prior))
        return fine._replace(score=judged(fine, (rough.score + fine.score) / 2))

    def refine_at(self, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> Placement:
        """The placement that fits best when started from a box, given as fractions."""
        pixels = box * np.tile(fine_map.size, 2)
        rough = self.scan(coarse_map, near=(pixels[:2] + pixels[2:]) / 2)[0]
        return self.refine(fine_map, [rough.fitted(self.marked.sides, pixels)])

    def recover(self, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> Placement:
        """The placement behind a result's box. If another example found that box, the best that has it."""
        placement = self.refine(fine_map, self.scan(coarse_map))
        if overlap(box, self.box(placement, fine_map)) > 0.9:
            return placement
        return self.refine_at(coarse_map, fine_map, box).fitted(self.marked.sides, box * np.tile(fine_map.size, 2))

    def box(self, placement: Placement, fine_map: FineMap) -> Floats:
        """A placement's box as fractions. It lies on the picture and covers at least a pixel."""
        start, end = placement.box(self.marked.sides).reshape(2, 2)
        start = start.clip(0, fine_map.size - 1)
        return (np.array([start, end.clip(start + 1, fine_map.size)]) / fine_map.size).ravel()
