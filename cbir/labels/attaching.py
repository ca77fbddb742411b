"""Attaching a table's columns, or folders' names, to images: stored ones, or those of an add as they are stored."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from more_itertools import chunked

from cbir.errors import InputError
from cbir.labels import facts, folders, keys, personal
from cbir.labels.candidates import TableCandidates
from cbir.labels.join import Join, Said, frame_of
from cbir.labels.table import read_table
from cbir.store import graph
from cbir.store.people import patients
from cbir.store.pictures import annotation
from cbir.store.stacks import volume_building
from cbir.store.store import Store

_CONSULTED = (
    "path",
    "frame",
    "label",
    "label_source",
    "label_confidence",
    "group",
    "group_is_arm",
    "patient",
    "from_table",
    *facts.KEYS,
)


@dataclass(frozen=True)
class TableOptions:
    """What to label images by. `Archive.label` explains each."""

    table: str | os.PathLike[str] | None = None
    on: str | None = None
    column: str | None = None
    keep: str | Sequence[str] = ()
    patient: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    folders: str | None = None

    def __bool__(self) -> bool:
        return self.table is not None or self.folders is not None


@dataclass(frozen=True)
class LabelReport:
    """What a table did. Rows are given by their line numbers, since a cell may name a patient."""

    labelled: int
    """The number of images that a row describes."""
    joined_on: str
    unmatched: list[int]
    ambiguous: dict[int, str]
    """The rows that were not applied, each with the reason."""
    left_out: dict[str, str]
    """The columns that were not applied, or not to every image, each with the reason."""
    kept_as_text: dict[str, str]
    """The columns that look like numbers but were applied as text, each with the reason."""
    changed: int = 0
    """How many values that images had already were replaced by others."""
    patient_column: str | None = None
    """The column that says who the patient is."""
    notes: list[str] = field(default_factory=list)


def attach(store: Store, options: TableOptions) -> LabelReport:
    """Label stored images."""
    if not options:
        raise InputError("Give a table, or the levels of folders whose names are labels.")
    report = Labelling(TableCandidates.stored(store), options).finish()
    volume_building.build(store)  # The table may have given a volume its spacing.
    if report.unmatched and not report.labelled and not report.ambiguous:
        raise InputError("No row of the table matches an image: the frames that it names are not in the archive.")
    return report


def begin(store: Store, options: TableOptions, files: Iterable[tuple[str, str, str]]) -> "Labelling":
    """Check a table against the files of an add, each as its path, added folder and stamp, and label those stored."""
    candidates = TableCandidates.covered(store, files)
    labelling = Labelling(candidates, options)
    labelling.catch_up(candidates.items)
    return labelling


class Labelling:
    """Making one reads and checks everything, and writes nothing."""

    def __init__(self, candidates: TableCandidates, options: TableOptions) -> None:
        self._candidates, self._store = candidates, candidates.store
        self._joins: list[Join] = []
        if options.folders is not None:
            table, match = folders.as_table(options.folders, candidates)
            patient = "patient" if "patient" in table.columns else None
            keep = [name for name in table.columns[1:] if not personal.identifying(name)]
            self._joins.append(Join(table, candidates, match, patient, keep))
        if options.table is not None:
            table = read_table(options.table, options.delimiter, options.sheet)
            for row in table.rows:
                frame_of(table, row)
            match = keys.find(table, candidates, options.on, options.column)
            keep = [options.keep] if isinstance(options.keep, str) else list(options.keep)
            self._joins.append(Join(table, candidates, match, options.patient, keep))
        self._of_table = options.table is not None
        # By image, so that a transaction that is tried again counts nothing twice.
        self._changed: dict[str, int] = {}
        self._images: dict[str, set[str]] = defaultdict(set)
        """The images of which a column's rows disagree, or whose file has a fact of its own."""
        self._lines: set[int] = set()

    def apply(self, transaction: graph.Transaction, image_ids: Sequence[str]) -> None:
        """Label these images, if any row describes them. It is safe to repeat."""
        wanted = {*_CONSULTED, *(name for join in self._joins for name in join.columns)}
        stored = annotation.read(transaction.run, image_ids, wanted)
        said = {image_id: each for image_id, old in stored.items() if (each := self._said(image_id, old)).lines}
        patients.retract(transaction, {image_id: each.arm for image_id, each in said.items() if each.arm})
        claims = {
            image_id: each.patient
            for image_id, each in said.items()
            if each.patient and (each.patient.number or each.patient.pseudonym != stored[image_id]["patient"])
        }
        patients.assign(transaction, claims)
        now = annotation.read(transaction.run, list(said), ["patient", "from_table"])
        changes = {}
        for image_id, each in said.items():
            old = stored[image_id]
            new = self._values(image_id, each, old, now[image_id])
            changes[image_id] = {key: value for key, value in new.items() if not _same(old.get(key), value)}
            replaced = [key for key in changes[image_id] if key in (*each.values, *each.facts) and old[key] is not None]
            count = len(replaced) + (old["patient"] not in (None, now[image_id]["patient"]))
            self._changed[image_id] = max(count, self._changed.get(image_id, 0))
        annotation.set_properties(transaction, changes)

    def catch_up(self, items: Iterable[annotation.Listed]) -> None:
        """Label those of these images that are stored, and still to do."""
        due = (each for each in items if each.id not in self._changed)
        ids = [each.id for each in due if each.id and any(join.covers(each.id, each.path) for join in self._joins)]
        for batch in chunked(ids, annotation.BATCH):
            graph.write(self._store.connection, partial(self.apply, image_ids=batch))

    def finish(self) -> LabelReport:
        items = self._candidates.items
        if stamps := self._candidates.stamps:  # Files that were only moved or saved again are found now.
            listed = annotation.listed(self._store.connection, stamps)
            items = [each for each in listed if each.stamp == stamps[each.path]]
        self.catch_up(items)
        join = self._joins[-1]
        match, rows = join.match, join.table.rows if self._of_table else ()
        doubts = {
            row.line: match.ambiguous[cell] for row in rows if (cell := row.cells[match.column]) in match.ambiguous
        }
        left_out = {name: reason for each in self._joins for name, reason in each.left_out.items()}
        for name, ids in self._images.items():
            why = "their files have another" if name in facts.KEYS else "their rows disagree in it"
            left_out[name] = f"for {len(ids):,} of the images, since {why}"
        return LabelReport(
            len(self._changed),
            match.column,
            [row.line for row in rows if row.line not in self._lines and row.line not in doubts],
            doubts,
            left_out,
            join.kept_as_text,
            sum(self._changed.values()),
            next((each.people.column for each in reversed(self._joins) if each.people.column), None),
            self._notes(),
        )

    def _notes(self) -> list[str]:
        notes = [note for join in self._joins for note in join.people.notes()]
        join = self._joins[-1]
        if join.label_from:
            notes.append(f"The table has no column label, so {join.label_from} is the label of images that had none.")
        if join.match.elsewhere:
            notes.append(
                f"Keys that match only images outside the table's folder were not applied: {join.match.elsewhere:,}. "
                "If the table describes those too, move it to a folder above them all."
            )
        return notes

    def _said(self, image_id: str, old: dict[str, Any]) -> Said:
        said = Said()
        for join in self._joins:
            said.overrule(last := join.said(image_id, old["path"], old["frame"]))
        self._lines.update(last.lines)
        for name in said.disagreeing:
            self._images[name].add(image_id)
        return said

    def _values(self, image_id: str, said: Said, old: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
        new, given = dict(said.values), list(now["from_table"] or ())
        source, suggested = said.label_from, old["label_source"] == annotation.MODEL
        if source and (suggested or old["label"] in (None, _as_label(old[source]))):
            new.setdefault("label", _as_label(new[source]))
        if "label" in new and suggested:
            new |= {"label_source": said.values.get("label_source"), "label_confidence": None}
        if secret := said.secret_group:
            new["group"] = now["patient"] if said.patient in (None, secret) and now["patient"] else secret.key
        elif said.patient and "group" not in new and old["group"] in (None, old["patient"]):
            new["group"] = now["patient"]
        if "group" in new:
            new["group_is_arm"] = True if said.arm else None
        for key, value in said.facts.items():
            if old[key] is None or key in given:
                new[key] = value
                given += [key] * (key not in given)
            elif not _close(old[key], value):
                self._images[key].add(image_id)
        if given != (now["from_table"] or []):
            new["from_table"] = given
        return new


def _as_label(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, list) else None if value is None else str(value)


def _same(old: Any, new: Any) -> bool:
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _close(own: Any, given: Any) -> bool:
    return abs(own - given) <= 0.01 * abs(own) if isinstance(own, float) and isinstance(given, float) else own == given
