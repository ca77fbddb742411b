"""`cbir search` and `cbir show`."""

import itertools
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir import ids
from cbir.cli import examples, options
from cbir.cli.output import jsonable, print_json, print_table
from cbir.errors import InputError
from cbir.methods import registry

if TYPE_CHECKING:
    from cbir import Hit, Hits

_PART_COLUMNS = ("share", "name", "query_slice", "slice", "query_box", "box", "query_region", "region", "reason")


@click.command(cls=examples.OrderedCommand)
@click.argument("examples", nargs=-1, metavar="IMAGE...")
@options.archive
@click.option("-k", "--k", type=int, default=10, show_default=True, help="How many results.")
@click.option("--method", type=click.Choice(registry.names()), help="Another method than the best available.")
@click.option("--coupling", type=click.Choice(registry.OPTIONS["coupling"]), help="Which specimens of patterns meet.")
@click.option("--frame", type=int, multiple=True, help="One frame of a file, or slice of a volume, from 0.")
@click.option("--box", type=options.Numbers("LEFT,TOP,RIGHT,BOTTOM"), multiple=True, help="Find what is in this box.")
@click.option("--point", type=options.Numbers("X,Y"), multiple=True, help="Find the structure at this pixel.")
@click.option("--mask", metavar="FILE", multiple=True, help="Find the structure where this picture is not zero.")
@click.option("--region", metavar="ID", multiple=True, help="Find the structure that is this stored region.")
@click.option("--unlike", multiple=True, metavar="IMAGE", help="A counter-example. Repeat it for more.")
@options.where
@click.option("--within", metavar="CYPHER", help="Rank only the images, volumes or regions that this query returns.")
@click.option("--other-patients", is_flag=True, help="Leave out the query's patient and group.")
@click.option("--per-series", type=int, default=1, show_default=True, help="Results from one series; 0 for no limit.")
@click.option("--min-confidence", type=float, default=0.0, help="Leave out results that are less sure; try 0.5.")
@click.option("--min-score", type=float, default=0.0, help="Leave out results that score less.")
@click.option("--explain", is_flag=True, help="Also list the parts that matched.")
@click.option("--save", metavar="FILE", help="Draw the query and the results, as PNG, PDF or SVG.")
@click.option("--paths", is_flag=True, help="Caption that picture with file names, not ids.")
@options.as_json
@click.pass_context
def search(
    context: click.Context,
    /,
    location: str | None,
    explain: bool,
    save: str | None,
    paths: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Find images or volumes like a file, a series' folder or an id, or find a structure marked on it.

    With several examples, follow each with its own --frame and mark.
    """
    like, unlike = examples.queries(context, how)
    with options.opened(location) as archive:
        hits = archive.search(like, unlike=unlike, **how)
        if save:
            hits.save(save, paths)
        if as_json:
            print_json([hit.to_dict() | _details(hit, explain) for hit in hits])
        else:
            print_hits(hits, explain)


def _details(hit: "Hit", explain: bool) -> dict[str, Any]:
    return {"explain": jsonable(hit.explain()), "regions": hit.regions} if explain else {}


def print_hits(hits: "Hits", explain: bool = False) -> None:
    if not hits:
        click.echo("No image matches.")
        return
    _print_filled([_row(hit) for hit in hits])
    for hit in hits if explain else ():
        click.echo(f"\nWhy {hit.id} scores {hit.score:.4g}:")
        _print_filled([_part_row(part) for part in hit.explain()])


def _row(hit: "Hit") -> dict[str, Any]:
    return {
        "score": hit.score,
        "confidence": f"{hit.confidence:.2f}",
        "id": hit.region or hit.id,
        "box": hit.box,
        "instances": len(hit.instances) if len(hit.instances) > 1 else None,
        "label": "|".join(map(str, hit.label)) if isinstance(hit.label, list) else hit.label,
        "slices": hit.slices and f"{hit.slices[0]}-{hit.slices[-1]}",
        "frame": hit.frame if hit.slices is None and (hit.frame or hit.volume) else None,
        "path": hit.path,
    }


def _part_row(part: Any) -> dict[str, Any]:
    """The boxes of two paired slices say no more than their numbers."""
    return {key: getattr(part, key) for key in _PART_COLUMNS if part.slice is None or not key.endswith("box")}


def _print_filled(rows: list[dict[str, Any]]) -> None:
    columns = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    print_table(columns, ([row[key] for key in columns] for row in rows))


@click.command()
@click.argument("image")
@options.archive
@click.option("--frame", type=int, help="One frame of a file, or slice of a volume, from 0.")
@click.option("--criterion", type=click.Choice(["mean", "ward", "boundary"]), help="Draw a full tree, merged so.")
@click.option("--features", type=click.Choice(["grey", "blobworld", "relief"]), help="Draw a full tree, on these.")
@click.option("--patterns", is_flag=True, help="Draw its specimens and their 3-D projection instead.")
@click.option("--save", "-o", metavar="FILE", help="Where to write the picture. By default it is shown.")
def show(image: str, location: str | None, save: str | None, **how: Any) -> None:
    """Draw an image's regions at several scales, or a volume as three planes and a sheet of slices.

    IMAGE is a file, a series' folder or an id.
    """
    from cbir.search import figure, showing

    if re.fullmatch(ids.IMAGE, image) and not os.path.exists(image):  # noqa: PTH110
        with options.opened(location) as archive:
            picture = archive.draw(image, **how)
    elif save and Path(save).resolve() == Path(image).resolve():
        raise InputError(f"{save} is the image itself. Save the picture under another name.")
    else:
        picture = showing.file(image, **how)
    if not save and not (options.has_screen() and sys.stdout.isatty()):
        save = next(name for n in itertools.count(1) if not Path(name := f"cbir-show-{n}.png").exists())
    if save:
        figure.save(picture, save)
        click.echo(f"Wrote {save}.")
    else:
        picture.show()


COMMANDS = [search, show]
