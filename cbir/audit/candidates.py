"""The pairs of images that may be copies: near neighbours whose thumbnails can be laid over each other."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from cbir.audit import alignment
from cbir.audit.alignment import UNEXPLAINED, WORST
from cbir.methods.whole.thumbnails import Thumbnails
from cbir.search.neighbours import Codes, Neighbours, Vectors

_NEIGHBOURS, _SPECTRAL_NEIGHBOURS = (16, 4), (4, 2)
"""How many of its nearest signatures, and spectra, an image is tried with."""
_LEAST_SPECTRAL_COSINE = -1, 0.6
_MOST_WORST = 4, 1.6
_SIZES = 3000, 30_000
"""Each pair above holds for a collection up to the first size and from the second, and by degrees in between."""
_MOST_UNEXPLAINED = 0.07
_FREQUENCIES = 12
_OTHERWISE_TRIMMED = 0.12
"""Frames whose sides differ by more than this share of the picture may be those of a padded copy."""
_CHUNK = 2000


@dataclass(frozen=True)
class Placed:
    """Pairs of places, each with a rough warp between the whole pictures or the trimmed ones."""

    pairs: NDArray[np.intp]
    warps: alignment.Warp
    trimmed: NDArray[np.bool_]
    unexplained: NDArray[np.float64]

    def __add__(self, other: "Placed") -> "Placed":
        return Placed(*(np.concatenate(both) for both in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __getitem__(self, which: NDArray) -> "Placed":
        return Placed(*(each[which] for each in vars(self).values()))


class CopyCandidates:
    """Images that share a code in `series`, other than 0, are never paired."""

    def __init__(self, signatures: Vectors, thumbnails: Thumbnails, series: Codes, executor: Executor) -> None:
        self._thumbnails, self._series, self._executor = thumbnails, series, executor
        self._views = [signatures, _spectra(thumbnails.trimmed), _spectra(thumbnails.whole)]

    def find(self, queries: NDArray[np.intp], among: NDArray[np.intp], count: int | None = None) -> Placed:
        """The signature finds what was cropped or tilted, and the spectra what was turned, mirrored or inverted."""
        signatures, trimmed, whole = self._views
        frames = self._thumbnails.frames
        near = self._near(signatures, queries, among, count or round(self._effort(_NEIGHBOURS)), -1)
        placed = self._place(near, False, alignment.SHIFTED)
        padded = np.abs(frames[near[:, 0]] - frames[near[:, 1]]).sum(axis=1) > _OTHERWISE_TRIMMED
        placed += self._place(_without(near[padded], placed), True, alignment.SHIFTED)
        count = count or round(self._effort(_SPECTRAL_NEIGHBOURS))
        for spectra in trimmed, whole:
            near = self._near(spectra, queries, among, count, self._effort(_LEAST_SPECTRAL_COSINE))
            placed += self._place(_without(near, placed), spectra is trimmed, alignment.TURNED)
        return placed

    def _effort(self, limits: tuple[float, float]) -> float:
        return float(np.interp(np.log(len(self._series)), np.log(_SIZES), limits))

    def _near(self, vectors: Vectors, queries: NDArray, among: NDArray, count: int, least: float) -> NDArray[np.intp]:
        apart = [(self._series[queries], self._series[among]), (queries + 1, among + 1)]
        places, cosines = Neighbours(vectors[among]).others(vectors[queries], count, apart)
        query, column = np.nonzero((places >= 0) & (cosines >= least))
        first, second = np.sort([queries[query], among[places[query, column]]], axis=0)
        return np.column_stack(np.divmod(np.unique(first * len(vectors) + second), len(vectors)))

    def _place(self, pairs: NDArray[np.intp], trimmed: bool, starts: alignment.Warp) -> Placed:
        pictures = self._thumbnails.trimmed if trimmed else self._thumbnails.whole
        chunks = np.array_split(pairs, len(pairs) // _CHUNK + 1)
        results = self._executor.map(lambda chunk: alignment.place(pictures, chunk, starts), chunks)
        fits, warps = map(np.concatenate, zip(*results, strict=True))
        placed = Placed(pairs, warps, np.full(len(pairs), trimmed), fits[:, UNEXPLAINED])
        return placed[(fits[:, UNEXPLAINED] < _MOST_UNEXPLAINED) & (fits[:, WORST] < self._effort(_MOST_WORST))]


def _without(pairs: NDArray[np.intp], placed: Placed) -> NDArray[np.intp]:
    return pairs[~np.isin(pairs @ [1 << 31, 1], placed.pairs @ [1 << 31, 1])]


def _spectra(pictures: NDArray[np.uint8]) -> Vectors:
    """Unit vectors of the strengths of coarse frequencies, which no turn, mirroring or inversion changes."""
    cosines = fft.dct(np.eye(pictures.shape[1], dtype=np.float32), norm="ortho", axis=0)[:_FREQUENCIES]
    parts = [cosines @ part @ cosines.T for part in np.array_split(pictures, len(pictures) // _CHUNK + 1)]
    strengths = np.sqrt(np.abs(np.concatenate(parts)) * np.hypot(*np.indices((_FREQUENCIES,) * 2), dtype=np.float32))
    rows, columns = np.triu_indices(_FREQUENCIES)
    across, down = strengths[:, rows, columns], strengths[:, columns, rows]
    vectors = unit(np.hstack([across + down, np.abs(across - down)[:, rows != columns]]))
    # With one image more in the mean, a few copies of one picture do not cancel each other.
    return unit(vectors - vectors.sum(axis=0) / (len(vectors) + 1))


def unit(vectors: Vectors) -> Vectors:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
