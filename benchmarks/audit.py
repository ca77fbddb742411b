"""How well an audit finds planted faults, in memory: python -m benchmarks.audit [copies] [outliers] [labels]

With `scale [COUNT]`, how long its computing takes for 50,000 images, or that many.
"""

import io
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from PIL import Image, ImageOps

import cbir
from benchmarks import protocol, signature_copies, variations
from benchmarks.data import DATA
from cbir import images
from cbir.audit import copies, layout, outliers, suggestions
from cbir.evaluation import suspects
from cbir.methods import whole
from cbir.methods.whole import thumbnails
from cbir.search.neighbours import Neighbours

COPIES = 60
"""Of each kind."""
SETS = ("radiographs", "mixed", "heart", "chest", "fetal", "teeth")

Random = np.random.Generator


def crop(image: Image.Image, shares: Sequence[float]) -> Image.Image:
    return ImageOps.crop(image, tuple(np.multiply(shares, image.size * 2).astype(int).tolist()))


def several(*names: str) -> Callable[[Image.Image, Random], Image.Image]:
    def change(image: Image.Image, random: Random) -> Image.Image:
        for name in names:
            image = CHANGES[name](image, random)
        return image

    return change


CHANGES: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    **signature_copies.CHANGES,
    "cropped by 7% a side": lambda image, _: crop(image, [0.07] * 4),
    "cropped unevenly": lambda image, random: crop(image, random.uniform(0, 0.12, 4)),
    "tilted by 6 degrees": lambda image, random: image.rotate(
        random.choice([-6, 6]), int(random.choice([0, 2, 3])), expand=random.random() < 0.3
    ),
    "tilted, cropped and recompressed": several("tilted by 6 degrees", "cropped by 7% a side", "recompressed"),
    "another tone curve": lambda image, random: image.point(
        (255 * np.linspace(0, 1, 256) ** random.choice([0.6, 1.5])).astype(int).tolist()
    ),
}


@dataclass(frozen=True)
class Described:
    grey: np.ndarray
    signature: np.ndarray
    thumbnail: np.ndarray
    preview: bytes
    span: float


def describe(image: Image.Image | images.Picture) -> Described:
    picture = image if isinstance(image, images.Picture) else images.from_array(np.asarray(image.convert("L")))
    grey, span = picture.grey, thumbnails.value_span(picture.values)[0]
    return Described(grey, whole.describe(grey), thumbnails.thumbnail(grey), picture.preview(), span)


def groups(found: Sequence[Described], series=None, volumes=None, digests=None) -> list[np.ndarray]:
    """By default, with no help from series or digests."""
    none = [0] * len(found)
    return copies.groups(
        copies.Pictures(
            np.array([each.signature for each in found]),
            thumbnails.unpack(np.array([each.thumbnail for each in found])),
            *map(np.array, (digests or range(1, len(found) + 1), series or none, volumes or none)),
            lambda places: [found[place].preview for place in places],
        )
    )


@cache
def listed(name: str) -> list[dict]:
    rows = protocol.read(DATA / name, "labels.csv")
    return [
        row | {"path": DATA / name / row["path"], "is": describe(Image.open(DATA / name / row["path"]))} for row in rows
    ]


def measure_copies(random: Random) -> None:
    rows = [row for name in SETS for row in listed(name)]
    found, sources = [row["is"] for row in rows], list(range(len(rows)))
    kinds = np.repeat(list(CHANGES), COPIES)
    for kind, source in zip(kinds, random.choice(len(rows), len(kinds), replace=False).tolist(), strict=True):
        found.append(describe(CHANGES[kind](Image.open(rows[source]["path"]).convert("L"), random)))
        sources.append(source)
    pairs = {pair for group in groups(found) for pair in combinations(group.tolist(), 2)}
    right = Counter(kinds[b - len(rows)] for a, b in pairs if sources[b] == a)
    for kind in CHANGES:
        print(f"{kind}: {right[kind]} of {COPIES} copies")
    joined = {
        (rows[sources[a]]["path"].name, rows[sources[b]]["path"].name) for a, b in pairs if sources[a] != sources[b]
    }
    print(f"different files that were joined, among {len(rows):,}: {sorted(joined)}")
    files = sorted((DATA / "cardiac" / "images").iterdir())
    slices = [(file.name, each) for file in files for each in images.read(str(file), cbir.Settings()) if not each.skip]
    names = [{slices[n][0] for n in group} for group in groups([describe(each) for _, each in slices])]
    print(f"groups among {len(slices):,} loose slices of hearts: {Counter(' '.join(sorted(each)) for each in names)}")


def measure_outliers(random: Random) -> None:
    def faded(image: Image.Image, random: Random) -> Image.Image:
        pixels = np.asarray(image) * random.choice([0, 0.02]) + random.normal(20, 2, image.size[::-1])
        pixels[10:30, 10:25] = random.choice([20, 255])
        return Image.fromarray(pixels.astype(np.uint8))

    faults = {"turned": CHANGES["turned"], "inverted": CHANGES["inverted"], "blank": faded}
    for name, others in {
        "radiographs": "heart",
        "mixed": None,
        "chest": "fetal",
        "fetal": "teeth",
        "teeth": "chest",
    }.items():
        rows = listed(name)
        found, families, count = (
            [row["is"] for row in rows],
            [row["group"] for row in rows],
            min(len(rows) // 40 + 1, 15),
        )
        chosen = random.choice(len(rows), 3 * count, replace=False).tolist()
        truth = dict(zip(chosen, np.repeat(list(faults), count).tolist(), strict=True))
        for place, kind in truth.items():
            found[place] = describe(faults[kind](Image.open(rows[place]["path"]).convert("L"), random))
        for row in random.choice(listed(others), count, replace=False) if others else ():
            truth[len(found)] = "other"
            found.append(row["is"])
            families.append(f"other {row['group']}")
        with copies.threads() as executor:
            flagged = outliers.find(
                np.array([each.signature for each in found]),
                thumbnails.unpack(np.array([each.thumbnail for each in found])).whole,
                np.array([each.span for each in found]),
                np.unique(families, return_inverse=True)[1] + 1,
                lambda places, found=found: [found[place].grey for place in places],
                executor,
            )
        right = Counter(kind for place, kind, *_ in flagged if truth.get(place) == kind)
        seen, first = (sum(each[0] in truth for each in flagged[:most]) for most in (None, len(truth)))
        print(
            f"{name}: {seen} of {len(truth)} planted are among {len(flagged)} listed, and {first} among the first "
            f"{len(truth)}; with the right reason, of {count} each: {dict(right)}"
        )


def measure_labels(random: Random) -> None:
    for name in "radiographs", "mixed":
        rows = listed(name)
        vectors, truth = np.array([row["is"].signature for row in rows]), np.array([row["label"] for row in rows])
        families = np.unique([row["group"] for row in rows], return_inverse=True)[1] + 1
        bare = np.isin(families, random.choice(families.max(), families.max() // 4, replace=False) + 1)
        given, index = truth[~bare], Neighbours(vectors[~bare])
        wrong = random.choice(len(given), len(given) // 20, replace=False)
        given[wrong] = [random.choice(truth[truth != label]) for label in given[wrong]]
        labels = [[label] for label in given.tolist()]
        tested, votes = (
            suspects.LabelVotes.of(*index.others(vectors[some], 10, [(families[some], families[~bare])]), labels)
            for some in (~bare, bare)
        )
        doubted = [n for n, *_, lead in suspects.contradicted(tested, labels) if lead >= 0.3]
        seen, first = (np.isin(doubted[:most], wrong).sum() for most in (None, len(wrong)))
        print(
            f"{name}: {seen} of {len(wrong)} wrong labels are among {len(doubted)} suspects, "
            f"{first} among the first {len(wrong)}"
        )
        names, confidences = suggestions.suggest(votes, tested, labels)
        right = np.array(names) == truth[bare]
        for low, high in (0, 1), (0, 0.5), (0.5, 0.8), (0.8, 1):
            if (some := (low <= confidences) & (confidences <= high)).any():
                said = f"mean confidence {confidences[some].mean():.2f}, right {right[some].mean():.2f}"
                print(f"  {some.sum()} suggestions from {low} to {high}: {said}")


def measure_scale(count: int) -> None:
    """On `variations`, where nearly every image has copies to verify. Reading from Neo4j comes on top."""
    pool, random, found = list(variations.sources(held_back=False)), np.random.default_rng(0), []
    for n in random.integers(len(pool) * count // 50_000, size=count):
        each = describe(variations.vary(pool[n * 50_000 // count], random)[0])
        found.append(Described(each.grey[::8, ::8].copy(), each.signature, each.thumbnail, each.preview, each.span))
    vectors, codes = np.array([each.signature for each in found]), np.arange(count) + 1
    pictures = thumbnails.unpack(np.array([each.thumbnail for each in found])).whole

    def greys(places: list[int]) -> list[np.ndarray]:
        return [
            np.asarray(Image.open(io.BytesIO(found[place].preview)).convert("L").resize((256, 256))) for place in places
        ]

    for name, work in {
        "copies": lambda: sum(map(len, groups(found))),
        "outliers": lambda: len(
            outliers.find(vectors, pictures, np.array([each.span for each in found]), codes, greys, copies.threads())
        ),
        "neighbours": lambda: len(Neighbours(vectors).others(vectors, 10, [(codes, codes)])[0]),
        "map": lambda: len(layout.places(vectors)),
    }.items():
        start, used = time.perf_counter(), time.process_time()
        result = work()
        print(f"{name}: {result:,} images, {time.perf_counter() - start:.1f} s, CPU {time.process_time() - used:.1f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["scale"]:
        measure_scale(int(sys.argv[2]) if sys.argv[2:] else 50_000)
    else:
        for part in sys.argv[1:] or ("copies", "outliers", "labels"):
            {"copies": measure_copies, "outliers": measure_outliers, "labels": measure_labels}[part](
                np.random.default_rng(7)
            )
