"""Means over queries, with intervals that allow for the likeness of one patient's images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is None where all queries are of one group."""

    value: float
    low: float | None
    high: float | None

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f}-{self.high:.3f})")


def estimate(values: NDArray[np.floating], groups: NDArray[np.integer]) -> list[Estimate]:
    """The mean of each column over its rows, by a percentile bootstrap that draws whole groups."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = values.mean(axis=0).tolist()
    if len(sizes) < 2:
        return [Estimate(mean, None, None) for mean in means]
    sums = np.column_stack([np.bincount(group, column) for column in values.T])
    random = np.random.default_rng(0)
    resampled = []
    for _ in range(RESAMPLES // 100):
        drawn = random.integers(len(sizes), size=(100, len(sizes)))
        resampled.append(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1, keepdims=True))
    lows, highs = np.percentile(np.vstack(resampled), [2.5, 97.5], axis=0).tolist()
    return [Estimate(*figures) for figures in zip(means, lows, highs, strict=True)]
