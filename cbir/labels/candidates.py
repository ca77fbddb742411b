"""The images that a table may describe: those of an archive, or the files that one add covers."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cbir import images
from cbir.errors import UnreadableError
from cbir.labels.paths import Places, below, portable
from cbir.store.people import patients
from cbir.store.people.pseudonyms import ALIASES, OWNERS, Lineage
from cbir.store.pictures import annotation
from cbir.store.pictures.annotation import Listed
from cbir.store.store import Store

Index = dict[str, list[int]]
"""For each name, the places in `TableCandidates.items` of those that bear it."""


class TableCandidates:
    def __init__(self, store: Store, items: Sequence[Listed], stamps: dict[str, str] | None = None) -> None:
        """`stamps` are those of an add's files, by path."""
        self.store, self.items, self.stamps, self.adding = store, items, stamps, stamps is not None
        self._headers: dict[int, images.Header | None] = {}

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls(store, annotation.listed(store.connection))

    @classmethod
    def covered(cls, store: Store, files: Iterable[tuple[str, str, str]]) -> Self:
        """From each file's path, the folder that it is added from, and its stamp, which is empty if unsure."""
        present = {path: (added_from, stamp) for path, added_from, stamp in files}
        known = (
            each
            for each in annotation.listed(store.connection, present)
            if each.stamp and each.stamp == present[each.path][1]
        )
        items = [each._replace(added_from=present[each.path][0]) for each in known]
        unchanged = {each.path for each in items}
        items += [Listed(path, added_from) for path, (added_from, _) in present.items() if path not in unchanged]
        return cls(store, items, {path: stamp for path, (_, stamp) in present.items()})

    @cached_property
    def paths(self) -> list[str]:
        return [portable(each.path) for each in self.items]

    @cached_property
    def by_file(self) -> Index:
        found = defaultdict(list)
        for n, each in enumerate(self.items):
            if not each.left_path:
                found[self.paths[n]].append(n)
        return found

    def files(self, home: Path) -> Places:
        added_from = {path: portable(self.items[found[0]].added_from) for path, found in self.by_file.items()}
        return Places(added_from, home, files=True)

    def folders(self, home: Path) -> tuple[Places, Index]:
        """Those from the added folder, or from the table's, down. What lies above them says nothing of an image."""
        inside: dict[str, list[int]] = defaultdict(list)
        added_from: dict[str, str] = {}
        real_home = portable(os.path.realpath(home))
        for path, found in self.by_file.items():
            base = portable(self.items[found[0]].added_from)
            folder = posixpath.dirname(path)
            while folder != posixpath.dirname(folder) and (below(folder + "/", base) or below(folder, real_home)):
                inside[folder] += found
                added_from[folder] = base
                folder = posixpath.dirname(folder)
        return Places(added_from, home, files=False), inside

    def by_property(self, key: str) -> Index:
        """By an image's id, or by its value of any key as text."""
        found = defaultdict(list)
        stored = {} if key == "id" else self._read([key])
        for n, each in enumerate(self.items):
            if each.id:
                value = each.id if key == "id" else stored.get(each.id, {}).get(key)
            else:
                value = header.metadata.get(key) if key in images.SAFE_TAGS and (header := self._header(n)) else None
            for one in value if isinstance(value, list) else [] if value is None else [value]:
                found[str(one).lower() if isinstance(one, bool) else str(one)].append(n)
        return found

    @cached_property
    def by_identifier(self) -> tuple[dict[str, Index], list[dict[str, Any]]]:
        """For each kind of id, by its keyed hash or pseudonym; and the patient, study and series of each candidate."""
        stored, numbers = self._read([*OWNERS, "aliases", "table_patient"]), annotation.numbers(self.store.connection)
        lineages = self.lineages(n for n, each in enumerate(self.items) if not each.id)
        indexes: dict[str, Index] = {kind: defaultdict(list) for kind in OWNERS}
        aliases: Index = defaultdict(list)  # One serves all, since an alias's hash includes its kind.
        owners = []
        for n, each in enumerate(self.items):
            known = vars(lineages[n]) if n in lineages else stored.get(each.id or "", {})
            owners.append(known)
            for kind in OWNERS:
                number = known["numbers"].get(kind) if n in lineages else numbers.get(known.get(kind) or "")
                second = known.get("table_patient") if kind == "patient" else None
                for name in filter(None, {known.get(kind), number, second}):
                    indexes[kind][name].append(n)
            for alias in known.get("aliases") or ():
                aliases[alias].append(n)
        return indexes | dict.fromkeys(ALIASES, aliases), owners

    def lineages(self, places: Iterable[int]) -> dict[int, Lineage]:
        """From the headers of files that are not stored yet."""
        headers = {n: header for n in places if (header := self._header(n))}
        unsettled = [self.store.pseudonyms.lineage(header.identity) for header in headers.values()]
        return dict(zip(headers, patients.settle(self.store.connection.rows, unsettled), strict=True))

    def _header(self, n: int) -> images.Header | None:
        if n not in self._headers:
            self._headers[n] = None
            with suppress(UnreadableError, OSError):
                self._headers[n] = images.inspect(self.items[n].path)
        return self._headers[n]

    def _read(self, keys: list[str]) -> dict[str, dict[str, Any]]:
        return annotation.read(self.store.connection.rows, [each.id for each in self.items if each.id], keys)
