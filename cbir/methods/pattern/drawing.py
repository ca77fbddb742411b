"""Pictures of a pattern: where its specimens lie in the image, and how well they stand apart."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cbir.methods.pattern import pattern, windows
from cbir.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def project(points: NDArray[np.floating], means: NDArray[np.floating]) -> NDArray[np.float64]:
    """The class-preserving projection of Dhillon, Modha and Spangler, onto three dimensions.

    The axes span the means, so the distances between up to four means are kept exactly, and those between more as
    well as three axes can. Axes that fewer means leave free follow the greatest remaining spread of the points.
    """
    origin = means.mean(axis=0, dtype=np.float64)
    centred = points - origin
    axes = np.linalg.svd(means - origin, full_matrices=False).Vh[: min(len(means) - 1, 3)]
    rest = centred - centred @ axes.T @ axes
    free = np.linalg.svd(rest.T @ rest).Vh
    return centred @ np.vstack([axes, free])[:3].T


def draw(grey: NDArray[np.uint8], settings: Settings) -> "Figure":
    """The picture, the map of its specimens, and its windows in the class-preserving projection."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    energies = windows.energies(grey, settings)
    fitted = pattern.cluster(energies, settings)
    owners, live = fitted.membership.argmax(axis=0), np.flatnonzero(fitted.prior)
    places = project(energies.reshape(len(owners), -1), fitted.mean[live])
    palette = colormaps["tab20"](np.r_[0:20:2, 1:20:2])  # the strong colours first

    figure = Figure(figsize=(12, 4.5), layout=ConstrainedLayoutEngine(h_pad=0.15))
    plain, mapped = figure.add_subplot(1, 3, 1, title="Image"), figure.add_subplot(1, 3, 2, title="Specimens")
    for panel in (plain, mapped):
        panel.imshow(grey, cmap="gray", vmin=0, vmax=255)
        panel.set_axis_off()
    mapped.imshow(palette[windows.spread(owners.reshape(energies.shape[:2]), grey.shape, settings)], alpha=0.5)

    space = figure.add_subplot(1, 3, 3, projection="3d", title="Windows, projected")
    for specimen in live:
        label = f"specimen {specimen}: {fitted.prior[specimen]:.0%}"
        space.scatter(*places[owners == specimen].T, color=palette[specimen], s=8, depthshade=False, label=label)
    space.locator_params(nbins=4)
    figure.legend(loc="outside lower center", ncols=min(len(live), 8), frameon=False, markerscale=2)
    return figure
