"""One marked structure, made ready to be found in other pictures."""

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.mark import detail
from cbir.methods.mark.geometry import Floats, Placement
from cbir.methods.mark.record import Places, Sketch
from cbir.methods.mark.refining import Refiner
from cbir.methods.mark.scanning import PIECE_POSES, POSES, Scanner
from cbir.methods.mark.snapping import Snapper
from cbir.methods.mark.subject import Subject, judge

STARTS = 2
"""The places in each picture that are looked at closely."""


class Finder:
    def __init__(self, places: NDArray[np.int8], sketch: bytes, box: Floats) -> None:
        """The query's record, and the mark's box as fractions."""
        self.subject = subject = Subject(Sketch(sketch), box)
        self._snapper = Snapper(subject)
        if subject.is_piece:
            self._scanners = [Scanner(subject, poses) for poses in PIECE_POSES]
            self._refiners = [
                Refiner(subject.window(0.1, 0), 1.04, 0, 7),
                Refiner(subject.window(0.1, 0), 1.015, 0, 15),
            ]
        else:
            self._scanners = [Scanner(subject, POSES)]
            self._scanners[0].distrust_twins(Places.unpack(places))
            self._refiners = [
                Refiner(subject.window(1, 0.18)),
                Refiner(subject.window(0.3, 0.075)),
            ]

    def scan(self, places: NDArray[np.int8], near: Floats | None = None) -> list[Placement]:
        """A few rough placements in a picture, best first: anywhere, or next to a point."""
        picture = Places.unpack(places)
        starts = [start for scanner in self._scanners for start in scanner.scan(picture, STARTS, near)]
        return sorted(starts, key=lambda start: -start.score)[:STARTS]

    def refine(self, sketch: Sketch, starts: list[Placement]) -> Placement:
        """Fit each start with its surroundings, the best of them again with little but the mark, and snap that."""
        appeal = self.subject.appeal(sketch.detail)

        def judged(placement: Placement, likeness: float) -> float:
            there = float(detail.read(appeal, placement.centre[None] / sketch.size)[0])
            return judge(likeness, placement.prior + there)

        wide, close = self._refiners
        rough = max((wide.step(sketch, start, appeal) for start in starts), key=lambda each: judged(each, each.score))
        fine = self._snapper.snap(sketch, close.step(sketch, rough, appeal))
        return fine._replace(score=judged(fine, (rough.score + fine.score) / 2))

    def refine_at(self, places: NDArray[np.int8], sketch: Sketch, box: Floats) -> Placement:
        """The placement that fits best when started from a box, given as fractions."""
        pixels = box * np.tile(sketch.size, 2)
        rough = self.scan(places, near=(pixels[:2] + pixels[2:]) / 2)[0]
        return self.refine(sketch, [rough.fitted(self.subject.sides, pixels)])

    def recover(self, places: NDArray[np.int8], sketch: Sketch, box: Floats) -> Placement:
        """The placement behind a result's box. If another example found that box, the best that has it."""
        placement = self.refine(sketch, self.scan(places))
        if overlap(box, self.box(placement, sketch)) > 0.9:
            return placement
        return self.refine_at(places, sketch, box).fitted(self.subject.sides, box * np.tile(sketch.size, 2))

    def box(self, placement: Placement, sketch: Sketch) -> Floats:
        """A placement's box as fractions. It lies on the picture and covers at least a pixel."""
        start, end = placement.box(self.subject.sides).reshape(2, 2)
        start = start.clip(0, sketch.size - 1)
        return (np.array([start, end.clip(start + 1, sketch.size)]) / sketch.size).ravel()
