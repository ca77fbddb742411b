"""What the graph knows of the files from which its images came."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbir.store import graph
from cbir.store.connection import Connection


@dataclass(frozen=True)
class Source:
    """A file as it is now."""

    path: str
    added_from: str
    stamp: str
    """Its size and times, which show that it is unchanged without reading it."""
    checksum: str

    def properties(self) -> dict[str, str]:
        return {
            "path": self.path,
            "added_from": self.added_from,
            "file_stamp": self.stamp,
            "file_checksum": self.checksum,
        }


@dataclass(frozen=True)
class Known:
    """A file as it was when images were stored from it."""

    path: str
    stamp: str
    checksum: str
    frames: int
    stored: list[int]
    """Those of its frames that the archive holds."""


def _known(connection: Connection, key: str, values: Sequence[str]) -> list[Known]:
    query = f"""UNWIND $values AS value MATCH (i:Image {{{key}: value}})
        WITH i.path AS path, i.file_checksum AS checksum, min(i.file_stamp) AS stamp, max(i.file_frames) AS frames,
            collect(i.frame) AS stored
        RETURN collect([path, stamp, checksum, frames, stored])"""
    return [Known(*row) for row in connection.value(query, values=list(set(values)))]


def at_paths(connection: Connection, paths: Sequence[str]) -> list[Known]:
    return _known(connection, "path", paths)


def with_checksums(connection: Connection, checksums: Sequence[str]) -> list[Known]:
    return _known(connection, "file_checksum", checksums)


def relocate(connection: Connection, moves: Sequence[tuple[Known, Source]]) -> list[int]:
    """Point each known file's images at the file as it is now, and count them. Another adder may be first."""
    query = """
        MATCH (i:Image {path: $old})
        WHERE i.file_checksum = $new.file_checksum AND ($old = $new.path OR NOT EXISTS {
            MATCH (there:Image {path: $new.path})
            WHERE there.file_checksum = i.file_checksum AND there.frame = i.frame})
        WITH collect(i) AS images FOREACH (i IN images | SET i += $new) RETURN size(images)"""

    def work(transaction: graph.Transaction) -> list[int]:
        return [transaction.run(query, old=known.path, new=source.properties())[0][0] for known, source in moves]

    return graph.write(connection, work) if moves else []


def outdated(connection: Connection, source: Source) -> list[tuple[str, int]]:
    """The id and frame of each image that an earlier file at this path left."""
    query = "MATCH (i:Image {path: $path}) WHERE i.file_checksum <> $checksum RETURN i.id, i.frame"
    return [(row[0], row[1]) for row in connection.rows(query, path=source.path, checksum=source.checksum)]
