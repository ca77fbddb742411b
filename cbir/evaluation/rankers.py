"""The search methods, and the thumbnail that they must beat, ranking a whole cohort for one query after another."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cbir.methods import registry
from cbir.methods.contract import Example, Pool, Ranking
from cbir.methods.whole import thumbnails
from cbir.search.cohort import Cohort, Item
from cbir.search.pool import ArchivePool, ArchiveVolumePool, catalogue
from cbir.search.stored import Stored
from cbir.search.volumes import StoredVolume

T = TypeVar("T")
Rank = Callable[[Sequence[Example], Sequence[Example], Pool], Ranking]
THUMBNAIL = "thumbnail"
_REMEMBERED = 10_000
"""The most blobs that are kept between queries."""


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


class Searches:
    """Searches as the engine does with `other_patients`, for `k` results and one of each series."""

    def __init__(self, cohort: Cohort, k: int) -> None:
        self.cohort, self.k = cohort, k
        self.blobs: dict[tuple[type, str, int], bytes] = {}
        self._ranks: dict[tuple[str, str], Rank] = {}

    def features(self, row: int) -> "_Cached":
        return _Cached(self.cohort, row)

    def whole(self, name: str, item: Item) -> NDArray[np.intp]:
        """Every permitted row from best to worst: those beyond a shortlist follow in the order that drew it up.

        A volume is ranked against volumes, each as one of its slices. A method that takes none gets its middle slice.
        """
        allowed, store, snapshot = self.cohort.others(item.row), self.cohort.store, self.cohort.snapshot
        pool: _Pictures | _Volumes
        if item.volume and name in registry.names("volume"):
            listed = catalogue(store, snapshot)
            rows = np.array([slices[0] for _, slices in listed.stacks], np.intp)
            allowed = ~listed.any_slice(~allowed)
            pool, example = _Volumes(store, snapshot, allowed, self.k, 1), Example(StoredVolume(store, item.volume))
        else:
            rows = np.arange(len(allowed))
            pool, example = _Pictures(store, snapshot, allowed, self.k, 1), Example(self.features(item.row))
        if not allowed.any():
            return rows[:0]
        pool.known = self.blobs
        ranking = self._rank(name, "volume" if isinstance(pool, _Volumes) else "image")([example], [], pool)
        noted = pool.first is not None and len(pool.first) == len(rows)
        order = np.arctan(pool.first, dtype=np.float64) - 2 if noted else np.full(len(rows), -1.0)  # type: ignore[arg-type]
        np.maximum.at(order, ranking.rows, np.clip(ranking.scores, 0, 1, dtype=np.float64))
        return rows[pool.best(np.arange(len(order)), order, len(order), 1)]

    def marked(self, name: str, example: Example, row: int) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        """The best `k` rows, and the best box in each."""
        allowed = self.cohort.others(row)
        if not allowed.any():
            return np.zeros(0, np.intp), np.zeros((0, 4))
        pool = _Pictures(self.cohort.store, self.cohort.snapshot, allowed, self.k, 1)
        pool.known = self.blobs
        ranking = self._rank(name, "mark")([example], [], pool)
        assert ranking.boxes is not None
        scores = np.clip(ranking.scores, 0, 1, dtype=np.float64)
        order = np.argsort(-scores, kind="stable")
        leaders = order[np.unique(ranking.rows[order], return_index=True)[1]]  # A row comes once for each instance.
        best = leaders[pool.best(ranking.rows[leaders], scores[leaders], self.k, 1)]
        return ranking.rows[best], ranking.boxes[best]

    def _rank(self, name: str, query: Any) -> Rank:
        if name == THUMBNAIL:
            return self._by_thumbnail
        if (name, query) not in self._ranks:
            self._ranks[name, query] = registry.choose(name, query, self.cohort.snapshot.settings).rank
        return self._ranks[name, query]

    def _by_thumbnail(self, like: Sequence[Example], _unlike: Sequence[Example], _pool: Pool) -> Ranking:
        """The correlation of small pictures. A mark is taken to lie at the same place in each."""
        features, mark = like[0].features, like[0].mark
        assert isinstance(features, _Cached)
        scores = (1 + self._thumbnails @ self._thumbnails[features.image.row]) / 2
        return Ranking(np.arange(len(scores)), scores, np.tile(mark.box, (len(scores), 1)) if mark else None)

    @cached_property
    def _thumbnails(self) -> NDArray[np.float32]:
        return thumbnails.standardised(thumbnails.unpack(self.cohort.snapshot.column("thumbnail")).whole)


class _Cached(Stored):
    """A stored image whose columns come from the cache."""

    def __init__(self, cohort: Cohort, row: int) -> None:
        super().__init__(cohort.store, cohort.image(row))
        self._snapshot = cohort.snapshot

    def column(self, name: str) -> NDArray[Any]:
        return np.array(self._snapshot.column(name)[self.image.row])


class _Pictures(ArchivePool):
    """Shares the blobs that it fetches with later queries, and notes the scores of its first shortlist."""

    known: dict[tuple[type, str, int], bytes]
    first: NDArray[np.floating] | None = None

    def shortlist(
        self, scores: NDArray[np.floating], count: int, rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.intp]:
        if self.first is None and rows is None:
            self.first = scores.copy()
        return super().shortlist(scores, count, rows)

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        if len(self.known) > _REMEMBERED:
            self.known.clear()
        keys = [(type(self), name, row) for row in np.asarray(rows).tolist()]
        if missing := [key for key in keys if key not in self.known]:
            self.known.update(zip(missing, super().blobs(name, np.array([key[-1] for key in missing])), strict=True))
        return [self.known[key] for key in keys]


class _Volumes(_Pictures, ArchiveVolumePool):
    pass
