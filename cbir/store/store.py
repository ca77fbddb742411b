"""Opening an archive: its server, its graph, its cache and its key."""

import contextlib
import os
import shutil
import tempfile
import weakref
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from cbir.database.folder import Folder
from cbir.database.local import LocalServer
from cbir.database.location import data_folder
from cbir.errors import ArchiveError, InputError
from cbir.settings import Settings
from cbir.store import graph, schema
from cbir.store.caching.cache import Cache
from cbir.store.connecting.connection import Connection, outside_address
from cbir.store.people.pseudonyms import Pseudonyms
from cbir.store.querying import guide
from cbir.store.removing import deletion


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
                schema.find_or_create(self.connection, plain)
                cache, self._key_file = location.cache, location.key
            else:
                address = outside_address(location)
                self.connection = resources.enter_context(contextlib.closing(Connection(lambda: address)))
                name = schema.find_or_create(self.connection, plain)
                # Nothing of someone else's database outlasts this process, so a removal there leaves no copy here.
                cache = Path(tempfile.mkdtemp(prefix="cbir-"))
                resources.callback(_delete_scratch, cache, os.getpid())
                self._key_file = Path(os.environ.get("CBIR_KEY_FILE") or data_folder() / "keys" / name)
            if settings:
                _require_same(plain, replace(self.settings, deep=None))
            tidy = partial(deletion.sweep, self.connection)
            self.cache = resources.enter_context(contextlib.closing(Cache(self.connection, cache, tidy)))
            self._pseudonyms: tuple[object, Pseudonyms] | None = None
            self.close = weakref.finalize(self, resources.pop_all().close)

    @property
    def pseudonyms(self) -> Pseudonyms:
        """Under the key that the archive has now. A restore can bring another."""
        try:
            status = self._key_file.stat()
            stamp = (status.st_ino, status.st_mtime_ns)
        except OSError:
            stamp = None
        if self._pseudonyms is None or self._pseudonyms[0] != stamp or stamp is None:
            self._pseudonyms = stamp, Pseudonyms(self.connection, self._key_file)
        return self._pseudonyms[1]

    @property
    def settings(self) -> Settings:
        return graph.state(self.connection).settings


def _delete_scratch(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # And not a forked child.
        shutil.rmtree(folder, ignore_errors=True)


def _require_same(asked: Settings, recorded: Settings) -> None:
    differing = [f"{name}={value!r}" for name, value in asdict(recorded).items() if getattr(asked, name) != value]
    if differing:
        raise ArchiveError(
            f"This archive was made with {', '.join(differing)}, and its features cannot be compared with others. "
            "Leave out the settings, or make a new archive."
        )
