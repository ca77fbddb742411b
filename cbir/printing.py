"""Values and tables as text. Users' text stays text: it cannot move the cursor or break a row."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

_MEASURED_ROWS = 200


def text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    shown = (
        "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
    )
    return shown if shown.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Its lines. The first rows set the widths, so that a long result is printed as it arrives."""
    cells = ([text(cell) for cell in row] for row in chain([columns], rows))
    head = list(islice(cells, _MEASURED_ROWS))
    widths = [max(map(len, column)) for column in zip(*head, strict=True)]
    for row in chain(head[:1], [["-" * width for width in widths]], head[1:], cells):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
