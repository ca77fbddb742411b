"""`cbir cypher`."""

import contextlib
import json
import sys
from typing import Any

import click

from cbir.cli import options
from cbir.cli.output import print_table, text


@click.command()
@click.argument("query")
@options.archive
@click.option("--param", "-p", "given", multiple=True, metavar="NAME=VALUE", help="A parameter: JSON, or else text.")
@click.option("--write", is_flag=True, help="Let the query change the graph.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Stop it after so long.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.as_json
def cypher(
    query: str,
    location: str | None,
    given: tuple[str, ...],
    write: bool,
    timeout: float | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Run a Cypher query, read-only by default. A query of - is read from standard input."""
    from cbir.export.spreadsheet import write_csv
    from cbir.store.querying.queries import plain

    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json.")
    parameters = {name: _parameter(value) for name, value in options.pairs(given, "--param width=500")}
    with options.opened(location) as archive:
        stream = archive.stream(sys.stdin.read() if query == "-" else query, parameters, write=write, timeout=timeout)
        with contextlib.closing(stream):
            rows = map(plain, stream)
            if as_json:
                sys.stdout.write("[")
                sys.stdout.writelines(f"{',' if n else ''}\n{json.dumps(row)}" for n, row in enumerate(rows))
                sys.stdout.write("\n]\n")
            elif as_csv:
                write_csv(sys.stdout, stream.columns, (list(row.values()) for row in rows))
            elif stream.columns:
                print_table(stream.columns, (list(row.values()) for row in rows))
            else:
                list(rows)
        for hint in stream.hints:
            click.echo(f"Warning: {text(hint)}", err=True)


def _parameter(typed: str) -> Any:
    """An id such as 1234567890123e45 is valid JSON for a number, but is meant as text."""
    try:
        value = json.loads(typed, parse_constant=str)
    except ValueError:
        return typed
    looks_like_id = len(typed) == 16 and typed.isalnum()
    return typed if looks_like_id and isinstance(value, int | float) else value


COMMANDS = [cypher]
