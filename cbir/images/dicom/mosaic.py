"""Siemens' mosaics, which tile the slices of one volume in one frame."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbir.images.dicom.attributes import Attributes
from cbir.images.geometry import Place


@dataclass(frozen=True)
class Mosaic:
    count: int
    shape: tuple[int, int]
    """Of one tile."""
    normal: list[float]
    """The direction in which the slices follow each other, if the header gives it."""

    def tile(self, pixels: np.ndarray, number: int) -> np.ndarray:
        height, width = self.shape
        row, column = divmod(number, pixels.shape[1] // width)
        return pixels[row * height : (row + 1) * height, column * width : (column + 1) * width]

    def places(self, stacked: list[Place | None]) -> list[Place | None]:
        """The tiles' places, from those of whole frames. The header puts the mosaic's centre at the first tile's."""
        first = stacked[0]
        if first is None:
            return stacked
        margins = np.subtract(first.shape, self.shape) / 2
        origin = first.origin + margins @ np.array([first.down, first.across])
        offsets = np.array([place.origin for place in stacked if place]) - first.origin
        if self.normal and offsets[-1] @ self.normal < 0:
            offsets = -offsets
        corners = (origin + offsets).round(8).tolist()
        return [replace(first, shape=self.shape, origin=tuple(corner), index=n) for n, corner in enumerate(corners)]


def find(tags: Attributes) -> Mosaic | None:
    """How a frame is tiled, if it is."""
    if "MOSAIC" not in tags.code("ImageType").split("\\") or (tags.number("NumberOfFrames") or 1) > 1:
        return None
    rows, columns = int(tags.number("Rows") or 0), int(tags.number("Columns") or 0)
    count, normal = 0, []
    with suppress(Exception):  # Anonymisers remove or damage private attributes.
        from nibabel.nicom import csareader

        header: Any = csareader.get_csa_header(tags.dataset)
        count, normal = int(csareader.get_n_mosaic(header)), csareader.get_slice_normal(header).tolist()
    with suppress(Exception):
        value = tags.dataset.private_block(0x0019, "SIEMENS MR HEADER")[0x0A].value
        count = int.from_bytes(value, "little") if isinstance(value, bytes) else int(value)
    if not count and (matrix := max(tags.numbers("AcquisitionMatrix"), default=0)):
        count = int(max(rows, columns) // matrix) ** 2  # The tiles that are left over are blank.
    side = math.ceil(math.sqrt(max(1, count)))
    return (
        Mosaic(count, (rows // side, columns // side), normal)
        if side > 1 and not rows % side + columns % side
        else None
    )
