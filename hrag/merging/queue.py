"""A priority queue of edges in which only the cheapest are kept in order.

Most edges vanish or change their cost before their turn, so they wait unsorted in buckets, each a narrow range of
costs. The buckets up to the present `LEVEL` are empty: what belongs in them is in a binary heap. The level follows
the least cost, which can fall as well as rise.
"""

from typing import NamedTuple

import numpy as np

from hrag.merging.inline import prefetch, signed, step, unsigned
from hrag.merging.layout import ENTRY, LANES, NONE

ABSENT, IN_HEAP = NONE, NONE - 1  # in place of a bucket, and above every real one
_OCTAVES = 256
_LOWEST = int(np.float64(2.0**-48).view(np.int64))
SIZE, LEVEL = range(2)


class Queue(NamedTuple):
    slots: np.ndarray
    """For each edge, its bucket and its neighbours there. In the heap, `before` is its position."""
    heads: np.ndarray
    """The first edge in each lane of each bucket that is marked as used."""
    used: np.ndarray
    """Row 0 has a bit for each bucket that may hold edges, and row 1 a bit for each word of row 0 that has any."""
    heap: np.ndarray
    state: np.ndarray
    """The SIZE of the heap, and the LEVEL."""
    shift: int
    """How many low bits of a cost do not count towards its bucket."""


def empty(slots: np.ndarray) -> Queue:
    """A queue for the edges that own these slots, which must all be ABSENT before it is used."""
    bits = min(max(len(slots).bit_length() - 7, 0), 13)  # of the mantissa
    heads = np.empty((_OCTAVES << bits, LANES), np.uint32)
    used = np.zeros((2, len(heads) >> 6), np.int64)
    return Queue(slots, heads, used, np.empty(len(slots), ENTRY), np.zeros(2, np.uint32), 52 - bits)


@step
def _bits(number: float) -> int:
    return signed(np.float64(number).view(np.int64))


@step
def exponent(number: float) -> int:
    """The binary logarithm, rounded down."""
    return (_bits(number) >> 52 & 2047) - 1023


@step
def bucket_of(queue: Queue, cost: float) -> int:
    """The bits of a positive float ascend with it."""
    return unsigned(min(max(_bits(cost) - _LOWEST, 0) >> queue.shift, len(queue.heads) - 1))


@step
def remove(queue: Queue, edge: int) -> None:
    slot = queue.slots[edge]
    if slot.bucket == IN_HEAP:
        queue.state[SIZE] -= 1
        last = queue.heap[queue.state[SIZE]]
        if last.edge != edge:
            _sift(queue.heap, queue.slots, signed(queue.state[SIZE]), signed(slot.before), last.edge, last.cost)
    elif slot.bucket != ABSENT:
        if slot.before == NONE:
            queue.heads[slot.bucket, edge & LANES - 1] = slot.after
        else:
            queue.slots[slot.before].after = slot.after
        if slot.after != NONE:
            queue.slots[slot.after].before = slot.before
    slot.bucket = ABSENT


@step
def put_in_bucket(queue: Queue, edge: int, bucket: int) -> None:
    """Add an absent edge to a bucket above the level."""
    slot = queue.slots[edge]
    if not queue.used[0, bucket >> 6] >> (bucket & 63) & 1:
        for lane in range(LANES):
            queue.heads[bucket, lane] = NONE
    slot.bucket, slot.before, slot.after = bucket, NONE, queue.heads[bucket, edge & LANES - 1]
    if slot.after != NONE:
        queue.slots[slot.after].before = edge
    queue.heads[bucket, edge & LANES - 1] = edge
    queue.used[0, bucket >> 6] |= 1 << (bucket & 63)
    queue.used[1, bucket >> 12] |= 1 << (bucket >> 6 & 63)


@step
def raise_level(queue: Queue, last: int, arrows: np.ndarray) -> int:
    """Empty the first bucket up to `last` that holds any edges. List an arrow of each, and count them."""
    used, found = queue.used, 0
    block = (queue.state[LEVEL] + 1) >> 12
    queue.state[LEVEL] = last
    while found == 0 and block <= last >> 12:
        if used[1, block] == 0:
            block += 1
            continue
        word = block << 6 | exponent(used[1, block] & -used[1, block])
        bucket = word << 6 | exponent(used[0, word] & -used[0, word])
        if bucket > last:
            break
        used[0, word] &= used[0, word] - 1
        if used[0, word] == 0:
            used[1, block] &= used[1, block] - 1
        for lane in range(LANES):
            arrows[found] = 2 * queue.heads[bucket, lane]
            found += queue.heads[bucket, lane] != NONE
        if found:
            queue.state[LEVEL] = bucket
    visited = 0
    while visited < found:
        slot = queue.slots[arrows[visited] >> 1]
        slot.bucket, arrows[found] = ABSENT, 2 * slot.after
        prefetch(queue.slots, slot.after)
        found += slot.after != NONE
        visited += 1
    return found


@step
def put_in_heap(queue: Queue, edge: int, cost: float) -> None:
    """Add an absent edge to the heap, or change the cost of one that is there."""
    slot = queue.slots[edge]
    if slot.bucket != IN_HEAP:
        slot.bucket, slot.before = IN_HEAP, queue.state[SIZE]
        queue.state[SIZE] += 1
    _sift(queue.heap, queue.slots, signed(queue.state[SIZE]), signed(slot.before), edge, cost)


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
