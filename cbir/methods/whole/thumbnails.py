"""A picture without its flat borders at 32 x 32 pixels, small enough for an audit to hold every image's at once."""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole import framing

SIDE = 32
_TRIM = 24, 4
_STEPS = 2**16 - 1


def thumbnail(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Its pixels, and then the frame that they show."""
    frame = framing.trimmed(grey, *_TRIM)
    pixels = framing.resample(grey, frame, SIDE, SIDE).astype(np.uint8)
    fractions = np.rint(np.divide(frame, grey.shape[::-1] * 2) * _STEPS).astype("<u2")
    return np.concatenate([pixels.ravel(), fractions.view(np.uint8)])


def unpack(rows: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """For a stack of thumbnails, the pictures, and their frames' left, top, right and bottom as fractions."""
    pixels = np.ascontiguousarray(rows[:, : SIDE**2]).reshape(-1, SIDE, SIDE)
    return pixels, np.ascontiguousarray(rows[:, SIDE**2 :]).view("<u2") / _STEPS
