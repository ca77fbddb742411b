"""Printing results. Users' text stays text: it cannot move the cursor or break a row."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import click

_MEASURED_ROWS = 200


def jsonable(value: Any) -> Any:
    """Results by their Python names."""
    from cbir.store.queries import plain

    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    return [jsonable(item) for item in value] if type(value) is tuple or isinstance(value, list) else plain(value)


def print_json(value: Any) -> None:
    click.echo(json.dumps(jsonable(value), indent=2))


def text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    shown = (
        "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
    )
    return shown if shown.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The first rows set the widths, so that a long result is printed as it arrives."""
    cells = ([text(cell) for cell in row] for row in chain([columns], rows))
    head = list(islice(cells, _MEASURED_ROWS))
    widths = [max(map(len, column)) for column in zip(*head, strict=True)]
    for row in chain(head[:1], [["-" * width for width in widths]], head[1:], cells):
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_some(lines: Sequence[str], most: int = 20) -> None:
    for line in lines[:most]:
        click.echo(f"  {text(line)}")
    if len(lines) > most:
        click.echo(f"  ... and {len(lines) - most:,} more, which --json lists")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
