"""What is done to an archive, or for one, without opening it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import cbir
from cbir.database import backup as backups
from cbir.database import local
from cbir.database.location import Location, local_folder, locate
from cbir.settings import Settings


def stop(location: Location = None) -> bool:
    """Stop an archive's server, and say whether it ran. An Archive that is still open starts it again when used.

    Args:
        location: Its folder, as for `open`.

    Example:
        >>> was_running = cbir.stop("teaching-file")
    """
    return local.stop(local_folder(location, "be stopped"))


def backup(location: Location, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write an archive, with the key to its pseudonyms, to one file. Its server pauses meanwhile.

    Args:
        location: Its folder, as for `open`.
        file: cbir.Where to write.
        overwrite: Replaces that file if it exists.

    Example:
        >>> cbir.backup("teaching-file", "monday.zip")
    """
    from cbir.store.removing import removal

    folder = local_folder(location, "be backed up")
    removal.finish_before_backup(folder)
    backups.backup(folder, Path(file).expanduser().absolute(), overwrite)


def restore(file: str | os.PathLike[str], location: Location, *, overwrite: bool = False) -> None:
    """Make an archive from a backup.

    Args:
        file: The backup.
        location: A new or empty folder.
        overwrite: Replaces an archive that is there.

    Example:
        >>> cbir.backup("teaching-file", "tuesday.zip")
        >>> cbir.restore("tuesday.zip", "copy")
    """
    backups.restore(Path(file).expanduser(), local_folder(location, "be restored"), overwrite)


def upgrade(location: Location = None, *, executor: Executor | None = None, progress: bool = True) -> cbir.Upgrade:
    """Bring an archive up to date. `open` does so by itself for a folder, but never for an outside server.

    Args:
        location: As for `open`.
        executor: Analyses the images in place of this machine's cores.
        progress: Whether to show a bar.

    Example:
        >>> cbir.upgrade("teaching-file").provisional
        0
    """
    from cbir import upkeep
    from cbir.store.store import Store

    if not isinstance(found := locate(location), str):
        found.require()
    with contextlib.closing(Store(found, None, local.IDLE_SECONDS)) as store:
        return upkeep.upgrade(store, executor, progress)


def estimate(
    sources: cbir.Sources,
    settings: Settings | None = None,
    *,
    where: cbir.Where | None = None,
    exclude: str | Sequence[str] = (),
    slices: int | None = None,
) -> cbir.Cost:
    """Say what `Archive.add` would store, and roughly its time and disk, from headers alone.

    Args:
        sources: As for `Archive.add`, like `where`, `exclude` and `slices`.
        settings: Those of the archive.

    Example:
        >>> cbir.estimate("scans").images
        24
    """
    from cbir.ingest import estimate as estimating
    from cbir.ingest.selection import Selection

    return estimating.estimate(Selection(sources, exclude, where, slices), settings or Settings())
