"""The facts that a table may give to images whose files lack them: spacing, modality and the other safe tags."""

import re
from collections.abc import Callable

from cbir.images import SAFE_TAGS
from cbir.images.header import plausible
from cbir.labels.columns import MISSING
from cbir.labels.table import Table
from cbir.store.querying.numerals import number

Facts = dict[str, str | float | bool]
KEYS = ("spacing_x", "spacing_y", *SAFE_TAGS)

_SPACING = re.compile(r"(pixel_?)?spacing(?:_(?P<axis>[xy]))?(_mm)?|pixel_?size_mm|mm_per_pixel")
_MODALITIES = {"MRI": "MR", "PET": "PT", "ULTRASOUND": "US"}
_SIDES = {"LEFT": "L", "RIGHT": "R", "BOTH": "B", "BILATERAL": "B"}
_TRUTHS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_MOST_MM = 100
_LONGEST_CODE = 32


def reader(table: Table, name: str) -> Callable[[str], Facts] | None:
    """From a cell to facts, if the column holds any. It raises ValueError with what the cell should be."""
    if spacing := _SPACING.fullmatch(name) or _SPACING.fullmatch(table.words[name]):
        lone = spacing["axis"] and not any(other != name and "spacing" in other for other in table.columns)
        axes = "xy" if lone else spacing["axis"] or "xy"
        return lambda cell: {} if MISSING.fullmatch(cell) else _spacing(cell, axes, dicom_order="pixel" in name)
    key = name if name in SAFE_TAGS else table.words[name]
    if key in SAFE_TAGS:
        return lambda cell: {} if MISSING.fullmatch(cell) else {key: _tag(key, cell)}
    return None


def _number(text: str) -> float | None:
    """These are small, so a comma is a decimal mark."""
    text = re.sub(r"^0+(?=\d)|\.$", "", text.strip().replace(",", "."))
    return None if (value := number(text)) is None else float(value)


def _spacing(cell: str, axes: str, dicom_order: bool) -> Facts:
    text = re.sub(r"mm|['\"]", "", cell.lower()).strip("[]() ")
    parts = [text] if _number(text) else re.split(r"\s*[\\x\u00d7;]\s*|,?\s+|(?<=\d),(?=\d+\.)", text)
    sizes = [size for size in map(_number, parts) if size and 0 < size <= _MOST_MM]
    if not 0 < len(sizes) == len(parts) <= len(axes) or not plausible(sizes[0], sizes[-1]):
        raise ValueError(f"a pixel's size in mm, above 0 and at most {_MOST_MM}")
    if sizes[0] != sizes[-1] and not (dicom_order or "\\" in cell):
        raise ValueError("one number; give two in the columns spacing_x and spacing_y, since their order is in doubt")
    return {f"spacing_{axis}": sizes[-1 if axis == "x" else 0] for axis in axes}  # DICOM gives the rows' first.


def _tag(key: str, cell: str) -> str | float | bool:
    kind = SAFE_TAGS[key][0]
    if kind is bool:
        if cell.lower() not in _TRUTHS:
            raise ValueError("yes or no")
        return _TRUTHS[cell.lower()]
    if kind is float:
        if (value := _number(re.sub(r"(?i)\s*(mm|ms|kv|t)$", "", cell))) is None:
            raise ValueError("a number")
        return value
    if len(cell) > _LONGEST_CODE:
        raise ValueError("a short code")
    code = re.sub(r"\s+", " ", cell).upper()
    known = {"modality": _MODALITIES, "laterality": _SIDES}.get(key, {})
    return code.lower() if key == "plane" else known.get(code, code)
