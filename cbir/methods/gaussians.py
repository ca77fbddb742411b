"""Gaussian filters as matrices, which blur and sample a picture's rows or columns in one product."""

import functools

import numpy as np
from numpy.typing import NDArray


@functools.lru_cache(maxsize=256)
def gaussians(
    length: int, step: float, deviation: float, orders: int = 1, *, reach: float = 3.5, repeat_edges: bool = True
) -> NDArray[np.float32]:
    """(orders, samples, length): a Gaussian and its derivatives at centred places that are `step` apart.

    The bell is lowered so that it meets zero at `reach` deviations. Beyond its ends a line repeats its last values,
    or else counts for nothing.
    """
    count = max(1, round(length / step))
    centres = (length - 1) / 2 + (np.arange(count)[:, None] - (count - 1) / 2) * step
    radius = int(reach * deviation) + 1
    taps = np.rint(centres).astype(np.intp) + np.arange(-radius, radius + 1)
    offsets = (taps - centres) / deviation
    bell = np.maximum(np.exp(-(offsets**2) / 2) - np.exp(-(reach**2) / 2), 0)
    if not repeat_edges:
        bell *= (taps >= 0) & (taps < length)
    bell /= bell.sum(axis=1, keepdims=True)
    slopes = [bell * (power - (bell * power).sum(axis=1, keepdims=True)) for power in (offsets, offsets**2)]
    places = (np.arange(count)[:, None] * length + taps.clip(0, length - 1)).ravel()
    filters = [np.bincount(places, weights.ravel(), count * length) for weights in [bell, *slopes][:orders]]
    return np.array(filters, np.float32).reshape(orders, count, length)
