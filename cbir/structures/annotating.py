"""Storing what people have outlined, all of it or none."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from more_itertools import chunked

from cbir.errors import InputError, OutdatedError
from cbir.store.anatomy.structures import KINDS, Change
from cbir.store.store import Store
from cbir.structures import anatomy, drafts, inputs, pixels, sources
from cbir.structures.carrying import carried
from cbir.structures.drafts import Draft
from cbir.structures.inputs import Drawn
from cbir.structures.masks import Mask
from cbir.structures.pixels import Pixels, VolumePixels

_READ_AT_ONCE = {"Image": 64, "Volume": 1}


@dataclass
class AnnotationReport:
    """What `annotate` did. Counts are of structures."""

    added: int = 0
    absent: int = 0
    """Those that were declared not to be there."""
    unchanged: int = 0
    replaced: list[str] = field(default_factory=list)
    """The ids of those that had another outline or verdict before."""
    ids: list[str] = field(default_factory=list)
    """The ids of all that were given."""
    unmatched: list[str] = field(default_factory=list)
    """The masks of a folder, or the images of a table, that stand for nothing in the archive."""


def annotate(
    store: Store, target: Any, masks: Any, names: Any, frame: int | None, overwrite: bool, model_labelled: bool = False
) -> AnnotationReport:
    drafts.refresh(store)
    drawn, unmatched = sources.read(store, target, masks, inputs.names_of(names), frame)
    by_owner: dict[str, dict[str, list[Drawn]]] = {kind: defaultdict(list) for kind in KINDS}
    for each in drawn:
        by_owner[each.kind][each.owner].append(replace(each, model_labelled=True) if model_labelled else each)
    coded = {each.name: each.code for each in drawn if each.code}
    concepts = [
        new for name in sorted({each.name for each in drawn}) for new in anatomy.recognised(name, coded.get(name))
    ]

    def attempt() -> AnnotationReport:
        report, changes = AnnotationReport(unmatched=unmatched), []
        for kind in KINDS:
            for batch in chunked(by_owner[kind], _READ_AT_ONCE[kind]):
                found = drafts.drafts(store, kind, batch)
                if len(found) < len(batch):
                    raise InputError("An image was removed while its outlines were being read. Nothing was stored.")
                fetched = pixels.fetch(store, [stored for stored, _ in found])
                for (stored, draft), source in zip(found, fetched, strict=True):
                    changes += _changes(draft, source, by_owner[kind][stored.id], overwrite, report)
        drafts.commit(store, changes, concepts)
        return report

    return drafts.retrying(attempt)


def _changes(
    draft: Draft, source: Pixels, given: list[Drawn], overwrite: bool, report: AnnotationReport
) -> list[Change]:
    parts = defaultdict(list)
    for each in given:
        if each.slices != tuple(draft.owner.slices):
            raise InputError(f"{draft.owner.path} gained or lost slices while its masks were read. Nothing was stored.")
        parts[each.name, each.plane].append(each)
    for (name, plane), own in parts.items():
        old, mask = draft.entries.get(name), Mask.union([each.mask for each in own])
        if plane is not None and isinstance(source, VolumePixels):
            if _draw_slice(draft, source, name, plane, mask.array(), overwrite):
                report.replaced.append(draft.entries[name].id)
        else:
            if old and not draft.holds(name, mask):
                _refuse(draft, overwrite, name, old.source == "drawn" and old.present)
                report.replaced.append(old.id)
            draft.draw(name, mask, any(each.model_labelled for each in own))
        if entry := draft.entries.get(name):
            report.ids.append(entry.id)
            report.unchanged += entry == old
            report.added += entry != old and entry.present
            report.absent += entry != old and not entry.present
    return [draft.change(source)] if draft.edited else []


def _refuse(draft: Draft, overwrite: bool, name: str, drawn: bool) -> None:
    if drawn and not overwrite:
        raise OutdatedError(
            f"{name!r} is drawn on {draft.owner.path} already, with other pixels. Nothing was stored. "
            "To replace it, pass overwrite=True (--overwrite)."
        )


def _draw_slice(draft: Draft, source: VolumePixels, name: str, plane: int, mask: np.ndarray, overwrite: bool) -> bool:
    """Add a slice to those that were drawn, and carry them all. It says whether an outline was replaced."""
    owner, old = draft.owner, draft.entries.get(name)
    if plane not in (images := {place: image for image, place in owner.slices.items()}):
        raise InputError(f"That slice of {owner.path} is blank, or was not added, so nothing can be carried from it.")
    if not (old and old.source == "drawn" and old.present):
        if mask.any():
            draft.put(name, carried(source, {plane: mask}), "drawn", model_labelled=True, drawn_on=[images[plane]])
        return bool(old and mask.any())
    whole = draft.mask(name).array()
    stack = np.moveaxis(whole, owner.axis or 0, 0)
    by_hand = old.drawn_on is None or images[plane] in old.drawn_on
    if by_hand and np.array_equal(stack[plane], mask):
        return False
    _refuse(draft, overwrite, name, by_hand)
    stack[plane] = mask
    if old.drawn_on is None:  # All of it was drawn, so only that slice changes.
        draft.put(name, Mask.of(whole), "drawn")
    else:
        drawn_on = sorted({images[plane], *old.drawn_on} & set(owner.slices))
        planes = {owner.slices[image]: stack[owner.slices[image]] for image in drawn_on}
        draft.put(name, carried(source, planes), "drawn", model_labelled=True, drawn_on=drawn_on)
    return by_hand
