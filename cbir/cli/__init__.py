"""The `cbir` command: a thin shell over `Archive`. Nothing heavy is imported until a command runs."""

import os
import sys

import click

from cbir.cli import adding, curating, demo, graph, keeping, searching, serving
from cbir.errors import Error

cbir = click.Group(
    "cbir",
    [command for module in (demo, adding, searching, serving, graph, curating, keeping) for command in module.COMMANDS],
    help="Search medical images by what they show. Start with `cbir demo`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
click.version_option(package_name="hrag-cbir")(cbir)


def main() -> None:
    # Starting a pool of BLAS threads takes longer than any of one search's small products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        cbir()
    except Error as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
