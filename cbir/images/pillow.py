"""PNG, JPEG and the other common formats, through Pillow."""

from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image

from cbir.errors import UnreadableError
from cbir.images.files import Opened
from cbir.images.frame import Frame
from cbir.images.header import MAX_PIXELS, Header, check_size
from cbir.images.planes import exif_turn

_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
"""The further pictures of other formats, such as a camera's MPO, are thumbnails and depth maps."""
_PNG_DEPTH_OFFSET = 24


class Reader:
    """A still picture, or the frames of an animation."""

    def __init__(self, source: Opened) -> None:
        self._file = file = source.file
        start = file.read(_PNG_DEPTH_OFFSET + 1)
        try:
            self._image = image = Image.open(file)
        except Image.DecompressionBombError:
            raise UnreadableError(f"more pixels than the limit of {MAX_PIXELS:,}; save a smaller copy") from None
        check_size(*image.size)
        frames = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
        # Pillow would keep only the high byte of 16-bit colour, and rescale JPEG 2000's samples.
        deep_png = image.format == "PNG" and start[-1] == 16 and image.mode != "I;16" and frames == 1
        self._deep = deep_png or (image.format == "JPEG2000" and image.mode in ("I;16", "LA", "RGB", "RGBA"))
        # To look further for a PNG's EXIF, Pillow would decode the pixels.
        orientation = self._orientation() if image.format != "PNG" or "exif" in image.info else None
        width, height = exif_turn(orientation).order(image.size)
        self.header = Header(frames, width, height)

    def place(self, number: int) -> None:
        return None

    def frame(self, number: int) -> Frame:
        pixels = self._deep_samples() if self._deep else self._samples(number)
        return Frame(exif_turn(self._orientation()).apply(pixels))

    def _samples(self, number: int) -> np.ndarray:
        image = self._image
        image.seek(number)
        check_size(*image.size)
        if image.mode.startswith(("I", "F")):
            return np.asarray(image)
        if image.has_transparency_data:
            return np.asarray(image.convert("RGBA"))
        return np.asarray(image if image.mode in ("1", "L", "RGB") else image.convert("RGB"))

    def _deep_samples(self) -> np.ndarray:
        import imagecodecs

        self._file.seek(0)
        decode = imagecodecs.png_decode if self._image.format == "PNG" else imagecodecs.jpeg2k_decode
        return decode(self._file.read())

    def _orientation(self) -> object:
        with suppress(Exception):  # Damaged EXIF does not stop a viewer either.
            return self._image.getexif().get(ExifTags.Base.Orientation)
        return None


open_reader = Reader
