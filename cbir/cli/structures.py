"""`cbir annotate`, `segment` and `structures`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli import options
from cbir.cli.output import counted, print_json, print_some, print_table, text
from cbir.errors import InputError

if TYPE_CHECKING:
    from cbir import Archive, Structure

_SHOWN = ("id", "name", "source", "confidence", "area_mm2", "perimeter_mm", "volume_ml", "pixels", "mean", "path")


@click.command()
@click.argument("target")
@click.argument("masks", nargs=-1, metavar="[NAME=FILE... | FILE | FOLDER]")
@options.archive
@click.option(
    "--name",
    "--names",
    "names",
    multiple=True,
    metavar="VALUE=NAME|NAME|TABLE",
    help="Name a label map's value (repeat it for more), or all of a mask; or give a table of value and name.",
)
@click.option("--absent", multiple=True, metavar="NAME", help="Declare that this structure is not there.")
@click.option("--frame", type=int, help="The masks are of this slice, and are carried through its volume.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace outlines that were drawn before.")
@options.as_json
def annotate(
    target: str,
    masks: tuple[str, ...],
    location: str | None,
    names: tuple[str, ...],
    absent: tuple[str, ...],
    as_json: bool,
    **how: Any,
) -> None:
    """Store drawn outlines, as examples for `cbir segment`.

    \b
    cbir annotate 017.png lung=017_lung.png heart=017_heart.png
    cbir annotate ct.nii.gz ct_seg.nii.gz --name 1=liver --name 2=spleen
    cbir annotate masks/ --name lung
    cbir annotate regions.csv
    """
    with options.opened(location) as archive:
        report = archive.annotate(target, _masks(masks, absent), names=_names(names), **how)
    if as_json:
        print_json(report)
        return
    others = {"declared absent": report.absent, "already there": report.unchanged, "replaced": len(report.replaced)}
    click.echo(f"Stored {counted(report.added, 'outline')}{_asides(others)}.")
    if report.unmatched:
        click.echo(f"{counted(len(report.unmatched), 'name')} matched no stored image:")
        print_some(report.unmatched)


def _masks(given: tuple[str, ...], absent: tuple[str, ...]) -> Any:
    if len(given) == 1 and not absent and ("=" not in given[0] or Path(given[0]).exists()):
        return given[0]
    masks: dict[str, Any] = {}
    for name, file in options.pairs(given, "NAME=FILE, or give one label map alone"):
        masks[name] = [*masks[name], file] if name in masks else [file]
    if both := set(masks) & set(absent):
        raise click.BadParameter(f"{text(both.pop())} has a mask, and is also declared absent")
    return masks | dict.fromkeys(absent) or None


def _names(given: tuple[str, ...]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    listed = [part for each in given for part in (each.split(",") if each.count("=") > 1 else [each])]
    return dict(options.pairs(listed, "1=liver")) or None


def _asides(counts: dict[str, int]) -> str:
    said = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    return f" ({said})" if said else ""


@click.command()
@click.argument("names", nargs=-1)
@options.archive
@options.where
@click.option("--scheduler", metavar="ADDRESS", help="Outline the images on this Dask cluster.")
@options.as_json
def segment(
    names: tuple[str, ...], location: str | None, where: dict[str, Any], scheduler: str | None, as_json: bool
) -> None:
    """Find the outlined structures, or those with these NAMES, in every other image."""
    from cbir.cli.adding import cluster

    with cluster(scheduler) as executor, options.opened(location) as archive:
        try:
            report = archive.segment(names or None, where, executor=executor)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. What was found is kept: run the same command to go on.", err=True)
            raise SystemExit(130) from None
    if as_json:
        print_json(report)
        return
    others = {"not there": report.absent, "unchanged": report.unchanged}
    click.echo(f"Found {counted(report.found, 'outline')}{_asides(others)}.")
    print_some([f"{name}: {count:,}" for name, count in report.names.items()])
    if report.found:
        click.echo("They are model-labelled. `cbir structures --order confidence` lists the least sure first.")
    if report.failed:
        click.echo(f"{counted(len(report.failed), 'image')} could not be outlined. Run it again to try them again:")
        print_some(report.failed)


@click.command()
@click.argument("names", nargs=-1)
@options.archive
@options.where
@click.option("--of", metavar="PATH|ID", help="Only those of this image or volume.")
@click.option("--absent", is_flag=True, help="List what is known not to be there, and what was rejected.")
@click.option("--order", metavar="KEY", help="Sort by a measure or by confidence; -KEY puts the largest first.")
@click.option("--limit", type=click.IntRange(0), help="At most so many.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every measure as CSV, with the files' paths.")
@options.as_json
@click.option("--export", "target", metavar="FILE|FOLDER", help="Write their outlines, or their measures to NAME.csv.")
@click.option(
    "--format",
    type=click.Choice(["masks", "nifti", "png", "coco", "seg", "csv"]),
    help="By default PNG for pictures and NIfTI for volumes. A DICOM SEG repeats its source's patient header.",
)
@click.option("--paths", is_flag=True, help="Name exported outlines after their files, which often hold names.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace files of the same names.")
@click.option("--accept", multiple=True, metavar="ID", help="Make this found outline an example.")
@click.option("--reject", multiple=True, metavar="ID", help="Take this found outline out, for good.")
@click.option("--delete", multiple=True, metavar="ID", help="Forget this outline, absence or rejection.")
@click.option("--code", help="Give the NAME this SNOMED CT code or term.")
@click.option("--part-of", multiple=True, metavar="WHOLE", help="Make the NAMES part of this one.")
def structures(
    names: tuple[str, ...],
    location: str | None,
    as_csv: bool,
    as_json: bool,
    target: str | None,
    code: str | None,
    part_of: tuple[str, ...],
    **given: Any,
) -> None:
    """List structures with their measures, export them, or judge them. "heart" among the NAMES finds its parts."""
    verdicts = {verb: given.pop(verb) for verb in ("accept", "reject", "delete")}
    export = {key: given.pop(key) for key in ("format", "paths", "overwrite")}
    if sum(map(bool, (target, any(verdicts.values()), code is not None or part_of))) > 1:
        raise click.UsageError("Export, judge or define: one at a time.")
    if any(export.values()) and not target:
        raise click.UsageError("--format, --paths and --overwrite go with --export.")
    with options.opened(location) as archive:
        if any(verdicts.values()):
            _judge(archive, as_json, **verdicts)
        elif code is not None or part_of:
            _define(archive, names, code, part_of, as_json)
        elif target:
            _export(archive, _listed(archive, names, given), target, as_json, **export)
        else:
            _print(_listed(archive, names, given), as_csv, as_json)


def _listed(archive: "Archive", names: tuple[str, ...], choice: dict[str, Any]) -> list["Structure"]:
    known = {word for concept in archive.concepts() for word in (concept.name, concept.code)}
    if known and (unknown := next((name for name in names if name not in known), None)):
        others = ", ".join(concept.name for concept in archive.concepts())
        raise InputError(f"No structure is called {unknown!r}. The known names are: {text(others)}.")
    return archive.structures(names or None, **choice)


def _print(listed: list["Structure"], as_csv: bool, as_json: bool) -> None:
    rows = [each.to_dict() for each in listed]
    if as_json:
        print_json(rows)
    elif as_csv:
        from cbir.export.spreadsheet import write_csv

        columns = list(dict.fromkeys(key for row in rows for key in row)) or list(_SHOWN)
        write_csv(sys.stdout, columns, ([row.get(key) for key in columns] for row in rows))
    else:
        if rows:
            columns = [key for key in _SHOWN if any(row[key] is not None for row in rows)]
            print_table(columns, ([row[key] for key in columns] for row in rows))
        made = sum(each.model_labelled for each in listed)
        click.echo(f"{counted(len(rows), 'structure')}{_asides({'model-labelled': made})}.")


def _export(archive: "Archive", listed: list["Structure"], target: str, as_json: bool, **how: Any) -> None:
    written = archive.export_structures(target, listed, **how)
    if as_json:
        print_json({"target": target, "structures": written})
    else:
        click.echo(f"Wrote {counted(written, 'structure')} to {text(target)}.")
    if how["format"] == "seg":
        click.echo("Each DICOM SEG repeats its source's patient header, such as the name and birth date.", err=True)


def _judge(archive: "Archive", as_json: bool, **verdicts: tuple[str, ...]) -> None:
    """Every id is looked up first, so that a mistyped one changes nothing."""
    chosen = {verb: list(map(archive.structure, ids)) for verb, ids in verdicts.items()}
    acts = {"accept": archive.accept, "reject": archive.reject, "delete": archive.delete_structure}
    for verb, listed in chosen.items():
        for each in listed:
            acts[verb](each)
    counts = {f"{verb.removesuffix('e')}ed": len(listed) for verb, listed in chosen.items() if listed}
    said = ", ".join(f"{words} {counted(count, 'outline')}" for words, count in counts.items())
    print_json(counts) if as_json else click.echo(f"{said.capitalize()}.")


def _define(
    archive: "Archive", names: tuple[str, ...], code: str | None, wholes: tuple[str, ...], as_json: bool
) -> None:
    if not names or (code and len(names) > 1):
        raise click.UsageError("Give the NAMES that are parts, or the one NAME that has the code.")
    defined = [archive.define(name, code=code, part_of=wholes or None) for name in names]
    rows = ([each.name, each.scheme, each.code, ", ".join(each.part_of)] for each in defined)
    print_json(defined) if as_json else print_table(["name", "scheme", "code", "part of"], rows)


COMMANDS = [annotate, segment, structures]
