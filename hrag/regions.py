"""A hierarchy pruned to a few regions: what an archive stores."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hrag import descriptors, walks
from hrag.grid import Spacing
from hrag.nesting import Nesting

_PICTURE, _VOLUME = b"hrg1", b"hrv1"
_HEADERS = {_PICTURE: struct.Struct("<4sI2I"), _VOLUME: struct.Struct("<4sI3I3d")}
"""The format's mark, the number of regions, the shape and any spacing."""


class Hierarchy(Nesting):
    """What the full tree and the pruned one have in common: nested regions that can be described and chosen from."""

    strength: np.ndarray

    def describe(
        self, values: ArrayLike, extra: Mapping[str, Callable[[np.ndarray, np.ndarray], float]] | None = None
    ) -> dict[str, np.ndarray]:
        """The descriptors of every region: its geometry, and the statistics of `values` over its pixels.

        Args:
            values: an array of the image's shape, with any channels last.
            extra: descriptors of your own, by name. Each is called for every region with its mask and the values,
                both cut to its box. On a full tree, `sums` is the fast way to any descriptor that adds up.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.describe([[1, 1, 5], [1, 9, 5]])["mean"][6:8].tolist()
        [1.0, 5.0]
        """
        values = np.asarray(values)
        described = descriptors.geometry(self) | descriptors.statistics(self, values)
        return described | descriptors.custom(self, values, extra or {})

    def strongest(self, count: int) -> tuple[Regions, np.ndarray]:
        """The root and the strongest regions, and their numbers here. Equals are kept or dropped together.

        Args:
            count: the most regions to keep.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.strongest(3)[1].tolist()
        [8, 6, 4]
        """
        return self.select(strongest(self.strength, self.root, count))

    def select(self, keep: np.ndarray) -> tuple[Regions, np.ndarray]:
        """The root and the chosen regions, and their numbers here.

        Args:
            keep: a boolean for each region.

        >>> import hrag
        >>> tree = hrag.build([[1, 1, 5], [1, 9, 5]])
        >>> tree.select(tree.area > 1)[1].tolist()
        [8, 6, 7]
        """
        return prune(self, keep, self.strength)


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Hierarchy):
    """Regions in preorder: the root is 0, and larger brothers come first. Sons need not tile their father."""

    parent: np.ndarray
    iteration: np.ndarray
    labels: np.ndarray
    strength: np.ndarray
    """How much each region deserves its place in a budget. None is stronger than the root."""
    spacing: Spacing | None = None

    @cached_property
    def upward(self) -> np.ndarray:
        return np.arange(len(self) - 1, -1, -1, dtype=np.int32)

    @cached_property
    def end(self) -> np.ndarray:
        """The subtree of region `r` is `range(r, end[r])`."""
        return self.spans[1]

    def turned(self, turn: Callable[[np.ndarray], np.ndarray]) -> Regions:
        """The same regions, with the same numbers, on a turned or mirrored grid.

        Args:
            turn: a function that permutes and flips the axes of any array, such as `numpy.rot90`.

        >>> import hrag
        >>> hrag.anatomy(np.eye(4, 6)).turned(np.rot90).shape
        (6, 4)
        """
        spacing = self.spacing
        if spacing:
            lengths = (2, 3, 4)  # all different, so they show where each axis goes
            spacing = tuple(spacing[lengths.index(length)] for length in turn(np.zeros(lengths)).shape)
        return replace(self, labels=np.ascontiguousarray(turn(self.labels)), spacing=spacing)

    def _mask(self, region: int) -> np.ndarray:
        return (self.labels >= region) & (self.labels < self.end[region])

    def to_bytes(self) -> bytes:
        """A compact form for `from_bytes`, the same on every platform.

        >>> import hrag
        >>> hrag.anatomy(np.eye(4, 6)).to_bytes()[:4]
        b'hrg1'
        """
        columns = self.parent.astype("<i4"), self.iteration.astype("<i4"), self.strength.astype("<f4")
        labels = self.labels.astype(_stored_type(len(self)))
        body = b"".join(column.tobytes() for column in (*columns, labels))
        mark = _VOLUME if self.spacing else _PICTURE
        return _HEADERS[mark].pack(mark, len(self), *self.shape, *self.spacing or ()) + zlib.compress(body, 4)

    @classmethod
    def from_bytes(cls, data: bytes) -> Regions:
        """Read what `to_bytes` wrote.

        Args:
            data: those bytes.

        >>> import hrag
        >>> Regions.from_bytes(hrag.anatomy(np.eye(4, 6)).to_bytes()).shape
        (4, 6)
        """
        try:
            header = _HEADERS.get(bytes(data[: len(_PICTURE)]))
            if header is None:
                raise ValueError("unknown format")
            _, count, *grid = header.unpack_from(data)
            shape, spacing = grid[:3], tuple(grid[3:]) or None
            body = zlib.decompress(data[header.size :])
            parent, iteration = np.frombuffer(body, "<i4", 2 * count).reshape(2, count).astype(np.int32)
            strength = np.frombuffer(body, "<f4", count, 8 * count).astype(np.float32)
            labels = np.frombuffer(body, _stored_type(count), offset=12 * count).reshape(shape)
        except (struct.error, zlib.error, ValueError) as error:
            raise ValueError(f"these bytes are damaged, or were not written by Regions.to_bytes: {error}") from error
        return cls(parent, iteration, labels.astype(_label_type(count)), strength, spacing)


def strongest(strength: np.ndarray, root: int, count: int) -> np.ndarray:
    """Mark the root and the strongest others, at most `count` in all. Equals are kept or dropped together."""
    if count < 1:
        raise ValueError(f"the root is always kept, so count cannot be {count}")
    if count >= len(strength):
        return np.ones(len(strength), bool)
    strength = strength.copy()
    strength[root] = np.inf
    return strength > np.partition(strength, -count - 1)[-count - 1]


def prune(source: Hierarchy, keep: np.ndarray, strength: np.ndarray) -> tuple[Regions, np.ndarray]:
    """Join the root and each region marked in `keep` to its nearest kept ancestor. Also gives their old numbers."""
    keep = np.array(keep)
    if keep.dtype != bool or keep.shape != source.parent.shape:
        raise ValueError(f"keep needs one boolean for each of the {len(source)} regions, such as area > 100")
    keep[source.root] = True
    kept = np.flatnonzero(keep)
    nearest = (np.cumsum(keep, dtype=np.int32) - 1)[walks.nearest_marked(source.parent, source.upward, keep)]
    parent = nearest[source.parent[kept]]
    iteration, strength = source.iteration[kept], strength[kept].astype(np.float32)
    strength[nearest[source.root]] = strength.max()

    # Brothers are ordered by keys that no turn or mirroring changes.
    remoteness = source.moments[np.ix_(kept, np.diag(walks.SECOND)[: len(source.shape)])].sum(axis=1)
    downward = np.lexsort((remoteness, -strength, iteration, -source.area[kept])).astype(np.int32)
    number, _ = walks.preorder(parent, downward)
    order = np.argsort(number)
    labels = number.astype(_label_type(len(kept)))[nearest].take(source.labels)
    return Regions(number[parent[order]], iteration[order], labels, strength[order], source.spacing), kept[order]


def _label_type(count: int) -> type:
    return np.uint16 if count < 2**16 else np.int32


def _stored_type(count: int) -> np.dtype:
    return np.min_scalar_type(count - 1).newbyteorder("<")
