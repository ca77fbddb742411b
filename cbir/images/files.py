"""Open a file by its path, which may lead into a ZIP file, and find the files that belong to it."""

import hashlib
import io
import os
import re
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast

from cbir.errors import UnreadableError
from cbir.images.quiet import quietly

Name = str | os.PathLike[str]

MAX_MEMBERS = 100_000
"""The most entries in a ZIP file."""
MAX_MEMBER_BYTES = 2 << 30
"""The most that one entry may inflate to."""
MAX_INFLATION = 200
"""How many times its own size a ZIP file may inflate to, once that is more than `_SMALL_ZIP`."""
_SMALL_ZIP = 512 << 20
_HELD_BYTES = 16 << 20
"""Entries up to this size are inflated at once, since each step back in a stream starts it again."""
_ENCRYPTED = 1
_OFFICE = {"[Content_Types].xml", "mimetype"}
_HEADER_SUFFIXES = {".img": (".hdr",), ".raw": (".mhd", ".nhdr"), ".zraw": (".mhd",)}
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE)
TEXT_HEADER_BYTES = 1 << 20
"""The most that is read of a header in text."""


@dataclass(frozen=True, slots=True)
class Member:
    """A file in a ZIP file."""

    path: str
    """As if the ZIP file were a folder."""
    stamp: str
    """Changes when its content does."""


@dataclass(frozen=True)
class Opened:
    """A file at its start, inflated if it was gzipped."""

    file: BinaryIO
    compressed: bool
    path: str | None
    closing: ExitStack

    @classmethod
    def of(cls, file: BinaryIO, path: str | None, closing: ExitStack) -> "Opened":
        file.seek(0)
        compressed = file.read(3) == b"\x1f\x8b\x08"
        file.seek(0)
        if compressed:
            from cbir.images.inflating import inflated

            file = inflated(file, "gzip")
        return cls(file, compressed, path, closing)

    def data_file(self, pair: str) -> "Opened":
        """The file with this header's voxels. `pair` names the format."""
        names = parts(self.path)[1:] if self.path else []
        if not names:
            raise UnreadableError(f"the header of {pair}, without the one file of voxels that must lie beside it")
        return self.of(self.closing.enter_context(open_file(names[0])), names[0], self.closing)


def is_zip(path: Name) -> bool:
    """Whether a file is a ZIP file, and no office document."""
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        with Path(path).open("rb") as file:
            if file.read(4) != b"PK\x03\x04":
                return False
        return not _OFFICE & _zip(Path(path))[1].keys()
    except OSError:
        return False
    except UnreadableError:
        return True


def members(path: Name) -> list[Member]:
    """The files in a ZIP file, by name. Raises UnreadableError if it is damaged or past the limits."""
    return [_member(Path(path, name), entry) for name, entry in sorted(_zip(Path(path))[1].items())]


def member(path: Name) -> Member | None:
    """What a path names, if that lies in a ZIP file."""
    found = _entry(Path(path))
    return _member(Path(path), found[1]) if found else None


def exists(path: Name) -> bool:
    """Whether a path names a file, on disk or in a ZIP file."""
    return os.path.isfile(path) or member(path) is not None  # noqa: PTH113 (Path.is_file can raise)


def open_file(path: Name) -> BinaryIO:
    """A file on disk or in a ZIP file, open for reading."""
    path = Path(path)
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        raise UnreadableError("a folder, not a file" if path.is_dir() else "not a regular file")
    found = None if path.exists() else _entry(path)
    if found is None:
        if not path.exists() and any(map(is_zip, path.parents)):
            raise UnreadableError("there is no such file in the ZIP file")
        return path.open("rb")
    container, entry = found
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableError("it is encrypted in its ZIP file; unpack it with the password")
    if entry.file_size > MAX_MEMBER_BYTES:
        raise UnreadableError(f"it inflates to more than the limit of {MAX_MEMBER_BYTES >> 30} GB; unpack it")
    with quietly("ZIP"):
        if entry.file_size > _HELD_BYTES:
            return cast(BinaryIO, container.open(entry))
        with container.open(entry) as file:
            return io.BytesIO(file.read(entry.file_size))


def main_file(path: Name) -> str:
    """The header that stands for a file of bare voxels, such as x.hdr for x.img, or else the path itself."""
    path = os.fspath(path)
    stem, suffix = os.path.splitext(path.removesuffix(".gz").removesuffix(".bz2"))  # noqa: PTH122 (quicker)
    for other in _HEADER_SUFFIXES.get(suffix.lower(), ()):
        header = stem + (other.upper() if suffix.isupper() else other)
        for name in (header, f"{header}.gz"):
            if exists(name) and path in parts(name):
                return name
    return path


def parts(path: Name) -> list[str]:
    """A file, and the file that holds its voxels if it is only a header and that file is there."""
    path = os.fspath(path)
    stem, suffix = os.path.splitext(path.removesuffix(".gz"))  # noqa: PTH122
    names = []
    if suffix.lower() == ".hdr":
        data = stem + (".IMG" if suffix.isupper() else ".img")
        names = [data, f"{data}.gz"]
    elif suffix.lower() in (".mhd", ".nhdr") and exists(path):
        with open_file(path) as file:
            named = _DATA_FILE.search(file.read(TEXT_HEADER_BYTES))
        # Only the name counts, so that a header cannot lead to a file in any other folder.
        names = [str(Path(path).parent / re.split(r"[/\\]", named[1].decode(errors="replace"))[-1])] if named else []
    return [path, *[name for name in names if exists(name)][:1]]


def checksum(path: Name) -> str:
    """A hash of the bytes of a file and its parts."""
    total = hashlib.sha256()
    for part in parts(path):
        with open_file(part) as file:
            try:
                while block := file.read(1 << 20):
                    total.update(block)
            except OSError:
                raise
            except Exception:
                raise UnreadableError("the ZIP file is damaged") from None
    return total.hexdigest()[:32]


def _member(path: Path, entry: zipfile.ZipInfo) -> Member:
    return Member(str(path), f"{entry.file_size} {entry.CRC:08x}")


def _entry(path: Path) -> tuple[zipfile.ZipFile, zipfile.ZipInfo] | None:
    outer = next((parent for parent in path.parents if os.path.exists(parent)), None)  # noqa: PTH110
    if outer is None or not outer.is_file() or not is_zip(outer):
        return None
    try:
        container, entries = _zip(outer)
    except UnreadableError:
        return None
    entry = entries.get(path.relative_to(outer).as_posix())
    return (container, entry) if entry else None


def _zip(path: Path) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    status = path.stat()
    return _listed(path.absolute(), status.st_size, (status.st_mtime_ns, status.st_ctime_ns, os.getpid()))


@lru_cache(maxsize=4)
def _listed(path: Path, size: int, version: object) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """Remembered, since reading the whole list again for each entry would take quadratic time."""
    with quietly("ZIP"):
        container = zipfile.ZipFile(cast(BinaryIO, _Unheld(path, size)))
    entries = container.infolist()
    if len(entries) > MAX_MEMBERS:
        raise UnreadableError(f"a ZIP file with more entries than the limit of {MAX_MEMBERS:,}; unpack it")
    if sum(entry.file_size for entry in entries) > max(_SMALL_ZIP, MAX_INFLATION * size):
        raise UnreadableError(f"a ZIP file that inflates past the limit of {MAX_INFLATION} times its size; unpack it")
    named = {}
    for entry in entries:
        steps = [step for step in PurePosixPath(entry.filename.replace("\\", "/")).parts if step.strip("/.")]
        if steps and not entry.filename.endswith(("/", "\\")):
            named["/".join(steps)] = entry
    return container, named


class _Unheld(io.RawIOBase):
    """A file that is open only during each read, so that remembering it keeps nobody from moving or deleting it."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb") as file:
            file.seek(self._position)
            count = file.readinto(buffer)
        self._position += count
        return count
