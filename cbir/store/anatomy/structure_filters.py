"""Structures and their measures as keys of `where`: `structure`, and a name with a measure, as in `lung.area_mm2`."""

from typing import Any

from cbir.store.anatomy import concepts
from cbir.store.anatomy.structures import MEASURES
from cbir.store.connecting.connection import Connection

KEY = "structure"
OWN = (*MEASURES, "source", "confidence", "model_labelled")
"""The properties of a Structure that can be asked for."""


def keys(connection: Connection) -> list[str]:
    """The most useful of those that some structure has a value for."""
    query = """MATCH (c:Concept) UNWIND $keys AS key
        WITH c, key WHERE EXISTS { (c)<-[:IS_A]-(s:Structure) WHERE s[key] IS NOT NULL }
        RETURN collect(c.name + '.' + key)"""
    measured = connection.value(query, keys=["area_mm2", "perimeter_mm", "volume_ml", "share", "mean", "confidence"])
    return [KEY, *sorted(measured)] if measured else []


def values(connection: Connection, key: str, parameter: str) -> tuple[str, dict[str, Any]] | None:
    """A Cypher list of the values that the Image `i` or its volume has for a key, and its parameters.

    None if the key is not about structures. The list is null where there is no such structure or measure.
    """
    name, _, measure = key.rpartition(".")
    owned = "MATCH (i)<-[:SLICE*0..1]-()-[:HAS]->(s:Structure)"
    if key == KEY:
        match = f"{owned}-[:IS_A]->(:Concept)-[:PART_OF*0..]->(c:Concept) RETURN DISTINCT c.name"
        return _listed(match), {}
    if measure in OWN and (names := concepts.with_parts(connection, [name]).get(name)):
        match = f"{owned} WHERE s.name IN ${parameter} AND s.{measure} IS NOT NULL RETURN s.{measure}"
        return _listed(match), {parameter: names}
    return None


def _listed(match: str) -> str:
    return f"nullIf(COLLECT {{ {match} }}, [])"
