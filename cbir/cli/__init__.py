"""The `cbir` command: a thin shell over `Archive`. Nothing heavy is imported until a command runs."""

import gc
import io
import os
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
    standby,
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


def main() -> None:
    gc.set_threshold(50_000, 20, 20)  # Most of a command's time goes to importing libraries.
    name, on_standby = "".join(sys.argv[1:2]), standby.is_wanted()
    if name == "search":
        # One search's products are too small to pay for starting threads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if on_standby and (code := standby.run(sys.argv[1:])) is not None:
            sys.exit(code)
    elif name == "stop" and on_standby:
        standby.stop()
    try:
        run()
    finally:
        if name == "search" and on_standby and "cbir.search.engine" in sys.modules:
            standby.start()
        # This spares the interpreter a last walk over all that was imported. PyTorch's libraries would report leaks.
        if "torch" not in sys.modules:
            gc.freeze()


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a redirected stream in its old code page.
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        cbir()
    except Error as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
