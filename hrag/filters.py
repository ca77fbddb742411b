"""Filters that commute with every turn and mirroring of a picture or a volume, bit for bit."""

import functools
from collections.abc import Sequence

import numpy as np

from hrag.compiled import kernel
from hrag.grid import Spacing


def symmetric_sum(terms: Sequence[np.ndarray]) -> np.ndarray:
    """The sum of one term for each axis, rounded alike in whichever order they come."""
    if len(terms) == 2:
        return terms[0] + terms[1]
    low, high = np.minimum(terms[0], terms[1]), np.maximum(terms[0], terms[1])
    return (low + np.minimum(high, terms[2])) + np.maximum(high, terms[2])


def tent(values: np.ndarray, radii: int | Sequence[int]) -> np.ndarray:
    """A `box` twice over, which weighs the centre most."""
    return box(box(values, radii), radii)


def box(values: np.ndarray, radii: int | Sequence[int]) -> np.ndarray:
    """The rounded mean of int32 over the pixels of the image that lie within each axis's radius."""
    volume = values.reshape(-1, *values.shape[-2:])
    deep, down, across = [0, *np.broadcast_to(radii, values.ndim).tolist()][-3:]
    _, height, width = volume.shape
    x = np.arange(width, dtype=np.float64)
    spans = np.minimum(x + across + 1, width) - np.maximum(x - across, 0)
    means, slab = np.empty(volume.shape, np.int32), np.zeros((height, width), np.int64)
    columns, running = np.empty(width, np.int64), np.zeros(width + 2 * across + 1, np.int64)
    _slide(volume, deep, down, across, spans, slab, columns, running, means)
    return means.reshape(values.shape)


@kernel
def _slide(
    values: np.ndarray,
    deep: int,
    down: int,
    across: int,
    spans: np.ndarray,
    slab: np.ndarray,
    columns: np.ndarray,
    running: np.ndarray,
    means: np.ndarray,
) -> None:
    """`slab` adds up the planes in reach, `columns` its rows in reach, and `running` all columns so far."""
    depth, height, width = values.shape
    planes, inside, ahead = 0, np.uint32(across + 1), np.uint32(2 * across + 1)
    for z in range(-deep, depth):
        for plane, sign in (z + deep, 1), (z - deep - 1, -1):
            if 0 <= plane < depth:
                planes += sign
                for y in range(height):
                    for x in range(width):
                        slab[y, x] += values[plane, y, x] if sign > 0 else -values[plane, y, x]
        rows = 0
        for x in range(width):
            columns[x] = 0
        for y in range(-down, height if z >= 0 else -down):
            for row, sign in (y + down, 1), (y - down - 1, -1):
                if 0 <= row < height:
                    rows += sign
                    for x in range(width):
                        columns[x] += slab[row, x] if sign > 0 else -slab[row, x]
            if y >= 0:
                total = 0
                for x in range(np.uint32(width)):
                    total += columns[x]
                    running[inside + x] = total
                for x in range(across):
                    running[inside + width + x] = total
                for x in range(np.uint32(width)):
                    means[z, y, x] = np.rint((running[ahead + x] - running[x]) / (planes * rows * spans[x]))


def gradient(values: np.ndarray) -> list[np.ndarray]:
    """Central differences along x, y (and z), in float32. The edge of the image is repeated."""
    padded = np.pad(values.astype(np.float32, order="C"), 1, "edge")

    def shifted(axis: int, part: slice) -> np.ndarray:
        return padded[tuple(part if each == axis else slice(1, -1) for each in range(values.ndim))]

    return [(shifted(axis, slice(2, None)) - shifted(axis, slice(-2))) / 2 for axis in reversed(range(values.ndim))]


def steepness(features: np.ndarray, spacing: Spacing | None) -> np.ndarray:
    """The length of the gradient over all channels of (*shape, channels), for a step of the finest spacing."""

    def squared(channel: np.ndarray) -> np.ndarray:
        slopes = gradient(channel)
        if spacing:
            slopes = [slope * (min(spacing) / step) for slope, step in zip(slopes, spacing[::-1], strict=True)]
        return symmetric_sum([slope * slope for slope in slopes])

    return np.sqrt(functools.reduce(np.add, map(squared, np.moveaxis(features, -1, 0))))


def bell(sigma: float) -> np.ndarray:
    """The weights of a Gaussian at 0, 1, 2... pixels, cut at two deviations. With their mirror image they sum to 1."""
    weights = np.exp(-0.5 * (np.arange(np.ceil(2 * sigma) + 1) / sigma) ** 2) if sigma else np.ones(1)
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


def blur(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Filter float32 with a `bell`, repeating the edge.

    Rounding depends on which axis goes first, so this is the mean of both orders.
    """
    both = _down(_across(values, weights), weights)
    both += _across(_down(values, weights), weights)
    both *= 0.5
    return both


@kernel
def _down(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    height, width = values.shape
    result = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            result[y, x] = weights[0] * values[y, x]
        for reach in range(1, len(weights)):
            above, below, weight = max(y - reach, 0), min(y + reach, height - 1), weights[reach]
            for x in range(width):
                result[y, x] += weight * (values[above, x] + values[below, x])
    return result


@kernel
def _across(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    height, width = values.shape
    margin = len(weights) - 1
    result = np.empty((height, width), np.float32)
    row = np.empty(width + 2 * margin, np.float32)
    inside = row[margin:]
    for y in range(height):
        for x in range(margin):
            row[x], inside[width + x] = values[y, 0], values[y, width - 1]
        for x in range(width):
            inside[x] = values[y, x]
            result[y, x] = weights[0] * values[y, x]
        for reach in range(1, len(weights)):
            left, right, weight = np.uint32(margin - reach), np.uint32(margin + reach), weights[reach]
            for x in range(np.uint32(width)):
                result[y, x] += weight * (row[left + x] + row[right + x])
    return result
