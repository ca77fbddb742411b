"""Merge the closest adjacent regions until one is left."""

import heapq

import numpy as np

from hrag.compiled import kernel


@kernel
def _find(link: np.ndarray, a: int) -> int:
    while link[a] != a:
        link[a] = link[link[a]]
        a = link[a]
    return a


@kernel
def _distance(sums: np.ndarray, size: np.ndarray, a: int, b: int, ward: bool) -> float:
    total = 0.0
    for c in range(sums.shape[1]):
        total += ((sums[a, c] * size[b] - sums[b, c] * size[a]) / (size[a] * size[b])) ** 2
    return total * (size[a] * size[b] / (size[a] + size[b])) if ward else total


@kernel
def merge(features: np.ndarray, ward: bool) -> tuple[np.ndarray, np.ndarray]:
    """The parent and the iteration of every region."""
    height, width, channels = features.shape
    n = height * width
    sums = np.zeros((2 * n, channels), np.int64)
    size = np.zeros(2 * n, np.int64)
    parent = np.arange(2 * n).astype(np.int32)
    link, group = parent.copy(), parent.copy()
    iteration = np.zeros(2 * n, np.int32)
    start = np.zeros(2 * n + 1, np.int64)
    seen = np.zeros(2 * n, np.int64)
    following = np.zeros(2 * n, np.int64)
    pool = [0][:0]
    for p in range(n):
        y, x = divmod(p, width)
        size[p] = 1
        for c in range(channels):
            sums[p, c] = features[y, x, c]
        for q, inside in (p - 1, x > 0), (p + 1, x < width - 1), (p - width, y > 0), (p + width, y < height - 1):
            if inside:
                pool.append(q)
        start[p + 1] = len(pool)
    heap = [(0.0, p) for p in range(n)]
    count, step = n, 0
    while heap:
        least = heap[0][0]
        members = [0][:0]
        while heap and heap[0][0] == least:
            a = heapq.heappop(heap)[1]
            if link[a] != a:
                continue
            best = np.inf
            for slot in range(start[a], start[a + 1]):
                b = _find(link, pool[slot])
                d = _distance(sums, size, a, b, ward)
                best = min(best, d)
                if d == least:
                    members.append(a)
                    members.append(b)
                    group[_find(group, a)] = _find(group, b)
            if least < best < np.inf:
                heapq.heappush(heap, (best, a))
        if not members:
            continue
        step += 1
        first = count
        for a in members:
            if group[a] == a and parent[a] == a:
                parent[a] = count
                following[count] = -1
                count += 1
        for a in members:
            if link[a] == a:
                new = parent[_find(group, a)]
                parent[a] = link[a] = new
                following[a], following[new] = following[new], a
                size[new] += size[a]
                for c in range(channels):
                    sums[new, c] += sums[a, c]
        for new in range(first, count):
            iteration[new] = step
            seen[new] = new
            best = np.inf
            a = following[new]
            while a >= 0:
                for slot in range(start[a], start[a + 1]):
                    b = _find(link, pool[slot])
                    if seen[b] != new:
                        seen[b] = new
                        pool.append(b)
                        best = min(best, _distance(sums, size, new, b, ward))
                a = following[a]
            start[new + 1] = len(pool)
            if best < np.inf:
                heapq.heappush(heap, (best, new))
    return parent[:count].copy(), iteration[:count].copy()
