"""A priority queue of edges in which only the cheapest are kept in order.

Most edges vanish or change their cost before their turn, so they wait unsorted in buckets, each a narrow range
of costs. Buckets are opened in ascending order. Whatever belongs in an opened one is in a binary heap.
"""

from typing import NamedTuple

import numpy as np

from hrag.merging.inline import step

NONE = -1
ABSENT, IN_HEAP = 2**31 - 1, 2**31 - 2  # in place of a bucket, and above every real one
_OCTAVES = 256
_LOWEST = int(np.float64(2.0**-16).view(np.int64))
_SLOT = np.dtype([("bucket", "i4"), ("before", "i4"), ("after", "i4")])
_ENTRY = np.dtype([("cost", "f8"), ("edge", "i8")])
SIZE, OPENED = range(2)


class Queue(NamedTuple):
    slots: np.ndarray
    """For each edge, its bucket and its neighbours there. In the heap, `before` is its position."""
    heads: np.ndarray
    """The first edge of each bucket."""
    heap: np.ndarray
    state: np.ndarray
    """The SIZE of the heap, and the last bucket OPENED."""
    shift: int
    """How many low bits of a cost do not count towards its bucket."""


def empty(edges: int) -> Queue:
    """A queue for edges numbered below `edges`, with about as many buckets."""
    bits = max(edges.bit_length() - 9, 0)
    slots = np.full(3 * edges, ABSENT, np.int32).view(_SLOT)
    return Queue(
        slots, np.full(_OCTAVES << bits, NONE, np.int32), np.empty(edges, _ENTRY), np.array([0, NONE]), 52 - bits
    )


@step
def bucket_of(queue: Queue, cost: float) -> int:
    """The bits of a positive float ascend with it."""
    return min(max(np.float64(cost).view(np.int64) - _LOWEST, 0) >> queue.shift, len(queue.heads) - 1)


@step
def remove(queue: Queue, edge: int) -> None:
    slot = queue.slots[edge]
    if slot.bucket == IN_HEAP:
        queue.state[SIZE] -= 1
        last = queue.heap[queue.state[SIZE]]
        if last.edge != edge:
            _sift(queue.heap, queue.slots, queue.state[SIZE], slot.before, last.edge, last.cost)
    elif slot.bucket != ABSENT:
        if slot.before == NONE:
            queue.heads[slot.bucket] = slot.after
        else:
            queue.slots[slot.before].after = slot.after
        if slot.after != NONE:
            queue.slots[slot.after].before = slot.before
    slot.bucket = ABSENT


@step
def put_in_bucket(queue: Queue, edge: int, bucket: int) -> None:
    """Add an absent edge to a bucket that is not open yet."""
    slot = queue.slots[edge]
    slot.bucket, slot.before, slot.after = bucket, NONE, queue.heads[bucket]
    if slot.after != NONE:
        queue.slots[slot.after].before = edge
    queue.heads[bucket] = edge


@step
def put_in_heap(queue: Queue, edge: int, cost: float) -> None:
    """Add an absent edge to the heap, or change the cost of one that is there."""
    slot = queue.slots[edge]
    if slot.bucket != IN_HEAP:
        slot.bucket, slot.before = IN_HEAP, queue.state[SIZE]
        queue.state[SIZE] += 1
    _sift(queue.heap, queue.slots, queue.state[SIZE], slot.before, edge, cost)


@step
def _sift(heap: np.ndarray, slots: np.ndarray, size: int, position: int, edge: int, cost: float) -> None:
    """Write an edge over a position of the heap, and move it up or down to its place."""
    while True:
        other = (position - 1) >> 1
        if position == 0 or heap[other].cost <= cost:
            other = 2 * position + 1
            if other + 1 < size:
                other += heap[other + 1].cost < heap[other].cost
            if other >= size or heap[other].cost >= cost:
                break
        heap[position].cost, heap[position].edge = heap[other].cost, heap[other].edge
        slots[heap[other].edge].before = position
        position = other
    heap[position].cost, heap[position].edge = cost, edge
    slots[edge].before = position
