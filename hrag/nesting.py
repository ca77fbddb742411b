"""Nested regions: their relatives, pixels and exact sums."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hrag import grid, walks
from hrag.grid import Spacing


class Nesting(ABC):
    """Nested regions of a picture or a volume. A region is a number, and each attribute is an array indexed by it.

    In a volume, read voxels for pixels. x runs along the last axis, y along the one before it, and z along the first.
    In the methods' examples, regions 0 to 5 are the pixels, 6 is the ones, 7 is the fives, and 8 is the root.
    """

    parent: np.ndarray
    """Each region's father. The root is its own."""
    iteration: np.ndarray
    """The step that made each region. It exists from then until its father is made."""
    labels: np.ndarray
    """For each pixel, the smallest region that holds it."""
    spacing: Spacing | None
    """The distance between a volume's voxels in mm, along each axis of `labels`. A picture has None."""

    @property
    @abstractmethod
    def upward(self) -> np.ndarray:
        """All regions, every son before his father."""

    def __len__(self) -> int:
        return len(self.parent)

    def __repr__(self) -> str:
        size = "x".join(map(str, self.shape[::-1]))
        return f"<{type(self).__name__}: {len(self)} regions of {size} {'voxels' if self.spacing else 'pixels'}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """The height and width of a picture, or the depth, height and width of a volume."""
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
        """Each region's exact sums of 1, x, y, xx, xy, yy (and z, xz, yz, zz), in half pixels from the centre."""
        sums = np.zeros((len(self), walks.VOLUME_MOMENTS if self.spacing else walks.PICTURE_MOMENTS), np.int64)
        walks.add_moments(self._labels.reshape(-1, *self.shape[-2:]), sums)
        return self._accumulated(sums)

    @cached_property
    def centroids(self) -> np.ndarray:
        """Each region's mean index along each axis of `labels`."""
        offsets = self.moments[:, walks.FIRST[: len(self.shape)][::-1]] / self.area[:, None]
        return (offsets + self.shape - 1) / 2

    @cached_property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each region's number in a preorder, and the number after its last descendant's."""
        number, descendants = walks.preorder(self.parent, self.upward[::-1].copy())
        return number, number + descendants + 1

    @cached_property
    def boxes(self) -> np.ndarray:
        """Each region's left, top (front), right, bottom (and back) in pixels, with the far sides exclusive."""
        return walks.boxes(self.parent, self.upward, self._labels)

    @cached_property
    def depth(self) -> np.ndarray:
        """The number of ancestors of each region."""
        return walks.depths(self.parent, self.upward)

    @cached_property
    def perimeter(self) -> np.ndarray:
        """The pixel sides round each region, holes and the image's edge included. In a volume, its faces in mm²."""
        pairs, lengths, common = self._contacts
        faces = grid.faces(self.spacing)
        own = np.zeros(len(self), np.int64)
        for axis, face in enumerate(faces):
            own += face * np.bincount(self.labels.take([0, -1], axis).ravel(), minlength=len(self))
        # A border counts for the regions on either side of it, up to the one that holds both.
        for regions, sides in (pairs[:, 0], lengths), (pairs[:, 1], lengths), (common, -2 * lengths):
            np.add.at(own, regions, sides)
        total = self._accumulated(own[:, None])[:, 0]
        return total * (max(grid.face_areas(self.spacing)) / faces.max()) if self.spacing else total

    def father(self, region: int) -> int:
        """The region into which this one was merged.

        Args:
            region: its number.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.father(0)
        6
        """
        return int(self.parent[self._checked(region)])

    def sons(self, region: int) -> np.ndarray:
        """The regions whose father this one is, in ascending order.

        Args:
            region: its number.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.sons(6).tolist()
        [0, 1, 3]
        """
        sons = np.flatnonzero(self.parent == self._checked(region))
        return sons[sons != region]

    def mask(self, region: int) -> np.ndarray:
        """The region's pixels, as a boolean image.

        Args:
            region: its number.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.mask(7).tolist()
        [[False, False, True], [False, False, True]]
        """
        return self._mask(self._checked(region))

    def overlaps(self, mask: ArrayLike) -> np.ndarray:
        """Each region's intersection over union with a mask.

        Args:
            mask: booleans of the image's shape.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.overlaps([[1, 1, 0], [1, 1, 0]])[6:].round(2).tolist()
        [0.75, 0.0, 0.67]
        """
        common = self.sums(np.asarray(mask, bool))
        return common / (self.area + common[self.root] - common)

    def neighbors(self, region: int) -> np.ndarray:
        """The regions that touch this one in some iteration in which both exist, in ascending order.

        Args:
            region: its number.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.neighbors(7).tolist()
        [4, 6]
        """
        from skimage.morphology import dilation

        inside = self.mask(region)
        beside = (self.sums(dilation(inside) & ~inside) > 0) & (self.sums(inside) == 0)
        end = self.iteration[self.parent]
        return np.flatnonzero(beside & (self.iteration < end[region]) & (end > self.iteration[region]))

    def neighbor_pairs(self) -> np.ndarray:
        """Every two neighbours once, as sorted rows of (lower, higher).

        A full tree has far more of these than it has regions: prune it first, or ask `neighbors` for one region.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.neighbor_pairs()[-3:].tolist()
        [[4, 6], [4, 7], [6, 7]]
        """
        pairs, _, common = self._contacts
        codes = walks.coexisting(self.parent, self.iteration, pairs, common)
        return np.stack(np.divmod(np.unique(codes), len(self)), axis=1).astype(np.int32)

    def partition(self, *, count: int | None = None, iteration: int | None = None) -> np.ndarray:
        """Each pixel's region after an iteration, or after the first one that leaves at most `count` regions.

        In a pruned tree, a pixel whose smallest region is made later shows that region.

        Args:
            count: the most regions wanted.
            iteration: or else the number of iterations, from 0.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.partition(count=3).tolist()
        [[6, 6, 7], [6, 4, 7]]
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
        """Add up an array over each region. Integers and booleans give exact int64 sums, and anything else float64.

        Args:
            values: an array of the image's shape, with any channels last.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.sums([[1, 1, 5], [1, 9, 5]])[6:].tolist()
        [3, 10, 22]
        """
        values, axes = np.asarray(values), len(self.shape)
        if values.shape[:axes] != self.shape or values.ndim > axes + 1:
            raise ValueError(f"values need the image's shape {self.shape}, with channels last, not {values.shape}")
        exact = np.require(values, np.int64 if values.dtype.kind in "biu" else np.float64, ["C", "W"])
        sums = np.zeros((len(self), math.prod(values.shape[axes:])), exact.dtype)
        walks.add_values(self._labels.reshape(-1), exact.reshape(self.labels.size, -1), sums)
        return self._accumulated(sums).reshape(len(self), *values.shape[axes:])

    def to_networkx(self, attributes: Mapping[str, ArrayLike] | None = None, neighbors: bool = False) -> Any:
        """A `networkx.DiGraph` with an edge of `kind="son"` from each father to each son.

        Args:
            attributes: what nodes get besides `iteration` and `area`, such as the result of `describe`.
            neighbors: also lead an edge of `kind="neighbor"` from the lower to the higher of every two neighbours.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> list(tree.to_networkx().successors(7))
        [2, 5]
        """
        import networkx

        columns = {"iteration": self.iteration, "area": self.area, **(attributes or {})}
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        graph = networkx.DiGraph(**dict(zip(("width", "height", "depth"), self.shape[::-1], strict=False)))
        graph.add_nodes_from((region, dict(zip(columns, row, strict=True))) for region, row in enumerate(rows))
        sons = self.upward[:-1]
        graph.add_edges_from(zip(self.parent[sons].tolist(), sons.tolist(), strict=True), kind="son")
        if neighbors:
            graph.add_edges_from(self.neighbor_pairs().tolist(), kind="neighbor")
        return graph

    def _mask(self, region: int) -> np.ndarray:
        number, end = self.spans
        return ((number >= number[region]) & (number < end[region]))[self.labels]

    def _accumulated(self, sums: np.ndarray) -> np.ndarray:
        walks.accumulate(self.parent, self.upward, sums)
        return sums

    @cached_property
    def _contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each two labels that touch, along how many pixel sides, and the smallest region that holds both."""
        pairs, borders = grid.contacts(self._labels, len(self), np.zeros(self.shape, np.int32), self.spacing)
        return pairs, borders[:, 0].copy(), walks.common_ancestors(self.parent, self.upward, self.area, pairs)

    @property
    def _labels(self) -> np.ndarray:
        """The labels in the one type for which the kernels are compiled."""
        return np.require(self.labels, np.int32, ["C", "W"])

    def _checked(self, region: int) -> int:
        if not 0 <= operator.index(region) < len(self):
            raise ValueError(f"there is no region {region}: they are numbered from 0 to {len(self) - 1}")
        return region
