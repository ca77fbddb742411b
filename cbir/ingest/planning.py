"""Telling new files from unchanged, moved and rewritten ones, without decoding any."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from more_itertools import chunked

from cbir import images
from cbir.errors import UnreadableError
from cbir.ingest.no_images import NoImages, in_words
from cbir.ingest.report import Report
from cbir.ingest.selection import Selection, spread
from cbir.ingest.walk import FoundFile, Skipped, stamp_at
from cbir.store import graph
from cbir.store.connecting.connection import Connection
from cbir.store.pictures import files
from cbir.store.pictures.files import RECUT, Known, Source

_LOOKED_UP = 500
_HASHED = 32


@dataclass(frozen=True)
class Plan:
    """The frames of a file that are to be read."""

    source: Source
    header: "images.Header"
    frames: Sequence[int]
    new: frozenset[int]
    """Those that are wanted as new images. The others may only bring stored ones up to date."""
    recut: bool = False
    """Whether an earlier version cut the file into other frames."""


@dataclass(frozen=True)
class _Examined:
    source: Source
    header: "images.Header"
    wanted: Sequence[int]
    known: list[Known]
    """What the graph has at this path."""


class Planner:
    """Yields the work to do, and counts in the report what needs none."""

    def __init__(self, connection: Connection, selection: Selection, no_images: NoImages, report: Report) -> None:
        self._connection, self._selection, self._no_images, self._report = connection, selection, no_images, report
        self.seen = 0
        self.rewritten: list[Source] = []
        """Files at whose paths the graph has images of another file."""
        self.blank: list[str] = []
        """Files whose one frame is no image."""

    def plans(self) -> Iterator[Plan | None]:
        """None marks progress that brought no work."""
        # What a path held before may turn up elsewhere in this same run, and has then only moved. So files that take
        # another's path wait until all others are placed, as do those that might be a renamed file or its copy.
        waiting: list[_Examined] = []
        for found in chunked(self._selection.files(), _LOOKED_UP):
            known = defaultdict(list)
            for each in files.at_paths(self._connection, [file.path for file in found if isinstance(file, FoundFile)]):
                known[each.path].append(each)
            examined = (self._examine(file, known[file.path]) for file in found)
            for batch in chunked(filter(None, examined), _HASHED):
                yield from self._place(batch, waiting)
            yield None
        yield from [plan for batch in chunked(waiting, _HASHED) for plan in self._place(batch, None)]

    def skip(self, path: str, total: int, reasons: Mapping[int, str]) -> None:
        """Report the frames of a file that are no images."""
        self._report.skipped.append(Skipped(path, in_words(total, reasons)))
        if total == 1:
            self.blank.append(path)

    def _examine(self, file: FoundFile | Skipped, known: list[Known]) -> _Examined | None:
        self.seen += 1
        if isinstance(file, Skipped):
            self._report.skipped.append(file)
            return None
        present = [each for each in known if not each.left]
        same = present[0] if len(present) == 1 and file.stamp and present[0].stamp == file.stamp else None
        provisional = any(each.provisional for each in known if not each.left or each.checksum.endswith(RECUT))
        if (same or not present) and not provisional and self._is_done(file, same):
            return None
        try:
            header = images.inspect(file.path)
            wanted = self._selection.frames(file.path, header)
            if not provisional:
                self._report.left_out += header.frames - len(wanted)
                if not wanted:
                    return None
            checksum = same.checksum.removesuffix(RECUT) if same else images.checksum(file.path)
        except (UnreadableError, OSError) as error:
            self._report.skipped.append(Skipped(file.path, getattr(error, "strerror", None) or str(error)))
            if same and provisional and os.access(file.path, os.R_OK) and isinstance(error, UnreadableError):
                graph.write(self._connection, partial(files.leave_as_stored, path=file.path, frames=same.provisional))
            return None
        source = Source(file.path, self._selection.added_from(file.path), file.stamp, checksum)
        return _Examined(source, header, wanted, known)

    def _is_done(self, file: FoundFile, same: Known | None) -> bool:
        """Whether each of its frames is stored, or is known to be no image."""
        total, reasons = self._no_images.recall(file.path, file.stamp)
        stored = same.stored if same else []
        if not 0 < len({*stored, *reasons}) == (same.frames if same else total):
            return False
        self._report.unchanged += len(stored)
        if reasons:
            self.skip(file.path, total, reasons)
        return True

    def _place(self, batch: list[_Examined], waiting: list[_Examined] | None) -> Iterator[Plan]:
        """Find what each file was known as, bring that up to date, and plan its missing frames."""
        twins = defaultdict(list)
        for known in files.with_checksums(self._connection, [file.source.checksum for file in batch]):
            twins[known.checksum].append(known)
        placed: list[tuple[_Examined, Known | None]] = []
        for file in batch:
            source = file.source
            former = _former(source, twins[source.checksum])
            displaces = any(known.checksum != source.checksum and not known.left for known in file.known)
            if waiting is not None and (displaces or (former and not _shared_ending(former.path, source.path))):
                waiting.append(file)
                continue
            if former:
                twins[source.checksum].remove(former)
            if displaces:
                self.rewritten.append(source)
            placed.append((file, former))
        moves = [
            (k, file.source)
            for file, k in placed
            if k and (k.left or (k.path, k.stamp) != _path_and_stamp(file.source))
        ]
        counts = {source.path: n for (_, source), n in zip(moves, files.relocate(self._connection, moves), strict=True)}
        for file, former in placed:
            if plan := self._plan(file, former if counts.get(file.source.path, True) else None):
                yield plan

    def _plan(self, file: _Examined, former: Known | None) -> Plan | None:
        source, header, wanted = file.source, file.header, set(file.wanted)
        recut = next((k for k in file.known if k.checksum == source.checksum + RECUT and k.provisional), None)
        if former and former.provisional and _is_recut(former, header):
            graph.write(self._connection, partial(files.set_aside, source=source))
            recut, former = former, None
        if recut:
            count = header.frames if len(recut.stored) == recut.frames else len(recut.stored)
            wanted = wanted or set(spread(list(range(header.frames)), count))
            self.rewritten.append(source)
        stored = former.stored if former else []
        if former and former.path != source.path:
            self._report.moved += len(stored)
        else:
            self._report.unchanged += len(stored)
        _, reasons = self._no_images.recall(source.path, source.stamp or source.checksum)
        new = frozenset(wanted.difference(stored, reasons))
        # A file that was saved again may hold more stored pictures than were asked for this time.
        others = (k for k in file.known if not k.left and not k.checksum.startswith(source.checksum))
        held = {frame for known in others for frame in known.stored if frame < header.frames}.difference(stored)
        frames = sorted(new.union(held, former.provisional if former else ()))
        if reasons and not frames:
            self.skip(source.path, header.frames, reasons)
        return Plan(source, header, frames, new, bool(recut)) if frames else None


def _path_and_stamp(source: Source) -> tuple[str, str]:
    return source.path, source.stamp


def _is_recut(known: Known, header: "images.Header") -> bool:
    """Whether the same bytes now give other frames: a volume in another plane, or a mosaic as its slices."""
    width, height, plane = known.cut
    if known.frames != header.frames:
        return True
    planes = {plane, header.metadata.get("plane")} - {None}
    return (
        0 in known.stored
        and header.frames > 1
        and ((width, height) != (header.width, header.height) or len(planes) > 1)
    )


def _former(source: Source, twins: list[Known]) -> Known | None:
    """Of the known files with these bytes, the one at this path, or else the likeliest that has left its own."""
    for twin in twins:
        if twin.path == source.path:
            return twin
    left = (twin for twin in twins if _has_left(twin, source.path))
    return max(left, key=lambda twin: _shared_ending(twin.path, source.path), default=None)


def _has_left(known: Known, new_path: str) -> bool:
    try:
        stamp = stamp_at(known.path)
        if os.path.realpath(known.path) == new_path:
            return True
        return not (stamp and stamp == known.stamp) and images.checksum(known.path) != known.checksum
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, UnreadableError):
        return True
    except OSError:
        return False


def _shared_ending(first: str, second: str) -> int:
    """How many last parts two paths share. Either may come from another system."""
    parts = zip(*(reversed(path.replace("\\", "/").split("/")) for path in (first, second)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))
