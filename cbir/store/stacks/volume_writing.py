"""Storing a series' volumes. A Volume keeps its node, and its Region nodes too while its pixels are the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbir import images
from cbir.analysis import Analysis
from cbir.store import arrays, graph
from cbir.store.pictures import regions
from cbir.store.removing import deletion
from cbir.store.stacks import slices, volumes
from cbir.store.stacks.slices import Slice

_STORE = """
MERGE (v:Volume {id: $id}) SET v += $node MERGE (v)-[:DATA]->(d:VolumeData) SET d += $data
WITH v CALL (v) { MATCH (v)-[old:SLICE]->(i) DELETE old REMOVE i.in_volume }
UNWIND range(0, size($rows) - 1) AS n MATCH (i:Image {serial: $rows[n]})
CALL (i) { MATCH (:Volume)-[old:SLICE]->(i) DELETE old }
CREATE (v)-[:SLICE {index: n}]->(i) SET i.in_volume = v.id"""
_SETTLE = """
UNWIND $rows AS row MATCH (v:Volume {id: row.id})-[:DATA]->(d:VolumeData)
SET v.first = row.first, v.path = row.path, v.series = $series, d.sizes = row.sizes, d.mixed_scales = $mixed
WITH v CALL (v) { MATCH (other:Series)-[old:VOLUME]->(v) WHERE other.id <> $series DELETE old }
CALL (v) { MATCH (s:Series {id: $series}) MERGE (s)-[:VOLUME]->(v) }
RETURN collect(v.id)"""
_SORTED = """
MATCH (i:Image {series: $series}) WHERE i.unsorted IS NOT NULL OR NOT i.in_volume IN $made
REMOVE i.unsorted WITH i WHERE NOT i.in_volume IN $made REMOVE i.in_volume
WITH i MATCH (:Volume)-[old:SLICE]->(i) DELETE old"""
_DISSOLVE = """
MATCH (v:Volume {series: $series}) WHERE NOT v.id IN $made
CALL (v) { MATCH (v)-[old:SLICE]->(i) DELETE old REMOVE i.in_volume SET i.unsorted = 0 } RETURN collect(v.id)"""


@dataclass(frozen=True)
class Planned:
    id: str
    stamp: str
    """A hash of all that the volume is made from."""
    contents: str
    """A hash of its pixels alone."""
    keeps_regions: bool
    grid: "images.Layout"
    """Its `slices` are rows."""
    members: list[Slice]


@dataclass(frozen=True)
class VolumeChange:
    """One transaction's worth of a series' volumes."""

    series: str
    images: tuple[int | None, ...]
    """The series' images as they were read: see `slices.token`."""
    made: list[Planned]
    kept: list[Planned] | None
    """With the last step, all the volumes that the series then has."""


def write(transaction: graph.Transaction, step: VolumeChange, analyses: Sequence[Analysis | None]) -> int:
    """Returns how many volumes were stored."""
    token = slices.token(transaction.run, step.series)
    if token.images != step.images:
        return 0  # Whoever changed the series builds again.
    pairs = list(zip(step.made, analyses, strict=True))
    had_volumes = token.volumes or any(each.volume for planned in step.made for each in planned.members)
    if had_volumes:
        deletion.clear_volumes(transaction, [each.id for each, result in pairs if not (result and each.keeps_regions)])
    for planned, result in pairs:
        if result:
            _store(transaction, step.series, planned, result)
    if step.kept is not None:
        made = _settle(transaction, step.series, step.kept)
        if had_volumes:
            deletion.clear_volumes(transaction, transaction.run(_DISSOLVE, series=step.series, made=made)[0][0])
    return sum(map(bool, analyses))


def _store(transaction: graph.Transaction, series: str, planned: Planned, result: Analysis) -> None:
    grid = planned.grid
    node = result.properties | {
        "stamp": planned.stamp,
        "series": series,
        "serial": min(each.row for each in planned.members),
        "path": planned.members[0].path,
        "shape": grid.shape,
        "spacing": grid.spacing,
        "affine": grid.affine.ravel().tolist(),
        "slices": len(planned.members),
        "evenly_spaced": grid.even,
    }
    data = result.blobs | {name: arrays.pack(column) for name, column in result.columns.items()}
    data |= {"layout": volumes.encode(grid), "contents": planned.contents}
    transaction.run(_STORE, id=planned.id, node=node, data=data, rows=grid.slices)
    if result.nodes and planned.keeps_regions:
        regions.update(transaction, planned.id, result.nodes)
    elif result.nodes:
        regions.create(transaction, "Volume", planned.id, result.nodes)


def _settle(transaction: graph.Transaction, series: str, kept: list[Planned]) -> list[str]:
    """Bring the series' volumes up to date with their first slices, call its images sorted, and name the volumes."""
    firsts = [(each.id, each.members[0]) for each in kept]
    rows = [{"id": name, "first": first.id, "path": first.path, "sizes": first.sizes} for name, first in firsts]
    mixed = slices.mixed_scales([member for each in kept for member in each.members]) or None
    made = transaction.run(_SETTLE, rows=rows, series=series, mixed=mixed)[0][0]
    transaction.run(_SORTED, series=series, made=made)
    return made
