"""Leaving nothing of deleted data in a server's folder: not in its records, its indexes or any of its logs."""

import shutil
from pathlib import Path

from cbir.database import records
from cbir.database.folder import Folder
from cbir.database.local import halt
from cbir.errors import ArchiveError

_WITHOUT_VALUES = "token-lookup-"
"""The indexes of labels and types, which hold only record numbers."""


def transaction_logs(folder: Folder) -> list[int]:
    """Their numbers, oldest first."""
    logs = (folder.home / "data" / "transactions" / "neo4j").glob("neostore.transaction.db.*")
    return sorted(int(log.suffix[1:]) for log in logs if log.suffix[1:].isdigit())


def erase(folder: Folder, last_log: int) -> bool:
    """Stop the server, and erase whatever was deleted up to the end of that transaction log.

    Neo4j drops a log once a newer one is in use and the records hold all that it says, which a clean stop sees to.
    While that log is there, nothing is erased and the answer is False.
    """
    try:
        with folder.lock():
            halt(folder)
            if transaction_logs(folder)[0] <= last_log:
                return False
            database = folder.home / "data" / "databases" / "neo4j"
            records.zero_deleted(database)
            # An index keeps deleted keys in its spare pages. Neo4j builds a missing one anew as it starts.
            indexes = [each for each in database.glob("schema/index/*") if not each.name.startswith(_WITHOUT_VALUES)]
            _delete(folder.home / "discarded", [*indexes, *folder.home.glob("logs")])
            (folder.home / "console.log").write_bytes(b"")
    except OSError as error:
        raise ArchiveError(f"Could not erase {error.filename or folder.root}: {error.strerror}.") from error
    return True


def _delete(scratch: Path, directories: list[Path]) -> None:
    """Each is moved away first, so that a kill leaves Neo4j no half of an index."""
    if scratch.exists():
        shutil.rmtree(scratch)
    for directory in directories:
        shutil.rmtree(directory.rename(scratch))
