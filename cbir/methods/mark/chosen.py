"""The default search for a mark among regions that the user chose. Each is judged where it lies."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.boxes import overlap
from cbir.methods.contract import Pool, Ranking, combine
from cbir.methods.mark import FineMap
from cbir.methods.mark.seeking import Seeker
from cbir.methods.subtree import Tree

SURVEYED = 500
"""The most images whose regions are looked at: those most like the query's."""
ALIGNED = 80
"""The images in which regions are aligned."""
PER_IMAGE = 3
"""The regions that are aligned in each of them, or more if there are fewer images."""
_SAME_BOX = 0.7
"""A fit that overlaps its region by less than this counts for less."""
_PLACE = 2  # The weight of lying where the scan fits, against that of looking like the mark.
_BOX, _SCORES = 2, 6  # Where these start in a line of the table, after the row and the region.


def rank(wanted: Sequence[Seeker], unwanted: Sequence[Seeker], pool: Pool) -> Ranking:
    assert pool.regions is not None
    seekers = [*wanted, *unwanted]
    rows, candidates = _candidates(wanted, pool, pool.regions)
    coarse_maps, found = pool.column("coarse_map"), []
    for row, fine, packed in zip(rows.tolist(), pool.blobs("fine_map", rows), pool.blobs("regions", rows), strict=True):
        regions, fine_map = hrag.Regions.from_bytes(packed), FineMap(fine)
        for number in candidates[row][candidates[row] < len(regions)].tolist():
            box = regions.boxes[number] / np.tile(regions.shape[::-1], 2)
            scores = [each.fit_at(coarse_maps[row], fine_map, box, slack=_SAME_BOX).score for each in seekers]
            for n, seeker in enumerate(seekers):
                if seeker.features.blob("fine_map") == fine:
                    scores[n] = max(scores[n], float(overlap(seeker.marked_box, box)))
            found.append((row, number, *box, *scores))
    names, boxes, table = np.split(np.array(found).reshape(-1, _SCORES + len(seekers)), [_BOX, _SCORES], axis=1)
    rows, numbers = names.T.astype(np.intp)
    columns = list(table.clip(0, 1).T)
    return Ranking(rows, combine(columns[: len(wanted)], columns[len(wanted) :]), boxes, numbers)


def _candidates(
    like: Sequence[Seeker], pool: Pool, chosen: Mapping[int, NDArray[np.intp]]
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
            for finder in (seeker.finder for seeker in like)
            for start in finder.scan(coarse_maps[row])
        ]
        merits = np.zeros(max(tree.numbers.max(), chosen[row].max()) + 1)
        merits[tree.numbers] = (tree.descriptors @ looks.T).max(axis=1) + _PLACE * np.max(fits, axis=0)
        ordered[row] = chosen[row][np.argsort(-merits[chosen[row]], kind="stable")]
        promise[row] = merits[ordered[row][0]]
    rows = np.array([row for row in pool.shortlist(promise, ALIGNED).tolist() if row in ordered], np.intp)
    most = max(PER_IMAGE, PER_IMAGE * ALIGNED // max(len(rows), 1))
    return rows, {row: ordered[row][:most] for row in rows.tolist()}


def _look(seeker: Seeker) -> NDArray[np.float32]:
    """The descriptor of the region that is most nearly the mark, weighted by how nearly."""
    tree = Tree.fine(seeker.features.blob("tree"))
    fits = overlap(seeker.marked_box, tree.boxes)
    return tree.descriptors[fits.argmax()] * fits.max()
