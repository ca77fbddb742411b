"""`cbir label`, and what `cbir add` shares with it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from cbir.cli import options
from cbir.cli.output import counted, print_json, print_some, text

if TYPE_CHECKING:
    from cbir.labels.attaching import LabelReport

_OPTIONS = [
    click.option(
        "--on",
        metavar="KEY",
        help="Join the table on path, name, folder, id, patient, accession, study, series, instance or any key.",
    ),
    click.option("--column", metavar="COLUMN", help="The column that holds the key, if two could."),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Store this column though it looks personal."),
    click.option("--patient", metavar="COLUMN", help='The column that says who the patient is, or "" for none.'),
    click.option("--delimiter", metavar="CHARACTER", help="What parts the table's cells: ';', tab, space ..."),
    click.option("--sheet", metavar="NAME", help="The sheet of an .xlsx file, if not its first."),
    click.option("--folders", metavar="LEVELS", help="Take folder names for labels: split/label, or '**/label'."),
]


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("table", required=False)
@options.archive
@table_options
@options.as_json
def label(table: str | None, location: str | None, as_json: bool, **how: Any) -> None:
    """Attach the labels, patients and other columns of a CSV or .xlsx table."""
    with options.opened(location) as archive:
        (print_json if as_json else print_labels)(archive.label(table, **how))


def print_labels(report: "LabelReport") -> None:
    click.echo(f"Labelled {counted(report.labelled, 'image')}, joining on the column {text(report.joined_on)}.")
    if report.changed:
        click.echo(f"Changed {counted(report.changed, 'value')} that images had already.")
    if report.patient_column not in (None, "group"):
        click.echo(f"Patients are named by the column {text(report.patient_column)}, and stored as pseudonyms.")
    for note in report.notes:
        click.echo(text(note))
    for heading, lines in {
        "Rows that match no image:": [f"line {line}" for line in report.unmatched],
        "Ambiguous rows, not applied:": [f"line {line}: {reason}" for line, reason in report.ambiguous.items()],
        "Columns left out:": [f"{name}: {reason}" for name, reason in report.left_out.items()],
        "Columns kept as text:": [f"{name}: {reason}" for name, reason in report.kept_as_text.items()],
    }.items():
        if lines:
            click.echo(heading)
            print_some(lines)


COMMANDS = [label]
