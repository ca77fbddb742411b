"""Reading the nodes and relationships of a few images at a time, for export."""

from collections.abc import Iterator, Sequence
from typing import Any

from more_itertools import chunked

from cbir.store.store import Store

_BATCH = 20
_IMAGES = "UNWIND $rows AS row MATCH (i:Image {serial: row})"
_NODES = {
    "Image": f"{_IMAGES} WITH i, i AS n",
    "Region": f"{_IMAGES} MATCH (n:Region {{image: i.id}})",
}
_WITHIN = f"""{_IMAGES}
CALL (i) {{
    MATCH (i)-[:ROOT]->(root) RETURN [i.id, 'ROOT', root.id] AS edge
    UNION ALL
    MATCH (a:Region {{image: i.id}})-[e:SON|NEIGHBOR]->(b) RETURN [a.id, type(e), b.id] AS edge
}}
RETURN collect(edge)"""
_BETWEEN = f"""{_IMAGES} MATCH (i)-[e:SIMILAR]->(near:Image)
RETURN near.serial, i.id, near.id, e.score, e.rank ORDER BY i.serial, e.rank"""

Edge = tuple[str, str, str, float | None, int | None]
"""A source, a type, a target and, for SIMILAR, a score and a rank."""


def property_types(store: Store, label: str, rows: Sequence[int]) -> dict[str, set[str]]:
    """Each property of these images' nodes of a label, with the Cypher types of its values."""
    query = f"{_NODES[label]} UNWIND keys(n) AS key RETURN DISTINCT key, valueType(n[key])"
    types: dict[str, set[str]] = {}
    for batch in chunked(rows, _BATCH):
        for key, kind in store.connection.rows(query, rows=batch):
            types.setdefault(key, set()).add(kind.removesuffix(" NOT NULL"))
    return types


def nodes(store: Store, label: str, rows: Sequence[int], keys: Sequence[str]) -> Iterator[list[Any]]:
    """For each of these images' nodes of a label, the values of `keys`. Regions come in preorder."""
    query = f"""{_NODES[label]} WITH n ORDER BY i.serial, size(n.id), n.id RETURN collect([key IN $keys | n[key]])"""
    for batch in chunked(rows, _BATCH):
        yield from store.connection.value(query, rows=batch, keys=keys)


def edges(store: Store, rows: Sequence[int]) -> Iterator[Edge]:
    """The relationships among these images and their regions."""
    chosen = set(rows)
    for batch in chunked(rows, _BATCH):
        for source, kind, target in store.connection.value(_WITHIN, rows=batch):
            yield source, kind, target, None, None
        for row, source, target, score, rank in store.connection.rows(_BETWEEN, rows=batch):
            if row in chosen:
                yield source, "SIMILAR", target, score, rank
