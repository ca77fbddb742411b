"""Attaching a table's columns to stored images."""

from collections.abc import Callable
from dataclasses import dataclass

from cbir.ingest.join import Record, join, key_column
from cbir.ingest.table import Table
from cbir.store import annotation, filters, schema
from cbir.store.pseudonyms import OWNERS
from cbir.store.store import Store


@dataclass(frozen=True)
class LabelReport:
    """Rows are given by their line numbers, since a cell may name a patient."""

    labelled: int
    """The number of images that a row describes."""
    joined_on: str
    unmatched: list[int]
    ambiguous: dict[int, str]
    """The rows that were not applied, each with the reason."""
    left_out: dict[str, str]
    """The columns that were not applied, each with the reason."""
    kept_as_text: dict[str, str]
    """The columns that look like numbers but were applied as text, each with the reason."""


def attach(store: Store, table: Table, on: str | None, column: str | None) -> LabelReport:
    key, column = key_column(table, on, column)
    if key not in ("path", "name"):
        filters.require_key(store, key)
    stored = annotation.join_keys(store.connection, key)
    named: dict[str, list[str]] = {}
    if key in OWNERS:
        named = store.pseudonyms.named(key, {row.cells[column] for row in table.rows})

    def pseudonym(cell: str) -> str:
        found = named.get(cell, [])
        return found[0] if len(found) == 1 else store.pseudonyms.number(cell)

    hashed: Callable[[str], str] | None = pseudonym if key in (*OWNERS, "path", "name", "id") else None
    folders = sorted({row[4] for row in stored})
    records = (Record(*row[:4]) for row in stored)
    joined = join(table, records, key, folders, column=column, reserved=schema.BUILT_IN, pseudonym=hashed)
    annotation.set_properties(store.connection, joined.properties)
    shared = {
        row.line: f"{len(named[row.cells[column]])} different ones have this {key} id; join on the pseudonym"
        for row in table.rows
        if len(named.get(row.cells[column], [])) > 1
    }
    unmatched = [line for line in joined.unmatched if line not in shared]
    ambiguous = joined.ambiguous | shared
    return LabelReport(len(joined.properties), column, unmatched, ambiguous, joined.left_out, joined.kept_as_text)
