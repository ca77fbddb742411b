"""What a table's cells hold, as people and spreadsheets write them: numbers, or one finding or several."""

import re
from collections.abc import Sequence

from cbir.labels.table import Row
from cbir.store.querying import filters
from cbir.store.querying.numerals import number

Numbers = dict[str, int | float]

MISSING = re.compile(r"#(div/0!|value!|ref!|num!|name\?|null!)|#?n/?a|n\.a\.|nan|null|[-\u2013\u2014.?]", re.IGNORECASE)
_QUOTED = r"""\s*(?:'([^']*)'|"([^"]*)")\s*"""
_LIST = re.compile(rf"\[{_QUOTED}(,{_QUOTED})*\]")


class Doubtful(Exception):
    """The column looks like numbers, but taking it so could change what it says. No message quotes a cell."""


def numbers(rows: Sequence[Row], name: str, delimiter: str) -> Numbers | None:
    """The number in each cell but those such as `n/a`, or None for a column of text."""
    lines = {row.cells[name]: row.line for row in reversed(rows) if row.cells[name]}
    lines = {cell: line for cell, line in reversed(lines.items()) if not MISSING.fullmatch(cell)}
    points, commas = ({cell: value for cell in lines if (value := number(cell, mark)) is not None} for mark in ".,")
    read = max(points, commas, key=len)
    if not read or 2 * len(read) < len(lines):
        return None
    if odd := [line for cell, line in lines.items() if cell not in read]:
        raise Doubtful(f"line {min(odd)} holds no number like the others; empty or correct that cell")
    if len(points) == len(commas):
        # Semicolons part the cells where a point may part the thousands.
        either = (cell for cell in lines if points[cell] != commas[cell] and ("," in cell or delimiter == ";"))
        if cell := next(either, None):
            raise Doubtful(f"line {lines[cell]} may hold decimals or thousands; save it with no thousands separator")
    kind = float if any(isinstance(value, float) for value in read.values()) else int
    return {cell: kind(value) for cell, value in read.items()}


def findings(cell: str) -> list[str]:
    """The different values in a cell, sorted: `Cardiomegaly|Effusion`, or a list such as `['a', 'b']`."""
    cell = re.sub("[\u00a0\u202f]", " ", cell)  # A no-break space looks like any other, so it makes no other label.
    return filters.findings("|".join(map("".join, re.findall(_QUOTED, cell))) if _LIST.fullmatch(cell) else cell)
