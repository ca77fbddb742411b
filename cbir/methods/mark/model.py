"""What `benchmarks.fitting.marks` learnt from real pictures."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.declaration import MODEL


class Model(NamedTuple):
    mean: NDArray[np.float32]
    """Of the maps of regions."""
    axes: NDArray[np.float32]
    """A column for each bit of a code."""
    strangers: NDArray[np.float32]
    """A mosaic of the coarse maps of assorted pictures, on which a mark's matches are chance."""


@cache
def load() -> Model:
    with np.load(MODEL) as file:
        return Model(*(file[name].astype(np.float32) for name in Model._fields))
