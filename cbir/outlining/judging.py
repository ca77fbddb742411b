"""Whether a scan is of the examples' kind, and how good an outline is likely to be.

The weights are those of two logistic regressions. docs/outlining.md says what they were fitted to.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cbir.outlining.kinds import Kind

_LEAST = {True: 0.0, False: -2.0}  # Volumes correlate less than pictures do, by chance as well as by right.
_LEEWAY = 3.0  # How far a scan may fall below what the examples make of each other.
_SHARES, _MOST_MERITS = (0.1, 0.25), (0.45, 0.58)  # Something small matches well in any kind of scan.
_USUAL_LUCK, _PLAIN = 0.5, 1.3  # So does a plain shape, and it shows that by matching elsewhere in its own examples.
_RESIZED, _USUAL_SIZES = 8.0, 0.4  # The cost of each factor of e in a volume's sides, beyond the usual.
_BARELY = 1.0  # The log-odds that a scan which is only just admitted is of the right kind.


class Gate:
    """`merit` is that of the examples on each other, and `luck` their best fit in a wrong place.

    `share` is the structures' side over the scan's.
    """

    def __init__(self, kinds: Sequence[Kind], merit: float, share: float, luck: float, flat: bool) -> None:
        self.kinds, self._most = list(kinds), float(np.interp(share, _SHARES, _MOST_MERITS))
        self._least, self._discount = _LEAST[flat], _PLAIN * max(luck - _USUAL_LUCK, 0)
        if len(kinds) > 2:
            own = [self._likeness(kind, [*kinds[:n], *kinds[n + 1 :]], merit, merit) for n, kind in enumerate(kinds)]
            self._least = min(self._least, float(np.median(own)) - _LEEWAY)

    def chance(self, kind: Kind, merit: float = 1, agreement: float = 1) -> float:
        """That a scan is of the examples' kind, or 0 if it is refused. What is not known yet is taken at its best."""
        margin = self._likeness(kind, self.kinds, merit, agreement) - self._least
        return float(expit(margin + _BARELY)) if margin > 0 else 0

    def _likeness(self, kind: Kind, others: Sequence[Kind], merit: float, agreement: float) -> float:
        """Among more examples, one is like any scan by chance."""
        patterns, tones, layout, size = np.min([kind.distances(other) for other in others], 0)
        merit, agreement = (min(fit - self._discount, self._most) for fit in (merit, agreement))
        odds = 18.5 * merit + 21.6 * agreement - np.log(len(others)) - 16.7
        odds -= 3.9 * np.log(patterns + 1e-3) + 0.5 * np.log(tones + 0.02) + 8.85 * layout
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
