"""Telling new files from unchanged, moved and rewritten ones, without decoding any."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from more_itertools import chunked

from cbir import images
from cbir.errors import UnreadableError
from cbir.ingest.report import Report
from cbir.ingest.selection import Selection
from cbir.ingest.walk import Found, Skipped, stamp_of
from cbir.store import files
from cbir.store.connection import Connection
from cbir.store.files import Known, Source

_LOOKED_UP = 500
_HASHED = 32


@dataclass(frozen=True)
class Plan:
    """The frames of a file that are still to be stored."""

    source: Source
    total: int
    frames: Sequence[int]


@dataclass(frozen=True)
class _Examined:
    source: Source
    total: int
    wanted: Sequence[int]
    known: list[Known]
    """What the graph has at this path."""


class Planner:
    """Yields the work to do, and counts in the report what needs none."""

    def __init__(self, connection: Connection, selection: Selection, report: Report) -> None:
        self._connection, self._selection, self._report = connection, selection, report
        self.seen = 0
        self.rewritten: list[Source] = []
        """Files at whose paths the graph has images of another file."""

    def plans(self) -> Iterator[Plan | None]:
        """None marks progress that brought no work."""
        # What a path held before may turn up elsewhere in this same run, and must then keep its labels. So files that
        # take another's path wait until all others are placed, as do those that might be a renamed file or its copy.
        waiting: list[_Examined] = []
        for found in chunked(self._selection.files(), _LOOKED_UP):
            known = defaultdict(list)
            for each in files.at_paths(
                self._connection, [file.path for file in found if not isinstance(file, Skipped)]
            ):
                known[each.path].append(each)
            examined = (self._examine(file, known[file.path]) for file in found)
            for batch in chunked(filter(None, examined), _HASHED):
                yield from self._place(batch, waiting)
            yield None
        yield from [plan for batch in chunked(waiting, _HASHED) for plan in self._place(batch, None)]

    def _examine(self, file: Found | Skipped, known: list[Known]) -> _Examined | None:
        self.seen += 1
        if isinstance(file, Skipped):
            self._report.skipped.append(file)
            return None
        try:
            same = known[0] if len(known) == 1 and known[0].stamp == file.stamp else None
            if same and len(same.stored) == same.frames:
                self._report.unchanged += same.frames
                return None
            header = images.inspect(file.path)
            wanted = self._selection.frames(file.path, header)
            self._report.left_out += header.frames - len(wanted)
            if not wanted:
                return None
            checksum = same.checksum if same else _checksum(file.path)
        except (UnreadableError, OSError) as error:
            self._report.skipped.append(Skipped(file.path, getattr(error, "strerror", None) or str(error)))
            return None
        return _Examined(
            Source(file.path, self._selection.added_from(file.path), file.stamp, checksum), header.frames, wanted, known
        )

    def _place(self, batch: list[_Examined], waiting: list[_Examined] | None) -> Iterator[Plan]:
        """Find what each file was known as, bring that up to date, and plan its missing frames."""
        twins = defaultdict(list)
        for known in files.with_checksums(self._connection, [file.source.checksum for file in batch]):
            twins[known.checksum].append(known)
        placed: list[tuple[_Examined, Known | None]] = []
        for file in batch:
            source = file.source
            former = _former(source, twins[source.checksum])
            displaces = any(known.checksum != source.checksum for known in file.known)
            if waiting is not None and (displaces or (former and not _shared_ending(former.path, source.path))):
                waiting.append(file)
                continue
            if former:
                twins[source.checksum].remove(former)
            if displaces:
                self.rewritten.append(source)
            placed.append((file, former))
        moves = [
            (k, file.source) for file, k in placed if k and (k.path, k.stamp) != (file.source.path, file.source.stamp)
        ]
        counts = {source.path: n for (_, source), n in zip(moves, files.relocate(self._connection, moves), strict=True)}
        for file, former in placed:
            stored = set(former.stored if former and counts.get(file.source.path, True) else ())
            if former and former.path != file.source.path:
                self._report.moved += len(stored)
            else:
                self._report.unchanged += len(stored)
            if frames := [frame for frame in file.wanted if frame not in stored]:
                yield Plan(file.source, file.total, frames)


def _former(source: Source, twins: list[Known]) -> Known | None:
    """Of the known files with these bytes, the one at this path, or else the likeliest that has left its own."""
    for twin in twins:
        if twin.path == source.path:
            return twin
    left = (twin for twin in twins if _has_left(twin, source.path))
    return max(left, key=lambda twin: _shared_ending(twin.path, source.path), default=None)


def _has_left(known: Known, new_path: str) -> bool:
    try:
        if stamp_of(Path(known.path).stat()) == known.stamp:
            return os.path.realpath(known.path) == new_path
        return os.path.realpath(known.path) == new_path or _checksum(known.path) != known.checksum
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return True
    except OSError:
        return False


def _shared_ending(first: str, second: str) -> int:
    """How many last parts two paths share. Either may come from another system."""
    parts = zip(*(reversed(path.replace("\\", "/").split("/")) for path in (first, second)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))


def _checksum(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
