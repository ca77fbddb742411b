"""Deleting images from the graph, with all that belongs to them, and clearing what users' own deletes leave behind."""

from collections.abc import Iterable, Sequence

from cbir.store import graph
from cbir.store.anatomy import structures
from cbir.store.connecting.connection import Connection

BATCH = 25
"""So many images' regions fit in a transaction with ease."""
_OURS = "'[0-9a-f]{16}'"
"""The form of our ids. A user's own node that bears one of our labels is left alone."""
_BELOW = {"Series": "IMAGE", "Study": "SERIES|IMAGE", "Patient": "STUDY|SERIES|IMAGE"}
# A user may have edited an image's id or series, so relationships are followed as well as properties.
_DELETE = """
UNWIND $ids AS id MATCH (i:Image {id: id})
WITH i, [i.patient, i.study, i.series] + [(n)-[:STUDY|SERIES|IMAGE*1..3]->(i) | n.id] AS owners,
    [(v:Volume)-[:SLICE]->(i) | v.id] AS volumes, [i.id] + [(i)-[:ROOT]->(root) | root.image] AS names
CALL (names) { MATCH (r:Region) WHERE r.image IN names DETACH DELETE r }
CALL (i) { MATCH (i)-[:DATA]->(d:ImageData) DETACH DELETE d }
DETACH DELETE i
RETURN owners, volumes
"""
_STRANDED_REGIONS = f"""
MATCH (r:Region) WHERE r.id STARTS WITH '' WITH DISTINCT left(r.id, 17) AS prefix WITH left(prefix, 16) AS id, prefix
WHERE id =~ {_OURS} AND prefix = id + ':'
    AND NOT EXISTS {{ (:Image {{id: id}}) }} AND NOT EXISTS {{ (:Volume {{id: id}}) }}
    AND NOT EXISTS {{ ()-[:ROOT]->(:Region {{id: prefix + '0'}}) }}
RETURN prefix LIMIT {BATCH * 4}
"""


def delete(transaction: graph.Transaction, ids: Sequence[str]) -> int:
    """Delete images, and each volume, series, study and patient that is left with none. Says how many there were."""
    structures.delete_on(transaction, ids)
    rows = transaction.run(_DELETE, ids=list(ids))
    if rows:
        transaction.run("MATCH (a:Archive) SET a.removed = coalesce(a.removed, 0) + $count", count=len(rows))
        transaction.break_history()
        if volumes := {volume for _, volumes in rows for volume in volumes}:
            clear_volumes(transaction, volumes)
            structures.sweep(transaction)
        prune_owners(transaction, [each for owners, _ in rows for each in owners if each])
    return len(rows)


def clear_volumes(transaction: graph.Transaction, ids: Iterable[str]) -> None:
    """Delete what volumes hold of their slices' pixels, until they are built again. One with no slice goes whole."""
    query = """UNWIND $ids AS id MATCH (v:Volume {id: id})
        CALL (v) { MATCH (r:Region {volume: v.id}) DETACH DELETE r }
        CALL (v) { MATCH (v)-[:DATA]->(d:VolumeData) DETACH DELETE d }
        REMOVE v.path, v.first
        WITH v WHERE NOT EXISTS { (v)-[:SLICE]->() } DETACH DELETE v"""
    if ids := list(ids):
        transaction.run(query, ids=ids)


def prune_owners(transaction: graph.Transaction, ids: Sequence[object] | None = None) -> None:
    """Delete those of these series, studies and patients, or of all, that have no image left."""
    condition = f"n.id =~ {_OURS}" if ids is None else "n.id IN $ids"
    for label, below in _BELOW.items() if ids is None or ids else ():
        transaction.run(
            f"""MATCH (n:{label}) WHERE {condition} AND NOT EXISTS {{ (n)-[:{below}]->() }}
            AND NOT EXISTS {{ (:Image {{{label.lower()}: n.id}}) }} DETACH DELETE n""",
            ids=ids,
        )


def mark_unerased(transaction: graph.Transaction) -> None:
    """Record that what this transaction deletes has yet to be erased from Neo4j's files."""
    transaction.run("MATCH (a:Archive) SET a.unerased = $mark", mark=graph.new_mark())


def sweep(connection: Connection) -> None:
    """Delete the previews, regions, outlines and patients of images and volumes that a user's Cypher has deleted."""
    while graph.write(connection, _sweep_some):
        pass


def _sweep_some(transaction: graph.Transaction) -> bool:
    """Says whether there may be more."""
    prefixes = [row[0] for row in transaction.run(_STRANDED_REGIONS)]
    transaction.run(
        "UNWIND $all AS prefix MATCH (r:Region) WHERE r.id STARTS WITH prefix DETACH DELETE r", all=prefixes
    )
    query = f"""MATCH (d:ImageData|VolumeData) WHERE NOT EXISTS {{ ()-[:DATA]->(d) }}
        WITH d LIMIT {BATCH * 4} DETACH DELETE d RETURN 1"""
    if transaction.run(query) or prefixes:
        mark_unerased(transaction)
        return True
    query = f"MATCH (v:Volume) WHERE v.id =~ {_OURS} AND COUNT {{ (v)-[:SLICE]->() }} < v.slices RETURN collect(v.id)"
    clear_volumes(transaction, transaction.run(query)[0][0])
    structures.sweep(transaction)
    prune_owners(transaction)
    if transaction.state.untidy:
        transaction.run("MATCH (a:Archive) SET a.removed = a.serials - COUNT { (:Image) }")
        transaction.break_history()
    if transaction.state.serials - transaction.state.removed > transaction.state.images:
        mark_unerased(transaction)
    return False
