"""Matching two unordered trees in polynomial time, under Zhang's constraint.

A matching pairs nodes one to one, keeps ancestry, and sends disjoint subtrees to disjoint subtrees. It may skip levels
on either side, since two trees of one object never split alike. (K. Zhang, "A constrained edit distance between
unordered labeled trees", 1996.)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hrag.compiled import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Matching(NamedTuple):
    gain: float
    """The sum of the gains of the pairs."""
    pairs: Indices
    """(pairs, 2): a node of the first tree and its partner in the second, in the order of the first."""


def match(first: ArrayLike, second: ArrayLike, gains: ArrayLike, at: tuple[int, int] = (0, 0)) -> Matching:
    """The matching of greatest gain between two trees, or between their subtrees under the nodes `at`.

    With n and m nodes and at most d sons, the cost is O(n m d).

    Args:
        first: an array of fathers, such as `Regions.parent`. Node 0 is the root and its own father, and every other
            node follows its father.
        second: another such tree.
        gains: `gains[i, j]` is what pairing `i` with `j` earns. A pair that earns nothing is left out.
        at: the root of the subtree to match in each tree.

    >>> match([0, 0, 1], [0, 0], [[3, 0], [0, 1], [0, 2]]).pairs.tolist()
    [[0, 0], [2, 1]]
    """
    first, second, gains = _checked(first, second, gains)
    if not (0 <= at[0] < len(first) and 0 <= at[1] < len(second)):
        raise ValueError(f"at={at} must name a node of each tree, which have {len(first)} and {len(second)}")
    trees, forests = _solve(first, second, gains)
    sons, others = _sons(first), _sons(second)
    pairs, pending = [], [(*at, True)]
    while pending:
        i, j, with_roots = pending.pop()
        table = trees if with_roots else forests
        if table[i, j] <= 0:
            continue
        ours, theirs = sons[1][sons[0][i] : sons[0][i + 1]], others[1][others[0][j] : others[0][j + 1]]
        if with_roots and gains[i, j] > 0 and trees[i, j] == forests[i, j] + gains[i, j]:
            pairs.append((i, j))
            pending.append((i, j, False))
        elif skips := [
            each for each in [*((s, j) for s in ours), *((i, t) for t in theirs)] if table[each] == table[i, j]
        ]:
            pending.append((*skips[0], with_roots))
        elif with_roots:
            pending.append((i, j, False))
        else:
            pending += [(s, t, True) for s, t in _paired_sons(trees, ours, theirs)]
    return Matching(float(trees[at]), np.array(sorted(pairs), np.intp).reshape(-1, 2))


def match_gains(first: ArrayLike, second: ArrayLike, gains: ArrayLike) -> tuple[Floats, Floats]:
    """The gain of `match` for every subtree of the first tree with every subtree of the second, at the cost of one.

    The first table is for whole subtrees. The second leaves out their two roots, so that adding `gains` to it gives
    the best matching in which the roots are paired.

    Args:
        first: an array of fathers, as for `match`.
        second: another such tree.
        gains: what pairing each node of the first with each node of the second earns.

    >>> trees, forests = match_gains([0, 0, 1], [0, 0], [[3, 0], [0, 1], [0, 2]])
    >>> float(trees[0, 0]), float(forests[0, 0])
    (5.0, 2.0)
    """
    return _solve(*_checked(first, second, gains))


def _checked(first: ArrayLike, second: ArrayLike, gains: ArrayLike) -> tuple[Indices, Indices, Floats]:
    first, second = (np.asarray(each).astype(np.intp, casting="same_kind") for each in (first, second))
    for parent in (first, second):
        if parent.ndim != 1 or not parent.size or not _fathers_come_first(parent):
            raise ValueError(
                "a tree must be an array of fathers in which 0 is the root and each node follows its father"
            )
    gains = np.require(gains, np.float64, ["C", "W"])
    if gains.shape != (len(first), len(second)) or not np.isfinite(gains).all():
        raise ValueError(f"gains must be {len(first)} x {len(second)} finite numbers, one for each pair of nodes")
    return first, second, gains


def _paired_sons(trees: Floats, ours: Indices, theirs: Indices) -> list[tuple[int, int]]:
    turned = len(ours) > len(theirs)
    few, many = (theirs, ours) if turned else (ours, theirs)
    table = np.ascontiguousarray((trees.T if turned else trees)[np.ix_(few, many)])
    links = np.empty((3, len(many) + 1), np.intp)
    _assign(table, len(few), len(many), np.empty(links.shape), links)
    pairs = [(few[row], node) for row, node in zip(links[0], many, strict=False) if row >= 0]
    return [(b, a) for a, b in pairs] if turned else pairs


@kernel
def _fathers_come_first(parent: Indices) -> bool:
    wrong = parent[0] != 0
    for node in range(1, len(parent)):
        wrong |= not 0 <= parent[node] < node
    return not wrong


@kernel
def _sons(parent: Indices) -> tuple[Indices, Indices]:
    """The sons of `node` are `sons[starts[node] : starts[node + 1]]`."""
    starts, sons = np.zeros(len(parent) + 2, np.intp), np.zeros(len(parent), np.intp)
    for node in range(1, len(parent)):
        starts[parent[node] + 2] += 1
    for node in range(len(parent)):
        starts[node + 2] += starts[node + 1]
    for node in range(1, len(parent)):
        sons[starts[parent[node] + 1]] = node
        starts[parent[node] + 1] += 1
    return starts, sons


@kernel
def _solve(first: Indices, second: Indices, gains: Floats) -> tuple[Floats, Floats]:
    """Zhang's recurrence, from the leaves up: for each two nodes, the best matching with and without them."""
    (starts, sons), (other_starts, other_sons) = _sons(first), _sons(second)
    most = 0
    for i in range(len(first)):
        most = max(most, starts[i + 1] - starts[i])
    other_most = 0
    for j in range(len(second)):
        other_most = max(other_most, other_starts[j + 1] - other_starts[j])
    table = np.zeros((min(most, other_most), max(most, other_most)))
    prices, links = np.zeros((3, table.shape[1] + 1)), np.zeros((3, table.shape[1] + 1), np.intp)
    trees, forests = np.zeros(gains.shape), np.zeros(gains.shape)

    for i in range(len(first) - 1, -1, -1):
        start, count = starts[i], starts[i + 1] - starts[i]
        for j in range(len(second) - 1, -1, -1):
            # The tables already hold the best that skipping i or j gives.
            other_start, other_count = other_starts[j], other_starts[j + 1] - other_starts[j]
            paired = 0.0
            if count == 2 and other_count == 2:
                a, b, c, d = sons[start], sons[start + 1], other_sons[other_start], other_sons[other_start + 1]
                paired = max(trees[a, c] + trees[b, d], trees[a, d] + trees[b, c])
            elif count and other_count:
                for s in range(count):
                    for t in range(other_count):
                        gain = trees[sons[start + s], other_sons[other_start + t]]
                        paired = max(paired, gain)
                        if count <= other_count:
                            table[s, t] = gain
                        else:
                            table[t, s] = gain
                if count > 1 and other_count > 1:
                    paired = _assign(table, min(count, other_count), max(count, other_count), prices, links)
            forest = max(forests[i, j], paired)
            tree = max(trees[i, j], forest + max(gains[i, j], 0.0))
            forests[i, j], trees[i, j] = forest, tree
            up, other_up = first[i], second[j]
            forests[up, j], trees[up, j] = max(forests[up, j], forest), max(trees[up, j], tree)
            forests[i, other_up], trees[i, other_up] = max(forests[i, other_up], forest), max(trees[i, other_up], tree)
    return trees, forests


@kernel
def _assign(table: Floats, rows: int, columns: int, prices: Floats, links: Indices) -> float:
    """Give each row its own column for the greatest total, by the Hungarian method. There are no fewer columns.

    `prices` and `links` are room to work in. Afterwards `links[0]` holds each column's row, or -1.
    """
    row_price, column_price, slack = 0, 1, 2
    owner, before, seen = 0, 1, 2
    for column in range(columns + 1):
        prices[row_price, column] = prices[column_price, column] = 0.0
        links[owner, column] = -1
    for newcomer in range(rows):
        for column in range(columns + 1):
            prices[slack, column], links[seen, column] = np.inf, 0
        here = columns  # a spare column, where the new row waits
        links[owner, here] = newcomer
        while links[owner, here] >= 0:
            links[seen, here] = 1
            row, least, nearest = links[owner, here], np.inf, 0
            for column in range(columns):
                if not links[seen, column]:
                    loss = -table[row, column] - prices[row_price, row] - prices[column_price, column]
                    if loss < prices[slack, column]:
                        prices[slack, column], links[before, column] = loss, here
                    if prices[slack, column] < least:
                        least, nearest = prices[slack, column], column
            for column in range(columns + 1):
                if links[seen, column]:
                    prices[row_price, links[owner, column]] += least
                    prices[column_price, column] -= least
                else:
                    prices[slack, column] -= least
            here = nearest
        while here != columns:
            links[owner, here] = links[owner, links[before, here]]
            here = links[before, here]
    total = 0.0
    for column in range(columns):
        if links[owner, column] >= 0:
            total += table[links[owner, column], column]
    return total
