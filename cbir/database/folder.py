"""An archive's folder: what lies where, and who may read it."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from cbir.errors import ArchiveError

FORMAT = 2
OLDEST_FORMAT = 1
MARKER = "cbir-archive"


def check_format(found: object, where: object) -> None:
    if found not in range(OLDEST_FORMAT, FORMAT + 1):
        raise ArchiveError(
            f"The archive in {where} has format {found}, and this version reads up to {FORMAT}. Upgrade hrag-cbir."
        )


def write_private(file: Path, text: str) -> None:
    """Replace a file at once and durably, readable by its owner alone."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, prefix=".", delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)


def identity(directory: Path) -> str | None:
    """What tells a directory from a copy of it, and stays when it is moved. None if it is not there."""
    try:
        status = directory.stat()
    except OSError:
        return None
    return f"{status.st_dev}-{status.st_ino}"


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def home(self) -> Path:
        """Neo4j's own folder."""
        return self.root / "neo4j"

    @property
    def run(self) -> Path:
        """Locks, ports, and a lease for each open Archive."""
        return self.root / "run"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def key(self) -> Path:
        return self.root / "key"

    @property
    def password(self) -> Path:
        return self.root / "password"

    def exists(self) -> bool:
        return (self.root / MARKER).is_file()

    def lock(self) -> BaseFileLock:
        """Held by whoever starts, stops or copies the server."""
        self.run.mkdir(exist_ok=True)
        return FileLock(self.run / "server.lock")

    def require(self) -> None:
        """Refuse a folder that is no archive, or one of another format, without touching it."""
        if not self.exists():
            raise ArchiveError(
                f"There is no archive in {self.root}. Make one with `cbir add`, or name it with --archive."
            )
        if (found := self.format()) is None:
            raise ArchiveError(
                f"{self.root / MARKER} is damaged. Restore the archive from a backup: `cbir restore --overwrite`."
            )
        check_format(found, self.root)

    def format(self) -> object:
        """What the marker says, or None if it is damaged."""
        try:
            return json.loads((self.root / MARKER).read_bytes())["format"]
        except (ValueError, KeyError, TypeError):
            return None

    def mark(self, format: int = FORMAT) -> None:
        write_private(self.root / MARKER, json.dumps({"format": format}))

    def prepare(self) -> None:
        """Make the folder an archive's if it is new or empty, and its owner's alone."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            occupied = any(not entry.name.startswith(".") for entry in self.root.iterdir())
            # The marker is written first and looked for last, so two processes can make one archive at once.
            if not self.exists():
                if occupied:
                    raise ArchiveError(f"{self.root} holds other files. An archive needs a new or empty folder.")
                self.mark()
            self.require()
            self.root.chmod(0o700)
        except OSError as error:
            raise ArchiveError(f"Cannot use {self.root} for an archive: {error.strerror}.") from error
