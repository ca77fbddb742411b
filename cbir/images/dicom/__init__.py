"""DICOM, through pydicom."""

from functools import cached_property, lru_cache

from cbir.images.dicom import display, mosaic, placing, safe
from cbir.images.dicom.attributes import Attributes
from cbir.images.dicom.pixels import PixelData, read_header
from cbir.images.files import Opened
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import Header

_OWN_DISPLAY = ("WindowCenter", "VOILUTSequence", "PerFrameFunctionalGroupsSequence")


class Reader:
    """The frames of one DICOM file, or the tiles of its mosaic."""

    def __init__(self, source: Opened) -> None:
        self.dataset, element = read_header(source.file)
        self._tags = tags = Attributes(self.dataset, 0)
        element = safe.require_image(tags, element)
        self._mosaic = tiles = mosaic.find(tags)
        frames = int(tags.number("NumberOfFrames") or 1)
        height, width = tiles.shape if tiles else (int(tags.number("Rows") or 0), int(tags.number("Columns") or 0))
        self.header = Header(
            frames=tiles.count if tiles else frames,
            width=width,
            height=height,
            metadata=safe.metadata(tags),
            identity=safe.identity(tags),
            position=safe.position(tags),
            hounsfield=display.is_hounsfield(tags),
            shares_scale=placing.is_section(tags) or (frames > 1 and not any(map(tags.values, _OWN_DISPLAY))),
        )
        self._stored = lru_cache(maxsize=1)(PixelData(self.dataset, element, frames).frame)

    def place(self, number: int) -> Place | None:
        return self._places[number]

    def frame(self, number: int) -> Frame:
        tags = self._tags_of(number)
        stored = self._mosaic.tile(self._stored(0), number) if self._mosaic else self._stored(number)
        metadata = self.header.metadata if tags is self._tags else safe.metadata(tags)
        return display.show(stored, tags, metadata, self.header.identity)

    def _tags_of(self, number: int) -> Attributes:
        per_frame = number > 0 and "PerFrameFunctionalGroupsSequence" in self.dataset
        return Attributes(self.dataset, number) if per_frame else self._tags

    @cached_property
    def _places(self) -> list[Place | None]:
        count = self.header.frames
        places = [placing.place(self._tags_of(number), number, count) for number in range(count)]
        if self._mosaic:
            places = self._mosaic.places(places)
        return placing.as_one_array(places) if count > 1 and not self._tags.values("ConcatenationUID") else places


open_reader = Reader
