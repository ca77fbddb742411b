"""From the pixel grid to a graph: which pixels start out together, and which of these groups touch.

A set of *joins* is a boolean array (2, height, width): is a pixel joined to the one on its left, and to the one above?
"""

import numpy as np

from hrag.compiled import kernel

LEFT, ABOVE = range(2)


def close_pairs(features: np.ndarray, limit: float) -> np.ndarray:
    """Join adjacent pixels whose features (height, width, channels) are at most `limit` apart."""
    joins = np.zeros((2, *features.shape[:2]), bool)
    for joined, gaps in zip((joins[LEFT, :, 1:], joins[ABOVE, 1:]), _gaps(features), strict=True):
        if features.shape[2] == 1:
            np.less_equal(gaps[..., 0], int(min(limit, 2**31 - 1)), out=joined)
        else:
            np.less_equal(np.einsum("yxc,yxc->yx", gaps, gaps, dtype=np.float64), limit * limit, out=joined)
    return joins


def least_gap(grey: np.ndarray) -> int:
    """The smallest difference but zero between adjacent pixels of a single feature that is not constant."""
    # Less one and unsigned, zero becomes the largest number.
    return min(int((gaps - 1).view(np.uint32).min(initial=2**32 - 1)) for gaps in _gaps(grey)) + 1


def _gaps(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    across, down = features[:, 1:] - features[:, :-1], features[1:] - features[:-1]
    return np.abs(across, out=across), np.abs(down, out=down)


def basins(height: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Join the pixels that drain to one minimum of `height`. The inside of a flat zone of `pixels` is a minimum too.

    A pixel with two equally steep ways down takes neither, since any choice would depend on the orientation.
    """
    sides = (LEFT, np.s_[:, 1:], np.s_[:, :-1]), (ABOVE, np.s_[1:], np.s_[:-1])
    joins = close_pairs(pixels, 0)
    flat = np.ones(height.shape, bool)
    for side, here, there in sides:
        flat[here] &= joins[side][here]
        flat[there] &= joins[side][here]

    around = np.pad(height, 1, constant_values=np.iinfo(height.dtype).max)
    left, above, right, below = around[1:-1, :-2], around[:-2, 1:-1], around[1:-1, 2:], around[2:, 1:-1]
    lowest = np.minimum(np.minimum(left, right), np.minimum(above, below))
    ways = np.array([neighbour == lowest for neighbour in (left, above, right, below)])
    bottom = (lowest >= height) & ~flat
    ways &= (ways.sum(axis=0, dtype=np.uint8) == 1) & ~bottom & ~flat
    for side, here, there in sides:
        drains = ways[side][here] | ways[side + 2][there]
        joins[side][here] = drains | (bottom[here] & bottom[there]) | (flat[here] & flat[there])
    return joins


@kernel
def components(joins: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the connected groups of joined pixels in the order of their first pixels, and count them."""
    _, height, width = joins.shape
    left, above = joins[LEFT].reshape(-1), joins[ABOVE].reshape(-1)
    link = np.empty(height * width, np.int32)
    root = 0
    for pixel in range(height * width):
        root = root if left[pixel] else pixel
        if above[pixel]:
            other = link[pixel - width]
            while link[other] != other:
                link[other] = link[link[other]]
                other = link[other]
            link[max(root, other)] = min(root, other)
            root = min(root, other)
        link[pixel] = root
    count = 0
    for pixel in range(height * width):
        first = link[pixel] == pixel
        link[pixel] = count if first else link[link[pixel]]
        count += first
    return link.reshape(height, width), count


@kernel
def totals(labels: np.ndarray, count: int, features: np.ndarray) -> np.ndarray:
    """For each label, its area and then its sum of each feature."""
    sums = np.zeros((count, 1 + features.shape[2]), np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = np.uint32(labels[y, x])
            sums[label, 0] += 1
            for channel in range(features.shape[2]):
                sums[label, 1 + channel] += features[y, x, channel]
    return sums


@kernel
def contacts(labels: np.ndarray, count: int, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every two labels that touch, once. Unless `evidence` is empty, also the borders between them.

    A border is its length in pixel sides, and the sum of the evidence of the two pixels at each of these.
    """
    height, width = labels.shape
    flat, weight = labels.reshape(-1), evidence.reshape(-1)
    # A side is 2p for the one on the left of pixel p, and 2p + 1 for the one above it.
    sides = np.empty(2 * height * width + 1, np.int32)
    found = 0
    for y in range(height):
        for x in range(1, width):
            sides[found] = 2 * (y * width + x)
            found += labels[y, x] != labels[y, x - 1]
        for x in range(width if y else 0):
            sides[found] = 2 * (y * width + x) + 1
            found += labels[y, x] != labels[y - 1, x]
    start = np.zeros(count + 1, np.int32)
    for side in sides[:found]:
        start[max(flat[side >> 1], flat[(side >> 1) - (width if side & 1 else 1)]) + 1] += 1
    for label in range(count):
        start[label + 1] += start[label]
    by_label = np.empty(found, np.int32)
    for side in sides[:found]:
        label = max(flat[side >> 1], flat[(side >> 1) - (width if side & 1 else 1)])
        by_label[start[label]] = side
        start[label] += 1

    pairs = np.empty((found, 2), np.int32)
    borders = np.zeros((found if len(weight) else 0, 2), np.int64)
    latest = np.zeros(count, np.int32)  # the last edge made that has this as its lower label
    edges = 0
    for side in by_label:
        p, q = side >> 1, (side >> 1) - (width if side & 1 else 1)
        low, high = min(flat[p], flat[q]), max(flat[p], flat[q])
        pairs[edges, 0], pairs[edges, 1] = low, high
        edge = latest[low] if (pairs[latest[low], 0] == low) & (pairs[latest[low], 1] == high) else edges
        latest[low] = edge
        edges += edge == edges
        if len(weight):
            borders[edge, 0] += 1
            borders[edge, 1] += weight[p] + weight[q]
    return pairs[:edges], borders[:edges]
