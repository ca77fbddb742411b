"""Passes over a tree given as a parent array.

`upward` lists the regions with every son before his father, so it ends with the root. Kernels write into arrays that
they are given, since each one that allocates takes longer to compile.
"""

import numpy as np

from hrag.compiled import kernel

PICTURE_MOMENTS, VOLUME_MOMENTS = 6, 10
FIRST, SECOND = [1, 2, 6], [[3, 4, 7], [4, 5, 8], [7, 8, 9]]
"""The columns of the moments that hold the sums of x, y and z, and of their products."""


@kernel
def add_values(labels: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add each pixel's row of `values` to its label's row of `sums`."""
    for pixel in range(len(labels)):
        for channel in range(values.shape[1]):
            sums[np.uint32(labels[pixel]), channel] += values[pixel, channel]


@kernel
def add_moments(labels: np.ndarray, sums: np.ndarray) -> None:
    """Add up 1, x, y, xx, xy, yy and, given room, z, xz, yz and zz, in half voxels from the volume's centre."""
    depth, height, width = labels.shape
    for plane in range(depth):
        for row in range(height):
            y, z = 2 * row + 1 - height, 2 * plane + 1 - depth
            for column in range(width):
                x, label = 2 * column + 1 - width, np.uint32(labels[plane, row, column])
                planar, spatial = (1, x, y, x * x, x * y, y * y), (z, x * z, y * z, z * z)
                for index in range(PICTURE_MOMENTS):
                    sums[label, index] += planar[index]
                if sums.shape[1] == VOLUME_MOMENTS:
                    for index in range(VOLUME_MOMENTS - PICTURE_MOMENTS):
                        sums[label, PICTURE_MOMENTS + index] += spatial[index]


@kernel
def accumulate(parent: np.ndarray, upward: np.ndarray, sums: np.ndarray) -> None:
    """Add the rows of each region's descendants to its own."""
    for index in range(len(upward) - 1):
        for channel in range(sums.shape[1]):
            sums[parent[upward[index]], channel] += sums[upward[index], channel]


def boxes(parent: np.ndarray, upward: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each region's least x, y (and z), and then one more than its greatest."""
    corners = np.full((len(parent), 2 * labels.ndim), np.iinfo(np.int32).max, np.int32)
    _lower_corners(parent, upward, labels.reshape(-1, *labels.shape[-2:]), corners)
    corners[:, labels.ndim :] *= -1
    return corners


@kernel
def _lower_corners(parent: np.ndarray, upward: np.ndarray, labels: np.ndarray, corners: np.ndarray) -> None:
    """The far corner is negated, so that every column is a minimum."""
    depth, height, width = labels.shape
    axes = corners.shape[1] // 2
    for z in range(depth):
        for y in range(height):
            start = 0
            for x in range(1, width + 1):
                label = np.uint32(labels[z, y, start])
                if x == width or labels[z, y, x] != label:
                    near, far = (start, y, z), (-x, -y - 1, -z - 1)
                    for axis in range(axes):
                        low, high = corners[label, axis], corners[label, axes + axis]
                        corners[label, axis] = near[axis] if near[axis] < low else low
                        corners[label, axes + axis] = far[axis] if far[axis] < high else high
                    start = x
    for index in range(len(upward)):
        for column in range(2 * axes):
            own, fathers = corners[upward[index], column], corners[parent[upward[index]], column]
            corners[parent[upward[index]], column] = own if own < fathers else fathers


def nearest_marked(parent: np.ndarray, upward: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each region, the first marked one on the way from itself to the root, or the root."""
    nearest = np.arange(len(parent), dtype=np.int32)
    _inherit(parent, upward, ~marked, 0, nearest)
    return nearest


def depths(parent: np.ndarray, upward: np.ndarray) -> np.ndarray:
    """The number of ancestors of each region."""
    depth = np.zeros(len(parent), np.int32)
    _inherit(parent, upward, np.ones(len(parent), bool), 1, depth)
    return depth


@kernel
def _inherit(parent: np.ndarray, upward: np.ndarray, heirs: np.ndarray, step: int, values: np.ndarray) -> None:
    """From the root down, each heir takes his father's value plus `step`."""
    for index in range(len(upward) - 2, -1, -1):
        region = upward[index]
        values[region] = values[parent[region]] + step if heirs[region] else values[region]


def preorder(parent: np.ndarray, downward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each region's number in preorder, and its count of descendants.

    `downward` lists fathers before sons, and brothers in the order wanted.
    """
    number, size, taken = np.zeros((3, len(parent)), np.int32)
    _number(parent, downward, number, size, taken)
    return number, size


@kernel
def _number(parent: np.ndarray, downward: np.ndarray, number: np.ndarray, size: np.ndarray, taken: np.ndarray) -> None:
    for index in range(len(downward) - 1, 0, -1):
        size[parent[downward[index]]] += size[downward[index]] + 1
    for index in range(1, len(downward)):
        region = downward[index]
        number[region] = number[parent[region]] + taken[parent[region]] + 1
        taken[parent[region]] += size[region] + 1


def common_ancestors(parent: np.ndarray, upward: np.ndarray, size: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The smallest region that holds both of each pair, given each region's area as `size`.

    It takes logarithmic time, by climbing a whole chain of sons that are most of their fathers at once.
    """
    found = np.empty(len(pairs), np.int32)
    _climb_chains(parent, nearest_marked(parent, upward, 2 * size <= size[parent]), size, pairs, found)
    return found


@kernel
def _climb_chains(parent: np.ndarray, head: np.ndarray, size: np.ndarray, pairs: np.ndarray, found: np.ndarray) -> None:
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while head[a] != head[b]:
            if size[head[a]] < size[head[b]]:
                a = parent[head[a]]
            else:
                b = parent[head[b]]
        found[pair] = a if size[a] > size[b] else b


def coexisting(parent: np.ndarray, iteration: np.ndarray, pairs: np.ndarray, common: np.ndarray) -> np.ndarray:
    """Climb from each touching pair to its common ancestor, listing the pairs that exist at the same time.

    A pair is coded as `lower * len(parent) + higher`, and may be listed more than once.
    """
    codes = np.empty(_climb_pairs(parent, iteration, pairs, common, np.empty(0, np.int64)), np.int64)
    _climb_pairs(parent, iteration, pairs, common, codes)
    return codes


@kernel
def _climb_pairs(
    parent: np.ndarray, iteration: np.ndarray, pairs: np.ndarray, common: np.ndarray, codes: np.ndarray
) -> int:
    """Count the codes, and write those for which there is room."""
    found = 0
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while a != common[pair] and b != common[pair]:
            end_a, end_b = iteration[parent[a]], iteration[parent[b]]
            if iteration[a] < end_b and iteration[b] < end_a:
                if found < len(codes):
                    codes[found] = a * len(parent) + b if a < b else b * len(parent) + a
                found += 1
            if end_a <= end_b:
                a = parent[a]
            if end_b <= end_a:
                b = parent[b]
    return found
