"""The full hierarchy of an image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hrag.grid import Spacing
from hrag.regions import Hierarchy


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Hierarchy):
    """Every region that merging made: first the leaves (pixels row by row, or basins), and a father after his sons."""

    parent: np.ndarray
    iteration: np.ndarray
    labels: np.ndarray
    features: np.ndarray
    """The integers that were merged, with channels on the last axis. Each counts up from its least value."""
    unit: float
    """What a step of 1 in `features` is in their own units."""
    spacing: Spacing | None = None

    @cached_property
    def upward(self) -> np.ndarray:
        return np.arange(len(self), dtype=np.int32)

    @cached_property
    def strength(self) -> np.ndarray:  # type: ignore[override]
        """The squared error of `features` that is saved by telling each region from the rest of its father."""
        area, sums = self.area[:, None], self.sums(self.features)
        whole = area[self.parent]
        gaps = (sums * whole - sums[self.parent] * area).astype(np.float64)
        # Sorted, since a turn swaps channels that hold positions.
        return np.sort(gaps * gaps / area / whole / np.maximum(whole - area, 1), axis=1).sum(axis=1)
