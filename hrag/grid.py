"""From a grid of pixels or voxels to a graph: which of them start out together, and which of these groups touch.

A set of *joins* is a boolean array (axes, *shape): is a pixel joined to the one before it along each axis?
The kernels see every grid as a flat array, in which that pixel lies one of the `_strides` earlier.
"""

import functools
import math

import numpy as np

from hrag.compiled import kernel

Spacing = tuple[float, ...]
"""The distance between voxels along each axis."""

_LARGEST_FACE = 2**10
_AXIS_BITS = 2
_AXIS_MASK = (1 << _AXIS_BITS) - 1


def face_areas(spacing: Spacing | None) -> list[float]:
    """The area of a voxel's face across each axis, in mm². A pixel's sides are 1."""
    return [math.prod(sorted(spacing)) / step for step in spacing] if spacing else [1, 1]


def faces(spacing: Spacing | None) -> np.ndarray:
    """Small integers in proportion to the `face_areas`, so that their sums are exact."""
    if spacing is None:
        return np.ones(2, np.int64)
    areas = np.array([max(round(_LARGEST_FACE * min(spacing) / step), 1) for step in spacing])
    return areas // np.gcd.reduce(areas)


def sides(axes: int) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """For each axis, the index of every pixel that has one before it, and the index of those."""
    whole = (slice(None),)
    return [((*whole * axis, slice(1, None)), (*whole * axis, slice(-1))) for axis in range(axes)]


def close_pairs(features: np.ndarray, limit: float) -> np.ndarray:
    """Join adjacent pixels whose features (*shape, channels) are at most `limit` apart."""
    axes = features.ndim - 1
    joins = np.zeros((axes, *features.shape[:-1]), bool)
    for joined, (here, _), gaps in zip(joins, sides(axes), _gaps(features), strict=True):
        if features.shape[-1] == 1:
            np.less_equal(gaps[..., 0], int(min(limit, 2**31 - 1)), out=joined[here])
        else:
            np.less_equal(np.einsum("...c,...c", gaps, gaps, dtype=np.float64), limit * limit, out=joined[here])
    return joins


def least_gap(grey: np.ndarray) -> int:
    """The smallest difference but zero between adjacent pixels of a single feature that is not constant."""
    # Less one and unsigned, zero becomes the largest number.
    return min(int((gaps - 1).view(np.uint32).min(initial=2**32 - 1)) for gaps in _gaps(grey)) + 1


def _gaps(features: np.ndarray) -> list[np.ndarray]:
    steps = (features[here] - features[there] for here, there in sides(features.ndim - 1))
    return [np.abs(step, out=step) for step in steps]


def basins(height: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Join the pixels that drain to one minimum of `height`. The inside of a flat zone of `pixels` is a minimum too.

    A pixel with two equally steep ways down takes neither, since any choice would depend on the orientation.
    """
    joins = close_pairs(pixels, 0)
    flat = np.ones(height.shape, bool)
    around = np.full((2, *joins.shape), np.iinfo(height.dtype).max, height.dtype)
    for axis, (here, there) in enumerate(sides(height.ndim)):
        flat[here] &= joins[axis][here]
        flat[there] &= joins[axis][here]
        around[0, axis][here], around[1, axis][there] = height[there], height[here]

    lowest = functools.reduce(np.minimum, around.reshape(-1, *height.shape))
    backward, forward = ways = around == lowest
    bottom = (lowest >= height) & ~flat
    ways &= (ways.sum(axis=(0, 1), dtype=np.uint8) == 1) & ~bottom & ~flat
    for axis, (here, there) in enumerate(sides(height.ndim)):
        drains = backward[axis][here] | forward[axis][there]
        joins[axis][here] = drains | (bottom[here] & bottom[there]) | (flat[here] & flat[there])
    return joins


def components(joins: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the connected groups of joined pixels in the order of their first pixels, and count them."""
    labels = np.empty(joins.shape[1:], np.int32)
    return labels, _link(joins.reshape(len(joins), -1), _strides(labels.shape), labels.reshape(-1))


@kernel
def _link(joins: np.ndarray, strides: np.ndarray, link: np.ndarray) -> int:
    last = len(strides) - 1
    root = count = 0
    for pixel in range(len(link)):
        root = root if joins[last, pixel] else pixel
        for axis in range(last):
            if joins[axis, pixel]:
                other = link[pixel - strides[axis]]
                while link[other] != other:
                    link[other] = link[link[other]]
                    other = link[other]
                root, other = (root, other) if root < other else (other, root)
                link[other] = root
        link[pixel] = root
    for pixel in range(len(link)):
        first = link[pixel] == pixel
        link[pixel] = count if first else link[link[pixel]]
        count += first
    return count


@kernel
def add_totals(labels: np.ndarray, features: np.ndarray, sums: np.ndarray) -> None:
    """To each label's row of `sums`, add its area and then its sum of each feature (pixels, channels)."""
    for pixel in range(len(labels)):
        label = np.uint32(labels[pixel])
        sums[label, 0] += 1
        for channel in range(features.shape[1]):
            sums[label, 1 + channel] += features[pixel, channel]


def contacts(
    labels: np.ndarray, count: int, evidence: np.ndarray | None, spacing: Spacing | None
) -> tuple[np.ndarray, np.ndarray]:
    """Every two labels that touch, once. With `evidence`, also the borders between them.

    A border is the sum of its `faces`, and the sum of each face times the evidence of the two pixels at it.
    """
    flat, strides = labels.reshape(-1), _strides(labels.shape)
    listed, start = np.empty(labels.ndim * labels.size + 1, np.int32), np.zeros(count + 1, np.int32)
    found = _list_faces(flat, np.array(labels.shape), strides, listed)
    by_label = np.empty(found, np.int32)
    _sort_faces(flat, strides, listed, start, by_label)
    pairs, borders = np.empty((found, 2), np.int32), np.zeros((0 if evidence is None else found, 2), np.int64)
    weight = np.empty(0, np.int32) if evidence is None else evidence.reshape(-1)
    edges = _join_faces(flat, strides, by_label, weight, faces(spacing), np.zeros(count, np.int32), pairs, borders)
    return pairs[:edges], borders[:edges]


@kernel
def _list_faces(labels: np.ndarray, shape: np.ndarray, strides: np.ndarray, listed: np.ndarray) -> int:
    """List and count the faces between two labels. A face is the pixel after it, with its axis in the lowest bits."""
    last, found = len(shape) - 1, 0
    for row in range(0, len(labels), shape[last]):
        for axis in range(last, -1, -1):
            stride = strides[axis]
            if axis == last or row // stride % shape[axis]:
                for pixel in range(row + (axis == last), row + shape[last]):
                    listed[np.uint32(found)] = pixel << _AXIS_BITS | axis
                    found += labels[np.uint32(pixel)] != labels[np.uint32(pixel - stride)]
    return found


@kernel
def _sort_faces(
    labels: np.ndarray, strides: np.ndarray, listed: np.ndarray, start: np.ndarray, by_label: np.ndarray
) -> None:
    """A counting sort by the higher of each face's two labels: one pass counts, and the next places."""
    for placing in range(2):
        for index in range(len(by_label)):
            pixel = listed[index] >> _AXIS_BITS
            a, b = labels[np.uint32(pixel)], labels[np.uint32(pixel - strides[listed[index] & _AXIS_MASK])]
            slot = np.uint32((a if a > b else b) + 1 - placing)
            if placing:
                by_label[np.uint32(start[slot])] = listed[index]
            start[slot] += 1
        for label in range(1, 0 if placing else len(start)):
            start[label] += start[label - 1]


@kernel
def _join_faces(
    labels: np.ndarray,
    strides: np.ndarray,
    by_label: np.ndarray,
    evidence: np.ndarray,
    areas: np.ndarray,
    latest: np.ndarray,
    pairs: np.ndarray,
    borders: np.ndarray,
) -> int:
    """Make an edge of the faces between the same two labels. `latest` is each label's last edge to a higher one."""
    edges = 0
    for index in range(len(by_label)):
        axis, p = by_label[index] & _AXIS_MASK, np.uint32(by_label[index] >> _AXIS_BITS)
        q = np.uint32(p - strides[axis])
        a, b = labels[p], labels[q]
        low, high = np.uint32(a if a < b else b), b if a < b else a
        pairs[edges, 0], pairs[edges, 1] = low, high
        known = latest[low]
        edge = latest[low] = known if (pairs[known, 0] == low) & (pairs[known, 1] == high) else edges
        edges += edge == edges
        if len(evidence):
            borders[edge, 0] += areas[axis]
            borders[edge, 1] += areas[axis] * (evidence[p] + evidence[q])
    return edges


def _strides(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
