"""Compiled passes over a tree given as a parent array.

`upward` lists the regions with every son before his father, so it ends with the root.
"""

import numpy as np

from hrag.compiled import kernel


@kernel
def label_sums(labels: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """Add up `values` (height, width, channels) over the pixels of each label."""
    sums = np.zeros((count, values.shape[2]), values.dtype)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            for channel in range(values.shape[2]):
                sums[np.uint32(labels[y, x]), channel] += values[y, x, channel]
    return sums


@kernel
def label_moments(labels: np.ndarray, count: int) -> np.ndarray:
    """The sums of 1, x, y, xx, xy and yy over the pixels of each label, in half pixels from the image's centre."""
    height, width = labels.shape
    sums = np.zeros((count, 6), np.int64)
    for row in range(height):
        for column in range(width):
            x, y, label = 2 * column + 1 - width, 2 * row + 1 - height, np.uint32(labels[row, column])
            for index, term in enumerate((1, x, y, x * x, x * y, y * y)):
                sums[label, index] += term
    return sums


@kernel
def accumulate(parent: np.ndarray, upward: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Add the rows of each region's descendants to its own, in place."""
    for region in upward[:-1]:
        for channel in range(sums.shape[1]):
            sums[parent[region], channel] += sums[region, channel]
    return sums


@kernel
def subtree_boxes(parent: np.ndarray, upward: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The left, top, right and bottom of each region."""
    height, width = labels.shape
    boxes = np.zeros((len(parent), 4), np.int32)
    for region in range(len(parent)):
        boxes[region, 0], boxes[region, 1] = width, height
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            if x == width or labels[y, x] != labels[y, start]:
                _extend(boxes, labels[y, start], start, y, x, y + 1)
                start = x
    for region in upward:
        _extend(boxes, parent[region], boxes[region, 0], boxes[region, 1], boxes[region, 2], boxes[region, 3])
    return boxes


@kernel
def _extend(boxes: np.ndarray, region: int, left: int, top: int, right: int, bottom: int) -> None:
    boxes[region, 0] = min(boxes[region, 0], left)
    boxes[region, 1] = min(boxes[region, 1], top)
    boxes[region, 2] = max(boxes[region, 2], right)
    boxes[region, 3] = max(boxes[region, 3], bottom)


@kernel
def nearest_marked(parent: np.ndarray, upward: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each region, the first marked one on the way from itself to the root, or the root."""
    nearest = np.empty(len(parent), np.int32)
    nearest[upward[-1]] = upward[-1]
    for index in range(len(upward) - 2, -1, -1):
        region = upward[index]
        nearest[region] = region if marked[region] else nearest[parent[region]]
    return nearest


@kernel
def depths(parent: np.ndarray, upward: np.ndarray) -> np.ndarray:
    """The number of ancestors of each region."""
    depth = np.zeros(len(parent), np.int32)
    for index in range(len(upward) - 2, -1, -1):
        depth[upward[index]] = depth[parent[upward[index]]] + 1
    return depth


@kernel
def preorder(parent: np.ndarray, downward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each region's number in preorder, and its count of descendants.

    `downward` lists fathers before sons, and brothers in the order wanted.
    """
    size = np.zeros(len(parent), np.int32)
    for index in range(len(downward) - 1, 0, -1):
        size[parent[downward[index]]] += size[downward[index]] + 1
    number = np.zeros(len(parent), np.int32)
    taken = np.zeros(len(parent), np.int32)
    for index in range(1, len(downward)):
        region = downward[index]
        number[region] = number[parent[region]] + taken[parent[region]] + 1
        taken[parent[region]] += size[region] + 1
    return number, size


@kernel
def common_ancestors(parent: np.ndarray, upward: np.ndarray, size: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The smallest region that holds both of each pair, given each region's area as `size`.

    It takes logarithmic time, by climbing a whole chain of sons that are most of their fathers at once.
    """
    head = np.empty(len(parent), np.int32)
    head[upward[-1]] = upward[-1]
    for index in range(len(upward) - 2, -1, -1):
        region = upward[index]
        head[region] = head[parent[region]] if 2 * size[region] > size[parent[region]] else region
    found = np.empty(len(pairs), np.int32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while head[a] != head[b]:
            if size[head[a]] < size[head[b]]:
                a = parent[head[a]]
            else:
                b = parent[head[b]]
        found[pair] = a if size[a] > size[b] else b
    return found


@kernel
def coexisting(parent: np.ndarray, iteration: np.ndarray, pairs: np.ndarray, common: np.ndarray) -> list[int]:
    """Climb from each touching pair to its common ancestor, listing the pairs that exist at the same time.

    A pair is coded as `lower * len(parent) + higher`, and may be listed more than once.
    """
    codes = []
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while a != common[pair] and b != common[pair]:
            end_a, end_b = iteration[parent[a]], iteration[parent[b]]
            if iteration[a] < end_b and iteration[b] < end_a:
                codes.append(min(a, b) * len(parent) + max(a, b))
            if end_a <= end_b:
                a = parent[a]
            if end_b <= end_a:
                b = parent[b]
    return codes
