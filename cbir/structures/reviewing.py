"""Accepting, rejecting, correcting and deleting outlines.

A request may carry the version that its sender saw. It is refused if the outline has changed since, unless the change
is the very one that is asked for: so a request can safely be sent again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from cbir.errors import InputError, OutdatedError
from cbir.store.anatomy import structures
from cbir.store.anatomy.structures import Source
from cbir.store.store import Store
from cbir.structures import drafts, inputs, listing, pixels
from cbir.structures.drafts import Draft
from cbir.structures.listing import Structure
from cbir.structures.owners import Stored

Edit = Callable[[Stored, Draft, str], None]


def accept(store: Store, structure: Structure | str, version: str | None) -> Structure:
    return _edited(store, structure, version, partial(_judge, source="accepted"), same_pixels=True)


def reject(store: Store, structure: Structure | str, version: str | None) -> Structure:
    return _edited(store, structure, version, partial(_judge, source="rejected"), same_pixels=True)


def _judge(_: Stored, draft: Draft, name: str, source: Source) -> None:
    entry = draft.entries[name]
    if entry.source == "drawn" and source == "rejected":
        raise InputError(f"This outline of {name!r} was drawn, not found. Correct it or delete it.")
    if entry.source == "found" and not entry.checksum and source == "rejected":
        raise InputError(f"No {name!r} was found here, so there is nothing to reject. Draw it with `annotate`.")
    if entry.source != "drawn":
        draft.judge(name, source)


def correct(
    store: Store, structure: Structure | str, mask: Any, version: str | None, model_labelled: bool = False
) -> Structure:
    def edit(stored: Stored, draft: Draft, name: str) -> None:
        draft.draw(name, inputs.Target(store, stored).mask(name, mask), model_labelled)

    return _edited(store, structure, version, edit, same_pixels=False)


def delete(store: Store, structure: Structure | str, version: str | None) -> bool:
    """Whether it was still there."""
    edit = partial(_edit, store, *_request(structure, version), lambda _, draft, name: draft.delete(name), False)
    return drafts.retrying(edit)


def _request(structure: Structure | str, version: str | None) -> tuple[str, str | None]:
    if isinstance(structure, Structure):
        return structure.id, version or structure.version
    if not isinstance(structure, str):
        raise InputError(f"Give one structure, or its id, not {structure!r:.60}.")
    return structure, version


def _edited(store: Store, structure: Structure | str, version: str | None, edit: Edit, same_pixels: bool) -> Structure:
    wanted, seen = _request(structure, version)
    if not drafts.retrying(partial(_edit, store, wanted, seen, edit, same_pixels)) and seen:
        raise OutdatedError("This outline was deleted after it was listed. Nothing was changed.")
    return listing.require(store, wanted)


def _edit(store: Store, wanted: str, seen: str | None, edit: Edit, same_pixels: bool) -> bool:
    """Whether there is such a structure. `same_pixels` is for a verdict, which holds only for the pixels seen."""
    place = structures.owner_of(store.connection, wanted)
    if not place:
        return False
    kind, owner, name = place
    for stored, draft in drafts.drafts(store, kind, [owner]):
        if old := draft.entries.get(name):
            edit(stored, draft, name)
            other_pixels = same_pixels and seen and seen.partition("-")[2] != old.checksum
            if seen not in (None, old.version) and (draft.edited or other_pixels):
                raise OutdatedError(
                    f"The outline of {name!r} has changed since it was listed, and is now {old.source}. "
                    "Nothing was stored: look at it again."
                )
            if draft.edited:
                source = pixels.fetch(store, [stored])[0] if draft.needs_pixels else None
                drafts.commit(store, [draft.change(source)])
            return True
    raise structures.Changed
