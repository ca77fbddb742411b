"""What an ultrasound image's declared regions tell: its scale, and where its banners lie."""

from collections.abc import Iterator

import numpy as np

from cbir.images.dicom.attributes import Attributes
from cbir.images.header import Spacing, plausible

_TISSUE_2D, _CENTIMETRES = 1, 3
"""Codes of a region's spatial format and physical unit."""
_FLAT = 1 / 16
"""The share of a picture's range within which a row counts as empty."""
_TALLEST_BANNER = 1 / 7
_APART = 3
"""Marks that are up to this many pixels apart are one."""
_PAINTED, _EVEN = 0.9, 0.8
"""The share of a title bar's row that is not black, and the share that equals its neighbour."""
_PLAIN = 0.5
"""The least share of a banner that is its background."""


def spacing(tags: Attributes, shape: tuple[int, ...]) -> Spacing | None:
    """The scale that the 2-D regions agree on."""
    # A region that is wider than the frame was declared before the frame was scaled down.
    scales = {
        plausible(10 * abs(region.number("PhysicalDeltaX") or 0), 10 * abs(region.number("PhysicalDeltaY") or 0))
        for region, box in _regions(tags)
        if region.number("RegionSpatialFormat") == _TISSUE_2D
        and region.number("PhysicalUnitsXDirection") == region.number("PhysicalUnitsYDirection") == _CENTIMETRES
        and box[2] <= shape[1] + 1
    }
    return scales.pop() if len(scales) == 1 else None


def banners(tags: Attributes, stored: np.ndarray) -> np.ndarray | None:
    """The pixels of the text above or below all regions, where devices print the patient's name.

    Regions are not the picture's bounds. So only what is plainly no part of the picture counts.
    """
    boxes = [box for _, box in _regions(tags)]
    height, width = stored.shape[:2]
    if not boxes or any(box[2] > width + 1 for box in boxes):
        return None
    top, bottom = min(box[1] for box in boxes), max(box[3] for box in boxes)
    light = stored.max(axis=2) if stored.ndim == 3 else stored
    flat = _FLAT * (float(light.max()) - float(light.min()))
    ground, margin = light.min() + flat, min(top, round(_TALLEST_BANNER * height))
    hidden = np.zeros((height, width), bool)
    hidden[_lines(light, flat, top, bottom)] = True
    hidden[: _bar(light[:margin], ground)] = True
    hidden[:margin] |= _letters(np.where(hidden, light.min(), light), margin, ground)
    return hidden if hidden.any() else None


def _lines(light: np.ndarray, flat: float, top: int, bottom: int) -> list[int]:
    """The rows of low bands on a plain ground, which empty rows part from the regions."""
    busy, rows = light.max(axis=1).astype(float) - light.min(axis=1) > flat, []
    for start, end in np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2):
        band = light[start:end]
        apart = (end <= top or start >= bottom) and end - start <= _TALLEST_BANNER * len(light)
        if apart and np.mean(np.abs(band - np.median(band)) <= flat) >= _PLAIN:
            rows += list(range(start, end))
    return rows


def _bar(rows: np.ndarray, ground: float) -> int:
    """The height of a title bar: down to the last row that is painted from side to side."""
    level = np.mean(rows[:, 1:] == rows[:, :-1], axis=1)  # Speckle is never as even as paint.
    painted = (np.mean(rows > ground, axis=1) >= _PAINTED) & (level >= _EVEN)
    return int(np.flatnonzero(painted).max(initial=-1)) + 1


def _letters(light: np.ndarray, margin: int, ground: float) -> np.ndarray:
    """The bright marks in the first rows that are joined to nothing below them."""
    from scipy import ndimage

    band = light[: margin + 1]
    marks, _ = ndimage.label(ndimage.maximum_filter(band > ground, _APART))
    free = np.setdiff1d(marks[band > light.max() / 2], marks[-1])
    return np.isin(marks[:margin], free)


def _regions(tags: Attributes) -> Iterator[tuple[Attributes, tuple[int, int, int, int]]]:
    """The regions with their boxes, right and bottom exclusive."""
    for region in tags.items("SequenceOfUltrasoundRegions"):
        corners = (region.number(f"RegionLocation{name}") or 0 for name in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
        left, top, right, bottom = (max(0, int(corner)) for corner in corners)
        if left < right and top < bottom:
            yield region, (left, top, right + 1, bottom + 1)
