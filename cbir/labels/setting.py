"""A person's own value for one key of some images."""

import math
from collections.abc import Sequence
from typing import Any

from cbir.errors import InputError
from cbir.labels.table import column_name
from cbir.store import schema
from cbir.store.pictures import annotation
from cbir.store.querying import filters
from cbir.store.store import Store

Value = str | int | float | bool | Sequence[str] | None


def set_value(store: Store, ids: str | Sequence[str], key: str, value: Value) -> int:
    key = column_name(str(key))
    if not key or key in schema.BUILT_IN:
        raise InputError(f"{key!r} cannot be set: it is empty, or a built-in property. Choose another key.")
    stored = _stored(key, value)
    listed = ids if isinstance(ids, list | tuple) else [ids]
    found = annotation.images_of(store.connection, [str(getattr(each, "id", each)) for each in listed])
    images = list({image for each in found.values() for image in each})

    def change(_: str, old: dict[str, Any]) -> dict[str, Any]:
        suggested = key == "label" and old["label_source"] == annotation.MODEL
        return {key: stored} | ({"label_source": None, "label_confidence": None} if suggested else {})

    annotation.update(store.connection, images, {key, "label_source", "label_confidence"}, change)
    return len(images)


def _stored(key: str, value: Any) -> Any:
    """As a table's cell would be."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        value = "|".join(value)
    if not isinstance(value, str | int | float | None) or (isinstance(value, int) and abs(value) >= 2**63):
        raise InputError("A value is text, a number, True or False, a list of texts, or None to remove it.")
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if not isinstance(value, str) and key not in ("label", "group"):
        return value
    text = str(value).encode(errors="replace").decode()
    parts = [text] if key == "group" else filters.findings(text)
    if key in ("label", "group") and len(text.encode()) + len(parts) > annotation.MAX_LABEL_BYTES:
        raise InputError(f"The {key} is too long: the limit is {annotation.MAX_LABEL_BYTES:,} bytes.")
    return parts if len(parts) > 1 else next(filter(None, parts), None)
