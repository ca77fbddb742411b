"""Tell a file's kind by its content, and hand it to that kind's reader."""

import importlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Integral
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from cbir.errors import InputError, UnreadableError
from cbir.images.header import Header
from cbir.images.picture import Frame, Picture, develop
from cbir.images.quiet import quietly
from cbir.settings import Settings

Source = str | os.PathLike[str] | BinaryIO

# The kind, its reader's module, and how its files begin. A DICOM preamble may pose as a TIFF header, so DICOM is first.
_KINDS = [
    ("DICOM", "dicom", rb".{128}DICM"),
    ("JPEG", "pillow", rb"\xff\xd8\xff"),
    ("PNG", "pillow", rb"\x89PNG"),
    ("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]"),
    ("BMP", "pillow", rb"BM.{13}\0\0\0"),
    ("GIF", "pillow", rb"GIF8[79]a"),
    ("WebP", "pillow", rb"RIFF....WEBP"),
    ("AVIF", "pillow", rb"....ftypavi[fs]"),
    ("JPEG 2000", "pillow", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    ("PNM", "pillow", rb"P[1-6]\s+[#\d]"),
    ("NIfTI", "nifti", rb".{344}n[+i]1\0|....n[+i]2\0|\x1f\x8b"),
    # Without a preamble: a low element of group 2 or 8, in either byte order, then a VR or a short length.
    ("DICOM", "dicom", rb"([\x02\x08]\0.[\0\x01]|\0\x08[\0\x01].)([A-Z]{2}|..\0\0)"),
]
_OTHERS = [
    (rb"\Z", "the file is empty"),
    (rb"%PDF", "a PDF document, not an image"),
    (rb"PK\x03\x04|7z\xbc\xaf|Rar!", "a ZIP or similar container; unpack it if it holds images"),
    (rb"....ftyp(hei|mif)", "a HEIC photograph; save it as JPEG"),
    (rb"....ftyp|RIFF....AVI ", "a video; save its frames as images"),
]


class Reader(Protocol):
    """What each kind's module has under this name. It is made from an open file and decodes nothing until asked."""

    header: Header

    def frame(self, number: int, settings: Settings) -> Frame: ...


def inspect(path: Source) -> Header:
    """A file's header. Raises UnreadableError for any file that its header shows `read` to refuse."""
    with _opened(path) as (_, reader):
        return reader.header


def read(path: Source, settings: Settings, frames: Sequence[int] | None = None) -> Iterator[Picture]:
    """Decode a file's frames, or those asked for (counted from 0), one at a time.

    `path` may be a binary file object, which is read from its start and left open.
    """
    with _opened(path) as (kind, reader):
        count = reader.header.frames
        numbers = range(count) if frames is None else list(frames)
        for number in numbers:
            if not isinstance(number, Integral) or not 0 <= int(number) < count:
                known = "only frame 0" if count == 1 else f"frames 0 to {count - 1}"
                raise InputError(f"there is no frame {number!r}: the file has {known}")
        for number in map(int, numbers):
            with quietly(kind):
                picture = develop(reader.frame(number, settings), number)
            yield picture


def read_frame(path: Source, settings: Settings, frame: int) -> Picture:
    """One frame of a file that a user named. Unlike those of `read`, its errors say which file."""
    try:
        (picture,) = read(path, settings, [frame])
    except UnreadableError as error:
        name = path if isinstance(path, str | os.PathLike) else "The file"
        raise UnreadableError(f"{name} cannot be used: {error}") from error
    return picture


def read_mask(path: Source) -> np.ndarray:
    """Where a mask picture is neither zero nor transparent, on the file's own grid."""
    with _opened(path) as (kind, reader), quietly(kind):
        if reader.header.frames > 1:
            raise UnreadableError(f"a mask must be one picture, not {reader.header.frames:,} frames")
        frame = reader.frame(0, Settings())
        slope, intercept = frame.rescale
        layers = np.nan_to_num(np.atleast_3d(frame.stored)) != -intercept / slope
        if layers.shape[2] not in (2, 4):
            return layers.any(axis=2)
        opaque = layers[..., -1]
        painted = layers[..., :-1].any(axis=2) & opaque
        return painted if painted.any() or opaque.all() else opaque  # The last is black paint on a clear sheet.


@contextmanager
def _opened(source: Source) -> Iterator[tuple[str, Reader]]:
    with ExitStack() as stack:
        with quietly("image"):
            if isinstance(source, str | os.PathLike):
                file = stack.enter_context(_open_regular(Path(source)))
            elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
                file = source if source.seekable() else io.BytesIO(source.read())
            else:
                raise InputError(f"an image must be a path or a binary file, not {type(source).__name__}")
            file.seek(0)
            kind, name = _kind_of(file.read(348))
            file.seek(0)
        module = importlib.import_module(f"cbir.images.{name}")
        with quietly(kind):
            reader = module.Reader(file)
        yield kind, reader


def _open_regular(path: Path) -> BinaryIO:
    """Opening a pipe would wait for ever."""
    if path.exists() and not path.is_file():
        raise UnreadableError("a folder, not a file" if path.is_dir() else "not a regular file")
    return path.open("rb")


def _kind_of(start: bytes) -> tuple[str, str]:
    for kind, module, pattern in _KINDS:
        if re.match(pattern, start, re.DOTALL):
            return kind, module
    for pattern, reason in _OTHERS:
        if re.match(pattern, start, re.DOTALL):
            raise UnreadableError(reason)
    raise UnreadableError("not an image in a known format (DICOM, NIfTI, TIFF, PNG, JPEG ...)")
