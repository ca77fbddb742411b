"""One table joined with its images: what its rows say of each, and what was left out. It writes nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from cbir.labels import facts, personal
from cbir.labels.candidates import TableCandidates
from cbir.labels.columns import Doubtful, findings, numbers
from cbir.labels.matching import Match
from cbir.labels.people import People, person
from cbir.labels.table import Row, Table
from cbir.store import schema
from cbir.store.people.patients import Claim
from cbir.store.pictures.annotation import MAX_LABEL_BYTES

_LABELS = ("labels", "findinglabels", "findinglabel", "classname", "findings", "finding", "class", "target")
"""Columns that stand in for `label`, by their names without underscores."""
_READER = re.compile(r"(^|_)(rad|radiologist|reader|rater|annotator|observer|box|bbox|annotation)(_|$)|(?<!class)_id$")
_CLASS = re.compile(r"(^|_)(labels?|class|category|findings?|target)(_|$)")
_KEEP = "; name it with --keep (keep= in Python) to store it"


@dataclass
class Said:
    """What the rows about one image say of it."""

    values: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    patient: Claim | None = None
    arm: Claim | None = None
    """What its group would claim, were it not a study arm."""
    secret_group: Claim | None = None
    label_from: str | None = None
    """The column that stands in for `label`."""
    disagreeing: set[str] = field(default_factory=set)
    lines: list[int] = field(default_factory=list)

    def overrule(self, other: "Said") -> None:
        """Let the other's word stand wherever it has one."""
        self.values |= other.values
        self.facts |= other.facts
        self.disagreeing |= other.disagreeing
        self.lines += other.lines
        if "group" in other.values or other.secret_group:
            self.arm, self.secret_group = other.arm, other.secret_group
        self.patient, self.label_from = other.patient or self.patient, other.label_from or self.label_from


def frame_of(table: Table, row: Row) -> int | None:
    cell = row.cells.get("frame")
    if not cell:
        return None
    if not (number := re.fullmatch(r"([0-9]{1,9})([.,]0*)?", cell)):
        raise table.error(f"line {row.line}: the frame must be empty or a whole number, from 0")
    return int(number[1])


class Join:
    """Making one checks every cell, and raises InputError for the first that cannot be used."""

    def __init__(
        self, table: Table, candidates: TableCandidates, match: Match, patient: str | None, keep: Collection[str]
    ) -> None:
        self.table, self.match = table, match
        self.people = People(table, candidates, match, patient)
        self.left_out: dict[str, str] = {}
        self.kept_as_text: dict[str, str] = {}
        self._values: dict[str, Callable[[str], Sequence[Any]]] = {}
        self._facts: dict[str, dict[str, facts.Facts]] = {}
        self._frames = {row.line: frame_of(table, row) for row in table.rows}
        self._choose_columns({table.column(name) for name in keep})
        bare = {name.replace("_", ""): name for name in self._values}
        self.label_from = None if "label" in table.columns else next((bare[n] for n in _LABELS if n in bare), None)

        # A file's images are not all stored yet, so while adding they are found by their path.
        self._rows: dict[str, dict[int, Row]] = defaultdict(dict)
        for row in table.rows:
            for item in (candidates.items[n] for n in match.found.get(row.cells[match.column], ())):
                by_path = candidates.adding and item.id != row.cells[match.column]
                self._rows[item.id if item.id and not by_path else item.path][row.line] = row
        for lines in {tuple(rows): rows for rows in self._rows.values()}.values():
            self._check_lengths(list(lines.values()))

    @property
    def columns(self) -> list[str]:
        return list(self._values)

    def covers(self, image_id: str | None, path: str) -> bool:
        return image_id in self._rows or path in self._rows

    def said(self, image_id: str, path: str, frame: int) -> Said:
        """A row about the image's frame overrules those about its whole file."""
        rows, said = (self._rows.get(image_id) or self._rows.get(path) or {}).values(), Said()
        for level in (None, frame):
            if alike := [row for row in rows if self._frames[row.line] == level]:
                said.overrule(self._merge(alike))
        return said

    def _merge(self, rows: list[Row]) -> Said:
        """Keep what the rows agree on, and list the findings in which they differ."""
        said, people = Said(lines=[row.line for row in rows]), self.people
        for name, convert in self._values.items():
            given = {tuple(found) for row in rows if row.cells[name] and (found := convert(row.cells[name]))}
            values = sorted({value for found in given for value in found})
            if len(given) > 1 and not self._lists(name, values):
                said.disagreeing.add(name)
            elif values:
                said.values[name] = values if len(values) > 1 else values[0]
        for name, read in self._facts.items():
            first, *others = [read[row.cells[name]] for row in rows if read.get(row.cells[name])] or [{}]
            if any(other != first for other in others):
                said.disagreeing.add(name)
            else:
                said.facts |= first
        if self.label_from in said.values:
            said.label_from = self.label_from
        if people.column and (self.match.kind, self.match.column) != ("patient", people.column):
            said.patient = self._claim(rows, people.column, said)
        if people.arm:
            said.arm = self._claim(rows, "group", said)
        elif people.group_is_secret:
            said.secret_group = self._claim(rows, "group", said)
        return said

    def _claim(self, rows: list[Row], name: str, said: Said) -> Claim | None:
        issuer = self.people.issuer
        claims = {self.people.claim(row.cells[name], row.cells[issuer] if issuer else None) for row in rows} - {None}
        if len(claims) > 1:
            said.disagreeing.add(name)
        return claims.pop() if len(claims) == 1 else None

    def _lists(self, name: str, values: list[Any]) -> bool:
        words = self.table.words[name]
        if name == "group" or (_READER.search(words) and not _CLASS.search(words)):
            return False
        return isinstance(values[0], str) or (isinstance(values[0], int) and bool(_CLASS.search(words)))

    def _choose_columns(self, keep: set[str]) -> None:
        table, key, people = self.table, self.match.column, self.people
        keyed = [row for row in table.rows if row.cells[key]]  # Not a row of units, for instance.
        cells = {name: [row.cells[name] for row in keyed] for name in table.columns}
        secret = [name for name in table.columns if personal.identifying(table.words[name]) and name != key]
        secret += [key] if self.match.kind not in ("path", "name", "folder", "numbered", "id") else []
        owners = cells[people.column] if people.column and people.column != "group" else cells[key]
        for name in table.columns:
            if name == "frame" or (
                name in (key, people.column, people.issuer) and name not in {*keep, "group", "label"}
            ):
                continue
            if name == "group":
                if not people.group_is_secret:
                    self._values[name] = (
                        (lambda cell: [cell]) if people.arm else (lambda cell: [*filter(None, [person(cell)])])
                    )
            elif name == "label":
                self._values[name] = findings
            elif read := facts.reader(table, name):
                self._read_facts(name, read, keyed)
            elif name in schema.BUILT_IN:
                self.left_out[name] = "it would overwrite a built-in property; rename it"
            elif name in keep:
                self._values[name] = self._converter(name, keyed)
            elif reason := personal.reason(table.words[name], cells[name], owners):
                self.left_out[name] = reason + _KEEP
            elif any(cells[name]) and any(cells[name] == cells[other] for other in secret):
                self.left_out[name] = "it repeats a personal column" + _KEEP
            else:
                self._values[name] = self._converter(name, keyed)

    def _converter(self, name: str, rows: list[Row]) -> Callable[[str], Sequence[Any]]:
        try:
            if values := numbers(rows, name, self.table.delimiter):
                return lambda cell: [values[cell]] if cell in values else []
        except Doubtful as doubt:
            self.kept_as_text[name] = str(doubt)
        return findings

    def _read_facts(self, name: str, read: Callable[[str], facts.Facts], rows: list[Row]) -> None:
        """A wrong spacing would make every measure wrong, so it is an error. Any other column is only left out."""
        lines = {row.cells[name]: row.line for row in reversed(rows) if row.cells[name]}
        found = {}
        for cell, line in sorted(lines.items(), key=lambda each: each[1]):
            try:
                found[cell] = read(cell)
            except ValueError as error:
                if "spacing" in name or "pixel" in name:
                    raise self.table.error(f"line {line}: {name} must be {error}") from None
                self.left_out[name] = (
                    f"it is a built-in property, and line {line} must be {error}; correct or rename it"
                )
                return
        self._facts[name] = found

    def _check_lengths(self, rows: list[Row]) -> None:
        for name in {"label", "group", self.label_from} & set(self._values):
            assert name
            parts = {str(part) for row in rows if row.cells[name] for part in self._values[name](row.cells[name])}
            if (size := sum(len(part.encode()) + 2 for part in parts) - 2) > MAX_LABEL_BYTES:
                line = max(rows, key=lambda row: len(row.cells[name])).line
                raise self.table.error(
                    f"line {line}: the {name} is too long: {size:,} bytes, where the limit is {MAX_LABEL_BYTES:,}. "
                    "Shorten it, or rename the column."
                )
