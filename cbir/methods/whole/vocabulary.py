"""One frozen Gaussian mixture for all pictures, and how a picture's windows depart from it: a Fisher vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole.windows import MIRRORED, Windows
from hrag.compiled import vector_kernel

Floats = NDArray[np.float32]

_PLACE_WEIGHTS = np.array([1.5, 1.5, 0.3], np.float32)
_NEGLIGIBLE = 4  # a component whose log-likelihood is this far below the best takes no share of a window


def embed(windows: Windows, axes: Floats) -> Floats:
    """Each window and then each one's mirror image, as its coordinates on the axes followed by its place."""
    places = windows.places - np.float32(0.5)
    places[:, 0] = np.abs(places[:, 0])
    points = np.empty((2, len(places), axes.shape[1] + 3), np.float32)
    points[0, :, :-3] = windows.histograms @ axes
    points[1, :, :-3] = windows.histograms @ axes[MIRRORED]
    points[:, :, -3:] = places * _PLACE_WEIGHTS
    return points.reshape(2 * len(places), -1)


@dataclass(frozen=True)
class Vocabulary:
    axes: Floats
    """The principal axes of histograms, as columns."""
    means: Floats
    variances: Floats
    priors: Floats

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats]:
        """Each component's log-density, as a linear function of a point and its square."""
        slopes = np.hstack([self.means / self.variances, -0.5 / self.variances]).T.copy()
        return slopes, np.log(self.priors) - 0.5 * (self.means**2 / self.variances + np.log(self.variances)).sum(1)

    def residuals(self, windows: Windows, shares: Floats | None = None) -> Floats:
        """The sums of the windows' first- and second-order residuals: (parts, components, 2, coordinates).

        `shares` says how much of each window belongs to each part. By default there is one part, with all of them.
        """
        points = embed(windows, self.axes)
        powers = np.hstack([points, points * points])
        slopes, offsets = self._log_density
        likelihoods = powers @ slopes
        likelihoods += offsets
        best = likelihoods.max(1)
        weights = windows.weights[None] if shares is None else windows.weights * shares
        return np.stack([self._centred(*_moments(powers, likelihoods, best, np.tile(part, 2))) for part in weights])

    def _centred(self, counts: Floats, sums: Floats) -> Floats:
        counts, (first, second) = counts[:, None], np.hsplit(sums, 2)
        shift = first - counts * self.means
        spread = (second - self.means * (first + shift)) / self.variances - counts
        return np.stack([shift / np.sqrt(self.variances), spread * 0.5**0.5], axis=1)


def gains(residuals: Floats) -> Floats:
    """The factors that take signed square roots, even out the components, and leave a vector of unit length."""
    sizes = np.abs(residuals) + np.float32(1e-12)
    lengths = np.sqrt(sizes.sum(-1, keepdims=True))
    # A component that few windows reach would be noise at full length.
    evening = 1 / (lengths + np.float32(2))
    return evening / (np.sqrt(sizes) * np.linalg.norm(evening * lengths))


@vector_kernel
def _moments(powers: Floats, likelihoods: Floats, best: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """One E-step: each component's weighted count and sum of the points."""
    components = likelihoods.shape[1]
    counts, sums = np.zeros(components, np.float32), np.zeros((components, powers.shape[1]), np.float32)
    near, odds = np.empty(components, np.int64), np.empty(components, np.float32)
    for point in range(len(powers)):
        if weights[point] == 0:
            continue
        found, total, least = 0, np.float32(0), best[point] - np.float32(_NEGLIGIBLE)
        for component in range(components):
            if likelihoods[point, component] > least:
                near[found] = component
                odds[found] = np.exp(likelihoods[point, component] - best[point])
                total += odds[found]
                found += 1
        for entry in range(found):
            component, share = near[entry], weights[point] * odds[entry] / total
            counts[component] += share
            for coordinate in range(powers.shape[1]):
                sums[component, coordinate] += share * powers[point, coordinate]
    return counts, sums
