"""Whether a scan is of the examples' kind, and how good an outline is likely to be.

The weights are those of two logistic regressions. docs/outlining.md says what they were fitted to.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cbir.outlining.kinds import Kind

_LEAST = {True: -0.3, False: -2.5}  # Volumes correlate less than pictures do, by chance as well as by right.
_LEEWAY = 3.0  # How far a scan may fall below what the examples make of each other.
_SHARES, _MOST_MERITS = (0.1, 0.25), (0.45, 0.58)  # Something small matches well in any kind of scan.
_RESIZED, _USUAL_SIZES = 8.0, 0.4  # The cost of each factor of e in a volume's sides, beyond the usual.
_ENOUGH = 5
_CROWD = 0.8  # Among more examples, one is like any scan by chance. For each factor of e in their number.
_LONE = 5.4  # What one example lacks in likeness to any scan, beside enough of them.


class Gate:
    """`merit` is that of the examples on each other, and `share` the structures' side over the scan's."""

    def __init__(self, kinds: Sequence[Kind], merit: float, share: float, flat: bool) -> None:
        self._kinds, self._most = kinds, float(np.interp(share, _SHARES, _MOST_MERITS))
        merit = min(merit, self._most)
        self._least = _LEAST[flat] - _LONE * max(len(kinds) ** -2 - _ENOUGH**-2, 0)
        self._least += _CROWD * max(np.log(len(kinds) / _ENOUGH), 0)
        if len(kinds) > 2:
            own = [_likeness(kind, [*kinds[:n], *kinds[n + 1 :]], merit) for n, kind in enumerate(kinds)]
            self._least = min(self._least, float(np.median(own)) - _LEEWAY)

    def admits(self, kind: Kind, merit: float = 1) -> bool:
        return _likeness(kind, self._kinds, min(merit, self._most)) > self._least


def _likeness(kind: Kind, others: Sequence[Kind], merit: float) -> float:
    patterns, tones, layout, size = np.min([kind.distances(other) for other in others], 0)
    odds = 19.0 * merit - 5.0 * np.log(patterns + 1e-3) - 0.76 * np.log(tones + 0.02) - 4.3 * layout - 14.3
    return odds - _RESIZED * max(size - _USUAL_SIZES, 0)


class Signs(NamedTuple):
    """What tells a good outline from a bad one."""

    sharp: float
    """The Dice coefficient of the network's chances with the outline."""
    steady: float
    """That of the outlines after the last two passes."""
    alike: float
    """How well the scan agrees with the bent examples, along the outline."""
    spotted: float
    """The mean of the spotter's chances inside it."""
    merit: float
    """That of the placement."""

    def confidence(self) -> float:
        sharp, steady = (np.log((share + 0.01) / (1.01 - share)) for share in (self.sharp, self.steady))
        return float(expit(np.dot((sharp, steady, *self[2:]), (0.75, 0.36, 4.3, 0.68, 1.55)) - 5.26))
