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
    area = regions.area
    # Twice the offset from the image's centre is an integer that a turn or mirroring at most negates.
    y, x = (np.broadcast_to(axis, regions.shape) for axis in np.ogrid[1 - height : height : 2, 1 - width : width : 2])
    mean_x, mean_y = regions.sums(x) / area / 2, regions.sums(y) / area / 2
    # A pixel is a unit square, whose own variance is 1/12.
    xx = regions.sums(x * x) / area / 4 - mean_x**2 + 1 / 12
    yy = regions.sums(y * y) / area / 4 - mean_y**2 + 1 / 12
    xy = regions.sums(x * y) / area / 4 - mean_x * mean_y
    spread = np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    left, top, right, bottom = (regions.boxes / [width, height, width, height]).T
    return {
        "area": area / (height * width),
        "x": mean_x / width + 0.5,
        "y": mean_y / height + 0.5,
        "left": left,
        "top": top,
        "right": right,
        "bottom": bottom,
        "moment_xx": xx,
        "moment_xy": xy,
        "moment_yy": yy,
        "orientation": np.degrees(np.arctan2(2 * xy, xx - yy) / 2),
        "elongation": np.sqrt((xx + yy + spread) / (xx + yy - spread)),
        "compactness": np.minimum(area / (2 * np.pi * (xx + yy)), 1),
        "extent": area / (height * width) / ((right - left) * (bottom - top)),
        "perimeter": regions.perimeter,
        "depth": regions.depth,
    }


def statistics(regions: Hierarchy, values: np.ndarray) -> dict[str, np.ndarray]:
    """Mean, variance and deviation, and the contrast: the mean less that of the rest of the father."""
    values = values.astype(np.float64)
    offset = values.min(axis=(0, 1))
    values -= offset
    area = regions.area.reshape(-1, *[1] * (values.ndim - 2))
    sums = regions.sums(values)
    mean = sums / area
    variance = np.maximum(regions.sums(values * values) / area - mean**2, 0)
    rest = area[regions.parent] - area
    contrast = np.where(rest > 0, mean - (sums[regions.parent] - sums) / np.maximum(rest, 1), 0)
    return {"mean": mean + offset, "variance": variance, "std": np.sqrt(variance), "contrast": contrast}


def custom(
    regions: Hierarchy, values: np.ndarray, functions: Mapping[str, Callable[[np.ndarray, np.ndarray], float]]
) -> dict[str, np.ndarray]:
    """Call each function with every region's mask and the values, both cut to the region's box."""
    if not functions:
        return {}
    columns: dict[str, list[float]] = {name: [] for name in functions}
    for region, (left, top, right, bottom) in enumerate(regions.boxes):
        box = np.s_[top:bottom, left:right]
        mask = regions.mask(region)[box]
        for name, function in functions.items():
            columns[name].append(function(mask, values[box]))
    return {name: np.array(column) for name, column in columns.items()}
