"""Find the files under some folders, each once, whatever else lies among them."""

import fnmatch
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cbir import images
from cbir.errors import UnreadableError

ARCHIVE_MARKER = "cbir-archive"
"""A folder that holds a file of this name is one of our archives."""
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "lost+found", "$recycle.bin"}
_CLUTTER |= {"system volume information"}


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A regular file, by its absolute path with links resolved. A ZIP file counts as a folder."""

    path: str
    stamp: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file or folder that was left out, and why."""

    path: str
    reason: str


def stamp_of(status: os.stat_result) -> str:
    """What shows that a file is unchanged, or nothing if only its bytes can.

    Exports often give every file one size and one date, but they cannot set the time of its last change. Windows gives
    the time of creation in its place, and discs and FAT drives, which count whole seconds, a date that anyone can set.
    """
    if sys.platform == "win32" or not status.st_ctime_ns % 1_000_000_000:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp_at(path: str) -> str:
    """That of a file, on disk or in a ZIP file, together with the file that holds its voxels."""
    stamps = []
    for part in images.parts(path):
        member = None if os.path.exists(part) else images.member(part)  # noqa: PTH110
        stamps.append(member.stamp if member else stamp_of(os.stat(part)))  # noqa: PTH116
    return " ".join(stamps) if all(stamps) else ""


def walk(sources: Iterable[Path], exclude: Sequence[str] = ()) -> Iterator[FoundFile | Skipped]:
    """The files among and under `sources`, depth first and by name.

    Hidden files, clutter, our own archives, repeats and whatever matches `exclude` are passed over in silence. A
    pattern is a glob in any letter case, for a name, the end of a path below its source, or an absolute path.
    """
    excluded = _matcher([exclude] if isinstance(exclude, str) else exclude)
    seen: set[str] = set()
    for source in sorted(Path(source).expanduser().absolute() for source in sources):
        # Each entry is a path, that path below the source, and whether it may hold a link.
        pending = [] if excluded(str(source), source.name) else [(str(source), "", True)]
        while pending:
            path, below, linked = pending.pop()
            try:
                if not below and (container := container_of(path)):
                    yield from _in_zip(container, os.path.realpath(path), "", excluded, seen)
                    continue
                status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the time)
                is_folder = stat.S_ISDIR(status.st_mode)
                real = os.path.realpath(path) if linked or is_folder else path
                if real in seen or (below and is_folder and real != path and Path(path).is_relative_to(real)):
                    continue  # The second kind leads back up, and from there to folders that nobody asked for.
                seen.add(real)
                if _printable(real) != real:
                    yield Skipped(_printable(real), "its name is not valid UTF-8; rename it")
                elif stat.S_ISREG(status.st_mode) and _may_be_zip(real) and images.is_zip(real):
                    yield from _in_zip(real, real, below, excluded, seen)
                elif stat.S_ISREG(status.st_mode):
                    yield from _file(real, stamp_of(status), seen)
                elif not is_folder:
                    yield Skipped(path, "not a regular file")
                elif not Path(real, ARCHIVE_MARKER).is_file():
                    pending += _children(real, below, excluded)
                elif not below:
                    yield Skipped(path, "an archive, not a folder of images")
            except OSError as error:
                yield Skipped(_printable(path), _reason(path, error))
            except UnreadableError as error:
                yield Skipped(_printable(path), str(error))


def container_of(path: str | Path) -> str | None:
    """The ZIP file into which a path leads, if it does."""
    outer = next((each for each in (Path(path), *Path(path).parents) if os.path.exists(each)), None)  # noqa: PTH110
    return (
        os.path.realpath(outer) if outer and outer != Path(path) and outer.is_file() and images.is_zip(outer) else None
    )


def _may_be_zip(path: str) -> bool:
    """By its name, so that a walk opens no picture."""
    return path.lower().endswith(".zip")


def _file(path: str, stamp: str, seen: set[str]) -> Iterator[FoundFile]:
    """Of a pair of files, the header stands for both."""
    main = images.main_file(path)
    if main == path:
        yield FoundFile(path, stamp if len(images.parts(path)) == 1 else stamp_at(path))
    elif main not in seen:
        seen.add(main)
        yield FoundFile(main, stamp_at(main))


def _in_zip(
    container: str, asked: str, below: str, excluded: Callable[[str, str], bool], seen: set[str]
) -> Iterator[FoundFile | Skipped]:
    """The entries at or under `asked`."""
    inside = [each for each in images.members(container) if Path(each.path).is_relative_to(asked)]
    if not inside:
        yield Skipped(asked, "an empty ZIP file" if asked == container else "its ZIP file has no such entry")
    for member in inside:
        names = Path(member.path).relative_to(asked).parts
        steps = ((os.path.join(asked, *names[:n]), "/".join((below, *names[:n]))) for n in range(1, len(names) + 1))  # noqa: PTH118
        if any(map(_is_clutter, names)) or any(excluded(*step) for step in steps) or member.path in seen:
            continue
        seen.add(member.path)
        yield from _file(member.path, member.stamp, seen)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _children(folder: str, below: str, excluded: Callable[[str, str], bool]) -> list[tuple[str, str, bool]]:
    """A folder's entries, the last first."""
    with os.scandir(folder) as entries:
        children = [
            (entry.path, f"{below}/{entry.name}", entry.is_symlink())
            for entry in entries
            if not _is_clutter(entry.name)
        ]
    return sorted((child for child in children if not excluded(child[0], child[1])), reverse=True)


def _matcher(patterns: Sequence[str]) -> Callable[[str, str], bool]:
    """A test of an absolute path and of its part below the source."""

    def plain(path: str) -> str:
        return unicodedata.normalize("NFC", path).replace(os.sep, "/")

    absolute, relative = [], []
    for pattern in patterns:
        glob = plain(pattern).rstrip("/").removeprefix("./").removeprefix("**/")
        if Path(pattern).is_absolute():
            absolute.append(re.compile(fnmatch.translate(glob), re.IGNORECASE))
        else:
            relative.append(re.compile(f"(?s:.*/)?{fnmatch.translate(glob)}", re.IGNORECASE))
    return lambda path, below: (
        any(glob.match(plain(path)) for glob in absolute) or any(glob.match(plain(below)) for glob in relative)
    )


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def _reason(path: str, error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "there is no permission to read it"
    if os.path.islink(path):  # noqa: PTH114 (Path.is_symlink can raise)
        return "a link that leads nowhere"
    return (error.strerror or "it cannot be read").lower()
