"""`cbir add`."""

import contextlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from cbir.cli import labelling, options
from cbir.cli.output import counted, print_json, print_some, size
from cbir.errors import Error, InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cbir import Settings
    from cbir.ingest.estimate import Cost
    from cbir.ingest.report import Report
    from cbir.ingest.walk import Skipped

_CHOOSING = ("where", "exclude", "slices")


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, readable=False))
@options.archive
@click.option("--labels", metavar="TABLE", help="A CSV or .xlsx table of labels to attach.")
@labelling.table_options
@options.where
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out files and folders that match.")
@click.option("--slices", type=int, metavar="N", help="Take only N evenly spaced images of each series or loop.")
@click.option("--dry-run", is_flag=True, help="Read headers only, and say what it would take.")
@click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="A setting of a new archive: clusters=6.")
@click.option("--deep", is_flag=True, help="Join a deep model to the default search, in a new or existing archive.")
@click.option("--deep-model", metavar="NAME|FOLDER", help="That model, if not facebook/dinov2-small.")
@click.option("--scheduler", metavar="ADDRESS", help="Analyse the images on this Dask cluster.")
@options.as_json
def add(
    sources: tuple[str, ...],
    location: str | None,
    labels: str | None,
    dry_run: bool,
    changes: tuple[str, ...],
    deep: bool,
    deep_model: str | None,
    scheduler: str | None,
    as_json: bool,
    **choice: Any,
) -> None:
    """Add the images in files and folders."""
    import cbir

    settings = _settings(changes)
    if dry_run:
        (print_json if as_json else _print_estimate)(
            cbir.estimate(sources, settings, **{key: choice[key] for key in _CHOOSING})
        )
        return
    with cluster(scheduler) as executor, options.opened(location, settings, create=True) as archive:
        if deep or deep_model:
            archive.use_deep(*filter(None, [deep_model]))
        try:
            report = archive.add(sources, labels, executor=executor, **choice)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. What was added is kept: run the same command to go on.", err=True)
            raise SystemExit(130) from None
    (print_json if as_json else print_report)(report)


def _settings(changes: tuple[str, ...]) -> "Settings | None":
    from cbir import Settings

    values: dict[str, Any] = {}
    for name, value in options.pairs(changes, "--set clusters=6 or --set ct_window=40,400"):
        name = name.replace("-", "_")
        if name not in Settings.__dataclass_fields__:
            raise InputError(f"There is no setting {name!r}. There are: {', '.join(Settings.__dataclass_fields__)}.")
        values[name] = value
        with contextlib.suppress(ValueError):
            values[name] = json.loads(f"[{value}]" if name == "ct_window" else value)
    return Settings(**values) if values else None


@contextlib.contextmanager
def cluster(scheduler: str | None) -> Iterator["Executor | None"]:
    if not scheduler:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise Error('--scheduler needs the dask extra: pip install ".[dask]" in the project\'s folder.') from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise Error(f"No Dask scheduler answers at {scheduler}. Give its address as tcp://host:8786.") from None
    with client:
        if not client.nthreads():
            click.echo("Waiting for a worker to join the cluster.", err=True)
        yield client.get_executor(pure=False)


def print_report(report: "Report") -> None:
    others = {"already there": report.unchanged, "moved": report.moved, "not chosen": report.left_out}
    notes = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    click.echo(f"Added {counted(report.added, 'image')}{notes}.")
    if report.volumes:
        click.echo(f"Sorted slices into {counted(report.volumes, 'volume')}.")
    if report.refreshed:
        click.echo(f"Analysed {counted(report.refreshed, 'stored image')} again.")
    if report.replaced:
        click.echo(f"Kept {counted(len(report.replaced), 'image')} that left a path which now holds another picture:")
        print_some([f"{each.id}  {each.path}" for each in report.replaced])
        click.echo("`--where left_path=true` chooses such images, and `cbir remove --left` removes them.")
    _print_skipped(report.skipped, "Skipped")
    if report.labels:
        labelling.print_labels(report.labels)


def _print_estimate(estimate: "Cost") -> None:
    kinds = ", ".join(f"{count:,} {modality}" for modality, count in estimate.modalities.items())
    click.echo(f"Would add {counted(estimate.images, 'image')} from {counted(estimate.files, 'file')}.")
    if estimate.volumes:
        click.echo(f"Their slices make {counted(estimate.volumes, 'volume')}.")
    click.echo(f"By modality: {kinds or 'none'}. Not chosen: {estimate.left_out:,}.")
    time = f"{estimate.seconds / 60:,.0f} minutes" if estimate.seconds > 120 else f"{estimate.seconds:.0f} seconds"
    click.echo(f"About {time} and {size(estimate.disk_bytes)}, if none is in the archive yet.")
    _print_skipped(estimate.skipped, "Would skip")


def _print_skipped(skipped: "list[Skipped]", verb: str) -> None:
    if skipped:
        click.echo(f"{verb} {counted(len(skipped), 'file')}:")
        print_some([f"{each.path}: {each.reason}" for each in skipped])


COMMANDS = [add]
