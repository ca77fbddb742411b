"""The Region nodes of images and volumes. A slice has none, and its regions are described on demand."""

from functools import cache
from typing import Any, Literal

import hrag
from cbir import analysis, images, voxels
from cbir.analysis import Nodes
from cbir.settings import Settings
from cbir.store import graph
from cbir.store.connecting.connection import Connection

Owner = Literal["Image", "Volume"]
_NEED_SPACING = ("diameter_mm", "volume_ml", "x_mm", "y_mm", "z_mm")
_SOURCE = """MATCH (i:Image {id: $id})-[:DATA]->(d) WHERE NOT EXISTS { (i)-[:ROOT]->() }
    RETURN i, d.regions, d.preview, d.values"""


class Unprinted(list):
    """The driver formats every parameter for its log, even when that is off, which takes longer than sending it."""

    __repr__ = object.__repr__


@cache
def _creating(owner: Owner, keys: tuple[str, ...]) -> str:
    """Regions arrive as columns, and an edge finds its ends by position, with no look-up in an index."""
    properties = ", ".join(f"{key}: ${key}[n]" for key in keys)
    return f"""
    MATCH (owner:{owner} {{id: $id}})
    UNWIND range(0, size($parent) - 1) AS n
    CREATE (r:Region {{id: $id + ':' + n, {owner.lower()}: $id, {properties}}})
    WITH owner, collect(r) AS regions
    WITH owner, regions, regions[0] AS root
    CREATE (owner)-[:ROOT]->(root)
    WITH regions
    CALL (regions) {{
        UNWIND range(1, size($parent) - 1) AS n
        WITH regions[$parent[n]] AS father, regions[n] AS son CREATE (father)-[:SON]->(son)
    }}
    CALL (regions) {{
        UNWIND range(0, size($first) - 1) AS n
        WITH regions[$first[n]] AS a, regions[$second[n]] AS b CREATE (a)-[:NEIGHBOR]->(b)
    }}"""


def create(transaction: graph.Transaction, owner: Owner, owner_id: str, nodes: Nodes) -> None:
    first, second = map(Unprinted, nodes.neighbors.T.tolist())
    transaction.run(
        _creating(owner, tuple(nodes.properties)),
        id=owner_id,
        parent=Unprinted(nodes.parent.tolist()),
        first=first,
        second=second,
        **{key: Unprinted(column.tolist()) for key, column in nodes.properties.items()},
    )


def update(transaction: graph.Transaction, owner_id: str, nodes: Nodes) -> None:
    """Measure regions anew. The nodes stay, with whatever users have given them."""
    query = "UNWIND $rows AS row MATCH (r:Region {id: row.id}) SET r += $unknown, r += row"
    transaction.run(query, unknown=dict.fromkeys(_NEED_SPACING), rows=Unprinted(_rows(owner_id, nodes)))


def properties(connection: Connection, owner_id: str) -> list[dict[str, Any]]:
    """Those of each region of an image or a volume, in preorder, whether or not it has nodes."""
    query = """CALL () { MATCH (r:Region {image: $id}) RETURN r UNION ALL MATCH (r:Region {volume: $id}) RETURN r }
        RETURN properties(r) ORDER BY toInteger(split(r.id, ':')[1])"""
    if stored := [row[0] for row in connection.rows(query, id=owner_id)]:
        return stored
    sources = connection.rows(_SOURCE, id=owner_id)
    rows = _rows(owner_id, _described(*sources[0], settings=graph.state(connection).settings)) if sources else []
    return [row | {"image": owner_id} for row in rows]


def _described(image: Any, packed: bytes, preview: bytes, values: bytes | None, *, settings: Settings) -> Nodes:
    """From what is stored of the image."""
    regions = hrag.Regions.from_bytes(packed)
    grey = images.grey_of(preview, (regions.shape[0], regions.shape[1]))
    pixel_mm2 = image.get("spacing_x", 0) * image.get("spacing_y", 0)
    given = {
        "grey": grey,
        "hierarchy": regions,
        "measured": voxels.unpack_values(values) if values else grey,
        "turn": images.Turn.parse(image.get("turn")),
        "field_mm2": pixel_mm2 * image["width"] * image["height"],
    }
    return analysis.nodes_of(analysis.Extraction(None, settings, **given))


def _rows(owner_id: str, nodes: Nodes) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in nodes.properties.values()), strict=True)
    return [dict(zip(nodes.properties, row, strict=True), id=f"{owner_id}:{number}") for number, row in enumerate(rows)]
