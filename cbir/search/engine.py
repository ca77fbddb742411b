"""One search: read the examples, narrow the pool, rank, cut, and describe the hits."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.methods import chance, registry
from cbir.methods.contract import Example, Ranking
from cbir.search import marks, narrowing, sources
from cbir.search.hits import Found, Hit, Search, hit_of
from cbir.search.options import Options
from cbir.search.pool import ArchivePool, ArchiveVolumePool, NoneAllowed, catalogue
from cbir.search.query import Query, ResolvedQuery, in_volume, resolve
from cbir.search.results import Hits
from cbir.settings import Settings
from cbir.store.caching.cache import Snapshot, Stale
from cbir.store.pictures import reading
from cbir.store.querying import within
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.threads import one_thread

MAX_EXAMPLES = 100
_TRIES = 5
_TIE = 1e-12
"""Less than any two different scores differ by."""


@one_thread()
def search(store: Store, like: Sequence[Query], unlike: Sequence[Query], options: Options) -> Hits:
    if not like or len(like) + len(unlike) > MAX_EXAMPLES:
        raise InputError(f"A search takes at least one example, and at most {MAX_EXAMPLES} with counter-examples.")
    snapshot = store.cache.snapshot()
    flat = options.method not in (None, *registry.names("volume"))
    examples = [resolve(store, snapshot.settings, query, flat) for query in (*like, *unlike)]
    if any(each.volume for each in examples) and snapshot.state.images and not catalogue(store, snapshot).ids:
        examples = [resolve(store, snapshot.settings, query, flat=True) for query in (*like, *unlike)]
        if any(each.volume for each in examples):
            raise InputError("The query is a volume, and the archive holds none. Name one of its slices with frame=.")
    if len({each.example.mark is None for each in examples}) > 1:
        raise InputError("Mark every example or none. cbir.Query(image, box=...) gives each its own mark.")
    chosen = None if options.within is None else within.chosen(store, options.within)
    if chosen and chosen.of_regions:
        examples = _as_regions(store, snapshot.settings, examples, chosen)
    if len({each.kind for each in examples}) > 1:
        raise InputError("Some examples are volumes and some are pictures. Give each volume a frame, or only volumes.")
    method = registry.choose(options.method, examples[0].kind, snapshot.settings, coupling=options.coupling)
    shared = Search(store, method, examples[: len(like)], examples[len(like) :])
    for _ in range(_TRIES):
        with contextlib.suppress(Stale):
            return Hits(_find(shared, snapshot, chosen, options), shared)
        snapshot = store.cache.snapshot(verify=True)
    raise Stale


def _as_regions(
    store: Store, settings: Settings, examples: list[ResolvedQuery], chosen: within.Chosen
) -> list[ResolvedQuery]:
    """What regions are compared with: a mark on a slice with 3-D ones if there are any, and no mark is all of it."""
    if examples[0].example.mark is None:
        examples = [
            replace(each, example=Example(each.example.features, marks.WHOLE_VOLUME if each.volume else marks.WHOLE))
            for each in examples
        ]
    elif chosen.volume_regions:
        solid = [each if each.volume else in_volume(store, settings, each) for each in examples]
        return list(filter(None, solid)) if all(solid) else examples
    return examples


def _find(search: Search, snapshot: Snapshot, chosen: within.Chosen | None, options: Options) -> list[Hit]:
    try:
        pool = narrowing.pool(search.store, snapshot, search.like, chosen, options)
        like, unlike = ([each.example for each in side] for side in (search.like, search.unlike))
        ranking = search.method.rank(like, unlike, pool)
    except NoneAllowed:
        return []
    ranking, order = _settled(search, snapshot, pool, ranking)
    assert ranking.confidences is not None
    kept = np.flatnonzero((ranking.scores >= options.min_score) & (ranking.confidences >= options.min_confidence))
    leaders = kept
    if ranking.boxes is not None:  # A row may come once for each instance.
        kept = kept[np.argsort(-order[kept], kind="stable")]
        leaders = kept[np.unique(ranking.rows[kept], return_index=True)[1]]
    rows = ranking.rows[leaders[pool.best(ranking.rows[leaders], order[leaders], options.k, options.per_series)]]
    kept = kept[np.isin(ranking.rows[kept], rows)]
    found: dict[int, list[Found]] = {row: [] for row in rows.tolist()}
    for n in kept.tolist():
        box = None if ranking.boxes is None else tuple(ranking.boxes[n].tolist())
        region = None if ranking.regions is None else int(ranking.regions[n])
        found[int(ranking.rows[n])].append(Found(float(ranking.scores[n]), float(ranking.confidences[n]), box, region))
    owners = _owners(search.store, pool, list(found))
    return [hit_of(search, owner, instances) for owner, instances in zip(owners, found.values(), strict=True)]


def _settled(
    search: Search, snapshot: Snapshot, pool: ArchivePool, ranking: Ranking
) -> tuple[Ranking, NDArray[np.float64]]:
    """The ranking with its confidences and the query's copies, and what to order it by.

    Among equal scores, the query itself comes first, and then the others that have its pixels.
    """
    rows, scores = ranking.rows, np.clip(ranking.scores, 0, 1, dtype=np.float64)
    twins = own = np.zeros(0, np.intp)
    if len(search.like) == 1 and not search.unlike:
        source = search.like[0].source
        if isinstance(pool, ArchiveVolumePool):
            own = np.flatnonzero([name == search.like[0].id for name in pool.ids])
        else:
            twins = sources.twins(snapshot, [source.digest])  # type: ignore[union-attr]
            own = np.array([source.row]) if isinstance(source, reading.Image) else own
    if search.method.identical_first and twins.size:
        others = ~np.isin(rows, twins)
        rows, scores = np.r_[twins, rows[others]], np.r_[np.ones(len(twins)), scores[others]]
    confidences = ranking.confidences
    if confidences is None:
        candidates = len(pool.ids) if isinstance(pool, ArchiveVolumePool) else snapshot.state.images
        confidences = chance.confidence(scores, search.method.chance, candidates)
    order = scores + _TIE * np.isin(rows, twins) + _TIE * np.isin(rows, own)
    return replace(ranking, rows=rows, scores=scores, confidences=confidences), order


def _owners(store: Store, pool: ArchivePool, rows: list[int]) -> Sequence[reading.Image | volumes.Volume]:
    if not isinstance(pool, ArchiveVolumePool):
        return reading.at_rows(store, rows)
    found = volumes.with_ids(store, [pool.ids[row] for row in rows])
    if len(found) < len(rows):
        raise Stale
    return [found[pool.ids[row]] for row in rows]
