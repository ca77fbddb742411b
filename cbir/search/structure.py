"""The default search for a marked structure: shortlist by signature, scan coarse maps, then align the best closely."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.alignment import Finder, Placement, Sketch, outlines, overlap
from cbir.alignment.geometry import Floats
from cbir.alignment.outlines import SMALLEST, region_at
from cbir.alignment.parts import parts
from cbir.search.ranking import Box, Correspondence, Example, Features, Pool, Ranking, combine

__all__ = ["SMALLEST", "explain", "outline", "rank", "region_at"]

SCANNED = 400
"""The images whose coarse maps are scanned for one example. Several examples share this budget."""
SCANNED_FOR_PIECE = 4000
ALIGNED = 80
"""The images whose sketches are fetched and aligned."""


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    """Find the structure that `like` marks. Counter-examples count against a result only at the place found."""
    wanted, unwanted = [_finder(example) for example in like], [_finder(example) for example in unlike]
    signatures, places = pool.column("signature"), pool.column("places")
    kinship = np.max([signatures @ example.features.column("signature") for example in like], axis=0)
    budget = SCANNED_FOR_PIECE if any(finder.subject.is_piece for finder in wanted) else SCANNED
    scanned = pool.shortlist(kinship, max(budget // len(like), 2 * ALIGNED)).tolist()

    starts = {row: [finder.scan(places[row]) for finder in wanted] for row in scanned}
    promise = np.full(len(kinship), -np.inf)
    promise[scanned] = [np.mean([each[0].score for each in starts[row]]) for row in scanned]
    rows = np.array(
        [row for row in pool.shortlist(promise, ALIGNED * (4 if budget > 1000 else 1)).tolist() if row in starts],
        np.intp,
    )

    own = {example.features.blob("sketch"): finder for example, finder in zip(like, wanted, strict=True)}
    scores, boxes = np.empty(len(rows)), np.empty((len(rows), 4))
    for i, (row, blob) in enumerate(zip(rows.tolist(), pool.blobs("sketch", rows), strict=True)):
        sketch = Sketch(blob)
        if blob in own:
            leader, best = own[blob], own[blob].identity()
        else:
            leader, rough = max(zip(wanted, starts[row], strict=True), key=lambda pair: pair[1][0].score)
            best = leader.refine(sketch, rough)
        boxes[i] = leader.box(best, sketch)
        liked, disliked = (
            [
                np.float64(best.score if each is leader else _score_at(each, places[row], sketch, boxes[i]))
                for each in side
            ]
            for side in (wanted, unwanted)
        )
        scores[i] = combine(liked, disliked)
    return Ranking(rows, scores.clip(0, 1), boxes)


def explain(query: Example, found: Example) -> list[Correspondence]:
    """The tiles of the mark, and where each lies in the result."""
    finder, sketch, placement = _recover(query, found)
    explained = []
    for centre, moved, sides in parts(finder.subject, sketch, placement):
        here = _fractions(Placement(1, np.eye(2), centre).box(sides), finder.subject.sketch)
        there = _fractions(moved.box(sides), sketch)
        regions = _region_in(query.features, here), _region_in(found.features, there)
        explained.append(Correspondence(here, there, max(moved.score, 0.01), *regions))
    return explained


def outline(query: Example, found: Example) -> NDArray[np.bool_]:
    """The structure's pixels on the result's working grid: never none, and none outside the result's box."""
    finder, sketch, placement = _recover(query, found)
    assert query.mark is not None
    mask = (
        query.mark.mask
        if query.mark.mask is not None
        else outlines.within(_box(query), finder.subject.sketch.grey.shape)
    )
    frame = outlines.within(_box(found), sketch.grey.shape)
    carried = outlines.carry(mask, finder.subject.centre, placement, sketch.grey.shape) & frame
    return carried if carried.any() else frame


def _box(example: Example) -> Floats:
    assert example.mark is not None
    return np.array(example.mark.box, float)


def _finder(example: Example) -> Finder:
    return Finder(example.features.column("places"), example.features.blob("sketch"), _box(example))


def _score_at(finder: Finder, places: NDArray[np.int8], sketch: Sketch, box: Floats) -> float:
    """How well an example fits at a box. It counts for less if it has to leave the box to fit."""
    placement = finder.refine_at(places, sketch, box)
    return max(placement.score, 0) * min(1, 2 * float(overlap(box, finder.box(placement, sketch))))


def _recover(query: Example, found: Example) -> tuple[Finder, Sketch, Placement]:
    finder, blob = _finder(query), found.features.blob("sketch")
    sketch = Sketch(blob)
    if blob == query.features.blob("sketch") and overlap(_box(query), _box(found)) > 0.9:
        return finder, sketch, finder.identity()
    return finder, sketch, finder.recover(found.features.column("places"), sketch, _box(found))


def _fractions(box: Floats, sketch: Sketch) -> Box:
    left, top, right, bottom = (box / np.tile(sketch.size, 2)).clip(0, 1).tolist()
    return left, top, right, bottom


def _region_in(features: Features, box: Box) -> int | None:
    """The stored region whose box agrees best with this one, if any agrees by half."""
    regions = features.regions
    fits = overlap(box, regions.boxes / np.tile(regions.shape[::-1], 2))
    return int(fits.argmax()) if fits.max() >= 0.5 else None
