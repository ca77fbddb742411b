"""The size, place, shape and statistics of every region at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from hrag.hierarchy import Hierarchy


def geometry(regions: Hierarchy) -> dict[str, np.ndarray]:
    """Size and place as fractions of the image, central second moments in pixels, and shape."""
    height, width = regions.shape
    x, y, xx, xy, yy = _central_moments(regions)
    spread = np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    left, top, right, bottom = regions.boxes.T
    return {
        "area": regions.area / (height * width),
        "x": x / width + 0.5,
        "y": y / height + 0.5,
        "left": left / width,
        "top": top / height,
        "right": right / width,
        "bottom": bottom / height,
        "moment_xx": xx,
        "moment_xy": xy,
        "moment_yy": yy,
        "orientation": np.degrees(np.arctan2(2 * xy, xx - yy) / 2),
        "elongation": np.sqrt((xx + yy + spread) / (xx + yy - spread)),
        "compactness": compactness(regions),
        "extent": regions.area / ((right - left) * (bottom - top)),
        "perimeter": regions.perimeter,
        "depth": regions.depth,
    }


def compactness(regions: Hierarchy) -> np.ndarray:
    """The moment of inertia of a disc of the same area over the region's own: 1 for a disc, near 0 for a thread."""
    _, _, xx, _, yy = _central_moments(regions)
    return np.minimum(regions.area / (2 * np.pi * (xx + yy)), 1)


def _central_moments(regions: Hierarchy) -> tuple[np.ndarray, ...]:
    """The centroid's offset from the image's centre, and the covariance of x and y."""
    area, x, y, xx, xy, yy = regions.moments.T
    x, y = x / area / 2, y / area / 2
    # A pixel is a unit square, whose own variance is 1/12.
    return x, y, xx / area / 4 - x * x + 1 / 12, xy / area / 4 - x * y, yy / area / 4 - y * y + 1 / 12


def statistics(regions: Hierarchy, values: np.ndarray) -> dict[str, np.ndarray]:
    """Mean, variance, deviation and contrast, with a column for each channel if `values` has channels."""
    values = values.astype(np.float64)
    offset = values.min(axis=(0, 1))
    values -= offset
    sums = regions.sums(values)
    mean = (sums.T / regions.area).T
    variance = np.maximum((regions.sums(values * values).T / regions.area).T - mean**2, 0)
    return {"mean": mean + offset, "variance": variance, "std": np.sqrt(variance), "contrast": contrast(regions, sums)}


def contrast(regions: Hierarchy, sums: np.ndarray) -> np.ndarray:
    """A region's mean less that of the rest of its father, from its `sums`. The root has 0."""
    rest = regions.area[regions.parent] - regions.area
    return np.where(rest > 0, sums.T / regions.area - (sums[regions.parent] - sums).T / np.maximum(rest, 1), 0).T


def custom(
    regions: Hierarchy, values: np.ndarray, functions: Mapping[str, Callable[[np.ndarray, np.ndarray], float]]
) -> dict[str, np.ndarray]:
    """Call each function with every region's mask and the values, both cut to the region's box."""
    if not functions:
        return {}
    number, end = regions.spans
    numbered = number[regions.labels]
    columns: dict[str, list[float]] = {name: [] for name in functions}
    for region, (left, top, right, bottom) in enumerate(regions.boxes.tolist()):
        box = np.s_[top:bottom, left:right]
        mask = (numbered[box] >= number[region]) & (numbered[box] < end[region])
        for name, function in functions.items():
            columns[name].append(function(mask, values[box]))
    return {name: np.array(column) for name, column in columns.items()}
