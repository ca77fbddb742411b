"""`cbir evaluate`, `duplicates`, `audit`, `export`, `link` and `browser`."""

from pathlib import Path
from typing import Any

import click

from cbir.cli import options
from cbir.cli.output import counted, jsonable, print_json, print_table, text
from cbir.errors import InputError
from cbir.methods import registry


@click.command()
@options.archive
@click.option("--regions", metavar="TABLE", help="Score search by box on the outlines in this table instead.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(registry.names()),
    help="Score only this method. Repeat it for more.",
)
@click.option("-k", "--k", type=int, default=10, show_default=True, help="How many results count.")
@click.option("--queries", type=int, help="The most queries.  [default: 1000, 200 volumes, or 100 with --regions]")
@options.where
@click.option(
    "--structures/--no-structures",
    default=None,
    help="Only, or not, the Dice to expect of `cbir segment`, found by leaving out each drawn outline.",
)
@click.option("--save", metavar="FILE", help="Draw the precision curves, as PNG, PDF or SVG.")
@options.as_json
def evaluate(location: str | None, save: str | None, structures: bool | None, as_json: bool, **how: Any) -> None:
    """Score search on the archive's labels and list those that look wrong, and score outlining on your outlines."""
    about_search = save or any(how[key] for key in how if key != "k")
    with options.opened(location) as archive:
        drawn = structures is None and not about_search and archive.structures(where={"source": "drawn"}, limit=1)
        outlining = archive.evaluate_structures() if structures or drawn else None
        try:
            evaluation = archive.evaluate(**how) if about_search or not structures else None
        except InputError:
            if not drawn:
                raise
            evaluation = None  # An archive may have outlines, and too few labels.
    if as_json:
        print_json((jsonable(evaluation) or {}) | ({"structures": outlining} if outlining else {}))
    else:
        click.echo("\n\n".join(str(each) for each in (evaluation, outlining) if each is not None))
    if save and evaluation is not None:
        evaluation.save(save)


@click.command()
@options.archive
@click.option(
    "--across", metavar="COLUMN", help="Only copies that differ in this column, such as leaks between splits."
)
@options.where
@options.as_json
def duplicates(location: str | None, across: str | None, where: dict[str, Any], as_json: bool) -> None:
    """Group exact and near copies: turned, inverted, cropped and tilted ones too."""
    from cbir.audit.duplicates import gathered

    with options.opened(location) as archive:
        groups = archive.duplicates(across, where=where)
    if as_json:
        print_json(groups)
        return
    frames = {image.id: image.frame for group in groups for image in group.images}
    if found := gathered(groups, across):
        rows = (
            [
                number,
                "exact" if each.exact else "near",
                name,
                *([value] if across else []),
                frames.get(name, "all"),
                path,
            ]
            for number, each in enumerate(found, 1)
            for name, value, path in zip(each.ids, each.values, each.paths, strict=True)
        )
        print_table(["copy", "kind", "id", *([across] if across else []), "frame", "path"], rows)
    whole = sum(each.volumes for each in found)
    notes = (f" across {text(across)}" if across else "") + (f", {whole:,} of them of whole volumes" if whole else "")
    click.echo(f"{counted(len(found), 'group')} of copies{notes}.")


@click.command()
@click.argument("report", required=False)
@options.archive
@click.option("--save", "--output", "-o", metavar="FILE", help="The same as REPORT.")
@click.option("--across", metavar="KEY", help="The key whose values are splits.  [default: split, set, fold ...]")
@options.where
@click.option("--paths", is_flag=True, help="Also write the files' paths into the report. They often hold names.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace a file that is no earlier report.")
@click.option(
    "--accept",
    type=click.FloatRange(0, 1),
    metavar="CONFIDENCE",
    help="Store the suggested labels of at least this confidence, marked as model-labelled.",
)
@options.as_json
def audit(
    report: str | None,
    location: str | None,
    save: str | None,
    paths: bool,
    overwrite: bool,
    accept: float | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Find copies, leaks, outliers and wrong labels, and write an HTML REPORT (audit.html) with a map."""
    from cbir.audit.report import check

    report = report or save or (None if as_json else "audit.html")
    with options.opened(location) as archive:
        if report:
            check(report, overwrite)
        found = archive.audit(**how)
        print_json(found) if as_json else click.echo(f"{found}\n")
        if report:
            found.save(report, paths=paths, overwrite=overwrite)
            click.echo(f"Wrote {text(report)}.", err=as_json)
        if accept is not None:
            count = archive.accept_findings([each for each in found.suggestions if each.confidence >= accept])
            click.echo(f"Stored {counted(count, 'suggested label')}, marked as model-labelled.", err=as_json)


@click.command()
@click.argument("target")
@options.archive
@click.option(
    "--format",
    type=click.Choice(["graphml", "csv", "masks"]),
    help="By default graphml for NAME.graphml, the table of images for NAME.csv, and all tables for a folder.",
)
@options.where
@click.option("--paths", is_flag=True, help="Also write the files' paths, which often hold names.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace files of the same names.")
@options.as_json
def export(target: str, location: str | None, as_json: bool, **how: Any) -> None:
    """Write images and regions as GraphML, CSV or masks."""
    with options.opened(location) as archive:
        images = archive.export(target, **how)
    if as_json:
        print_json({"target": target, "images": images})
    else:
        click.echo(f"Wrote {counted(images, 'image')} to {text(target)}.")


@click.command()
@options.archive
@click.option("-k", "--k", type=int, default=10, show_default=True, help="How many neighbours for each image.")
@click.option("--other-patients", is_flag=True, help="Leave out an image's own patient, series and group.")
@options.as_json
def link(location: str | None, k: int, other_patients: bool, as_json: bool) -> None:
    """Store each image's nearest neighbours as SIMILAR relationships."""
    with options.opened(location) as archive:
        links = archive.link(k, other_patients=other_patients)
    print_json({"links": links}) if as_json else click.echo(f"Stored {counted(links, 'SIMILAR relationship')}.")


@click.command()
@options.archive
@click.option("--open/--no-open", "launch", default=True, help="Whether to open it, or only to say how.")
@options.as_json
def browser(location: str | None, launch: bool, as_json: bool) -> None:
    """Open the Neo4j Browser on the archive, logged in, with the cookbook as its guide."""
    import webbrowser

    from cbir.store.querying import guide
    from cbir.store.querying.browser import entrance

    with options.opened(location) as archive:
        address, folder = archive.address, archive.folder
        way_in = {"url": address.browser, "uri": address.uri, "username": address.username}
        if folder:
            page = entrance(folder, address).as_uri()
            way_in |= {"page": page, "password_file": str(folder / "password")}
            opened = launch and not as_json and options.has_screen() and webbrowser.open(page)
            advice = (
                f"{'Opened' if opened else 'Open'} {page}\n"
                f"If your browser cannot read that file, go to {address.browser}\n"
                f"and log in to {address.uri} as {address.username} with the password in {way_in['password_file']}"
            )
        else:
            way_in |= {"style": guide.style(), "cookbook": str(Path(guide.__file__).with_name("cookbook.toml"))}
            advice = (
                f"{address.uri} is an outside server. Open its own Browser (usually on port 7474, or in Aura's console)"
                f" and log in as {address.username}.\nThe cookbook's queries are in {way_in['cookbook']}\n"
                f"For our colours, run this there:\n\n:style {' '.join(guide.style().split())}"
            )
    print_json(way_in) if as_json else click.echo(advice)


COMMANDS = [evaluate, duplicates, audit, export, link, browser]
