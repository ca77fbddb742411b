"""A picture at 32 x 32 pixels, whole and without its flat borders. An audit holds every image's at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole import framing

SIDE = 32
_TRIM = 24, 4
_SAMPLED, _TAIL = 4, 0.02
_STEPS = 2**16 - 1


class Thumbnails(NamedTuple):
    """Those of several images."""

    whole: NDArray[np.uint8]
    trimmed: NDArray[np.uint8]
    frames: NDArray[np.float64]
    """The left, top, right and bottom of what `trimmed` shows, as fractions."""


def thumbnail(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The bytes of both pictures, and then of the frame."""
    frames = (0, 0, *grey.shape[::-1]), framing.trimmed(grey, *_TRIM)
    pixels = np.array([framing.resample(grey, frame, SIDE, SIDE) for frame in frames], np.uint8)  # type: ignore[arg-type]
    fractions = np.rint(np.divide(frames[1], grey.shape[::-1] * 2) * _STEPS).astype("<u2")
    return np.concatenate([pixels.ravel(), fractions.view(np.uint8)])


def unpack(rows: NDArray[np.uint8]) -> Thumbnails:
    whole, trimmed, frames = (part.copy() for part in np.split(rows, [SIDE**2, 2 * SIDE**2], axis=1))
    return Thumbnails(whole.reshape(-1, SIDE, SIDE), trimmed.reshape(-1, SIDE, SIDE), frames.view("<u2") / _STEPS)


def standardised(pictures: NDArray[np.uint8 | np.float32]) -> NDArray[np.float32]:
    """Unit vectors, whose products are the pictures' correlations."""
    vectors = pictures.reshape(len(pictures), -1).astype(np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))


def value_span(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """How far apart most of a file's own values lie. A faint picture is stretched, so no thumbnail shows it."""
    sample = np.sort(np.nan_to_num(values[::_SAMPLED, ::_SAMPLED], posinf=0, neginf=0), axis=None)
    tail = int(sample.size * _TAIL)
    return np.array([float(sample[-1 - tail]) - float(sample[tail])]).clip(max=1e30).astype(np.float32)
