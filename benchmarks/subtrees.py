"""The subtree method: `python -m benchmarks.subtrees whole`, `turned`, `marked`, `shortlist` or `speed`."""

import argparse
import functools
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.disturbances import Warp, degrade
from benchmarks.fitting.subtrees import is_fitted
from benchmarks.memory import Held, HeldPool, best_first, pictures
from benchmarks.patterns import milliseconds
from cbir.methods import subtree as subtrees
from cbir.methods.contract import Box, Example, Mark
from cbir.methods.subtree import ranking as subtree

Segmenter = Callable[[np.ndarray], hrag.Regions]
CRITERIA: dict[str, Segmenter] = {"anatomy": hrag.anatomy, "paper": lambda grey: hrag.build(grey).strongest(256)[0]}


def held(grey: np.ndarray, segment: Segmenter = hrag.anatomy) -> Held:
    regions = segment(grey)
    record = subtrees.describe(grey, regions)
    return Held(grey, {"tree_summary": record.summary, "tree": record.packed}, regions)


@functools.cache
def load(name: str, criterion: str) -> tuple[list[dict[str, Any]], list[Held]]:
    """A set's rows, each with the size of its file, and its images."""
    rows, images = [], []
    for row, picture in pictures(DATA / name):
        rows.append({**row, "size": np.array([picture.width, picture.height] * 2)})
        images.append(held(picture.grey, CRITERIA[criterion]))
    return rows, images


def score_whole(name: str, criterion: str, pool: HeldPool, unseen: bool = False, every: int = 1) -> dict[str, float]:
    """Precision by the protocol, in a pool that starts with the set. With `unseen`, fitted groups ask no query."""
    (rows, images) = load(name, criterion)
    numbers = {row["path"]: number for number, row in enumerate(rows)}
    asked = {row["path"] for row in protocol.spread(rows, 1000)[::every] if not (unseen and is_fitted(row["group"]))}

    def search(path: str) -> list[str]:
        found = best_first(subtree.rank([Example(images[numbers[path]])], [], pool)) if path in asked else []
        return [rows[number]["path"] for number in found if number < len(rows)]

    scores = protocol.score_images(DATA / name, search)
    return {key: round(value * min(len(rows), 1000) / len(asked), 3) for key, value in scores.items()}


def score_marked(name: str, criterion: str, pool: HeldPool) -> dict[str, float]:
    """Precision by the protocol, in a pool that starts with the set. An image from another set is a wrong result."""
    rows, images = load(name, criterion)
    numbers = {row["path"]: number for number, row in enumerate(rows)}

    def search(path: str, box: Box) -> Iterator[tuple[str, Box]]:
        mark = Mark(tuple(box / rows[numbers[path]]["size"]))
        ranking = subtree.rank([Example(images[numbers[path]], mark)], [], pool)
        for place in np.argsort(-ranking.scores):
            number, found = ranking.rows[place], ranking.boxes[place]
            yield (rows[number]["path"], found * rows[number]["size"]) if number < len(rows) else (str(number), found)

    return {key: round(float(value), 3) for key, value in protocol.score_regions(DATA / name, search).items()}


def whole(criterion: str) -> None:
    for name in ("radiographs", "mixed"):
        pool = HeldPool(load(name, criterion)[1])
        print(name, score_whole(name, criterion, pool), "unseen groups:", score_whole(name, criterion, pool, True))


def turned(criterion: str) -> None:
    """How often every twentieth radiograph comes first for a copy of it, and the scores that it gets."""
    images = load("radiographs", criterion)[1]
    pool, numbers = HeldPool(images), range(0, len(images), 20)
    changes = {
        "a right angle": np.rot90,
        "mirrored": np.fliplr,
        "30 degrees": lambda grey: Image.fromarray(grey).rotate(30, Image.Resampling.BILINEAR),
    }
    for label, change in changes.items():
        copies = (held(np.array(change(images[number].grey), order="C"), CRITERIA[criterion]) for number in numbers)
        rankings = [subtree.rank([Example(copy)], [], pool) for copy in copies]
        first = np.mean([best_first(ranking)[0] == number for ranking, number in zip(rankings, numbers, strict=True)])
        scores = [ranking.scores.max() for ranking in rankings]
        print(f"{label}: first {first:.0%}, best score: median {np.median(scores):.4f}, least {min(scores):.4f}")


def marked(criterion: str) -> None:
    for name in ("heart", "chest"):
        print(name, score_marked(name, criterion, HeldPool(load(name, criterion)[1])))


def crowd(name: str, criterion: str) -> list[Held]:
    """5,000 images: one set, then the others, then disturbed copies of `mixed` to make up the number."""
    names = sorted(("radiographs", "mixed", "heart", "chest"), key=lambda other: other != name)
    images = [image for other in names for image in load(other, criterion)[1]]
    random = np.random.default_rng(0)
    sources = [image.grey for image in load("mixed", criterion)[1][: 5000 - len(images)]]
    copies = (degrade(Warp.draw(grey.shape, random)(grey), random) for grey in sources)
    return images + [held(grey, CRITERIA[criterion]) for grey in copies]


def shortlist(criterion: str) -> None:
    for name, score in (("radiographs", functools.partial(score_whole, every=5)), ("heart", score_marked)):
        images = crowd(name, criterion)
        for label, least in (("shortlist", 0), ("every image", len(images))):
            print(name, label, score(name, criterion, HeldPool(images, least)))


def speed(criterion: str) -> None:
    greys = [picture.grey for _, picture in islice(pictures(DATA / "radiographs"), 100)]
    images = [held(grey, CRITERIA[criterion]) for grey in greys]
    fresh = [(image.grey, hrag.Regions.from_bytes(image.regions.to_bytes())) for image in images]
    print(f"describe: {milliseconds(lambda pair: subtrees.describe(*pair), fresh):.1f} ms")
    for count in (2_000, 50_000):
        rank = functools.partial(subtree.rank, unlike=[], pool=HeldPool(images * (count // len(images))))
        for label, mark in (("whole", None), ("marked", Mark((0.3, 0.3, 0.6, 0.6)))):
            took = milliseconds(rank, [[Example(image, mark)] for image in images[:20]])
            print(f"rank {count} images, {label}: {took:.1f} ms")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (whole, turned, marked, shortlist, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("--criterion", choices=CRITERIA, default="anatomy", help="how regions are merged")
    arguments = parser.parse_args()
    jobs[arguments.what](arguments.criterion)
