"""What is kept of an image for subtree matching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import hrag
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

_STEP = 0.335 / DESCRIPTOR**0.5
"""The best of 16 equal steps for a normal variable, scaled to the entries of a unit vector."""
_LEVELS = (np.stack(np.divmod(np.arange(256), 16), axis=1) - 7.5).astype(np.float32)
_ABSENT = 255
_NODE = np.dtype(
    [
        ("number", "<u2"),
        ("parent", "u1"),
        ("coarse_parent", "u1"),
        ("smallness", "u1"),
        ("box", "u1", 4),
        ("descriptor", "u1", DESCRIPTOR // 2),
    ]
)
_OCTAVE = 15
"""Steps of `smallness` in a halving of the area."""


@dataclass(frozen=True, eq=False)
class Record:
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
    parent: NDArray[np.uint8]

    @classmethod
    def fine(cls, packed: bytes) -> "Tree":
        nodes = np.frombuffer(packed, _NODE)
        return cls(nodes, nodes["parent"])

    @classmethod
    def coarse(cls, packed: bytes) -> "Tree":
        nodes = np.frombuffer(packed, _NODE)
        nodes = nodes.compress(nodes["coarse_parent"] != _ABSENT)
        return cls(nodes, nodes["coarse_parent"])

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
        return self.nodes["box"] / 255

    @cached_property
    def descriptors(self) -> Floats:
        return unit(_LEVELS.take(self.nodes["descriptor"], axis=0).reshape(-1, DESCRIPTOR))


def describe(grey: NDArray[np.uint8], regions: hrag.Regions) -> Record:
    """Describe an image's regions. A turned or mirrored picture gives the same descriptors, rounding aside."""
    model = shipped()
    measured = measure(grey, regions, model.texture, model.words)
    descriptors = unit(model.region(measured))
    summary = unit(model.summary(measured[0, : model.words.size]))
    return Record(summary, _pack(regions, descriptors), unit(descriptors[:, :FEATURES]))


def _pack(regions: hrag.Regions, descriptors: Floats) -> bytes:
    numbers, parent = _strongest(regions, FINE)
    nodes = np.empty(len(numbers), _NODE)
    nodes["number"], nodes["parent"], nodes["coarse_parent"] = numbers, parent, _ABSENT
    coarse, coarse_parent = _strongest(regions, COARSE)
    nodes["coarse_parent"][np.searchsorted(numbers, coarse)] = coarse_parent
    nodes["smallness"] = np.rint(_OCTAVE * np.log2(regions.area[0] / regions.area[numbers])).clip(0, 255)
    boxes = regions.boxes[numbers] * 255 / np.tile(regions.shape[::-1], 2)
    nodes["box"] = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])])
    levels = np.floor(descriptors[numbers] / _STEP + 8).clip(0, 15)
    nodes["descriptor"] = 16 * levels[:, ::2] + levels[:, 1::2]
    return nodes.tobytes()


def _strongest(regions: hrag.Regions, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return kept_tree(regions.parent, strongest(regions.strength, 0, count))


def kept_tree(parent: NDArray[np.integer], keep: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The kept nodes of a tree in preorder, which include its root, and the tree that they form in that order."""
    upward = np.arange(len(parent) - 1, -1, -1, dtype=np.int32)
    nearest = nearest_marked(parent.astype(np.int32), upward, keep)
    kept = np.flatnonzero(keep)
    return kept, np.searchsorted(kept, nearest[parent[kept]])
