"""DICOM RT structure sets: contours in patient coordinates."""

from collections import defaultdict

import numpy as np
from pydicom import Dataset

from cbir.errors import InputError
from cbir.images.dicom.attributes import Attributes
from cbir.images.masks.grids import ELSEWHERE, Grid, fill
from cbir.images.masks.outlines import Label, Outlines, Painter
from cbir.images.masks.seg import code_of, referenced

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_LEVEL = 0.25
"""By what share of a step a contour may be out of its slice's plane."""
_EQUIPMENT = ("SUPPORT", "FIXATION", "BOLUS")
"""These kinds of structure, such as the couch, may lie beyond the image."""
_CONTOUR_DATA = 0x30060050


class StructureSet(Outlines):
    """Each structure with closed contours. A contour inside another is a hole."""

    kind = "RTSTRUCT"

    def __init__(self, dataset: Dataset) -> None:
        tags = Attributes(dataset)
        self._contours: dict[float | None, list[np.ndarray]] = defaultdict(list)
        instances = []
        for item in tags.items("ROIContourSequence"):
            for contour in item.items("ContourSequence"):
                instances += referenced(contour, "ContourImageSequence", "ReferencedSOPInstanceUID")
                if contour.code("ContourGeometricType") in _CLOSED and len(points := _points(contour.dataset)) > 2:
                    self._contours[item.number("ReferencedROINumber")].append(points)
        observed = {item.number("ReferencedROINumber"): item for item in tags.items("RTROIObservationsSequence")}
        self._labels = [
            Label(
                int(number),
                item.text("ROIName") or f"structure {number:g}",
                code_of(observed[number], "RTROIIdentificationCodeSequence") if number in observed else None,
                item.code("ROIGenerationAlgorithm") == "AUTOMATIC",
            )
            for item in tags.items("StructureSetROISequence")
            if (number := item.number("ROINumber")) is not None and number in self._contours
        ]
        self._equipment = {n for n, item in observed.items() if item.code("RTROIInterpretedType") in _EQUIPMENT}
        path = ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence")
        self.series = referenced(tags, *path, "SeriesInstanceUID")
        self.instances = list(dict.fromkeys(instances))

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        grid.require_geometry(self.kind)
        placed = {number: list(map(grid.indexes, contours)) for number, contours in self._contours.items()}
        low, high = grid.bounds[:, 0]
        if placed and not any(low <= each[0, 0] <= high for contours in placed.values() for each in contours):
            raise InputError(f"no contour of the RTSTRUCT lies in the image; {ELSEWHERE}")
        return self._labels, lambda label: _paint(placed[label.value], grid, label.name, label.value in self._equipment)


def _paint(contours: list[np.ndarray], grid: Grid, name: str, is_equipment: bool) -> np.ndarray:
    low, high = grid.bounds
    planes: dict[int, dict[float, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for contour in contours:
        centre = contour.mean(axis=0)
        height = centre[0]
        if (grid.flat or is_equipment) and not low[0] <= height <= high[0]:
            continue
        if np.ptp(contour[:, 0]) > 2 * _LEVEL:
            raise InputError(f"the contours of {name!r} cut across the image's slices; {ELSEWHERE}")
        if not is_equipment and not ((low <= centre) & (centre <= high)).all():
            raise InputError(f"a contour of {name!r} lies outside the image; {ELSEWHERE}")
        nearest = int(np.abs(grid.steps - height).argmin())
        planes[nearest][round(height - grid.steps[nearest], 1)].append(contour[:, 1:])
    mask = np.zeros(grid.shape, bool)
    for number, by_distance in planes.items():
        if abs(distance := min(by_distance, key=abs)) <= 0.5:  # Otherwise its slice is missing.
            mask[number] = fill(by_distance[distance], grid.shape[1:])
    return mask


def _points(contour: Dataset) -> np.ndarray:
    """Taken from the bytes, since pydicom would make an object of each of a million numbers."""
    value = contour.get_item(_CONTOUR_DATA).value if _CONTOUR_DATA in contour else None
    return np.array(value.strip(b" \0").split(b"\\") if isinstance(value, bytes) else value or [], float).reshape(-1, 3)
