"""`cbir demo`: add some images, show a search, and open the explorer."""

import csv
import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cbir.cli import options
from cbir.cli.adding import print_report
from cbir.cli.output import print_json
from cbir.cli.searching import print_hits
from cbir.errors import InputError

if TYPE_CHECKING:
    from cbir import Archive
    from cbir.ingest.report import Report

# The real images that our dependencies ship, and what each shows (model-labelled).
_SAMPLES = {
    "nibabel/tests/data/example4d.nii.gz": "brain MR",
    "nibabel/tests/data/anatomical.nii": "brain MR, detail",
    "pydicom/data/test_files/J2K_pixelrep_mismatch.dcm": "head CT",
    "pydicom/data/test_files/693_J2KI.dcm": "head CT",
    "pydicom/data/test_files/CT_small.dcm": "vertebra CT",
    "pydicom/data/test_files/examples_overlay.dcm": "abdomen MR",
    "pydicom/data/test_files/examples_ybr_color.dcm": "heart ultrasound",
    "pydicom/data/test_files/examples_jpeg2k.dcm": "lymph node ultrasound",
    "pydicom/data/test_files/examples_rgb_color.dcm": "lymph node ultrasound",
    "pydicom/data/test_files/JPEG-lossy.dcm": "whole-body scintigram",
    "skimage/data/retina.jpg": "retina",
    "skimage/data/microaneurysms.png": "retina, detail",
    "skimage/data/ihc.png": "colon histology",
}
_SLICES = 9


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True))
@options.archive
@options.as_json
def demo(folder: str | None, location: str | None, as_json: bool) -> None:
    """Add sample images, or a FOLDER of your own, show a search, and open the explorer."""
    from cbir.database.location import data_folder

    labels = {} if folder else samples()
    if labels and not location:  # Samples stay out of the archive that users fill.
        location = str(data_folder() / "demo")
    click.echo("Starting Neo4j. The first run also compiles, which takes about 20 seconds.", err=True)
    with options.opened(location, create=True) as archive:
        click.echo("Adding images.", err=True)
        report = archive.add(folder) if folder else _add_samples(archive, labels)
        root = str(Path(folder).resolve()) if folder else next(iter(labels))
        candidates = [image for image in archive.images() if Path(image.path).is_relative_to(root)]
        if not candidates:
            raise InputError(f"No image could be read in {root}. `cbir add --dry-run` says why.")
        query = candidates[len(candidates) // 2 if folder else 2]
        hits = archive.search(query.id, per_series=3)
        if as_json:
            print_json({"archive": archive.status()["folder"], "report": report, "query": query, "hits": hits})
            return
        print_report(report)
        place = f' --archive "{archive.folder}"' if location and archive.folder else ""
        click.echo(f"\n$ cbir search {query.id} --per-series 3{place}")
        print_hits(hits)
        if sys.stdout.isatty():
            from cbir.cli.serving import serve

            serve(archive, f"/search?like={query.id}")


def _add_samples(archive: "Archive", labels: dict[str, str]) -> "Report":
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "labels.csv")
        with table.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *labels.items()])
        return archive.add(list(labels), table, slices=_SLICES)


def samples() -> dict[str, str]:
    """The label of each sample that is installed, by its path."""
    found = {}
    for name, label in _SAMPLES.items():
        package = importlib.util.find_spec(name.partition("/")[0])
        if package and package.origin and (path := Path(package.origin).parents[1] / name).exists():
            found[str(path.resolve())] = label
    return found


COMMANDS = [demo]
