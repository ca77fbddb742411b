"""The nearest others of many vectors at once. In a large set, Faiss compares each only with those in nearby cells."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Codes = NDArray[np.integer]

EXACT_UP_TO = 4096
"""In a set this small, the one cell holds every vector."""
_CELL = 100
"""The vectors in a cell, on average."""
_PROBES = 20
_HELD = 2**22
"""The most results that are held at once."""


class Neighbours:
    """An index of unit vectors."""

    def __init__(self, vectors: Vectors) -> None:
        import faiss

        self._vectors = np.ascontiguousarray(vectors, np.float32)
        count, length = self._vectors.shape
        self._index: faiss.Index = faiss.IndexFlatIP(length)
        if count > EXACT_UP_TO:
            self._index = index = faiss.IndexIVFFlat(self._index, length, count // _CELL, faiss.METRIC_INNER_PRODUCT)
            index.cp.niter, index.cp.max_points_per_centroid = 8, 50
            index.train(self._vectors)
        self._index.add(self._vectors)

    def search(self, queries: Vectors, k: int) -> tuple[NDArray[np.intp], Vectors]:
        """For each query the places of its `k` nearest, and their cosines. A place is -1 where there are no more."""
        if len(self._vectors) > EXACT_UP_TO:
            self._index.nprobe = max(_PROBES, 3 * k // _CELL)  # type: ignore[attr-defined]
        cosines, places = self._index.search(np.ascontiguousarray(queries, np.float32), k)
        return places.astype(np.intp, copy=False), cosines

    def others(
        self, queries: Vectors, k: int, apart: Sequence[tuple[Codes, Codes]], once: Codes | None = None
    ) -> tuple[NDArray[np.intp], Vectors]:
        """As `search`, but without those that share a code with the query, and with one at most of each code in `once`.

        Each of `apart` has the queries' codes and the indexed vectors'. The code 0 is shared with nothing.
        """
        found, cosines = np.full((len(queries), k), -1, np.intp), np.zeros((len(queries), k), np.float32)
        due, reach, count = np.arange(len(queries)), k + 8, len(self._vectors)
        while len(due) and count:
            reach, unfinished = min(reach, count), []
            for block in np.array_split(due, len(due) * reach // _HELD + 1):
                places, scores = self.search(queries[block], reach)
                allowed = places >= 0
                for ours, theirs in apart:
                    allowed &= (theirs[places] != ours[block, None]) | (ours[block, None] == 0)
                if once is not None and once.any():
                    allowed &= _firsts(np.where(allowed, once[places], 0))
                turn = allowed.cumsum(axis=1) - 1
                row, column = np.nonzero(allowed & (turn < k))
                found[block[row], turn[row, column]] = places[row, column]
                cosines[block[row], turn[row, column]] = scores[row, column]
                unfinished.append(block[turn[:, -1] < k - 1])
            due, reach = np.concatenate(unfinished)[: len(due) * (reach < count)], reach * 6
        return found, cosines


def _firsts(codes: Codes) -> NDArray[np.bool_]:
    """Whether each is 0, or the first of its code in its row."""
    order = np.argsort(codes, axis=1, kind="stable")
    ordered, first = np.take_along_axis(codes, order, axis=1), np.empty(codes.shape, bool)
    np.put_along_axis(first, order, np.diff(ordered, axis=1, prepend=-1) != 0, axis=1)
    return first | (codes == 0)
