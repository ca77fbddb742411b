"""An image's pattern: the clusters of its windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbir.methods.pattern import mixture, windows
from cbir.settings import Settings

MOST_CHOSEN = 8
"""The most specimens that `clusters="auto"` gives an image."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """A complex pattern. Its specimens come by falling prior; one that holds no window has a prior of zero."""

    mean: NDArray[np.float32]
    """(specimens, features)"""
    std: NDArray[np.float32]
    """(specimens, features)"""
    prior: NDArray[np.float32]
    """The share of the windows that belong to each specimen."""

    def pack(self, settings: Settings) -> NDArray[np.float32]:
        """One row of means, deviations and prior for each specimen, and rows of zeros up to `capacity(settings)`."""
        packed = np.zeros((capacity(settings), 2 * self.mean.shape[1] + 1), np.float32)
        packed[: len(self.prior)] = np.column_stack([self.mean, self.std, self.prior])
        return packed

    @classmethod
    def unpack(cls, packed: NDArray[np.float32]) -> Self:
        mean, std = np.hsplit(packed[:, :-1], 2)
        return cls(mean, std, packed[:, -1])


def capacity(settings: Settings) -> int:
    """The most specimens that a pattern can have, which is the M of Eq. 10."""
    return MOST_CHOSEN if settings.clusters == "auto" else settings.clusters


def describe(grey: NDArray[np.uint8], settings: Settings) -> Pattern:
    """The pattern of a picture. The same picture always gives the same pattern."""
    fitted = cluster(windows.energies(grey, settings), settings)
    return Pattern(*(each.astype(np.float32) for each in (fitted.mean, np.sqrt(fitted.variance), fitted.prior)))


def cluster(energies: NDArray[np.float32], settings: Settings) -> mixture.Mixture:
    points = energies.reshape(-1, energies.shape[-1])
    if settings.clusters != "auto":
        return mixture.fit(points, settings.clusters)
    # Windows that overlap say the same thing, so only as many count as would tile the picture.
    return mixture.choose(points, MOST_CHOSEN, independent=min(len(points), (windows.SIDE / settings.window) ** 2))


def pattern_type(settings: Settings) -> dict[str, str | list[str]]:
    """The five parts of the PANDA pattern type of which every specimen made with these settings is an instance."""
    features = windows.feature_names(settings)
    return {
        "name": "Specimen",
        "structure": [f"{feature}: (mean: real, std: real)" for feature in features],
        "source": (
            f"set of windows ({settings.window} px, every {settings.step} px of a {windows.SIDE} px square), "
            f"each the {len(features)} sub-band energies of a {settings.levels}-level {settings.wavelet} transform"
        ),
        "measure": "prior: real, the share of the image's windows that belong to the specimen",
        "formula": "a window belongs with probability proportional to prior * product of normal(energy; mean, std)",
    }


def _owners(grey: NDArray[np.uint8], pattern: Pattern, settings: Settings) -> NDArray[np.intp]:
    """For each window, the specimen to which it most probably belongs."""
    energies, live = windows.energies(grey, settings), pattern.prior > 0
    points = energies.reshape(-1, energies.shape[-1])
    owners = mixture.classify(points, pattern.mean[live], pattern.std[live] ** 2, pattern.prior[live])
    return owners.reshape(energies.shape[:2])


def specimen_map(grey: NDArray[np.uint8], pattern: Pattern, settings: Settings) -> NDArray[np.intp]:
    """For each pixel, the specimen of the nearest window."""
    return windows.spread(_owners(grey, pattern, settings), grey.shape, settings)


def specimen_boxes(grey: NDArray[np.uint8], pattern: Pattern, settings: Settings) -> NDArray[np.float64]:
    """For each specimen, the box round the windows that most probably belong to it, in fractions of the picture.

    A specimen that wins no window gets the whole picture.
    """
    owners = _owners(grey, pattern, settings)
    starts = windows.positions(settings)
    boxes = np.tile([0.0, 0.0, windows.SIDE, windows.SIDE], (len(pattern.prior), 1))
    for specimen in np.unique(owners):
        top, left = (starts[each] for each in np.nonzero(owners == specimen))
        boxes[specimen] = left.min(), top.min(), left.max() + settings.window, top.max() + settings.window
    return boxes / windows.SIDE
