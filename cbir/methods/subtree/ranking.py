"""Search by matching trees of regions, as Thies et al. proposed: whole trees, or the subtree under a mark."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods import subtree as subtrees
from cbir.methods.contract import Correspondence, Example, Features, Mark, Pool, Ranking, combine
from cbir.methods.subtree import MarkedTree, Tree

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

    scores, boxes = np.empty((len(examples), len(rows))), np.empty((len(examples), len(rows), 4))
    for number, example in enumerate(examples):
        if example.mark:
            ours = _marked_tree(example.features, example.mark)
            for place, blob in enumerate(blobs):
                scores[number, place], boxes[number, place], *_ = ours.locate(Tree.fine(blob))
        else:
            whole = Tree.coarse(example.features.blob("tree"))
            for place, (blob, cosine) in enumerate(zip(blobs, cosines[number][rows].tolist(), strict=True)):
                scores[number, place] = subtrees.whole_score(whole, Tree.coarse(blob), cosine)

    combined = np.minimum(combine(list(scores[: len(like)]), list(scores[len(like) :])), 1)
    if not marked:
        return Ranking(rows, combined)
    placers = np.flatnonzero([example.mark is not None for example in like])
    return Ranking(rows, combined, boxes[placers[scores[placers].argmax(axis=0)], np.arange(len(rows))])


def explain(query: Example, found: Example) -> list[Correspondence]:
    """The pairs of stored regions that matched, each with its part of the score."""
    if query.mark:
        marked = _marked_tree(query.features, query.mark)
        ours, theirs = marked.tree, Tree.fine(found.features.blob("tree"))
        pairs = marked.pairs(theirs, marked.locate(theirs, np.array(found.mark.box) if found.mark else None))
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


def _marked_tree(features: Features, mark: Mark) -> MarkedTree:
    tree = Tree.fine(features.blob("tree"))
    return MarkedTree(tree, np.array(mark.box), _fits(features, mark, tree))


def _fits(features: Features, mark: Mark, tree: Tree) -> NDArray[np.float64]:
    """How well each node fits the most exact form that the mark has."""
    if mark.region is not None and mark.region in tree.numbers:
        return (tree.numbers == mark.region).astype(np.float64)
    if mark.mask is not None and mark.mask.any():
        common = features.regions.sums(mark.mask)
        return (common / (features.regions.area + common[0] - common))[tree.numbers]
    return overlap(mark.box, tree.boxes)
