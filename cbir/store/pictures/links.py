"""The SIMILAR relationships, and whether they still describe the archive.

While they are complete, the Archive node's `linked` holds the state that they were made from.
"""

from collections.abc import Sequence

from cbir.store import graph
from cbir.store.connecting.connection import Connection

_REPLACE = """
UNWIND range(0, size($rows) - 1) AS n MATCH (i:Image {serial: $rows[n]})
CALL (i) { MATCH (i)-[old:SIMILAR]->() DELETE old }
UNWIND range(0, size($nearest[n]) - 1) AS place MATCH (near:Image {serial: $nearest[n][place]})
CREATE (i)-[:SIMILAR {score: $scores[n][place], rank: place + 1}]->(near)
"""
_COUNT = "COUNT { ()-[:SIMILAR]->() }"


def begin(connection: Connection) -> None:
    """Have the links count as stale until `finish`, so that an interrupted run is noticed."""
    graph.write(connection, lambda transaction: transaction.run("MATCH (a:Archive) REMOVE a.linked"))


def replace(
    connection: Connection, rows: Sequence[int], nearest: Sequence[list[int]], scores: Sequence[list[float]]
) -> None:
    """In one transaction, give these images their links in place of those that they had."""
    graph.write(connection, lambda transaction: transaction.run(_REPLACE, rows=rows, nearest=nearest, scores=scores))


def finish(connection: Connection, source: graph.State, by_group: bool) -> int:
    """Record what the links were made from, and count them. `by_group` is whether images' groups shaped them."""

    def work(transaction: graph.Transaction) -> int:
        count = transaction.run(f"RETURN {_COUNT}")[0][0]
        revision = transaction.state.revision if by_group else None
        transaction.run("MATCH (a:Archive) SET a.linked = $stamp", stamp=_stamp(source, count, revision))
        return count

    return graph.write(connection, work)


def freshness(connection: Connection) -> str:
    """Whether the links are "none", "stale" or "current"."""
    stamp, count = connection.rows(f"MATCH (a:Archive) RETURN a.linked, {_COUNT}")[0]
    if not count:
        return "none"
    state = graph.state(connection)
    return "current" if stamp in (_stamp(state, count, None), _stamp(state, count, state.revision)) else "stale"


def _stamp(state: graph.State, count: int, revision: int | None) -> str:
    """Any write may change a group, so links that depend on groups hold for one revision only."""
    return f"{count} links, {state.images} images of {state.serials}, models {state.models}, revision {revision}"
