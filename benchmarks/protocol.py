"""The scoring rules behind every quality figure in the manual.

A set is a folder with labels.csv (path, label, group) and, for region search, regions.csv.
A result from the query's own group (the same patient or case) is passed over before counting.
"""

import csv
import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom, in the file's own pixels
Row = dict[str, str]
K = 10


def read(folder: Path, name: str) -> list[Row]:
    with (folder / name).open(newline="") as file:
        return list(csv.DictReader(file))


def spread(rows: list[Row], count: int) -> list[Row]:
    """At most `count` rows, evenly spaced."""
    count = min(count, len(rows))
    return [rows[i * len(rows) // count] for i in range(count)]


def box_of(row: Row) -> Box:
    return float(row["left"]), float(row["top"]), float(row["right"]), float(row["bottom"])


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    common = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return common / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - common)


def score_images(folder: Path, search: Callable[[str], Iterable[str]]) -> dict[str, float]:
    """Precision of whole-image search. `search(path)` gives paths as in labels.csv, best first."""
    rows = read(folder, "labels.csv")
    known = {row["path"]: row for row in rows}
    queries = spread(rows, 1000)
    first = top = 0
    for query in queries:
        others = (known[p] for p in search(query["path"]) if known[p]["group"] != query["group"])
        right = [row["label"] == query["label"] for row in islice(others, K)]
        first += sum(right[:1])
        top += sum(right)
    return {"P@1": first / len(queries), "P@10": top / K / len(queries)}


def outlined(folder: Path) -> dict[str, list[Row]]:
    """The rows of regions.csv, by image."""
    drawn: dict[str, list[Row]] = {}
    for row in read(folder, "regions.csv"):
        drawn.setdefault(row["path"], []).append(row)
    return drawn


def score_regions(folder: Path, search: Callable[[str, Box], Iterable[tuple[str, Box]]]) -> dict[str, float]:
    """Precision of search by box, in an archive of the images that regions.csv names.

    `search(path, box)` gives (path, box) pairs, best first; only an image's first pair counts. A result
    is right when its box overlaps a structure with the query's label, so any other image is a wrong one.
    """
    drawn = outlined(folder)
    queries = spread(read(folder, "regions.csv"), 100)
    overlaps = []
    for query in queries:
        found: dict[str, Box] = {}
        for path, box in search(query["path"], box_of(query)):
            if path not in drawn or drawn[path][0]["group"] != query["group"]:
                found.setdefault(path, box)
            if len(found) == K:
                break
        for path, box in found.items():
            same = [row for row in drawn.get(path, []) if row["label"] == query["label"]]
            overlaps.append(max((overlap(box, box_of(row)) for row in same), default=0))
    return {f"P@10 IoU>={t}": sum(o >= t for o in overlaps) / K / len(queries) for t in (0.5, 0.25)}


def score_crops(folder: Path, search: Callable[[np.ndarray], tuple[str, Box]]) -> dict[str, float]:
    """How often a rescaled piece of an image, with another gamma, finds its source and its place.

    `search(pixels)` gives the best (path, box). Pieces with no contrast are passed over.
    """
    random, found = np.random.default_rng(0), []
    for row in spread(read(folder, "labels.csv"), 100):
        image = Image.open(folder / row["path"]).convert("L")
        size = random.uniform(0.4, 0.7, 2) * image.size
        corner = random.uniform(0, image.size - size)
        box = tuple(np.r_[corner, corner + size].round().tolist())
        piece = np.asarray(image.crop(box).resize((size * random.uniform(0.7, 1.4)).astype(int).tolist()))
        if piece.std() >= 10:
            path, place = search((255 * (piece / 255) ** random.uniform(0.7, 1.4)).astype("u1"))
            found.append(path == row["path"] and overlap(place, box) >= 0.5)
    return {"found": float(np.mean(found))}


def score_hierarchy(folder: Path, masks: Callable[[str], Iterable[np.ndarray]]) -> dict[str, float]:
    """For each structure, the mean IoU of the one region that fits it best. The two lungs count as one.

    `masks(path)` gives the image's regions as boolean arrays of the file's size.
    """
    best: dict[str, list[float]] = {}
    for path, rows in outlined(folder).items():
        regions = list(masks(path))
        for row in rows:
            truth = np.asarray(Image.open(folder / row["mask"])) > 0
            fit = max(np.count_nonzero(truth & mask) / np.count_nonzero(truth | mask) for mask in regions)
            best.setdefault(re.sub(r"^(left|right)_(?=lung)", "", row["label"]), []).append(fit)
    return {label: float(np.mean(fits)) for label, fits in sorted(best.items())}


Masks = dict[str, np.ndarray]  # by structure name; a volume's are in its file's own voxel order


def truth(folder: Path, path: str) -> Masks:
    """An image's or a volume's published outlines."""
    if path.endswith(".nii.gz"):
        import nibabel

        numbers = np.asarray(nibabel.load(folder / "masks" / Path(path).name).dataobj)
        return {row["name"]: numbers == int(row["value"]) for row in read(folder, "structures.csv")}
    masks: Masks = {}
    for row in outlined(folder)[path]:
        masks[row["label"]] = masks.get(row["label"], False) | (np.asarray(Image.open(folder / row["mask"])) > 0)
    return masks


def draws(folder: Path, examples: int | None = None) -> list[tuple[list[str], list[str]]]:
    """Two draws of (examples, targets): 5 pictures and up to 30 others, or 3 volumes and up to 10 others.

    Examples show every structure, and no two of them, nor one and a target, are of one group.
    """
    rows = read(folder, "labels.csv")
    volumes = (folder / "structures.csv").exists()
    complete = rows
    if not volumes:
        names = {path: {row["label"] for row in drawn} for path, drawn in outlined(folder).items()}
        rows = [row for row in rows if row["path"] in names]
        complete = [row for row in rows if names[row["path"]] == set().union(*names.values())]
    result = []
    for seed in 0, 1:
        shuffled = [complete[i] for i in np.random.default_rng(seed).permutation(len(complete))]
        chosen = dict(
            islice({row["group"]: row["path"] for row in shuffled}.items(), examples or (3 if volumes else 5))
        )
        others = [row for row in rows if row["group"] not in chosen]
        result.append((list(chosen.values()), [row["path"] for row in spread(others, 10 if volumes else 30)]))
    return result


def score_outlines(
    folder: Path, outline: Callable[[list[str], list[str]], Iterable[Masks]], examples: int | None = None
) -> dict[str, float]:
    """Mean Dice of each structure, and their mean. A volume is scored whole, with no hint of which slices hold what.

    `outline(examples, targets)` may read the examples' `truth` and any image of the set, and gives each target's masks.
    A structure that is not found scores 0.
    """
    dice: dict[str, list[float]] = {}
    for shown, targets in draws(folder, examples):
        for path, found in zip(targets, outline(shown, targets), strict=True):
            for name, real in truth(folder, path).items():
                mask = found.get(name, np.zeros_like(real))
                dice.setdefault(name, []).append(2 * np.count_nonzero(real & mask) / (real.sum() + mask.sum()))
    means = {name: float(np.mean(values)) for name, values in sorted(dice.items())}
    return {"mean": float(np.mean(list(means.values()))), **means}


def score_cases(folder: Path, search: Callable[[str], Iterable[str]]) -> dict[str, float]:
    """How often the patients most like one have the same label. `search(group)` gives groups, best first."""
    label = {row["group"]: row["label"] for row in read(folder, "labels.csv")}
    right = [[label[g] == label[query] for g in islice((g for g in search(query) if g != query), 5)] for query in label]
    return {"P@1": sum(sum(r[:1]) for r in right) / len(right), "P@5": sum(map(sum, right)) / 5 / len(right)}


def plant(backgrounds: list[Path], donors: list[Path], out: Path) -> list[list[tuple[Path, Box]]]:
    """Blend each of 20 objects, a detailed disc of a donor, into 10 unrelated pictures.

    A copy spans a fifth to a third of its picture's side.
    """
    random, hosts, objects = np.random.default_rng(0), iter(np.random.default_rng(1).permutation(len(backgrounds))), []
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    disc = Image.fromarray((255 * np.clip((1 - np.hypot(x, y)) * 6, 0, 1)).astype("u1"))
    out.mkdir(parents=True, exist_ok=True)
    for n, donor in enumerate(random.choice(len(donors), 20, replace=False)):
        source = Image.open(donors[donor]).convert("L").resize((256, 256))
        crops = (source.crop((a, b, a + 64, b + 64)) for a, b in random.integers(40, 152, (8, 2)).tolist())
        piece, copies = max(crops, key=lambda crop: np.std(crop)), []
        for m in range(10):
            host = Image.open(backgrounds[next(hosts)]).convert("L")
            side = int(min(host.size) * random.uniform(0.2, 0.33))
            left, top = (int(random.uniform(0.1 * s, 0.9 * s - side)) for s in host.size)
            host.paste(
                piece.resize((side, side)).rotate(random.uniform(-10, 10)), (left, top), disc.resize((side, side))
            )
            host.save(out / f"planted_{n}_{m}.jpg", quality=90)
            copies.append((out / f"planted_{n}_{m}.jpg", (left, top, left + side, top + side)))
        objects.append(copies)
    return objects


def score_planted(
    objects: list[list[tuple[Path, Box]]], search: Callable[[Path, Box], Iterable[tuple[Path, Box]]]
) -> float:
    """The share of an object's nine other copies that the first ten results find.

    The archive must hold the backgrounds too.
    """
    found = 0
    for query, *others in objects:
        places = {path.name: box for path, box in others}
        hits = islice((hit for hit in search(*query) if hit[0].name != query[0].name), K)
        found += sum(path.name in places and overlap(box, places[path.name]) >= 0.5 for path, box in hits)
    return found / 9 / len(objects)


def score_volume_hierarchy(folder: Path, masks: Callable[[str], Iterable[np.ndarray]]) -> dict[str, float]:
    """As `score_hierarchy`, for ten volumes and their 3-D regions, in each file's own voxel order."""
    best: dict[str, list[float]] = {}
    for row in spread(read(folder, "labels.csv"), 10):
        real = truth(folder, row["path"])
        fits = [
            [np.count_nonzero(r & mask) / np.count_nonzero(r | mask) for r in real.values()]
            for mask in masks(row["path"])
        ]
        for name, fit in zip(real, np.max(fits, axis=0), strict=True):
            best.setdefault(name, []).append(fit)
    return {name: float(np.mean(fits)) for name, fits in sorted(best.items())}
