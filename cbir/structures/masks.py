"""Masks cut down to their boxes, so that a hundred organs of a CT fit in memory, and their stored form."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, ...]
_PLANE = struct.Struct("<4I")
"""A packed plane's top, left, height and width. Its bits follow, deflated."""
NO_PIXELS = _PLANE.pack(0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Mask:
    """A mask of any dimension: the `pixels` in its `box`, on a grid of `shape`."""

    shape: tuple[int, ...]
    box: Box
    pixels: NDArray[np.bool_]

    @classmethod
    def of(cls, array: NDArray[np.bool_]) -> "Mask":
        box, pixels = [], array
        for axis in range(array.ndim):
            taken = np.flatnonzero(pixels.any(tuple(other for other in range(array.ndim) if other != axis)))
            box.append(slice(int(taken[0]), int(taken[-1]) + 1) if taken.size else slice(0, 0))
            pixels = pixels[(slice(None),) * axis + (box[-1],)]
        return cls(array.shape, tuple(box), pixels.copy())

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Mask":
        return cls(shape, (slice(0, 0),) * len(shape), np.zeros((0,) * len(shape), bool))

    @classmethod
    def union(cls, masks: Sequence["Mask"]) -> "Mask":
        """Of one or more on the same grid."""
        parts = [mask for mask in masks if mask]
        if len(parts) < 2:
            return (parts or masks)[0]
        sides = zip(*(mask.box for mask in parts), strict=True)
        box = tuple(slice(min(side.start for side in each), max(side.stop for side in each)) for each in sides)
        return cls(parts[0].shape, box, reduce(np.logical_or, (mask.within(box) for mask in parts)))

    def __bool__(self) -> bool:
        return bool(self.pixels.size)

    def moved(self, corner: Sequence[int], shape: tuple[int, ...]) -> "Mask":
        """On a larger grid, in which its own starts at `corner`."""
        box = tuple(slice(side.start + by, side.stop + by) for side, by in zip(self.box, corner, strict=True))
        return Mask(shape, box, self.pixels)

    def array(self) -> NDArray[np.bool_]:
        return self.within(tuple(slice(0, side) for side in self.shape))

    def within(self, box: Box) -> NDArray[np.bool_]:
        """Its pixels in any box, which may reach outside the grid."""
        seen = np.zeros([side.stop - side.start for side in box], bool)
        common = [slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self.box, box, strict=True)]
        if all(side.start < side.stop for side in common):
            seen[_relative(common, box)] = self.pixels[_relative(common, self.box)]
        return seen

    def planes(self, axis: int | None) -> dict[int, bytes]:
        """Those of its planes across an axis that are not empty, packed. A picture has no axis, and one plane."""
        if not self:
            return {}
        box = list(self.box)
        first = 0 if axis is None else box.pop(axis).start
        stack = self.pixels[None] if axis is None else np.moveaxis(self.pixels, axis, 0)
        return {first + n: _pack(plane, box) for n, plane in enumerate(stack) if plane.any()}

    @classmethod
    def from_planes(cls, planes: Mapping[int, bytes], shape: tuple[int, ...], axis: int | None) -> "Mask":
        if not planes:
            return cls.none(shape)
        boxes = np.array([_PLANE.unpack_from(packed) for packed in planes.values()])
        (top, left), (bottom, right) = boxes[:, :2].min(0).tolist(), (boxes[:, :2] + boxes[:, 2:]).max(0).tolist()
        first, last = min(planes), max(planes)
        stack = np.zeros((last + 1 - first, bottom - top, right - left), bool)
        for (index, packed), (y, x, height, width) in zip(planes.items(), boxes - (top, left, 0, 0), strict=True):
            bits = np.unpackbits(np.frombuffer(zlib.decompress(packed[_PLANE.size :]), np.uint8), count=height * width)
            stack[index - first, y : y + height, x : x + width] = bits.reshape(height, width)
        box = [slice(top, bottom), slice(left, right)]
        if axis is None:
            return cls(shape, tuple(box), stack[0])
        box.insert(axis, slice(first, last + 1))
        return cls(shape, tuple(box), np.moveaxis(stack, 0, axis))


def _relative(inner: list[slice], outer: Box) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def _pack(plane: NDArray[np.bool_], box: list[slice]) -> bytes:
    tight = Mask.of(plane)
    top, left = (outer.start + inner.start for outer, inner in zip(box, tight.box, strict=True))
    return _PLANE.pack(top, left, *tight.pixels.shape) + zlib.compress(np.packbits(tight.pixels).tobytes())
