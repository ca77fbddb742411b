"""The shipped model: a vocabulary of textures, and two projections learned without labels."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.subtree.files import MODEL

Floats = NDArray[np.float32]

TINY = np.float32(1e-12)
"""Added to a length, so that a vector of zeros can be divided by it."""


class Projection(NamedTuple):
    mean: Floats
    axes: Floats

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.axes - self.mean @ self.axes


class Model(NamedTuple):
    texture: Projection
    """From a point's texture to the space of the words, scaled so that a word's reach is one."""
    words: Floats
    region: Projection
    """From a region's measurements to its descriptor. The axes that best tell regions apart come first."""
    summary: Projection
    """From the root's measurements to the image's summary."""

    def save(self, path: Path) -> None:
        np.savez(path, *self.texture, self.words, *self.region, *self.summary)


@functools.cache
def shipped() -> Model:
    with np.load(MODEL) as file:
        arrays = list(file.values())
    return Model(Projection(*arrays[:2]), arrays[2], Projection(*arrays[3:5]), Projection(*arrays[5:]))


def unit(rows: Floats) -> Floats:
    return rows / np.sqrt(np.einsum("...i,...i", rows, rows) + TINY)[..., None]
