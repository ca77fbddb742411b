"""A user's box, point, mask or region, checked and put in the terms of the search methods."""

import operator
import os
from collections.abc import Sized
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.methods.contract import Example, Features, Mark
from cbir.search import grid

if TYPE_CHECKING:
    from cbir.search.volumes import Sliced
    from cbir.store.pictures.reading import Image

WHOLE = Mark((0.0, 0.0, 1.0, 1.0), region=0)
WHOLE_VOLUME = Mark((0.0, 0.0, 0.0, 1.0, 1.0, 1.0), region=0)


def mark_of(features: Features, file: "grid.FileGrid", given: dict[str, Any]) -> Mark | None:
    if not given:
        return None
    if len(given) > 1:
        raise InputError(f"Mark a structure in one way, not with both {' and '.join(given)}.")
    ((kind, value),) = given.items()
    if isinstance(file, images.Layout):
        return _in_volume(features, file, kind, value)
    return _on_picture(features, file, kind, value)


def is_flat(kind: str, value: Any) -> bool:
    """Whether a mark is one for a picture."""
    if kind == "mask":
        return isinstance(value, str | os.PathLike) or np.ndim(value) == 2
    return kind != "region" and isinstance(value, Sized) and len(value) == {"point": 2, "box": 4}[kind]


def region_at(features: Features, image: "Image | images.Picture", point: Any) -> int:
    """The number of the region that a click on a picture most likely means."""
    from cbir.methods.mark import ranking

    x, y = _checked_point(point, image)
    upright = grid.turn_of(image).point(((x + 0.5) / image.width, (y + 0.5) / image.height))
    return ranking.region_at(features.regions, features.grey, *np.clip(upright, 0, 1).tolist())


def under_point(volume: "Sliced", place: int, image: "Image | images.Picture", point: Any) -> int:
    """The number of the 3-D region under a point of the slice at a place in a volume."""
    layout, (x, y) = volume.grid, _checked_point(point, image)
    to_stack = layout.turn.matrix(layout.turn.inverse.order(layout.shape))
    return _under_index(
        volume, layout, np.linalg.solve(to_stack, [volume.planes[place], int(y), int(x), 1])[:3].round()
    )


def through(volume: "Sliced", place: int, marked: Example, image: "Image | images.Picture", point: Any) -> Mark:
    """The 3-D region under a point of a slice, or else the one whose cut is most nearly the slice's mark."""
    if point is not None:
        return _of_region(volume, under_point(volume, place, image, point))
    assert marked.mark
    layout, plane, regions = volume.grid, volume.planes[place], volume.regions
    mask = grid.filled(grid.to_pixels(marked.mark.box, image), image)
    if marked.mark.mask is not None:
        mask &= grid.to_file(marked.mark.mask, image)
    level = grid.voxel_grid(layout, regions.shape).level(plane)
    labels = layout.turn.then(layout.upright).inverse.apply(regions.labels.take([level], volume.axis))[0]
    inside = grid.resample(mask, *labels.shape)
    common, areas = (_subtree_sums(regions, each) for each in (labels[inside], labels.ravel()))
    return _of_region(volume, int(np.argmax(common / np.maximum(areas + inside.sum() - common, 1))))


def _subtree_sums(regions: "hrag.Regions", labels: NDArray[np.integer]) -> NDArray[np.int64]:
    """How many of these labels lie in each region."""
    totals = np.r_[0, np.bincount(labels, minlength=len(regions)).cumsum()]
    return totals[regions.end] - totals[:-1]


def _on_picture(features: Features, image: "Image | images.Picture", kind: str, value: Any) -> Mark:
    from cbir.methods.mark.ranking import SMALLEST

    width, height, turn = image.width, image.height, grid.turn_of(image)
    shape = features.grey.shape
    if kind == "point":
        mark = _of_region(features, region_at(features, image, value))
    elif kind == "region":
        mark = _of_region(features, value)
    elif kind == "box":
        mark = Mark(grid.to_upright(_checked_box(value, width, height), image))
    else:
        mask = read_mask(value, width, height)
        small = turn.apply(grid.resample(mask, *turn.inverse.order(shape)))
        mark = Mark(grid.to_upright(grid.bounds(mask), image), small.copy() if small.any() else None)
    box = grid.unturned(mark.box, image)
    sides = np.subtract(box[2:], box[:2])
    least = np.minimum(SMALLEST / np.array(turn.inverse.order(shape)[::-1]), 1)
    if (sides < least - 1e-9).any():
        (wide, high), (least_wide, least_high) = sides * (width, height), np.ceil(least * (width, height))
        raise InputError(
            f"The {kind} is too small to be searched: it spans {wide:.0f} x {high:.0f} pixels, and this image needs "
            f"{least_wide:.0f} x {least_high:.0f}. Mark it with some of its surroundings."
        )
    return mark


def _in_volume(features: Features, layout: images.Layout, kind: str, value: Any) -> Mark:
    """Points, boxes and masks follow the volume's own array."""
    if kind == "region":
        return _of_region(features, value)
    if is_flat(kind, value):
        raise InputError(f"The query is a volume. Say with frame= (--frame) on which of its slices the {kind} lies.")
    if kind == "point":
        return _of_region(features, _under_index(features, layout, value))
    if kind == "box":
        corners = np.rint(_numbers(kind, value, "i0, j0, k0, i1, j1, k1")).astype(int).reshape(2, 3).clip(0)
        mask = grid.filled(tuple(corners.ravel()), layout)
    elif (mask := np.asarray(value) != 0).shape != layout.shape:
        raise InputError(f"The mask has the shape {mask.shape}, and the volume has {layout.shape}.")
    if not mask.any():
        raise InputError(f"The {kind} is empty: it marks no voxel of the volume, whose shape is {layout.shape}.")
    shares = grid.voxel_grid(layout, features.regions.shape).from_file(mask)
    small = shares >= shares.max() / 2
    return Mark(grid.to_fractions(grid.bounds(small), *small.shape[::-1]), small if kind == "mask" else None)


def _under_index(features: Features, layout: images.Layout, value: Any) -> int:
    index = _numbers("point", value, "i, j, k")
    if not all(0 <= at < length for at, length in zip(index, layout.shape, strict=True)):
        raise InputError(f"The point {tuple(index)} lies outside the volume, whose shape is {layout.shape}.")
    voxel = grid.voxel_grid(layout, features.regions.shape).point(list(map(int, index)))
    return hrag.region_at(features.regions, features.grey, voxel)


def _checked_point(value: Any, image: "Image | images.Picture") -> list[float]:
    x, y = point = _numbers("point", value, "x, y")
    if not (0 <= x < image.width and 0 <= y < image.height):
        size = f"{image.width} x {image.height}"
        raise InputError(f"The point ({x:g}, {y:g}) lies outside the image, which is {size} pixels.")
    return point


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
