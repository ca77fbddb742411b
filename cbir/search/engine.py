"""One search: read the examples, narrow the pool, rank, cut, and describe the hits."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from cbir import images
from cbir.errors import InputError
from cbir.methods import registry
from cbir.methods.contract import Ranking
from cbir.search.hits import Hit, Hits, Search
from cbir.search.pool import ArchivePool, NoneAllowed
from cbir.search.query import Query, Subject, resolve
from cbir.store import filters, reading
from cbir.store.cache import Snapshot, Stale, number
from cbir.store.pseudonyms import OWNERS
from cbir.store.store import Store
from cbir.threads import one_thread

MAX_K = 10_000
MAX_EXAMPLES = 100
_TRIES = 5


@dataclass(frozen=True)
class Options:
    k: int = 10
    method: str | None = None
    coupling: str | None = None
    where: filters.Where | None = None
    other_patients: bool = False
    per_series: int | None = 1
    min_score: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or not 1 <= self.k <= MAX_K:
            raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {self.k!r}")
        if not isinstance(self.per_series or 0, Integral) or (self.per_series or 0) < 0:
            raise InputError(f"per_series must be a whole number, or None or 0 for no limit, not {self.per_series!r}")
        if not isinstance(self.min_score, Real) or not 0 <= self.min_score <= 1:
            raise InputError(f"min_score must lie from 0 to 1, not {self.min_score!r}")


@one_thread()
def search(store: Store, like: Sequence[Query], unlike: Sequence[Query], options: Options) -> Hits:
    if not like or len(like) + len(unlike) > MAX_EXAMPLES:
        raise InputError(f"A search takes at least one example, and at most {MAX_EXAMPLES} with counter-examples.")
    snapshot = store.cache.snapshot()
    wanted, unwanted = ([resolve(store, snapshot.settings, query) for query in side] for side in (like, unlike))
    marked = {subject.example.mark is not None for subject in (*wanted, *unwanted)}
    if len(marked) > 1:
        raise InputError("Mark every example or none. cbir.Query(image, box=...) gives each its own mark.")
    method = registry.choose(
        options.method, "mark" if marked.pop() else "image", snapshot.settings, coupling=options.coupling
    )
    shared = Search(store, method, wanted[0])
    for _ in range(_TRIES):
        with contextlib.suppress(Stale):
            return Hits(_find(shared, snapshot, wanted, unwanted, options), shared)
        snapshot = store.cache.snapshot(verify=True)
    raise Stale


def _find(
    search: Search, snapshot: Snapshot, like: list[Subject], unlike: list[Subject], options: Options
) -> list[Hit]:
    store = search.store
    sieve = reading.sieve(store, options.where) if filters.conditions(options.where) else None
    allowed = snapshot.alive
    if options.other_patients:
        allowed = allowed & ~np.isin(np.arange(len(allowed)), _related(store, snapshot, like))
    if not allowed.any():
        return []
    pool = ArchivePool(store, snapshot, allowed, options.k, options.per_series, sieve)
    try:
        ranking = search.method.rank([each.example for each in like], [each.example for each in unlike], pool)
    except NoneAllowed:
        return []
    rows, scores = ranking.rows, np.clip(ranking.scores, 0, 1, dtype=np.float64)
    order = scores
    if len(like) == 1 and not unlike and (twins := _twins(snapshot, like[0])).size:
        if search.method.identical_first:
            rows, scores = _with_ones(ranking, scores, twins)
        # Among equal scores, the query's own image comes first, and then the others that have its pixels.
        order = scores.copy()
        order[np.isin(rows, twins)] += 1e-12
        if len(twins) > 1 and (own := _own(store, like[0])):
            order[rows == own.row] += 1e-12
    best = pool.best(rows, order, options.k, options.per_series)
    best = best[scores[best] >= options.min_score]
    places = [None] * len(best) if ranking.boxes is None else map(tuple, ranking.boxes[best].tolist())
    found = zip(reading.at_rows(store, rows[best].tolist()), scores[best].tolist(), places, strict=True)
    return [Hit(**vars(image), score=score, _place=place, search=search) for image, score, place in found]


def _with_ones(
    ranking: Ranking, scores: NDArray[np.float64], twins: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    others = ~np.isin(ranking.rows, twins)
    return np.concatenate([twins, ranking.rows[others]]), np.concatenate([np.ones(len(twins)), scores[others]])


def _twins(snapshot: Snapshot, subject: Subject) -> NDArray[np.intp]:
    """The rows whose pixels are the subject's."""
    return np.flatnonzero(snapshot.digests == number(subject.image.digest))


def _own(store: Store, subject: Subject) -> reading.Image | None:
    """The stored image that the subject is, if any."""
    if isinstance(subject.image, reading.Image):
        return subject.image
    stored = reading.at_path(store, subject.path, subject.frame) if subject.path else None
    return stored if stored and stored.digest == subject.image.digest else None


def _related(store: Store, snapshot: Snapshot, subjects: list[Subject]) -> list[int]:
    """The examples' own images, and those of their patients, studies, series and groups."""
    rows, described = [], []
    for subject in subjects:
        twins, own = _twins(snapshot, subject).tolist(), _own(store, subject)
        # An array or a copy says nothing of its patient, so it is taken for the stored images that have its pixels.
        selves = [own] if own else reading.at_rows(store, twins)
        rows += twins
        described += [image.properties for image in selves]
        if not own and isinstance(subject.image, images.Picture):
            described.append(vars(store.pseudonyms.lineage(subject.image.identity)))
    relations = {key: [each[key] for each in described if each.get(key) is not None] for key in (*OWNERS, "group")}
    return rows + reading.related_rows(store, relations)
