"""A hierarchy pruned to a few regions: what an archive stores."""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hrag import walks
from hrag.hierarchy import Hierarchy

_HEADER = struct.Struct("<4sIII")
_FORMAT = b"hrg1"


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Hierarchy):
    """Regions in preorder: the root is 0, and larger brothers come first. Sons need not tile their father."""

    parent: np.ndarray
    iteration: np.ndarray
    labels: np.ndarray
    strength: np.ndarray
    """How much each region deserves its place in a budget. None is stronger than the root."""

    @cached_property
    def upward(self) -> np.ndarray:
        return np.arange(len(self) - 1, -1, -1, dtype=np.int32)

    @cached_property
    def end(self) -> np.ndarray:
        """The subtree of region `r` is `range(r, end[r])`."""
        return self.spans[1]

    def mask(self, region: int) -> np.ndarray:
        """The region's pixels, as a boolean image."""
        return (self.labels >= self._checked(region)) & (self.labels < self.end[region])

    def strongest(self, count: int) -> tuple[Regions, np.ndarray]:
        """The root and the strongest regions, at most `count` in all, and their numbers here."""
        return self.select(strongest(self.strength, self.root, count))

    def select(self, keep: np.ndarray) -> tuple[Regions, np.ndarray]:
        """The root and the regions for which `keep` is true, and their numbers here."""
        return prune(self, keep, self.strength)

    def to_bytes(self) -> bytes:
        """A compact form for `from_bytes`, the same on every platform."""
        columns = self.parent.astype("<i4"), self.iteration.astype("<i4"), self.strength.astype("<f4")
        labels = self.labels.astype(_stored_type(len(self)))
        body = b"".join(column.tobytes() for column in (*columns, labels))
        return _HEADER.pack(_FORMAT, len(self), *self.shape) + zlib.compress(body, 4)

    @classmethod
    def from_bytes(cls, data: bytes) -> Regions:
        """Read what `to_bytes` wrote."""
        try:
            mark, count, height, width = _HEADER.unpack_from(data)
            if mark != _FORMAT:
                raise ValueError("unknown format")
            body = zlib.decompress(data[_HEADER.size :])
            parent, iteration = np.frombuffer(body, "<i4", 2 * count).reshape(2, count).astype(np.int32)
            strength = np.frombuffer(body, "<f4", count, 8 * count).astype(np.float32)
            labels = np.frombuffer(body, _stored_type(count), offset=12 * count).reshape(height, width)
        except (struct.error, zlib.error, ValueError) as error:
            raise ValueError(f"these bytes are damaged, or were not written by Regions.to_bytes: {error}") from error
        return cls(parent, iteration, labels.astype(_label_type(count)), strength)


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
    remoteness = source.moments[kept, 3] + source.moments[kept, 5]
    downward = np.lexsort((remoteness, -strength, iteration, -source.area[kept])).astype(np.int32)
    number, _ = walks.preorder(parent, downward)
    order = np.argsort(number)
    labels = number.astype(_label_type(len(kept)))[nearest].take(source.labels)
    return Regions(number[parent[order]], iteration[order], labels, strength[order]), kept[order]


def _label_type(count: int) -> type:
    return np.uint16 if count < 2**16 else np.int32


def _stored_type(count: int) -> np.dtype:
    return np.min_scalar_type(count - 1).newbyteorder("<")
