"""What a read-only query may not do, although the driver's read mode allows it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import neo4j

from cbir.errors import CypherError

_OPERATORS = {"LoadCSV": "LOAD CSV", "TerminateTransactions": "TERMINATE TRANSACTIONS"}
_PROCEDURES = re.compile(
    r"dbms\.(kill|setConfig)\w*|apoc\.(load|import|export|cypher|periodic|do|when|case|bolt)\b[\w.]*"
)
"""They end others' work, reach files or the network, or run Cypher that is given as text."""
_WORTH_A_LOOK = re.compile(r"load|terminate|dbms|apoc|\\u|[^\x00-\x7f]", re.IGNORECASE)
"""Cypher takes an escape or another script's letter even within a keyword."""


def require_read_only(session: neo4j.Session, query: str, parameters: Mapping[str, Any]) -> None:
    """The server's own plan is read, so no spelling slips through, and no string or comment is taken for a clause."""
    if _WORTH_A_LOOK.search(query):
        unprofiled = re.sub(r"\bprofile\b", "explain", query, flags=re.IGNORECASE)  # The two exclude each other.
        plan = session.run(f"EXPLAIN {unprofiled}", dict(parameters)).consume().plan
        if refused := next(_refusals(plan or {}), None):
            raise CypherError(
                f"{refused} is refused: Cypher is read-only unless you pass write=True (--write on the command line)."
            )


def _refusals(step: Mapping[str, Any]) -> Iterator[str]:
    operator = step.get("operatorType", "").partition("@")[0]
    if operator in _OPERATORS:
        yield _OPERATORS[operator]
    if operator == "ProcedureCall" and (called := _PROCEDURES.match(step["args"]["Details"].replace("`", ""))):
        yield called[0]
    for child in step.get("children", ()):
        yield from _refusals(child)
