"""The region adjacency graph while it shrinks, and how its edges keep their places in the queue.

Edge `e` is the two arrows `2e` and `2e + 1`, one in the list of each of its regions.

When a region grows, all of its edges change their cost, and a region with few neighbours prices them all again. A
*crowded* one mostly swallows small regions and hardly moves, so it only adds the drift of its mean to an odometer.
Each of its edges allows some drift, the more the further its cost is above the queue's level, and waits in the
bucket of the least cost that this drift could lead to. The edges of tier `t` allow less than `4**t` ticks, and are
priced again whenever the odometer passes a multiple of that. So an edge is priced a logarithmic number of times.
"""

from typing import NamedTuple

import numpy as np

from hrag.merging import criteria, queue
from hrag.merging.criteria import BOUNDARY, EVIDENCE, LENGTH, ROUNDING, Pair
from hrag.merging.inline import prefetch, signed, step, unsigned
from hrag.merging.layout import AREA, LANES, NONE
from hrag.merging.queue import IN_HEAP, LEVEL, Queue

TIERS = 32
TICK = 2.0**-20
"""The odometer's step, in the features' integer units."""


class Graph(NamedTuple):
    criterion: int
    regions: np.ndarray
    sums: np.ndarray
    arrows: np.ndarray
    borders: np.ndarray
    crowds: np.ndarray
    tiers: np.ndarray
    """Linked lists. Entry 0 ends them, entry 1 + i is arrow i, and the rest are the heads of their lanes."""
    queue: Queue


@step
def pair_of(graph: Graph, edge: int) -> Pair:
    return signed(graph.arrows[2 * edge].target), signed(graph.arrows[2 * edge + 1].target), signed(edge)


@step
def attach(graph: Graph, arrow: int, region: int) -> None:
    """Make an arrow start from a region."""
    owner = graph.regions[region]
    graph.arrows[arrow ^ 1].target = region
    graph.arrows[arrow].next = owner.first
    owner.first = arrow
    owner.degree += 1


@step
def delete(graph: Graph, edge: int) -> None:
    graph.arrows[2 * edge].target = graph.arrows[2 * edge + 1].target = NONE
    queue.remove(graph.queue, edge)


@step
def fuse(graph: Graph, edge: int, double: int) -> None:
    """Make one edge of two that join the same regions."""
    if graph.criterion == BOUNDARY:
        graph.borders[edge, LENGTH] += graph.borders[double, LENGTH]
        graph.borders[edge, EVIDENCE] += graph.borders[double, EVIDENCE]
    delete(graph, double)


@step
def fuse_doubles(graph: Graph, edge: int) -> None:
    """Find the doubles of an edge in the shorter of its two regions' lists."""
    a, b, _ = pair_of(graph, edge)
    if graph.regions[a].degree > graph.regions[b].degree:
        a, b = b, a
    arrow = graph.regions[a].first
    while arrow != NONE:
        if graph.arrows[arrow].target == b and arrow >> 1 != edge:
            fuse(graph, edge, arrow >> 1)
        arrow = graph.arrows[arrow].next


@step
def price(graph: Graph, edge: int) -> None:
    """Put an edge in the heap at its cost, or in a bucket no later than its cost can become unnoticed."""
    a, b, _ = pair = pair_of(graph, edge)
    gaps = criteria.squared_gaps(graph.sums, a, b)
    top, bottom = criteria.ratio(graph.criterion, graph.sums, graph.borders, pair, gaps)
    cost = top / bottom
    bucket, level = signed(queue.bucket_of(graph.queue, cost)), signed(graph.queue.state[LEVEL])
    crowded = (graph.regions[a].crowd != NONE) + (graph.regions[b].crowd != NONE)
    if crowded:
        tier = 0
        if bucket > level + 1:
            distance = np.sqrt(gaps) / (graph.sums[a, AREA] * graph.sums[b, AREA] * TICK)
            octaves = (bucket - level - 1) / (1 << 52 - graph.queue.shift)
            # Allow a drift that leaves the bound nearer to the cost than to the level, which it must never reach.
            tier = max(queue.exponent(distance * min(octaves, 1.0) / (8 * crowded)) >> 1, 0)
            share = 1 - ROUNDING - crowded * (1 << 2 * tier) / distance if tier else 1.0
            bucket = max(queue.bucket_of(graph.queue, cost * share * share), level + 1)
        _join_tier(graph, b, 2 * edge, tier)
        _join_tier(graph, a, 2 * edge + 1, tier)
    present = graph.queue.slots[edge].bucket
    if bucket < present:
        if bucket > level or present != IN_HEAP:
            queue.remove(graph.queue, edge)
        if bucket > level:
            queue.put_in_bucket(graph.queue, edge, bucket)
        else:
            queue.put_in_heap(graph.queue, edge, cost)


@step
def _head(graph: Graph, crowd: int, tier: int) -> int:
    return unsigned(1 + len(graph.arrows) + (crowd * TIERS + tier) * LANES)


@step
def _join_tier(graph: Graph, region: int, arrow: int, tier: int) -> None:
    if graph.regions[region].crowd == NONE:
        return
    tiers, head = graph.tiers, _head(graph, graph.regions[region].crowd, tier) + (arrow >> 2 & LANES - 1)
    link = tiers[arrow + 1]
    if link.before:
        tiers[link.before].after, tiers[link.after].before = link.after, link.before
    link.before, link.after = head, tiers[head].after
    tiers[head].after = tiers[link.after].before = arrow + 1


@step
def expire(graph: Graph, number: int, arrows: np.ndarray, stale: int) -> int:
    """Add to the `stale` arrows those of a crowd whose tiers ran out since its odometer was last read."""
    crowd, tier = graph.crowds[number], 0
    passed, crowd.last_reading = crowd.odometer ^ crowd.last_reading, crowd.odometer
    while passed >> 2 * tier:
        tier += 1
    visited = stale
    for head in range(_head(graph, number, 0), _head(graph, number, tier)):
        entry, graph.tiers[head].after = graph.tiers[head].after, 0
        arrows[stale] = entry - 1
        stale += entry != 0
    while visited < stale:
        link = graph.tiers[arrows[visited] + 1]
        link.before, arrows[stale] = 0, link.after - 1
        prefetch(graph.tiers, link.after)
        stale += link.after != 0
        visited += 1
    return stale


@step
def ask_for_edges(graph: Graph, arrows: np.ndarray, index: int, count: int) -> None:
    """While a long list of arrows is worked through, fetch the edges further down it, and then their regions."""
    if index + 16 < count:
        prefetch(graph.arrows, arrows[index + 16])
        prefetch(graph.tiers, arrows[index + 8] + 1)
        for arrow in arrows[index + 8] | 1, arrows[index + 8] & ~1:
            prefetch(graph.regions, graph.arrows[arrow].target)
            prefetch(graph.sums[:, AREA + 1], graph.arrows[arrow].target)


@step
def ask_for_lists(graph: Graph, regions: np.ndarray, index: int, count: int) -> None:
    """Likewise for a list of regions: fetch each, and then the start of its list, one arrow at a time."""
    if index + 8 < count:
        prefetch(graph.regions, regions[index + 8])
    for ahead in range(1, min(6, count - index)):
        arrow = graph.regions[regions[index + ahead]].first
        for _ in range(5 - ahead):
            arrow = arrow if arrow == NONE else graph.arrows[arrow].next
        prefetch(graph.arrows, arrow)


@step
def ask_for_surroundings(graph: Graph, arrows: np.ndarray, count: int, many: int) -> None:
    """Fetch the short lists, and the neighbours, at both ends of those listed edges that are now in the heap.

    They will merge soon. Walked in step, the lists' cache misses overlap. `arrows` needs room for all of them.
    """
    found = count
    for index in range(count):
        if graph.queue.slots[arrows[index] >> 1].bucket == IN_HEAP:
            for arrow in arrows[index] | 1, arrows[index] & ~1:
                region = graph.regions[graph.arrows[arrow].target]
                prefetch(graph.arrows, region.first)
                arrows[found] = region.first
                found += region.degree <= many
    while count < found:
        link = graph.arrows[arrows[count]]
        prefetch(graph.arrows, link.next)
        prefetch(graph.regions, link.target)
        prefetch(graph.sums[:, AREA + 1], link.target)
        arrows[found] = link.next
        found += link.next != NONE
        count += 1
