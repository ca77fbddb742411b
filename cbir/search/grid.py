"""Between the pixels of a user's file, fractions of the picture, and the working grid."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Box

if TYPE_CHECKING:
    from cbir.images import Picture
    from cbir.store.reading import Image

PixelBox = tuple[int, int, int, int]


def to_pixels(box: Box, image: "Image | Picture") -> PixelBox:
    """The pixels whose centres lie in the box, and at least one."""
    size = np.array([image.width, image.height])
    edges = np.ceil(np.reshape(box, (2, 2)) * size - 0.5 - 1e-9).astype(int)
    start = np.clip(edges[0], 0, size - 1)
    (left, top), (right, bottom) = start.tolist(), np.clip(edges[1], start + 1, size).tolist()
    return left, top, right, bottom


def to_fractions(box: Box, width: float, height: float) -> Box:
    left, top, right, bottom = map(float, box)
    return left / width, top / height, right / width, bottom / height


def bounds(mask: NDArray[np.bool_]) -> PixelBox:
    columns, rows = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def resample(mask: NDArray[np.bool_], height: int, width: int) -> NDArray[np.bool_]:
    """Each new pixel takes the value under its centre."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(mask.shape, (height, width), strict=True)
    )
    return mask[rows][:, columns]
