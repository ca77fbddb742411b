"""Tell what kind of outlines a file holds."""

import os
from contextlib import ExitStack

from cbir.errors import UnreadableError
from cbir.images import files, formats
from cbir.images.masks.outlines import Outlines
from cbir.images.quiet import quietly


def open_outlines(path: files.Name) -> Outlines:
    """Read a mask picture, a label map, a DICOM SEG, an RTSTRUCT or a COCO file, whatever its name."""
    try:
        return _open(os.fspath(path))
    except UnreadableError as error:
        raise UnreadableError(f"{path} cannot be used as outlines: {error}") from None


def _open(path: str) -> Outlines:
    with ExitStack() as stack, quietly("outline"):
        path = files.main_file(path)
        source = files.Opened.of(stack.enter_context(files.open_file(path)), path, stack)
        is_json = source.file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[")
        source.file.seek(0)
        if is_json:
            from cbir.images.masks.coco import Coco

            return Coco(source.file.read())
        if formats.kind_of(source)[0] == "DICOM":
            return _from_dicom(source)
    with formats.opened(path) as (kind, reader), quietly(kind):
        from cbir.images.masks.label_maps import LabelMap
        from cbir.images.masks.pictures import MaskPicture

        return LabelMap(reader, kind) if reader.place(0) else MaskPicture(reader, kind, path)


def _from_dicom(source: files.Opened) -> Outlines:
    from cbir.images.dicom.attributes import Attributes
    from cbir.images.dicom.pixels import read_header
    from cbir.images.dicom.safe import is_segmentation
    from cbir.images.masks.rtstruct import StructureSet
    from cbir.images.masks.seg import Segmentation

    dataset, pixels = read_header(source.file)
    if "ROIContourSequence" in dataset:
        return StructureSet(dataset)
    if pixels and is_segmentation(Attributes(dataset)):
        return Segmentation(dataset, pixels)
    raise UnreadableError("a DICOM file that is neither a SEG nor an RTSTRUCT")
