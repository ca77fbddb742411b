"""The default search for a marked structure: shortlist by signature, scan coarse maps, then align the best closely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.contract import Box, Correspondence, Example, Features, Pool, Ranking, combine
from cbir.methods.mark import Finder, FineMap, Placement, chosen, outlines
from cbir.methods.mark.geometry import Floats
from cbir.methods.mark.marked import is_piece
from cbir.methods.mark.outlines import SMALLEST, region_at
from cbir.methods.mark.parts import parts

__all__ = ["SMALLEST", "explain", "outline", "rank", "region_at"]


class Effort(NamedTuple):
    """How many images reach each stage."""

    scanned: int
    """Their coarse maps are scanned. Several examples share this number."""
    aligned: int
    """Their fine maps are fetched and fitted."""


USUAL = Effort(scanned=380, aligned=80)
FOR_PIECE = Effort(scanned=2500, aligned=200)
_LEAST_OUTLINED = 10
"""A mask of fewer pixels, or a picture with a shorter side, leaves nothing to bend."""


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    """Find the structure that `like` marks. Counter-examples count against a result only at the place found."""
    if pool.regions is not None:
        return chosen.rank(like, unlike, pool, pool.regions)
    wanted, unwanted = [_finder(example) for example in like], [_finder(example) for example in unlike]
    rows, starts = _candidates(like, wanted, pool)
    own = {example.features.blob("fine_map"): finder for example, finder in zip(like, wanted, strict=True)}
    coarse_map = pool.column("coarse_map")
    scores, boxes = np.empty((len(like) + len(unlike), len(rows))), np.empty((len(rows), 4))
    for i, (row, blob) in enumerate(zip(rows.tolist(), pool.blobs("fine_map", rows), strict=True)):
        fine_map = FineMap(blob)
        if blob in own:
            leader, best = own[blob], own[blob].marked.itself
        else:
            leader, rough = max(zip(wanted, starts[row], strict=True), key=lambda pair: pair[1][0].score)
            best = leader.refine(fine_map, rough)
        boxes[i] = leader.box(best, fine_map)
        for j, finder in enumerate(wanted + unwanted):
            scores[j, i] = best.score if finder is leader else _score_at(finder, coarse_map[row], fine_map, boxes[i])
    scores = scores.clip(0, 1)
    return Ranking(rows, combine(list(scores[: len(like)]), list(scores[len(like) :])), boxes)


def explain(query: Example, found: Example) -> list[Correspondence]:
    """The tiles of the mark, and where each lies in the result."""
    finder, fine_map, placement = _recover(query, found)
    explained = []
    for centre, moved, sides in parts(finder.marked, fine_map, placement):
        here = _fractions(Placement(1, np.eye(2), centre).box(sides), finder.marked.fine_map)
        there = _fractions(moved.box(sides), fine_map)
        regions = _region_in(query.features, here), _region_in(found.features, there)
        explained.append(Correspondence(here, there, max(moved.score, 0.01), *regions))
    return explained


def outline(query: Example, found: Example) -> NDArray[np.bool_ | np.float32]:
    """The mark's outline, bent to fit the result by the outliner, on the result's working grid."""
    from cbir.outlining import Guide, Scan

    assert query.mark is not None
    mask, box, grey, shape = query.mark.mask, _box(query), query.features.grey, found.features.regions.shape
    if mask is None and not is_piece(box):
        mask = outlines.contents(box, grey, query.features.regions)
    if mask is None or min(*grey.shape, *shape, mask.sum()) < _LEAST_OUTLINED:
        return outlines.rectangle(_box(found), shape)
    finder, _, placement = _recover(query, found)
    if placement is finder.marked.itself:
        return mask
    placed = outlines.index_map(finder.marked.centre, placement)
    return Guide(Scan(grey), mask).outline(Scan(found.features.grey), placed)


def _box(example: Example) -> Floats:
    assert example.mark is not None
    return np.array(example.mark.box, float)


def _finder(example: Example) -> Finder:
    return Finder(example.features.column("coarse_map"), example.features.blob("fine_map"), _box(example))


def _candidates(
    like: Sequence[Example], finders: Sequence[Finder], pool: Pool
) -> tuple[NDArray[np.intp], dict[int, list[list[Placement]]]]:
    """The rows worth aligning, and for each the rough placements of each example."""
    effort = FOR_PIECE if any(finder.marked.is_piece for finder in finders) else USUAL
    signatures, coarse_map = pool.column("signature"), pool.column("coarse_map")
    kinship = np.max([signatures @ example.features.column("signature") for example in like], axis=0)
    scanned = pool.shortlist(kinship, max(effort.scanned // len(like), 2 * effort.aligned)).tolist()
    starts = {row: [finder.scan(coarse_map[row]) for finder in finders] for row in scanned}
    own = {example.features.column("coarse_map").tobytes() for example in like}
    promise = np.full(len(kinship), -np.inf)
    for row, rough in starts.items():
        promise[row] = 2 if coarse_map[row].tobytes() in own else sum(each[0].score for each in rough) / len(rough)
    return np.array([row for row in pool.shortlist(promise, effort.aligned).tolist() if row in starts], np.intp), starts


def _score_at(finder: Finder, coarse_map: NDArray[np.int8], fine_map: FineMap, box: Floats) -> float:
    """How well an example fits at a box. It counts for less if it has to leave the box to fit."""
    placement = finder.refine_at(coarse_map, fine_map, box)
    return placement.score * min(1, 2 * float(overlap(box, finder.box(placement, fine_map))))


def _recover(query: Example, found: Example) -> tuple[Finder, FineMap, Placement]:
    finder, blob = _finder(query), found.features.blob("fine_map")
    fine_map = FineMap(blob)
    if blob == query.features.blob("fine_map") and overlap(_box(query), _box(found)) > 0.9:
        return finder, fine_map, finder.marked.itself
    return finder, fine_map, finder.recover(found.features.column("coarse_map"), fine_map, _box(found))


def _fractions(box: Floats, fine_map: FineMap) -> Box:
    left, top, right, bottom = (box / np.tile(fine_map.size, 2)).clip(0, 1).tolist()
    return left, top, right, bottom


def _region_in(features: Features, box: Box) -> int | None:
    """The stored region whose box agrees best with this one, if any agrees by half."""
    fits = outlines.box_fits(features.regions, np.array(box))
    return int(fits.argmax()) if fits.max() >= 0.5 else None
