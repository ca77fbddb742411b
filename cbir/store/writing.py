"""Storing analysed images. Each is stored whole or not at all."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cbir.analysis import Analysis
from cbir.errors import ArchiveError
from cbir.settings import Settings
from cbir.store import arrays, graph, removal, schema
from cbir.store.connection import Connection
from cbir.store.files import Source
from cbir.store.pseudonyms import OWNERS, Lineage


@dataclass(frozen=True)
class Entry:
    source: Source
    frames: int
    analysis: Analysis
    lineage: Lineage

    def properties(self) -> dict[str, Any]:
        owners = {key: getattr(self.lineage, key) for key in OWNERS} | {"aliases": self.lineage.aliases or None}
        return self.analysis.properties | self.source.properties() | owners | {"file_frames": self.frames}


@dataclass(frozen=True)
class Replaced:
    """An image that was taken out because another picture, or another patient's, is now at its path."""

    id: str
    path: str
    frame: int


@dataclass
class Outcome:
    added: int = 0
    unchanged: int = 0
    replaced: list[Replaced] = field(default_factory=list)


# The driver formats every parameter for its log, even when that is off, which takes longer than sending them.
class _Column(list):
    __repr__ = object.__repr__


class _Bytes(dict):
    __repr__ = object.__repr__


_PRESENT = """
UNWIND range(0, size($paths) - 1) AS n MATCH (i:Image {path: $paths[n]}) WHERE i.frame = $frames[n]
RETURN n, properties(i)
ORDER BY i.file_checksum = $checksums[n]
"""


@cache
def _create(region_keys: tuple[str, ...]) -> str:
    """Regions arrive as columns, and an edge finds its ends by position, with no look-up in an index."""
    properties = ", ".join(f"{key}: ${key}[n]" for key in region_keys)
    return f"""
    MATCH (class:PatternClass {{name: 'images'}})
    CREATE (i:Image $image), (i)-[:DATA]->(:ImageData $data), (i)-[:IN_CLASS]->(class)
    WITH i UNWIND range(0, size($parent) - 1) AS n
    CREATE (r:Region {{id: $id + ':' + n, image: $id, {properties}}})
    WITH i, collect(r) AS regions
    WITH i, regions, regions[0] AS root
    CREATE (i)-[:ROOT]->(root)
    WITH regions
    CALL (regions) {{
        UNWIND range(1, size($parent) - 1) AS n
        WITH regions[$parent[n]] AS father, regions[n] AS son CREATE (father)-[:SON]->(son)
    }}
    CALL (regions) {{
        UNWIND range(0, size($first) - 1) AS n
        WITH regions[$first[n]] AS a, regions[$second[n]] AS b CREATE (a)-[:NEIGHBOR]->(b)
    }}"""


def store(connection: Connection, entries: Sequence[Entry], settings: Settings) -> Outcome:
    """Store images in one transaction, passing over those that are there already."""
    ours: set[str] = set()
    replaced: dict[int, Replaced] = {}

    def work(transaction: graph.Transaction) -> Outcome:
        if transaction.state.settings != settings:
            raise ArchiveError("The archive's deep model was changed during adding. Add the same files again.")
        places = {
            "paths": [entry.source.path for entry in entries],
            "frames": [entry.analysis.properties["frame"] for entry in entries],
            "checksums": [entry.source.checksum for entry in entries],
        }
        present = {row[0]: row[1] for row in transaction.run(_PRESENT, **places)}
        outcome, serial = Outcome(), transaction.state.serials
        for n, entry in enumerate(entries):
            properties, old = entry.properties(), present.get(n)
            if old and old["file_checksum"] == entry.source.checksum:
                # After a commit whose answer was lost, this runs again and finds its own images.
                outcome.added += old["id"] in ours
                outcome.unchanged += old["id"] not in ours
            elif old and _differences(old, properties) <= set(schema.BOOKKEEPING):  # Saved again, as it was.
                transaction.run("MATCH (i:Image {id: $id}) SET i += $new", id=old["id"], new=properties)
                outcome.unchanged += 1
            else:
                name = hashlib.sha256(f"{properties['digest']} {serial}".encode()).hexdigest()[:16]
                properties |= {"id": name, "serial": serial}
                if old:
                    removal.delete(transaction, [old["id"]])
                    if _differences(old, properties) & {"digest", "patient"}:
                        replaced[n] = Replaced(old["id"], entry.source.path, properties["frame"])
                    else:  # The same patient's same pixels, under a corrected header.
                        properties |= {key: old[key] for key in old if key == "id" or key not in schema.BUILT_IN}
                _insert(transaction, entry, properties, settings)
                ours.add(properties["id"])
                outcome.added += 1
                serial += 1
        if serial > transaction.state.serials:
            transaction.run("MATCH (a:Archive) SET a.serials = $serials", serials=serial)
        outcome.replaced = list(replaced.values())
        return outcome

    return graph.write(connection, work)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    return {key for key in schema.BUILT_IN - {"id"} if old.get(key) != new.get(key)}


def _insert(transaction: graph.Transaction, entry: Entry, properties: dict[str, Any], settings: Settings) -> None:
    analysis, image_id = entry.analysis, properties["id"]
    data: dict[str, Any] = {name: arrays.pack(column) for name, column in analysis.columns.items()}
    data |= analysis.blobs | {"vector": analysis.columns["signature"].tolist(), "deep_model": settings.deep}
    first, second = map(_Column, analysis.neighbors.T.tolist())
    transaction.run(
        _create(tuple(analysis.regions)),
        id=image_id,
        image=properties,
        data=_Bytes(data),
        parent=_Column(analysis.parent.tolist()),
        first=first,
        second=second,
        **{key: _Column(column.tolist()) for key, column in analysis.regions.items()},
    )
    _attach(transaction, image_id, entry.lineage)


def _attach(transaction: graph.Transaction, image_id: str, lineage: Lineage) -> None:
    """Hang an image below its patient, study and series, leaving out those that are unknown."""
    steps, above = [], None
    for key in OWNERS:
        if getattr(lineage, key):
            steps.append(f"MERGE ({key}:{key.capitalize()} {{id: ${key}}}) ON CREATE SET {key}.number = $numbers.{key}")
            steps.append(f"MERGE ({above})-[:{key.upper()}]->({key})" if above else "")
            above = key
    if above:
        query = f"MATCH (i:Image {{id: $id}}) {' '.join(steps)} CREATE ({above})-[:IMAGE]->(i)"
        transaction.run(query, id=image_id, **vars(lineage))
