"""The size, place, shape and statistics of every region at once."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from hrag.filters import symmetric_sum
from hrag.nesting import Nesting
from hrag.walks import FIRST, SECOND

_NAMES = ("x", "left", "right"), ("y", "top", "bottom"), ("z", "front", "back")
_MM3_IN_ML = 1000


def geometry(regions: Nesting) -> dict[str, np.ndarray]:
    """Size and place as fractions of the image, and shape."""
    described = {"area": regions.area / regions.labels.size}
    starts, ends = np.split(regions.boxes.T, 2)
    for axis, length in enumerate(regions.shape[::-1]):
        fractions = _offset(regions, axis) / length + 0.5, starts[axis] / length, ends[axis] / length
        described |= dict(zip(_NAMES[axis], fractions, strict=True))
    described |= {"compactness": compactness(regions), "extent": regions.area / (ends - starts).prod(axis=0)}
    shape = _volume_shape(regions, regions.spacing) if regions.spacing else _picture_shape(regions)
    return described | shape | {"depth": regions.depth}


def _picture_shape(regions: Nesting) -> dict[str, np.ndarray]:
    xx, xy, yy = (_covariance(regions, *axes) for axes in ((0, 0), (0, 1), (1, 1)))
    spread = np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    return {
        "moment_xx": xx,
        "moment_xy": xy,
        "moment_yy": yy,
        "orientation": np.degrees(np.arctan2(2 * xy, xx - yy) / 2),
        "elongation": np.sqrt((xx + yy + spread) / (xx + yy - spread)),
        "perimeter": regions.perimeter,
    }


def _volume_shape(regions: Nesting, spacing: tuple[float, ...]) -> dict[str, np.ndarray]:
    covariance = np.array([[_covariance(regions, a, b) for a in range(3)] for b in range(3)])
    short, middle, long = np.sqrt(np.linalg.eigvalsh(covariance.T)).T
    return {
        "volume_ml": regions.area * (math.prod(spacing) / _MM3_IN_ML),
        "surface_mm2": regions.perimeter,
        "elongation": long / short,
        "flatness": middle / short,
    }


def compactness(regions: Nesting) -> np.ndarray:
    """The moment of inertia of a disc or ball of the same size over the region's own: 1 for these, 0 for a thread."""
    inertia = symmetric_sum([_covariance(regions, axis, axis) for axis in range(len(regions.shape))])
    if regions.spacing:
        radius = np.cbrt(regions.area * (math.prod(sorted(regions.spacing)) * 3 / (4 * np.pi)))
        return np.minimum(3 / 5 * radius * radius / inertia, 1)
    return np.minimum(regions.area / (2 * np.pi * inertia), 1)


def _offset(regions: Nesting, axis: int) -> np.ndarray:
    """The centroid's x, y or z, in pixels from the image's centre."""
    return regions.moments[:, FIRST[axis]] / regions.area / 2


def _covariance(regions: Nesting, a: int, b: int) -> np.ndarray:
    """Of two of x, y and z, in square pixels, or in a volume in mm²."""
    central = regions.moments[:, SECOND[a][b]] / regions.area / 4 - _offset(regions, a) * _offset(regions, b)
    if a == b:
        central += 1 / 12  # A pixel is a unit square, which has a variance of its own.
    return central * (regions.spacing[-1 - a] * regions.spacing[-1 - b]) if regions.spacing else central


def statistics(regions: Nesting, values: np.ndarray) -> dict[str, np.ndarray]:
    """Mean, variance, deviation and contrast, with a column for each channel if `values` has channels."""
    values = values.astype(np.float64)
    offset = values.min(axis=tuple(range(len(regions.shape))))
    values -= offset
    sums = regions.sums(values)
    mean = (sums.T / regions.area).T
    variance = np.maximum((regions.sums(values * values).T / regions.area).T - mean**2, 0)
    return {"mean": mean + offset, "variance": variance, "std": np.sqrt(variance), "contrast": contrast(regions, sums)}


def contrast(regions: Nesting, sums: np.ndarray) -> np.ndarray:
    """A region's mean less that of the rest of its father, from its `sums`. The root has 0."""
    rest = regions.area[regions.parent] - regions.area
    return np.where(rest > 0, sums.T / regions.area - (sums[regions.parent] - sums).T / np.maximum(rest, 1), 0).T


def custom(
    regions: Nesting, values: np.ndarray, functions: Mapping[str, Callable[[np.ndarray, np.ndarray], float]]
) -> dict[str, np.ndarray]:
    """Call each function with every region's mask and the values, both cut to the region's box."""
    if not functions:
        return {}
    number, end = regions.spans
    numbered = number[regions.labels]
    columns: dict[str, list[float]] = {name: [] for name in functions}
    for region, corners in enumerate(regions.boxes.reshape(len(regions), 2, -1)[..., ::-1].tolist()):
        box = tuple(map(slice, *corners))
        mask = (numbered[box] >= number[region]) & (numbered[box] < end[region])
        for name, function in functions.items():
            columns[name].append(function(mask, values[box]))
    return {name: np.array(column) for name, column in columns.items()}
