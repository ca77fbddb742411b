"""Printing results."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from cbir.printing import table, text


def jsonable(value: Any) -> Any:
    """Results by their Python names."""
    from cbir.store.querying.queries import plain

    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    return [jsonable(item) for item in value] if type(value) is tuple or isinstance(value, list) else plain(value)


def print_json(value: Any) -> None:
    click.echo(json.dumps(jsonable(value), indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for line in table(columns, rows):
        click.echo(line)


def print_some(lines: Sequence[str], most: int = 20) -> None:
    for line in lines[:most]:
        click.echo(f"  {text(line)}")
    if len(lines) > most:
        click.echo(f"  ... and {len(lines) - most:,} more, which --json lists")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
