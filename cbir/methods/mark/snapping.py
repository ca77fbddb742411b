"""If the mark is one of its picture's regions, a match should be one too, and its box should be that region's."""

from cbir.boxes import overlap
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.geometry import Placement, ramp
from cbir.methods.mark.marked import IS_REGION, Marked

WEIGHT = 0.2
"""What a placement loses when no region agrees with it, for a mark that clearly is a region."""
PULL = 0.6
"""The most that a box moves towards a region's, as a share of the way."""
_FOR_SMALL = 0.12  # Added to the weight for a small mark. A large structure is less often one region.
_LENIENCE = 0.25  # Added to a small mark's overlap with its region, which a few pixels can spoil.

# Each pair is the value at which something does not hold at all, and that at which it fully does.
_SMALL = 0.35, 0.25  # The mark's share of its picture's span.
_AGREES = 0.4, 0.6  # A placement's overlap with its best region.
_INEXACT = 0.97, 0.9  # A placement's likeness.


class Snapper:
    def __init__(self, marked: Marked) -> None:
        self._sides, self._bright = marked.sides, marked.bright
        small = ramp(marked.share, *_SMALL) * (1 - marked.standout) * (not marked.is_slender)
        self._trust = ramp(marked.region_fit + _LENIENCE * small, *IS_REGION)
        self._weight = self._trust * (WEIGHT + _FOR_SMALL * small)

    def snap(self, fine_map: FineMap, placement: Placement) -> Placement:
        """Pull a placement towards the region that agrees best with it and is bright, or dark, as the mark is."""
        if not self._trust:
            return placement
        box = placement.box(self._sides)
        fits = overlap(box, fine_map.boxes) * (fine_map.bright == self._bright)
        best = fits.argmax()
        # A match that is nearly exact knows its box better than any region does.
        pull = PULL * self._trust * ramp(fits[best], *_AGREES) * ramp(placement.score, *_INEXACT)
        moved = placement.fitted(self._sides, box + pull * (fine_map.boxes[best] - box))
        return moved._replace(prior=placement.prior - self._weight * (1 - float(fits[best])))
