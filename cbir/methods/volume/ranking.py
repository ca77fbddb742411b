"""Rank volumes by the mean likeness of paired slices. The query is cut in the plane of each volume that it meets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Box, Correspondence, Example, Ranking, combine
from cbir.methods.volume import copies
from cbir.methods.volume.pairing import Pairing, pair
from cbir.methods.volume.stacks import Stack, VolumeFeatures, VolumePool
from cbir.methods.whole import thumbnails

SLICES = 16
"""So many of the query's slices stand for it."""
SHORTLIST = 50
"""Slices are paired in order for this many volumes: those that would score best if order did not count."""
OVERLAID = 20
"""The best so many of those are tried as the source of a copy."""
COPY = 0.6
"""From this agreement of their edges to 1, two volumes' score is lifted ever nearer to 1."""
_MOST_OVERLAID_SLICES = 48
_LEAST_WEIGHT = 1e-6


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: VolumePool) -> Ranking:
    queries = [cast(VolumeFeatures, example.features) for example in (*like, *unlike)]
    rows = pool.shortlist(np.mean([_bounds(query, pool) for query in queries[: len(like)]], axis=0), SHORTLIST)
    pairings = [_pairings(query, pool, rows) for query in queries]
    scores = (1 + np.array([[pairing.cosine for pairing in each] for each in pairings])) / 2
    scores[scores > 1 - 1e-6] = 1  # a unit vector's square, but for rounding
    boxes = [_slab(pool.stacks[row][0].axis, *pairing.span) for row, pairing in zip(rows, pairings[0], strict=True)]
    return Ranking(rows, combine(list(scores[: len(like)]), list(scores[len(like) :])), np.reshape(boxes, (-1, 6)))


def explain(query: Example, found: Example) -> list[Correspondence]:
    """Each of the query's slices that lies within the result, with its partner. A slice is a box of no thickness."""
    asked, other = cast(VolumeFeatures, query.features), cast(VolumeFeatures, found.features)
    theirs = other.sections(other.axis, None)
    axis, senses = _facing(asked, theirs.stack)
    ours = asked.sections(axis, SLICES)
    cosines = ours.signatures @ theirs.signatures.T
    pairing = pair(ours.stack, theirs.stack, cosines, senses)
    if (places := _overlaid(asked, theirs.stack)).size:
        pairing = _as_copy(asked, theirs.stack, theirs.thumbnails[places], pairing)
    return [
        Correspondence(
            _slab(axis, *[ours.stack.levels[n]] * 2),
            _slab(theirs.stack.axis, *[theirs.stack.levels[partner]] * 2),
            max(1 + float(cosines[n, partner]), _LEAST_WEIGHT),
        )
        for n, partner in enumerate(pairing.partners.tolist())
        if partner >= 0
    ]


def _pairings(query: VolumeFeatures, pool: VolumePool, rows: NDArray[np.intp]) -> list[Pairing]:
    signatures, stacks, pairings = pool.slice_column("signature"), [pool.stacks[row] for row in rows.tolist()], []
    for theirs, slices in stacks:
        axis, senses = _facing(query, theirs)
        ours = query.sections(axis, SLICES)
        pairings.append(pair(ours.stack, theirs, ours.signatures @ signatures[slices].T, senses))
    best = np.argsort([-pairing.cosine for pairing in pairings], kind="stable")[:OVERLAID].tolist()
    tried = {n: stacks[n][1][places] for n in best if (places := _overlaid(query, stacks[n][0])).size}
    if tried:
        fetched = pool.slice_arrays("thumbnail", np.concatenate(list(tried.values())))
        for n, packed in zip(tried, np.split(fetched, np.cumsum(list(map(len, tried.values())))), strict=False):
            pairings[n] = _as_copy(query, stacks[n][0], packed, pairings[n])
    return pairings


def _overlaid(query: VolumeFeatures, theirs: Stack) -> NDArray[np.intp]:
    """The places in a stack of the slices that a query is laid over: none, if it can be no copy by its size."""
    count = len(theirs.levels) * copies.could_hold(theirs, query.sections(_facing(query, theirs)[0], SLICES).stack)
    return np.arange(0, count, -(-len(theirs.levels) // _MOST_OVERLAID_SLICES))


def _as_copy(query: VolumeFeatures, theirs: Stack, packed: NDArray[np.uint8], alike: Pairing) -> Pairing:
    """The pairing by signatures, or a better one if the query is a copy. `packed` are the overlaid thumbnails."""
    (axis, senses), places = _facing(query, theirs), _overlaid(query, theirs)
    ours = query.sections(axis, SLICES)
    pixels = (thumbnails.unpack(each).whole for each in (ours.thumbnails, packed))
    laid = copies.overlay(ours.stack, next(pixels), replace(theirs, levels=theirs.levels[places]), next(pixels), senses)
    if laid.cosine <= COPY:
        return alike
    cosine = alike.cosine + (1 - alike.cosine) * (laid.cosine - COPY) / (1 - COPY)
    if len(places) < len(theirs.levels) and np.allclose(laid.span, alike.span, rtol=0, atol=1 / len(places)):
        return alike._replace(cosine=cosine)  # They agree, and it had every slice to choose from.
    return Pairing(cosine, np.where(laid.partners < 0, -1, places[laid.partners]), laid.span)


def _bounds(query: VolumeFeatures, pool: VolumePool) -> NDArray[np.float64]:
    """For each volume, the mean cosine if each of the query's slices could take any of its own."""
    by_axis = defaultdict(list)
    for row in np.flatnonzero(pool.permitted).tolist():
        by_axis[_facing(query, pool.stacks[row][0])[0]].append(row)
    bounds, signatures = np.zeros(len(pool.stacks)), pool.slice_column("signature")
    for axis, rows in by_axis.items():
        slices = [pool.stacks[row][1] for row in rows]
        cosines = (query.sections(axis, SLICES).signatures @ signatures.T)[:, np.concatenate(slices)]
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
