"""Anatomical planes, and which way up viewers show each. Directions are DICOM's: to the left, the back and the head."""

import numpy as np
from numpy.typing import ArrayLike

from cbir.images.turn import Turn

LEFT, BACK, HEAD = np.eye(3)
_NEAREST = 0.8
"""The cosine of the greatest tilt, about 37 degrees, at which a slice is not yet oblique."""
_PLANES = ("sagittal", "coronal", "axial")
_SCREENS = ((-HEAD, BACK), (-HEAD, LEFT), (BACK, LEFT))
"""For each plane, the directions that point down and to the right on the screen."""
_EXIF = {2: "+0-1", 3: "-0-1", 4: "-0+1", 5: "+1+0", 6: "+1-0", 7: "-1-0", 8: "-1+0"}


def exif_turn(orientation: object) -> Turn:
    """What undoes an orientation of EXIF and TIFF. One that is not from 1 to 8 is ignored."""
    return Turn.parse(_EXIF.get(orientation) if isinstance(orientation, int) else None)


def normal_of(first: ArrayLike, second: ArrayLike) -> np.ndarray | None:
    """The unit normal of the plane through two directions, if they span one."""
    (a, b, c), (d, e, f) = np.asarray(first, float).tolist(), np.asarray(second, float).tolist()
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])  # np.cross takes twenty times as long.
    length = np.linalg.norm(normal)
    return normal / length if length > 0 else None


def plane_of(first: ArrayLike, second: ArrayLike) -> str | None:
    """The plane through two directions."""
    normal = normal_of(first, second)
    if normal is None:
        return None
    axis = int(np.abs(normal).argmax())
    return _PLANES[axis] if abs(normal[axis]) >= _NEAREST else "oblique"


def upright_turn(down: ArrayLike, across: ArrayLike) -> Turn:
    """What shows a section as viewers do, given the directions of its columns and its rows."""
    normal = normal_of(down, across)
    if normal is None:
        return Turn()
    return Turn.nearest(np.array([down, across]), _SCREENS[int(np.abs(normal).round(4).argmax())])
