"""The outlines that people have drawn or accepted, in the groups in which they are learned."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cbir.store.anatomy import structures
from cbir.store.anatomy.structures import Kind, StructureEntry
from cbir.store.store import Store
from cbir.structures import drafts, pixels
from cbir.structures.owners import Stored
from cbir.structures.pixels import Soft

if TYPE_CHECKING:
    from cbir.outlining import Scan

MOST = {True: 24, False: 8}
"""How many outlines of a name are learned from, and how many absences. Drawn ones come first, and then the latest."""


@dataclass(frozen=True)
class DrawnExample:
    stored: Stored
    scan: "Scan"
    masks: dict[str, Soft]


@dataclass(frozen=True)
class Group:
    """Names that were outlined on the same pictures, or on the same volumes."""

    kind: Kind
    shown: dict[str, dict[str, StructureEntry]]
    """By name and owner."""

    @property
    def owners(self) -> list[str]:
        return sorted({owner for entries in self.shown.values() for owner in entries})

    def key(self, name: str) -> str:
        """What was found with another key is stale."""
        from cbir.outlining import VERSION

        used = sorted((owner, entry.checksum) for owner, entry in self.shown[name].items())
        return hashlib.sha256(repr((VERSION, used)).encode()).hexdigest()[:16]

    def load(self, store: Store) -> list[DrawnExample]:
        """Drawn ones first, and by path, so that the same examples give the same outlines in any archive."""
        loaded = []
        found = drafts.drafts(store, self.kind, self.owners)
        by_hand = {owner for shown in self.shown.values() for owner, entry in shown.items() if not entry.model_labelled}
        for stored, draft in sorted(found, key=lambda pair: (pair[0].id not in by_hand, pair[0].path, pair[0].frame)):
            (source,) = pixels.fetch(store, [stored])
            names = [name for name in sorted(self.shown) if stored.id in self.shown[name] and name in draft.entries]
            loaded.append(
                DrawnExample(stored, source.scan(), {name: source.from_file(draft.mask(name)) for name in names})
            )
        return loaded


def groups(store: Store, names: Collection[str] | None = None) -> list[Group]:
    """Those that hold any of these names."""
    shown: dict[Kind, dict[str, dict[str, StructureEntry]]] = defaultdict(lambda: defaultdict(dict))
    for kind, owner, entry in sorted(structures.examples(store.connection), key=lambda row: row[2].model_labelled):
        taken = shown[kind][entry.name]
        if sum(other.present == entry.present for other in taken.values()) < MOST[entry.present]:
            taken[owner] = entry
    found = (Group(kind, joined) for kind in sorted(shown) for joined in _joined(shown[kind]))
    return [group for group in found if names is None or not group.shown.keys().isdisjoint(names)]


def _joined(shown: dict[str, dict[str, StructureEntry]]) -> Iterator[dict[str, dict[str, StructureEntry]]]:
    places = {name: {owner for owner, entry in shown[name].items() if entry.present} for name in sorted(shown)}
    left = [name for name in places if places[name]]
    while left:
        members = [left.pop(0)]
        for member in members:
            members += [name for name in left if places[name] & places[member]]
            left = [name for name in left if name not in members]
        yield {name: shown[name] for name in members}
