"""Name the anatomical plane of a slice."""

import numpy as np
from numpy.typing import ArrayLike

_NEAREST = 0.8
"""The cosine of the greatest tilt, about 37 degrees, at which a slice is not yet oblique."""


def normal_of(first: ArrayLike, second: ArrayLike) -> np.ndarray | None:
    """The unit normal of the plane through two directions, if they span one."""
    normal = np.cross(np.asarray(first, float), np.asarray(second, float))
    length = np.linalg.norm(normal)
    return normal / length if length > 0 else None


def plane_of(first: ArrayLike, second: ArrayLike) -> str | None:
    """The plane through two directions, on axes that run left-right, front-back and foot-head."""
    normal = normal_of(first, second)
    if normal is None:
        return None
    axis = int(np.abs(normal).argmax())
    return ("sagittal", "coronal", "axial")[axis] if abs(normal[axis]) >= _NEAREST else "oblique"
