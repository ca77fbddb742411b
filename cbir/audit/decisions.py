"""Storing what a user decides about an audit's findings. Nothing is ever removed."""

from collections.abc import Iterable
from typing import Any

from cbir.audit.findings import Copies, DuplicateGroup, Outlier, SplitPatient, Suggestion
from cbir.errors import InputError
from cbir.evaluation.results import Suspect
from cbir.store.pictures import annotation
from cbir.store.store import Store

Finding = DuplicateGroup | Copies | SplitPatient | Outlier | Suspect | Suggestion | str
"""One that an audit gave, or its key."""

_KINDS = ("copy", "patient", "outlier", "suspect", "suggestion")
_CHANGED = ("label", "label_source", "label_confidence", "former_label", "copy_of")


def accept(store: Store, findings: Finding | Iterable[Finding]) -> int:
    parsed = _parse(findings)
    if any(kind in ("patient", "outlier") for kind, *_ in parsed):
        raise InputError("Only copies, suspects and suggestions can be accepted. Other findings can be dismissed.")
    images = annotation.images_of(store.connection, [each for _, ids, _, _ in parsed for each in ids])
    marks: dict[str, str] = {}
    labels: dict[str, tuple[str, str, float | None]] = {}
    for kind, ids, label, confidence in parsed:
        if kind == "copy":
            marks |= {image: ids[0] for each in ids[1:] for image in images[each]}
        else:
            labels |= dict.fromkeys(images[ids[0]], (kind, label, confidence))

    def change(image: str, old: dict[str, Any]) -> dict[str, Any]:
        new: dict[str, Any] = {"copy_of": marks[image]} if image in marks else {}
        if image in labels:
            kind, label, confidence = labels[image]
            given = None if old["label_source"] == annotation.MODEL else old["label"]
            if given is None or (kind == "suspect" and given != label):  # A person may have labelled it meanwhile.
                new |= {"label": label, "label_source": annotation.MODEL, "label_confidence": confidence}
                new |= {} if given is None else {"former_label": given}
        return new

    annotation.update(store.connection, list({*marks, *labels}), _CHANGED, change)
    return len(parsed)


def dismiss(store: Store, findings: Finding | Iterable[Finding], undo: bool) -> int:
    parsed = _parse(findings)
    images = annotation.images_of(store.connection, [each for _, ids, _, _ in parsed for each in ids])
    marks: dict[str, set[str]] = {}
    for kind, ids, label, _ in parsed:
        for image in (image for each in ids for image in images[each]):
            marks.setdefault(image, set()).add(f"{kind}:{label}" if label else kind)

    def change(image: str, old: dict[str, Any]) -> dict[str, Any]:
        held = set(old["dismissed"] or ())
        return {"dismissed": sorted(held - marks[image] if undo else held | marks[image]) or None}

    annotation.update(store.connection, list(marks), ["dismissed"], change)
    return len(parsed)


def _parse(findings: Finding | Iterable[Finding]) -> list[tuple[str, list[str], str, float | None]]:
    """Each one's kind, ids, label and confidence."""
    parsed = []
    for finding in findings if isinstance(findings, Iterable) and not isinstance(findings, str) else [findings]:
        kind, ids, label, *_ = [*str(getattr(finding, "key", finding)).split(":", 2), "", ""]
        labelled = kind in ("suspect", "suggestion")
        if kind not in _KINDS or not ids or labelled != bool(label) or len(label.encode()) > annotation.MAX_LABEL_BYTES:
            raise InputError("Give findings of an audit, or their keys, such as report.suggestions[0].key.")
        parsed.append((kind, ids.split(","), label, getattr(finding, "confidence", None)))
    return parsed
