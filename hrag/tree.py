"""The full hierarchy of an image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hrag import merging
from hrag.hierarchy import Hierarchy
from hrag.regions import Regions, prune, strongest


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Hierarchy):
    """Every region that merging made: the pixels first, row by row, then each father after his sons."""

    parent: np.ndarray
    iteration: np.ndarray
    labels: np.ndarray
    features: np.ndarray

    @cached_property
    def upward(self) -> np.ndarray:
        return np.arange(len(self), dtype=np.int32)

    @cached_property
    def strength(self) -> np.ndarray:
        """The squared error that is saved by telling each region from the rest of its father."""
        sums, area = self.sums(self.features), self.area
        whole = area[self.parent]
        excess = (sums / area[:, None] - sums[self.parent] / whole[:, None]) ** 2
        return excess.sum(axis=1) * area * whole / np.maximum(whole - area, 1)

    def strongest(self, count: int) -> tuple[Regions, np.ndarray]:
        """The root and the strongest regions, at most `count` in all, and their numbers here."""
        return prune(self, strongest(self.strength, self.root, count), self.strength)


def build(pixels: np.ndarray, criterion: str = "mean") -> Tree:
    """Merge the pixels of an image into a hierarchy of regions."""
    features = np.ascontiguousarray(np.atleast_3d(pixels), np.int32)
    parent, iteration = merging.merge(features, criterion == "ward")
    labels = np.arange(features[..., 0].size, dtype=np.int32).reshape(features.shape[:2])
    return Tree(parent, iteration, labels, features)


def anatomy(grey: np.ndarray, count: int = 256) -> Regions:
    """At most `count` regions of an 8-bit picture, by the configuration that archives use."""
    return build(grey, criterion="ward").strongest(count)[0]
