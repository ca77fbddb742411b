"""Whether the query is a copy of a volume or of a block cut from it, however it was resampled.

A signature is made to forgive differences between patients, and it changes with a crop. So here thumbnails of the
slices are laid over each other at their true size, at every half pixel, and their edges are correlated.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cbir.methods.volume.pairing import Pairing, pair
from cbir.methods.volume.stacks import Stack
from cbir.methods.whole.thumbnails import SIDE

_SHARES = 0.3, 1.03
"""How much of the other volume's width and height the query must span."""
_PHASES = (0, 0.5)
_SCOUTS = 4
_FLAT = 4.0
"""Added to the length of a slice's edges, in grey levels, so that noise in an empty one agrees with nothing."""


def could_hold(theirs: Stack, ours: Stack) -> bool:
    if not ours.field or not theirs.field:
        return False
    return all(_SHARES[0] <= share <= _SHARES[1] for share in np.divide(ours.field, theirs.field))


def overlay(
    ours: Stack, our_pixels: NDArray[np.uint8], theirs: Stack, their_pixels: NDArray[np.uint8], senses: tuple[int, ...]
) -> Pairing:
    """The best way to lay one stack on the other, which must be able to hold it. Its cosine is that of their edges."""
    assert ours.field and theirs.field
    downs, acrosses = (_samplers(share) for share in np.divide(ours.field, theirs.field).tolist())
    pieces = np.array([down @ our_pixels.astype(np.float32) @ across.T for down in downs for across in acrosses])
    height, width = pieces.shape[-2:]
    wanted = np.moveaxis(_edges(pieces), 0, 2).reshape(*pieces.shape[:2], -1)
    wanted /= _lengths(wanted)
    windows = sliding_window_view(_edges(their_pixels.astype(np.float32)), (height - 1, width - 1), axis=(2, 3))
    # A few slices settle the shift within the plane.
    scouts = wanted[:, len(our_pixels) // (2 * _SCOUTS) :: -(-len(our_pixels) // _SCOUTS)]
    offered = windows.transpose(2, 3, 1, 0, 4, 5).reshape(-1, wanted.shape[-1])
    cosines = (offered @ scouts.reshape(-1, wanted.shape[-1]).T / _lengths(offered)).reshape(
        -1, len(their_pixels), *scouts.shape[:2]
    )
    shift, phase = divmod(int(cosines.max(axis=1).mean(axis=-1).argmax()), len(pieces))
    there = offered[shift * len(their_pixels) : (shift + 1) * len(their_pixels)]
    return pair(ours, theirs, wanted[phase] @ (there / _lengths(there)).T, senses, stretches=np.ones(1))


def _samplers(share: float) -> list[NDArray[np.float32]]:
    """For each phase, the matrix that samples a line of the query's thumbnail at the other's pixel size."""
    count = min(int(SIDE * share - _PHASES[-1]), SIDE)
    places = (((np.arange(count) + 0.5 + phase) / share - 0.5).clip(0, SIDE - 1) for phase in _PHASES)
    tents = [(1 - np.abs(each[:, None] - np.arange(SIDE)) * min(share, 1)).clip(0) for each in places]
    return [(tent / tent.sum(axis=1, keepdims=True)).astype(np.float32) for tent in tents]


def _edges(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """The steps along both diagonals, on a new first axis."""
    return np.array([pixels[..., 1:, 1:] - pixels[..., :-1, :-1], pixels[..., 1:, :-1] - pixels[..., :-1, 1:]])


def _lengths(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + np.float32(_FLAT)
