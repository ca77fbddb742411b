"""The search methods, and the thumbnail that they must beat, ranking a whole cohort for one query after another."""

import io
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.methods import registry
from cbir.methods.contract import Example, Pool, Ranking
from cbir.search.cohort import Cohort
from cbir.search.pool import ArchivePool
from cbir.search.stored import Stored
from cbir.store import reading

T = TypeVar("T")
Rank = Callable[[Sequence[Example], Sequence[Example], Pool], Ranking]
THUMBNAIL = "thumbnail"
_SIDE = 32
_PAGE = 200
_REMEMBERED = 10_000
"""The most blobs that are kept between queries."""


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


class Trial:
    """Searches as the engine does with `other_patients`, for `k` results and one of each series."""

    def __init__(self, cohort: Cohort, k: int) -> None:
        self.cohort, self.k = cohort, k
        self.blobs: dict[tuple[str, int], bytes] = {}

    def method(self, name: str, marked: bool) -> Rank:
        if name == THUMBNAIL:
            return self._by_thumbnail
        return registry.choose(name, "mark" if marked else "image", self.cohort.snapshot.settings).rank

    def features(self, row: int) -> "_Cached":
        return _Cached(self.cohort, row)

    def ranked(self, rank: Rank, example: Example, row: int) -> tuple[NDArray[np.intp], NDArray[np.floating] | None]:
        """Rows from best to worst and, for a marked example, the box in each.

        For a whole image every permitted row is there: those beyond a shortlist follow in the order that drew it up.
        """
        allowed = self.cohort.others(row)
        if not allowed.any():
            return np.zeros(0, np.intp), np.zeros((0, 4))
        pool = _Pool(self, allowed)
        ranking = rank([example], [], pool)
        scores = np.clip(ranking.scores, 0, 1, dtype=np.float64)
        if ranking.boxes is not None:
            best = pool.best(ranking.rows, scores, self.k, 1)
            return ranking.rows[best], ranking.boxes[best]
        order = np.zeros(len(allowed)) if pool.first is None else np.arctan(pool.first, dtype=np.float64) - 2
        order[ranking.rows] = scores
        return pool.best(np.arange(len(order)), order, len(order), 1), None

    def _by_thumbnail(self, like: Sequence[Example], _unlike: Sequence[Example], _pool: Pool) -> Ranking:
        """The correlation of small pictures. A mark is taken to lie at the same place in each."""
        features, mark = like[0].features, like[0].mark
        assert isinstance(features, _Cached)
        scores = (1 + self._thumbnails @ self._thumbnails[features.image.row]) / 2
        return Ranking(np.arange(len(scores)), scores, np.tile(mark.box, (len(scores), 1)) if mark else None)

    @cached_property
    def _thumbnails(self) -> NDArray[np.float32]:
        cohort = self.cohort
        thumbnails = np.zeros((len(cohort.members), _SIDE * _SIDE), np.float32)
        for start in range(0, len(cohort.rows), _PAGE):
            rows = cohort.rows[start : start + _PAGE].tolist()
            thumbnails[rows] = [_thumbnail(preview) for preview in reading.data(cohort.store, "preview", rows)]
        return thumbnails


def _thumbnail(preview: bytes) -> NDArray[np.float32]:
    picture = Image.open(io.BytesIO(preview))
    picture.draft("L", (3 * _SIDE, 3 * _SIDE))
    pixels = np.asarray(picture.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32).ravel()
    pixels = pixels - pixels.mean()
    return pixels / max(np.linalg.norm(pixels), 1e-9)


class _Cached(Stored):
    """A stored image whose columns come from the cache."""

    def __init__(self, cohort: Cohort, row: int) -> None:
        super().__init__(cohort.store, cohort.images[row])
        self._snapshot = cohort.snapshot

    def column(self, name: str) -> NDArray[Any]:
        return np.array(self._snapshot.column(name)[self.image.row])


class _Pool(ArchivePool):
    """Shares the blobs that it fetches with later queries, and notes the scores of its first shortlist."""

    def __init__(self, trial: Trial, allowed: NDArray[np.bool_]) -> None:
        super().__init__(trial.cohort.store, trial.cohort.snapshot, allowed, trial.k, 1)
        self._known = trial.blobs
        self.first: NDArray[np.floating] | None = None

    def shortlist(self, scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
        self.first = scores.copy() if self.first is None else self.first
        return super().shortlist(scores, count)

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        keys = [(name, row) for row in np.asarray(rows).tolist()]
        if missing := [key for key in keys if key not in self._known]:
            self._known.update(zip(missing, super().blobs(name, np.array([row for _, row in missing])), strict=True))
        return [self._known[key] for key in keys]
