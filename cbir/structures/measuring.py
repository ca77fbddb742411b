"""The size and shape of a mask, and how masks lie to each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cbir.structures.masks import Mask

_SLOPES = np.tan(np.pi / 8 * np.arange(1, 4))
"""A border's crossings are counted along rows, along columns, and at about these slopes either way."""
_LONGEST_STEP = 16
_INSIDE = 0.9
"""A structure is inside another that encloses at least this share of it."""
_PURITY = 8
"""How strongly a mean prefers the coarse pixels that lie wholly in the mask to those that its border crosses."""


def perimeter(pixels: NDArray[np.bool_], spacing: Sequence[float]) -> float:
    """The length of all borders, those of holes too, by Crofton's formula.

    Counting pixel sides overstates a circle by 27%. This is without bias for curves, and within 2% for straight sides.
    """
    slopes = (_SLOPES * spacing[1] / spacing[0]).clip(1 / _LONGEST_STEP, _LONGEST_STEP).tolist()
    rising = [(round(slope), 1) if slope >= 1 else (1, round(1 / slope)) for slope in slopes]
    steps = [(0, 1), *rising, (1, 0), *((rows, -columns) for rows, columns in reversed(rising))]
    padded = np.pad(pixels, np.max(steps))
    crossings = [np.count_nonzero(padded != np.roll(padded, step, (0, 1))) for step in steps]
    down, across = np.multiply(steps, spacing).T
    gaps = np.diff(np.arctan2(down, across), append=np.pi)
    sectors = (gaps + np.roll(gaps, 1)) / 2
    return float(np.sum(sectors / 2 * crossings * math.prod(spacing) / np.hypot(down, across)))


def form(mask: Mask, spacing: Sequence[float]) -> dict[str, float]:
    """The number of pixels, their share of the grid, and the compactness and elongation, as regions have them."""
    dimensions, count = mask.pixels.ndim, np.count_nonzero(mask.pixels)
    offsets = [
        np.arange(side.start, side.stop) + 0.5 - middle for side, middle in zip(mask.box, centre(mask), strict=True)
    ]
    spread = np.eye(dimensions) / 12  # A pixel has a spread of its own.
    for a in range(dimensions):
        spread[a, a] += _profile(mask, a) @ offsets[a] ** 2 / count
    for a, b in combinations(range(dimensions), 2):
        spread[a, b] = spread[b, a] = offsets[a] @ _profile(mask, a, b) @ offsets[b] / count
    variances = np.linalg.eigvalsh(spread * np.outer(spacing, spacing))
    radius = (count * math.prod(spacing) / (np.pi if dimensions == 2 else 4 * np.pi / 3)) ** (1 / dimensions)
    return {
        "pixels": int(count),
        "share": count / math.prod(mask.shape),
        "compactness": float(min(1, dimensions / (dimensions + 2) * radius**2 / variances.sum())),
        "elongation": float(np.sqrt(variances[-1] / variances[0])),
    }


def centre(mask: Mask) -> list[float]:
    """In pixels from the grid's corner."""
    return [
        float(np.average(np.arange(side.start, side.stop) + 0.5, weights=_profile(mask, axis)))
        for axis, side in enumerate(mask.box)
    ]


def _profile(mask: Mask, *kept: int) -> NDArray[np.intp]:
    return mask.pixels.sum(tuple(axis for axis in range(mask.pixels.ndim) if axis not in kept))


def mean(values: NDArray[np.number], shares: NDArray[np.floating]) -> float | None:
    """The mean of a coarse picture under a mask that covers these shares of its pixels."""
    touched = shares > 0
    if not touched.any():
        return None
    return float(np.average(values[touched], weights=(shares[touched] / shares.max()).astype(float) ** _PURITY))


def relations(masks: Mapping[str, Mask], axis: int | None) -> Iterator[tuple[str, str, str, float]]:
    """TOUCHES, from the smaller of a pair, with the share of its border at which the other lies; and INSIDE.

    Holes count as inside, slice by slice across `axis`, so that a ventricle is inside its open cup of muscle.
    """
    sizes = {name: np.count_nonzero(mask.pixels) for name, mask in masks.items()}
    filled = cache(lambda name: _filled(masks[name], axis))
    for small, large in combinations(sorted(masks, key=lambda name: (sizes[name], name)), 2):
        around = tuple(slice(side.start - 1, side.stop + 1) for side in masks[small].box)
        if any(a.stop <= b.start or b.stop <= a.start for a, b in zip(around, masks[large].box, strict=True)):
            continue
        for inner, outer in (small, large), (large, small):  # A thin wall is smaller than what it holds.
            enclosed = np.count_nonzero(masks[inner].pixels & filled(outer).within(masks[inner].box)) / sizes[inner]
            if enclosed >= _INSIDE:
                yield "INSIDE", inner, outer, enclosed
                break
        own, other = masks[small].within(around), masks[large].within(around)
        if np.count_nonzero(own & other) < _INSIDE * sizes[small] and (share := _contact(own, other)):
            yield "TOUCHES", small, large, share


def _contact(own: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    """The share of one mask's outer pixel sides that have the other mask beyond them. It needs an empty margin."""
    sides = shared = 0
    for axis in range(own.ndim):
        for step in (-1, 1):
            beyond = np.roll(own, step, axis) & ~own
            sides += int(np.count_nonzero(beyond))
            shared += int(np.count_nonzero(beyond & other))
    return shared / sides


def _filled(mask: Mask, axis: int | None) -> Mask:
    if axis is None:
        return Mask(mask.shape, mask.box, _without_holes(mask.pixels))
    planes = [_without_holes(plane) for plane in np.moveaxis(mask.pixels, axis, 0)]
    return Mask(mask.shape, mask.box, np.stack(planes, axis))


def _without_holes(plane: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """As `ndimage.binary_fill_holes`, in one pass where that takes one for each pixel of depth."""
    parts, _ = ndimage.label(np.pad(~plane, 1, constant_values=True))
    return parts[1:-1, 1:-1] != parts[0, 0]
