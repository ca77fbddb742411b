"""What the graph knows of the files from which its images came."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbir.store import graph
from cbir.store.connecting.connection import Connection

RECUT = " recut"
"""It ends the checksum of images from a file that is now cut into other frames than it was."""


@dataclass(frozen=True)
class Source:
    """A file as it is now."""

    path: str
    added_from: str
    stamp: str
    """Its size and times, which show that it is unchanged without reading it. Empty where they cannot."""
    checksum: str

    def properties(self) -> dict[str, str | None]:
        return {
            "path": self.path,
            "added_from": self.added_from,
            "file_stamp": self.stamp,
            "file_checksum": self.checksum,
            "left_path": None,
        }


@dataclass(frozen=True)
class Known:
    """A file as it was when images were stored from it."""

    path: str
    stamp: str
    checksum: str
    frames: int
    left: bool
    """Whether another file has since been added from its path."""
    stored: list[int]
    """Those of its frames that the archive holds."""
    provisional: list[int]
    """Those of them that are to be read again."""
    cut: list[int | str | None]
    """The width, height and plane of the first."""
    added_from: str


@dataclass(frozen=True)
class Replaced:
    """An image that has left its path, because another picture is there now. It stays in the archive."""

    id: str
    path: str
    frame: int


def _known(connection: Connection, match: str, values: Sequence[str] = ()) -> list[Known]:
    query = f"""{match}
        WITH i.path AS path, i.file_checksum AS checksum, min(i.file_stamp) AS stamp, max(i.file_frames) AS frames,
            count(i.left_path) > 0 AS left, collect(i.frame) AS stored,
            collect(CASE WHEN i.provisional THEN i.frame END) AS provisional,
            min([i.frame, i.width, i.height, i.plane])[1..] AS cut, min(i.added_from) AS added_from
        RETURN collect([path, stamp, checksum, frames, left, stored, provisional, cut, added_from])"""
    return [Known(*row) for row in connection.value(query, values=list(set(values)))]


def at_paths(connection: Connection, paths: Sequence[str]) -> list[Known]:
    return _known(connection, "UNWIND $values AS value MATCH (i:Image {path: value})", paths)


def with_checksums(connection: Connection, checksums: Sequence[str]) -> list[Known]:
    return _known(connection, "UNWIND $values AS value MATCH (i:Image {file_checksum: value})", checksums)


def provisional(connection: Connection) -> list[Known]:
    """The files that are to be read again, with only those of their frames."""
    return _known(connection, "MATCH (i:Image {provisional: true})")


def read_again(transaction: graph.Transaction, ids: Sequence[str]) -> None:
    transaction.run("UNWIND $ids AS id MATCH (i:Image {id: id}) SET i.provisional = true", ids=list(ids))


def leave_as_stored(transaction: graph.Transaction, path: str, frames: Sequence[int]) -> None:
    """These frames would not be stored today, so reading them again gains nothing."""
    query = "MATCH (i:Image {path: $path}) WHERE i.frame IN $frames AND i.left_path IS NULL REMOVE i.provisional"
    transaction.run(query, path=path, frames=list(frames))


def set_aside(transaction: graph.Transaction, source: Source) -> None:
    """Make way for a file's new frames. The old ones stay provisional until `displace`, so that the work resumes."""
    query = "MATCH (i:Image {path: $path}) WHERE i.file_checksum = $checksum SET i.file_checksum = $checksum + $mark"
    transaction.run(query, path=source.path, checksum=source.checksum, mark=RECUT)


def relocate(connection: Connection, moves: Sequence[tuple[Known, Source]]) -> list[int]:
    """Point each known file's images at the file as it is now, and count them. Another adder may be first."""
    query = """
        UNWIND $moves AS move CALL (move) {
            MATCH (i:Image {path: move.old})
            WHERE i.file_checksum = move.new.file_checksum AND (move.old = move.new.path OR NOT EXISTS {
                MATCH (there:Image {path: move.new.path})
                WHERE there.file_checksum = i.file_checksum AND there.frame = i.frame})
            WITH collect(i) AS images FOREACH (i IN images | SET i += move.new) RETURN size(images) AS count
        } RETURN collect(count)"""
    rows = [{"old": known.path, "new": source.properties()} for known, source in moves]
    return graph.write(connection, lambda transaction: transaction.run(query, moves=rows)[0][0]) if moves else []


def displace(transaction: graph.Transaction, sources: Sequence[Source]) -> list[Replaced]:
    """Mark the images that other files left at these files' paths."""
    query = """UNWIND $files AS file MATCH (i:Image {path: file[0]})
        WHERE i.file_checksum <> file[1]
        FOREACH (_ IN CASE WHEN i.provisional AND i.file_checksum ENDS WITH $mark THEN [1] END | REMOVE i.provisional)
        WITH i WHERE i.left_path IS NULL
        SET i.left_path = true, i.unsorted = CASE WHEN i.file_place IS NOT NULL THEN $revision END
        RETURN i.id, i.path, i.frame ORDER BY i.serial"""
    files = [[source.path, source.checksum] for source in sources]
    rows = transaction.run(query, files=files, mark=RECUT, revision=transaction.state.revision)
    return [Replaced(*row) for row in rows]
