"""Find the files under some folders, each once, whatever else lies among them."""

import fnmatch
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ARCHIVE_MARKER = "cbir-archive"
"""A folder that holds a file of this name is one of our archives."""
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "lost+found", "$recycle.bin"}
_CLUTTER |= {"system volume information"}


@dataclass(frozen=True, slots=True)
class Found:
    """A regular file, by its absolute path with links resolved."""

    path: str
    stamp: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file or folder that was left out, and why."""

    path: str
    reason: str


def stamp_of(status: os.stat_result) -> str:
    """Exports often give every file one size and one date, but they cannot set the time of its last change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def walk(sources: Iterable[Path], exclude: Sequence[str] = ()) -> Iterator[Found | Skipped]:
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
                status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the time)
                is_folder = stat.S_ISDIR(status.st_mode)
                real = os.path.realpath(path) if linked or is_folder else path
                if real in seen or (below and is_folder and real != path and Path(path).is_relative_to(real)):
                    continue  # The second kind leads back up, and from there to folders that nobody asked for.
                seen.add(real)
                if _printable(real) != real:
                    yield Skipped(_printable(real), "its name is not valid UTF-8; rename it")
                elif stat.S_ISREG(status.st_mode):
                    yield Found(real, stamp_of(status))
                elif not is_folder:
                    yield Skipped(path, "not a regular file")
                elif not Path(real, ARCHIVE_MARKER).is_file():
                    pending += _children(real, below, excluded)
                elif not below:
                    yield Skipped(path, "an archive, not a folder of images")
            except OSError as error:
                yield Skipped(_printable(path), _reason(path, error))


def _children(folder: str, below: str, excluded: Callable[[str, str], bool]) -> list[tuple[str, str, bool]]:
    """A folder's entries, the last first."""
    with os.scandir(folder) as entries:
        children = [
            (entry.path, f"{below}/{entry.name}", entry.is_symlink())
            for entry in entries
            if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER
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
