"""Run the tutorials on real images, and keep their pictures: python -m scripts.draw_tutorials [NAME...]

The images are those of FracAtlas and HC18, both CC BY 4.0.
"""

import contextlib
import csv
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import cbir
from benchmarks import protocol
from benchmarks.data import DATA
from tests import manual, phantoms
from tests.browsers import chromium

WIDEST = 1200
QUERY = "images/IMG0002854.jpg"


def write_table(name: str, rows: list[dict[str, str]]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def copy(source: Path, folder: str) -> str:
    Path(folder).mkdir(exist_ok=True)
    return str(shutil.copy(source, folder))


def radiographs() -> list[dict[str, str]]:
    """300 of them, none of the query's case. Every fifth case is in the test set."""
    rows = protocol.read(DATA / "radiographs", "labels.csv")
    own = next(row["group"] for row in rows if row["path"] == QUERY)
    rows = protocol.spread([row for row in rows if row["group"] != own], 300)
    tested = sorted({row["group"] for row in rows})[::5]
    for row in rows:
        row["path"] = copy(DATA / "radiographs" / row["path"], "scans")
        row["split"] = "test" if row["group"] in tested else "train"
    return rows


def similar_cases() -> None:
    write_table("labels.csv", radiographs())
    pixels = np.asarray(Image.open(DATA / "radiographs" / QUERY).convert("L"))
    phantoms.write_dicom(Path("knee.dcm"), pixels, Modality="DX")


def measure_all() -> None:
    rows = protocol.spread(protocol.read(DATA / "fetal", "measures.csv"), 60)
    Path("drawn").mkdir()
    for row in rows[6::12]:
        Image.fromarray(protocol.truth(DATA / "fetal", row["path"])["head"]).save(f"drawn/{Path(row['path']).stem}.png")
    write_table("ultrasound.csv", [row | {"path": copy(DATA / "fetal" / row["path"], "ultrasound")} for row in rows])


def audit_a_data_set() -> None:
    rows = radiographs()
    trained = [row for row in rows if row["split"] == "train"]
    copiers = ImageOps.mirror, lambda image: ImageOps.crop(image, 25), lambda image: ImageOps.scale(image, 0.6)
    for number, (row, change) in enumerate(zip(trained[10::70], copiers, strict=False)):
        rows.append(row | {"path": f"scans/copy{number}.jpg", "group": f"copy{number}", "split": "test"})
        change(Image.open(row["path"])).save(rows[-1]["path"])
    spoilers = ImageOps.invert, lambda image: image.rotate(90, expand=True)
    for row, change in zip(trained[45::70], spoilers, strict=False):
        change(Image.open(row["path"]).convert("L")).save(row["path"])
    for row in trained[25::70]:
        row["label"] = "shoulder/frontal" if row["label"].startswith("leg") else "leg/lateral"
    write_table("labels.csv", rows)


def screenshot(page_file: Path) -> Image.Image:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDEST, "height": 760})
        page.goto(page_file.resolve().as_uri())
        return Image.open(io.BytesIO(page.screenshot()))


def draw(tutorial: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        TUTORIALS[tutorial]()
        try:
            manual.run(manual.DOCS / "tutorials" / f"{tutorial}.md", {})
        finally:
            for marker in Path().glob("*/cbir-archive"):
                cbir.stop(marker.parent)
        for file in *Path().glob("*.png"), *Path().glob("*.html"):
            picture = (Image.open(file) if file.suffix == ".png" else screenshot(file)).convert("RGB")
            picture.thumbnail((WIDEST, WIDEST), Image.LANCZOS)
            picture.save(manual.DOCS / "pictures" / f"{file.stem}.jpg", quality=85, optimize=True, subsampling=0)


TUTORIALS = {"similar-cases": similar_cases, "measure-all": measure_all, "audit-a-data-set": audit_a_data_set}
"""Each function writes the files that its page names."""

if __name__ == "__main__":
    for name in sys.argv[1:] or TUTORIALS:
        draw(name)
