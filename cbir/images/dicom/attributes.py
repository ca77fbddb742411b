"""The attributes that hold for one frame, read so that a malformed one counts as absent."""

import math
from contextlib import suppress
from typing import Any

from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.multival import MultiValue

_MACROS = (
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "PlaneOrientationSequence",
    "PlanePositionSequence",
    "FrameAnatomySequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "CTXRayDetailsSequence",
    "FrameContentSequence",
    "SegmentIdentificationSequence",
    "DerivationImageSequence",
    "CardiacSynchronizationSequence",
    "MRDiffusionSequence",
    "MRImageFrameTypeSequence",
    "CTImageFrameTypeSequence",
    "PETFrameTypeSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)


class Attributes:
    """Looks in a frame's own functional groups, then in the shared ones, then in the data set."""

    def __init__(self, dataset: Dataset, frame: int | None = None) -> None:
        self.dataset = dataset
        self._places = [dataset]
        self._own: list[Dataset] = []
        self._found: dict[str, list[Any]] = {}
        if frame is not None:
            self._own = _macros(_values(dataset, "PerFrameFunctionalGroupsSequence", frame))
            shared = _macros(_values(dataset, "SharedFunctionalGroupsSequence", 0))
            detector = [
                item for item in _values(dataset, "DetectorInformationSequence", 0) if isinstance(item, Dataset)
            ]
            self._places = [*self._own, *shared, dataset, *detector]

    def values(self, keyword: str) -> list[Any]:
        """All of an attribute's values."""
        if keyword not in self._found:
            self._found[keyword] = next((found for place in self._places if (found := _values(place, keyword))), [])
        return self._found[keyword]

    def has_own(self, keyword: str) -> bool:
        """Whether the frame's own functional groups have an attribute."""
        return any(_values(place, keyword) for place in self._own)

    def items(self, keyword: str) -> list["Attributes"]:
        """The items of a sequence."""
        return [Attributes(item) for item in self.values(keyword) if isinstance(item, Dataset)]

    def numbers(self, keyword: str) -> list[float]:
        """All values, provided that each is a finite number. Some devices write their locale's decimal comma."""
        with suppress(TypeError, ValueError):
            values = self.values(keyword)
            numbers = [float(value.replace(",", ".") if isinstance(value, str) else value) for value in values]
            if all(map(math.isfinite, numbers)):
                return numbers
        return []

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def text(self, keyword: str) -> str:
        """The values as they stand in the file, without padding."""
        return "\\".join(str(value).strip(" \0") for value in self.values(keyword))

    def code(self, keyword: str) -> str:
        return self.text(keyword).upper()

    def nearest(self, *keywords: str) -> "Attributes":
        """The first place with any of these attributes, so that a frame's window is not mixed with a shared table."""
        return Attributes(next((p for p in self._places if any(_values(p, k) for k in keywords)), self.dataset))


def _macros(groups: list[Dataset]) -> list[Dataset]:
    items = (
        item for group in groups if isinstance(group, Dataset) for macro in _MACROS for item in _values(group, macro, 0)
    )
    return [item for item in items if isinstance(item, Dataset)]


def _values(dataset: Dataset, keyword: str, only: int | None = None) -> list[Any]:
    tag = tag_for_keyword(keyword)
    if tag is None:
        raise KeyError(keyword)
    if tag not in dataset.keys():  # noqa: SIM118 (several times faster)
        return []
    with suppress(Exception):  # pydicom parses a value when it is first asked for, and fails in many ways.
        if not (element := dataset[tag]).is_empty:
            many = element.VR == "SQ" or isinstance(element.value, MultiValue | list)
            values = element.value if many else [element.value]
            return list(values) if only is None else [values[only]]
    return []
