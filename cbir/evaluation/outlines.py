"""A user's table of outlined structures, matched with stored images."""

import math
import os
from dataclasses import dataclass

from cbir.errors import InputError
from cbir.labels import keys
from cbir.labels.candidates import TableCandidates
from cbir.labels.join import frame_of
from cbir.labels.table import Row, Table, read_table
from cbir.methods.contract import Box
from cbir.search import grid, marks
from cbir.search.cohort import Cohort
from cbir.store.pictures.reading import Image

_SIDES = ("left", "top", "right", "bottom")


@dataclass(frozen=True)
class OutlinedBox:
    line: int
    image: Image
    label: str
    group: str | None
    box: Box
    """In the file's own pixels."""


def read(cohort: Cohort, file: str | os.PathLike[str]) -> tuple[list[OutlinedBox], list[int]]:
    """The outlines in the table's order, and the lines that name no single image of the cohort."""
    table = read_table(file)
    if "label" not in table.columns or not ({*_SIDES} <= {*table.columns} or "mask" in table.columns):
        wanted = "a column label, and either left, top, right and bottom or else mask"
        raise InputError(f"{table.path.name}: the header on line {table.header_line} needs {wanted}")
    named = _images(cohort, table)
    outlines = [_outline(table, row, named[row.line]) for row in table.rows if row.line in named]
    if not outlines:
        raise InputError(f"No row of {table.path.name} names one of these images. Add them, or correct the paths.")
    return outlines, [row.line for row in table.rows if row.line not in named]


def _images(cohort: Cohort, table: Table) -> dict[int, Image]:
    """By line, for the rows that name exactly one."""
    candidates = TableCandidates.stored(cohort.store)
    try:
        match = keys.find(table, candidates)
    except keys.NoMatch:
        return {}
    by_id = {image.id: image for image in cohort.images.values()}
    named = {}
    for row in table.rows:
        ids = (candidates.items[n].id for n in match.found.get(row.cells[match.column], ()))
        found = [by_id[each] for each in ids if each in by_id and frame_of(table, row) in (None, by_id[each].frame)]
        if len(found) == 1:
            named[row.line] = found[0]
    return named


def _outline(table: Table, row: Row, image: Image) -> OutlinedBox:
    try:
        if not row.cells["label"]:
            raise InputError("the label is empty")
        return OutlinedBox(row.line, image, row.cells["label"], row.cells.get("group") or None, _box(table, row, image))
    except InputError as error:
        raise InputError(f"{table.path.name}: line {row.line}: {error}") from None


def _box(table: Table, row: Row, image: Image) -> Box:
    cells = [row.cells.get(side, "") for side in _SIDES]
    if row.cells.get("mask") and not any(cells):
        return grid.bounds(marks.read_mask(table.path.parent / row.cells["mask"], image.width, image.height))
    try:
        left, top, right, bottom = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        raise InputError("left, top, right and bottom must be numbers of pixels") from None
    if not (-math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf):
        raise InputError("the box is empty; right and bottom are its far edges, not its width and height")
    return left, top, right, bottom
