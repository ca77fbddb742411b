"""The default search for a whole picture: the cosine of signatures, lifted for copies that a fingerprint finds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.methods import registry
from cbir.methods.contract import Example, Features, Pool, Ranking, combine
from cbir.methods.whole import fingerprints
from cbir.settings import Settings

_VECTORS = ("signature", "deep")
_PLAIN = Settings()
_SHORTLIST = 200


def _shares(settings: Settings) -> dict[str, float]:
    """The vectors that the archive has weigh alike."""
    present = [name for name in registry.stored(settings) if name in _VECTORS]
    return dict.fromkeys(present, 1 / len(present))


def vectors(column: Callable[[str], NDArray[Any]], settings: Settings = _PLAIN) -> NDArray[np.float32]:
    """Unit vectors. Two pictures that are not copies score `(1 + their dot product) / 2`."""
    return np.concatenate([column(name) * share**0.5 for name, share in _shares(settings).items()], axis=-1)


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool, settings: Settings = _PLAIN) -> Ranking:
    """Score every row, exactly."""
    scores = combine(*([_scores(example.features, pool, settings) for example in group] for group in (like, unlike)))
    rows = pool.shortlist(scores, _SHORTLIST)
    return Ranking(rows, scores[rows])


def _scores(query: Features, pool: Pool, settings: Settings) -> NDArray[np.float32]:
    scores = np.add.reduce(
        [pool.column(name) @ (query.column(name) * share) for name, share in _shares(settings).items()]
    )
    agreements = fingerprints.agreements(query.column("fingerprint"), pool.column("fingerprint"))
    np.maximum(scores, agreements, out=scores, where=agreements > 0)
    scores = (scores + 1) / 2
    scores[scores > 1 - 1e-6] = 1  # a unit vector's square, but for rounding
    return np.maximum(scores, 0)
