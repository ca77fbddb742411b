"""The evaluation sets as pools in memory, and the search by mark in the form that the scoring rules ask for."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import cbir.images
import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.memory import Held, HeldPool, pictures
from cbir.methods import mark
from cbir.methods import whole as signature
from cbir.methods.contract import Box, Example, Mark, Pool, Ranking
from cbir.methods.mark import ranking
from cbir.settings import Settings

Method = Callable[[Sequence[Example], Sequence[Example], Pool], Ranking]
Row = dict[str, str]
_PLANTED = "radiographs", "mixed"  # The hosts and the donors.


def hold(grey: NDArray[np.uint8]) -> Held:
    regions = hrag.anatomy(grey)
    record = mark.describe(grey, regions)
    coded = mark.describe_regions(grey, regions)
    parts = {"signature": signature.describe(grey), "region_codes": coded.codes, "region_windows": coded.windows}
    return Held(grey, parts | vars(record), regions)


@cache
def described(name: str) -> dict[str, tuple[Held, tuple[int, int]]]:
    """Each image of a set with its file's size, by path. Kept between runs in the folder CBIR_BENCH_CACHE, if set."""
    folder = os.environ.get("CBIR_BENCH_CACHE")
    kept = Path(folder, f"structure-{name}.pickle") if folder else None
    if kept and kept.exists():
        return pickle.loads(kept.read_bytes())
    images = {row["path"]: (hold(each.grey), (each.width, each.height)) for row, each in pictures(DATA / name)}
    if kept:
        kept.write_bytes(pickle.dumps(images))
    return images


def everything(*names: str) -> list[Held]:
    return [held for name in names for held, _ in described(name).values()]


def planting(seed: int) -> list[list[tuple[Path, Box, tuple[Held, tuple[int, int]]]]]:
    """The copies of each planted object. A seed other than 0 chooses other hosts and donors."""
    files = [[DATA / name / row["path"] for row in protocol.read(DATA / name, "labels.csv")] for name in _PLANTED]
    if seed:
        files = [[each[i] for i in np.random.default_rng(100 + seed).permutation(len(each))] for each in files]

    def read(path: Path) -> tuple[Held, tuple[int, int]]:
        picture = next(cbir.images.read(path, Settings()))
        return hold(picture.grey), (picture.width, picture.height)

    with tempfile.TemporaryDirectory() as folder:
        return [[(path, box, read(path)) for path, box in copies] for copies in protocol.plant(*files, Path(folder))]


def variations(images: Sequence[Held], count: int) -> list[Held]:
    """Cheap stand-ins for more images: the same ones, with an eighth of their codes' bits flipped."""
    random, made = np.random.default_rng(0), []
    for n in range(count):
        image = images[n % len(images)]
        codes = image.column("region_codes")
        flips = np.bitwise_and.reduce(random.integers(256, size=(3, *codes.shape), dtype=np.uint8))
        made.append(Held(image.grey, {**image.parts, "region_codes": codes ^ flips}, image.regions))
    return made


def leaders(ranked: Ranking) -> NDArray[np.intp]:
    """The place of each row's best instance, best first."""
    order = np.argsort(-ranked.scores, kind="stable")
    return order[np.sort(np.unique(ranked.rows[order], return_index=True)[1])]


class Outlined:
    """The outlined images of a set, perhaps among strangers that are never right."""

    def __init__(self, name: str, strangers: Sequence[Held] = ()) -> None:
        self.name, self.folder, self.images = name, DATA / name, described(name)
        self.outlines: dict[str, list[Row]] = protocol.outlined(self.folder)
        self.paths = list(self.outlines)
        self.pool = HeldPool([*(self.images[path][0] for path in self.paths), *strangers])
        self.queries: list[Row] = protocol.spread(protocol.read(self.folder, "regions.csv"), 100)
        self.figure = f"P@10 IoU>={0.25 if name == 'radiographs' else 0.5}"

    def marked(self, path: str, box: Box, mask: NDArray[np.bool_] | None = None) -> Example:
        held, size = self.images[path]
        return Example(held, Mark(tuple(np.divide(box, size * 2)), mask))

    def example(self, row: Row) -> Example:
        return self.marked(row["path"], protocol.box_of(row))

    def mask(self, row: Row) -> NDArray[np.bool_]:
        """An outline on the working grid."""
        drawn = Image.fromarray((np.asarray(Image.open(self.folder / row["mask"])) > 0).astype(np.float32))
        return np.asarray(drawn.resize(self.images[row["path"]][0].grey.shape[::-1], Image.Resampling.BOX)) >= 0.5

    def hits(self, ranked: Ranking) -> Iterator[tuple[str, Box, float]]:
        """Best first, in the file's own pixels."""
        assert ranked.boxes is not None
        for i in leaders(ranked):
            row, box, score = ranked.rows[i], ranked.boxes[i], float(ranked.scores[i])
            if row < len(self.paths):
                yield self.paths[row], tuple(box * (self.images[self.paths[row]][1] * 2)), score
            else:
                yield f"stranger {row}", tuple(box), score

    def best(self, ranked: Ranking, *examples: Row) -> list[tuple[str, Box, float]]:
        """The ten best hits in none of the examples' patients."""
        known = {path for path, rows in self.outlines.items() if rows[0]["group"] in {row["group"] for row in examples}}
        return [hit for hit in self.hits(ranked) if hit[0] not in known][:10]

    def truth(self, path: str, box: Box, label: str) -> Row | None:
        """The outline with this label that a box overlaps by half."""
        rows = (row for row in self.outlines.get(path, []) if row["label"] == label)
        return next((row for row in rows if protocol.overlap(box, protocol.box_of(row)) >= 0.5), None)

    def score(self, method: Method = ranking.rank) -> dict[str, float]:
        def search(path: str, box: Box) -> Iterator[tuple[str, Box]]:
            return (hit[:2] for hit in self.hits(method([self.marked(path, box)], [], self.pool)))

        return {name: round(float(value), 3) for name, value in protocol.score_regions(self.folder, search).items()}
