"""The shipped prototypes, which give the specimens of all images a common set of names."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cbir.methods.pattern.files import PROTOTYPES
from cbir.settings import Settings

if TYPE_CHECKING:
    from cbir.methods.pattern.pattern import Pattern


def prototypes(pattern: "Pattern", settings: Settings) -> list[int]:
    """The number of each specimen's nearest prototype. Numbers rise with brightness.

    The prototypes are energies of the default wavelet and levels. With any other, the list is empty.
    """
    if (settings.wavelet, settings.levels) != (Settings.wavelet, Settings.levels):
        return []
    return np.square(coordinates(pattern.mean)[:, None] - _centres()).sum(axis=2).argmin(axis=1).tolist()


def coordinates(mean: NDArray[np.float32]) -> NDArray[np.float32]:
    """Where specimens lie among the prototypes: brightness in eighths of the grey scale, and detail by its ratio."""
    return np.column_stack([mean[:, 0] / 256, np.log1p(mean[:, 1:])])


@functools.cache
def _centres() -> NDArray[np.float32]:
    with np.load(PROTOTYPES) as model:
        return model["centres"]
