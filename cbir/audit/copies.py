"""Groups of exact and near copies, from plain arrays."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array, csgraph

from cbir.audit import verifying
from cbir.audit.candidates import CopyCandidates, Placed
from cbir.methods.whole.thumbnails import Thumbnails
from cbir.search.neighbours import Codes, Vectors

Match = tuple[float, int, int]
"""How much two copies differ, below 1, and their places."""

_PROBES = 5
"""So many of a volume's slices look for another volume that holds them."""
SHARED = 0.5
"""Two volumes are copies if this share of the smaller one's slices are."""
_WHOLE = 0.9
"""A volume stands for another, in comparisons with a third, if this share of the larger one's slices are copies."""
_DRIFT = 2.5
"""The most that the differences along a chain of copies may add up to, so that a chain of likenesses is no group."""
_BATCH, _DECODED = 400, 1000
_MOST_THREADS = 8


@dataclass(frozen=True)
class Pictures:
    """What is compared of some images. In each array of codes, 0 stands for none."""

    signatures: Vectors
    thumbnails: Thumbnails
    digests: Codes
    series: Codes
    volumes: Codes
    previews: Callable[[list[int]], Sequence[bytes]]
    """From places to JPEGs."""


def threads() -> Executor:
    """Decoding and the kernels release the interpreter's lock."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))


def groups(pictures: Pictures) -> list[NDArray[np.intp]]:
    """The places of each group of two or more, ascending, in the order of their first places.

    Images with the same pixels are always in one group. Near copies then join, the closest first, unless that would
    put two different pictures of one series together. Slices of two volumes join only if most of the volumes do.
    """
    if not len(pictures.digests):
        return []
    _, firsts, which = np.unique(pictures.digests, return_index=True, return_inverse=True)
    with threads() as executor:
        matches = _matches(pictures, np.sort(firsts), executor)
    founders = firsts[which]
    members, within, drift = defaultdict(list), defaultdict(set), np.zeros(len(founders))
    for place, (founder, series) in enumerate(zip(founders.tolist(), pictures.series.tolist(), strict=True)):
        members[founder].append(place)
        within[founder].update([series] if series else [])
    for difference, *pair in sorted(matches):
        (small, ours), (large, theirs) = sorted(
            ((founders[n], n) for n in pair), key=lambda each: len(members[each[0]])
        )
        added = drift[ours] + difference + drift[theirs]
        if small != large and within[small].isdisjoint(within[large]) and added <= _DRIFT:
            founders[members[small]] = large
            drift[members[small]] = np.maximum(drift[members[small]], added)
            members[large] += members.pop(small)
            within[large] |= within.pop(small)
    return [np.array(places) for places in sorted(sorted(places) for places in members.values() if len(places) > 1)]


def _matches(pictures: Pictures, distinct: NDArray[np.intp], executor: Executor) -> list[Match]:
    volumes = pictures.volumes
    candidates = CopyCandidates(pictures.signatures, pictures.thumbnails, pictures.series, executor)
    slices = defaultdict(list)
    for place in distinct.tolist():
        slices[volumes[place]].append(place)
    loose = slices.pop(0, [])
    probes = {each[(2 * n + 1) * len(each) // (2 * _PROBES)] for each in slices.values() for n in range(_PROBES)}
    found = _verified(pictures, candidates.find(np.array(sorted({*loose, *probes})), distinct), executor)

    matches = [match for match in found if not (volumes[match[1]] and volumes[match[2]])]
    sizes = Counter(volumes.tolist())
    alike = Counter(tuple(sorted(volumes[pair].tolist())) for _, *pair in found if volumes[pair].all())
    joined = DisjointSet(slices)
    for (one, other), _ in alike.most_common():
        if joined.connected(one, other):  # Or many copies of one volume would be compared in all their pairs.
            continue
        placed = candidates.find(np.array(slices[one]), np.array(slices[other]), count=2)
        shared = _verified(pictures, placed, executor, every=True)
        exact = np.intersect1d(pictures.digests[volumes == one], pictures.digests[volumes == other])
        paired = min(len({match[1] for match in shared}), len({match[2] for match in shared}))
        if paired + len(exact) >= SHARED * min(sizes[one], sizes[other]):
            matches += shared
        if paired + len(exact) >= _WHOLE * max(sizes[one], sizes[other]):
            joined.merge(one, other)
    return matches


def _verified(pictures: Pictures, placed: Placed, executor: Executor, every: bool = False) -> list[Match]:
    """Unless `every` pair is asked for, one is passed over if others have joined its images already."""

    def verify(batch: Placed) -> list[Match]:
        places = list(dict.fromkeys(batch.pairs.ravel().tolist()))
        jpegs = dict(zip(places, pictures.previews(places[:_DECODED]), strict=False))
        joined, matches = DisjointSet(places), []

        @lru_cache(_DECODED)
        def preview(place: int) -> verifying.Preview:
            jpeg = jpegs.pop(place, None) or pictures.previews([place])[0]
            return verifying.Preview(jpeg, tuple(pictures.thumbnails.frames[place].tolist()))

        for (one, other), warp, trimmed in zip(batch.pairs.tolist(), batch.warps, batch.trimmed, strict=True):
            # Which slice of a series is the copy, only the closest match can say.
            if every or pictures.series[one] or pictures.series[other] or not joined.connected(one, other):
                difference = verifying.difference(preview(one), preview(other), warp, trimmed)
                if difference < 1:
                    joined.merge(one, other)
                    matches.append((difference, one, other))
        return matches

    if every:  # No pair then depends on another, so all threads can share them.
        parts = np.array_split(np.arange(len(placed.pairs)), _MOST_THREADS)
        batches: Iterable[Placed] = (placed[part] for part in parts if len(part))
    else:
        batches = _batches(placed, len(pictures.digests))
    return [match for matches in executor.map(verify, batches) for match in matches]


def _batches(placed: Placed, count: int) -> Iterator[Placed]:
    """Pairs that share images are in one batch, the likeliest first, so that each preview is decoded about once."""
    if not len(placed.pairs):
        return
    ties = coo_array((np.ones(len(placed.pairs), bool), tuple(placed.pairs.T)), shape=(count, count))
    component = csgraph.connected_components(ties, directed=False)[1][placed.pairs[:, 0]]
    order = np.lexsort((placed.unexplained, component))
    starts = np.flatnonzero(np.diff(component[order], prepend=-1))
    for part in np.split(order, starts[np.flatnonzero(np.diff(starts // _BATCH)) + 1]):
        yield placed[part]
