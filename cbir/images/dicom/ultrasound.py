"""What an ultrasound image's declared regions tell: its scale, and where its banners lie."""

from collections.abc import Iterator

import numpy as np

from cbir.images.dicom.attributes import Attributes
from cbir.images.header import Spacing, plausible

_TISSUE_2D, _CENTIMETRES = 1, 3
"""Codes of a region's spatial format and physical unit."""
_FLAT = 1 / 16
"""The share of a picture's range within which a row counts as empty."""
_TALLEST_BANNER = 1 / 8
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
    """The pixels of lines of text above or below all regions, where devices print the patient's name.

    Regions are not the picture's bounds. So only a low band on a plain ground counts, which empty rows part from them.
    """
    boxes = [box for _, box in _regions(tags)]
    height, width = stored.shape[:2]
    if not boxes or any(box[2] > width + 1 for box in boxes):
        return None
    top, bottom = min(box[1] for box in boxes), max(box[3] for box in boxes)
    light = stored.max(axis=2) if stored.ndim == 3 else stored
    flat = _FLAT * (float(light.max()) - float(light.min()))
    busy = light.max(axis=1).astype(float) - light.min(axis=1) > flat
    hidden = np.zeros((height, width), bool)
    for start, end in np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2):
        if (end <= top or start >= bottom) and end - start <= _TALLEST_BANNER * height:
            band = light[start:end]
            hidden[start:end] = np.mean(np.abs(band - np.median(band)) <= flat) >= _PLAIN
    return hidden if hidden.any() else None


def _regions(tags: Attributes) -> Iterator[tuple[Attributes, tuple[int, int, int, int]]]:
    """The regions with their boxes, right and bottom exclusive."""
    for region in tags.items("SequenceOfUltrasoundRegions"):
        corners = (region.number(f"RegionLocation{name}") or 0 for name in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
        left, top, right, bottom = (max(0, int(corner)) for corner in corners)
        if left < right and top < bottom:
            yield region, (left, top, right + 1, bottom + 1)
