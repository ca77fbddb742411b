"""All commands, as one group."""

import io
import sys

import click

from cbir.cli import (
    adding,
    archives,
    curating,
    demo,
    graph,
    labelling,
    searching,
    serving,
    structures,
    upgrading,
)
from cbir.errors import Error
from cbir.version import __version__

_MODULES = demo, adding, labelling, searching, structures, serving, graph, curating, archives, upgrading

cbir = click.Group(
    "cbir",
    [command for module in _MODULES for command in module.COMMANDS],
    help="Search medical images by what they show. Start with `cbir demo`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
click.version_option(__version__)(cbir)


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a redirected stream in its old code page.
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        cbir()
    except Error as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
