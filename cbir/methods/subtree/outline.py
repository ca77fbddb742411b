"""Where a marked subtree lies in a result."""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Example
from cbir.methods.subtree.ranking import explain


def outline(query: Example, found: Example) -> NDArray[np.bool_]:
    """The regions of the result that matched."""
    regions = found.features.regions
    mask = np.zeros(regions.shape, bool)
    for pair in explain(query, found):
        if pair.region is not None:
            mask |= regions.mask(pair.region)
    return mask
