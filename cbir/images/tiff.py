"""TIFF pictures and stacks, through tifffile."""

import operator
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from cbir.errors import UnreadableError
from cbir.images.files import Opened
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import CUT_SHORT, MAX_PIXELS, Header, Spacing, check_size, plausible
from cbir.images.planes import exif_turn
from cbir.images.tiff_stacks import describe_stack

_CHANNELS = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
_DECODED_TO_RGB = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


class Reader:
    """Every full-size plane of a file, in the file's order. Thumbnails, masks and pyramid levels are no frames."""

    def __init__(self, source: Opened) -> None:
        # The flags keep tifffile from opening the other files that a header may name.
        self._tiff = tifffile.TiffFile(source.file, name="image.tif", is_ome=False, is_mmstack=False, is_ndtiff=False)
        self._alike = True
        self._planes = self._list_planes()
        self._decoded: tuple[int, np.ndarray] | None = None
        first = self._page(self._planes[0][0])
        turn = exif_turn(first.tags.valueof("Orientation"))
        width, height = turn.order((first.imagewidth, first.imagelength))
        self.header = Header(len(self._planes), width, height)
        self._stack = describe_stack(self._tiff, len(self._planes) // len(_greys(first)))
        self._greys = len(_greys(first))
        self._spacing = self._sizes(first)[0]

    def place(self, number: int) -> Place | None:
        if not self._alike:
            return None
        return self._stack.place(*divmod(number, self._greys), (self.header.height, self.header.width), self._spacing)

    def frame(self, number: int) -> Frame:
        index, plane, sample = self._planes[number]
        page = self._page(index)
        spacing, pixel = self._sizes(page)
        pixels = _interpret(self._samples(page, plane), page, sample)
        return Frame(exif_turn(page.tags.valueof("Orientation")).apply(pixels), spacing=spacing, pixel=pixel)

    def _sizes(self, page: Any) -> tuple[Spacing | None, Spacing]:
        """A pixel's width and height in mm, and in any unit."""
        pixel, unit = _pixel_size(page), self._stack.unit
        spacing = self._stack.spacing or ((pixel[0] * unit, pixel[1] * unit) if pixel and unit else None)
        pixel = pixel or (1.0, 1.0)
        if exif_turn(page.tags.valueof("Orientation")).axes == (0, 1):
            return spacing, pixel
        return spacing and (spacing[1], spacing[0]), (pixel[1], pixel[0])

    def _page(self, index: int) -> Any:
        return self._tiff.pages.get(index).aspage()

    def _list_planes(self) -> list[tuple[int, int, int]]:
        """The page of each frame, its plane within that page, and its first sample."""
        tiff = self._tiff
        if not len(tiff.pages) or self._has_lost_pages():
            raise UnreadableError(CUT_SHORT)
        check_size(1, 1, len(tiff.pages))
        planes: list[tuple[int, int, int]] = []
        first = None
        for index in range(len(tiff.pages)):
            page = self._page(index)
            if (page.is_reduced or page.is_mask) and len(tiff.pages) > 1:
                continue
            if first is None:
                first = page
            elif first.is_tiled and page.imagewidth < first.imagewidth and page.imagelength < first.imagelength:
                continue  # Slide scanners do not flag their pyramid levels, nor the photograph of the label.
            self._alike &= page.shaped == first.shaped
            depth, greys = self._depth(page), _greys(page)
            check_size(page.imagewidth, page.imagelength, len(planes) + depth * len(greys))
            if max(page.size, np.prod(page.chunks, dtype=float)) > 4 * MAX_PIXELS:
                raise UnreadableError(f"one page holds more samples than the limit of {4 * MAX_PIXELS:,}")
            end = max(map(operator.add, page.dataoffsets, page.databytecounts))
            if end + (depth - page.imagedepth) * page.nbytes > tiff.filehandle.size:
                raise UnreadableError(CUT_SHORT)
            planes += [(index, plane, sample) for plane in range(depth) for sample in greys]
        if not planes:
            raise UnreadableError("the TIFF file holds only thumbnails")
        return planes

    def _has_lost_pages(self) -> bool:
        """Whether a stack's last page points past the file's end. In a single picture, that may be a writer's slip."""
        tiff, file = self._tiff, self._tiff.filehandle
        if len(tiff.pages) == 1 and not (tiff.is_imagej or tiff.pages.first.software.startswith(("tifffile", "OME"))):
            return False
        file.seek(tiff.pages.next_page_offset or 0)
        return (
            int.from_bytes(file.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big") >= file.size
        )

    def _depth(self, page: Any) -> int:
        """ImageJ, MetaMorph and tifffile may describe one page only, and store the other planes right after it."""
        tiff = self._tiff
        if len(tiff.pages) == 1 and page.is_final and page.imagedepth == 1:
            if tiff.is_imagej:
                return int((tiff.imagej_metadata or {}).get("images", 1))
            if (tiff.is_shaped or tiff.is_stk) and tiff.series[0].is_truncated:
                return tiff.series[0].size // page.size
        return page.imagedepth

    def _samples(self, page: Any, plane: int) -> np.ndarray:
        """One plane as (height, width, samples)."""
        if plane >= page.imagedepth:
            self._tiff.filehandle.seek(page.dataoffsets[0] + plane * page.nbytes)
            block, plane = self._tiff.filehandle.read_array(self._tiff.byteorder + page.dtype.char, page.size), 0
        else:
            if self._decoded is None or self._decoded[0] != page.index:
                self._decoded = page.index, page.asarray(maxworkers=1)
            block = self._decoded[1]
        separate = block.reshape(page.shaped)[:, plane]
        return np.moveaxis(separate, 0, -1).reshape(page.imagelength, page.imagewidth, -1)


open_reader = Reader


def _greys(page: Any) -> list[int]:
    """The first sample of each picture in a plane. Each sample of a grey page is one, unless it is alpha."""
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        return [0]
    first = page.samplesperpixel - len(page.extrasamples)
    alphas = {first + n for n, extra in enumerate(page.extrasamples) if extra != EXTRASAMPLE.UNSPECIFIED}
    return [sample for sample in range(page.samplesperpixel) if sample not in alphas] or [0]


def _interpret(samples: np.ndarray, page: Any, first: int) -> np.ndarray:
    """Grey or RGB, with alpha if the page has some that is not yet multiplied in."""
    model = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    channels = _CHANNELS.get(model, 1)
    colour = samples[..., first : first + channels]
    if model == PHOTOMETRIC.MINISWHITE:
        colour = _negative(colour, page.bitspersample)
    elif model == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        colour = (palette if (palette % 256).any() else palette >> 8)[colour[..., 0].astype(np.uint16)]
    elif model == PHOTOMETRIC.SEPARATED:
        light = _negative(colour, page.bitspersample).astype(np.float32)
        colour = light[..., :3] * light[..., 3:]
        if samples.dtype.kind == "u":
            colour = (colour / (2**page.bitspersample - 1)).round()
    elif model == PHOTOMETRIC.YCBCR and page.compression not in _DECODED_TO_RGB:
        image = Image.frombytes("YCbCr", colour.shape[1::-1], colour.astype(np.uint8, casting="safe").tobytes())
        colour = np.asarray(image.convert("RGB"))
    if EXTRASAMPLE.UNASSALPHA in page.extrasamples:
        alpha = page.extrasamples.index(EXTRASAMPLE.UNASSALPHA) - len(page.extrasamples)
        return np.dstack([colour, samples[..., alpha]])
    return colour


def _negative(samples: np.ndarray, bits: int) -> np.ndarray:
    if samples.dtype.kind == "u":
        return samples.dtype.type(2**bits - 1) - samples
    return 1 - samples if samples.dtype.kind == "f" else ~samples


def _pixel_size(page: Any) -> Spacing | None:
    across, down = (page.tags.valueof(name) for name in ("XResolution", "YResolution"))
    if all(isinstance(ratio, tuple) and ratio[0] for ratio in (across, down)):
        return plausible(across[1] / across[0], down[1] / down[0])
    return None
