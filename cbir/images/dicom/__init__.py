"""DICOM, through pydicom."""

from typing import BinaryIO

from cbir.images.dicom import display, safe
from cbir.images.dicom.attributes import Attributes
from cbir.images.dicom.pixels import PixelData, read_header
from cbir.images.header import Header
from cbir.images.picture import Frame
from cbir.settings import Settings


class Reader:
    """The frames of one DICOM file."""

    def __init__(self, file: BinaryIO) -> None:
        self._dataset, element = read_header(file)
        tags = Attributes(self._dataset, 0)
        element = safe.require_image(tags, element)
        self.header = Header(
            frames=int(tags.number("NumberOfFrames") or 1),
            width=int(tags.number("Columns") or 0),
            height=int(tags.number("Rows") or 0),
            metadata=safe.metadata(tags),
            identity=safe.identity(tags),
            position=safe.position(tags),
        )
        self._pixels = PixelData(self._dataset, element, self.header.frames)

    def frame(self, number: int, settings: Settings) -> Frame:
        tags = Attributes(self._dataset, number)
        per_frame = number > 0 and "PerFrameFunctionalGroupsSequence" in self._dataset
        metadata = safe.metadata(tags) if per_frame else self.header.metadata
        return display.show(self._pixels.frame(number), tags, settings, metadata, self.header.identity)
