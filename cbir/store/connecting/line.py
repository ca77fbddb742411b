"""One connection to Neo4j, which one thread uses at a time."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import Any

import neo4j
from neo4j import exceptions

from cbir.database.local import Address, Running
from cbir.errors import InputError

_CONNECT_SECONDS = 10
_LOCAL_CONNECT_SECONDS = 60


class Line:
    """A driver of its own, so that it can be cut off without harm to other threads' queries.

    To a folder's server it connects once, and proves whom it reached. Left to itself, a driver would connect again to
    whatever has the port by then.
    """

    def __init__(self, server: Running | Address) -> None:
        self.server = server if isinstance(server, Running) else None
        self.address = server.address if isinstance(server, Running) else server
        self.open = True
        self._pid, self._proven = os.getpid(), False
        self._session: neo4j.Session | None = None
        seconds = _LOCAL_CONNECT_SECONDS if self.server else _CONNECT_SECONDS
        once: dict[str, Any] = {"resolver": self._permit, "max_connection_lifetime": -1}
        try:
            self._driver = neo4j.GraphDatabase.driver(
                self.address.uri,
                auth=(self.address.username, self.address.password) if self.address.password else None,
                connection_timeout=seconds,
                connection_acquisition_timeout=seconds,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                **(once if self.server else {}),
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise InputError(f"{self.address.uri} is not a Neo4j address such as neo4j://host:7687: {error}") from error

    def _permit(self, address: neo4j.Address) -> list[neo4j.Address]:
        """The driver asks this before each new connection."""
        if self._proven:
            raise exceptions.ServiceUnavailable("The connection has ended.")
        return [address]

    def _prove(self, server: Running) -> None:
        if not self._proven:
            self._driver.verify_connectivity()
            self._proven = server.listens()
        if not (self._proven and server.at_home()):
            raise exceptions.ServiceUnavailable("This is no longer the folder's server.")

    @contextlib.contextmanager
    def session(self, **options: Any) -> Iterator[neo4j.Session]:
        """Ctrl-C can leave half a message on the line, so it cuts it off. The server then rolls back."""
        try:
            if self.server:
                self._prove(self.server)
            self._session = session = self._driver.session(database=self.address.database, **options)
            try:
                yield session
            except Exception as error:
                if not _interrupt(error):
                    session.close()
                raise
            session.close()
        except BaseException as error:
            if interrupt := _interrupt(error):
                self.close()
                raise interrupt from None
            raise

    def commit(self, transaction: neo4j.Transaction) -> None:
        """Commit while nobody can stop the folder's server, so that a removal or backup never leaves it in doubt."""
        with self.server.folder.lock() if self.server else contextlib.nullcontext():
            if self.server and not self.server.listens():
                raise exceptions.ServiceUnavailable("The server has stopped.")
            transaction.commit()

    def close(self) -> None:
        was_open, self.open = self.open, False
        if was_open and self._pid != os.getpid():
            # A forked child shares its parent's socket. Freeing the driver, even at exit, would say goodbye on it.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        elif was_open:
            with contextlib.suppress(Exception):  # Whatever state an interrupt left them in.
                self._driver.close()
                if self._session:
                    self._session.close()


def _interrupt(error: BaseException) -> BaseException | None:
    """Ctrl-C or the like, if the error is that. The driver's tidying up can turn one into a BufferError."""
    cause = error.__context__ if isinstance(error, BufferError) else error
    return None if isinstance(cause, Exception) else cause
