"""Changing an owner's structures: read them, edit a draft, and commit it if nobody else has written meanwhile."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from more_itertools import chunked

from cbir.store import graph
from cbir.store.anatomy import concepts, structures
from cbir.store.anatomy.concepts import Concept
from cbir.store.anatomy.structures import (
    KINDS,
    MEASURES,
    Change,
    Changed,
    Held,
    Kind,
    Planes,
    Source,
    StructureEntry,
    Written,
)
from cbir.store.caching.cache import Stale
from cbir.store.store import Store
from cbir.structures import measuring, owners, pixels
from cbir.structures.masks import Mask
from cbir.structures.owners import Owner, Stored
from cbir.structures.pixels import Pixels

T = TypeVar("T")
ATTEMPTS = 4
"""How often work is done again because another writer was first."""
_REFRESHED_AT_ONCE = 32
_refreshed: WeakKeyDictionary[Store, graph.State] = WeakKeyDictionary()
"""The state in which each open archive was last seen to have nothing to measure again."""


def checksum(planes: Planes) -> str:
    digest = hashlib.sha256()
    for key in sorted(planes):
        digest.update(repr(key).encode() + planes[key])
    return digest.hexdigest()[:16] if planes else ""


class Draft:
    """One owner's structures as they were read, and the edits to them. It can go to a worker."""

    def __init__(self, owner: Owner, held: Held, planes: dict[str, Planes]) -> None:
        self.owner, self.held, self._planes = owner, held, planes
        self.entries = dict(held.entries)
        self._redrawn: set[str] = set()

    def mask(self, name: str) -> Mask:
        return self.owner.unpack(self._planes.get(name, {}))

    def holds(self, name: str, mask: Mask) -> bool:
        """Whether these very pixels are what it has under that name."""
        return name in self.entries and self.owner.pack(self.mask(name)) == self.owner.pack(mask)

    def put(self, name: str, mask: Mask, source: Source, **more: object) -> None:
        """An empty mask says that the structure is not there. `more` are the other fields of its entry."""
        planes, old = self.owner.pack(mask), self.entries.get(name)
        made = "s" + hashlib.sha256(f"{self.owner.id} {name}".encode()).hexdigest()[:16]
        entry = StructureEntry(old.id if old else made, name, source, checksum(planes), source != "drawn")
        self.entries[name] = replace(entry, **more)  # type: ignore[arg-type]
        self._planes[name] = planes or ({} if source == "found" else self.owner.anchor())
        self._redrawn.add(name)

    def draw(self, name: str, mask: Mask, model_labelled: bool = False) -> None:
        """Take a person's mask. One that is the very mask that was found is accepted, and stays model-labelled."""
        if not self.holds(name, mask) or (not mask and self.entries[name].source != "drawn"):
            self.put(name, mask, "drawn", model_labelled=model_labelled)
        elif self.entries[name].source != "drawn":
            self.judge(name, "accepted")

    def judge(self, name: str, source: Source) -> None:
        """Give an outline another source, and leave its pixels as they are."""
        old = self.entries[name]
        self.entries[name] = replace(old, source=source)
        if self.entries[name].present != old.present or not old.checksum:
            self._planes[name] = self._planes.get(name) or self.owner.anchor()
            self._redrawn.add(name)

    def delete(self, name: str) -> None:
        del self.entries[name]

    @property
    def edited(self) -> bool:
        return self.entries != self.held.entries

    @property
    def needs_pixels(self) -> bool:
        return any(self.entries[name].present for name in self._redrawn & set(self.entries))

    def change(self, source: Pixels | None, remeasure: bool = False) -> Change:
        """What to write: the edited entries with their measures, or all of them if `remeasure`.

        `source` may be None unless the draft `needs_pixels`.
        """
        present = [name for name, entry in self.entries.items() if entry.present] if source else []
        masks = {name: mask for name in present if (mask := self.mask(name))}
        written = []
        for name, entry in self.entries.items():
            planes = self._planes.get(name, {}) if name in self._redrawn else None
            if source and name in masks and (remeasure or planes is not None):
                measures, covers = source.measure(masks[name])
                written.append(Written(entry, planes, dict.fromkeys(MEASURES) | measures, covers))
            elif remeasure or planes is not None or entry != self.held.entries.get(name):
                written.append(Written(entry, planes))
        deleted = [name for name in self.held.entries if name not in self.entries]
        relations = list(measuring.relations(masks, self.owner.axis)) if source else None
        return Change(self.owner.kind, self.owner.id, self.held, written, deleted, relations)


def drafts(store: Store, kind: Kind, wanted: Sequence[str], only: str | None = None) -> list[tuple[Stored, Draft]]:
    """Those of these owners that still exist. Entries are read first, so a later change to anything is noticed.

    A draft that has `only` one structure's pixels is for reading.
    """
    held = structures.held(store.connection, kind, wanted)
    outlined = [entry.id for each in held.values() for entry in each.entries.values() if entry.checksum]
    planes = structures.planes(store.connection, [only] if only else outlined)
    found = []
    for stored in owners.with_ids(store, kind, [each for each in wanted if each in held]):
        own = {name: planes.get(entry.id, {}) for name, entry in held[stored.id].entries.items()}
        found.append((stored, Draft(owners.owner_of(stored), held[stored.id], own)))
    return found


def commit(store: Store, changes: Sequence[Change], new: Sequence[Concept] = ()) -> None:
    """All of the changes, or none if an owner is no longer as it was read."""

    def work(transaction: graph.Transaction) -> None:
        concepts.introduce(transaction, new)
        if structures.save(transaction, changes):
            raise Changed

    if changes:
        graph.write(store.connection, work)


def commit_each(store: Store, changes: Sequence[Change]) -> list[Change]:
    """Those of the changes that can still be made. It gives the others back."""
    return graph.write(store.connection, partial(structures.save, changes=changes)) if changes else []


def retrying(work: Callable[[], T]) -> T:
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(Changed, Stale):
            return work()
    return work()


def refresh(store: Store) -> None:
    """Measure again wherever a table has given another spacing, or a volume has gained or lost slices."""
    if _refreshed.get(store) == (state := graph.state(store.connection)):
        return
    for _ in range(ATTEMPTS):
        outdated = structures.outdated(store.connection)
        for kind in KINDS:
            wanted = [owner for its_kind, owner in outdated if its_kind == kind]
            for batch in chunked(wanted, _REFRESHED_AT_ONCE if kind == "Image" else 1):
                with contextlib.suppress(Stale):
                    commit_each(store, list(_remeasured(store, drafts(store, kind, batch))))
        if not outdated:
            _refreshed[store] = state
            return


def _remeasured(store: Store, found: Iterable[tuple[Stored, Draft]]) -> Iterator[Change]:
    for stored, draft in found:
        if draft.owner.kind == "Volume":
            for name, entry in draft.entries.items():
                left = checksum(draft.owner.pack(draft.mask(name))) or entry.checksum
                draft.entries[name] = replace(entry, checksum=left, learned_from=None)
        yield draft.change(pixels.fetch(store, [stored])[0], remeasure=True)
