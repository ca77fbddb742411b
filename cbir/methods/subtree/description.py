"""What is kept of a picture or a volume for subtree matching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.subtree import volumes
from cbir.methods.subtree.measuring import measure
from cbir.methods.subtree.model import Floats, shipped, unit
from hrag.regions import strongest
from hrag.walks import nearest_marked

DESCRIPTOR = 60
"""Numbers that describe a region. Each is packed into four bits."""
FEATURES = 14
"""So many of them are given for nearest-region questions: the most that fit one record of Neo4j's array store."""
FINE, COARSE = 256, 48
"""The most regions among which a mark is sought, and by which whole images are compared."""
VOLUME_FINE, VOLUME_COARSE = 512, 96

_STEP = 0.335 / DESCRIPTOR**0.5
"""The best of 16 equal steps for a normal variable, scaled to the entries of a unit vector."""
_STEPS = 16
_LEVELS = (np.stack(np.divmod(np.arange(_STEPS**2), _STEPS), axis=1) - (_STEPS - 1) / 2).astype(np.float32)
_BYTE = 255
_VOLUME_MARK = b"3D"
"""It starts a volume's packed tree. That of a picture starts with the root's number, 0."""
_OCTAVE = 15
"""Steps of `smallness` in a halving of the area."""


def _node(index: str, axes: int) -> np.dtype:
    """A packed region. One that is not in the coarse tree has the largest index as its `coarse_parent`."""
    links = [("number", "<u2"), ("parent", index), ("coarse_parent", index)]
    return np.dtype([*links, ("smallness", "u1"), ("box", "u1", 2 * axes), ("descriptor", "u1", DESCRIPTOR // 2)])


_PICTURE_NODE, _VOLUME_NODE = _node("u1", 2), _node("<u2", 3)


@dataclass(frozen=True, eq=False)
class Description:
    summary: Floats
    """A unit vector for the whole image, by which a shortlist is drawn."""
    packed: bytes
    """The described tree, which `Tree.fine` and `Tree.coarse` read."""
    features: Floats
    """(regions, FEATURES): a unit vector for each region."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Described regions in preorder."""

    nodes: NDArray[np.void]
    parent: NDArray[np.unsignedinteger]

    @classmethod
    def fine(cls, packed: bytes) -> "Tree":
        volume = packed[: len(_VOLUME_MARK)] == _VOLUME_MARK
        nodes = np.frombuffer(packed, _VOLUME_NODE if volume else _PICTURE_NODE, offset=volume * len(_VOLUME_MARK))
        return cls(nodes, nodes["parent"])

    @classmethod
    def coarse(cls, packed: bytes) -> "Tree":
        nodes = cls.fine(packed).nodes
        nodes = nodes.compress(nodes["coarse_parent"] != _absent(nodes))
        return cls(nodes, nodes["coarse_parent"])

    @property
    def of_volume(self) -> bool:
        return self.nodes.dtype == _VOLUME_NODE

    @property
    def numbers(self) -> NDArray[np.uint16]:
        """Each node's number among the image's stored regions."""
        return self.nodes["number"]

    @cached_property
    def area(self) -> NDArray[np.float64]:
        return np.exp2(self.nodes["smallness"] / -_OCTAVE)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each node's share of the tree's weight, which goes by the root of its area."""
        weights = np.sqrt(self.area)
        return weights / weights.sum()

    @cached_property
    def boxes(self) -> NDArray[np.float64]:
        return self.nodes["box"] / _BYTE

    @cached_property
    def descriptors(self) -> Floats:
        return unit(_LEVELS.take(self.nodes["descriptor"], axis=0).reshape(-1, DESCRIPTOR))


def describe(grey: NDArray[np.uint8], regions: hrag.Regions) -> Description:
    """Describe the regions of a picture or an upright volume. Turning or mirroring a picture changes nothing."""
    if regions.spacing:
        descriptors = volumes.descriptors(grey, regions, DESCRIPTOR)
        summary = volumes.summary(descriptors, regions)
        packed = _VOLUME_MARK + _pack(regions, descriptors, _VOLUME_NODE, VOLUME_FINE, VOLUME_COARSE)
    else:
        model = shipped()
        measured = measure(grey, regions, model.texture, model.words)
        descriptors = unit(model.region(measured))
        summary = unit(model.summary(measured[0, : model.words.size]))
        packed = _pack(regions, descriptors, _PICTURE_NODE, FINE, COARSE)
    return Description(summary, packed, unit(descriptors[:, :FEATURES]))


def _absent(nodes: NDArray[np.void]) -> int:
    return (1 << 8 * nodes.dtype["coarse_parent"].itemsize) - 1


def _pack(regions: hrag.Regions, descriptors: Floats, node: np.dtype, most: int, most_coarse: int) -> bytes:
    numbers, parent = _strongest(regions, most)
    nodes = np.empty(len(numbers), node)
    nodes["number"], nodes["parent"], nodes["coarse_parent"] = numbers, parent, _absent(nodes)
    coarse, coarse_parent = _strongest(regions, most_coarse)
    nodes["coarse_parent"][np.searchsorted(numbers, coarse)] = coarse_parent
    nodes["smallness"] = np.rint(_OCTAVE * np.log2(regions.area[0] / regions.area[numbers])).clip(0, _BYTE)
    starts, ends = np.split(regions.boxes[numbers] * _BYTE / np.tile(regions.shape[::-1], 2), 2, axis=1)
    nodes["box"] = np.hstack([np.floor(starts), np.ceil(ends)])
    levels = np.floor(descriptors[numbers] / _STEP + _STEPS // 2).clip(0, _STEPS - 1)
    nodes["descriptor"] = _STEPS * levels[:, ::2] + levels[:, 1::2]
    return nodes.tobytes()


def _strongest(regions: hrag.Regions, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return kept_tree(regions.parent, strongest(regions.strength, 0, count))


def kept_tree(parent: NDArray[np.integer], keep: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The kept nodes of a tree in preorder, which include its root, and the tree that they form in that order."""
    upward = np.arange(len(parent) - 1, -1, -1, dtype=np.int32)
    nearest = nearest_marked(parent.astype(np.int32), upward, keep)
    kept = np.flatnonzero(keep)
    return kept, np.searchsorted(kept, nearest[parent[kept]])
