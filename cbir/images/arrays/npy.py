"""NumPy's own files. Only the header is parsed, so nothing is ever unpickled."""

from numpy.lib import format as npy

from cbir.errors import UnreadableError
from cbir.images.arrays.slicing import Array, Slices, with_samples
from cbir.images.files import Opened
from cbir.images.turn import Turn


def open_reader(source: Opened) -> Slices:
    file = source.file
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise UnreadableError("a NumPy file of pickled objects, which is never opened; save an array of numbers")
    if dtype.kind not in "buifc" or not 2 <= len(shape) <= 4:
        raise UnreadableError(f"a NumPy array of {dtype} with the shape {shape}, which is no picture or volume")
    colour = len(shape) > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) > 4
    if by_column and (colour or len(shape) == 4):
        raise UnreadableError("a NumPy array in Fortran order; save numpy.ascontiguousarray of it")
    if colour:
        shape, dtype = shape[:-1], with_samples(dtype, shape[-1])
    # The last axis runs along the rows, and the one before it down the columns.
    axes = (*range(len(shape))[::-1], 2)[:3] if by_column else (0, 1, 2)
    return Slices(
        Array(
            stream=file,
            offset=file.tell(),
            shape=shape if by_column else shape[::-1],
            dtype=dtype,
            affine=Turn(axes, (False,) * 3).matrix((1, 1, 1)),
            measured=False,
            oriented=False,
            compressed=source.compressed,
            reversed_axes=not by_column,
            bare=True,
        )
    )
