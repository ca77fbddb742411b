"""A growing table of equal arrays in a mapped file, which processes share."""

import json
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_HEADER = struct.Struct("<Q248s")
_GROWTH = 4096


class ColumnFile:
    """The header holds the number of rows that are filled, and their type and shape.

    The count is raised only once the rows are on disk, so a crash leaves a shorter table and never a wrong one. The
    file grows in steps, so that adding an image seldom makes a reader map it anew. Writers hold the cache's lock.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._mapped: NDArray[Any] | None = None
        self._identity = (0, 0)

    def filled(self) -> int:
        return self._header()[0]

    def rows(self, count: int) -> NDArray[Any]:
        """The first `count` rows, which must be filled."""
        status = self.path.stat()
        if self._mapped is None or self._identity != (status.st_ino, status.st_size):
            _, row = self._header()
            capacity = (status.st_size - _HEADER.size) // row.itemsize
            self._mapped = np.asarray(np.memmap(self.path, row, "r", _HEADER.size, (capacity,)))
            self._identity = (status.st_ino, status.st_size)
        return self._mapped[:count]

    def extend(self, start: int, rows: NDArray[Any]) -> None:
        """Write rows from `start`, and count all up to their end as filled. Rows that were never written are zero."""
        self.path.touch(0o600)
        end, size = start + len(rows), rows[0].nbytes
        with self.path.open("r+b") as file:
            capacity = _HEADER.size + -(-end // _GROWTH) * _GROWTH * size
            if file.seek(0, os.SEEK_END) < capacity:
                _put(file, capacity - 1, b"\0")
            _put(file, _HEADER.size + start * size, rows.tobytes())
            os.fsync(file.fileno())
            _put(file, 0, _HEADER.pack(end, json.dumps([rows.dtype.str, rows.shape[1:]]).encode()))

    def erase(self, rows: NDArray[np.intp]) -> None:
        _, row = self._header()
        with self.path.open("r+b") as file:
            end = file.seek(0, os.SEEK_END)
            for position in (_HEADER.size + rows * row.itemsize).tolist():
                if position < end:
                    _put(file, position, bytes(row.itemsize))
            os.fsync(file.fileno())

    def rewind(self, count: int) -> None:
        """Have the rows from `count` on filled again."""
        if count < self.filled():
            with self.path.open("r+b") as file:
                _put(file, 0, struct.pack("<Q", count))

    def _header(self) -> tuple[int, np.dtype]:
        try:
            with self.path.open("rb") as file:
                count, layout = _HEADER.unpack(file.read(_HEADER.size))
            kind, shape = json.loads(layout.rstrip(b"\0"))
        except (FileNotFoundError, struct.error, ValueError):
            return 0, np.dtype("V0")
        row = np.dtype((kind, tuple(shape)))
        return min(count, (self.path.stat().st_size - _HEADER.size) // row.itemsize), row

    def close(self) -> None:
        self._mapped = None


def _put(file: BinaryIO, position: int, data: bytes) -> None:
    file.seek(position)
    file.write(data)
    file.flush()
