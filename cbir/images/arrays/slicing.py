"""An array of voxels as slices that lie the way radiologists see them."""

import io
import math
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from cbir.errors import UnreadableError
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import CUT_SHORT, Header, Metadata, check_size, plausible
from cbir.images.planes import BACK, HEAD, LEFT, plane_of, upright_turn
from cbir.images.turn import Turn

FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Between NIfTI's patient axes and DICOM's, either way."""
_SLAB_BYTES = 256 << 20
"""Slices that run across the file's own are gathered this many bytes at a time."""
_EQUAL = 0.005
"""Voxel sizes that differ by less than this share are the same."""
_THICK = 1.5
_FEWER = 0.85


@dataclass(frozen=True)
class Array:
    """What a header says of its voxels. Axes are in the order of the bytes, the fastest first."""

    stream: BinaryIO
    offset: int
    shape: tuple[int, ...]
    """Those after the third count volumes."""
    dtype: np.dtype
    """With fields, if a voxel has several samples."""
    affine: np.ndarray
    """From an index to patient coordinates in DICOM's directions."""
    measured: bool = True
    oriented: bool = True
    compressed: bool = False
    rescale: tuple[float, float] = (1.0, 0.0)
    slice_axis: int | None = None
    reversed_axes: bool = False
    """Whether the format's library gives the array with its slowest axis first."""
    colour: bool = True
    """Whether a voxel's samples are colours."""
    labels: bool = False
    """Whether the header calls it a label map."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The header's own text fields."""


def with_samples(dtype: np.dtype, count: int) -> np.dtype:
    """The type of a voxel that has this many samples."""
    check_size(1, 1, count)
    return dtype if count == 1 else np.dtype([("", dtype)] * count)


def affine_of(steps: np.ndarray, origin: Any) -> np.ndarray:
    """The transform of up to three axes, one in each row of `steps`. A picture's third axis is its normal."""
    affine = np.eye(4)
    steps, origin = steps[:3, :3], np.asarray(origin, float)[:3]
    affine[: steps.shape[1], : len(steps)], affine[: len(origin), 3] = steps.T, origin
    if len(steps) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    return affine


def is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all()) and np.linalg.matrix_rank(affine[:3, :3]) == 3


class Slices:
    """The slices of each volume in turn, in the file's order. A frame's own grid is upright."""

    def __init__(self, array: Array) -> None:
        if not is_usable(array.affine):
            array = replace(array, affine=np.eye(4), measured=False, oriented=False)
        self.array = array
        padded = (*array.shape, 1, 1)
        self._shape = shape = padded[:3]
        self._stored_volumes = math.prod(padded[3:])
        self._samples = 1 if array.colour else len(array.dtype.names or "1")
        directions = array.affine[:3, :3].T
        self._axis = axis = _slice_axis(array, shape)
        first, second = (other for other in range(3) if other != axis)
        if array.reversed_axes and not array.oriented:  # Its axes mean nothing, so it is shown as NumPy holds it.
            self._turn = Turn((1, 0))
        else:
            self._turn = upright_turn(directions[first], directions[second])
        to_stack = Turn((axis, *self._turn.order((first, second))), (False, *self._turn.flips))
        count, height, width = to_stack.order(shape)
        through, down, across, origin = (array.affine @ to_stack.matrix(shape))[:3].T.round(8) + 0.0
        self._slab: tuple[tuple[int, int], np.ndarray] | None = None

        self._spacing = plausible(_length(across), _length(down)) if array.measured else None
        metadata: Metadata = {}
        if array.oriented:
            metadata["plane"] = plane_of(down, across) or "oblique"
        if self._spacing and count > 1:
            metadata["slice_thickness"] = _length(through)
        self.header = Header(count * self._stored_volumes * self._samples, width, height, metadata)
        check_size(shape[0], shape[1])
        end = array.offset + math.prod(array.shape) * array.dtype.itemsize
        if not array.compressed and end > array.stream.seek(0, io.SEEK_END):
            raise UnreadableError(CUT_SHORT)
        self._first = Place(
            shape=(height, width),
            origin=tuple(origin.tolist()),
            down=tuple(down.tolist()),
            across=tuple(across.tolist()),
            measured=self._spacing is not None,
            oriented=array.oriented,
            count=count,
            slowest_first=array.reversed_axes,
            through=tuple(through.tolist()),
            turn=to_stack.inverse.then(Turn((2, 1, 0) if array.reversed_axes else (0, 1, 2), (False,) * 3)),
        )

    def place(self, number: int) -> Place:
        first = self._first
        volume, index = divmod(number, first.count)
        origin = (round(start + index * step, 8) for start, step in zip(first.origin, first.through or (), strict=True))
        return replace(first, origin=tuple(origin), number=volume, index=index)

    def frame(self, number: int) -> Frame:
        volume, index = divmod(number, self._first.count)
        volume, sample = divmod(volume, self._samples)
        pixels = self._turn.apply(self._slice(volume, index))
        if pixels.dtype.names:
            pixels = structured_to_unstructured(pixels) if self.array.colour else pixels[pixels.dtype.names[sample]]
        return Frame(
            pixels,
            shown=(lambda settings: -pixels.astype(np.float64)) if self.array.rescale[0] < 0 else None,
            rescale=self.array.rescale,
            spacing=self._spacing,
            metadata=self.header.metadata,
            labels=self.array.labels or None,
        )

    def _slice(self, volume: int, index: int) -> np.ndarray:
        """Only ever reads forwards through a volume, since a step back makes gzip start again."""
        if self._axis == 2:
            return self._stored(volume, index)
        thickness = max(1, _SLAB_BYTES // (self.header.width * self.header.height * self.array.dtype.itemsize))
        first = index - index % thickness
        if self._slab is None or self._slab[0] != (volume, first):
            self._slab = None
            count = min(thickness, self._shape[self._axis] - first)
            slab = np.empty((count, self._shape[2], self._shape[1 - self._axis]), self.array.dtype)
            for z in range(self._shape[2]):
                slab[:, z] = np.moveaxis(self._stored(volume, z), self._axis, 0)[first : first + count]
            self._slab = (volume, first), slab
        return self._slab[1][index - first].T.copy()

    def _stored(self, volume: int, z: int) -> np.ndarray:
        array, (width, height, depth) = self.array, self._shape
        size = width * height * array.dtype.itemsize
        array.stream.seek(array.offset + (volume * depth + z) * size)
        data = array.stream.read(size)
        if len(data) < size:
            raise UnreadableError(CUT_SHORT)
        return np.frombuffer(data, array.dtype).reshape(height, width).T


def _length(step: np.ndarray) -> float:
    """To six digits, which undoes the rounding of a header's single precision."""
    return float(f"{math.hypot(*step):.6g}")


def _slice_axis(array: Array, counts: tuple[int, ...]) -> int:
    """The axis across which a volume was most likely acquired, by the clearest sign that it gives."""
    sizes = np.linalg.norm(array.affine[:3, :3], axis=0)
    axial = Turn.nearest(array.affine[:3, :3].T, [HEAD, BACK, LEFT]).axes[0]
    fewest, second, most = sorted(range(3), key=lambda axis: (counts[axis], axis != axial))
    if counts[fewest] == 1:
        return fewest
    if array.slice_axis is not None:
        return array.slice_axis
    if 4 * counts[fewest] <= counts[second]:
        return fewest
    thinnest, middle, thickest = np.argsort(sizes).tolist()
    if sizes[thickest] > _THICK * sizes[middle] and counts[thickest] < counts[most]:
        return thickest
    # Pixels are square, and often so is their matrix, whereas slices may have any thickness.
    for odd, other in ((thickest, thinnest), (thinnest, thickest)):
        alone = abs(sizes[other] / sizes[middle] - 1) < _EQUAL < abs(sizes[odd] / sizes[middle] - 1)
        if alone and (odd in (axial, fewest) or counts[middle] == counts[other]):
            return odd
    if counts[second] == counts[most] > counts[fewest] or 2 * counts[fewest] <= counts[second]:
        return fewest
    return 2 if counts[2] <= _FEWER * min(counts[:2]) or counts[0] == counts[1] else axial
