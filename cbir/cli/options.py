"""The options that several commands share."""

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from cbir import Archive, Settings

archive = click.option(
    "--archive",
    "-a",
    "location",
    envvar="CBIR_ARCHIVE",
    show_envvar=True,
    metavar="FOLDER|URI",
    help="The archive. By default, one in your data directory.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def opened(location: str | None, settings: "Settings | None" = None, create: bool = False) -> "Archive":
    """Unless `create`, a mistyped folder is an error and not a new, empty archive."""
    import cbir
    from cbir.database.location import locate

    if not isinstance(found := locate(location), str):
        if create and not found.exists():
            from cbir import compiling

            with compiling.meanwhile():
                return cbir.open(location, settings)
        found.require()
    return cbir.open(location, settings)


def has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def pairs(given: Iterable[str], example: str) -> list[tuple[str, str]]:
    split = [text.partition("=") for text in given]
    if any(not key.strip() or not sign for key, sign, _ in split):
        raise click.BadParameter(f"write it as {example}")
    return [(key.strip(), value) for key, _, value in split]


def _where(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    where: dict[str, Any] = {}
    for key, text in pairs(given, "modality=CT, modality=DX,CR or width=500..2000"):
        wanted = _range(text) or list(dict.fromkeys([text, *map(str.strip, text.split(","))]))
        if key in where and not (isinstance(wanted, list) and isinstance(where[key], list)):
            raise click.BadParameter(f"give {key} one range, or only values")
        where[key] = [*where[key], *wanted] if key in where else wanted
    return where


def _range(text: str) -> dict[str, float] | None:
    ends = dict(zip(("min", "max"), text.split("..", 1), strict=False))
    with contextlib.suppress(ValueError):
        if len(ends) == 2:
            return {name: float(end) for name, end in ends.items() if end.strip()}
    return None


where = click.option(
    "--where",
    multiple=True,
    callback=_where,
    metavar="KEY=VALUE",
    help="Only images with this value, one of a list (DX,CR) or in a range (10..40). Repeat it for more keys.",
)


class Numbers(click.ParamType):
    """So many numbers, between commas or spaces."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        with contextlib.suppress(ValueError):
            numbers = tuple(map(float, value.strip("()[] ").replace(",", " ").split()))
            if len(numbers) == len(self.name.split(",")):
                return numbers
        self.fail(f"write it as {self.name}, in numbers")
