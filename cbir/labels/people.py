"""Which column of a table says who the patient is, and whether its `group` is a case or a study arm."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cbir.labels import personal
from cbir.labels.candidates import TableCandidates
from cbir.labels.columns import MISSING
from cbir.labels.matching import Match
from cbir.labels.table import Row, Table
from cbir.store.people.patients import Claim
from cbir.store.pictures import annotation

_NUMBER = "(id|identifier|no|nr|num|number|nummer|code)"
# By their names without underscores, likeliest first.
_HEADERS = [
    re.compile(pattern)
    for pattern in (
        rf"(patient|patienten|pat|pt){_NUMBER}|idpa[tcz]ient[e]?",
        rf"(patient)?mrn|medicalrecord{_NUMBER}?|pid",
        rf"(subject|subj|participant|person){_NUMBER}",
        "patient|subject|participant",
        r"(nhs|hospital)(no|number)",
    )
]
_ISSUERS = ("issuer", "issuerofpatientid")
_NOBODY = re.compile(r"unknown|none|anon(ymous)?|missing", re.IGNORECASE)
_ARM = re.compile(
    r"(healthy[ _-]?)?controls?|ctr?l|hc|nc|cn|cases?|patients?|healthy|normal|abnormal|diseased?|placebo|sham"
    r"|treat(ed|ment)|intervention|experimental|train(ing)?|test(ing)?|val(idation)?|benign|malignant|positive|negative|yes|no"
    r"|(arm|cohort)[ _-]?\w|kontrolle",
    re.IGNORECASE,
)
_FEW_ARMS, _FILES_AN_ARM, _PATIENTS_AN_ARM = 6, 10, 3
_SAMPLED = 200
"""So many headers are read to see whether a group spans patients."""


def person(cell: str) -> str | None:
    """The id in a cell. A spreadsheet may have written 17 as 17.0."""
    nobody = not cell or MISSING.fullmatch(cell) or _NOBODY.fullmatch(cell)
    return None if nobody else re.sub(r"^(\d+)\.0$", r"\1", cell)


@dataclass
class People:
    """`named` is the column that the user says holds patients: "" for none, and None to find it."""

    table: Table
    candidates: TableCandidates
    match: Match
    named: str | None
    column: str | None = field(init=False)
    issuer: str | None = field(init=False)
    arm: bool = field(init=False, default=False)
    """Whether `group` holds study arms, and so says nothing of who is who."""

    def __post_init__(self) -> None:
        bare = {name.replace("_", ""): name for name in self.table.columns}
        self.issuer = next((bare[name] for name in _ISSUERS if name in bare), None)
        if self.named is not None:
            self.column = self.table.column(self.named) if self.named else None
        elif self.match.kind == "patient":
            self.column = self.match.column
        else:
            found = (name for header in _HEADERS for key, name in bare.items() if header.fullmatch(key))
            filled = (name for name in found if self._ids(name))
            self.column = next(
                (name for name in filled if not _HEADERS[3].fullmatch(name) or not self._is_arm(name)), None
            )
        if "group" in bare and self.column != "group" and self._ids("group"):
            self.arm = self.named == "" or self._spans_patients() or self._is_arm("group")
            self.column = self.column or (None if self.arm else "group")
        if self.column or self.arm:  # A new key is recorded in the graph, which cannot be done amid another write.
            self.candidates.store.pseudonyms.number("")

    def claim(self, cell: str, issuer: str | None) -> Claim | None:
        if not (raw := person(cell)):
            return None
        pseudonyms = self.candidates.store.pseudonyms
        if raw in self._numbers:  # A table that was exported from this archive holds pseudonyms.
            return Claim(None, raw)
        return Claim(pseudonyms.number(raw), pseudonyms.issued(issuer, raw) if issuer else None)

    @cached_property
    def group_is_secret(self) -> bool:
        """Whether `group` holds real ids or names, so that its pseudonyms are stored in its place."""
        if self.arm or "group" not in self.table.columns or not (ids := self._ids("group") - set(self._numbers)):
            return False
        others = [
            name for name in self.table.columns if name != "group" and personal.identifying(self.table.words[name])
        ]
        others += [self.match.column] if self.match.kind in ("patient", "accession") else []
        if any(all(row.cells[name] == row.cells["group"] for row in self.table.rows) for name in others):
            return True
        if any(personal.is_name(cell) or re.fullmatch(r"\D{0,3}\d{7,}\D?", cell) for cell in ids):
            return True
        in_headers = {number for _, number in self._header_patients.values()}
        return bool(in_headers) and any(self.candidates.store.pseudonyms.number(cell) in in_headers for cell in ids)

    def notes(self) -> list[str]:
        if self.arm and self.named != "":
            return [
                "The column group holds study arms, so it cannot be the patient, and other_patients does not go by it."
                + ("" if self.column else " Name the column of patients with --patient (patient= in Python).")
            ]
        if self.column == "group" and self.named is None:
            files = self._spread("group", lambda row: (self.candidates.paths[n] for n in self._found(row)))
            return [
                f"The column group is taken for the patient: it names {len(files):,}, with at most "
                f"{max(map(len, files.values()), default=0):,} files each. If it is a study arm, label again with "
                '--patient "" (patient="" in Python).'
            ]
        return []

    def _ids(self, name: str) -> set[str]:
        return {raw for cell in {row.cells[name] for row in self.table.rows} if (raw := person(cell))}

    def _found(self, row: Row) -> Sequence[int]:
        return self.match.found.get(row.cells[self.match.column], ())

    def _spread(self, name: str, members: Callable[[Row], Iterable[str]]) -> dict[str, set[str]]:
        found: dict[Any, set[Any]] = defaultdict(set)
        for row in self.table.rows:
            if raw := person(row.cells[name]):
                found[raw].update(members(row))
        return {raw: held for raw, held in found.items() if held}

    def _spans_patients(self) -> bool:
        """By the table's own column of patients."""
        if not (column := self.column):
            return False
        return any(
            len(held) > 1
            for held in self._spread("group", lambda row: filter(None, [person(row.cells[column])])).values()
        )

    def _is_arm(self, name: str) -> bool:
        ids = self._ids(name)
        few = len(ids) <= _FEW_ARMS
        if 2 * sum(bool(_ARM.fullmatch(raw)) for raw in ids) >= (min(len(ids), 3) if few else len(ids)):
            return True
        plain = all(len(raw) == 1 or not re.search(r"\d", raw) for raw in ids)
        known = self._header_patients
        spread = self._spread(name, lambda row: (known[n][0] for n in self._found(row) if n in known))
        if spread and (each := sum(map(len, spread.values())) / len(spread)) > 1:
            return each >= (2 if plain else _PATIENTS_AN_ARM)
        files = len({row.cells[self.match.column] for row in self.table.rows})
        return not spread and plain and few and files >= _FILES_AN_ARM * len(ids)

    @cached_property
    def _numbers(self) -> Mapping[str, str]:
        return annotation.numbers(self.candidates.store.connection, ["patient"])

    @cached_property
    def _header_patients(self) -> dict[int, tuple[str, str | None]]:
        """The pseudonym and hashed id of the matched candidates whose headers name a patient, or of a sample."""
        items, matched = self.candidates.items, sorted({n for found in self.match.found.values() for n in found})
        known = {n: (who, self._numbers.get(who)) for n in matched if (who := items[n].header_patient)}
        new = [n for n in matched if not items[n].id]
        sample = self.candidates.lineages(new[:: len(new) // _SAMPLED + 1])
        return known | {n: (each.patient, each.numbers["patient"]) for n, each in sample.items() if each.patient}
