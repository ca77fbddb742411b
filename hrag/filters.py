"""Filters that commute with the eight turns and mirrorings of an image, bit for bit."""

import numpy as np

from hrag.compiled import kernel


def tent(values: np.ndarray, radius: int) -> np.ndarray:
    """A `box` twice over, which weighs the centre most."""
    return box(box(values, radius), radius)


@kernel
def box(values: np.ndarray, radius: int) -> np.ndarray:
    """The rounded mean of int32 over the pixels of the image that lie within `radius` along both axes."""
    height, width = values.shape
    means = np.empty((height, width), np.int32)
    columns = np.zeros(width, np.int64)
    running = np.zeros(width + 2 * radius + 1, np.int64)
    span = np.empty(width)
    for x in range(width):
        span[x] = min(x + radius + 1, width) - max(x - radius, 0)
    for y in range(-radius, height):
        if y + radius < height:
            for x in range(width):
                columns[x] += values[y + radius, x]
        if y - radius > 0:
            for x in range(width):
                columns[x] -= values[y - radius - 1, x]
        if y >= 0:
            inside, ahead = running[radius + 1 :], running[2 * radius + 1 :]
            total = 0
            for x in range(width):
                total += columns[x]
                inside[x] = total
            for x in range(radius):
                inside[width + x] = total
            rows = min(y + radius + 1, height) - max(y - radius, 0)
            for x in range(width):
                means[y, x] = np.rint((ahead[x] - running[x]) / (rows * span[x]))
    return means


def gradient(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central differences along x and y, in float32. The edge of the image is repeated."""
    padded = np.pad(values.astype(np.float32, order="C"), 1, "edge")
    return (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2, (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2


def steepness(features: np.ndarray) -> np.ndarray:
    """The length of the gradient over all channels of (height, width, channels)."""
    slopes = (gradient(features[..., channel]) for channel in range(features.shape[2]))
    return np.sqrt(sum(x * x + y * y for x, y in slopes))


def bell(sigma: float) -> np.ndarray:
    """The weights of a Gaussian at 0, 1, 2... pixels, cut at two deviations. With their mirror image they sum to 1."""
    weights = np.exp(-0.5 * (np.arange(np.ceil(2 * sigma) + 1) / sigma) ** 2) if sigma else np.ones(1)
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


@kernel
def blur(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Filter float32 with a `bell`, repeating the edge.

    Rounding depends on which axis goes first, so this is the mean of both orders.
    """
    one, other = _down(_across(values, weights), weights), _across(_down(values, weights), weights)
    for y in range(one.shape[0]):
        for x in range(one.shape[1]):
            one[y, x] = (one[y, x] + other[y, x]) * np.float32(0.5)
    return one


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
