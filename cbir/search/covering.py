"""The stored regions that a mask covers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag

_COVERED = 0.8
"""A mask covers the regions of which at least this share lies in it."""


def covered(regions: "hrag.Regions", mask: NDArray[Any]) -> dict[int, float]:
    """The outermost regions that it covers or, if there are none, the one most like it; the largest first.

    Each number comes with the share of that region which lies in the mask. The mask may hold shares of pixels.
    """
    common = regions.sums(mask)
    numbers, passed = [], 0
    for number in np.flatnonzero(common >= _COVERED * regions.area).tolist():
        if number >= passed:
            numbers.append(number)
            passed = regions.end[number]
    numbers = numbers or [int(np.argmax(common / (regions.area + mask.sum() - common)))]
    return {n: min(1.0, float(common[n] / regions.area[n])) for n in sorted(numbers, key=lambda n: -regions.area[n])}
