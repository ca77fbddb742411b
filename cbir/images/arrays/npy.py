"""NumPy's own files. Only the header is parsed, so nothing is ever unpickled."""

import io
import math

import numpy as np
from numpy.lib import format as npy

from cbir.errors import UnreadableError
from cbir.images.arrays.slicing import Array, Slices, with_samples
from cbir.images.files import Opened

_MOST_HELD = 512 << 20


def open_reader(source: Opened) -> Slices:
    file = source.file
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise UnreadableError("a NumPy file of pickled objects, which is never opened; save an array of numbers")
    if dtype.kind not in "buifc" or not 2 <= len(shape) <= 4:
        raise UnreadableError(f"a NumPy array of {dtype} with the shape {shape}, which is no picture or volume")
    colour = len(shape) > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) > 4
    stream, offset = file, file.tell()
    if by_column:  # Rare, and a slice is then strewn over the whole file.
        if math.prod(shape) * dtype.itemsize > _MOST_HELD:
            raise UnreadableError(
                f"a NumPy array in Fortran order, past the limit of {_MOST_HELD >> 20} MB; save it in C order"
            )
        file.seek(0)
        stream, offset = io.BytesIO(npy.read_array(file, allow_pickle=False).tobytes("C")), 0
    if colour:
        shape, dtype = shape[:-1], with_samples(dtype, shape[-1])
    return Slices(
        Array(
            stream=stream,
            offset=offset,
            shape=shape[::-1],
            dtype=dtype,
            affine=np.eye(4),
            measured=False,
            oriented=False,
            compressed=source.compressed,
            reversed_axes=True,
        )
    )
