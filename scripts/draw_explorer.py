"""Take the README's screenshot of the explorer: python -m scripts.draw_explorer

The brain is NiBabel's example4d, under the MIT licence.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import cbir
import cbir.images
from cbir.cli.demo import samples
from cbir.web.server import Explorer
from tests.browsers import chromium

TARGET = Path(__file__).parents[1] / "docs" / "explorer.png"
SHOWN = "slice 12.png"
STRUCTURE = (0.42, 0.3, 0.58, 0.45)
"""The region whose box is most like this one, in fractions of the image, is marked."""


def fill(archive: cbir.Archive, folder: Path) -> None:
    """Each slice becomes a file, since a search gives one result for a series."""
    brain = next(iter(samples()))
    for picture in cbir.images.read(brain, archive.settings, range(24)):
        Image.fromarray(picture.grey[:, 16:112]).resize((384, 384), Image.BICUBIC).save(
            folder / f"slice {picture.frame}.png"
        )
    archive.add(folder)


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
        fill(opened, Path(folder))
        Image.open(io.BytesIO(screenshot(opened))).convert("RGB").save(TARGET, optimize=True)
