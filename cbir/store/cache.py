"""The columns that searches scan, cached in mapped files that catch up with the graph.

An image's row is its `serial`. Serials are given in the order of commits and never reused, and an image's features
never change, so catching up is appending. A removed image's rows are zeroed.
"""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from cbir.errors import ArchiveError, ServerError
from cbir.settings import Settings
from cbir.store import arrays, graph
from cbir.store.column_file import ColumnFile
from cbir.store.connection import Connection

_BATCH = 2000
_ENTRIES = "entries"
_RANGE = "MATCH (i:Image) WHERE $start <= i.serial < $stop"


class Stale(ArchiveError):
    """Images were removed while they were being read. Reading again will do."""

    def __init__(self) -> None:
        super().__init__("An image was removed from the archive while it was in use. Try again.")


def number(hexadecimal: str | None) -> int:
    """A digest or a pseudonym as a positive integer, and 0 for none."""
    return int(hexadecimal[:15], 16) + 1 if hexadecimal else 0


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The archive's images at one revision, as rows."""

    state: graph.State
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
            self._columns[name] = self._cache.column(name, self.state)
        return self._columns[name]


class Cache:
    def __init__(self, connection: Connection, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._files: dict[str, ColumnFile] = {}
        self._threads = threading.RLock()
        self._current: Snapshot | None = None

    def snapshot(self, verify: bool = False) -> Snapshot:
        """The images as they are now. `verify` compares every row with the graph, even if the counts agree."""
        state, current = graph.state(self._connection), self._current
        if current and current.state == state and not verify:
            return current
        with self._locked():
            state = graph.state(self._connection)
            entries = self._entries(state)
            if np.count_nonzero(entries[:, 0]) != state.images:
                with contextlib.suppress(ServerError):  # A user who may only read cannot wait for a writer.
                    state = graph.settled(self._connection)
                entries = self._entries(state)
            if verify or np.count_nonzero(entries[:, 0]) != state.images:
                self._reconcile(entries[:, 0] != 0)
                entries = self._entries(state)
            digests, series = entries.T.copy()
        snapshot = Snapshot(state, digests, series, digests != 0, self)
        # A commit that was under way can be half seen. The counts then differ, and the next call looks again.
        self._current = snapshot if np.count_nonzero(digests) == state.images else None
        return snapshot

    def column(self, name: str, state: graph.State) -> NDArray[Any]:
        # Each deep model has a file of its own, because its vectors replace those of the last.
        model = hashlib.sha256(str(state.settings.deep).encode()).hexdigest()[:8]
        file = self._file(f"deep-{model}" if name == "deep" else name)
        query = f"{_RANGE} MATCH (i)-[:DATA]->(d) RETURN collect(i.serial), collect(d.{name})"
        with self._locked():
            for start, stop in _batches(file.filled(), state.serials):
                serials, packed = self._connection.rows(query, start=start, stop=stop)[0]
                if len(packed) != len(serials):
                    raise ArchiveError(f"Some images lack their {name} features. Remove them, and add them again.")
                if serials:
                    file.extend(start, _spread(serials, arrays.stack(packed), start, stop))
            if not file.filled():
                raise Stale
            if (filled := file.filled()) < state.serials:  # The last images were removed.
                file.extend(state.serials - 1, np.zeros_like(file.rows(filled)[:1]))
            return file.rows(state.serials)

    def close(self) -> None:
        self._current = None
        for file in self._files.values():
            file.close()

    def _entries(self, state: graph.State) -> NDArray[np.int64]:
        """Each row's digest and series, as numbers."""
        file = self._file(_ENTRIES)
        if file.filled() > state.serials:  # The graph was put back to an earlier state.
            for each in self._on_disk():
                each.close()
                each.path.unlink()
        query = f"{_RANGE} RETURN collect(i.serial), collect([i.digest, i.series])"
        for start, stop in _batches(file.filled(), state.serials):
            serials, names = self._connection.rows(query, start=start, stop=stop)[0]
            numbers = np.array([[number(digest), number(series)] for digest, series in names], np.int64)
            file.extend(start, _spread(serials, numbers.reshape(-1, 2), start, stop))
        return file.rows(state.serials) if state.serials else np.zeros((0, 2), np.int64)

    def _reconcile(self, cached: NDArray[np.bool_]) -> None:
        """Erase the rows whose images are gone, and fetch again from the first image that is missing."""
        stored = np.zeros_like(cached)
        stored[self._connection.value(f"{_RANGE} RETURN collect(i.serial)", start=0, stop=len(cached))] = True
        gone, missing = np.flatnonzero(cached & ~stored), np.flatnonzero(stored & ~cached)
        # Entries go last, so that an interrupted erasure is noticed and finished.
        for file in sorted(self._on_disk(), key=lambda file: file.path.stem == _ENTRIES):
            if gone.size:
                file.erase(gone)
            if missing.size:
                file.rewind(int(missing[0]))

    def _on_disk(self) -> list[ColumnFile]:
        return [self._file(path.stem) for path in self._folder.glob("*.rows")]

    def _file(self, name: str) -> ColumnFile:
        return self._files.setdefault(name, ColumnFile(self._folder / f"{name}.rows"))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._threads, FileLock(self._folder / "lock"):
                yield
        except OSError as error:
            raise ArchiveError(f"Cannot write the cache in {self._folder}: {error.strerror}.") from error


def _batches(start: int, stop: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + _BATCH, stop)) for first in range(start, stop, _BATCH))


def _spread(serials: list[int], values: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
    rows = np.zeros((stop - start, *values.shape[1:]), values.dtype)
    rows[np.array(serials, np.intp) - start] = values
    return rows
