"""Images and a pool held in memory, to measure and test a search method apart from the database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cbir.images
import hrag
from benchmarks import protocol
from cbir.images import Picture
from cbir.methods.contract import Ranking
from cbir.settings import Settings


@dataclass
class Held:
    """The features of one image: columns and blobs by name."""

    grey: NDArray[np.uint8]
    parts: Mapping[str, Any]
    regions: hrag.Regions | None = None

    def column(self, name: str) -> NDArray[Any]:
        return self.parts[name]

    def blob(self, name: str) -> bytes:
        return self.parts[name]


class HeldPool:
    regions: Mapping[int, NDArray[np.intp]] | None = None

    def __init__(self, images: Sequence[Held], least: int = 0) -> None:
        """A shortlist is never shorter than `least`."""
        self.images, self.least = images, least
        self.columns: dict[str, NDArray[Any]] = {}

    def column(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            self.columns[name] = np.stack([image.column(name) for image in self.images])
            self.columns[name].flags.writeable = False
        return self.columns[name]

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        return [self.images[row].blob(name) for row in rows]

    def shortlist(
        self, scores: NDArray[np.floating], count: int, rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.intp]:
        count = min(max(count, self.least), len(scores))
        best = np.argpartition(-scores, count - 1)[:count]
        best = best[np.argsort(-scores[best], kind="stable")]
        return best if rows is None else rows[best]


def pictures(folder: Path) -> Iterator[tuple[dict[str, str], Picture]]:
    """Each row of a set's labels.csv, with its picture."""
    for row in protocol.read(folder, "labels.csv"):
        yield row, next(cbir.images.read(folder / row["path"], Settings()))


def best_first(ranking: Ranking) -> NDArray[np.intp]:
    return ranking.rows[np.argsort(-ranking.scores, kind="stable")]
