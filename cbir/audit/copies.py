"""Groups of exact and near copies, from plain arrays."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole.fingerprints import Fingerprint, agreements

_NEAR = 0.8
"""The least agreement of near copies. It is stricter than a search's, since a person may delete by it."""
_CLOSEST = 16
"""The most earlier pictures that one is paired with. So memory grows with the rows, not with the pairs."""


def groups(fingerprints: Fingerprint, series: NDArray[np.integer], digests: NDArray[np.integer]) -> list[NDArray]:
    """The rows of each group of two or more, ascending, in the order of their first rows.

    `series` numbers each row's series, with 0 for none. Rows with one number in `digests` have the same pixels, and
    are always in one group. Near copies then join, the closest first, unless that would put two different pictures of
    one series together, or the two groups' founders are not copies of each other. So a chain of likenesses is no group.
    """
    if not len(digests):
        return []
    _, firsts, pictures = np.unique(digests, return_index=True, return_inverse=True)
    distinct = fingerprints[firsts]
    members, within = defaultdict(list), defaultdict(set)
    for row, (picture, number) in enumerate(zip(pictures.tolist(), series.tolist(), strict=True)):
        members[picture].append(row)
        if number:
            within[picture].add(number)

    founders = np.arange(len(firsts))
    for _, one, other in sorted(_near_pairs(distinct, series[firsts]), reverse=True):
        small, large = sorted((founders[one], founders[other]), key=lambda founder: len(members[founder]))
        if small == large or not within[small].isdisjoint(within[large]):
            continue
        if agreements(distinct[small], distinct[large, None])[0] >= _NEAR:
            founders[pictures[members[small]]] = large
            members[large] += members.pop(small)
            within[large] |= within.pop(small)
    return [np.array(rows) for rows in sorted(sorted(rows) for rows in members.values() if len(rows) > 1)]


def _near_pairs(distinct: Fingerprint, series: NDArray) -> Iterator[tuple[float, int, int]]:
    """Agreements, each with its two pictures."""
    for picture, fingerprint in enumerate(distinct):
        agreeing = agreements(fingerprint, distinct[:picture])
        near = np.flatnonzero(agreeing >= _NEAR)
        if series[picture]:
            near = near[series[near] != series[picture]]
        for other in near[np.argsort(-agreeing[near], kind="stable")[:_CLOSEST]].tolist():
            yield float(agreeing[other]), picture, other
