"""An archive's graph: its state, and the one way in which it is written."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import neo4j

from cbir.errors import ArchiveError
from cbir.settings import Settings
from cbir.store.connecting.connection import Connection

T = TypeVar("T")
_HISTORY = 64
_STATE = """RETURN a.id, a.format, a.models, a.revision, coalesce(a.history, []), a.serials, coalesce(a.removed, 0),
    COUNT { (:Image) }, COUNT { (:VolumeData) } - COUNT { ()-[:DATA]->(:VolumeData) }, a.unerased, a.settings"""
_settings = lru_cache(Settings.from_json)


@dataclass(frozen=True)
class State:
    id: str
    format: int
    models: list[str] | None
    """The versions of its features."""
    revision: int
    history: list[int]
    """A random mark for each of the latest writes, back to the last one that changed or deleted a stored image.

    Whoever knew the archive at one of these marks has only to learn of the images that were added since.
    """
    serials: int
    """How many images were ever added. Each has its own `serial` below this, which is its row in the cache."""
    removed: int
    images: int
    stranded: int
    """How many volumes' data have lost their volume."""
    unerased: int | None
    """A mark of the last removal, until its traces have been erased."""
    settings: Settings
    bookmark: str = ""
    """On a folder's server it changes with every write, also with one from the Browser that raises no revision."""

    @property
    def untidy(self) -> bool:
        """Whether someone's own Cypher has deleted an image or a volume, and may have left its parts."""
        return self.serials - self.removed != self.images or self.stranded > 0

    @property
    def has_traces(self) -> bool:
        """Whether deleted images have yet to be erased."""
        return self.untidy or self.unerased is not None


def _state(rows: list[neo4j.Record]) -> State:
    if not rows:
        raise ArchiveError("The Archive node was deleted from the graph. Restore the archive from a backup.")
    *values, settings = rows[0]
    return State(*values, _settings(settings))  # type: ignore[call-arg, arg-type]


def state(connection: Connection) -> State:
    def read(session: neo4j.Session) -> State:
        found = _state(list(session.run(f"MATCH (a:Archive) WHERE a.product IS NOT NULL {_STATE}")))
        return replace(found, bookmark="".join(session.last_bookmarks().raw_values)) if connection.local else found

    return connection.attempt(read)


def new_mark() -> int:
    return secrets.randbits(63)


class Transaction:
    """A write in progress. It holds the Archive node's lock, so writers take turns and cannot deadlock."""

    def __init__(self, transaction: neo4j.Transaction) -> None:
        self._transaction = transaction
        self.state = _state(list(transaction.run(f"MATCH (a:Archive) SET a.revision = a.revision + 1 {_STATE}")))
        self._changed, self._history = False, self.state.history

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        result = self._transaction.run(query, parameters)
        rows = list(result)
        self._changed |= result.consume().counters.contains_updates
        return rows

    def rewrote(self, serials: Sequence[int]) -> None:
        """Say that these images' features or series were changed in place, so that every cache fetches them anew."""
        if len(serials):
            query = "UNWIND $serials AS serial MATCH (i:Image {serial: serial}) SET i.edition = $edition"
            self.run(query, serials=list(serials), edition=new_mark())
            self.break_history()

    def break_history(self) -> None:
        """Have every cache compare all its rows with the graph."""
        self._history = []

    def finish(self) -> None:
        if self._changed:
            self.run("MATCH (a:Archive) SET a.history = $marks", marks=[*self._history, new_mark()][-_HISTORY:])
            self._transaction.commit()


def write(connection: Connection, work: Callable[[Transaction], T]) -> T:
    """Do `work`, which must be safe to repeat, in one transaction. It raises the revision if anything changed."""

    def run(session: neo4j.Session) -> T:
        transaction = Transaction(session.begin_transaction())
        result = work(transaction)
        transaction.finish()
        return result

    return connection.attempt(run)


def settled(connection: Connection) -> State:
    """The state between two writes. `state` is quicker, but can see part of a commit that is being applied."""
    locked = write(connection, lambda transaction: transaction.state)
    return replace(locked, revision=locked.revision - 1)


def touch(connection: Connection) -> bool:
    """Raise the revision, after a write that went round `write`. Says whether that left the graph untidy."""
    query = f"MATCH (a:Archive WHERE a.serials >= 0) SET a.revision = a.revision + 1, a.history = [$mark] {_STATE}"
    rows = connection.rows(query, mark=new_mark())
    return bool(rows) and _state(rows).untidy


def census(connection: Connection) -> dict[str, int]:
    """How many there are of each kind of node. Neo4j keeps these counts, so they cost nothing."""
    kinds = {
        "images": "Image",
        "volumes": "Volume",
        "regions": "Region",
        "structures": "Structure",
        "patients": "Patient",
        "studies": "Study",
        "series": "Series",
    }
    counts = ", ".join(f"COUNT {{ (:{label}) }} AS {name}" for name, label in kinds.items())
    return connection.rows(f"RETURN {counts}")[0].data()
