"""Many searches among one set of stored images, without a visit to the graph for each."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.search.pool import ArchivePool
from cbir.store import reading
from cbir.store.filters import Where
from cbir.store.pseudonyms import OWNERS
from cbir.store.store import Store

_KINSHIP = (*OWNERS, "group", "digest")
"""Images that share any of these are what `other_patients` leaves out."""
_BLOCK = 2**23
"""The most similarities that are held at once."""
_SAMPLED = 16


class Cohort:
    """The images that pass a filter and have a value for every key in `having`, in the order of their paths."""

    def __init__(self, store: Store, where: Where | None, having: Sequence[str] = ()) -> None:
        self.store, self.snapshot = store, store.cache.snapshot()
        count = len(self.snapshot.alive)
        images = (image for image in reading.images(store, where) if image.row < count)
        kept = (image for image in images if all(image.properties.get(key) is not None for key in having))
        self.images = {image.row: image for image in sorted(kept, key=lambda image: (image.path, image.frame))}
        self.rows = np.fromiter(self.images, np.intp)
        self.members = np.zeros(count, bool)
        self.members[self.rows] = True
        self._kin = [codes for codes in map(self.codes, _KINSHIP) if codes.any()]

    def codes(self, key: str) -> NDArray[np.int32]:
        """For each row, a number from 1 that stands for its value of a key, or 0 if it has none."""
        return self.coded((row, image.properties.get(key)) for row, image in self.images.items())

    def coded(self, values: Iterable[tuple[int, Any]]) -> NDArray[np.int32]:
        numbers: dict[str, int] = {}
        codes = np.zeros(len(self.members), np.int32)
        for row, value in values:
            if value is not None:
                codes[row] = numbers.setdefault(str(value), len(numbers) + 1)
        return codes

    def relate(self, codes: NDArray[np.int32]) -> None:
        """Count as kin, too, the rows that share a code."""
        self._kin.append(codes)

    def others(self, row: int, other_patients: bool = True) -> NDArray[np.bool_]:
        """Which rows a search with this one may return."""
        allowed = self.members.copy()
        allowed[row] = False
        for codes in self._kin if other_patients else ():
            if codes[row]:
                allowed &= codes != codes[row]
        return allowed

    def families(self) -> NDArray[np.int32]:
        """For each row, a number that it shares with its kin and with theirs."""
        from scipy.sparse import coo_array, csgraph

        ends = [np.zeros((2, 0), np.intp)]
        for codes in self._kin:
            rows = np.flatnonzero(codes)
            _, first, which = np.unique(codes[rows], return_index=True, return_inverse=True)
            ends.append(np.stack([rows, rows[first[which]]]))
        first, second = np.hstack(ends)
        ties = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(self.members),) * 2)
        return csgraph.connected_components(ties, directed=False)[1]

    def nearest(
        self, vectors: NDArray[np.float32], k: int, other_patients: bool, per_series: int | None
    ) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.float32]]]:
        """Each row, the `k` others whose vectors are nearest to its own, and their cosines."""
        step = max(1, _BLOCK // len(vectors))
        for start in range(0, len(self.rows), step):
            block = self.rows[start : start + step]
            for row, cosines in zip(block.tolist(), vectors[block] @ vectors.T, strict=True):
                pool = ArchivePool(self.store, self.snapshot, self.others(row, other_patients), k, per_series)
                for floor in _floors(cosines, k):
                    rows = np.flatnonzero(cosines >= floor)
                    best = rows[pool.best(rows, cosines[rows], k, per_series)]
                    if len(best) == k:
                        break
                yield row, best, cosines[best]


def _floors(cosines: NDArray[np.float32], k: int) -> Iterator[float]:
    """First a value that about `_SAMPLED` times `k` rows reach, which nearly always leaves enough; then none."""
    sample = cosines[::_SAMPLED]
    if len(sample) > k:
        yield np.partition(sample, -k)[-k]
    yield -np.inf
