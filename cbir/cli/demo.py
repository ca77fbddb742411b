"""`cbir demo`: add some images, show what can be asked of them, and open the explorer."""

import csv
import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli import options
from cbir.cli.adding import print_report
from cbir.cli.output import print_json, print_table, text
from cbir.errors import InputError

if TYPE_CHECKING:
    from cbir import Archive, Hits, Image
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
_HITS = 3
_VENTRICLES = (52, 28, 76, 44)
"""Their box in the middle slice of the first sample."""
_MEASURES = "MATCH (s:Structure) RETURN s.name AS name, s.volume_ml AS ml, s.width_mm AS width_mm"
_NEXT = """
Next:  cbir add FOLDER, and cbir search FILE    find similar cases among your own images
       cbir annotate MASKS, and cbir segment    outline a few, and have all measured
       cbir audit                               find copies, leaks, outliers and wrong labels"""

Answers = dict[str, list[dict[str, Any]]]
"""Tables, by their headings."""


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True))
@options.archive
@options.as_json
def demo(folder: str | None, location: str | None, as_json: bool) -> None:
    """Add sample images, or a FOLDER of your own, show some answers, and open the explorer."""
    from cbir.database.location import data_folder

    labels = {} if folder else samples()
    if labels and not location:  # Samples stay out of the archive that users fill.
        location = str(data_folder() / "demo")
    click.echo("Starting Neo4j. The first run also compiles, which takes about half a minute.", err=True)
    with options.opened(location, create=True) as archive:
        click.echo("Adding images.", err=True)
        report = archive.add(folder) if folder else _add_samples(archive, labels)
        root = str(Path(folder).resolve()) if folder else next(iter(labels))
        candidates = [image for image in archive.images() if Path(image.path).is_relative_to(root)]
        if not candidates:
            raise InputError(f"No image could be read in {root}. `cbir add --dry-run` says why.")
        query = candidates[len(candidates) // 2]
        hits = archive.search(query.id, _HITS, without=[query.id], per_series=1 if folder else None)
        answers = {f"Which images look like {Path(query.path).name}, frame {query.frame}?": _rows(hits)}
        if not folder:  # Nothing is outlined in a user's own images unasked.
            answers |= _ask_about_the_brain(archive, query)
        if as_json:
            shown = {"report": report, "query": query, "hits": hits, "answers": answers}
            print_json({"archive": archive.status()["folder"], **shown})
            return
        print_report(report)
        for heading, rows in answers.items():
            click.secho(f"\n{text(heading)}", bold=True)
            if rows:
                print_table(list(rows[0]), (list(row.values()) for row in rows))
            else:
                click.echo("There is no other image.")
        click.echo(_NEXT)
        if sys.stdout.isatty():
            from cbir.cli.serving import serve

            serve(archive, f"/search?like={query.id}")


def _rows(hits: "Hits") -> list[dict[str, Any]]:
    rows = [
        {"score": hit.score, "label": hit.label, "file": Path(hit.path).name, "frame": hit.frame, "box": hit.box}
        for hit in hits
    ]
    return [{key: row[key] for key in row if any(other[key] is not None for other in rows)} for row in rows]


def _ask_about_the_brain(archive: "Archive", middle: "Image") -> Answers:
    ventricles = archive.search(middle.id, _HITS, box=_VENTRICLES, without=[middle.id], per_series=None)
    centre = middle.height // 2, middle.width // 2
    brain = next(each for each in archive.regions(middle.id) if each.area_fraction < 0.5 and each.mask()[centre])
    archive.annotate(middle.path, {"brain": brain}, frame=middle.frame, overwrite=True, model_labelled=True)
    return {
        "Where else are the ventricles, which we mark with a box on that slice?": _rows(ventricles),
        "Roughly how much brain is scanned? One slice's outline is carried through, and Cypher answers.": [
            *archive.cypher(_MEASURES)
        ],
    }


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
