"""What the full tree and the pruned one have in common."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hrag import descriptors, grid, walks

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    import networkx


class Hierarchy(ABC):
    """Nested regions of an image. A region is a number, and each attribute is an array indexed by it."""

    parent: np.ndarray
    """Each region's father. The root is its own."""
    iteration: np.ndarray
    """The step that made each region. It exists from then until its father is made."""
    labels: np.ndarray
    """For each pixel, the smallest region that holds it."""

    @property
    @abstractmethod
    def upward(self) -> np.ndarray:
        """All regions, every son before his father."""

    def __len__(self) -> int:
        return len(self.parent)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} regions of {self.shape[1]}x{self.shape[0]} pixels>"

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of the image."""
        return self.labels.shape

    @property
    def root(self) -> int:
        """The region that is the whole image."""
        return int(self.upward[-1])

    @cached_property
    def area(self) -> np.ndarray:
        """The number of pixels of each region."""
        return self.moments[:, 0].copy()

    @cached_property
    def moments(self) -> np.ndarray:
        """Each region's exact sums of 1, x, y, xx, xy and yy, with x and y in half pixels from the image's centre."""
        return walks.accumulate(self.parent, self.upward, walks.label_moments(self._labels, len(self)))

    @cached_property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each region's number in a preorder, and the number after its last descendant's."""
        number, descendants = walks.preorder(self.parent, self.upward[::-1].copy())
        return number, number + descendants + 1

    @cached_property
    def boxes(self) -> np.ndarray:
        """Each region's left, top, right and bottom in pixels, right and bottom exclusive."""
        return walks.subtree_boxes(self.parent, self.upward, self._labels)

    @cached_property
    def depth(self) -> np.ndarray:
        """The number of ancestors of each region."""
        return walks.depths(self.parent, self.upward)

    @cached_property
    def perimeter(self) -> np.ndarray:
        """The number of pixel sides around each region, holes and the image's edge included."""
        pairs, lengths, common = self._contacts
        rim = np.concatenate([self.labels[0], self.labels[-1], self.labels[:, 0], self.labels[:, -1]])
        own = np.bincount(rim, minlength=len(self))
        # A border counts for the regions on either side of it, up to the one that holds both.
        for regions, sides in (pairs[:, 0], lengths), (pairs[:, 1], lengths), (common, -2 * lengths):
            np.add.at(own, regions, sides)
        return walks.accumulate(self.parent, self.upward, own[:, None])[:, 0]

    def father(self, region: int) -> int:
        """The region into which this one was merged."""
        return int(self.parent[self._checked(region)])

    def sons(self, region: int) -> np.ndarray:
        """The regions whose father this one is, in ascending order."""
        sons = np.flatnonzero(self.parent == self._checked(region))
        return sons[sons != region]

    def mask(self, region: int) -> np.ndarray:
        """The region's pixels, as a boolean image."""
        number, end = self.spans
        return ((number >= number[self._checked(region)]) & (number < end[region]))[self.labels]

    def neighbors(self, region: int) -> np.ndarray:
        """The regions that touch this one in some iteration in which both exist, in ascending order."""
        inside = self.mask(region)
        rim = np.zeros_like(inside)
        rim[1:] |= inside[:-1]
        rim[:-1] |= inside[1:]
        rim[:, 1:] |= inside[:, :-1]
        rim[:, :-1] |= inside[:, 1:]
        beside = (self.sums(rim & ~inside) > 0) & (self.sums(inside) == 0)
        end = self.iteration[self.parent]
        return np.flatnonzero(beside & (self.iteration < end[region]) & (end > self.iteration[region]))

    def neighbor_pairs(self) -> np.ndarray:
        """Every two neighbours once, as sorted rows of (lower, higher).

        A full tree has far more of these than it has regions: prune it first, or ask `neighbors` for one region.
        """
        pairs, _, common = self._contacts
        codes = np.array(walks.coexisting(self.parent, self.iteration, pairs, common), np.int64)
        return np.stack(np.divmod(np.unique(codes), len(self)), axis=1).astype(np.int32)

    def partition(self, *, count: int | None = None, iteration: int | None = None) -> np.ndarray:
        """Each pixel's region after an iteration, or after the first one that leaves at most `count` regions.

        In a pruned tree, a pixel whose smallest region is made later shows that region.
        """
        if (count is None) == (iteration is None):
            raise TypeError("give either count= or iteration=")
        if count is not None:
            if count < 1:
                raise ValueError(f"a partition has at least one region, so count cannot be {count}")
            iteration = int(np.argmax(self.counts <= count))
        if iteration is None or iteration < 0:
            raise ValueError(f"iterations are counted from 0, so iteration cannot be {iteration}")
        unmerged = self.iteration[self.parent] > iteration
        return walks.nearest_marked(self.parent, self.upward, unmerged)[self.labels]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of regions in the partition after each iteration, from 0 to the last."""
        shown = np.zeros(len(self), bool)
        shown[self.labels] = True
        steps = int(self.iteration[self.root]) + 1
        appear = np.bincount(np.where(shown, 0, self.iteration), minlength=steps)
        vanish = np.bincount(self.iteration[self.parent[self.upward[:-1]]], minlength=steps)
        return np.cumsum(appear - vanish)

    def sums(self, values: ArrayLike) -> np.ndarray:
        """Add up an array of (height, width) or (height, width, channels) over each region.

        Integers and booleans give exact int64 sums, and anything else float64.
        """
        values = np.asarray(values)
        if values.shape[:2] != self.shape or values.ndim > 3:
            raise ValueError(f"values need the image's shape {self.shape}, with channels last, not {values.shape}")
        exact = np.require(np.atleast_3d(values), np.int64 if values.dtype.kind in "biu" else np.float64, ["C", "W"])
        sums = walks.accumulate(self.parent, self.upward, walks.label_sums(self._labels, len(self), exact))
        return sums.reshape(len(self), *values.shape[2:])

    def describe(
        self, values: ArrayLike, extra: Mapping[str, Callable[[np.ndarray, np.ndarray], float]] | None = None
    ) -> dict[str, np.ndarray]:
        """The descriptors of every region: its geometry, and the statistics of `values` over its pixels.

        `extra` names descriptors of your own. Each is called for every region with its mask and the values, both
        cut to its box. On a full tree, `sums` is the fast way to any descriptor that adds up.
        """
        values = np.asarray(values)
        described = descriptors.geometry(self) | descriptors.statistics(self, values)
        return described | descriptors.custom(self, values, extra or {})

    def to_networkx(
        self, attributes: Mapping[str, ArrayLike] | None = None, neighbors: bool = False
    ) -> networkx.DiGraph:
        """A graph with an edge of `kind="son"` from each father to each son.

        Nodes have `iteration`, `area` and any `attributes`, such as those of `describe`. With `neighbors`, an edge of
        `kind="neighbor"` also leads from the lower to the higher of every two neighbours.
        """
        import networkx

        columns = {"iteration": self.iteration, "area": self.area, **(attributes or {})}
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        graph = networkx.DiGraph(height=self.shape[0], width=self.shape[1])
        graph.add_nodes_from((region, dict(zip(columns, row, strict=True))) for region, row in enumerate(rows))
        sons = self.upward[:-1]
        graph.add_edges_from(zip(self.parent[sons].tolist(), sons.tolist(), strict=True), kind="son")
        if neighbors:
            graph.add_edges_from(self.neighbor_pairs().tolist(), kind="neighbor")
        return graph

    @cached_property
    def _contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each two labels that touch, along how many pixel sides, and the smallest region that holds both."""
        pairs, borders = grid.contacts(self._labels, len(self), np.zeros(self.shape, np.int32))
        return pairs, borders[:, 0].copy(), walks.common_ancestors(self.parent, self.upward, self.area, pairs)

    @property
    def _labels(self) -> np.ndarray:
        """The labels in the one type for which the kernels are compiled."""
        return np.require(self.labels, np.int32, ["C", "W"])

    def _checked(self, region: int) -> int:
        if not 0 <= operator.index(region) < len(self):
            raise ValueError(f"there is no region {region}: they are numbered from 0 to {len(self) - 1}")
        return region
