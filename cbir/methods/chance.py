"""From a score to a confidence: how far it stands above what chance gives in an archive of this size."""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Chance

STRANGERS = 400
"""The number of unrelated images for which a `Chance` is stated."""
_FEWEST = 40
"""A smaller archive counts as this large. Far from their tail, chance scores no longer thin out evenly."""


def confidence(scores: NDArray[np.floating], chance: Chance, candidates: int) -> NDArray[np.float64]:
    """The odds against chance rise by e with each `spread`, and fall in step with the number of candidates."""
    log_odds = (np.asarray(scores, float) - chance.level) / chance.spread - np.log(max(candidates, _FEWEST) / STRANGERS)
    return (1 + np.tanh(log_odds / 2)) / 2
