"""The default search for a whole picture: the cosine of signatures, lifted for copies that a fingerprint finds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Example, Features, Pool, Ranking, combine
from cbir.methods.whole import fingerprints

_DEEP_SHARE = 0.5
_SHORTLIST = 200


def _shares(deep: bool) -> dict[str, float]:
    return {"signature": 1 - _DEEP_SHARE, "deep": _DEEP_SHARE} if deep else {"signature": 1}


def vectors(column: Callable[[str], NDArray[Any]], deep: bool = False) -> NDArray[np.float32]:
    """Unit vectors. Two pictures that are not copies score `(1 + their dot product) / 2`."""
    return np.concatenate([column(name) * share**0.5 for name, share in _shares(deep).items()], axis=-1)


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool, *, deep: bool = False) -> Ranking:
    """Score every row, exactly. `deep` says that the archive has the column of that name."""
    scores = combine(*([_scores(example.features, pool, deep) for example in group] for group in (like, unlike)))
    rows = pool.shortlist(scores, _SHORTLIST)
    return Ranking(rows, scores[rows])


def _scores(query: Features, pool: Pool, deep: bool) -> NDArray[np.float32]:
    scores = np.add.reduce([pool.column(name) @ (query.column(name) * share) for name, share in _shares(deep).items()])
    agreements = fingerprints.agreements(query.column("fingerprint"), pool.column("fingerprint"))
    np.maximum(scores, agreements, out=scores, where=agreements > 0)
    scores = (scores + 1) / 2
    scores[scores > 1 - 1e-6] = 1  # a unit vector's square, but for rounding
    return np.maximum(scores, 0)
