"""Find a DICOM file's pixel data, and decode it one frame at a time."""

import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, encaps, filereader, uid
from pydicom.datadict import keyword_for_tag
from pydicom.fileutil import read_undefined_length_value
from pydicom.pixels import apply_color_lut, get_decoder
from pydicom.pixels.decoders.base import Decoder
from pydicom.tag import BaseTag, SequenceDelimiterTag

from cbir.errors import UnreadableError
from cbir.images.dicom import codecs
from cbir.images.dicom.attributes import Attributes
from cbir.images.header import CUT_SHORT

MAX_INFLATED_BYTES = 512 << 20
"""A deflated data set has to be inflated whole."""
_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class Element:
    """Where the pixel data lies."""

    stream: BinaryIO
    offset: int
    length: int
    keyword: str
    vr: str | None


def read_header(file: BinaryIO) -> tuple[Dataset, Element | None]:
    """Everything that stands before the pixel data, and that data's place if there is any."""
    stream = file
    found: list[Element] = []

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        if tag.group == 0x7FE0 and tag in _PIXEL_TAGS:
            found.append(Element(stream, stream.tell(), length, keyword_for_tag(tag), vr))
        return bool(found)

    filereader.read_preamble(file, force=True)
    meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        stream = io.BytesIO(_inflate(file))
        dataset = filereader.read_dataset(stream, False, True, stop_when=at_pixels)
    else:
        file.seek(0)
        dataset = filereader.read_partial(file, at_pixels, force=True)
    return dataset, found[-1] if found else None


class PixelData:
    """The stored samples of each frame: grey, or RGB whatever the file's colour model."""

    def __init__(self, dataset: Dataset, element: Element, frames: int) -> None:
        self._dataset, self._element, self._frames = dataset, element, frames
        tags = Attributes(dataset)
        self._options = _options(tags, element)
        self._decoder = _decoder(_transfer_syntax(dataset, element))
        self._spare_bits = _spare_bits(tags, self._options) if self._decoder.is_native else 0
        self._encoded: Iterator[bytes] = iter(())
        self._next = frames
        self._check_length()

    def frame(self, number: int, colours: bool = True) -> np.ndarray:
        """Without `colours`, a palette is not applied."""
        if self._decoder.is_encapsulated:
            source: Any = encaps.encapsulate([self._encoded_frame(number)])
            index, count = 0, 1
        elif self._options["bits_allocated"] == 1:
            return self._bits(number)
        else:
            source, index, count = self._element.stream, number, self._frames
            source.seek(self._element.offset)
        bits = self._options["bits_stored"]
        options: dict[str, Any] = self._options | {"number_of_frames": count, "bits_stored": bits + self._spare_bits}
        pixels, properties = self._decoder.as_array(source, index=index, **options)
        # Samples that fit as they are show that the high bit is misstated.
        if self._spare_bits and int(pixels.max()) - int(pixels.min()) >> bits:
            pixels = pixels >> self._spare_bits
        model = str(properties["photometric_interpretation"])
        if model == "PALETTE COLOR" and colours:
            return self._palette[pixels]
        return pixels[..., 0] if pixels.ndim == 3 and model.startswith("YBR_PARTIAL") else pixels

    def _bits(self, number: int) -> np.ndarray:
        """A 1-bit frame may start within a byte, and pydicom then reads one byte too few."""
        shape = self._options["rows"], self._options["columns"]
        size = shape[0] * shape[1]
        start, skip = divmod(number * size, 8)
        self._element.stream.seek(self._element.offset + start)
        packed = np.frombuffer(self._element.stream.read(size // 8 + 2), np.uint8)
        return np.unpackbits(packed, bitorder="little")[skip : skip + size].reshape(shape)

    def _encoded_frame(self, number: int) -> bytes:
        """Walks forwards: without an offset table, looking each frame up would take quadratic time."""
        if number < self._next:
            self._element.stream.seek(self._element.offset)
            self._encoded = encaps.generate_frames(self._element.stream, number_of_frames=self._frames)
            self._next = 0
        encoded = next(islice(self._encoded, number - self._next, None), None)
        if encoded is None:
            raise UnreadableError("the file holds fewer frames than its header says")
        self._next = number + 1
        return encoded

    @cached_property
    def _palette(self) -> np.ndarray:
        """The colour of each stored value, with those of negative values at the end."""
        tables = self._dataset[0x00281101:0x00281224]
        little_endian = self._dataset.original_encoding[1]
        tables.set_original_encoding(False, little_endian)
        stored = np.arange(65536).astype("i2" if self._options["pixel_representation"] else "u2")
        entries, first, _ = tables.RedPaletteColorLookupTableDescriptor
        palette = apply_color_lut(stored.astype(int).clip(first, first + (entries or 65536) - 1), tables)[:, :3]
        # pydicom heeds the byte order of segmented tables only.
        return palette if little_endian or "RedPaletteColorLookupTableData" not in tables else palette.byteswap()

    def _check_length(self) -> None:
        element, options = self._element, self._options
        if element.length == _UNDEFINED_LENGTH:
            element.stream.seek(element.offset)
            read_undefined_length_value(element.stream, True, SequenceDelimiterTag, defer_size=0)
        elif self._decoder.is_native:
            samples = 2 if options["photometric_interpretation"] == "YBR_FULL_422" else options["samples_per_pixel"]
            needed = self._frames * options["rows"] * options["columns"] * samples * options["bits_allocated"] / 8
            if element.length < needed:
                raise UnreadableError("the file holds fewer pixels than its header says")
            if element.stream.seek(0, io.SEEK_END) < element.offset + needed:
                raise UnreadableError(CUT_SHORT)


def _options(tags: Attributes, element: Element) -> dict[str, Any]:
    """pydicom's description of a frame, with the usual values for what old devices leave out."""
    samples = int(tags.number("SamplesPerPixel") or 1)
    bits = int(tags.number("BitsAllocated") or 0)
    if samples not in (1, 3) or bits not in (1, 8, 16, 32, 64):
        raise UnreadableError("its pixels have a layout that cannot be read")
    return {
        "rows": int(tags.number("Rows") or 0),
        "columns": int(tags.number("Columns") or 0),
        "samples_per_pixel": samples,
        "bits_allocated": bits,
        "bits_stored": min(bits, int(tags.number("BitsStored") or bits)),
        "pixel_representation": int(tags.number("PixelRepresentation") or 0),
        "planar_configuration": int(tags.number("PlanarConfiguration") or 0),
        "photometric_interpretation": tags.code("PhotometricInterpretation") or ("RGB", "MONOCHROME2")[samples == 1],
        "pixel_keyword": element.keyword,
        "pixel_vr": element.vr,
    }


def _spare_bits(tags: Attributes, options: dict[str, Any]) -> int:
    """How many bits lie below a sample, as older editions of the standard allow. pydicom assumes none."""
    used = int(tags.number("HighBit") or 0) + 1
    whole = options["pixel_keyword"] == "PixelData"
    return used - options["bits_stored"] if whole and options["bits_stored"] < used <= options["bits_allocated"] else 0


def _transfer_syntax(dataset: Dataset, element: Element) -> uid.UID:
    declared = uid.UID(getattr(dataset, "file_meta", {}).get("TransferSyntaxUID") or "")
    if element.length == _UNDEFINED_LENGTH:
        if declared in uid.MPEGTransferSyntaxes:
            raise UnreadableError("a DICOM video (MPEG or HEVC); export it as frames")
        if declared == uid.RLELossless or codecs.is_available(declared):
            return declared
        raise UnreadableError("its pixels are compressed in a way that cannot be read; export it uncompressed")
    element.stream.seek(element.offset)
    if (declared == uid.RLELossless or codecs.is_available(declared)) and element.stream.read(4) == b"\xfe\xff\0\xe0":
        return declared  # Compressed fragments under a defined length, which the standard forbids.
    return uid.ExplicitVRLittleEndian if dataset.original_encoding[1] else uid.ExplicitVRBigEndian


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    if not codecs.is_available(syntax):
        return get_decoder(syntax)
    decoder = Decoder(syntax)  # Our own, so that pydicom stays as it is for the rest of the process.
    decoder.add_plugin("imagecodecs", (codecs.__name__, codecs.decode_frame.__name__))
    return decoder


def _inflate(file: BinaryIO) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    inflated = io.BytesIO()
    while not inflater.eof and (chunk := file.read(1 << 14)):
        inflated.write(inflater.decompress(chunk))
        if inflated.tell() > MAX_INFLATED_BYTES:
            raise UnreadableError(
                f"a deflated DICOM file past the limit of {MAX_INFLATED_BYTES >> 20} MB; export it uncompressed"
            )
    return inflated.getvalue()
