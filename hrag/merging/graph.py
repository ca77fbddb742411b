"""The region adjacency graph while it shrinks, and how its edges keep their places in the queue.

Edge `e` is the two arrows `2e` and `2e + 1`, one in the list of each of its regions.

When a region grows, all of its edges change their cost. A region with many neighbours mostly swallows small ones
and hardly moves, so it is given *slack*: a distance that its mean may drift before its edges are priced again. Until
then an edge waits in the bucket of the least cost that the slack allows. Only edges in the heap need their true
cost, and the region keeps a short list of these, which it *watches*.
"""

from typing import NamedTuple

import numpy as np

from hrag.merging import criteria, queue
from hrag.merging.criteria import BOUNDARY, EVIDENCE, LENGTH, ROUNDING, Pair
from hrag.merging.inline import step
from hrag.merging.queue import IN_HEAP, NONE, OPENED, Queue

UNWATCHED = -2
ARROW = np.dtype([("target", "i4"), ("next", "i4"), ("next_watched", "i4")])
"""The target of a deleted edge's arrows is NONE. They leave their lists when these are next walked."""
REGION = np.dtype(
    [
        ("slack", "f8"),
        ("seen_by", "i4"),  # the tree node whose scan last met this region,
        ("seen_along", "i4"),  # and the edge by which it did
        ("first", "i4"),  # the head of the list of arrows
        ("first_watched", "i4"),
        ("first_priced", "i4"),  # the arrows before this one were taken over in this iteration
        ("degree", "i4"),  # the length of the list
        ("node", "i4"),  # the region's number in the tree
        ("leader", "i4"),  # the region that swallows this one, or itself
    ]
)


class Graph(NamedTuple):
    criterion: int
    regions: np.ndarray
    sums: np.ndarray
    arrows: np.ndarray
    borders: np.ndarray
    queue: Queue


@step
def pair_of(graph: Graph, edge: int) -> Pair:
    return np.int64(graph.arrows[2 * edge].target), np.int64(graph.arrows[2 * edge + 1].target), np.int64(edge)


@step
def attach(graph: Graph, arrow: int, region: int) -> None:
    """Make an arrow start from a region."""
    owner = graph.regions[region]
    graph.arrows[arrow ^ 1].target = region
    graph.arrows[arrow].next, graph.arrows[arrow].next_watched = owner.first, UNWATCHED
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
    """Put an edge in the heap at its cost, or see that its bucket is no later than its regions' slack allows."""
    a, b, _ = pair = pair_of(graph, edge)
    gaps = criteria.squared_gaps(graph.sums, a, b)
    top, bottom = criteria.ratio(graph.criterion, graph.sums, graph.borders, pair, gaps)
    least = cost = top / bottom
    slack = graph.regions[a].slack + graph.regions[b].slack
    if slack > 0 and gaps > 0:
        share = max(1 - ROUNDING - slack * graph.sums[a, 0] * graph.sums[b, 0] / np.sqrt(gaps), 0.0)
        least *= share * share
    bucket, present = queue.bucket_of(graph.queue, least), graph.queue.slots[edge].bucket
    if bucket >= present:
        return
    due = bucket <= graph.queue.state[OPENED]
    if not (due and present == IN_HEAP):
        queue.remove(graph.queue, edge)
    if due:
        queue.put_in_heap(graph.queue, edge, cost)
        if slack > 0:
            _watch(graph, b, 2 * edge)
            _watch(graph, a, 2 * edge + 1)
    else:
        queue.put_in_bucket(graph.queue, edge, bucket)


@step
def _watch(graph: Graph, region: int, arrow: int) -> None:
    owner = graph.regions[region]
    if owner.slack > 0 and graph.arrows[arrow].next_watched == UNWATCHED:
        graph.arrows[arrow].next_watched = owner.first_watched
        owner.first_watched = arrow
