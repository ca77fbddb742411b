"""Sorting stored slices into volumes. It needs no file, and can be stopped and repeated at any moment.

An image that may be a slice is stored as `unsorted`, and stays so until the volumes of its series are written.
"""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from more_itertools import chunked

from cbir import analysis, images, workers
from cbir.settings import Settings
from cbir.store import arrays, deletion, graph, regions, slices, structures, volumes
from cbir.store.cache import Stale
from cbir.store.slices import Slice
from cbir.store.store import Store
from cbir.threads import one_thread

_VOLUMES_A_TRANSACTION = 8
_ROUNDS = 3
"""Sorting one series can take a slice from another's volume, which is then due itself."""
_DUE = """
CALL () {
    MATCH (i:Image) WHERE i.unsorted IS NOT NULL RETURN DISTINCT i.series AS series
  UNION
    MATCH (v:Volume) OPTIONAL MATCH (v)-[:DATA]->(d:VolumeData) OPTIONAL MATCH (i:Image {id: v.first})
    WITH v, d, i, [size IN [i.spacing_x, i.spacing_y, i.slice_thickness] | coalesce(toFloatOrNull(size), 0.0)] AS sizes
    WHERE NOT coalesce(
        v.slices = COUNT { (v)-[:SLICE]->() } AND d.versions = $versions AND v.path = i.path AND d.sizes = sizes, false)
    RETURN v.series AS series
} RETURN series"""
_HOLDING = """MATCH (v:Volume) WHERE v.series = $series
    OR (v.id IN $ids AND NOT EXISTS { (:Image {series: v.series}) })
    OPTIONAL MATCH (v)-[:DATA]->(d:VolumeData) WHERE v.slices = COUNT { (v)-[:SLICE]->() }
    RETURN v.id, CASE WHEN d IS NOT NULL THEN v.stamp END ORDER BY v.serial"""


@dataclass(frozen=True)
class _Planned:
    id: str
    stamp: str
    grid: "images.Layout"
    """Its `slices` are rows."""
    members: list[Slice]


@dataclass(frozen=True)
class _Step:
    """One transaction's worth of a series' volumes."""

    series: str
    token: list[int | None]
    made: list[_Planned]
    packed: list[volumes.Packed]
    kept: list[_Planned] | None
    """With the last step, all the volumes that the series then has."""


def build(store: Store, executor: Executor | None = None, tell: Callable[[], object] | None = None) -> int:
    """Make or remake each volume whose slices came, went or changed, and count them. `tell` marks progress."""
    settings, built = store.settings, 0
    for _ in range(_ROUNDS):
        due = [row[0] for row in store.connection.rows(_DUE, versions=analysis.volume_versions(settings))]
        if not due:
            break
        if None in due:
            due = list(dict.fromkeys([*filter(None, due), *slices.give_series(store)]))
        steps: dict[int, _Step] = {}

        def jobs(due: list[str] = due, steps: dict[int, _Step] = steps) -> Iterator[tuple[int, list[volumes.Packed]]]:
            for number, step in enumerate(step for series in due for step in _steps(store, series, settings)):
                if step.made or steps:
                    steps[number] = step
                    yield number, step.packed
                else:  # Nothing to analyse or to wait for, so no worker need start.
                    graph.write(store.connection, partial(_write, step=step, analyses=[]))

        results = workers.shared().map(
            partial(_analyse, settings=settings),
            jobs(),
            executor,
            crashed=lambda job: [None] * len(job[1]),
            weight=lambda job: sum(len(each.planes) for each in job[1]),
        )
        with contextlib.closing(results):
            for (number, _), analyses in results:
                built += graph.write(store.connection, partial(_write, step=steps.pop(number), analyses=analyses))
                if tell:
                    tell()
        graph.write(store.connection, structures.sweep)
    return built


@one_thread()
def _analyse(job: tuple[int, list[volumes.Packed]], settings: Settings) -> list[analysis.Analysis | None]:
    """None stands for slices that cannot be analysed as a volume. They stay pictures."""
    analyses: list[analysis.Analysis | None] = []
    for packed in job[1]:
        try:
            analyses.append(analysis.analyse_volume(packed.voxels(), settings))
        except (ArithmeticError, LookupError, MemoryError, ValueError):
            analyses.append(None)
    return analyses


def _steps(store: Store, series: str, settings: Settings) -> Iterator[_Step]:
    token, stored = slices.token(store.connection.rows, series), slices.of_series(store, series)
    former = list({each.volume for each in stored if each.volume})
    stamps = dict(map(tuple, store.connection.rows(_HOLDING, series=series, ids=former)))
    planned = _plan(slices.sort(stored), list(stamps), settings)
    parts = list(chunked((each for each in planned if stamps.get(each.id) != each.stamp), _VOLUMES_A_TRANSACTION)) or [
        []
    ]
    with contextlib.suppress(Stale):  # Whoever removed a slice meanwhile builds again.
        for part in parts:
            packed = [volumes.fetch(store, each.grid) for each in part]
            yield _Step(series, token, part, packed, planned if part is parts[-1] else None)


def _plan(found: Sequence[tuple["images.Layout", list[Slice]]], known: list[str], settings: Settings) -> list[_Planned]:
    """A known volume's id goes to the one that has the most of its slices."""
    shared = Counter(
        (n, each.volume) for n, (_, members) in enumerate(found) for each in members if each.volume in known
    )
    ids: dict[int, str] = {}
    for (n, volume), _ in shared.most_common():
        if volume and n not in ids and volume not in ids.values():
            ids[n] = volume
    planned = []
    for n, (grid, members) in enumerate(found):
        new = (name for salt in count() if (name := _hash("volume", members[0].id, salt)) not in known)
        sources = [(each.id, each.digest, each.turn, each.scale) for each in members]
        stamp = _hash(volumes.encode(grid), sources, analysis.volume_versions(settings))
        planned.append(_Planned(ids.get(n) or next(new), stamp, grid, members))
    return planned


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _write(transaction: graph.Transaction, step: _Step, analyses: list[analysis.Analysis | None]) -> int:
    if slices.token(transaction.run, step.series) != step.token:
        return 0  # Whoever changed the series builds again.
    deletion.clear_volumes(transaction, [each.id for each in step.made])
    for planned, result in zip(step.made, analyses, strict=True):
        if result:
            _create(transaction, step.series, planned, result)
    if step.kept is not None:
        _finish(transaction, step.series, step.kept)
    return sum(map(bool, analyses))


def _create(transaction: graph.Transaction, series: str, planned: _Planned, result: analysis.Analysis) -> None:
    grid = planned.grid
    node: dict[str, Any] = result.properties | {
        "stamp": planned.stamp,
        "serial": min(each.row for each in planned.members),
        "shape": grid.shape,
        "spacing": grid.spacing,
        "affine": grid.affine.ravel().tolist(),
        "slices": len(planned.members),
        "evenly_spaced": grid.even,
    }
    data = result.blobs | {name: arrays.pack(column) for name, column in result.columns.items()}
    transaction.run(
        """MERGE (v:Volume {id: $id}) SET v += $node, v.series = $series CREATE (v)-[:DATA]->(:VolumeData $data)
        WITH v CALL (v) { MATCH (v)-[old:SLICE]->(i) DELETE old REMOVE i.in_volume }
        UNWIND range(0, size($rows) - 1) AS n MATCH (i:Image {serial: $rows[n]})
        CALL (i) { MATCH (:Volume)-[old:SLICE]->(i) DELETE old }
        CREATE (v)-[:SLICE {index: n}]->(i) SET i.in_volume = v.id""",
        id=planned.id,
        node=node,
        series=series,
        data=data | {"layout": volumes.encode(grid)},
        rows=grid.slices,
    )
    if result.nodes:
        regions.create(transaction, "Volume", planned.id, result.nodes)


def _finish(transaction: graph.Transaction, series: str, kept: list[_Planned]) -> None:
    """Bring the series' volumes up to date with their first slices, dissolve its others, and call it sorted."""
    rows = [
        {"id": each.id, "first": each.members[0].id, "path": each.members[0].path, "sizes": each.members[0].sizes}
        for each in kept
    ]
    made = transaction.run(
        """UNWIND $rows AS row MATCH (v:Volume {id: row.id})-[:DATA]->(d:VolumeData)
        SET v.first = row.first, v.path = row.path, v.series = $series, d.sizes = row.sizes, d.mixed_scales = $mixed
        WITH v CALL (v) { MATCH (other:Series)-[old:VOLUME]->(v) WHERE other.id <> $series DELETE old }
        CALL (v) { MATCH (s:Series {id: $series}) MERGE (s)-[:VOLUME]->(v) }
        RETURN collect(v.id)""",
        rows=rows,
        series=series,
        mixed=slices.mixed_scales([member for each in kept for member in each.members]) or None,
    )[0][0]
    transaction.run(
        """MATCH (i:Image {series: $series}) WHERE i.unsorted IS NOT NULL OR NOT i.in_volume IN $made
        REMOVE i.unsorted WITH i WHERE NOT i.in_volume IN $made REMOVE i.in_volume
        WITH i MATCH (:Volume)-[old:SLICE]->(i) DELETE old""",
        series=series,
        made=made,
    )
    query = """MATCH (v:Volume {series: $series}) WHERE NOT v.id IN $made
        CALL (v) { MATCH (v)-[old:SLICE]->(i) DELETE old REMOVE i.in_volume SET i.unsorted = 0 } RETURN collect(v.id)"""
    deletion.clear_volumes(transaction, transaction.run(query, series=series, made=made)[0][0])
