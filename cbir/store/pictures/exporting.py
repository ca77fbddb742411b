"""Reading the nodes and relationships of a few images or volumes at a time, for export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from more_itertools import chunked

from cbir.store.store import Store

_BATCH = 20
_OWNERS = {
    "Image": "UNWIND $names AS row MATCH (o:Image {serial: row})",
    "Volume": "UNWIND $names AS id MATCH (o:Volume {id: id})",
}
_TREES = """
CALL (o) {{
    MATCH (o)-[:ROOT]->(root) RETURN [o.id, 'ROOT', root.id] AS edge
    UNION ALL
    MATCH (a:Region {{{key}: o.id}})-[e:SON|NEIGHBOR]->(b) RETURN [a.id, type(e), b.id] AS edge
}}
RETURN collect(edge)"""
_BETWEEN = {
    "Image": "MATCH (o)-[e:SIMILAR]->(near:Image)",
    "Volume": "MATCH (o)-[e:SLICE]->(near:Image)",
}
_LINKS = "RETURN near.serial, o.id, type(e), near.id, e.score, e.rank, e.index ORDER BY o.serial, e.rank, e.index"

EDGE_COLUMNS = ("source", "type", "target", "score", "rank", "index")
Edge = tuple[str, str, str, float | None, int | None, int | None]
"""SIMILAR has a score and a rank, and SLICE an index."""


@dataclass(frozen=True)
class ExportBatch:
    rows: Sequence[int]
    """Of the images."""
    volumes: Sequence[str]
    """By id."""

    def batches(self, label: str) -> Iterator[tuple[str, list[Any]]]:
        """The kind and the names of a few owners at a time, whose nodes or regions have a label."""
        for owner, names in (("Image", self.rows), ("Volume", self.volumes)):
            if label in (owner, "Region"):
                yield from ((owner, batch) for batch in chunked(names, _BATCH))


def _nodes(owner: str, label: str) -> str:
    own = f"MATCH (n:Region {{{owner.lower()}: o.id}})" if label == "Region" else "WITH o, o AS n"
    return f"{_OWNERS[owner]} {own}"


def property_types(store: Store, label: str, chosen: ExportBatch) -> dict[str, set[str]]:
    """Each property of the chosen nodes of a label, with the Cypher types of its values."""
    types: dict[str, set[str]] = {}
    for owner, names in chosen.batches(label):
        query = f"{_nodes(owner, label)} UNWIND keys(n) AS key RETURN DISTINCT key, valueType(n[key])"
        for key, kind in store.connection.rows(query, names=names):
            types.setdefault(key, set()).add(kind.removesuffix(" NOT NULL"))
    return types


def nodes(store: Store, label: str, chosen: ExportBatch, keys: Sequence[str]) -> Iterator[list[Any]]:
    """For each of the chosen nodes of a label, the values of `keys`. Regions come in preorder."""
    for owner, names in chosen.batches(label):
        ordered = f"{_nodes(owner, label)} WITH n ORDER BY o.serial, size(n.id), n.id"
        yield from store.connection.value(f"{ordered} RETURN collect([key IN $keys | n[key]])", names=names, keys=keys)


def edges(store: Store, chosen: ExportBatch) -> Iterator[Edge]:
    """The relationships among the chosen images and volumes and their regions."""
    rows = set(chosen.rows)
    for owner, names in chosen.batches("Region"):
        for source, kind, target in store.connection.value(
            _OWNERS[owner] + _TREES.format(key=owner.lower()), names=names
        ):
            yield source, kind, target, None, None, None
        for row, *edge in store.connection.rows(f"{_OWNERS[owner]} {_BETWEEN[owner]} {_LINKS}", names=names):
            if row in rows:
                yield tuple(edge)  # type: ignore[misc]
