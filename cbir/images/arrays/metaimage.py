"""ITK's MetaImage: lines of `key = value`, and then the voxels or the name of their file."""

import io
import math

import numpy as np

from cbir.errors import UnreadableError
from cbir.images.arrays.slicing import Array, Slices, affine_of, with_samples
from cbir.images.files import TEXT_HEADER_BYTES, Opened
from cbir.images.inflating import inflated

_TYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4"}
_TYPES |= {"ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"}


def open_reader(source: Opened) -> Slices:
    text, fields = io.BytesIO(source.file.read(TEXT_HEADER_BYTES)), {}
    while "ElementDataFile" not in fields and (line := text.readline()):
        key, _, value = line.decode(errors="replace").partition("=")
        fields[key.strip()] = value.strip()
    source.file.seek(text.tell())

    def numbers(*keys: str) -> list[float]:
        return next(([float(word) for word in fields[key].split()] for key in keys if key in fields), [])

    def flag(*keys: str) -> bool:
        return any(fields.get(key, "").upper() in ("TRUE", "1") for key in keys)

    if "BinaryData" in fields and not flag("BinaryData"):
        raise UnreadableError("a MetaImage whose voxels are written as text; save it as binary")
    if fields["ElementDataFile"].upper() != "LOCAL":
        source = source.data_file("a MetaImage pair (.mhd and .raw)")
    shape = tuple(map(int, numbers("DimSize")))
    order = ">" if flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    sample = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
    channels = int(fields.get("ElementNumberOfChannels", 1))
    dtype = with_samples(sample, channels)
    spacing, matrix = numbers("ElementSpacing", "ElementSize"), numbers("TransformMatrix", "Rotation", "Orientation")
    directions = np.reshape(matrix, (len(shape), -1)) if matrix else np.eye(len(shape))
    steps = directions * np.reshape(spacing or 1.0, (-1, 1))

    file, skip = source.file, int(fields.get("HeaderSize", 0))
    offset = file.tell() + skip if skip >= 0 else max(0, file.seek(0, io.SEEK_END) - math.prod(shape) * dtype.itemsize)
    if compressed := flag("CompressedData"):
        file, offset = inflated(file, "zlib"), 0
    return Slices(
        Array(
            stream=file,
            offset=offset,
            shape=shape,
            dtype=dtype,
            affine=affine_of(steps, numbers("Offset", "Position", "Origin")),
            measured=bool(spacing) and (len(shape) > 2 or set(spacing) != {1}),
            oriented=bool(matrix or spacing) and len(shape) > 2,
            compressed=compressed or source.compressed,
            reversed_axes=True,
            colour=channels in (3, 4) and sample == "u1",
        )
    )
