"""Talking to Neo4j: retrying what is safe to repeat, and putting failures in plain words."""

import contextlib
import itertools
import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import neo4j
from neo4j import exceptions

from cbir.database.local import Address, Running
from cbir.errors import ArchiveError, Error, InputError, ServerError
from cbir.store.connecting.line import Line

T = TypeVar("T")
FAILOVER_SECONDS = 45.0
"""For so long an outside server that has answered before is tried again. A cluster can take 30 to find a new leader."""
LONGEST_INDEXED = 8000
"""Roughly the most bytes that Neo4j takes in an indexed property."""
_LOST = (exceptions.ServiceUnavailable, exceptions.SessionExpired, exceptions.ConnectionAcquisitionTimeoutError)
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
    """Threads and forked children may share one. `locate` gives an outside address, or starts a folder's server."""

    def __init__(self, locate: Callable[[], Running | Address]) -> None:
        self._locate = locate
        self._reached = self._closed = False
        self._lines: set[Line] = set()
        self._idle: dict[int, list[Line]] = {}
        """By process id, since a forked child must not speak on its parent's."""
        line = self._connect()
        self._spare().append(line)
        self.local = line.server is not None
        self._forget_bookmarks()

    def close(self) -> None:
        self._closed = True
        for line in list(self._lines):
            line.close()

    def rows(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        return self.attempt(lambda session: list(session.run(query, parameters)))

    def value(self, query: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, **parameters)
        return rows[0][0] if rows else None

    def attempt(self, work: Callable[[neo4j.Session], T], **options: Any) -> T:
        """Do work that is safe to repeat, again after a passing fault or a restart of the server.

        A transaction that the work leaves open is rolled back.
        """

        def once() -> T:
            with self.session(fetch_size=-1, **options) as session:
                return work(session)

        return self.retry(once)

    def retry(self, work: Callable[[], T]) -> T:
        """As `attempt`, for work that opens its own session."""
        pauses = self._pauses()
        with self.plain_errors():
            while True:
                try:
                    return work()
                except _LOST:
                    if not (self._reached or self.local) or (pause := next(pauses, None)) is None:
                        raise
                except exceptions.Neo4jError as error:
                    if not (error.is_retryable() or _of_bookmarks(error)) or (pause := next(pauses, None)) is None:
                        raise
                time.sleep(pause)

    def _pauses(self) -> Iterator[float]:
        """A folder's server is waited for as it starts, so a few tries do."""
        deadline = time.monotonic() + FAILOVER_SECONDS
        for pause in _PAUSES if self.local else itertools.chain(_PAUSES, itertools.repeat(_PAUSES[-1])):
            if self.local or time.monotonic() < deadline:
                yield pause
            else:
                return

    @contextlib.contextmanager
    def session(self, **options: Any) -> Iterator[neo4j.Session]:
        """Unless told otherwise it goes to a cluster's leader. Any member first catches up with our last write."""
        with self._line() as line, line.session(bookmark_manager=self._bookmarks, **options) as session:
            try:
                yield session
            except exceptions.Neo4jError as error:
                # A follower may lag, but a leader that lacks our last write was put back to an earlier state.
                if _of_bookmarks(error) and options.get("default_access_mode") != neo4j.READ_ACCESS:
                    self._forget_bookmarks()
                raise

    @contextlib.contextmanager
    def transaction(self, timeout: float | None, **options: Any) -> Iterator[neo4j.Transaction]:
        """For a write that is not safe to repeat once it has committed."""
        with self._line() as line, line.session(bookmark_manager=self._bookmarks, fetch_size=-1, **options) as session:
            yield (transaction := session.begin_transaction(timeout=timeout))
            try:
                line.commit(transaction)
            except exceptions.IncompleteCommit as error:
                raise ServerError("Neo4j was lost as the query committed. Look whether it took effect.") from error

    @contextlib.contextmanager
    def _line(self) -> Iterator[Line]:
        if self._closed:
            raise ArchiveError("The archive is closed. Use it, and its results, inside the `with` block.")
        spare = self._spare()
        try:
            line = spare.pop()
        except IndexError:
            line = self._connect()
        try:
            yield line
            self._reached = True
        except (*_LOST, exceptions.Neo4jError) as error:
            # An outside line is kept, since it knows the cluster's other members.
            if line.server and (isinstance(error, _LOST) or not line.server.listens()):
                with contextlib.suppress(IndexError):
                    while True:
                        self._drop(spare.pop())
                line.close()
                if not isinstance(error, _LOST):
                    raise exceptions.ServiceUnavailable("The server was stopping.") from error
            raise
        finally:
            spare.append(line) if line.open else self._drop(line)

    def _spare(self) -> list[Line]:
        return self._idle.setdefault(os.getpid(), [])

    def _connect(self) -> Line:
        line = Line(self._locate())
        self._lines.add(line)
        self.address: Address = line.address
        return line

    def _drop(self, line: Line) -> None:
        line.close()
        self._lines.discard(line)

    def _forget_bookmarks(self) -> None:
        self._bookmarks = None if self.local else neo4j.GraphDatabase.bookmark_manager()

    @contextlib.contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except _LOST as error:
            where = self.address.uri
            raise ServerError(f"Cannot reach Neo4j at {where}. Check the address, and that the server runs.") from error
        except exceptions.Neo4jError as error:
            raise too_long(error) or self._failure(error) from error

    def _failure(self, error: exceptions.Neo4jError) -> Error:
        uri, remedy = self.address.uri, ""
        if isinstance(error, exceptions.AuthError):
            remedy = "Put back the archive's `password` file" if self.local else "Set NEO4J_USERNAME and NEO4J_PASSWORD"
            return ServerError(f"Neo4j at {uri} refused the user name or password. {remedy}.")
        if error.code == "Neo.ClientError.Database.DatabaseNotFound":
            remedy = " Set NEO4J_DATABASE to one that exists."
        elif self.local and not isinstance(error, exceptions.ClientError):
            remedy = " Check that the disk has room, run `cbir stop`, and try again."
        return ServerError(f"Neo4j at {uri} failed: {' '.join(str(error.message).split())}{remedy}")


def _of_bookmarks(error: exceptions.Neo4jError) -> bool:
    return "Bookmark" in str(error.code)


def too_long(error: exceptions.Neo4jError) -> InputError | None:
    """The plain error, if Neo4j refused a value as too long for its index."""
    if "too large to index" not in str(error.message):
        return None
    key = re.search(r"schema=\(:\w+ \{(\w+)", str(error.message))
    what = f"A value of `{key[1]}`" if key else "A value"
    return InputError(f"{what} is too long: an indexed property takes about {LONGEST_INDEXED:,} bytes. Shorten it.")
