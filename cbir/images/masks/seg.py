"""Read DICOM SEG: binary, fractional and label-map segmentations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from cbir.errors import InputError
from cbir.images.dicom import placing
from cbir.images.dicom.attributes import Attributes
from cbir.images.dicom.pixels import Element, PixelData
from cbir.images.geometry import Place
from cbir.images.header import check_size
from cbir.images.masks.grids import ELSEWHERE, Flat, Grid, moved, sample
from cbir.images.masks.outlines import Code, Label, Outlines, Painter

TISSUE = ("SCT", "85756007", "Tissue")
"""The code of a segment that has no better one."""
_SAME_PLANE = 0.25
"""The share of a step within which a frame lies in a slice."""


@dataclass(frozen=True)
class _Frame:
    """The marked part of one segment in one frame."""

    value: int
    corner: tuple[int, int]
    pixels: np.ndarray
    place: Place | None
    thickness: float | None
    sources: list[tuple[str, int]]
    """The image that it was drawn on, and the frame of that."""


class Segmentation(Outlines):
    """Its frames are placed one by one, since a file leaves out those that are empty."""

    kind = "DICOM SEG"

    def __init__(self, dataset: Dataset, element: Element) -> None:
        tags = Attributes(dataset)
        self._labels = [
            Label(
                number,
                item.text("SegmentLabel") or f"segment {number}",
                code_of(item, "SegmentedPropertyTypeCodeSequence"),
                item.code("SegmentAlgorithmType") == "AUTOMATIC",
            )
            for item in tags.items("SegmentSequence")
            if (number := int(item.number("SegmentNumber") or 0))
        ] or [Label(1)]
        self._shape = int(tags.number("Rows") or 0), int(tags.number("Columns") or 0)
        check_size(*self._shape)
        self._frames = list(_frames(dataset, element))
        self.series = referenced(tags, "ReferencedSeriesSequence", "SeriesInstanceUID")
        listed = referenced(tags, "ReferencedSeriesSequence", "ReferencedInstanceSequence", "ReferencedSOPInstanceUID")
        self.instances = list(dict.fromkeys([*(uid for frame in self._frames for uid, _ in frame.sources), *listed]))

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        placed = grid.oriented and all(frame.place for frame in self._frames)
        frames = self._frames if placed else self._of_picture(grid, source)

        def paint(label: Label) -> np.ndarray:
            mask = np.zeros(grid.shape, bool)
            for frame in (frame for frame in frames if frame.value == label.value):
                if placed:
                    _place(frame, grid, mask, label.name)
                else:
                    (top, left), (height, width) = frame.corner, frame.pixels.shape
                    mask[0, top : top + height, left : left + width] |= frame.pixels
            return mask

        return self._labels, paint

    def _of_picture(self, grid: Grid, source: str | None) -> list[_Frame]:
        """A radiograph has no position, so its frames are those that name it."""
        if not grid.flat or grid.shape[1:] != self._shape:
            raise InputError("the DICOM SEG and the image do not both have a position, nor one picture of one size")
        frames = [f for f in self._frames if not (source and f.sources) or source in dict(f.sources)]
        if len({(*frame.sources, frame.place and frame.place.origin) for frame in frames}) > 1:
            raise InputError("the DICOM SEG outlines several pictures, and none is known to be this one")
        return frames


def code_of(item: Attributes, sequence: str) -> Code | None:
    """The concept in a code sequence, unless it is only tissue."""
    for coded in item.items(sequence):
        scheme, value, meaning = map(coded.text, ("CodingSchemeDesignator", "CodeValue", "CodeMeaning"))
        if scheme and value and value not in (TISSUE[1], "T-D0050"):
            return scheme, value, meaning
    return None


def referenced(tags: Attributes, *path: str) -> list[str]:
    """The values at the end of a path of sequences."""
    if len(path) == 1:
        return [text] if (text := tags.text(path[0])) else []
    return [text for item in tags.items(path[0]) for text in referenced(item, *path[1:])]


def _frames(dataset: Dataset, element: Element) -> Iterator[_Frame]:
    top = Attributes(dataset)
    count, kind = int(top.number("NumberOfFrames") or 1), top.code("SegmentationType")
    stored = PixelData(dataset, element, count)
    half = (top.number("MaximumFractionalValue") or 1) / 2 if kind == "FRACTIONAL" else 0
    for number in range(count):
        pixels = stored.frame(number, colours=False)
        if not pixels.any():
            continue
        tags = Attributes(dataset, number)
        if kind == "LABELMAP":
            parts = [(int(value), pixels == value) for value in np.unique(pixels[pixels > 0])]
        else:
            parts = [(int(tags.number("ReferencedSegmentNumber") or 1), pixels > half)]
        place = placing.place(tags, 0, 1)
        sources = [
            (item.text("ReferencedSOPInstanceUID"), int(item.number("ReferencedFrameNumber") or 1))
            for item in tags.items("SourceImageSequence")
        ]
        thickness = tags.number("SpacingBetweenSlices") or tags.number("SliceThickness")
        for value, mask in parts:
            rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
            if len(rows):
                marked = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
                yield _Frame(value, (rows[0], columns[0]), marked, place, thickness and abs(thickness), sources)


def _place(frame: _Frame, grid: Grid, mask: np.ndarray, name: str) -> None:
    affine = Grid.of(Flat(frame.pixels.shape, frame.place)).affine
    affine[:3, 3] = moved(affine, np.array([0, *frame.corner]))
    points = grid.indexes(moved(affine, np.argwhere(frame.pixels[None])))
    low, high = grid.bounds + np.array([[0, -0.5, -0.5], [0, 0.5, 0.5]])
    checked = slice(int(grid.flat), None)
    if (points < low)[:, checked].any() or (points > high)[:, checked].any():
        raise InputError(f"the segment {name!r} lies outside the image; {ELSEWHERE}")
    step = abs(grid.affine[:3, 0] @ affine[:3, 0])
    distances = np.abs(grid.steps - points[:, 0].mean())
    numbers = np.arange(len(grid.steps))
    if np.ptp(points[:, 0]) < _SAME_PLANE and distances.min() < _SAME_PLANE and step > 0:
        # Its own slice takes it, however thick the header calls it.
        numbers, thickness = distances.argmin(keepdims=True), step
    else:
        thickness = frame.thickness or step or 1.0
    affine[:3, 0] *= thickness
    to_frame = np.linalg.inv(affine) @ grid.affine
    for number in numbers:
        mask[number] |= sample(frame.pixels[None], to_frame, grid.shape[1:], grid.steps[number])
