"""What an audit found, and how it prints."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cbir import printing
from cbir.audit.findings import Copies, DuplicateGroup, Map, Outlier, SplitPatient, Suggestion
from cbir.evaluation.results import Suspect
from cbir.store.store import Store

_PRINTED = 10


@dataclass(frozen=True, repr=False)
class Audit:
    """What is wrong with a collection. Findings that you have dismissed are left out."""

    images: int
    volumes: int
    across: str | None
    """The key whose values are the splits."""
    duplicates: list[DuplicateGroup]
    """As `Archive.duplicates` gives them."""
    copies: list[Copies]
    """The same, with the slices of copied volumes gathered into one entry, and with leaks first."""
    split_patients: list[SplitPatient]
    outliers: list[Outlier]
    """The worst first."""
    suspects: list[Suspect]
    """The worst first."""
    suggestions: list[Suggestion]
    """One for each unlabelled picture or volume, the surest first. None is stored until you accept it."""
    map: Map
    _store: Store = field(compare=False)

    def __repr__(self) -> str:
        return f"<Audit: {', '.join(f'{name.lower()} {count:,}' for name, count in self.counts.items())}>"

    @property
    def leaks(self) -> list[Copies]:
        """The copies that lie in more than one split."""
        return [each for each in self.copies if len(each.splits) > 1]

    @property
    def counts(self) -> dict[str, int]:
        """How many findings there are of each kind."""
        leaks = {"Copies in two splits": self.leaks, "Patients in two splits": self.split_patients}
        others = {"Outliers": self.outliers, "Suspect labels": self.suspects, "Suggested labels": self.suggestions}
        found: dict[str, Any] = {**(leaks if self.across else {}), "Groups of copies": self.copies, **others}
        return {name: len(each) for name, each in found.items()}

    def __str__(self) -> str:
        tables: dict[str, tuple[list[str], Iterable[Sequence[Any]]]] = {
            "Groups of copies": (
                ["kind", self.across or "", "paths"],
                ([kind(each), ", ".join(each.splits), _some(each.paths)] for each in self.copies),
            ),
            "Patients in two splits": (
                ["patient", "images"],
                ([each.patient, each.splits] for each in self.split_patients),
            ),
            "Outliers": (["id", "reason", "path"], ([each.id, each.reason, each.path] for each in self.outliers)),
            "Suspect labels": (
                ["id", "label", "suggested", "path"],
                ([each.id, each.label, each.suggested, each.path] for each in self.suspects),
            ),
            "Suggested labels": (
                ["id", "label", "confidence", "path"],
                ([each.id, each.label, each.confidence, each.path] for each in self.suggestions),
            ),
        }
        parts = ["\n".join([self.scope, *(f"  {name}: {count:,}" for name, count in self.counts.items())])]
        for name, (columns, rows) in tables.items():
            if count := self.counts.get(name):
                heading = f"{name}, the first {_PRINTED}:" if count > _PRINTED else f"{name}:"
                parts.append("\n".join([heading, *printing.table(columns, list(rows)[:_PRINTED])]))
        return "\n\n".join(parts)

    @property
    def scope(self) -> str:
        """What was audited, as a sentence."""
        volumes = f", which make {self.volumes:,} volume{'s' * (self.volumes > 1)}" if self.volumes else ""
        across = f"Splits are the values of {self.across}." if self.across else "No key for splits was found or named."
        return f"Audited {self.images:,} image{'s' * (self.images != 1)}{volumes}. {across}"

    def to_dict(self) -> dict[str, Any]:
        """As plain values, for JSON."""
        names = [each.name for each in dataclasses.fields(self) if not each.name.startswith("_")]
        return {name: _plain(getattr(self, name)) for name in (*names, "leaks")}

    def save(self, file: str | os.PathLike[str], *, paths: bool = False, overwrite: bool = False) -> None:
        """Write the report as one HTML file, which needs nothing else.

        Args:
            file: Where to write it.
            paths: Shows the files' paths too. They often hold names, so by default ids stand in for them.
            overwrite: Replaces any file there. An earlier report is always replaced.

        Example:
            >>> archive.audit().save("audit.html")
        """
        from cbir.audit import report

        report.save(self, self._store, file, paths, overwrite)


def kind(copies: Copies) -> str:
    return f"{len(copies.ids)} {'exact' if copies.exact else 'near'} copies{' of a volume' * copies.volumes}"


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if hasattr(type(value), "to_dict"):
        return value.to_dict()
    if isinstance(value, Map):
        return dict(vars(value))
    if dataclasses.is_dataclass(value):
        derived = {name: getattr(value, name) for name in ("key", "ids", "splits") if hasattr(value, name)}
        return {name: _plain(each) for name, each in vars(value).items()} | derived
    return value
