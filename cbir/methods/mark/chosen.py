"""The default search for a mark among regions that the user chose. Each is judged where it lies."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.boxes import overlap
from cbir.methods.contract import Example, Pool, Ranking, combine
from cbir.methods.mark import Finder, FineMap
from cbir.methods.mark.geometry import Floats
from cbir.methods.subtree import Tree

SURVEYED = 500
"""The most images whose regions are looked at: those most like the query's."""
ALIGNED = 80
"""The images in which regions are aligned."""
PER_IMAGE = 3
"""The regions that are aligned in each of them, or more if there are fewer images."""
_SAME_BOX = 0.7
"""A fit that overlaps its region by less than this counts for less."""


def rank(
    like: Sequence[Example], unlike: Sequence[Example], pool: Pool, chosen: Mapping[int, NDArray[np.intp]]
) -> Ranking:
    examples = [*like, *unlike]
    finders = [
        Finder(each.features.column("coarse_map"), each.features.blob("fine_map"), _box(each)) for each in examples
    ]
    rows, candidates = _candidates(like, finders[: len(like)], pool, chosen)
    coarse_maps, found = pool.column("coarse_map"), []
    for row, fine, packed in zip(rows.tolist(), pool.blobs("fine_map", rows), pool.blobs("regions", rows), strict=True):
        regions, fine_map = hrag.Regions.from_bytes(packed), FineMap(fine)
        for number in candidates[row][candidates[row] < len(regions)].tolist():
            box = regions.boxes[number] / np.tile(regions.shape[::-1], 2)
            scores = [_score(finder, coarse_maps[row], fine_map, box) for finder in finders]
            for n, example in enumerate(examples):
                if example.features.blob("fine_map") == fine:
                    scores[n] = max(scores[n], float(overlap(_box(example), box)))
            found.append((row, number, *box, *scores))
    table = np.array(found).reshape(-1, 6 + len(examples))
    each = list(table[:, 6:].clip(0, 1).T)
    combined = combine(each[: len(like)], each[len(like) :])
    return Ranking(table[:, 0].astype(np.intp), combined, table[:, 2:6], table[:, 1].astype(np.intp))


def _candidates(
    like: Sequence[Example], finders: Sequence[Finder], pool: Pool, chosen: Mapping[int, NDArray[np.intp]]
) -> tuple[NDArray[np.intp], dict[int, NDArray[np.intp]]]:
    """The rows worth aligning, and in each the regions that look like a mark or lie where its coarse map fits."""
    signatures, coarse_maps = pool.column("signature"), pool.column("coarse_map")
    kinship = np.max([signatures @ example.features.column("signature") for example in like], axis=0)
    surveyed = pool.shortlist(kinship, SURVEYED)
    looks = np.array([_look(example) for example in like])
    promise, ordered = np.full(len(kinship), -np.inf), {}
    for row, packed in zip(surveyed.tolist(), pool.blobs("tree", surveyed), strict=True):
        tree = Tree.fine(packed)
        size = coarse_maps[row][:2].view(np.uint8) + 1.0
        fits = [
            max(start.score, 0) * overlap(start.box(finder.marked.sides) / np.tile(size, 2), tree.boxes)
            for finder in finders
            for start in finder.scan(coarse_maps[row])
        ]
        merits = np.zeros(max(tree.numbers.max(), chosen[row].max()) + 1)
        merits[tree.numbers] = (tree.descriptors @ looks.T).max(axis=1) + 2 * np.max(fits, axis=0)
        ordered[row] = chosen[row][np.argsort(-merits[chosen[row]], kind="stable")]
        promise[row] = merits[ordered[row][0]]
    rows = np.array([row for row in pool.shortlist(promise, ALIGNED).tolist() if row in ordered], np.intp)
    most = max(PER_IMAGE, PER_IMAGE * ALIGNED // max(len(rows), 1))
    return rows, {row: ordered[row][:most] for row in rows.tolist()}


def _look(example: Example) -> NDArray[np.float32]:
    """The descriptor of the region that is most nearly the mark, weighted by how nearly."""
    tree = Tree.fine(example.features.blob("tree"))
    fits = overlap(_box(example), tree.boxes)
    return tree.descriptors[fits.argmax()] * fits.max()


def _score(finder: Finder, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> float:
    placement = finder.refine_at(coarse_map, fine_map, box)
    return placement.score * min(1, float(overlap(box, finder.box(placement, fine_map))) / _SAME_BOX)


def _box(example: Example) -> Floats:
    assert example.mark is not None
    return np.array(example.mark.box, float)
