"""Masks as pictures."""

import numpy as np

from cbir.errors import UnreadableError
from cbir.images.formats import Source, opened
from cbir.images.quiet import quietly


def read_mask(path: Source) -> np.ndarray:
    """Where a mask picture is neither zero nor transparent, on the file's own grid."""
    with opened(path) as (kind, reader), quietly(kind):
        if reader.header.frames > 1:
            raise UnreadableError(f"a mask must be one picture, not {reader.header.frames:,} frames")
        frame = reader.frame(0)
        slope, intercept = frame.rescale
        layers = np.nan_to_num(np.atleast_3d(frame.stored)) != -intercept / slope
        if layers.shape[2] not in (2, 4):
            return layers.any(axis=2)
        opaque = layers[..., -1]
        painted = layers[..., :-1].any(axis=2) & opaque
        return painted if painted.any() or opaque.all() else opaque  # The last is black paint on a clear sheet.
