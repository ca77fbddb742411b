"""Search by matching trees of regions, as Thies et al. proposed: whole trees, or the subtree under a mark.

Pictures and volumes are ranked alike, and differ only in how their regions are described.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods import subtree as subtrees
from cbir.methods.contract import Correspondence, Example, Features, Mark, Pool, Ranking, combine
from cbir.methods.subtree import MarkedTree, Tree
from cbir.methods.subtree.comparison import Place

SHORTLIST = 100
"""Trees are matched for this many images: those whose summaries are most like the query's."""
MARKED_SHORTLIST = 200


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    examples = [*like, *unlike]
    marked = any(example.mark for example in like)
    cosines = [pool.column("tree_summary") @ example.features.column("tree_summary") for example in examples]
    # A counter-example with a mark speaks against a structure, not against the images that look like its own.
    against = [(1 + each) / 2 for each, example in zip(cosines[len(like) :], unlike, strict=True) if not example.mark]
    promise = combine([(1 + each) / 2 for each in cosines[: len(like)]], against)
    rows = pool.shortlist(promise, MARKED_SHORTLIST if marked else SHORTLIST)
    blobs = pool.blobs("tree", rows)
    trees = [Tree.fine(blob) for blob in blobs] if any(example.mark for example in examples) else []
    allowed: list[NDArray[np.bool_] | None] = [None] * len(rows)
    if marked and pool.regions is not None:
        allowed = [
            np.isin(tree.numbers, pool.regions.get(row, ())) for row, tree in zip(rows.tolist(), trees, strict=True)
        ]

    scores = np.empty((len(examples), len(rows)))
    places: dict[int, list[Place]] = {}
    for number, example in enumerate(examples):
        if example.mark:
            ours = _marked_tree(example.features, example.mark)
            places[number] = [ours.locate(*candidate) for candidate in zip(trees, allowed, strict=True)]
            scores[number] = [place.score for place in places[number]]
        else:
            whole = Tree.coarse(example.features.blob("tree"))
            for index, (blob, cosine) in enumerate(zip(blobs, cosines[number][rows].tolist(), strict=True)):
                scores[number, index] = subtrees.whole_score(whole, Tree.coarse(blob), cosine)

    combined = np.minimum(combine(list(scores[: len(like)]), list(scores[len(like) :])), 1)
    if not marked:
        return Ranking(rows, combined)
    placers = np.flatnonzero([example.mark is not None for example in like])
    best = [places[number][index] for index, number in enumerate(placers[scores[placers].argmax(axis=0)].tolist())]
    query = Tree.fine(like[0].features.blob("tree"))
    corners = query.boxes.shape[1]
    if pool.regions is None and not query.of_volume:
        return Ranking(rows, combined, np.reshape([place.box for place in best], (-1, corners)))
    boxes = np.reshape([tree.boxes[place.node] for tree, place in zip(trees, best, strict=True)], (-1, corners))
    regions = np.array([tree.numbers[place.node] for tree, place in zip(trees, best, strict=True)], np.intp)
    found = np.array([place.score >= 0 for place in best], bool)
    return Ranking(rows[found], combined[found], boxes[found], regions[found])


def explain(query: Example, found: Example) -> list[Correspondence]:
    """The pairs of stored regions that matched, each with its part of the score."""
    if query.mark:
        marked = _marked_tree(query.features, query.mark)
        ours, theirs = marked.tree, Tree.fine(found.features.blob("tree"))
        pairs = marked.pairs(theirs, marked.locate(theirs, _at(found.mark, theirs) if found.mark else None))
    else:
        ours, theirs = (Tree.coarse(each.features.blob("tree")) for each in (query, found))
        cosine = query.features.column("tree_summary") @ found.features.column("tree_summary")
        pairs = subtrees.whole_pairs(ours, theirs, float(cosine))
    query_boxes, boxes = ours.boxes.tolist(), theirs.boxes.tolist()
    return [
        Correspondence(
            tuple(query_boxes[i]), tuple(boxes[j]), float(gain), int(ours.numbers[i]), int(theirs.numbers[j])
        )
        for i, j, gain in sorted(pairs, key=lambda pair: -pair.gain)
    ]


def _at(result: Mark, tree: Tree) -> NDArray[np.bool_]:
    """The nodes that a result can stand for."""
    if result.region is not None and result.region in tree.numbers:
        return tree.numbers == result.region
    return overlap(result.box, tree.boxes) > 0


def _marked_tree(features: Features, mark: Mark) -> MarkedTree:
    tree = Tree.fine(features.blob("tree"))
    return MarkedTree(tree, np.array(mark.box), _fits(features, mark, tree))


def _fits(features: Features, mark: Mark, tree: Tree) -> NDArray[np.float64]:
    """How well each node fits the most exact form that the mark has."""
    if mark.region is not None and mark.region in tree.numbers:
        return (tree.numbers == mark.region).astype(np.float64)
    if mark.mask is not None and mark.mask.any():
        return features.regions.overlaps(mark.mask)[tree.numbers]
    return overlap(mark.box, tree.boxes)
