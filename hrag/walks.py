"""Compiled passes over a tree given as a parent array.

`upward` lists the regions with every son before his father, so it ends with the root.
"""

import numpy as np

from hrag.compiled import kernel


@kernel
def subtree_sums(parent: np.ndarray, upward: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add up `values` (pixels, channels) over each region, given the smallest region of each pixel."""
    channels = values.shape[1]
    sums = np.zeros((len(parent), channels), values.dtype)
    for pixel in range(len(labels)):
        for channel in range(channels):
            sums[labels[pixel], channel] += values[pixel, channel]
    for index in range(len(upward) - 1):
        region = upward[index]
        for channel in range(channels):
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
        for x in range(width):
            _extend(boxes, labels[y, x], x, y, x + 1, y + 1)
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
def preorder(parent: np.ndarray, downward: np.ndarray) -> np.ndarray:
    """Each region's number in preorder. `downward` lists fathers before sons, and brothers in the order wanted."""
    size = np.zeros(len(parent), np.int32)
    for index in range(len(downward) - 1, 0, -1):
        size[parent[downward[index]]] += size[downward[index]] + 1
    number = np.zeros(len(parent), np.int32)
    taken = np.zeros(len(parent), np.int32)
    for index in range(1, len(downward)):
        region = downward[index]
        number[region] = number[parent[region]] + taken[parent[region]] + 1
        taken[parent[region]] += size[region] + 1
    return number


@kernel
def common_ancestors(parent: np.ndarray, upward: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smallest region that holds both of each pair, in logarithmic time by climbing whole heavy paths."""
    size = np.zeros(len(parent), np.int32)
    for index in range(len(upward) - 1):
        size[parent[upward[index]]] += size[upward[index]] + 1
    head = np.empty(len(parent), np.int32)
    head[upward[-1]] = upward[-1]
    for index in range(len(upward) - 2, -1, -1):
        region = upward[index]
        head[region] = head[parent[region]] if 2 * size[region] >= size[parent[region]] - 1 else region
    found = np.empty(len(first), np.int32)
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        while head[a] != head[b]:
            if size[head[a]] < size[head[b]]:
                a = parent[head[a]]
            else:
                b = parent[head[b]]
        found[pair] = a if size[a] > size[b] else b
    return found


@kernel
def coexisting(
    parent: np.ndarray, iteration: np.ndarray, first: np.ndarray, second: np.ndarray, common: np.ndarray
) -> list[int]:
    """Climb from each touching pair to its common ancestor, listing the pairs that exist at the same time.

    A pair is coded as `lower * len(parent) + higher`, and may be listed more than once.
    """
    codes = []
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        while a != common[pair] and b != common[pair]:
            end_a, end_b = iteration[parent[a]], iteration[parent[b]]
            if iteration[a] < end_b and iteration[b] < end_a:
                codes.append(min(a, b) * len(parent) + max(a, b))
            if end_a <= end_b:
                a = parent[a]
            if end_b <= end_a:
                b = parent[b]
    return codes
