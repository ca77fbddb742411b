"""From pixels to a tree."""

import numpy as np
from numpy.typing import ArrayLike

from hrag import filters, grid
from hrag.compiled import kernel
from hrag.features import Features, checked, extract
from hrag.merging import criteria, loop
from hrag.tree import Tree

_LEAVES = ("pixels", "basins")


def build(
    pixels: ArrayLike,
    features: str | ArrayLike = "grey",
    criterion: str = "mean",
    *,
    threshold: float = 0,
    leaves: str = "pixels",
) -> Tree:
    """Merge an image into a hierarchy of regions, by the method of Thies et al.

    Each iteration finds the least cost between two adjacent regions, and makes one region of every connected group
    of pairs at exactly that cost. No seed or scan order enters, so a turned or mirrored image gives the same regions.

    Args:
        pixels: (height, width) grey values, or (height, width, 3) RGB.
        features: "grey", "colour", "blobworld", "relief", or your own (height, width[, channels]).
        criterion: "mean" (the distance between the mean features), "ward" (the squared error that merging adds) or
            "boundary" (Ward's, weighted by the steepness and the shortness of the common border).
        threshold: adjacent pixels whose features are at most this far apart all merge in the first iteration.
        leaves: "pixels", or "basins" to start from the far fewer catchment basins of the features' gradient.

    >>> build([[1, 1, 5], [1, 9, 5]]).parent
    array([6, 6, 7, 6, 8, 7, 8, 8, 8], dtype=int32)
    """
    if criterion not in criteria.NAMES:
        raise ValueError(f"criterion must be one of {', '.join(criteria.NAMES)}, not {criterion!r}")
    if leaves not in _LEAVES:
        raise ValueError(f"leaves must be one of {', '.join(_LEAVES)}, not {leaves!r}")
    if not threshold >= 0:
        raise ValueError(f"threshold is a distance, so it cannot be {threshold}")
    if threshold and leaves != "pixels":
        raise ValueError("threshold compares pixels, so it needs leaves='pixels'")
    extracted = extract(checked(pixels, "pixels"), features)
    values = extracted.values
    evidence = _evidence(extracted) if criterion == "boundary" or leaves == "basins" else None

    if evidence is not None and leaves == "basins":
        labels, count = grid.components(grid.basins(evidence, extracted.source))
        limits = []
    else:
        count = values[..., 0].size
        labels = np.arange(count, dtype=np.int32).reshape(values.shape[:2])
        limits = _first_limits(values, criterion, threshold / extracted.unit)
    parent, iteration = np.empty(2 * count - 1, np.int32), np.zeros(2 * count - 1, np.int32)
    parent[count - 1] = count - 1

    present, nodes = labels, np.arange(count, dtype=np.int32)
    for limit in limits:
        groups, number = grid.components(grid.close_pairs(values, limit))
        if number < len(nodes):
            nodes, count = _adopt(present, nodes, groups, number, parent, iteration, count)
            present = groups
    weights = evidence if evidence is not None and criterion == "boundary" else np.empty((0, 0), np.int32)
    count = loop.merge(criterion, present, values, weights, nodes, parent, iteration, count)
    return Tree(parent[:count], iteration[:count], labels, values, extracted.unit)


def _evidence(features: Features) -> np.ndarray:
    """Each pixel's evidence of a boundary: its steepness as an integer share of the greatest, plus a floor."""
    steepness = filters.steepness(features.shading)
    return (steepness * (2**20 / max(steepness.max(), 1))).astype(np.int32, order="C") + 2**12


def _first_limits(values: np.ndarray, criterion: str, threshold: float) -> list[float]:
    """The first iterations join the pixels up to these distances, so they can be read off the grid without a graph.

    Equal pixels cost nothing under any criterion. The flat zones that they form still have their pixels' values as
    their means, so under the paper's criterion the next iteration joins the closest of the unequal pixels.
    """
    if threshold == 0 and criterion == "mean" and values.shape[2] == 1:
        return [0, grid.least_gap(values)]
    return [threshold]


@kernel
def _adopt(
    present: np.ndarray,
    nodes: np.ndarray,
    groups: np.ndarray,
    number: int,
    parent: np.ndarray,
    iteration: np.ndarray,
    count: int,
) -> tuple[np.ndarray, int]:
    """Record the iteration that turns the `present` label image into the coarser `groups`.

    Returns the tree node of each group, and the new count of nodes.
    """
    group_of = np.empty(len(nodes), np.int32)
    for y in range(present.shape[0]):
        for x in range(present.shape[1]):
            group_of[present[y, x]] = groups[y, x]
    sons = np.zeros(number, np.int32)
    fathers = np.empty(number, np.int32)
    for region in range(len(nodes)):
        sons[group_of[region]] += 1
        fathers[group_of[region]] = nodes[region]
    now, first = iteration[count - 1] + 1, count
    for group in range(number):
        fathers[group] = count if sons[group] > 1 else fathers[group]
        count += sons[group] > 1
    for node in range(first, count):
        parent[node], iteration[node] = node, now
    for region in range(len(nodes)):
        parent[nodes[region]] = fathers[group_of[region]]
    return fathers, count
