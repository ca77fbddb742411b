"""What is done to an archive, or for one, without opening it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cbir.database import backup as backups
from cbir.database import local
from cbir.database.location import Location, local_folder
from cbir.settings import Settings

if TYPE_CHECKING:
    from cbir.ingest.estimate import Estimate
    from cbir.ingest.selection import Sources
    from cbir.store.filters import Where


def stop(location: Location = None) -> bool:
    """Stop an archive's server, and say whether it ran. An Archive that is still open starts it again when used."""
    return local.stop(local_folder(location, "be stopped"))


def backup(location: Location, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write an archive, with the key to its pseudonyms, to one file. Its server pauses meanwhile."""
    backups.backup(local_folder(location, "be backed up"), Path(file).expanduser().absolute(), overwrite)


def restore(file: str | os.PathLike[str], location: Location, *, overwrite: bool = False) -> None:
    """Make an archive from a backup."""
    backups.restore(Path(file).expanduser(), local_folder(location, "be restored"), overwrite)


def estimate(
    sources: "Sources",
    settings: Settings | None = None,
    *,
    where: "Where | None" = None,
    exclude: str | Sequence[str] = (),
    slices: int | None = None,
) -> "Estimate":
    """What `Archive.add` would store, and roughly its time and disk, from headers alone."""
    from cbir.ingest import estimate as estimating
    from cbir.ingest.selection import Selection

    return estimating.estimate(Selection(sources, exclude, where, slices), settings or Settings())
