"""A few hundred bytes that recognise a picture after a turn, mirroring, inversion, padding or rescaling.

They hold low cosine frequencies of several framings of the picture. Mirroring negates the frequencies that are odd
along its axis, inversion negates all, and a quarter turn also transposes them. So with the frequencies sorted into
the four classes of parity, four dot products give the correlation under every mirroring and inversion at once.
"""

import numpy as np
from numpy.typing import NDArray

from cbir.signature import framing
from hrag.compiled import kernel

Fingerprint = NDArray[np.int8]

COPY = 0.93
"""The least correlation of a copy."""

_SIDE, _FREQUENCIES, _VIEWS = 48, 12, 3
_HALF = _FREQUENCIES // 2
_SIGN_BYTES = _VIEWS * 4 * 4
_MOST_DISAGREEMENTS = 30  # of 128 signs
_ORDERS = np.arange(_FREQUENCIES)
_COSINES = np.cos(np.outer(_ORDERS, np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
_WHITENING = np.hypot(*np.meshgrid(_ORDERS, _ORDERS))
_MIRRORINGS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32)


def fingerprint(grey: NDArray[np.uint8]) -> Fingerprint:
    """480 bytes: the signs of the frequencies, packed for a quick scan, and then the frequencies."""
    frames = (0, 0, *grey.shape[::-1]), framing.trimmed(grey), framing.subject(grey)
    spectra = _COSINES @ np.stack([framing.resample(grey, frame, _SIDE, _SIDE) for frame in frames]) @ _COSINES.T
    spectra *= _WHITENING
    spectra = np.rint(spectra * 127 / np.maximum(np.abs(spectra).max((1, 2), keepdims=True), 1)).astype(np.int8)
    classes = spectra.reshape(_VIEWS, _HALF, 2, _HALF, 2).transpose(0, 2, 4, 1, 3)
    return np.concatenate([_pack_signs(classes).view(np.int8).ravel(), classes.ravel()])


class Scanner:
    """Finds copies among rows of fingerprints."""

    def __init__(self, fingerprints: Fingerprint, *, repeated: bool = False) -> None:
        """For `repeated` use, the part of each row that is scanned is first gathered in one place."""
        self._fingerprints = fingerprints
        words = fingerprints[:, :_SIGN_BYTES].copy() if repeated else np.ascontiguousarray(fingerprints).view()
        self._words = words.view(np.uint32)
        self._words.flags.writeable = False

    def suspects(self, query: Fingerprint, count: int | None = None) -> NDArray[np.intp]:
        """Those of the first `count` rows whose signs nearly agree with the query's, the closest first."""
        disagreements = _disagreements(_pack_signs(_both_ways(query)).reshape(-1, 4), self._words[:count])
        rows = np.flatnonzero(disagreements <= _MOST_DISAGREEMENTS)
        return rows[np.argsort(disagreements[rows], kind="stable")]

    def confirm(self, query: Fingerprint, rows: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Those of the rows that are copies of the query, and their correlations. A blank picture has no copies."""
        correlations = np.abs(_correlations(query, self._fingerprints[rows])).max((1, 2))
        return rows[correlations >= COPY], correlations[correlations >= COPY]

    def copies(self, query: Fingerprint) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        return self.confirm(query, self.suspects(query))


def copies(q, f):  # TEMP
    return Scanner(f).copies(q)


def _classes(fingerprints: Fingerprint) -> NDArray[np.int8]:
    return fingerprints[..., _SIGN_BYTES:].reshape(-1, 2, 2, _HALF, _HALF)


def _both_ways(query: Fingerprint) -> NDArray[np.int8]:
    classes = _classes(query)
    return np.concatenate([classes, classes.transpose(0, 2, 1, 4, 3)])


def _pack_signs(classes: NDArray[np.int8]) -> NDArray[np.uint32]:
    bits = classes.reshape(-1, 4, _HALF * _HALF)[..., :32] > 0
    return np.packbits(bits, axis=-1).view(np.uint32)


def _correlations(query: Fingerprint, fingerprints: Fingerprint) -> NDArray[np.float64]:
    """For each row, each pair of views, and each of the eight orientations."""
    ours = _both_ways(query).reshape(2, _VIEWS, 1, 4, -1) * _MIRRORINGS[:, :, None]
    ours = ours.transpose(1, 0, 2, 3, 4).reshape(_VIEWS * 8, -1)
    theirs = _classes(fingerprints).reshape(-1, ours.shape[1]).astype(np.float32)
    energies = np.outer(np.square(theirs).sum(1).astype(np.float64), np.square(ours).sum(1))
    return (theirs @ ours.T / np.sqrt(np.maximum(energies, 1))).reshape(len(fingerprints), _VIEWS * _VIEWS, 8)


@kernel
def _ones(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@kernel
def _disagreements(ours: NDArray[np.uint32], theirs: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """For each row, the fewest signs that differ from ours in any pair of views, if each class may be negated."""
    fewest = np.empty(len(theirs), np.uint8)
    for row in range(len(theirs)):
        least = 128
        for view in range(_VIEWS):
            for mine in range(len(ours)):
                disagreements = 0
                for parity in range(4):
                    differing = _ones(np.int64(ours[mine, parity] ^ theirs[row, 4 * view + parity]))
                    disagreements += min(differing, 32 - differing)
                least = min(least, disagreements)
        fewest[row] = least
    return fewest
