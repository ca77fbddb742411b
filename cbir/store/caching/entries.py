"""Which image is in each row of the cache, and the point in the archive's history at which that was so."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbir.store import graph
from cbir.store.connecting.connection import Connection

IDENTITY = "[i.id, i.file_checksum, i.edition]"
"""Of the image `i`. Within one archive, these settle its features."""
_BATCH = 10_000
_FETCH = f"""MATCH (i:Image) WHERE $start <= i.serial < $stop
    AND i.serial IS :: INTEGER AND i.id IS NOT NULL AND EXISTS {{ (i)-[:DATA]->() }}
    RETURN collect([i.serial, {IDENTITY}, i.digest, i.series])"""


def number(value: object) -> int:
    """A digest, a series or any other value as a positive integer, and 0 for none."""
    return int.from_bytes(hashlib.blake2b(str(value).encode(), digest_size=7).digest()) + 1 if value else 0


def key(state: graph.State, identity: list[object]) -> int:
    return number((state.id, identity))


@dataclass(frozen=True)
class Entries:
    table: NDArray[np.int64]
    """Each row's key, digest and series, as numbers. They are 0 where there is no image."""
    mark: int
    images: int
    bookmark: int

    @classmethod
    def at(cls, state: graph.State, table: NDArray[np.int64]) -> "Entries":
        return cls(table, state.history[-1] if state.history else -1, state.images, number(state.bookmark))

    def save(self, path: Path) -> None:
        body = np.array([self.mark, self.images, self.bookmark], np.int64).tobytes() + self.table.tobytes()
        path.touch(0o600)
        path.write_bytes(body + _checksum(body))

    @classmethod
    def load(cls, path: Path) -> "Entries | None":
        """None if the file is missing or damaged."""
        content = path.read_bytes() if path.exists() else b""
        if len(content) <= 4 or content[-4:] != _checksum(content[:-4]):
            return None
        rows = np.frombuffer(content[:-4], np.int64).reshape(-1, 3)
        return cls(rows[1:], *rows[0].tolist())

    def caught_up(self, connection: Connection, state: graph.State) -> "Entries | None":
        """These and the images that were added since. None if anything else has happened, or may have."""
        if self.mark not in state.history or len(self.table) > state.serials:
            return None
        if self.mark == state.history[-1]:
            now = (state.serials, state.images, number(state.bookmark))
            return self if (len(self.table), self.images, self.bookmark) == now else None
        added = fetch(connection, state, len(self.table))
        if not added[:, 0].all() or self.images + len(added) != state.images:
            return None
        return Entries.at(state, np.concatenate([self.table, added]))


def fetch(connection: Connection, state: graph.State, first: int = 0) -> NDArray[np.int64]:
    """The table's rows from `first` on."""
    table = np.zeros((state.serials - first, 3), np.int64)
    for start in range(first, state.serials, _BATCH):
        if found := connection.value(_FETCH, start=start, stop=min(start + _BATCH, state.serials)):
            rows = [serial - first for serial, *_ in found]
            table[rows] = [
                (key(state, identity), number(digest), number(series)) for _, identity, digest, series in found
            ]
    return table


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
