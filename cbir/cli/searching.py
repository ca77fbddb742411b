"""`cbir search` and `cbir show`."""

import itertools
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir import ids
from cbir.cli import options
from cbir.cli.output import jsonable, print_json, print_table
from cbir.errors import InputError

if TYPE_CHECKING:
    from cbir import Hits


@click.command()
@click.argument("examples", nargs=-1, metavar="IMAGE...")
@options.archive
@click.option("-k", "--k", type=int, default=10, show_default=True, help="How many results.")
@click.option("--method", type=click.Choice(["default", "pattern", "subtree"]), help="A published method instead.")
@click.option("--coupling", type=click.Choice(["all", "transport"]), help="Which specimens of two patterns meet.")
@click.option("--frame", type=int, help="The frame of a multi-frame file, from 0.")
@click.option("--box", type=options.Numbers("LEFT,TOP,RIGHT,BOTTOM"), help="Find the structure in this box.")
@click.option("--point", type=options.Numbers("X,Y"), help="Find the structure at this pixel.")
@click.option("--mask", metavar="FILE", help="Find the structure where this picture is not zero.")
@click.option("--region", metavar="ID", help="Find the structure that is this stored region.")
@click.option("--unlike", multiple=True, metavar="IMAGE", help="A counter-example. Repeat it for more.")
@options.where
@click.option("--other-patients", is_flag=True, help="Leave out the query's patient and group.")
@click.option("--per-series", type=int, default=1, show_default=True, help="Results from one series; 0 for no limit.")
@click.option("--min-score", type=float, default=0.0, help="Leave out results that score less.")
@click.option("--explain", is_flag=True, help="Also list the parts that matched.")
@click.option("--save", metavar="FILE", help="Draw the query and the results, as PNG, PDF or SVG.")
@click.option("--paths", is_flag=True, help="Caption that picture with file names, not ids.")
@options.as_json
def search(
    examples: tuple[str, ...],
    location: str | None,
    explain: bool,
    save: str | None,
    paths: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Find images like a file or a stored image, or find a structure marked on it."""
    if not examples and not how["region"]:
        raise click.UsageError("Name an image to search with: a file or an id.")
    with options.opened(location) as archive:
        hits = archive.search(list(examples) or None, **how)
        if save:
            hits.save(save, paths)
        if as_json:
            print_json([hit.to_dict() | _details(hit, explain) for hit in hits])
        else:
            print_hits(hits, explain)


def _details(hit: Any, explain: bool) -> dict[str, Any]:
    return {"explain": jsonable(hit.explain()), "regions": hit.regions} if explain else {}


def print_hits(hits: "Hits", explain: bool = False) -> None:
    if not hits:
        click.echo("No image matches.")
        return
    columns = [
        "score",
        "id",
        *(key for key in ("box", "label", "frame") if any(getattr(hit, key) for hit in hits)),
        "path",
    ]
    print_table(columns, ([getattr(hit, key) for key in columns] for hit in hits))
    for hit in hits if explain else ():
        click.echo(f"\nWhy {hit.id} scores {hit.score:.4g}:")
        keys = ["share", "query_box", "box", "query_region", "region"]
        print_table(keys, ([getattr(part, key) for key in keys] for part in hit.explain()))


@click.command()
@click.argument("image")
@options.archive
@click.option("--frame", type=int, default=0, help="The frame of a multi-frame file, from 0.")
@click.option("--criterion", type=click.Choice(["mean", "ward", "boundary"]), help="Draw a full tree, merged so.")
@click.option("--features", type=click.Choice(["grey", "blobworld", "relief"]), help="Draw a full tree, on these.")
@click.option("--patterns", is_flag=True, help="Draw its specimens and their 3-D projection instead.")
@click.option("--save", "-o", metavar="FILE", help="Where to write the picture. By default it is shown.")
def show(image: str, location: str | None, frame: int, patterns: bool, save: str | None, **tree: Any) -> None:
    """Draw the regions of a file or a stored image at several scales."""
    import hrag
    from cbir import Settings, images
    from cbir.search import figure

    if re.fullmatch(ids.IMAGE, image):
        with options.opened(location) as archive:
            settings, regions = archive.settings, archive.hierarchy(image)
            grey = images.grey_of(archive.preview(image), regions.shape)
    else:
        settings, regions = Settings(), None
        grey = images.read_frame(image, settings, frame).grey
        if save and Path(save).resolve() == Path(image).resolve():
            raise InputError(f"{save} is the image itself. Save the picture under another name.")
    if patterns:
        from cbir.methods.pattern import draw

        picture = figure.rendered(draw(grey, settings))
    elif any(tree.values()):
        picture = hrag.draw_scales(hrag.build(grey, **{key: value for key, value in tree.items() if value}), grey)
    else:
        picture = hrag.draw_scales(regions or hrag.anatomy(grey, settings.regions), grey)
    if not save and not (options.has_screen() and sys.stdout.isatty()):
        save = next(name for n in itertools.count(1) if not Path(name := f"cbir-show-{n}.png").exists())
    if save:
        figure.save(picture, save)
        click.echo(f"Wrote {save}.")
    else:
        picture.show()


COMMANDS = [search, show]
