"""Opening an archive: its server, its graph, its cache and its key."""

import contextlib
import os
import tempfile
import weakref
from dataclasses import asdict, replace
from pathlib import Path

from cbir.database.folder import Folder
from cbir.database.local import LocalServer
from cbir.database.location import data_folder
from cbir.errors import ArchiveError, InputError
from cbir.settings import Settings
from cbir.store import graph, guide, schema
from cbir.store.cache import Cache
from cbir.store.connection import Connection, outside_address
from cbir.store.pseudonyms import Pseudonyms


class Store:
    """`settings` shape a new archive. An existing one must have the same, its deep model aside."""

    def __init__(self, location: Folder | str, settings: Settings | None, idle: float) -> None:
        if not idle >= 0:
            raise InputError(f"idle is a number of seconds from 0 up, not {idle!r}")
        self.folder = location if isinstance(location, Folder) else None
        plain = replace(settings or Settings(), deep=None)
        with contextlib.ExitStack() as resources:
            if isinstance(location, Folder):
                location.prepare()
                server = LocalServer(location, idle, guide.pages)
                resources.callback(server.release)
                self.connection = resources.enter_context(contextlib.closing(Connection(server.start)))
                self.id = schema.adopt(self.connection, plain)
                cache, key = location.cache / self.id, location.key
            else:
                address = outside_address(location)
                self.connection = resources.enter_context(contextlib.closing(Connection(lambda: address)))
                self.id = schema.adopt(self.connection, plain)
                # Nothing of someone else's database outlasts this process, so a removal there leaves no copy here.
                scratch = tempfile.TemporaryDirectory(prefix="cbir-", ignore_cleanup_errors=True)
                cache = Path(resources.enter_context(scratch))
                key = Path(os.environ.get("CBIR_KEY_FILE") or data_folder() / "keys" / self.id)
            if settings:
                _require_same(plain, replace(self.settings, deep=None))
            self.cache = resources.enter_context(contextlib.closing(Cache(self.connection, cache)))
            self.pseudonyms = Pseudonyms(self.connection, key)
            self.close = weakref.finalize(self, resources.pop_all().close)

    @property
    def settings(self) -> Settings:
        return graph.state(self.connection).settings


def _require_same(asked: Settings, recorded: Settings) -> None:
    differing = [f"{name}={value!r}" for name, value in asdict(recorded).items() if getattr(asked, name) != value]
    if differing:
        raise ArchiveError(
            f"This archive was made with {', '.join(differing)}, and its features cannot be compared with others. "
            "Leave out the settings, or make a new archive."
        )
