"""NIfTI volumes, through nibabel, as slices that lie the way radiologists see them."""

import gzip
import io
import math
from typing import Any, BinaryIO

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from numpy.lib.recfunctions import structured_to_unstructured

from cbir.errors import UnreadableError
from cbir.images.header import CUT_SHORT, Header, Metadata, check_size, plausible
from cbir.images.picture import Frame
from cbir.images.planes import plane_of
from cbir.settings import Settings

_SLAB_BYTES = 256 << 20
"""Slices that run across the file's own are gathered this many bytes at a time."""
_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
"""By the header's code for its unit of length."""
_SCREEN = {0: (2, 1), 1: (2, 0), 2: (1, 0)}
"""For slices across each of the axes R, A and S: the axes that point up and to the left on the screen."""


class Reader:
    """The slices of each volume in turn, in the file's order."""

    def __init__(self, file: BinaryIO) -> None:
        header, stream = _read_header(file)
        shape = (*map(int, header.get_data_shape()), 1, 1)
        self._shape = shape = (*shape[:3], math.prod(shape[3:]))
        self._dtype = header.get_data_dtype()
        offset = max(header.get_data_offset(), header.single_vox_offset)
        self._voxels = ArrayProxy(stream, (shape, self._dtype, offset), mmap=False)
        slope, intercept = header.get_slope_inter()
        self._rescale = (1.0, 0.0) if slope is None or self._dtype.names else (slope, intercept or 0.0)
        self._slab: tuple[tuple[int, int], np.ndarray] | None = None

        affine = header.get_best_affine()
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
            affine = header.get_base_affine()
        sizes = nibabel.affines.voxel_sizes(affine)
        directions = nibabel.io_orientation(affine)
        anatomical = [int(axis) for axis in directions[:, 0]]
        self._axis = _slice_axis(shape[:3], sizes, axial=anatomical.index(2))
        down, across = (anatomical.index(axis) for axis in _SCREEN[anatomical[self._axis]])
        self._transposed = down > across
        self._steps = -int(directions[down, 1]), -int(directions[across, 1])

        # Most writers leave the unit out and mean millimetres, unless they left the sizes out too.
        unit = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 0.0 if (sizes == 1).all() else 1.0)
        self._spacing = plausible(sizes[across] * unit, sizes[down] * unit)
        metadata: Metadata = {}
        if header["sform_code"] or header["qform_code"]:
            metadata["plane"] = plane_of(affine[:3, down], affine[:3, across]) or "oblique"
        if self._spacing and shape[self._axis] > 1:
            metadata["slice_thickness"] = round(float(sizes[self._axis] * unit), 6)
        self.header = Header(shape[self._axis] * shape[3], shape[across], shape[down], metadata)
        check_size(shape[0], shape[1])
        if stream is file and offset + math.prod(shape) * self._dtype.itemsize > file.seek(0, io.SEEK_END):
            raise UnreadableError(CUT_SHORT)

    def frame(self, number: int, settings: Settings) -> Frame:
        pixels = self._slice(*divmod(number, self._shape[self._axis]))
        pixels = (pixels.T if self._transposed else pixels)[:: self._steps[0], :: self._steps[1]]
        if pixels.dtype.names:
            pixels = structured_to_unstructured(pixels)
        return Frame(
            pixels,
            shown=-pixels.astype(np.float64) if self._rescale[0] < 0 else None,
            rescale=self._rescale,
            spacing=self._spacing,
            metadata=self.header.metadata,
        )

    def _slice(self, volume: int, index: int) -> np.ndarray:
        """Only ever reads forwards through a volume, since a step back makes gzip start again."""
        if self._axis == 2:
            return self._voxels[:, :, index, volume]
        thickness = max(1, _SLAB_BYTES // (self.header.width * self.header.height * self._dtype.itemsize))
        first = index - index % thickness
        if self._slab is None or self._slab[0] != (volume, first):
            self._slab = None
            count = min(thickness, self._shape[self._axis] - first)
            slab = np.empty((count, self._shape[2], self._shape[1 - self._axis]), self._dtype)
            for z in range(self._shape[2]):
                slab[:, z] = np.moveaxis(self._voxels[:, :, z, volume], self._axis, 0)[first : first + count]
            self._slab = (volume, first), slab
        return self._slab[1][index - first].T.copy()


def _read_header(file: BinaryIO) -> tuple[Any, Any]:
    """The header without its extensions, and the stream that its offsets refer to."""
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file, mode="rb") if zipped else file
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind, magic in ((nibabel.Nifti1Header, start[344:348]), (nibabel.Nifti2Header, start[4:8])):
        if magic == kind.single_magic + b"\0":
            return kind(start[: kind.sizeof_hdr]), stream
        if magic == kind.pair_magic + b"\0":
            raise UnreadableError("the header of a NIfTI pair (.hdr and .img); save the pair as one .nii file")
    raise UnreadableError("a gzip file that is not NIfTI; unpack it if it holds images")


def _slice_axis(counts: tuple[int, ...], sizes: np.ndarray, axial: int) -> int:
    """Across a thin slab, or else across thick slices, or else axial: however the file orders its axes."""
    fewest, second, _ = sorted(range(3), key=lambda axis: (counts[axis], axis != axial))
    if counts[fewest] == 1 or 4 * counts[fewest] <= counts[second]:
        return fewest
    _, middle, thickest = np.argsort(sizes)
    return int(thickest) if sizes[thickest] > 1.5 * sizes[middle] and counts[thickest] < max(counts) else axial
