"""Users' own Cypher: read-only unless they say otherwise, and streamed."""

import base64
import contextlib
import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import neo4j
import numpy as np
from neo4j import exceptions
from neo4j.graph import Node, Path, Relationship

from cbir.dataframes import DataFrame
from cbir.errors import CypherError, InputError, ServerError
from cbir.store import graph
from cbir.store.connecting.connection import Connection, too_long
from cbir.store.querying import permissions
from cbir.store.removing import deletion

if TYPE_CHECKING:
    from networkx import MultiDiGraph
else:  # So that the hint resolves without a slow import.
    MultiDiGraph = Any

_BATCH = 5000
_WARNED: dict[str, Any] = {"notifications_min_severity": "WARNING"}
_NEEDS_OWN_TRANSACTIONS = "Neo.DatabaseError.Transaction.TransactionStartFailed"
_OF_THE_SERVER = ("Cluster", "DatabaseUnavailable", "Bookmark", "ForbiddenOnReadOnlyDatabase", "Unauthorized")
"""Parts of the codes of failures that are not the query's fault."""


class Stream:
    """A query's rows, fetched as they are read. `columns` is known at once.

    A query that writes has been committed by then, so its rows are all in memory, as they are with `whole`.
    After the last row, `plan` is that of an EXPLAIN or PROFILE, and `hints` are Neo4j's warnings about the query.
    """

    def __init__(
        self,
        connection: Connection,
        query: str,
        parameters: Mapping[str, Any] | None,
        write: bool,
        timeout: float | None,
        whole: bool = False,
    ) -> None:
        self.columns: list[str] = []
        self.plan: dict[str, Any] | None = None
        self.hints: list[str] = []
        self._connection, self._query, self._timeout = connection, query, timeout
        self._parameters = dict(parameters or {})

        def begin() -> Generator[dict[str, Any], None, None]:
            rows = self._read(None if whole else _BATCH)
            next(rows)
            return rows

        # Until a row has been handed out, a restart of the server goes unnoticed.
        self._rows = self._as_dicts(self._write()) if write else connection.retry(begin)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self

    def __next__(self) -> dict[str, Any]:
        try:
            return next(self._rows)
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            raise ServerError("Neo4j stopped, or was lost, before the query's last row. Run it again.") from error

    def close(self) -> None:
        """Give up the rows that have not been read."""
        self._rows.close()

    def _as_dicts(self, records: Iterable[neo4j.Record]) -> Generator[dict[str, Any], None, None]:
        return (dict(zip(self.columns, record, strict=True)) for record in records)

    def _records(self, result: neo4j.Result) -> Iterator[neo4j.Record]:
        self.columns = list(result.keys())
        yield from result
        summary = result.consume()
        self.plan = summary.profile or summary.plan
        warnings = (status for status in summary.gql_status_objects if status.is_notification)
        self.hints = [status.status_description.removeprefix("warn: ") for status in warnings]

    def _read(self, ahead: int | None) -> Generator[dict[str, Any], None, None]:
        """First an empty row, once the first rows are at hand."""
        options = {"default_access_mode": neo4j.READ_ACCESS, "fetch_size": ahead or -1, **_WARNED}
        with self._refusals(), self._connection.session(**options) as session:
            permissions.require_read_only(session, self._query, self._parameters)
            result = session.run(neo4j.Query(self._query, timeout=self._timeout), self._parameters)
            records = self._records(result)
            first = list(itertools.islice(records, ahead))
            if len(first) == ahead:
                yield {}
                yield from self._as_dicts(itertools.chain(first, records))
                return
        yield {}
        yield from self._as_dicts(first)

    def _write(self) -> list[neo4j.Record]:
        if (records := self._connection.retry(self._in_one_transaction)) is None:
            records = self._in_own_transactions()
        if graph.touch(self._connection):
            deletion.sweep(self._connection)
        return records

    def _in_one_transaction(self) -> list[neo4j.Record] | None:
        """Nothing is committed until every row is here, so Ctrl-C or a lost server rolls all of it back."""
        with self._refusals():
            try:
                with self._connection.transaction(self._timeout, **_WARNED) as transaction:
                    result = transaction.run(self._query, self._parameters)  # type: ignore[arg-type]
                    return list(self._records(result))
            except exceptions.Neo4jError as error:
                if error.code == _NEEDS_OWN_TRANSACTIONS:
                    return None
                raise

    def _in_own_transactions(self) -> list[neo4j.Record]:
        """`IN TRANSACTIONS` commits as it goes, so it is never repeated, and a failure leaves a part of it done."""
        connection = self._connection
        try:
            with connection.plain_errors(), self._refusals(), connection.session(fetch_size=-1, **_WARNED) as session:
                result = session.run(neo4j.Query(self._query, timeout=self._timeout), self._parameters)
                return list(self._records(result))
        except (CypherError, KeyboardInterrupt):
            graph.touch(connection)
            raise

    @contextlib.contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except exceptions.Neo4jError as error:
            if any(part in str(error.code) for part in _OF_THE_SERVER):
                raise
            raise CypherError(_reason(error, self._timeout)) from error
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Neo4j cannot take this query or its parameters: {error}") from error


def _reason(error: exceptions.Neo4jError, timeout: float | None) -> str:
    if "TransactionTimedOut" in str(error.code):
        return f"The query was stopped after {timeout or 'too many'} seconds. Narrow it, or add a LIMIT."
    if str(error.code).endswith("AccessMode") or "read access mode" in str(error.message).lower():
        return "The query writes, and Cypher is read-only unless you pass write=True (--write on the command line)."
    return str(too_long(error) or error.message)


class Rows(list[dict[str, Any]]):
    """A query's rows, each a dict by column name. `plan` and `hints` are as for a `Stream`."""

    def __init__(self, rows: Iterable[dict[str, Any]], columns: list[str]) -> None:
        super().__init__(rows)
        self.columns = columns
        self.plan: dict[str, Any] | None = getattr(rows, "plan", None)
        self.hints: list[str] = getattr(rows, "hints", [])

    def to_dataframe(self) -> DataFrame:
        """Needs pandas. Nodes become dicts of their properties."""
        import pandas

        rows = ([dict(value) if isinstance(value, Node) else value for value in row.values()] for row in self)
        return pandas.DataFrame(list(rows), columns=self.columns)

    def to_networkx(self) -> MultiDiGraph:
        """Every node, relationship and path in the rows. A node is keyed by its `id`, if the rows give one."""
        import networkx

        def add(node: Any) -> str:
            key = node.get("id", node.element_id)
            network.add_nodes_from([(key, {**node, "labels": sorted(node.labels)})])
            return key

        network = networkx.MultiDiGraph()
        for entity in entities(self):
            if isinstance(entity, Node):
                add(entity)
            else:
                ends = add(entity.start_node), add(entity.end_node)
                network.add_edges_from([(*ends, entity.element_id, {**entity, "type": entity.type})])
        return network


def entities(value: Any) -> Iterator[Node | Relationship]:
    """The nodes and relationships within a value, however deep."""
    if isinstance(value, Node | Relationship):
        yield value
    elif isinstance(value, Path):
        yield from value.nodes
        yield from value.relationships
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from entities(item)


def plain(value: Any) -> Any:
    """A value as JSON can hold it. A node is its properties and `_labels`, and bytes are Base64."""
    match value:
        case Node():
            return {"_labels": sorted(value.labels), **plain(dict(value))}
        case Relationship():
            start, end = (node and node.get("id") for node in value.nodes)
            return {"_type": value.type, "_start": start, "_end": end, **plain(dict(value))}
        case Path():
            return {"nodes": plain(list(value.nodes)), "relationships": plain(list(value.relationships))}
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | set():
            return [plain(item) for item in value]
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case float():
            return value if math.isfinite(value) else None
        case np.generic() | np.ndarray():
            return plain(value.tolist())
        case str() | int() | None:
            return value
    return [plain(item) for item in value] if type(value) is tuple else str(value)
