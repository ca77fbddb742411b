"""From pixels or voxels to a tree."""

import numpy as np
from numpy.typing import ArrayLike

from hrag import filters, grid
from hrag.compiled import kernel
from hrag.features import Features, checked, checked_spacing, extract
from hrag.grid import Spacing
from hrag.merging import criteria, loop
from hrag.tree import Tree

_LEAVES = ("pixels", "basins")
_STEEPEST, _FLAT = 2**20, 2**12


def build(
    pixels: ArrayLike,
    features: str | ArrayLike = "grey",
    criterion: str = "mean",
    *,
    threshold: float = 0,
    leaves: str = "pixels",
    spacing: ArrayLike | None = None,
) -> Tree:
    """Merge a picture or a volume into a hierarchy of regions, by the method of Thies et al.

    Each iteration finds the least cost between two adjacent regions, and makes one region of every connected group
    of pairs at exactly that cost. No seed or scan order enters, so a turned or mirrored image gives the same regions.

    Args:
        pixels: (height, width) grey values, or (height, width, 3) RGB. With `spacing`, (depth, height, width).
        features: "grey", "colour", "blobworld" (for pictures), "relief", or your own array, with any channels last.
        criterion: "mean" (the distance between the mean features), "ward" (the squared error that merging adds) or
            "boundary" (Ward's, weighted by the steepness and the shortness of the common border).
        threshold: adjacent pixels whose features are at most this far apart all merge in the first iteration.
        leaves: "pixels", or "basins" to start from the far fewer catchment basins of the features' gradient.
        spacing: the distance between voxels in mm along each of the array's three axes. It marks the array as a
            volume, in which a voxel has six neighbours.

    >>> build([[1, 1, 5], [1, 9, 5]]).parent
    array([6, 6, 7, 6, 8, 7, 8, 8, 8], dtype=int32)
    >>> build([[[1, 1]], [[1, 5]]], spacing=(3, 1, 1))
    <Tree: 6 regions of 2x1x2 voxels>
    """
    if criterion not in criteria.NAMES:
        raise ValueError(f"criterion must be one of {', '.join(criteria.NAMES)}, not {criterion!r}")
    if leaves not in _LEAVES:
        raise ValueError(f"leaves must be one of {', '.join(_LEAVES)}, not {leaves!r}")
    if not threshold >= 0:
        raise ValueError(f"threshold is a distance, so it cannot be {threshold}")
    if threshold and leaves != "pixels":
        raise ValueError("threshold compares pixels, so it needs leaves='pixels'")
    steps = checked_spacing(spacing)
    extracted = extract(checked(pixels, "pixels", steps), features, steps)
    values = extracted.values
    evidence = _evidence(extracted, steps) if criterion == "boundary" or leaves == "basins" else None

    if evidence is not None and leaves == "basins":
        labels, count = grid.components(grid.basins(evidence, extracted.source))
        limits = []
    else:
        count = values[..., 0].size
        labels = np.arange(count, dtype=np.int32).reshape(values.shape[:-1])
        limits = _first_limits(values, criterion, threshold / extracted.unit)
    parent, iteration = np.empty(2 * count - 1, np.int32), np.zeros(2 * count - 1, np.int32)
    parent[count - 1] = count - 1

    present, nodes = labels, np.arange(count, dtype=np.int32)
    for limit in limits:
        groups, number = grid.components(grid.close_pairs(values, limit))
        if number < len(nodes):
            nodes, count = _record_iteration(present, nodes, groups, number, parent, iteration, count)
            present = groups
    if len(nodes) > 1:
        pairs, borders = grid.contacts(present, len(nodes), evidence if criterion == "boundary" else None, steps)
        graph = loop.lay_out(criterion, present, values, pairs, borders, nodes)
        del pairs
        count = loop.merge(graph, parent, iteration, count)
    return Tree(parent[:count], iteration[:count], labels, values, extracted.unit, steps)


def _evidence(features: Features, spacing: Spacing | None = None) -> np.ndarray:
    """Each pixel's evidence of a boundary: its steepness as an integer share of the greatest, plus a floor."""
    steepness = filters.steepness(features.shading, spacing)
    return (steepness * (_STEEPEST / max(steepness.max(), 1))).astype(np.int32, order="C") + _FLAT


def _first_limits(values: np.ndarray, criterion: str, threshold: float) -> list[float]:
    """The first iterations join the pixels up to these distances, so they can be read off the grid without a graph.

    Equal pixels cost nothing under any criterion. The flat zones that they form still have their pixels' values as
    their means, so under the paper's criterion the next iteration joins the closest of the unequal pixels.
    """
    if threshold == 0 and criterion == "mean" and values.shape[-1] == 1:
        return [0, grid.least_gap(values)]
    return [threshold]


def _record_iteration(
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
    group_of, fathers, sons = np.empty(len(nodes), np.int32), np.empty(number, np.int32), np.zeros(number, np.int32)
    end = _make_fathers(present.reshape(-1), nodes, groups.reshape(-1), count, group_of, sons, fathers, parent)
    parent[count:end], iteration[count:end] = np.arange(count, end), iteration[count - 1] + 1
    return fathers, end


@kernel
def _make_fathers(
    present: np.ndarray,
    nodes: np.ndarray,
    groups: np.ndarray,
    count: int,
    group_of: np.ndarray,
    sons: np.ndarray,
    fathers: np.ndarray,
    parent: np.ndarray,
) -> int:
    for pixel in range(len(present)):
        group_of[present[pixel]] = groups[pixel]
    for region in range(len(nodes)):
        sons[group_of[region]] += 1
        fathers[group_of[region]] = nodes[region]
    for group in range(len(fathers)):
        fathers[group] = count if sons[group] > 1 else fathers[group]
        count += sons[group] > 1
    for region in range(len(nodes)):
        parent[nodes[region]] = fathers[group_of[region]]
    return count
