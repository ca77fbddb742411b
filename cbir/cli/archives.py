"""Looking after an archive: `cbir status`, `stop`, `remove`, `backup` and `restore`."""

import sys

import click

from cbir.cli import options
from cbir.cli.output import counted, print_json, text

_overwrite = click.option("--overwrite", "--force", is_flag=True, help="Replace what is there.")


@click.command()
@options.archive
@options.as_json
def status(location: str | None, as_json: bool) -> None:
    """Say what the archive holds, and how to connect to it."""
    with options.opened(location) as archive:
        state = archive.status()
    if as_json:
        print_json(state)
        return
    links = {"none": "none; `cbir link` makes them", "stale": "out of date; run `cbir link`", "current": "up to date"}
    for name, value in {
        "Archive": state["folder"] or state["uri"],
        "Holds": ", ".join(
            f"{state[kind]:,} {kind}"
            for kind in ("images", "volumes", "regions", "structures", "patients", "studies", "series")
        ),
        "Settings": ", ".join(f"{name}={value}" for name, value in state["settings"].items() if value is not None),
        "SIMILAR": links[state["links"]],
        "Bolt": f"{state['uri']}, user {state['username']}",
        "Password": f"in {state['password_file']}" if state["password_file"] else "in NEO4J_PASSWORD",
        "Key": state["key_file"],
    }.items():
        click.echo(f"{name:10}{text(value)}")


@click.command()
@options.archive
@options.as_json
def stop(location: str | None, as_json: bool) -> None:
    """Stop the archive's server. The next command starts it again."""
    import cbir

    stopped = cbir.stop(location)
    print_json({"stopped": stopped}) if as_json else click.echo("Stopped." if stopped else "It was not running.")


@click.command()
@click.argument("ids", nargs=-1, metavar="[IMAGE_ID]...")
@options.archive
@click.option("--path", help="The images of this file, or of all files below this folder.")
@click.option("--patient", help="The images of this patient, by id or pseudonym.")
@click.option("--left", is_flag=True, help="Only the images whose path now holds another picture.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
@options.as_json
def remove(
    ids: tuple[str, ...],
    location: str | None,
    path: str | None,
    patient: str | None,
    left: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Remove images from the archive. Your own files are not touched."""
    with options.opened(location) as archive:
        matched, removed = archive.remove(ids, path=path, patient=patient, left=left, dry_run=True), 0
        click.echo(f"This takes {counted(matched, 'image')} out of the archive.", err=as_json)
        if matched and not dry_run:
            if not yes:
                try:
                    click.confirm("Go on?", abort=True, err=True)
                except click.Abort:
                    raise click.ClickException(
                        "Nothing was removed." + ("" if sys.stdin.isatty() else " Pass --yes.")
                    ) from None
            removed = archive.remove(ids, path=path, patient=patient, left=left)
    print_json({"matched": matched, "removed": removed}) if as_json else click.echo(f"Removed {removed:,}.")


@click.command()
@click.argument("file")
@options.archive
@_overwrite
@options.as_json
def backup(file: str, location: str | None, overwrite: bool, as_json: bool) -> None:
    """Write the archive, with its key, to one file."""
    import cbir

    cbir.backup(location, file, overwrite=overwrite)
    print_json({"file": file}) if as_json else click.echo(
        f"Wrote {file}. It holds the key to the pseudonyms: guard it."
    )


@click.command()
@click.argument("file")
@options.archive
@_overwrite
@options.as_json
def restore(file: str, location: str | None, overwrite: bool, as_json: bool) -> None:
    """Make an archive from a backup."""
    import cbir

    cbir.restore(file, location, overwrite=overwrite)
    print_json({"file": file}) if as_json else click.echo(f"Restored {file}.")


COMMANDS = [status, stop, remove, backup, restore]
