"""Comparing two described trees: whole against whole, and a marked subtree against every subtree of the other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.subtree.description import Tree, kept_tree
from hrag.matching import match, match_gains
from hrag.regions import strongest

Floats = NDArray[np.float64]

SUMMARY_SHARE = 0.4
"""The part of a whole image's score that the two roots earn by their summaries."""
ANCHORS = 3
"""A mark seldom is one region, so this many of those that fit it best are tried as the marked subtree's root."""
LEAST_FIT = 0.5
"""An anchor must fit at least this share as well as the best one."""
DESCENDANTS = 8
"""The largest so many regions under an anchor take part."""
DESCENDANTS_WEIGHT = 0.25
"""What they weigh together, at most, beside the anchor."""
SIZE_PENALTY = 0.25
"""The power of the ratio of their areas by which two regions of a marked search are less alike."""


class Pair(NamedTuple):
    """A node of each tree, and what pairing them adds to the score."""

    ours: int
    theirs: int
    gain: float


def _likeness(cosines: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.square(np.maximum(cosines, 0))


def whole_score(ours: Tree, theirs: Tree, summaries: float) -> float:
    """From 0 to 1, given the cosine of the two summaries."""
    return match_gains(ours.parent, theirs.parent, _whole_gains(ours, theirs, summaries))[0][0, 0]


def whole_pairs(ours: Tree, theirs: Tree, summaries: float) -> list[Pair]:
    gains = _whole_gains(ours, theirs, summaries)
    return [Pair(i, j, gains[i, j]) for i, j in match(ours.parent, theirs.parent, gains).pairs.tolist()]


def _whole_gains(ours: Tree, theirs: Tree, summaries: float) -> Floats:
    """A pair weighs as the geometric mean of its two shares, so that no matching earns more than 1."""
    weights = np.sqrt(np.outer(ours.shares, theirs.shares))
    gains = (1 - SUMMARY_SHARE) * weights * _likeness(ours.descriptors @ theirs.descriptors.T)
    gains[0, 0] += SUMMARY_SHARE * max(summaries, 0) ** 2
    return gains


class Place(NamedTuple):
    """Where a marked structure is in another image."""

    score: float
    box: Floats
    anchor: int
    """The root of the marked subtree that matched, as a place in `MarkedTree.nodes`."""
    node: int
    """The root of the subtree that it matched."""


class MarkedTree:
    """The subtrees that best fit a mark, side by side under a root that matches nothing."""

    def __init__(self, tree: Tree, box: Floats, fits: Floats) -> None:
        """`fits` says how well each node of the tree fits the mark, as an intersection over union."""
        self.tree, self.box = tree, box
        best = np.argsort(-fits, kind="stable")[:ANCHORS]
        nodes, parent, weights, anchors = [0], [0], [0.0], []
        for anchor in best[fits[best] >= fits[best[0]] * LEAST_FIT]:
            members, fathers = _subtree(tree, anchor)
            shares = np.sqrt(tree.area[members] / tree.area[anchor])
            shares[1:] *= DESCENDANTS_WEIGHT / max(shares[1:].sum(), 1)
            anchors.append(len(nodes))
            parent += [0, *(len(nodes) + fathers[1:])]
            nodes += list(members)
            weights += list(shares / shares.sum() * np.sqrt(fits[anchor] / fits[best[0]]))
        self.nodes, self.parent, self.weights, self.anchors = map(np.array, (nodes, parent, weights, anchors))

    def locate(self, other: Tree, allowed: NDArray[np.bool_] | None = None) -> Place:
        """The subtree that best matches an anchor's, among the `allowed` nodes, and the mark carried over to it."""
        gains = self._gains(other)
        below = match_gains(self.parent, other.parent, gains)[1][self.anchors]
        scores = gains[self.anchors] + below * self._discounts(other)[self.anchors]
        if allowed is not None:
            scores[:, ~allowed] = -1
        which, node = divmod(int(scores.argmax()), scores.shape[1])
        source, (start, end) = self.tree.boxes[self.nodes[self.anchors[which]]], other.boxes[node].reshape(2, -1)
        half = (end - start) / 2 * (_size(self.box) / _size(source)) ** (1 / len(start))
        centre = (start + end) / 2
        box = np.concatenate([centre - half, centre + half]).clip(0, 1)
        return Place(scores[which, node], box, self.anchors[which], node)

    def pairs(self, other: Tree, place: Place) -> list[Pair]:
        """The two roots, and then the pairs under them."""
        gains, roots = self._gains(other), (place.anchor, place.node)
        below = gains * self._discounts(other)[roots]
        below[place.anchor] = below[:, place.node] = 0
        under = match(self.parent, other.parent, below, at=roots).pairs.tolist()
        pairs = [(*roots, gains[roots]), *((i, j, below[i, j]) for i, j in under)]
        return [Pair(int(self.nodes[i]), j, gain) for i, j, gain in pairs if gain > 0]

    def _gains(self, other: Tree) -> Floats:
        ratio = self.tree.area[self.nodes, None] / other.area
        alike = _likeness(self.tree.descriptors[self.nodes] @ other.descriptors.T)
        return self.weights[:, None] * alike * np.minimum(ratio, 1 / ratio) ** SIZE_PENALTY

    def _discounts(self, other: Tree) -> Floats:
        """A larger subtree offers more partners by chance, so what is matched inside it counts for less."""
        return np.sqrt(np.minimum(self.tree.area[self.nodes, None] / other.area, 1))


def _size(box: Floats) -> float:
    start, end = box.reshape(2, -1)
    return math.prod((end - start).tolist())


def _subtree(tree: Tree, anchor: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """An anchor with its largest descendants, and the tree that they form. Equals are kept or dropped together."""
    later = tree.parent[anchor + 1 :].astype(np.intp) - anchor
    parent = np.concatenate([[0], later[: np.argmax(np.append(later, -1) < 0)]])
    members, fathers = kept_tree(parent, strongest(tree.area[anchor : anchor + len(parent)], 0, DESCENDANTS + 1))
    return anchor + members, fathers
