"""The stored images that one search may return, and the best of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.store import reading
from cbir.store.cache import Snapshot
from cbir.store.store import Store

_SIFTED_SINGLY = 4000


class NoneAllowed(Exception):
    """No stored image passes the filters."""


class ArchivePool:
    """Only rows that are `allowed` and pass the `sieve` are returned. Both apply before any list is cut."""

    def __init__(
        self,
        store: Store,
        snapshot: Snapshot,
        allowed: NDArray[np.bool_],
        k: int,
        per_series: int | None,
        sieve: reading.Sieve | None = None,
    ) -> None:
        self._store, self._snapshot, self._allowed = store, snapshot, allowed
        self._k, self._per_series, self._sieve = k, per_series, sieve
        self.regions = None
        if sieve:
            self._allowed, self._sifted = allowed.copy(), np.zeros_like(allowed)

    def column(self, name: str) -> NDArray[Any]:
        return self._snapshot.column(name)

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        return reading.data(self._store, name, np.asarray(rows).tolist())

    def shortlist(self, scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
        """A series may fill only so much of a shortlist that k results are left once each series is cut."""
        count = max(count, self._k)
        quota = self._per_series and self._per_series * (count // self._k)
        rows = self.best(np.arange(len(scores)), scores, count, quota)
        if self._sieve and not rows.size:
            raise NoneAllowed
        return rows

    def best(
        self, rows: NDArray[np.intp], scores: NDArray[np.floating], count: int, quota: int | None
    ) -> NDArray[np.intp]:
        """The positions of the `count` best permitted rows, at most `quota` of a series. Ties go to the older row."""
        permitted = self._allowed[rows]
        places = np.flatnonzero(permitted)
        keys = np.nan_to_num(scores if len(places) == len(rows) else scores[places], copy=True)
        reach = count
        while True:
            near = places
            if reach < len(places):
                near = places[keys >= np.partition(keys, -reach)[-reach]]
            passed = near[self._sift(rows[near])]
            ordered = passed[np.lexsort((rows[passed], -scores[passed]))]
            chosen = ordered[_within_quota(self._snapshot.series[rows[ordered]], quota)][:count]
            if len(chosen) == count or len(near) == len(places):
                return chosen
            reach *= 8

    def _sift(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of these rows pass. Most filters pass enough of the best rows, so all are tried only if these fail."""
        if self._sieve and (unknown := rows[~self._sifted[rows]]).size:
            few = len(unknown) <= _SIFTED_SINGLY
            passing = np.array(self._sieve(unknown.tolist() if few else None), np.intp)
            tried = unknown if few else np.arange(len(self._allowed))
            self._allowed[tried] &= np.isin(tried, passing)
            self._sifted[tried] = True
        return self._allowed[rows]


def _within_quota(series: NDArray[np.int64], quota: int | None) -> NDArray[np.bool_]:
    """Whether each item is among the first `quota` of its series, or belongs to none."""
    if not quota or not series.any():
        return np.ones(len(series), bool)
    order = np.argsort(series, kind="stable")
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - np.searchsorted(series[order], series[order])
    return (turn < quota) | (series == 0)
