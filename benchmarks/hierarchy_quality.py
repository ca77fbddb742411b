"""Are the regions anatomy, and do they survive changes that are not exact?

python -m benchmarks.hierarchy_quality [fit] [survival]
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import cbir.images
import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from cbir.settings import Settings

Make = Callable[[np.ndarray], hrag.Regions]

CONFIGURATIONS: dict[str, Make] = {
    "mean": lambda grey: hrag.build(grey).strongest(256)[0],
    "ward": lambda grey: hrag.build(grey, criterion="ward").strongest(256)[0],
    "boundary": lambda grey: hrag.build(grey, criterion="boundary", leaves="basins").strongest(256)[0],
    "anatomy": hrag.anatomy,
}


def picture(path: Path) -> cbir.images.Picture:
    return next(cbir.images.read(path, Settings()))


def masks(folder: Path, make: Make, path: str) -> Iterator[np.ndarray]:
    """The regions of an image's working picture, on the grid of its file."""
    source = picture(folder / path)
    regions = make(source.grey)
    labels = np.asarray(Image.fromarray(regions.labels).resize((source.width, source.height), Image.Resampling.NEAREST))
    for region, end in enumerate(regions.end.tolist()):
        yield (labels >= region) & (labels < end)


def fit() -> None:
    """The mean IoU of the region that best fits each outlined structure."""
    for name, make in CONFIGURATIONS.items():
        scores = {}
        for folder in DATA / "chest", DATA / "heart":
            scores |= protocol.score_hierarchy(folder, partial(masks, folder, make))
        print(f"{name:9}", *(f"{k} {v:.3f} " for k, v in scores.items()), f"mean {np.mean([*scores.values()]):.3f}")


def turned(image: Image.Image, resample: Image.Resampling) -> Image.Image:
    return image.rotate(15, resample)


def shrunk(image: Image.Image, resample: Image.Resampling) -> Image.Image:
    return image.resize((round(image.width * 0.75), round(image.height * 0.75)), resample)


def unmoved(image: Image.Image, resample: Image.Resampling) -> Image.Image:
    return image


def refound(make: Make, grey: np.ndarray, move: Callable[..., Image.Image], noise: float) -> list[float]:
    """For each of the 48 strongest regions but the root, the best IoU with a region of the changed picture."""
    before = make(grey).strongest(49)[0]
    changed = np.asarray(move(Image.fromarray(grey), Image.Resampling.BILINEAR))
    after = make((changed + np.random.default_rng(0).normal(0, noise, changed.shape)).round().clip(0, 255))
    labels = (
        np.asarray(move(Image.fromarray(before.labels.astype(np.int32) + 1), Image.Resampling.NEAREST))[..., None] - 1
    )
    expected = (labels >= np.arange(1, len(before))) & (labels < before.end[1:])
    common, area = after.sums(expected), after.sums(labels >= 0)
    best = (common / np.maximum(area + common[0] - common, 1)).max(axis=0)
    return best[common[0] > 0].tolist()


def survival() -> None:
    """The mean best IoU after each change, and the share of regions found again with an IoU of at least 0.5."""
    greys = [
        picture(DATA / name / row["path"]).grey
        for name in ("radiographs", "mixed")
        for row in protocol.spread(protocol.read(DATA / name, "labels.csv"), 15)
    ]
    changes = {"turned 15 degrees": (turned, 0), "shrunk to 75%": (shrunk, 0), "noise of 5 in 255": (unmoved, 5)}
    for name in "mean", "ward", "anatomy":
        for change, (move, noise) in changes.items():
            best = np.concatenate([refound(CONFIGURATIONS[name], grey, move, noise) for grey in greys])
            print(f"{name:9}{change:19} IoU {best.mean():.2f}  found {(best >= 0.5).mean():.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fit, survival)}
    for name in sys.argv[1:] or parts:
        parts[name]()
