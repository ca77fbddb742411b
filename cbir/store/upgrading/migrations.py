"""Bringing the graph of an earlier format to today's shape. Each step is safe to repeat."""

from operator import methodcaller

from cbir.database.folder import FORMAT
from cbir.store import graph, schema
from cbir.store.connecting.connection import Connection

_BATCH = 500
_FORMAT_1 = [
    *("regions:ecffdbbb", "signature:6309c166", "vector:6309c166", "fingerprint:ecffdbbb"),
    *("coarse_map:ecffdbbb", "fine_map:ecffdbbb", "pattern:ecffdbbb", "pattern_properties:58d877cd"),
    *("tree_summary:f31afef3", "tree:f31afef3", "region_features:f31afef3"),
]
"""The versions that format 1 held without recording them. It read files otherwise, so its previews are not listed."""
_FORMAT_1_DEEP = {"facebook/dinov2-small": ["deep:2f279e95"]}
_NEW_LABELS = ("Volume", "VolumeData", "Structure", "Absence", "Outline", "Concept")
_NEW_KEYS = (
    *("turn", "in_volume", "left_path", "edition", "pixel_hash", "file_place", "grey_scale", "unsorted"),
    *("provisional", "from_table", "table_patient", "group_is_arm", "dismissed"),
)
"""Format 2 has its own use for these labels and properties of Images, so users' own are renamed."""
_FROM_1 = f"""
MATCH (i:Image)-[:DATA]->(d) WHERE $start <= i.serial < $stop AND d.versions IS NULL
SET d.coarse_map = d.places, d.fine_map = d.sketch,
    d.versions = $versions + coalesce($deep[coalesce(d.deep_model, '')], [])
SET {", ".join(f"i.own_{key} = coalesce(i.{key}, i.own_{key})" for key in _NEW_KEYS)}
REMOVE d.places, d.sketch, d.deep_model, {", ".join(f"i.{key}" for key in _NEW_KEYS)}
"""


def migrate(connection: Connection) -> bool:
    """Says whether the graph was of an earlier format, now or when an upgrade was cut short.

    The format is raised first, so that earlier code refuses the archive. Until the upgrade ends it has no `models`.
    """
    graph.write(connection, _raise_format)
    if earlier := connection.value("MATCH (a:Archive) RETURN a.models IS NULL"):
        schema.define(connection)
        for start in range(0, graph.state(connection).serials, _BATCH):
            batch = {"start": start, "stop": start + _BATCH, "versions": _FORMAT_1, "deep": _FORMAT_1_DEEP}
            graph.write(connection, methodcaller("run", _FROM_1, **batch))
    return earlier


def _raise_format(transaction: graph.Transaction) -> None:
    if transaction.state.format < FORMAT:
        transaction.run("MATCH (a:Archive) SET a.format = $format REMOVE a.models", format=FORMAT)
        for label in _NEW_LABELS:
            transaction.run(f"MATCH (n:{label}) SET n:Own{label} REMOVE n:{label}")
