"""`cbir upgrade`."""

import click

from cbir.cli import options
from cbir.cli.output import counted, print_json


@click.command()
@options.archive
@options.as_json
def upgrade(location: str | None, as_json: bool) -> None:
    """Bring an archive that an earlier version wrote up to date. It can be stopped, and run again."""
    import cbir

    done = cbir.upgrade(location)
    if as_json:
        print_json(done)
        return
    click.echo(f"The archive is up to date. Read {counted(done.from_originals, 'image')} again.")
    if done.provisional:
        click.echo(
            f"The files of {counted(done.provisional, 'image')} could not be read. They can be searched, and "
            "`cbir add` makes them exact when it finds those files."
        )


COMMANDS = [upgrade]
