"""Rank volumes by the mean likeness of paired slices. The query is cut in the plane of each volume that it meets."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Box, Correspondence, Example, Ranking, combine
from cbir.methods.volume.pairing import pair
from cbir.methods.volume.stacks import Stack, VolumeFeatures, VolumePool

SLICES = 16
"""So many of the query's slices stand for it."""
SHORTLIST = 50
"""Slices are paired in order for this many volumes: those that would score best if order did not count."""
_LEAST_WEIGHT = 1e-6


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: VolumePool) -> Ranking:
    queries = [cast(VolumeFeatures, example.features) for example in (*like, *unlike)]
    signatures = pool.slice_column("signature")
    rows = pool.shortlist(np.mean([_bounds(query, pool) for query in queries[: len(like)]], axis=0), SHORTLIST)
    scores, boxes = np.empty((len(queries), len(rows))), np.empty((len(rows), 6))
    for place, row in enumerate(rows.tolist()):
        theirs, slices = pool.stacks[row]
        for number, query in enumerate(queries):
            axis, senses = _facing(query, theirs)
            ours, vectors = query.sections(axis, SLICES)
            pairing = pair(ours, theirs, vectors @ signatures[slices].T, senses)
            scores[number, place] = (1 + pairing.cosine) / 2
            if number == 0:
                boxes[place] = _slab(theirs.axis, *pairing.span)
    scores[scores > 1 - 1e-6] = 1  # a unit vector's square, but for rounding
    return Ranking(rows, combine(list(scores[: len(like)]), list(scores[len(like) :])), boxes)


def explain(query: Example, found: Example) -> list[Correspondence]:
    """Each of the query's slices that lies within the result, with its partner. A slice is a box of no thickness."""
    asked, other = cast(VolumeFeatures, query.features), cast(VolumeFeatures, found.features)
    theirs, their_vectors = other.sections(other.axis, None)
    axis, senses = _facing(asked, theirs)
    ours, vectors = asked.sections(axis, SLICES)
    cosines = vectors @ their_vectors.T
    return [
        Correspondence(
            _slab(axis, *[ours.levels[n]] * 2),
            _slab(theirs.axis, *[theirs.levels[partner]] * 2),
            max(1 + float(cosines[n, partner]), _LEAST_WEIGHT),
        )
        for n, partner in enumerate(pair(ours, theirs, cosines, senses).partners.tolist())
        if partner >= 0
    ]


def _bounds(query: VolumeFeatures, pool: VolumePool) -> NDArray[np.float64]:
    """For each volume, the mean cosine if each of the query's slices could take any of its own."""
    by_axis = defaultdict(list)
    for row in np.flatnonzero(pool.permitted).tolist():
        by_axis[_facing(query, pool.stacks[row][0])[0]].append(row)
    bounds, signatures = np.zeros(len(pool.stacks)), pool.slice_column("signature")
    for axis, rows in by_axis.items():
        slices = [pool.stacks[row][1] for row in rows]
        cosines = (query.sections(axis, SLICES)[1] @ signatures.T)[:, np.concatenate(slices)]
        starts = np.cumsum([0, *map(len, slices[:-1])])
        bounds[rows] = np.maximum.reduceat(cosines, starts, axis=1).clip(0).mean(axis=0)
    return bounds


def _facing(query: VolumeFeatures, theirs: Stack) -> tuple[int, tuple[int, ...]]:
    """The query's axis that runs most nearly as a stack does, and the senses in which it may run."""
    if query.directions is None or theirs.direction is None:
        return query.axis, (1, -1)
    cosines = query.directions @ theirs.direction
    axis = int(np.abs(cosines).argmax())
    return axis, (1 if cosines[axis] > 0 else -1,)


def _slab(axis: int, start: float, end: float) -> Box:
    box = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0]
    box[2 - axis], box[5 - axis] = float(start), float(end)
    return tuple(box)
