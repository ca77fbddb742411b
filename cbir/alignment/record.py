"""What is stored of a picture for alignment: coarse `places` to scan, and a `sketch` to look at closely."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.alignment import detail
from cbir.alignment.geometry import Floats
from cbir.alignment.maps import CHANNELS, Map, Pyramid

CELLS = 454
"""The most cells in a coarse map. With nine bytes for each and two for the picture's size, they fill 4 KB."""
SAMPLES = 4
"""Samples along the side of a coarse cell."""
SKETCH_BYTES = 16_000

_DETAIL_STEP = 4


@dataclass(frozen=True, eq=False)
class Record:
    places: NDArray[np.int8]
    sketch: bytes


def describe(grey: NDArray[np.uint8], regions: object = None) -> Record:
    """Describe a working picture, whose sides are at most 256."""
    height, width = grey.shape
    pyramid, (columns, rows) = Pyramid(grey), _coarse_grid(width, height)
    cells = pyramid.map(np.diag(pyramid.size / (columns, rows)), pyramid.size / 2, columns, rows, SAMPLES)
    fine = Image.fromarray(detail.measure(grey))
    size = bytes([width - 1, height - 1])
    places = size + np.rint(127 * cells).astype(np.int8).tobytes() + _shrunk(fine, columns, rows)
    head = size + _shrunk(fine, *_detail_grid(width, height))
    for quality in (80, 60, 40, 20, 5):
        sketch = head + imagecodecs.jpeg8_encode(np.ascontiguousarray(grey), level=quality)
        if len(sketch) <= SKETCH_BYTES:
            break
    return Record(np.frombuffer(places.ljust(2 + CELLS * (CHANNELS + 1), b"\0"), np.int8), sketch)


class Places(NamedTuple):
    """A picture's coarse map. Its cells are nearly square, and tile the picture."""

    size: Floats
    cells: Map
    detail: NDArray[np.int8]

    @classmethod
    def unpack(cls, places: NDArray[np.int8]) -> Self:
        width, height = _size(places[:2].tobytes())
        columns, rows = _coarse_grid(width, height)
        end = 2 + rows * columns * CHANNELS
        cells = places[2:end].reshape(rows, columns, CHANNELS) * np.float32(1 / 127)
        return cls(np.array([width, height], float), cells, places[end : end + rows * columns].reshape(rows, columns))


class Sketch(Pyramid):
    """The working picture as a JPEG kept it, and its detail as measured before that."""

    def __init__(self, sketch: bytes) -> None:
        columns, rows = _detail_grid(*_size(sketch))
        self.detail = np.frombuffer(sketch, np.int8, rows * columns, 2).reshape(rows, columns)
        self.grey = imagecodecs.jpeg8_decode(sketch[2 + rows * columns :])
        super().__init__(self.grey)


def _size(packed: bytes) -> tuple[int, int]:
    return packed[0] + 1, packed[1] + 1


def _coarse_grid(width: int, height: int) -> tuple[int, int]:
    short = round(math.sqrt(CELLS * min(width, height) / max(width, height)))
    return (short, CELLS // short) if width <= height else (CELLS // short, short)


def _detail_grid(width: int, height: int) -> tuple[int, int]:
    return math.ceil(width / _DETAIL_STEP), math.ceil(height / _DETAIL_STEP)


def _shrunk(plane: Image.Image, columns: int, rows: int) -> bytes:
    return np.rint(plane.resize((columns, rows), Image.Resampling.BOX)).astype(np.int8).tobytes()
