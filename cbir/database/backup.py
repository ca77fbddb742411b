"""An archive's folder as one zip file: the database, its password and the key to its pseudonyms."""

import json
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from cbir.database.folder import MARKER, Folder, check_format
from cbir.database.local import halt
from cbir.errors import ArchiveError


def backup(folder: Folder, target: Path, overwrite: bool) -> None:
    """Write the backup. The server is stopped for it, and whoever needs the server waits."""
    folder.require()
    if target.is_dir() or (target.exists() and not overwrite):
        raise ArchiveError(f"{target} exists. Choose another name, or ask to overwrite it (--overwrite).")
    if target.resolve().is_relative_to(folder.root):
        raise ArchiveError("A backup cannot lie inside the archive. Choose a place outside its folder.")
    try:
        with folder.lock(), tempfile.TemporaryDirectory(dir=target.parent, prefix=".cbir-") as scratch:
            halt(folder)
            draft = Path(scratch, "backup.zip")
            draft.touch(0o600)
            files = [folder.root / MARKER, folder.key, folder.password, *(folder.home / "data").rglob("*")]
            with draft.open("wb") as output:
                with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
                    for file in filter(Path.exists, files):
                        bundle.write(file, file.relative_to(folder.root))
                os.fsync(output.fileno())
            draft.replace(target)
    except OSError as error:
        raise ArchiveError(f"Could not write {target}: {error.strerror}.") from error


def restore(source: Path, folder: Folder, overwrite: bool) -> None:
    """Unpack a backup. An archive that it replaces stays as it is until all of the backup has been read."""
    if folder.exists():
        if not overwrite:
            raise ArchiveError(
                f"{folder.root} holds an archive. Choose another folder, or ask to overwrite it (--overwrite)."
            )
        if folder.format() is not None:
            folder.require()
    try:
        with zipfile.ZipFile(source) as bundle:
            check_format(format := json.loads(bundle.read(MARKER))["format"], source)
            folder.root.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.root.parent, prefix=".cbir-") as scratch:
                bundle.extractall(scratch)
                if not folder.exists():
                    folder.prepare()
                _move_in(Folder(Path(scratch)), folder, format)
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError):
        raise ArchiveError(f"{source} is not a whole backup of an archive. Nothing was changed.") from None
    except OSError as error:
        raise ArchiveError(f"Could not restore {source}: {error.strerror}.") from error


def _move_in(unpacked: Folder, folder: Folder, format: int) -> None:
    with folder.lock():
        halt(folder)
        folder.mark(format)
        shutil.rmtree(folder.cache, ignore_errors=True)
        for name in (folder.home.name, folder.key.name, folder.password.name):
            old, new = folder.root / name, unpacked.root / name
            if old.exists():
                shutil.move(old, unpacked.root / f"old-{name}")
            if new.exists():
                new.chmod(0o700 if new.is_dir() else 0o600)
                shutil.move(new, old)
