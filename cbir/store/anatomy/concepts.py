"""Concepts in the graph: what structures are, their codes, and what they are part of."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbir.errors import InputError
from cbir.store import graph
from cbir.store.connecting.connection import Connection


@dataclass(frozen=True)
class Concept:
    """What a structure's name stands for."""

    name: str
    scheme: str | None
    """The coding scheme, such as SCT for SNOMED CT."""
    code: str | None
    part_of: tuple[str, ...]
    """The names of the concepts of which it is directly a part."""


def concepts(connection: Connection) -> list[Concept]:
    query = """MATCH (c:Concept) RETURN c.name, c.scheme, c.code,
        COLLECT { MATCH (c)-[:PART_OF]->(whole:Concept) RETURN whole.name ORDER BY whole.name } ORDER BY c.name"""
    return [Concept(name, scheme, code, tuple(wholes)) for name, scheme, code, wholes in connection.rows(query)]


def with_parts(connection: Connection, names: Sequence[str]) -> dict[str, list[str]]:
    """For each of these names or codes that is known, its concept's name and those of its parts, at any depth."""
    query = """UNWIND $names AS name MATCH (whole:Concept) WHERE whole.name = name OR whole.code = name
        MATCH (part:Concept)-[:PART_OF*0..]->(whole) RETURN name, collect(DISTINCT part.name)"""
    return dict(map(tuple, connection.rows(query, names=list(names))))


def introduce(transaction: graph.Transaction, new: Sequence[Concept]) -> None:
    """Store those that are unknown, in order. What is known stays as users have defined it."""
    known = transaction.run("MATCH (c:Concept) RETURN collect(c.name)")[0][0] if new else []
    for concept in new:
        if concept.name not in known:
            define(transaction, concept)
            known.append(concept.name)


def define(transaction: graph.Transaction, concept: Concept) -> None:
    """Store a concept in place of what was known of its name. Its wholes must be stored already."""
    values = vars(concept) | {"part_of": list(concept.part_of)}
    circle = """MATCH (whole:Concept)-[:PART_OF*0..]->(:Concept {name: $name}) WHERE whole.name IN $part_of
        RETURN whole.name LIMIT 1"""
    for (whole,) in transaction.run(circle, **values):
        raise InputError(f"{concept.name!r} cannot be part of {whole!r}, which is itself a part of it.")
    transaction.run(
        """MERGE (c:Concept {name: $name}) SET c.scheme = $scheme, c.code = $code WITH c
        CALL (c) { MATCH (c)-[old:PART_OF]->(:Concept) DELETE old }
        MATCH (whole:Concept) WHERE whole.name IN $part_of CREATE (c)-[:PART_OF]->(whole)""",
        **values,
    )
