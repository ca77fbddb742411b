"""384 bytes that recognise a picture after a turn, mirroring, inversion, padding, rescaling or recompression.

They are the signs of 32 x 32 cosine frequencies, for each of three ways to trim the picture's borders. Mirroring
negates the frequencies that are odd along its axis, inversion negates all, and a quarter turn also transposes them. So
with the signs sorted into the four classes of parity, one comparison covers every mirroring and inversion.
"""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole import framing
from hrag.compiled import kernel

Fingerprint = NDArray[np.int8]
Words = NDArray[np.uint64]

COPY = 0.6
"""The least agreement of a copy. Strangers reach about 0.2, and look-alikes 0.5."""

_TRIMS = (3, 1), (24, 4), (64, 4)  # clean padding alone; also dim margins; also the ringing that JPEG leaves in them
_VIEWS, _CLASSES, _WORDS = len(_TRIMS), 4, 4
_SIDE, _FREQUENCIES = 64, 32
_MOST_COARSE_DISAGREEMENTS = 56  # of the 256 signs in the first word of each class

_PLACES = (np.arange(_SIDE) + 0.5) / _SIDE
_TAPER = np.minimum(np.minimum(_PLACES, 1 - _PLACES) / 0.15, 1)  # what lies at the very edge differs most among copies
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), _PLACES)) * _TAPER


def fingerprint(grey: NDArray[np.uint8]) -> Fingerprint:
    """The bits, ordered by quarter of the spectrum (the coarsest first), view, class and frequency."""
    levels = grey.astype(np.float32)
    views = np.stack([framing.resample(levels, framing.trimmed(grey, *trim), _SIDE, _SIDE) for trim in _TRIMS])
    spectra = _COSINES @ (views - views.mean((1, 2), float, keepdims=True)) @ _COSINES.T
    # A class that a symmetry cancels holds only rounding errors, and is left empty.
    bits = (spectra > 0.01).reshape(_VIEWS, 2, 8, 2, 2, 8, 2).transpose(1, 4, 0, 3, 6, 2, 5)
    return np.packbits(bits).view(np.int8)


def agreements(query: Fingerprint, fingerprints: Fingerprint) -> NDArray[np.float32]:
    """For each row, the correlation of its signs with the query's, if that makes it a copy, and otherwise 0.

    A blank picture has no copies.
    """
    bits = np.unpackbits(query.view(np.uint8)).reshape(2, 2, _VIEWS, 2, 2, 8, 8)
    both_ways = np.concatenate([bits.transpose(2, 0, 1, 3, 4, 5, 6), bits.transpose(2, 1, 0, 4, 3, 6, 5)])
    distinct = {view.tobytes() for view in np.packbits(both_ways.reshape(2 * _VIEWS, -1), axis=1)}
    ours = np.frombuffer(b"".join(distinct), np.uint64).reshape(-1, _WORDS, _CLASSES)
    theirs = np.ascontiguousarray(fingerprints).view(np.uint64).reshape(-1, _WORDS, _VIEWS, _CLASSES)
    theirs.flags.writeable = False  # so that one compilation serves every caller
    return _agreements(ours, theirs)


@kernel
def _ones(word: np.uint64) -> int:
    """The compiler makes this one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def _agreement(ours: Words, theirs: Words, mine: int, row: int, view: int) -> float:
    """The correlation of two views, over the classes that either has, each negated if that helps."""
    agreeing, compared = 0, 0
    for parity in range(_CLASSES):
        differing, ours_filled, theirs_filled = 0, False, False
        for word in range(_WORDS):
            our_word, their_word = ours[mine, word, parity], theirs[row, word, view, parity]
            differing += _ones(our_word ^ their_word)
            ours_filled |= our_word != 0
            theirs_filled |= their_word != 0
        if ours_filled and theirs_filled:
            agreeing += abs(64 * _WORDS - 2 * differing)
        if ours_filled or theirs_filled:
            compared += 64 * _WORDS
    return agreeing / max(compared, 1)


@kernel
def _agreements(ours: Words, theirs: Words) -> NDArray[np.float32]:
    best = np.zeros(len(theirs), np.float32)
    for row in range(len(theirs)):
        for mine in range(len(ours)):
            for view in range(_VIEWS):
                coarse = 0
                for parity in range(_CLASSES):
                    differing = _ones(ours[mine, 0, parity] ^ theirs[row, 0, view, parity])
                    coarse += min(differing, 64 - differing)
                if coarse <= _MOST_COARSE_DISAGREEMENTS:
                    agreement = _agreement(ours, theirs, mine, row, view)
                    if agreement >= COPY:
                        best[row] = max(best[row], agreement)
    return best
