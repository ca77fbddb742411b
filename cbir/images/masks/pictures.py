"""Masks as pictures."""

import os

import numpy as np
from PIL import Image, PngImagePlugin

from cbir.errors import InputError, UnreadableError
from cbir.images import files, samples
from cbir.images.formats import Reader, Source, opened
from cbir.images.masks.grids import Grid
from cbir.images.masks.outlines import MODEL_LABELLED, Label, Outlines, Painter, Segment
from cbir.images.quiet import quietly

_FEW_LEVELS = 32
"""A picture with more levels is one mask with soft edges."""


def read_mask(path: Source) -> np.ndarray:
    """Where a mask picture is neither zero nor transparent, on the file's own grid."""
    with opened(path) as (kind, reader), quietly(kind):
        return _painted(reader, kind)


def write_png(path: str | os.PathLike[str], segment: Segment) -> None:
    """Write a picture's mask in white on black, with its name and its maker as text."""
    if segment.mask.ndim != 2:
        raise InputError("a PNG holds the mask of one picture; write a volume's as NIfTI")
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", segment.name)
    if segment.model_labelled:
        text.add_text("Comment", MODEL_LABELLED)
    Image.fromarray(np.where(segment.mask, np.uint8(255), np.uint8(0))).save(path, "PNG", pnginfo=text)


class MaskPicture(Outlines):
    """One mask, or a label map whose values are greys, palette indexes or colours (0xRRGGBB)."""

    kind = "picture"

    def __init__(self, reader: Reader, format_name: str, path: str) -> None:
        self._mask = _painted(reader, format_name)
        values = samples.tidy(reader.frame(0).stored)
        values = values @ np.array([1 << 16, 1 << 8, 1]) if values.ndim == 3 else values
        self._values = self._mask if format_name == "JPEG" else values * self._mask
        self._by_model = False
        if format_name in ("PNG", "GIF", "BMP"):
            with files.open_file(path) as file, Image.open(file) as image:
                self._by_model = image.info.get("Comment") == MODEL_LABELLED
                if image.mode == "P" and not (indexes := np.asarray(image))[~self._mask].any():
                    self._values = indexes

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        if not grid.flat:
            raise InputError("a mask picture is one slice, not a volume; say which frame it outlines")
        if self._mask.shape != grid.shape[1:]:
            sizes = [" x ".join(map(str, shape[::-1])) for shape in (self._mask.shape, grid.shape[1:])]
            raise InputError(f"the mask has {sizes[0]} pixels, which do not fit the image's {sizes[1]}")
        levels = np.unique(self._values[self._mask])
        if len(levels) <= 1 or (len(levels) > _FEW_LEVELS and not by_value):
            # A lone mask is number 1, as well as whatever level it was saved in.
            same = {1, *levels.tolist()}
            return [Label(1, model_labelled=self._by_model)], lambda label: self._mask[None] & (label.value in same)
        labels = [Label(int(level), model_labelled=self._by_model) for level in levels]
        return labels, lambda label: self._values[None] == label.value


def _painted(reader: Reader, kind: str) -> np.ndarray:
    if reader.header.frames > 1:
        raise UnreadableError(f"a mask must be one picture, not {reader.header.frames:,} frames")
    frame = reader.frame(0)
    slope, intercept = frame.rescale
    stored = np.nan_to_num(np.atleast_3d(frame.stored))
    if kind == "JPEG":  # Compression leaves faint ripples round each edge.
        return stored.max(axis=2) > stored.max() / 2
    layers = stored != -intercept / slope
    if layers.shape[2] not in (2, 4):
        return layers.any(axis=2)
    opaque = layers[..., -1]
    painted = layers[..., :-1].any(axis=2) & opaque
    return painted if painted.any() or opaque.all() else opaque  # The last is black paint on a clear sheet.
