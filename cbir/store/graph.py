"""An archive's graph: its state, and the one way in which it is written."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import neo4j

from cbir.errors import ArchiveError
from cbir.settings import Settings
from cbir.store.connection import Connection

T = TypeVar("T")
_STATE = "RETURN a.revision, a.serials, COUNT { (:Image) }, a.settings"
_settings = lru_cache(Settings.from_json)


@dataclass(frozen=True)
class State:
    revision: int
    serials: int
    """How many images were ever added. Each has its own `serial` below this, which is its row in the cache."""
    images: int
    settings: Settings


def _state(rows: list[neo4j.Record]) -> State:
    if not rows:
        raise ArchiveError("The Archive node was deleted from the graph. Restore the archive from a backup.")
    revision, serials, images, settings = rows[0]
    return State(revision, serials, images, _settings(settings))


def state(connection: Connection) -> State:
    return _state(connection.rows(f"MATCH (a:Archive) {_STATE}"))


class Transaction:
    """A write in progress. It holds the Archive node's lock, so writers take turns and cannot deadlock."""

    def __init__(self, transaction: neo4j.Transaction) -> None:
        self._transaction = transaction
        self.state = _state(list(transaction.run(f"MATCH (a:Archive) SET a.revision = a.revision + 1 {_STATE}")))
        self.changed = False

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        result = self._transaction.run(query, parameters)
        rows = list(result)
        self.changed |= result.consume().counters.contains_updates
        return rows

    def rewrote(self, serials: Sequence[int]) -> None:
        """Say that these images' features or series were changed in place, so that every cache fetches them anew."""
        query = "UNWIND $serials AS serial MATCH (i:Image {serial: serial}) SET i.edition = $edition"
        self.run(query, serials=list(serials), edition=secrets.randbits(63))


def write(connection: Connection, work: Callable[[Transaction], T]) -> T:
    """Do `work`, which must be safe to repeat, in one transaction. It raises the revision if anything changed."""

    def run(session: neo4j.Session) -> T:
        with session.begin_transaction() as raw:
            transaction = Transaction(raw)
            result = work(transaction)
            if not transaction.changed:
                raw.rollback()
            return result

    return connection.attempt(run)


def settled(connection: Connection) -> State:
    """The state between two writes. `state` is quicker, but can see part of a commit that is being applied."""
    locked = write(connection, lambda transaction: transaction.state)
    return replace(locked, revision=locked.revision - 1)


def touch(connection: Connection) -> None:
    """Raise the revision, after a write that went round `write`."""
    connection.rows("MATCH (a:Archive) SET a.revision = a.revision + 1")


def census(connection: Connection) -> dict[str, int]:
    """How many there are of each kind of node. Neo4j keeps these counts, so they cost nothing."""
    kinds = {"images": "Image", "regions": "Region", "patients": "Patient", "studies": "Study", "series": "Series"}
    counts = ", ".join(f"COUNT {{ (:{label}) }} AS {name}" for name, label in kinds.items())
    return connection.rows(f"RETURN {counts}")[0].data()
