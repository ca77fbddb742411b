"""Where an archive is: a folder, or the URI of a Neo4j server."""

import os
import re
from pathlib import Path

from cbir.database.folder import Folder
from cbir.errors import InputError

Location = str | os.PathLike[str] | None


def locate(location: Location) -> Folder | str:
    """With no location, the archive that CBIR_ARCHIVE names, or else the one in the user's data directory."""
    if location is None:
        location = os.environ.get("CBIR_ARCHIVE") or data_folder() / "archive"
    if isinstance(location, str) and re.match(r"[A-Za-z][\w+.-]+://", location):
        if location.lower().startswith("http"):
            raise InputError("A web address is no archive. Give the server's Bolt URI, such as neo4j://host:7687.")
        return location
    if location == "":
        raise InputError("An empty name is no archive. Give a folder, or a URI such as neo4j://host:7687.")
    return Folder(Path(location).expanduser().resolve())


def local_folder(location: Location, task: str) -> Folder:
    found = locate(location)
    if isinstance(found, str):
        raise InputError(f"Only an archive in a folder can {task}. For an outside server, use its own tools.")
    return found


def data_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("hrag-cbir", appauthor=False)
