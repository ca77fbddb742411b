"""Search by the similarity of patterns, as Iakovidis et al. published it."""

from collections.abc import Sequence

import numpy as np

from cbir.errors import InputError
from cbir.methods import pattern as patterns
from cbir.methods.contract import Correspondence, Example, Pool, Ranking, combine
from cbir.settings import Settings

TRANSPORTED = 2000
"""Transport is solved for this many images: those with the highest upper bound."""


def rank(
    like: Sequence[Example], unlike: Sequence[Example], pool: Pool, coupling: patterns.Coupling = "all"
) -> Ranking:
    if any(example.mark for example in (*like, *unlike)):
        raise InputError("a pattern describes a whole image: leave out the mark, or choose another method")
    wanted, unwanted = ([example.features.column("pattern") for example in side] for side in (like, unlike))
    stored = pool.column("pattern")
    rows = np.arange(len(stored))
    if coupling == "transport":
        rows = pool.shortlist(combine([patterns.transport_bound(each, stored) for each in wanted], []), TRANSPORTED)
        stored = stored[rows]
    scores = combine(*([patterns.similarity(each, stored, coupling) for each in side] for side in (wanted, unwanted)))
    return Ranking(rows, np.minimum(scores, 1))


def explain(
    query: Example, found: Example, *, settings: Settings, coupling: patterns.Coupling = "all"
) -> list[Correspondence]:
    """The pairs of specimens that meet, each with the boxes round its windows and its part of the score."""
    ours, theirs = query.features.column("pattern"), found.features.column("pattern")
    parts = patterns.contributions(ours, theirs[None], coupling)[0]
    sides = (query.features.grey, patterns.Pattern.unpack(ours)), (found.features.grey, patterns.Pattern.unpack(theirs))
    query_boxes, boxes = (patterns.specimen_boxes(*side, settings).tolist() for side in sides)
    query_masks, masks = (
        patterns.specimen_map(*side, settings) == np.arange(len(ours))[:, None, None] for side in sides
    )
    pairs = [
        Correspondence(
            tuple(query_boxes[i]), tuple(boxes[j]), float(parts[i, j]), query_mask=query_masks[i], mask=masks[j]
        )
        for i, j in np.argwhere(parts > 0)
    ]
    return sorted(pairs, key=lambda pair: -pair.weight)
