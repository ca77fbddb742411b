"""Talking to Neo4j: retrying what is safe to repeat, and putting failures in plain words."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import neo4j
from neo4j import exceptions

from cbir.database.local import Address
from cbir.errors import ArchiveError, InputError, ServerError
from cbir.store import interrupts

T = TypeVar("T")
_LOST = (exceptions.ServiceUnavailable, exceptions.SessionExpired)
_PAUSES = (0.0, 0.1, 0.3, 0.6, 1.0, 2.0)
# The driver logs the failures that we raise, and without a handler they would be printed too.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


def outside_address(uri: str) -> Address:
    """The address of a server that someone else runs, with the credentials that the environment gives."""
    parts = urlsplit(uri)
    return Address(
        parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
        unquote(parts.username or "") or os.environ.get("NEO4J_USERNAME", "neo4j"),
        unquote(parts.password or "") or os.environ.get("NEO4J_PASSWORD"),
        os.environ.get("NEO4J_DATABASE") or None,
    )


class Connection:
    """A driver that is safe to share among threads. `locate` gives the server's address, starting it if it can."""

    def __init__(self, locate: Callable[[], Address]) -> None:
        self._locate = locate
        self._lock = threading.Lock()
        self._reached = False
        self.address = locate()
        self._driver: neo4j.Driver | None = _driver(self.address)

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            driver.close()

    def session(self, **options: Any) -> neo4j.Session:
        """Unless told otherwise a session goes to a cluster's leader, so it sees every commit."""
        if self._driver is None:
            raise ArchiveError("The archive is closed. Use it, and its results, inside the `with` block.")
        return self._driver.session(database=self.address.database, **options)

    def rows(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        return self.attempt(lambda session: list(session.run(query, parameters)))

    def value(self, query: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, **parameters)
        return rows[0][0] if rows else None

    def attempt(self, work: Callable[[neo4j.Session], T]) -> T:
        """Do work that is safe to repeat, again after a passing fault or a restart of the server."""
        with self.plain_errors():
            for pause in _PAUSES:
                try:
                    return self._run(work)
                except _LOST:
                    if not self._reached and not self.address.browser:
                        raise
                    time.sleep(pause)
                    self._relocate()
                except exceptions.Neo4jError as error:
                    if not error.is_retryable():
                        raise
                    time.sleep(pause)
            return self._run(work)

    def _run(self, work: Callable[[neo4j.Session], T]) -> T:
        with interrupts.deferred(), self.session(fetch_size=-1) as session:
            result = work(session)
        self._reached = True
        return result

    def _relocate(self) -> None:
        with self._lock:
            address = self._locate()
            if address != self.address and self._driver:
                old, self._driver, self.address = self._driver, _driver(address), address
                old.close()

    @contextlib.contextmanager
    def plain_errors(self) -> Iterator[None]:
        uri, local = self.address.uri, self.address.browser is not None
        try:
            yield
        except BufferError as error:  # The driver's tidying up fails so when a user's query is interrupted.
            if interrupts.caused(error):
                raise KeyboardInterrupt from None
            raise
        except exceptions.AuthError as error:
            remedy = "Put back the archive's `password` file" if local else "Set NEO4J_USERNAME and NEO4J_PASSWORD"
            raise ServerError(f"Neo4j at {uri} refused the user name or password. {remedy}.") from error
        except (*_LOST, exceptions.ConnectionAcquisitionTimeoutError) as error:
            raise ServerError(f"Cannot reach Neo4j at {uri}. Check the address, and that the server runs.") from error
        except exceptions.Neo4jError as error:
            remedy = " Check that the disk has room, run `cbir stop`, and try again." if local else ""
            if error.code == "Neo.ClientError.Database.DatabaseNotFound":
                remedy = " Set NEO4J_DATABASE to one that exists."
            raise ServerError(f"Neo4j at {uri} failed: {' '.join(str(error.message).split())}{remedy}") from error


def _driver(address: Address) -> neo4j.Driver:
    try:
        return neo4j.GraphDatabase.driver(
            address.uri,
            auth=(address.username, address.password) if address.password else None,
            connection_timeout=10,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (exceptions.ConfigurationError, ValueError) as error:
        raise InputError(f"{address.uri} is not a Neo4j address such as neo4j://host:7687: {error}") from error
