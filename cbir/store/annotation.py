"""Changing what is known of stored images: their labels, and their deep vectors."""

from collections.abc import Mapping
from dataclasses import replace
from operator import methodcaller
from typing import Any

import neo4j
from more_itertools import chunked

from cbir.store import graph
from cbir.store.connection import Connection

_BATCH = 2000
_LABEL = """
UNWIND $rows AS row MATCH (i:Image {id: row[0]})
WHERE any(key IN keys(row[1]) WHERE NOT coalesce(i[key] = row[1][key], i[key] IS NULL AND row[1][key] IS NULL))
SET i += row[1]
"""
_WITHOUT_DEEP = "MATCH (i:Image)-[:DATA]->(d) WHERE i.serial >= 0 AND coalesce(d.deep_model, '') <> $model"


def join_keys(connection: Connection, key: str) -> list[neo4j.Record]:
    """Each image's id, path, frame, value of `key` as text, and the folder from which it was added."""
    query = "MATCH (i:Image) WHERE i.serial >= 0 RETURN i.id, i.path, i.frame, toStringOrNull(i[$key]), i.added_from"
    return connection.rows(query, key=key)


def alias_keys(connection: Connection) -> list[neo4j.Record]:
    """For each alias of each image: the image's id, path and frame, the alias, and the patient."""
    return connection.rows("MATCH (i:Image) UNWIND i.aliases AS alias RETURN i.id, i.path, i.frame, alias, i.patient")


def set_properties(connection: Connection, properties: Mapping[str, Mapping[str, Any]]) -> None:
    """Give each image, by id, its properties. Those that it has already are not written."""
    for batch in chunked(([image_id, dict(values)] for image_id, values in properties.items()), _BATCH):
        graph.write(connection, methodcaller("run", _LABEL, rows=batch))


def rows_without_deep(connection: Connection, model: str) -> list[int]:
    return connection.value(f"{_WITHOUT_DEEP} RETURN collect(i.serial)", model=model)


def set_deep(connection: Connection, vectors: list[tuple[int, bytes]], model: str) -> None:
    query = (
        "UNWIND $rows AS row MATCH (:Image {serial: row[0]})-[:DATA]->(d) SET d.deep = row[1], d.deep_model = $model"
    )
    graph.write(connection, lambda transaction: transaction.run(query, rows=vectors, model=model))


def switch_deep(connection: Connection, model: str | None) -> bool:
    """Have searches use a deep model, or none. Declines while an image lacks that model's vector."""

    def work(transaction: graph.Transaction) -> bool:
        if model and transaction.run(f"{_WITHOUT_DEEP} RETURN 1 LIMIT 1", model=model):
            return False
        if transaction.state.settings.deep != model:
            settings = replace(transaction.state.settings, deep=model).to_json()
            transaction.run("MATCH (a:Archive) SET a.settings = $settings", settings=settings)
        return True

    return graph.write(connection, work)
