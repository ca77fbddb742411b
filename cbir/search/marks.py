"""A user's box, point, mask or region, checked and put in the terms of the search methods."""

import operator
import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.methods.contract import Features, Mark
from cbir.search import grid

if TYPE_CHECKING:
    from cbir.store.reading import Image


def mark_of(features: Features, image: "Image | images.Picture", given: dict[str, Any]) -> Mark | None:
    if not given:
        return None
    if len(given) > 1:
        raise InputError(f"Mark a structure in one way, not with both {' and '.join(given)}.")
    from cbir.methods.mark import ranking as structure

    ((kind, value),) = given.items()
    width, height = image.width, image.height
    shape = features.grey.shape
    if kind == "point":
        x, y = _numbers(kind, value, "x, y")
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"The point ({x:g}, {y:g}) lies outside the image, which is {width} x {height} pixels.")
        mark = _of_region(
            features, structure.region_at(features.regions, features.grey, (x + 0.5) / width, (y + 0.5) / height)
        )
    elif kind == "region":
        mark = _of_region(features, value)
    elif kind == "box":
        mark = Mark(grid.to_fractions(_checked_box(value, width, height), width, height))
    else:
        mask = read_mask(value, width, height)
        small = grid.resample(mask, *shape)
        mark = Mark(grid.to_fractions(grid.bounds(mask), width, height), small if small.any() else None)
    sides = np.subtract(mark.box[2:], mark.box[:2])
    least = np.minimum(structure.SMALLEST / np.array(shape[::-1]), 1)
    if (sides < least - 1e-9).any():
        (wide, high), (least_wide, least_high) = sides * (width, height), np.ceil(least * (width, height))
        raise InputError(
            f"The {kind} is too small to be searched: it spans {wide:.0f} x {high:.0f} pixels, and this image needs "
            f"{least_wide:.0f} x {least_high:.0f}. Mark it with some of its surroundings."
        )
    return mark


def _numbers(kind: str, value: Any, names: str) -> list[float]:
    try:
        numbers = np.asarray(value, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape != (len(names.split()),) or not np.isfinite(numbers).all():
        raise InputError(f"A {kind} is ({names}) in pixels, not {value!r}.")
    return numbers.tolist()


def _checked_box(value: Any, width: int, height: int) -> tuple[float, float, float, float]:
    left, top, right, bottom = _numbers("box", value, "left, top, right, bottom")
    text = f"({left:g}, {top:g}, {right:g}, {bottom:g})"
    if right <= left or bottom <= top:
        raise InputError(f"The box {text} is empty. A box is (left, top, right, bottom), not a corner and a size.")
    if min(left, top) < -1 or right > width + 1 or bottom > height + 1:
        raise InputError(f"The box {text} reaches outside the image, which is {width} x {height} pixels.")
    return max(left, 0), max(top, 0), min(right, width), min(bottom, height)


def _of_region(features: Features, number: Any) -> Mark:
    regions = features.regions
    if not isinstance(number, int | np.integer) or not 0 <= number < len(regions):
        raise InputError(f"The image has no region {number!r}: its regions are numbered from 0 to {len(regions) - 1}.")
    box = grid.to_fractions(regions.boxes[number], *regions.shape[::-1])
    return Mark(box, regions.mask(int(number)), operator.index(number))


def read_mask(value: Any, width: int, height: int) -> NDArray[np.bool_]:
    """An array, or a picture file, in which the structure is not zero."""
    if isinstance(value, str | os.PathLike):
        try:
            mask = images.read_mask(value)
        except UnreadableError as error:
            raise InputError(f"The mask {value} cannot be read: {error}") from error
    else:
        mask = np.asarray(value) != 0
    if mask.shape != (height, width):
        raise InputError(f"The mask has the shape {mask.shape}, and the image has (height, width) = {(height, width)}.")
    if not mask.any():
        raise InputError("The mask is empty: it marks no pixel.")
    return mask
