"""Users' own Cypher: read-only unless they say otherwise, and streamed."""

import base64
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import neo4j
import numpy as np
from neo4j import exceptions
from neo4j.graph import Node, Path, Relationship

from cbir.errors import CypherError, InputError
from cbir.store import graph
from cbir.store.connection import Connection

if TYPE_CHECKING:
    import networkx
    import pandas


class Stream:
    """A query's rows, fetched as they are read. `columns` is known at once."""

    def __init__(
        self,
        connection: Connection,
        query: str,
        parameters: Mapping[str, Any] | None,
        write: bool,
        timeout: float | None,
    ) -> None:
        self.columns: list[str] = []
        self._rows = self._run(connection, neo4j.Query(query, timeout=timeout), dict(parameters or {}), write)
        next(self._rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows

    def close(self) -> None:
        self._rows.close()

    def _run(self, connection: Connection, query: neo4j.Query, parameters: dict[str, Any], write: bool) -> Any:
        # Wakes a stopped server, since a user's query is never repeated.
        connection.rows("RETURN 1")
        mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
        with connection.plain_errors():
            try:
                with connection.session(default_access_mode=mode, fetch_size=5000) as session:
                    result = session.run(query, parameters)
                    self.columns = list(result.keys())
                    yield {}
                    for record in result:
                        yield dict(zip(self.columns, record, strict=True))
            except exceptions.Neo4jError as error:
                raise CypherError(_reason(error, query.timeout)) from error
            except (TypeError, ValueError, OverflowError) as error:
                raise InputError(f"Neo4j cannot take this query or its parameters: {error}") from error
            finally:
                if write:
                    graph.touch(connection)


def _reason(error: exceptions.Neo4jError, timeout: float | None) -> str:
    if "TransactionTimedOut" in str(error.code):
        return f"The query was stopped after {timeout or 'too many'} seconds. Narrow it, or add a LIMIT."
    if str(error.code).endswith("AccessMode") or "read access mode" in str(error.message).lower():
        return "The query writes, and Cypher is read-only unless you pass write=True (--write on the command line)."
    return str(error.message)


class Rows(list[dict[str, Any]]):
    """A query's rows, each a dict by column name."""

    def __init__(self, rows: Iterable[dict[str, Any]], columns: list[str]) -> None:
        super().__init__(rows)
        self.columns = columns

    def to_dataframe(self) -> "pandas.DataFrame":
        """Needs pandas. Nodes become dicts of their properties."""
        import pandas

        rows = ([dict(value) if isinstance(value, Node) else value for value in row.values()] for row in self)
        return pandas.DataFrame(list(rows), columns=self.columns)

    def to_networkx(self) -> "networkx.MultiDiGraph":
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
