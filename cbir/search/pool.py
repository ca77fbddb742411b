"""The stored images or volumes that one search may return, and the best of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Measures
from cbir.store import arrays, graph
from cbir.store.anatomy import structures
from cbir.store.caching.cache import Snapshot
from cbir.store.pictures import reading
from cbir.store.querying import within
from cbir.store.stacks import volumes
from cbir.store.store import Store

if TYPE_CHECKING:
    from cbir.methods.volume.stacks import Stack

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
        regions: Mapping[int, NDArray[np.intp]] | None = None,
    ) -> None:
        self._store, self._snapshot, self._allowed = store, snapshot, allowed
        self._k, self._per_series, self._sieve = k, per_series, sieve
        self._series, self.regions = snapshot.series, regions
        if sieve:
            self._allowed, self._sifted = allowed.copy(), np.zeros_like(allowed)

    def column(self, name: str) -> NDArray[Any]:
        return self._snapshot.column(name)

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        return reading.data(self._store, name, np.asarray(rows).tolist())

    def measures(self) -> Mapping[int, Measures]:
        measured = structures.measures(self._store.connection, "Image")
        rows = within.rows_of(self._store, list(measured))[0]
        return {row: measured[name] for name, row in rows.items() if row < len(self._allowed)}

    def shortlist(
        self, scores: NDArray[np.floating], count: int, rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.intp]:
        """A series may fill only so much of a shortlist that k results are left once each series is cut."""
        count = max(count, self._k)
        quota = self._per_series and self._per_series * (count // self._k)
        rows = np.arange(len(scores)) if rows is None else rows
        rows = rows[self.best(rows, scores, count, quota)]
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
            chosen = ordered[_within_quota(self._series[rows[ordered]], quota)][:count]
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


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The volumes of one snapshot, as rows."""

    state: graph.State
    ids: list[str]
    stacks: list[tuple["Stack", NDArray[np.intp]]]
    columns: dict[str, NDArray[Any]]

    def any_slice(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each volume, whether any of its slices has the flag."""
        return np.array([flags[slices].any() for _, slices in self.stacks], bool)


_catalogues: WeakKeyDictionary[Store, Catalogue] = WeakKeyDictionary()


def catalogue(store: Store, snapshot: Snapshot) -> Catalogue:
    """It is kept until the archive changes."""
    from cbir.search.volumes import Axes

    found = _catalogues.get(store)
    if found is None or found.state != snapshot.state:
        found = Catalogue(snapshot.state, [], [], {})
        for volume in volumes.volumes(store):
            stack, order = Axes(volume.grid).own_stack(volume.planes)
            rows = np.array(volume.rows, np.intp)[order]
            if rows.max() < len(snapshot.alive):  # Any other was added after the snapshot.
                found.ids.append(volume.id)
                found.stacks.append((stack, rows))
        _catalogues[store] = found
    return found


class ArchiveVolumePool(ArchivePool):
    """Its rows are those of the snapshot's catalogue of volumes."""

    def __init__(
        self,
        store: Store,
        snapshot: Snapshot,
        allowed: NDArray[np.bool_],
        k: int,
        per_series: int | None,
        regions: Mapping[int, NDArray[np.intp]] | None = None,
    ) -> None:
        super().__init__(store, snapshot, allowed, k, per_series, None, regions)
        self._catalogue = catalogue(store, snapshot)
        self._series = snapshot.series[[slices[0] for _, slices in self.stacks]]

    @property
    def ids(self) -> Sequence[str]:
        return self._catalogue.ids

    @property
    def stacks(self) -> Sequence[tuple["Stack", NDArray[np.intp]]]:
        return self._catalogue.stacks

    @property
    def permitted(self) -> NDArray[np.bool_]:
        return self._allowed

    def slice_column(self, name: str) -> NDArray[Any]:
        return self._snapshot.column(name)

    def slice_arrays(self, name: str, slices: NDArray[np.intp]) -> NDArray[Any]:
        return arrays.stack(super().blobs(name, slices))

    def column(self, name: str) -> NDArray[Any]:
        if name not in self._catalogue.columns:
            self._catalogue.columns[name] = arrays.stack(volumes.data(self._store, name, self.ids))
        return self._catalogue.columns[name]

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        return volumes.data(self._store, name, [self.ids[row] for row in rows])

    def measures(self) -> Mapping[int, Measures]:
        measured = structures.measures(self._store.connection, "Volume")
        return {row: measured[name] for row, name in enumerate(self.ids) if name in measured}


def _within_quota(series: NDArray[np.int64], quota: int | None) -> NDArray[np.bool_]:
    """Whether each item is among the first `quota` of its series, or belongs to none."""
    if not quota or not series.any():
        return np.ones(len(series), bool)
    order = np.argsort(series, kind="stable")
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - np.searchsorted(series[order], series[order])
    return (turn < quota) | (series == 0)
