"""The mark by itself, wherever it lies and whatever lies around it: an implant, a marker, a lesion."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.description import CoarseMap, FineMap
from cbir.methods.mark.geometry import Floats, Placement
from cbir.methods.mark.marked import Frame, Marked
from cbir.methods.mark.refining import Refiner, Step
from cbir.methods.mark.scanning import POSES, Scanner

_INSIDE = Frame(-0.04, 0.03)
_ROUGH, _CLOSE = Step(_INSIDE, 4.5, 1.18, 12, stiffness=0.2), Step(_INSIDE, 7, 1.06, 4, shift=1)


class Alone:
    """Scores here are plain likenesses."""

    def __init__(self, marked: Marked) -> None:
        self._marked = marked

    @cached_property
    def luck(self) -> float:
        """The likeness that unrelated pictures give this mark."""
        return self._close.luck()

    def scan(self, coarse_map: NDArray[np.int8], count: int, near: Floats | None = None) -> list[Placement]:
        """Rough placements in a picture, best first: anywhere, or next to a point."""
        return self._scanner.scan(CoarseMap.unpack(coarse_map), count, near)

    def roughly(self, fine_map: FineMap, start: Placement) -> Placement:
        return self._rough.step(fine_map, start._replace(prior=0.0))

    def closely(self, fine_map: FineMap, rough: Placement) -> Placement:
        for refiner in self._rough, self._close, self._close:
            rough = refiner.step(fine_map, rough)
        return rough

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self._marked, POSES, alone=True)

    @cached_property
    def _rough(self) -> Refiner:
        return Refiner(self._marked, _ROUGH)

    @cached_property
    def rough_luck(self) -> float:
        return self._rough.luck()

    @cached_property
    def _close(self) -> Refiner:
        return Refiner(self._marked, _CLOSE)
