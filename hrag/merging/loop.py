"""Merge every cheapest pair of adjacent regions, again and again, until one region is left."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hrag import grid
from hrag.merging import criteria, queue
from hrag.merging.criteria import BOUNDARY, ROUNDING
from hrag.merging.graph import (
    TICK,
    TIERS,
    Graph,
    ask_for_edges,
    ask_for_lists,
    ask_for_surroundings,
    attach,
    delete,
    expire,
    fuse,
    fuse_doubles,
    pair_of,
    price,
)
from hrag.merging.inline import main_loop, prefetch, signed, step, written_out
from hrag.merging.layout import AREA, ARROW, CROWD, LANES, LINK, NONE, REGION, SLOT, rows
from hrag.merging.queue import ABSENT, SIZE

MANY = 64
"""A region with more neighbours than this is crowded from then on."""
_CACHED_EDGES, _CACHED_MERGES = 2**19, 2**12
"""About how many edges, and the surroundings of how many merges, the processor's caches hold."""

Room = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For lists of arrows and of regions, and for the digits of two long integers."""


def merge(graph: Graph, parent: np.ndarray, iteration: np.ndarray, count: int) -> int:
    """Finish a tree that has `count` nodes so far, and return how many it has in the end.

    `parent` and `iteration` need room for the new nodes.
    """
    arrows, members = np.empty(2 * len(graph.arrows) + 1, np.uint32), np.empty(len(graph.regions), np.uint32)
    return _run(graph, parent, iteration, count, MANY, (arrows, members, np.empty((2, criteria.DIGITS), np.int64)))


def lay_out(
    criterion: str, labels: np.ndarray, features: np.ndarray, pairs: np.ndarray, borders: np.ndarray, nodes: np.ndarray
) -> Graph:
    """A graph with its regions' sums and nodes and its arrows' targets. `_connect` fills in the rest.

    Each pixel now lies in the node `nodes[labels]`.
    """
    edge_rows = rows(len(pairs), SLOT.itemsize).ravel()
    arrows = edge_rows.view(ARROW)
    arrows["target"] = pairs.ravel()
    region_rows = rows(len(nodes), 8 * (AREA + 1 + features.shape[-1]))
    regions, sums = region_rows[:, : REGION.itemsize].view(REGION)[:, 0], region_rows.view(np.int64)
    totals = np.zeros((len(nodes), 1 + features.shape[-1]), np.int64)
    grid.add_totals(labels.reshape(-1), features.reshape(labels.size, -1), totals)
    regions["node"], sums[:, AREA:] = nodes, totals
    # A region becomes crowded with more than MANY arrows that no crowded region has held.
    crowds = np.zeros(len(arrows) // MANY, CROWD)
    tiers = np.zeros(1 + len(arrows) + len(crowds) * TIERS * LANES, LINK)
    waiting = queue.empty(edge_rows.view(SLOT))
    return Graph(criteria.NAMES.index(criterion), regions, sums, arrows, borders, crowds, tiers, waiting)


def _compile(sources: int) -> Callable[..., int]:
    """Numba renews a cached kernel when its own file or its closure changes, but not when another file's step does."""

    @main_loop
    def run(graph: Graph, parent: np.ndarray, iteration: np.ndarray, count: int, many: int, room: Room) -> int:
        return _merge(graph, parent, iteration, count, many, room) if sources >= 0 else 0

    return run


_run = _compile(zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))))


@written_out
def _merge(graph: Graph, parent: np.ndarray, iteration: np.ndarray, count: int, many: int, room: Room) -> int:
    """Counters start as `signed` numbers, since a step that is given a bare 0 is compiled a second time for it."""
    arrows, members, digits = room
    waiting = graph.queue
    _connect(graph)
    for edge in range(len(waiting.slots)):
        arrows[edge] = 2 * edge
    stale, left, crowds, now = len(waiting.slots), len(graph.regions), signed(0), iteration[count - 1]
    raised = signed(0)
    while left > 1:
        for index in range(stale):
            ask_for_edges(graph, arrows, index, stale)
            if graph.arrows[arrows[index]].target != NONE:
                price(graph, arrows[index] >> 1)
        if raised < _CACHED_MERGES and len(waiting.slots) > _CACHED_EDGES:
            ask_for_surroundings(graph, arrows, raised, many)
        rivals = queue.bucket_of(waiting, waiting.heap[0].cost * (1 + ROUNDING) if waiting.state[SIZE] else np.inf)
        stale = raised = queue.raise_level(waiting, rivals, arrows)
        if stale:
            continue
        now += 1
        swallowed = _group(graph, arrows, _cheapest(graph, arrows, digits), members)
        left -= swallowed
        leaders = _unite(graph, members, swallowed, parent, count)
        for index in range(leaders):
            parent[count], iteration[count] = count, now
            count += 1
            ask_for_lists(graph, members, index, leaders)
            stale, crowds = _review(graph, members[index], many, crowds, arrows, stale)
    return count


@step
def _connect(graph: Graph) -> None:
    for index in range(len(graph.regions)):
        region = graph.regions[index]
        region.first = region.crowd = region.seen_by = NONE
        region.leader, region.degree = index, 0
    for arrow in range(len(graph.arrows)):
        attach(graph, arrow, graph.arrows[arrow ^ 1].target)
        graph.queue.slots[arrow >> 1].bucket = ABSENT


@step
def _cheapest(graph: Graph, arrows: np.ndarray, digits: np.ndarray) -> int:
    """List an arrow of each edge of exactly the least cost, and count them. They lie near the top of the heap."""
    heap, size = graph.queue.heap, signed(graph.queue.state[SIZE])
    limit = heap[0].cost * (1 + ROUNDING)
    arrows[0] = 0  # a position in the heap, until it has been visited
    visited, found = signed(0), signed(1)
    while visited < found:
        for child in range(2 * arrows[visited] + 1, min(2 * arrows[visited] + 3, size)):
            if heap[child].cost <= limit:
                arrows[found] = child
                found += 1
        arrows[visited] = 2 * heap[arrows[visited]].edge
        visited += 1
    tied = 1
    for index in range(1, found):
        ask_for_edges(graph, arrows, index, found)
        one, best = pair_of(graph, arrows[index] >> 1), pair_of(graph, arrows[0] >> 1)
        excess = criteria.compare(graph.criterion, graph.sums, graph.borders, digits, one, best)
        if excess <= 0:
            tied = 1 if excess < 0 else tied + 1
            arrows[tied - 1] = arrows[index]
    return tied


@step
def _leader(graph: Graph, region: int) -> int:
    while graph.regions[region].leader != region:
        graph.regions[region].leader = graph.regions[graph.regions[region].leader].leader
        region = graph.regions[region].leader
    return region


@step
def _group(graph: Graph, arrows: np.ndarray, tied: int, members: np.ndarray) -> int:
    """Give each connected group of tied edges its most crowded region as leader. List the others, and count them."""
    found = 0
    for index in range(tied):
        ask_for_edges(graph, arrows, index, tied)
        a, b, _ = pair_of(graph, arrows[index] >> 1)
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
        member = signed(members[index])
        ask_for_lists(graph, members, index, swallowed)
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
