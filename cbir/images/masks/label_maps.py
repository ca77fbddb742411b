"""Label maps in any format that holds volumes, with the names that 3D Slicer or this program gave them."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from cbir.errors import InputError, UnreadableError
from cbir.images import samples
from cbir.images.formats import Reader
from cbir.images.geometry import find_volumes
from cbir.images.masks.grids import ELSEWHERE, Flat, Grid, corners, moved, sample
from cbir.images.masks.outlines import MODEL_LABELLED, Code, Label, Outlines, Painter
from cbir.images.planes import normal_of
from cbir.images.turn import Turn

MAX_VOXELS = 1 << 30
"""The most voxels in a label map, which is held whole."""
_MOST_VALUES = 2000
_SLICERS_DEFAULT = "85756007"
"""The code for tissue, which 3D Slicer gives to a segment that has none."""
_CLOSE = 0.1
"""Grids that are less than this share of a voxel apart are the same."""


class LabelMap(Outlines):
    """One volume of numbers, or several layers of them."""

    kind = "label map"

    def __init__(self, reader: Reader, format_name: str) -> None:
        header = reader.header
        if header.frames * header.width * header.height > MAX_VOXELS:
            raise UnreadableError(f"a label map with more voxels than the limit of {MAX_VOXELS:,}; split it")
        places = [reader.place(number) for number in range(header.frames)]
        layouts = find_volumes(places)
        self._grid = Grid.of(layouts[0] if layouts else Flat((header.height, header.width), places[0]))
        stacks = [layout.slices for layout in layouts] or [(number,) for number in range(header.frames)]
        self._layers = [np.stack([_numbers(reader, number or 0) for number in stack]) for stack in stacks]
        self._fields = getattr(getattr(reader, "array", None), "fields", {})
        self._is_array = format_name == "NumPy"
        self._is_segmentation = "Segment0_ID" in self._fields

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        layers = [self._onto(grid, layer) for layer in self._layers]
        by_model = MODEL_LABELLED in self._fields.get("description", "")
        present = [_values(layer) for layer in self._layers]
        named = _slicer_labels(self._fields) or _own_labels(self._fields)
        if not named and len(layers) > 1:  # Each layer is one structure, and the first counts as 1.
            if any(len(values) > 1 for values in present):
                raise InputError("the label map holds several volumes, such as time points; give one of them")
            labels = [Label(n + 1, model_labelled=by_model) for n in range(len(layers))]
            return labels, lambda label: layers[min(label.value, len(layers)) - 1] * (label.value <= len(layers)) > 0
        labels = named or [Label(value, model_labelled=by_model) for value in present[0] or [1]]
        return labels, lambda label: layers[label.layer] == label.value

    def _onto(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        own = self._grid
        if not (own.oriented and grid.oriented):
            return self._by_order(grid, values)
        to_values = np.linalg.inv(own.affine) @ grid.affine
        if (turn := _as_loaded_by_itk(grid, own)) is not None:
            return turn.apply(values)
        self._check_fit(grid, values, to_values)
        return np.stack([sample(values, to_values, grid.shape[1:], step) for step in grid.steps])

    def _by_order(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        """Without geometry, only the order of the voxels can place them."""
        own = self._grid
        ways = [(own.to_stored, grid.to_stored), (own.turn, grid.turn)]
        if own.flat and grid.flat and self._is_array:
            ways = [(own.turn, own.turn)]
        for mine, theirs in ways[:: -1 if self._is_array else 1]:
            if (turned := mine.then(theirs.inverse).apply(values)).shape == grid.shape:
                return turned
        raise InputError(_misfit(own, grid))

    def _check_fit(self, grid: Grid, values: np.ndarray, to_values: np.ndarray) -> None:
        """A label map may be cropped or have another resolution, but not every grid that overlaps is of this image."""
        own, to_grid = self._grid, np.linalg.inv(to_values)
        seen = moved(to_values, corners(grid.bounds))
        slack = np.abs(to_values[:3, :3]).sum(axis=1).clip(1)
        covers = (seen >= own.bounds[0] - slack).all() and (seen <= own.bounds[1] + slack).all()
        # The part of a longer volume that is stored, or one slice of it, may be all that the target is.
        partial = grid.flat or (grid.slowest_first and not grid.turn and covers)
        aligned = _is_turn(to_values[:3, 1:3], max(grid.shape))
        if not self._is_segmentation:
            starts = moved(own.affine @ own.to_stored.matrix(own.shape), np.zeros(3))
            same_start = np.abs(grid.indexes(starts) - grid.to_stored.matrix(grid.shape)[:3, 3]).max() < _CLOSE
            same_view = np.abs(np.ptp(seen, axis=0) - own.shape) <= (_CLOSE if aligned else 2 * slack)
            if partial:
                same_view[np.abs(to_values[:3, 0]).argmax()] = True
            if not (aligned or covers) or (same_start and not same_view.all()):
                raise InputError(_misfit(own, grid))
        marked = [np.flatnonzero(values.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        if not _overlap(seen, own.bounds):
            raise InputError(f"the label map lies outside the image; {ELSEWHERE}")
        if not len(marked[0]):
            return
        checked = slice(int(partial), None)
        low, high = grid.bounds[:, checked] + [[-_CLOSE], [_CLOSE]]
        for number in marked[0]:
            points = np.argwhere(values[number : number + 1, marked[1][0] : marked[1][-1] + 1])
            points = moved(to_grid, points + np.array([number, marked[1][0], 0]))[:, checked]
            if (points < low - (not aligned)).any() or (points > high + (not aligned)).any():
                raise InputError(f"the label map marks voxels outside the image; {ELSEWHERE}")


def _as_loaded_by_itk(grid: Grid, own: Grid) -> Turn | None:
    """The turn from a label map to the same voxels, also if it was drawn with an uneven or tilted series made even."""
    turn = Turn.nearest(own.affine[:3, :3].T, grid.affine[:3, :3].T)
    if turn.order(own.shape) != grid.shape:
        return None
    affine, last = own.affine @ turn.matrix(own.shape), np.subtract(grid.shape, 1)
    start = grid.indexes(moved(affine, corners(np.array([[0, 0, 0], [0, *last[1:]]]))))
    if np.abs(start - corners(np.array([[0, 0, 0], [0, *last[1:]]]))).max() > _CLOSE:
        return None
    span, normal = grid.affine[:3, 0] * grid.steps[-1], normal_of(*grid.affine[:3, 1:3].T)
    along = span @ normal
    ends = [span, along * normal, np.sign(along) * np.linalg.norm(span) * normal]
    tolerance = _CLOSE * np.linalg.norm(grid.affine[:3, 0])
    return turn if any(np.linalg.norm(affine[:3, 0] * last[0] - end) <= tolerance for end in ends) else None


def _is_turn(steps: np.ndarray, length: int) -> bool:
    whole = steps.round()
    return bool(np.abs(steps - whole).max() * length < 5 * _CLOSE and (np.abs(whole).sum(axis=0) == 1).all())


def _overlap(points: np.ndarray, bounds: np.ndarray) -> bool:
    return bool((points.max(axis=0) > bounds[0] + _CLOSE).all() and (points.min(axis=0) < bounds[1] - _CLOSE).all())


def _misfit(own: Grid, grid: Grid) -> str:
    def words(grid: Grid) -> str:
        sizes = grid.turn.order(np.linalg.norm(grid.affine[:3, :3], axis=0).tolist())
        spacing = f" of {' x '.join(f'{size:.3g}' for size in sizes)} mm" if grid.measured and not grid.flat else ""
        return f"{' x '.join(map(str, grid.shape[1:] if grid.flat else grid.turn.order(grid.shape)))} voxels{spacing}"

    return f"the label map has {words(own)}, which do not fit the image's {words(grid)}; {ELSEWHERE}"


def _numbers(reader: Reader, number: int) -> np.ndarray:
    frame = reader.frame(number)
    values = samples.tidy(frame.stored)
    if frame.rescale != (1, 0) or values.dtype.kind == "f":
        values = samples.tidy((values * float(frame.rescale[0]) + frame.rescale[1]).round())
    if values.ndim != 2 or values.min() < 0:
        raise UnreadableError("not a label map, since it has colours or negative values")
    return values


def _values(layer: np.ndarray) -> list[int]:
    found = sorted({int(value) for part in layer for value in np.unique(part[part > 0])})
    if len(found) > _MOST_VALUES:
        raise UnreadableError(f"not a label map, since it has {len(found):,} different values")
    return found


def _slicer_labels(fields: dict[str, str]) -> list[Label]:
    labels: list[Label] = []
    while f"{(key := f'Segment{len(labels)}_')}ID" in fields:
        # Before it had layers, Slicer gave each segment a volume of its own.
        value, layer = int(fields.get(f"{key}LabelValue", 1)), int(fields.get(f"{key}Layer", len(labels)))
        name = fields.get(f"{key}Name") or fields[f"{key}ID"]
        labels.append(Label(value, name, _slicer_code(fields.get(f"{key}Tags", "")), layer=layer))
    return labels


def _slicer_code(tags: str) -> Code | None:
    found = re.search(r"TerminologyEntry:[^~]*~[^~]*~([^~^]+)\^([^~^]+)\^([^~|]+)", tags)
    return (found[1], found[2], found[3]) if found and found[2] not in (_SLICERS_DEFAULT, "T-D0050") else None


def _own_labels(fields: dict[str, Any]) -> list[Label]:
    for comment in fields.get("comments", []):
        with suppress(ValueError, TypeError, LookupError):
            return [
                Label(
                    int(each["value"]), str(each["name"]), each["code"] and tuple(each["code"]), each["model_labelled"]
                )
                for each in json.loads(comment)["structures"]
            ]
    return []
