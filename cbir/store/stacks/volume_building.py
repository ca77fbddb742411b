"""Sorting stored slices into volumes. It needs no file, and can be stopped and repeated at any moment.

An image that may be a slice is stored as `unsorted`, and stays so until the volumes of its series are written.
"""

import contextlib
import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import count
from typing import NamedTuple

from more_itertools import chunked

from cbir import analysis, images, workers
from cbir.settings import Settings
from cbir.store import graph
from cbir.store.anatomy import structures
from cbir.store.caching.cache import Stale
from cbir.store.stacks import slices, volume_writing, volumes
from cbir.store.stacks.slices import Slice
from cbir.store.stacks.volume_writing import Planned, VolumeChange
from cbir.store.store import Store
from cbir.threads import one_thread

_VOLUMES_A_TRANSACTION = 8
_ROUNDS = 3
"""Sorting one series can take a slice from another's volume, which is then due itself."""
_DUE = f"""
CALL () {{
    MATCH (i:Image) WHERE i.unsorted IS NOT NULL RETURN DISTINCT i.series AS series
  UNION
    MATCH (v:Volume) OPTIONAL MATCH (v)-[:DATA]->(d:VolumeData) OPTIONAL MATCH (i:Image {{id: v.first}})
    WITH v, v.slices = COUNT {{ (v)-[:SLICE]->() }} AND d.versions = $versions AND v.path = i.path
        AND d.sizes = {slices.SIZES} AS current
    WHERE v.stamp IS NOT NULL AND NOT coalesce(current, false) RETURN v.series AS series
}} RETURN series"""
_KNOWN = """MATCH (v:Volume) WHERE v.series = $series
    OR (v.id IN $ids AND NOT EXISTS { (:Image {series: v.series}) })
    OPTIONAL MATCH (v)-[:DATA]->(d:VolumeData) WHERE v.slices = COUNT { (v)-[:SLICE]->() }
    RETURN v.id, CASE WHEN d IS NOT NULL THEN v.stamp END, d.contents, d.layout ORDER BY v.serial"""

_Job = list[tuple[volumes.Packed, "tuple[bytes, images.Turn] | None"]]
"""Some volumes, each with the regions that it is to keep."""


class _Known(NamedTuple):
    """A stored volume. All is None if it has lost a slice."""

    stamp: str | None
    contents: str | None
    layout: str | None


def build(store: Store, executor: Executor | None = None, tell: Callable[[], object] | None = None) -> int:
    """Make or remake each volume whose slices came, went or changed, and count them. `tell` marks progress."""
    settings, built = store.settings, 0
    for _ in range(_ROUNDS):
        due = [row[0] for row in store.connection.rows(_DUE, versions=analysis.volume_versions(settings))]
        if not due:
            break
        if None in due:
            due = list(dict.fromkeys([*filter(None, due), *slices.give_series(store)]))
        steps = (each for series in due for each in _steps(store, series, settings))
        for step, analyses in _analysed(steps, settings, executor):
            built += graph.write(store.connection, partial(volume_writing.write, step=step, analyses=analyses))
            if tell:
                tell()
        if store.connection.value("RETURN COUNT { (:Structure) } + COUNT { (:Absence) }"):
            graph.write(store.connection, structures.sweep)
    return built


def _analysed(
    steps: Iterable[tuple[VolumeChange, _Job]], settings: Settings, executor: Executor | None
) -> Iterator[tuple[VolumeChange, list[analysis.Analysis | None]]]:
    """A step with nothing to analyse starts no worker."""
    sent: deque[VolumeChange] = deque()
    idle: list[VolumeChange] = []

    def jobs() -> Iterator[_Job]:
        for step, job in steps:
            (sent if job else idle).append(step)
            if job:
                yield job

    results = workers.shared().map(
        partial(_analyse, settings=settings),
        jobs(),
        executor,
        crashed=_failed,
        weight=lambda job: sum(len(packed.planes) for packed, _ in job),
    )
    with contextlib.closing(results):
        yield from ((sent.popleft(), analyses) for _, analyses in results)
    yield from ((step, []) for step in idle)


def _failed(job: _Job) -> list[analysis.Analysis | None]:
    return [None] * len(job)


@one_thread()
def _analyse(job: _Job, settings: Settings) -> list[analysis.Analysis | None]:
    """None stands for slices that cannot be analysed as a volume. They stay pictures."""
    analyses: list[analysis.Analysis | None] = []
    for packed, former in job:
        try:
            analyses.append(analysis.analyse_volume(packed.voxels(), settings, former))
        except (ArithmeticError, LookupError, MemoryError, ValueError):
            analyses.append(None)
    return analyses


def _steps(store: Store, series: str, settings: Settings) -> Iterator[tuple[VolumeChange, _Job]]:
    token, stored = slices.token(store.connection.rows, series), slices.of_series(store, series)
    former = list({each.volume for each in stored if each.volume})
    rows = store.connection.rows(_KNOWN, series=series, ids=former) if former or token.volumes else []
    known = {name: _Known(*rest) for name, *rest in rows}
    blanks = slices.blanks_of(store, series) if any(each.frames == 1 for each in stored) else []
    planned = _plan(slices.sort(stored, blanks), known, settings)
    changed = (each for each in planned if each.id not in known or known[each.id].stamp != each.stamp)
    parts = list(chunked(changed, _VOLUMES_A_TRANSACTION)) or [[]]
    with contextlib.suppress(Stale):  # Whoever removed a slice meanwhile builds again.
        for part in parts:
            job = [(volumes.fetch(store, each.grid), _regions_to_keep(store, each, known)) for each in part]
            yield VolumeChange(series, token.images, part, planned if part is parts[-1] else None), job


def _regions_to_keep(store: Store, planned: Planned, known: dict[str, _Known]) -> "tuple[bytes, images.Turn] | None":
    if not planned.keeps_regions:
        return None
    grid = volumes.decode(known[planned.id].layout or "")
    return volumes.data(store, "regions", [planned.id])[0], grid.turn.then(grid.upright)


def _plan(
    found: Sequence[tuple["images.Layout", list[Slice]]], known: dict[str, _Known], settings: Settings
) -> list[Planned]:
    """A known volume's id goes to the one that has the most of its slices."""
    shared = Counter((n, each.volume) for n, (_, members) in enumerate(found) for each in members)
    ids: dict[int, str] = {}
    for (n, volume), _ in shared.most_common():
        if volume and volume in known and n not in ids and volume not in ids.values():
            ids[n] = volume
    planned, versions = [], analysis.volume_versions(settings)
    for n, (grid, members) in enumerate(found):
        new = (name for salt in count() if (name := _hash("volume", members[0].id, salt)) not in known)
        contents = _hash(grid.slices, [each.pixel_hash for each in members])
        stamp = _hash(
            volumes.encode(grid), [(each.id, each.digest, each.turn, each.scale) for each in members], versions
        )
        same = n in ids and known[ids[n]].contents == contents
        planned.append(Planned(ids.get(n) or next(new), stamp, contents, same, grid, members))
    return planned


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
