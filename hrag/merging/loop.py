"""Merge every cheapest pair of adjacent regions, again and again, until one region is left."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hrag.compiled import kernel
from hrag.merging import criteria, queue
from hrag.merging.criteria import BOUNDARY, ROUNDING
from hrag.merging.graph import TICK, TIERS, Graph, attach, delete, expire, fuse, fuse_doubles, pair_of, price
from hrag.merging.inline import prefetch, step
from hrag.merging.layout import AREA, ARROW, CROWD, LINK, NONE, REGION, SLOT, rows
from hrag.merging.queue import ABSENT, SIZE

MANY = 64
"""A region with more neighbours than this is crowded from then on."""


def merge(
    criterion: str,
    sums: np.ndarray,
    pairs: np.ndarray,
    borders: np.ndarray,
    nodes: np.ndarray,
    parent: np.ndarray,
    iteration: np.ndarray,
    count: int,
) -> int:
    """Finish a tree that has `count` nodes so far, and return how many it has in the end.

    The present regions are the tree's `nodes`. `pairs` says which of them touch, and `sums` holds each one's area and
    sums of features, and `borders` is as in `criteria`. `parent` and `iteration` need room for the new nodes.
    """
    if len(nodes) == 1:
        return count
    region_rows, edge_rows = rows(len(nodes), REGION.itemsize + sums[0].nbytes), rows(len(pairs), SLOT.itemsize)
    region_rows.view(np.int64)[:, AREA:] = sums
    del sums
    # A region becomes crowded with more than MANY arrows that no crowded region has held.
    crowds = np.zeros(2 * len(pairs) // MANY, CROWD)
    graph = Graph(
        criteria.NAMES.index(criterion),
        region_rows[:, : REGION.itemsize].view(REGION)[:, 0],
        region_rows.view(np.int64),
        edge_rows.ravel().view(ARROW),
        borders,
        crowds,
        np.zeros(1 + 2 * len(pairs) + len(crowds) * TIERS, LINK),
        queue.empty(edge_rows.ravel().view(SLOT)),
    )
    room = (
        np.empty(4 * len(pairs), np.uint32),
        np.empty(len(nodes), np.uint32),
        np.empty((2, criteria.DIGITS), np.int64),
    )
    return _run(graph, pairs, nodes, parent, iteration, count, MANY, room)


def _compile(sources: int) -> Callable[..., int]:
    """Numba renews a cached kernel when its own file or its closure changes, but not when another file's step does."""

    @kernel
    def run(*arguments: Any) -> int:
        return _merge(*arguments) if sources >= 0 else 0

    return run


_run = _compile(zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))))


@step
def _merge(
    graph: Graph,
    pairs: np.ndarray,
    nodes: np.ndarray,
    parent: np.ndarray,
    iteration: np.ndarray,
    count: int,
    many: int,
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    arrows, members, digits = room
    waiting = graph.queue
    _connect(graph, pairs, nodes)
    for edge in range(len(pairs)):
        arrows[edge] = 2 * edge
    stale, left, crowds, now = len(pairs), len(nodes), 0, iteration[count - 1]
    while left > 1:
        _price_all(graph, arrows, stale)
        rivals = queue.bucket_of(waiting, waiting.heap[0].cost * (1 + ROUNDING) if waiting.state[SIZE] else np.inf)
        stale = queue.raise_level(waiting, rivals, arrows)
        if stale:
            continue
        now += 1
        swallowed = _group(graph, arrows, _cheapest(graph, arrows, digits), members)
        left -= swallowed
        leaders = _unite(graph, members, swallowed, parent, count)
        for index in range(leaders):
            parent[count], iteration[count] = count, now
            count += 1
            stale, crowds = _review(graph, members[index], many, crowds, arrows, stale)
    return count


@step
def _connect(graph: Graph, pairs: np.ndarray, nodes: np.ndarray) -> None:
    for index in range(len(nodes)):
        region = graph.regions[index]
        region.first = region.crowd = region.seen_by = NONE
        region.node, region.leader, region.degree = nodes[index], index, 0
    for arrow in range(2 * len(pairs)):
        attach(graph, arrow, np.uint32(pairs[arrow >> 1, arrow & 1]))
        graph.queue.slots[arrow >> 1].bucket = ABSENT


@step
def _price_all(graph: Graph, arrows: np.ndarray, count: int) -> None:
    """Price the edges of some arrows, asking for the edges and regions further down the list meanwhile."""
    for index in range(count):
        if count > 16:
            prefetch(graph.arrows, arrows[min(index + 12, count - 1)])
            ahead = arrows[min(index + 6, count - 1)]
            prefetch(graph.sums, graph.arrows[ahead].target)
            prefetch(graph.sums, graph.arrows[ahead ^ 1].target)
            prefetch(graph.tiers, ahead + 1)
        if graph.arrows[arrows[index]].target != NONE:
            price(graph, arrows[index] >> 1)


@step
def _cheapest(graph: Graph, edges: np.ndarray, digits: np.ndarray) -> int:
    """List the edges of exactly the least cost, and count them. They are the top of the heap, but for rounding."""
    heap, size = graph.queue.heap, np.int64(graph.queue.state[SIZE])
    limit = heap[0].cost * (1 + ROUNDING)
    edges[0] = 0  # a position in the heap, until it has been visited
    visited, found = 0, 1
    while visited < found:
        for child in range(2 * edges[visited] + 1, min(2 * edges[visited] + 3, size)):
            if heap[child].cost <= limit:
                edges[found] = child
                found += 1
        edges[visited] = heap[edges[visited]].edge
        visited += 1
    tied = 1
    for index in range(1, found):
        one, best = pair_of(graph, edges[index]), pair_of(graph, edges[0])
        excess = criteria.compare(graph.criterion, graph.sums, graph.borders, digits, one, best)
        if excess <= 0:
            tied = 1 if excess < 0 else tied + 1
            edges[tied - 1] = edges[index]
    return tied


@step
def _leader(graph: Graph, region: int) -> int:
    while graph.regions[region].leader != region:
        graph.regions[region].leader = graph.regions[graph.regions[region].leader].leader
        region = graph.regions[region].leader
    return region


@step
def _group(graph: Graph, edges: np.ndarray, tied: int, members: np.ndarray) -> int:
    """Give each connected group of tied edges its most crowded region as leader. List the others, and count them."""
    found = 0
    for index in range(tied):
        prefetch(graph.sums, graph.arrows[2 * edges[min(index + 4, tied - 1)]].target)
        prefetch(graph.sums, graph.arrows[2 * edges[min(index + 4, tied - 1)] + 1].target)
        a, b, _ = pair_of(graph, edges[index])
        a, b = _leader(graph, a), _leader(graph, b)
        if a != b:
            one, other = graph.regions[a], graph.regions[b]
            if (one.crowd != NONE, one.degree) < (other.crowd != NONE, other.degree):
                a, b = b, a
            graph.regions[b].leader = a
            members[found] = b
            found += 1
    return found


@step
def _unite(graph: Graph, members: np.ndarray, swallowed: int, parent: np.ndarray, count: int) -> int:
    """Make each group a tree node, from `count` on. List the leaders in place of the members, and count them."""
    leaders = 0
    for index in range(swallowed):
        member = members[index]
        prefetch(graph.arrows, graph.regions[members[min(index + 2, swallowed - 1)]].first)
        leader = _leader(graph, member)
        grown = graph.regions[leader]
        if grown.node < count:
            prefetch(graph.arrows, grown.first)
            parent[grown.node] = count + leaders
            grown.node, grown.old_first = count + leaders, grown.first
            members[leaders] = leader
            leaders += 1
        parent[graph.regions[member].node] = grown.node
        _swallow(graph, leader, member)
    return leaders


@step
def _swallow(graph: Graph, leader: int, member: int) -> None:
    """Hand a member's pixels and edges to its leader."""
    crowd, sums = graph.regions[leader].crowd, graph.sums
    if crowd != NONE:
        areas = sums[leader, AREA] * (sums[leader, AREA] + sums[member, AREA])
        drift = np.sqrt(criteria.squared_gaps(sums, leader, member)) / areas
        graph.crowds[crowd].odometer += int(drift * (1 + ROUNDING) / TICK) + 1
    for column in range(AREA, sums.shape[1]):
        sums[leader, column] += sums[member, column]
    arrow = graph.regions[member].first
    while arrow != NONE:
        target, following = graph.arrows[arrow].target, graph.arrows[arrow].next
        if target == leader:
            delete(graph, arrow >> 1)
        elif target != NONE:
            prefetch(graph.sums, target)
            attach(graph, arrow, leader)
            if graph.regions[member].crowd != NONE:
                graph.tiers[arrow + 1].before = 0
        arrow = following


@step
def _review(graph: Graph, leader: int, many: int, crowds: int, listed: np.ndarray, stale: int) -> tuple[int, int]:
    """List the arrows of a grown region that need a new price. Returns the new counts of these and of crowds."""
    grown = graph.regions[leader]
    # A crowded region scans only its new arrows, until its list has become several times as long.
    whole = grown.crowd == NONE or grown.degree > 8 * graph.crowds[grown.crowd].tidy_degree
    stale = _scan(graph, leader, NONE if whole else grown.old_first, listed, stale)
    if grown.crowd == NONE and grown.degree > many:
        grown.crowd = crowds
        crowds += 1
    if grown.crowd != NONE:
        stale = expire(graph, grown.crowd, listed, stale)
        if whole:
            graph.crowds[grown.crowd].tidy_degree = grown.degree
    return stale, crowds


@step
def _scan(graph: Graph, leader: int, stop: int, listed: np.ndarray, stale: int) -> int:
    """Tidy a region's list up to the arrow `stop`, and add what remains to the `stale` arrows that need a price."""
    grown, arrows = graph.regions[leader], graph.arrows
    arrow, previous = grown.first, NONE
    while arrow != stop:
        target, following = arrows[arrow].target, arrows[arrow].next
        prefetch(arrows, following)
        if target != NONE and graph.regions[target].seen_by == leader:
            known = graph.regions[target].seen_along
            if known != arrow >> 1 and arrows[2 * known].target != NONE:
                fuse(graph, known, arrow >> 1)
                target = NONE
                if graph.criterion == BOUNDARY:
                    listed[stale] = 2 * known
                    stale += 1
        if target != NONE:
            if graph.criterion == BOUNDARY and stop != NONE:
                fuse_doubles(graph, arrow >> 1)
            graph.regions[target].seen_by, graph.regions[target].seen_along = leader, arrow >> 1
            listed[stale] = arrow
            stale += 1
            previous = arrow
        else:
            if previous == NONE:
                grown.first = following
            else:
                arrows[previous].next = following
            grown.degree -= 1
        arrow = following
    return stale
