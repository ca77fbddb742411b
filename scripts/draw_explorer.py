"""Take the README's screenshot of the explorer: python -m scripts.draw_explorer

Its radiographs are from FracAtlas (Abedeen et al., Scientific Data 10, 521, 2023), under CC BY 4.0.
"""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import cbir
from benchmarks.data import DATA
from cbir.web.server import Explorer
from tests.browsers import chromium

TARGET = Path(__file__).parents[1] / "docs" / "explorer.png"
FOLDER = DATA / "radiographs"
SHOWN = "IMG0001255.jpg"
STRUCTURE = (0.41, 0.33, 0.66, 0.87)
"""The region whose box is most like this one, in fractions of the image, is marked."""


def fill(archive: cbir.Archive) -> None:
    rows = csv.DictReader((FOLDER / "labels.csv").read_text().splitlines())
    paths = [FOLDER / row["path"] for row in rows if row["label"] == "hand/frontal"]
    archive.add([FOLDER / "images" / SHOWN, *paths[::3]], FOLDER / "labels.csv")


def screenshot(archive: cbir.Archive) -> bytes:
    image = next(image for image in archive.images() if Path(image.path).name == SHOWN)
    tree = archive.hierarchy(image.id)
    region = np.abs(tree.boxes / np.tile(tree.shape[::-1], 2) - STRUCTURE).sum(axis=1).argmin()
    with Explorer(archive, port=0).in_background() as explorer, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(explorer.link(f"image/{image.id}?region={region}"))
        expect(page.locator(".strip .picture.loaded")).to_have_count(5, timeout=60_000)
        page.locator(".stage").blur()
        return page.screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, cbir.open(Path(folder) / "archive", idle=0) as opened:
        fill(opened)
        Image.open(io.BytesIO(screenshot(opened))).convert("RGB").save(TARGET, optimize=True)
