"""PNG, JPEG and the other everyday formats, through Pillow."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from cbir.images.header import Header
from cbir.images.picture import Frame
from cbir.settings import Settings


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._image = Image.open(file)
        self.header = Header(1, *self._image.size)

    def frame(self, number: int, settings: Settings) -> Frame:
        image = self._image
        ImageOps.exif_transpose(image, in_place=True)
        return Frame(np.asarray(image if image.mode in ("L", "RGB", "I;16") else image.convert("RGBA")))
