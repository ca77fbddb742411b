"""The default search for a marked structure: gather candidates, score them for every example, explain and outline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cbir.methods import chance
from cbir.methods.contract import Box, Correspondence, Example, Features, Pool, Ranking, combine
from cbir.methods.mark import FineMap, Placement, chosen, outlines
from cbir.methods.mark.candidates import Candidates
from cbir.methods.mark.geometry import Floats
from cbir.methods.mark.marked import Marked, is_piece
from cbir.methods.mark.outlines import SMALLEST, region_at
from cbir.methods.mark.parts import parts
from cbir.methods.mark.seeking import Seeker, box_of, chance_of

__all__ = ["SMALLEST", "explain", "outline", "rank", "region_at"]

_LEAST_OUTLINED = 10
"""A mask of fewer pixels, or a picture with a shorter side, leaves nothing to bend."""
_MOST_RIVALS = 2000
"""Shortlists keep chance from rising further in a larger archive."""
_LEAST_WEIGHT = 0.01  # Of a tile in an explanation.
_SAME_REGION = 0.5  # The overlap from which a tile is named by a region.


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    """Find the structure that `like` marks. Counter-examples count against a result only at the place found."""
    wanted, unwanted = [Seeker(example) for example in like], [Seeker(example) for example in unlike]
    ranked = _anywhere(wanted, unwanted, pool) if pool.regions is None else chosen.rank(wanted, unwanted, pool)
    confidences = chance.confidence(ranked.scores, chance_of(wanted), min(len(pool.column("coarse_map")), _MOST_RIVALS))
    return replace(ranked, confidences=confidences)


def _anywhere(wanted: list[Seeker], unwanted: list[Seeker], pool: Pool) -> Ranking:
    found = Candidates(wanted, pool)
    found.gather()
    places = [(row, fit) for row, fits in found.fits.items() for fit in fits]
    scores = np.empty((len(wanted) + len(unwanted), len(places)))
    for i, (row, fit) in enumerate(places):
        maps, alone = (found.coarse_maps[row], found.fine_maps[row]), fit.alone or fit.placement.score == 1
        for j, seeker in enumerate(wanted + unwanted):
            scores[j, i] = (fit.placement if seeker is fit.seeker else seeker.fit_at(*maps, fit.box, alone)).score
    each = list(scores.clip(0, 1))
    rows, boxes = np.array([row for row, _ in places], np.intp), np.array([fit.box for _, fit in places])
    return Ranking(rows, combine(each[: len(wanted)], each[len(wanted) :]), boxes.reshape(-1, 4))


def explain(query: Example, found: Example) -> list[Correspondence]:
    """The tiles of the mark, and where each lies in the result."""
    marked, fine_map, placement = _recover(query, found)
    explained = []
    for centre, moved, sides in parts(marked, fine_map, placement):
        here = _fractions(Placement(1, np.eye(2), centre).box(sides), marked.fine_map)
        there = _fractions(moved.box(sides), fine_map)
        regions = _region_in(query.features, here), _region_in(found.features, there)
        explained.append(Correspondence(here, there, max(moved.score, _LEAST_WEIGHT), *regions))
    return explained


def outline(query: Example, found: Example) -> NDArray[np.bool_ | np.float32]:
    """The mark's outline, bent to fit the result by the outliner, on the result's working grid."""
    from cbir.outlining import Guide, Scan

    assert query.mark is not None
    mask, box, grey, shape = query.mark.mask, box_of(query), query.features.grey, found.features.regions.shape
    if mask is None and not is_piece(box):
        mask = outlines.contents(box, grey, query.features.regions)
    if mask is None or min(*grey.shape, *shape, mask.sum()) < _LEAST_OUTLINED:
        return outlines.rectangle(box_of(found), shape)
    marked, _, placement = _recover(query, found)
    if placement is marked.itself:
        return mask
    placed = outlines.index_map(marked.centre, placement)
    return Guide(Scan(grey), mask).outline(Scan(found.features.grey), placed)


def _recover(query: Example, found: Example) -> tuple[Marked, FineMap, Placement]:
    seeker, blob, box = Seeker(query), found.features.blob("fine_map"), box_of(found)
    fine_map = FineMap(blob)
    if seeker.is_itself(blob, box):
        return seeker.marked, fine_map, seeker.marked.itself
    return seeker.marked, fine_map, seeker.recover(found.features.column("coarse_map"), fine_map, box)


def _fractions(box: Floats, fine_map: FineMap) -> Box:
    left, top, right, bottom = (box / np.tile(fine_map.size, 2)).clip(0, 1).tolist()
    return left, top, right, bottom


def _region_in(features: Features, box: Box) -> int | None:
    """The stored region whose box agrees best with this one, if any agrees by half."""
    fits = outlines.box_fits(features.regions, np.array(box))
    return int(fits.argmax()) if fits.max() >= _SAME_REGION else None
