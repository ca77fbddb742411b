"""Equal arrays as rows of a mapped file that processes share. A row proves whose it is, and that it is whole."""

import json
import os
import time
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]

_HEADER = 256
_GROWTH = 4096
_SECOND_NS = 10**9


class ColumnFile:
    """The header holds the rows' type and shape. A second file holds each row's seal: its key plus a sum of its bytes.

    So a row that is damaged or half written shows a key that nobody asks for, and nothing needs to be synced. The sums
    are taken again only when someone else has touched a file. Writers and callers of `keys` hold the cache's lock.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._seals = path.with_suffix(".rows"), path.with_suffix(".seals")
        self._mapped: NDArray[Any] | None = None
        self._keys: Keys = np.zeros(0, np.int64)
        self._status: list[tuple[int, ...]] | None = None

    def untouched(self) -> bool:
        """Whether nobody else has written to the files since the keys were read."""
        return self._stat() == self._status

    def keys(self, count: int) -> Keys:
        """Whose each of the first `count` rows is. An empty row has the key 0."""
        if (status := self._stat()) != self._status:
            self._map()
            self._keys = np.zeros(0, np.int64)
            if self._mapped is not None and self._seals.exists():
                seals = np.fromfile(self._seals, np.int64)[: len(self._mapped)]
                self._keys = seals - _sums(self._mapped[: len(seals)])
                self._keys -= _salt(self._mapped) * (self._keys != 0)
            self._status = status
        return np.pad(self._keys[:count], (0, max(0, count - len(self._keys))))

    def rows(self, count: int) -> NDArray[Any] | None:
        """The first `count` rows, or None if nothing was ever written."""
        if self._mapped is not None and len(self._mapped) < count:
            self.put(np.array([count - 1]), np.zeros_like(self._mapped[:1]), np.zeros(1, np.int64))
        return None if self._mapped is None else self._mapped[:count]

    def put(self, rows: NDArray[np.intp], values: NDArray[Any], keys: Keys) -> None:
        """Write rows, given in rising order. If their type or shape is new, all others lose their keys."""
        end, size = int(rows[-1]) + 1, values[0].nbytes
        known = self.keys(max(end, len(self._keys)))
        alike = self._mapped is not None and _layout(self._mapped) == _layout(values)
        seals = keys + _sums(values) + _salt(values) * (keys != 0)
        for path, start, written in ((self._path, _HEADER, values), (self._seals, 0, seals)):
            path.touch(0o600)
            with path.open("r+b") as file:
                if path == self._path:
                    # It grows in steps, so that adding an image seldom makes a reader map it anew.
                    if file.seek(0, os.SEEK_END) < _HEADER + end * size:
                        _put(file, _HEADER + -(-end // _GROWTH) * _GROWTH * size - 1, b"\0")
                    _put(file, 0, _layout(values).ljust(_HEADER))
                for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) != 1) + 1):
                    _put(file, start + int(rows[run[0]]) * written[0].nbytes, written[run].tobytes())
            # A file's clock is coarse. Set back, it shows even a write that follows at once.
            os.utime(path, ns=(then := time.time_ns() - _SECOND_NS, then))
        known[rows] = keys
        self._keys, self._status = known, self._stat() if alike else None
        if not alike or self._mapped is None or len(self._mapped) < end:
            self._map()

    def empty(self, rows: NDArray[np.intp]) -> None:
        if self._mapped is not None and rows.size:
            blank = np.zeros((len(rows), *self._mapped.shape[1:]), self._mapped.dtype)
            self.put(rows, blank, np.zeros(len(rows), np.int64))

    def _map(self) -> None:
        try:
            with self._path.open("rb") as file:
                kind, shape = json.loads(file.read(_HEADER))
                row = np.dtype((kind, tuple(shape)))
                capacity = (file.seek(0, os.SEEK_END) - _HEADER) // row.itemsize
                self._mapped = np.asarray(np.memmap(file, row, "r", _HEADER, (capacity,))) if capacity > 0 else None
            if row.base.kind not in "biuf":
                self._mapped = None
        except (FileNotFoundError, ValueError, TypeError, SyntaxError, ZeroDivisionError):  # Or a damaged header.
            self._mapped = None

    def _stat(self) -> list[tuple[int, ...]]:
        found = (path.stat() for path in (self._path, self._seals) if path.exists())
        return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]


def _layout(rows: NDArray[Any]) -> bytes:
    return json.dumps([rows.dtype.str, rows.shape[1:]]).encode()


def _salt(rows: NDArray[Any]) -> int:
    """It is part of each seal, so that a damaged header is noticed too."""
    return zlib.crc32(_layout(rows))


def _sums(rows: NDArray[Any]) -> Keys:
    """Each row's words, added up. That takes no longer than reading them."""
    size = rows.itemsize * int(np.prod(rows.shape[1:]))
    words = np.frombuffer(np.ascontiguousarray(rows), f"i{np.gcd(size, 8)}")
    return words.reshape(len(rows), size // words.itemsize).sum(axis=1, dtype=np.int64)


def _put(file: BinaryIO, position: int, data: bytes) -> None:
    file.seek(position)
    file.write(data)
