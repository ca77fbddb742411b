"""Blobworld's contrast, polarity and anisotropy, each pixel at its own scale (Carson, Belongie, Greenspan, Malik)."""

import numpy as np

from hrag import filters
from hrag.compiled import kernel

SCALES = np.arange(8) / 2
SETTLED = 0.02
"""A pixel takes the first scale at which its smoothed polarity differs by at most this from the scale before."""


def texture(grey: np.ndarray) -> np.ndarray:
    """Contrast, polarity and anisotropy as (height, width, 3), for grey values between 0 and 1.

    Where the image is flat, or no direction dominates, polarity and anisotropy are 0.
    """
    dx, dy = filters.gradient(grey)
    products = dx * dx, dx * dy, dy * dy
    margin = len(filters.bell(SCALES[-1])) - 1
    padded = np.pad(dx, margin, "edge"), np.pad(dy, margin, "edge")
    chosen = np.zeros((3, *grey.shape), np.float32)
    undecided = np.ones(grey.shape, bool)
    before = np.full(grey.shape, np.inf, np.float32)
    for scale in SCALES:
        weights = filters.bell(scale)
        xx, xy, yy = (filters.blur(product, weights) for product in products)
        measures = _measure(xx, xy, yy, *padded, weights)
        smoothed = filters.blur(measures[1], filters.bell(2 * scale))
        _choose(chosen, undecided, measures, smoothed, before)
        before = smoothed
    return np.moveaxis(chosen, 0, -1)


@kernel
def _choose(
    chosen: np.ndarray, undecided: np.ndarray, measures: np.ndarray, now: np.ndarray, before: np.ndarray
) -> None:
    """Undecided pixels take this scale's measures, and keep them if their polarity has settled."""
    for y in range(now.shape[0]):
        for index in range(3):
            for x in range(now.shape[1]):
                new, old = measures[index, y, x], chosen[index, y, x]
                chosen[index, y, x] = new if undecided[y, x] else old
        for x in range(now.shape[1]):
            undecided[y, x] &= abs(now[y, x] - before[y, x]) > np.float32(SETTLED)


@kernel
def _measure(
    xx: np.ndarray, xy: np.ndarray, yy: np.ndarray, dx: np.ndarray, dy: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Contrast, polarity and anisotropy at one scale, from the structure tensor and the padded gradient."""
    height, width = xx.shape
    margin = (dx.shape[0] - height) // 2
    zero, two = np.float32(0), np.float32(2)
    measures = np.empty((3, height, width), np.float32)
    nx, ny = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        for x in range(width):
            trace, lead, skew = xx[y, x] + yy[y, x], xx[y, x] - yy[y, x], two * xy[y, x]
            spread = np.sqrt(lead * lead + skew * skew)  # the larger eigenvalue less the smaller
            measures[0, y, x] = two * np.sqrt(trace)
            measures[2, y, x] = two * spread / (trace + spread) if spread > 0 else zero
            # The dominant eigenvector. Polarity is a ratio, so neither its length nor its sign matters.
            long = abs(lead) + spread
            nx[x], ny[x] = (long, skew) if lead >= 0 else (skew, long)
        net, gross = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for far in range(len(weights)):
            for near in range(far + 1):
                repeats = 8 if far == 0 else 2 if near == 0 or near == far else 1
                weight = weights[far] * weights[near] / np.float32(repeats)
                _add_ring(dx, dy, nx, ny, y + margin, margin, far, near, weight, net, gross)
        for x in range(width):
            measures[1, y, x] = abs(net[x]) / gross[x] if gross[x] > 0 else zero
    return measures


@kernel
def _add_ring(
    dx: np.ndarray,
    dy: np.ndarray,
    nx: np.ndarray,
    ny: np.ndarray,
    y: int,
    margin: int,
    far: int,
    near: int,
    weight: float,
    net: np.ndarray,
    gross: np.ndarray,
) -> None:
    """Along a row, add the slopes along n at the eight turns and mirrorings of the offset (far, near).

    They are added in pairs that a turn or mirroring only swaps, so the rounding is the same in every orientation.
    """
    far_left, left = np.uint32(margin - far), np.uint32(margin - near)
    far_right, right = np.uint32(margin + far), np.uint32(margin + near)

    def slope(row: int, column: np.uint32, x: int) -> float:
        return dx[row, column + x] * nx[x] + dy[row, column + x] * ny[x]

    for x in range(np.uint32(len(net))):
        a, b = slope(y + near, far_right, x), slope(y - near, far_left, x)
        c, d = slope(y + far, left, x), slope(y - far, right, x)
        e, f = slope(y - near, far_right, x), slope(y + near, far_left, x)
        g, h = slope(y + far, right, x), slope(y - far, left, x)
        net[x] += weight * (((a + b) + (c + d)) + ((e + f) + (g + h)))
        gross[x] += weight * (((abs(a) + abs(b)) + (abs(c) + abs(d))) + ((abs(e) + abs(f)) + (abs(g) + abs(h))))
