"""Merge every cheapest pair of adjacent regions, again and again, until one region is left."""

import numpy as np

from hrag.compiled import kernel
from hrag.merging import criteria, queue
from hrag.merging.criteria import BOUNDARY, ROUNDING
from hrag.merging.graph import ARROW, REGION, UNWATCHED, Graph, attach, delete, fuse, fuse_doubles, pair_of, price
from hrag.merging.inline import step
from hrag.merging.queue import NONE, OPENED, SIZE

CROWD = 32
"""A region with more neighbours than this is given slack."""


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

    The present regions are the tree's `nodes`. `pairs` says which of them touch, and `criteria` describes `sums` and
    `borders`, which are used up. `parent` and `iteration` need room for the new nodes.
    """
    edges = len(pairs)
    regions, arrows = np.zeros(len(nodes), REGION), np.empty(2 * edges, ARROW)
    graph = Graph(criteria.NAMES.index(criterion), regions, sums, arrows, borders, queue.empty(edges))
    work = np.empty((2, 2 * edges + 1), np.int32)
    return _merge(
        graph, pairs, nodes, parent, iteration, count, work[0], work[1], np.empty((2, criteria.DIGITS), np.int64), CROWD
    )


@kernel
def _merge(
    graph: Graph,
    pairs: np.ndarray,
    nodes: np.ndarray,
    parent: np.ndarray,
    iteration: np.ndarray,
    count: int,
    edges: np.ndarray,
    members: np.ndarray,
    digits: np.ndarray,
    crowd: int,
) -> int:
    _connect(graph, pairs, nodes)
    for edge in range(len(pairs)):
        edges[edge] = edge
    stale, left, now = len(pairs), len(nodes), iteration[count - 1]
    while left > 1:
        for index in range(stale):
            if graph.arrows[2 * edges[index]].target != NONE:
                price(graph, edges[index])
        stale = _open_bucket(graph, edges)
        if stale:
            continue
        now += 1
        tied = _cheapest(graph, edges, digits)
        swallowed = _group(graph, edges, tied, members)
        left -= swallowed
        leaders = 0
        for index in range(swallowed):
            member = members[index]
            leader = _leader(graph, member)
            grown = graph.regions[leader]
            if iteration[grown.node] != now:
                parent[grown.node] = parent[count] = count
                iteration[count] = now
                grown.node, grown.first_priced = count, grown.first
                count += 1
                members[leaders] = leader
                leaders += 1
            parent[graph.regions[member].node] = grown.node
            _swallow(graph, leader, member, crowd)
        for index in range(leaders):
            stale = _scan(graph, members[index], edges, stale)
    return count


@step
def _connect(graph: Graph, pairs: np.ndarray, nodes: np.ndarray) -> None:
    for index in range(len(nodes)):
        region = graph.regions[index]
        region.first = region.first_watched = region.seen_by = NONE
        region.node, region.leader = nodes[index], index
    for arrow in range(2 * len(pairs)):
        attach(graph, arrow, np.int64(pairs[arrow >> 1, arrow & 1]))


@step
def _open_bucket(graph: Graph, edges: np.ndarray) -> int:
    """Take out the edges of the next bucket that could rival the top of the heap, and count them."""
    waiting = graph.queue
    last = queue.bucket_of(waiting, waiting.heap[0].cost * (1 + ROUNDING) if waiting.state[SIZE] else np.inf)
    bucket, edge, found = waiting.state[OPENED], NONE, 0
    while edge == NONE and bucket < last:
        bucket += 1
        edge = waiting.heads[bucket]
    waiting.state[OPENED] = bucket
    while edge != NONE:
        edges[found] = edge
        found += 1
        waiting.slots[edge].bucket = queue.ABSENT
        edge = waiting.slots[edge].after
    return found


@step
def _cheapest(graph: Graph, edges: np.ndarray, digits: np.ndarray) -> int:
    """List the edges of exactly the least cost, and count them. They are the top of the heap, but for rounding."""
    heap, size = graph.queue.heap, graph.queue.state[SIZE]
    limit = heap[0].cost * (1 + ROUNDING)
    edges[0] = 0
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
    """Give each connected group of tied edges the leader with most neighbours. List the others, and count them."""
    found = 0
    for index in range(tied):
        a, b, _ = pair_of(graph, edges[index])
        a, b = _leader(graph, a), _leader(graph, b)
        if a != b:
            if graph.regions[a].degree < graph.regions[b].degree:
                a, b = b, a
            graph.regions[b].leader = a
            members[found] = b
            found += 1
    return found


@step
def _swallow(graph: Graph, leader: int, member: int, crowd: int) -> None:
    """Hand a member's pixels and edges to its leader, and charge the drift of the mean to the leader's slack."""
    grown, sums = graph.regions[leader], graph.sums
    if grown.degree > crowd or grown.slack > 0:
        drift = np.sqrt(criteria.squared_gaps(sums, leader, member)) / (
            sums[leader, 0] * (sums[leader, 0] + sums[member, 0])
        )
        grown.slack = grown.slack * (1 - ROUNDING) - drift
        if grown.slack <= 0:
            # Enough for √degree more such steps: this balances full scans against the length of the watched list.
            grown.slack = np.sqrt(grown.degree) * drift if grown.degree > crowd else 0.0
            grown.first_priced = NONE
    else:
        grown.first_priced = NONE
    for column in range(sums.shape[1]):
        sums[leader, column] += sums[member, column]
    arrow = graph.regions[member].first
    while arrow != NONE:
        target, following = graph.arrows[arrow].target, graph.arrows[arrow].next
        if target == leader:
            delete(graph, arrow >> 1)
        elif target != NONE:
            attach(graph, arrow, leader)
        arrow = following


@step
def _scan(graph: Graph, leader: int, edges: np.ndarray, stale: int) -> int:
    """Tidy the list of a region that grew, and add to the `stale` edges those of its own that need a new price."""
    grown, arrows = graph.regions[leader], graph.arrows
    arrow, previous = grown.first, NONE
    while arrow != grown.first_priced:
        target, following, edge = arrows[arrow].target, arrows[arrow].next, arrow >> 1
        if target != NONE and graph.regions[target].seen_by != grown.node:
            graph.regions[target].seen_by, graph.regions[target].seen_along = grown.node, edge
            if graph.criterion == BOUNDARY and grown.first_priced != NONE:
                fuse_doubles(graph, edge)
            edges[stale] = edge
            stale += 1
            previous = arrow
        else:
            if target != NONE:
                fuse(graph, graph.regions[target].seen_along, edge)
            if previous == NONE:
                grown.first = following
            else:
                arrows[previous].next = following
            grown.degree -= 1
        arrow = following
    arrow, grown.first_watched = grown.first_watched, NONE
    while arrow != NONE:
        if grown.first_priced != NONE:
            edges[stale] = arrow >> 1
            stale += 1
        following = arrows[arrow].next_watched
        arrows[arrow].next_watched = UNWATCHED
        arrow = following
    return stale
