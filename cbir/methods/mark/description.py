"""What is stored of a picture for alignment: a `coarse_map` to scan, and a `fine_map` to look at closely."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import hrag
from cbir.methods.mark import detail
from cbir.methods.mark.geometry import Floats
from cbir.methods.mark.maps import CHANNELS, Map, Pyramid

CELLS = 454
"""The most cells in a coarse map. With nine bytes for each and two for the picture's size, they fill 4 KB."""
SAMPLES = 4
"""Samples along the side of a coarse cell."""
FINE_MAP_BYTES = 16_000

_DETAIL_STEP = 4
_REGIONS = 256
_UNIT = 127  # A stored cell of length one.
_TABLE_COLUMNS = 5
_ENCODINGS = (80, 1), (60, 1), (40, 1), (20, 1), (5, 1), (5, 8)
"""A JPEG's quality and a divisor of its grey, in the order in which they are tried. Only harsh noise needs the last."""


@dataclass(frozen=True, eq=False)
class Maps:
    coarse_map: NDArray[np.int8]
    fine_map: bytes


def describe(grey: NDArray[np.uint8], regions: hrag.Regions) -> Maps:
    """Describe a working picture, whose sides are at most 256."""
    height, width = grey.shape
    pyramid, (columns, rows) = Pyramid(grey), _coarse_grid(width, height)
    cells = pyramid.map(np.diag(pyramid.size / (columns, rows)), pyramid.size / 2, columns, rows, SAMPLES)
    fine = Image.fromarray(detail.measure(grey))
    size = bytes([width - 1, height - 1])
    coarse_map = size + np.rint(_UNIT * cells).astype(np.int8).tobytes() + _shrunk(fine, columns, rows)
    head = size + _shrunk(fine, *_detail_grid(width, height)) + _region_table(grey, regions)
    for quality, dimming in _ENCODINGS:
        fine_map = head + imagecodecs.jpeg8_encode(np.ascontiguousarray(grey // dimming), level=quality)
        if len(fine_map) <= FINE_MAP_BYTES:
            break
    return Maps(np.frombuffer(coarse_map.ljust(2 + CELLS * (CHANNELS + 1), b"\0"), np.int8), fine_map)


class CoarseMap(NamedTuple):
    """A picture's coarse map. Its cells are nearly square, and tile the picture."""

    size: Floats
    cells: Map
    detail: NDArray[np.int8]

    @classmethod
    def unpack(cls, coarse_map: NDArray[np.int8]) -> Self:
        width, height = _size(coarse_map[:2].tobytes())
        columns, rows = _coarse_grid(width, height)
        end = 2 + rows * columns * CHANNELS
        cells = coarse_map[2:end].reshape(rows, columns, CHANNELS) * np.float32(1 / _UNIT)
        return cls(
            np.array([width, height], float), cells, coarse_map[end : end + rows * columns].reshape(rows, columns)
        )


class FineMap(Pyramid):
    """The working picture as a JPEG kept it, its detail as measured before that, and the boxes of its regions."""

    def __init__(self, fine_map: bytes) -> None:
        columns, rows = _detail_grid(*_size(fine_map))
        self.detail = np.frombuffer(fine_map, np.int8, rows * columns, 2).reshape(rows, columns)
        start = 2 + rows * columns
        table = np.frombuffer(fine_map, np.uint8, _TABLE_COLUMNS * (fine_map[start] + 1), start + 1)
        table = table.reshape(-1, _TABLE_COLUMNS)
        self.boxes, self.bright = table[:, :-1] + np.array([0.0, 0, 1, 1]), table[:, -1]
        self.grey = imagecodecs.jpeg8_decode(fine_map[start + 1 + table.size :])
        super().__init__(self.grey)


def _region_table(grey: NDArray[np.uint8], regions: hrag.Regions) -> bytes:
    """The count less one, then for each strong region its first and last pixel and whether it outshines its father."""
    means = regions.sums(grey) / regions.area
    table = np.column_stack([regions.boxes - (0, 0, 1, 1), means > means[regions.parent]])
    table = table[np.argsort(-regions.strength, kind="stable")[:_REGIONS]]
    return bytes([len(table) - 1]) + table.astype(np.uint8).tobytes()


def _size(packed: bytes) -> tuple[int, int]:
    return packed[0] + 1, packed[1] + 1


def _coarse_grid(width: int, height: int) -> tuple[int, int]:
    short = round(math.sqrt(CELLS * min(width, height) / max(width, height)))
    return (short, CELLS // short) if width <= height else (CELLS // short, short)


def _detail_grid(width: int, height: int) -> tuple[int, int]:
    return math.ceil(width / _DETAIL_STEP), math.ceil(height / _DETAIL_STEP)


def _shrunk(plane: Image.Image, columns: int, rows: int) -> bytes:
    return np.asarray(plane.resize((columns, rows), Image.Resampling.BOX)).round().astype(np.int8).tobytes()
