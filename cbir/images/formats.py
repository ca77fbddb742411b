"""Tell a file's kind by its content, and hand it to that kind's reader."""

import importlib
import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Protocol

from cbir.errors import InputError, UnreadableError
from cbir.images import files
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import Header
from cbir.images.quiet import quietly

Source = str | os.PathLike[str] | BinaryIO

_START = 512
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
    ("NIfTI", "arrays.nifti", rb".{344}n[+i]1\0|....n[+i]2\0"),
    ("Analyze", "arrays.nifti", rb"\x5c\x01\0\0.{36}[\1-\7]\0.{306}|\0\0\x01\x5c.{36}\0[\1-\7].{306}"),
    ("MGH", "arrays.nifti", rb"\0\0\0\x01(\0\0..){4}\0\0\0[\0\1\3\4\x0a]"),
    ("NRRD", "arrays.nrrd", rb"NRRD000\d"),
    ("MetaImage", "arrays.metaimage", rb"(\w+ *=[^\n]*\n)*NDims *="),
    ("NumPy", "arrays.npy", rb"\x93NUMPY"),
    # Without a preamble: a low element of group 2 or 8, in either byte order, then a VR or a short length.
    ("DICOM", "dicom", rb"([\x02\x08]\0.[\0\x01]|\0\x08[\0\x01].)([A-Z]{2}|..\0\0)"),
]
_OTHERS = [
    (rb"\Z", "the file is empty"),
    (rb"%PDF", "a PDF document, not an image"),
    (
        rb"PK\x03\x04.{26}(\[Content_Types|mimetype|_rels/|docProps/|xl/|word/)|\xd0\xcf\x11\xe0",
        "an office document, not an image",
    ),
    (
        rb"PK\x03\x04",
        "a ZIP file, not one image; name a file in it, as in cd.zip/IM1, or unpack it if it is in another",
    ),
    (rb"7z\xbc\xaf", "a 7-Zip container; unpack it if it holds images"),
    (rb"Rar!", "a RAR container; unpack it if it holds images"),
    (rb".{257}ustar", "a tar container; unpack it if it holds images"),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "a bzip2, xz or Zstandard file; unpack it if it holds images"),
    (rb"....ftyp(hei|mif)", "a HEIC photograph; save it as JPEG"),
    (
        rb"....ftyp|RIFF....AVI |\x1a\x45\xdf\xa3|\0\0\x01[\xb3\xba]|\x30\x26\xb2\x75",
        "a video; save its frames as images",
    ),
    (rb"MATLAB \d", "a MATLAB file; save its array as NIfTI or .npy"),
    (rb"\x89HDF", "an HDF5 file, such as MINC 2; save its array as NIfTI or .npy"),
    (rb"CDF[\1\2]", "a MINC 1 or NetCDF file; convert it to NIfTI"),
    (rb"MATRIX7", "an ECAT file; convert it to NIfTI"),
    (rb"(?i)\s*!INTERFILE", "an Interfile header; convert it to NIfTI"),
    (rb"# === DATA DESCRIPTION", "a Philips PAR/REC header; convert it to NIfTI"),
    (rb"\s*type *= *\w+-attribute", "an AFNI header; convert it to NIfTI"),
    (rb"# vtk DataFile|.{0,80}<VTKFile", "a VTK file; convert it to NIfTI"),
    (rb"mrtrix image", "an MRtrix image; convert it to NIfTI"),
    (rb"ZISRAW", "a Zeiss CZI file; save it as OME-TIFF"),
    (rb"\xda\xce\xbe\x0a", "a Nikon ND2 file; save it as OME-TIFF"),
    (rb".{208}MAP ", "an MRC file; save it as TIFF"),
    (rb"SIMPLE  =", "a FITS file; save it as TIFF"),
    (rb"8BPS", "a Photoshop file; save it as PNG"),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL picture; save it as PNG"),
    (rb".{0,300}<svg", "an SVG drawing; save it as PNG"),
    (rb"\x80[\2-\5][\x95c}\]]", "a Python pickle, which is never opened; save its array as .npy"),
]


class Reader(Protocol):
    """What each kind's module makes with `open_reader`. It decodes nothing until asked."""

    header: Header

    def place(self, number: int) -> Place | None: ...

    def frame(self, number: int) -> Frame: ...


@contextmanager
def opened(source: Source) -> Iterator[tuple[str, Reader]]:
    """The name of a file's kind, and its reader."""
    with ExitStack() as stack:
        with quietly("image"):
            if isinstance(source, str | os.PathLike):
                path = files.main_file(source)
                file = files.Opened.of(stack.enter_context(files.open_file(path)), path, stack)
            elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
                file = files.Opened.of(source if source.seekable() else io.BytesIO(source.read()), None, stack)
            else:
                raise InputError(f"an image must be a path or a binary file, not {type(source).__name__}")
            kind, name = kind_of(file)
        module = importlib.import_module(f"cbir.images.{name}")
        with quietly(kind):
            reader = module.open_reader(file)
        yield kind, reader


def kind_of(file: files.Opened) -> tuple[str, str]:
    """The name of a file's kind, and of the module that reads it."""
    start = file.file.read(_START)
    file.file.seek(0)
    for kind, module, pattern in _KINDS:
        if re.match(pattern, start, re.DOTALL) and (module.startswith("arrays") or not file.compressed):
            return kind, module
    for pattern, reason in _OTHERS:
        if re.match(pattern, start, re.DOTALL):
            raise UnreadableError(reason)
    if file.compressed:
        raise UnreadableError("a gzip file that is not NIfTI or another volume; unpack it if it holds images")
    if (file.path or "").lower().endswith((".img", ".raw", ".zraw", ".rec", ".brik")):
        raise UnreadableError("bare voxels, with no header beside them that can be read (.hdr, .mhd or .nhdr)")
    raise UnreadableError("not an image in a known format (DICOM, NIfTI, TIFF, PNG, JPEG ...)")
