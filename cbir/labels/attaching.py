"""Attaching a table's columns to stored images."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from more_itertools import map_reduce

from cbir.labels.join import Record, join, key_column
from cbir.labels.table import Table
from cbir.store import annotation, filters, schema
from cbir.store.pseudonyms import ALIASES, OWNERS
from cbir.store.store import Store

_OF_FILES = ("path", "name")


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
    cells = {row.cells[column] for row in table.rows}
    stored, hashed, shared = (_by_alias if key in ALIASES else _by_key)(store, key, cells)

    def pseudonym(cell: str) -> str:
        return hashed.get(cell) or store.pseudonyms.number(cell)

    folders = sorted({row[4] for row in stored}) if key in _OF_FILES else []
    records = (Record(*row[:4]) for row in stored)
    secret = pseudonym if key in (*OWNERS, *ALIASES, *_OF_FILES, "id") else None
    joined = join(table, records, key, folders, column=column, reserved=schema.BUILT_IN, pseudonym=secret)
    annotation.set_properties(store.connection, joined.properties)
    doubts = {row.line: shared[row.cells[column]] for row in table.rows if row.cells[column] in shared}
    unmatched = [line for line in joined.unmatched if line not in doubts]
    ambiguous = joined.ambiguous | doubts
    return LabelReport(len(joined.properties), column, unmatched, ambiguous, joined.left_out, joined.kept_as_text)


class _Keys(NamedTuple):
    stored: Sequence[Sequence[Any]]
    """Rows that begin as a `Record` does."""
    hashed: dict[str, str]
    """The stored key that each raw id stands for."""
    shared: dict[str, str]
    """The raw ids that strangers share, each with the reason to give."""


def _by_key(store: Store, key: str, cells: set[str]) -> _Keys:
    if key not in _OF_FILES:
        filters.require_key(store, key)
    named = store.pseudonyms.named(key, cells) if key in OWNERS else {}
    return _Keys(
        annotation.join_keys(store.connection, key),
        {cell: found[0] for cell, found in named.items() if len(found) == 1},
        {
            cell: f"{len(found)} different ones have this {key} id; join on the pseudonym"
            for cell, found in named.items()
            if len(found) > 1
        },
    )


def _by_alias(store: Store, key: str, cells: set[str]) -> _Keys:
    stored = annotation.alias_keys(store.connection)
    patients = map_reduce(stored, itemgetter(3), itemgetter(4), set)
    hashed = {cell: store.pseudonyms.alias(key, cell) for cell in cells}
    shared = {
        cell: f"{count} patients have this {key} id; join on another key"
        for cell, alias in hashed.items()
        if (count := len(patients.get(alias, ()))) > 1
    }
    return _Keys(stored, {cell: alias for cell, alias in hashed.items() if cell not in shared}, shared)
