"""The columns that searches scan, cached in mapped files that catch up with the graph.

An image's row is its `serial`. The entries say which image belongs in each row now, and a column's file says which it
holds. Any row on which they differ is fetched, whether it is new, recomputed, damaged or from another history.
"""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from cbir.errors import ArchiveError, ServerError
from cbir.methods import registry
from cbir.settings import Settings
from cbir.store import arrays, graph
from cbir.store.caching import entries
from cbir.store.caching.column_file import ColumnFile, Keys
from cbir.store.caching.entries import Entries, number
from cbir.store.connecting.connection import Connection

__all__ = ["Cache", "Snapshot", "Stale", "number"]

_BATCH = 2000
_LOCK = "lock"
_POLL_SECONDS = 0.002
_UNTRUSTED = -1


class Stale(ArchiveError):
    """Images were removed while they were being read. Reading again will do."""

    def __init__(self) -> None:
        super().__init__("An image was removed from the archive while it was in use. Try again.")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The archive's images at one revision, as rows."""

    state: graph.State
    keys: Keys
    digests: NDArray[np.int64]
    series: NDArray[np.int64]
    alive: NDArray[np.bool_]
    _cache: "Cache"
    _columns: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.state.settings

    def column(self, name: str) -> NDArray[Any]:
        """A read-only array with an entry for each row. The archive must hold an image."""
        if name not in self._columns:
            self._columns[name] = self._cache.column(name, self)
        return self._columns[name]


class Cache:
    """`tidy` is called when images turn out to have been deleted behind the archive's back."""

    def __init__(self, connection: Connection, folder: Path, tidy: Callable[[], object]) -> None:
        self._connection, self._folder, self._tidy = connection, folder, tidy
        self.check: Callable[[graph.State], object] = lambda _: None
        """Is shown each new state before its features are used, and may refuse it by raising."""
        self._files: dict[str, ColumnFile] = {}
        self._checked: dict[str, tuple[Keys, NDArray[Any]]] = {}
        """For each file, the keys that it was last found to hold, and its rows."""
        self._current: Snapshot | None = None

    def snapshot(self, verify: bool = False) -> Snapshot:
        """The images as they are now. `verify` compares every row with the graph, whatever its history says."""
        state, current = graph.state(self._connection), self._current
        if current and current.state == state and not verify:
            return replace(current, _columns={})
        with self._locked():
            state, path = graph.state(self._connection), self._folder / "entries"
            self.check(state)
            known = None if verify else Entries.load(path)
            if not (found := known and known.caught_up(self._connection, state)):
                with contextlib.suppress(
                    ServerError
                ):  # A user who may only read can neither wait for writers nor tidy.
                    state = replace(graph.settled(self._connection), bookmark=state.bookmark)
                    if state.untidy:
                        self._tidy()
                found = Entries.at(state, entries.fetch(self._connection, state))
            if found is not known:
                found.save(path)
        keys, digests, series = found.table.T.copy()
        self._current = Snapshot(state, keys, digests, series, keys != 0, self)
        return replace(self._current, _columns={})

    def column(self, name: str, snapshot: Snapshot) -> NDArray[Any]:
        stem, wanted = f"{name}-{registry.version(name, snapshot.settings)}", snapshot.keys
        file = self._files.get(stem) or self._files.setdefault(stem, ColumnFile(self._folder / stem))
        if (checked := self._checked.get(stem)) and checked[0] is wanted and file.untouched():
            return checked[1]
        with self._locked():
            self._checked.pop(stem, None)
            missing = np.flatnonzero((file.keys(len(wanted)) != wanted) & snapshot.alive)
            for start in range(0, len(missing), _BATCH):
                self._fill(file, name, missing[start : start + _BATCH], snapshot)
            held = file.keys(len(wanted))
            file.empty(np.flatnonzero((held != wanted) & (held != _UNTRUSTED) & (held != 0)))
            if (rows := file.rows(len(wanted))) is None:
                raise Stale
            self._checked[stem] = wanted, rows
            return rows

    def _fill(self, file: ColumnFile, name: str, rows: NDArray[np.intp], snapshot: Snapshot) -> None:
        query = f"""UNWIND $rows AS row MATCH (i:Image {{serial: row}})-[:DATA]->(d:ImageData)
            RETURN collect([row, {entries.IDENTITY}, d.{name}])"""
        if not (found := self._connection.value(query, rows=rows.tolist())):
            return
        serials, identities, packed = zip(*found, strict=True)
        if not all(isinstance(each, bytes) and len(each) == len(packed[0]) for each in packed):
            raise ArchiveError(f"Some images lack their {name} features. Remove them, and add them again.")
        keys = np.array([entries.key(snapshot.state, identity) for identity in identities])
        # An image that has changed since the snapshot may have been read in the middle of that commit.
        keys[keys != snapshot.keys[list(serials)]] = _UNTRUSTED
        file.put(np.array(serials), arrays.stack(packed), keys)

    def clear(self) -> None:
        """Leave nothing in the cache's folder, whoever put it there."""
        with self._locked():
            self.close()
            for path in self._folder.iterdir():
                if path.is_dir():
                    shutil.rmtree(path)
                elif path.name != _LOCK:
                    _delete(path)

    def close(self) -> None:
        self._current, self._files, self._checked = None, {}, {}

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """It keeps out other threads as well as other processes."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self._folder / _LOCK).acquire(poll_interval=_POLL_SECONDS):
                yield
        except OSError as error:
            raise ArchiveError(f"Cannot write the cache in {self._folder}: {error.strerror}.") from error


def _delete(path: Path) -> None:
    try:
        path.unlink()
    except PermissionError:  # Windows deletes no file that is mapped.
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
