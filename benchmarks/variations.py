"""Write a large collection from varied crops, turns and contrasts of the evaluation images.

python -m benchmarks.variations FOLDER [COUNT]

Every tenth group of each set is held back for queries, so no query's source is in the collection. The images lie in
folders of 500. A manifest in each has their labels and the boxes of the structures that they still show whole.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import protocol
from benchmarks.data import DATA

SETS = ("radiographs", "mixed", "heart", "chest")
PART = 500


@dataclass(frozen=True)
class Source:
    path: Path
    label: str
    structures: list[tuple[str, tuple[float, float, float, float]]]


def sources(held_back: bool) -> Iterator[Source]:
    for folder in (DATA / name for name in SETS):
        rows = protocol.read(folder, "labels.csv")
        drawn = protocol.outlined(folder) if (folder / "regions.csv").exists() else {}
        queries = set(sorted({row["group"] for row in rows})[::10])
        for row in rows:
            if (row["group"] in queries) == held_back:
                structures = [(each["label"], protocol.box_of(each)) for each in drawn.get(row["path"], [])]
                yield Source(folder / row["path"], row["label"], structures)


def vary(source: Source, random: np.random.Generator) -> tuple[Image.Image, list]:
    """A crop of 75-100% a side, mirrored three times in ten, turned once in ten, under another tone curve."""
    image = Image.open(source.path).convert("L")
    size = (random.uniform(0.75, 1, 2) * image.size).astype(int)
    corner = random.integers(0, image.size - size + 1)
    image = image.crop(np.r_[corner, corner + size].tolist())
    boxes = np.array([box for _, box in source.structures]).reshape(-1, 4) - np.tile(corner, 2)
    if random.random() < 0.3:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (image.width, 0, image.width, 0)
    if random.random() < 0.1:
        image = image.transpose(Image.Transpose.ROTATE_90)
        boxes = boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, image.height, 0, image.height)
    curve = 255 * random.uniform(0.7, 1) * np.linspace(0, 1, 256) ** random.uniform(0.7, 1.4)
    whole = (boxes >= 0).all(1) & (boxes <= image.size * 2).all(1)
    kept = [
        (name, box) for (name, _), box, shown in zip(source.structures, boxes.tolist(), whole, strict=True) if shown
    ]
    return image.point(curve.round().astype(int).tolist()), kept


def write(folder: Path, count: int) -> list[dict]:
    """Writes the parts that are missing, and gives the manifest of the first `count` images."""
    pool, manifest = list(sources(held_back=False)), []
    for part in range(count // PART):
        listing = folder / f"{part:03}" / ".manifest.json"
        if not listing.exists():
            listing.parent.mkdir(parents=True, exist_ok=True)
            random, entries = np.random.default_rng(part), []
            for n, chosen in enumerate(random.choice(len(pool), PART, replace=False)):
                image, structures = vary(pool[chosen], random)
                image.save(listing.with_name(f"{n:03}.jpg"), quality=85)
                entries.append({"path": f"{part:03}/{n:03}.jpg", "label": pool[chosen].label, "structures": structures})
            listing.write_text(json.dumps(entries))
        manifest += json.loads(listing.read_text())
    return manifest


if __name__ == "__main__":
    print(len(write(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 50_000)), "images")
