"""Write label maps as NIfTI."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

import nibabel
import numpy as np

from cbir.images.arrays.slicing import FROM_RAS
from cbir.images.masks.grids import Grid, Target, moved
from cbir.images.masks.outlines import MODEL_LABELLED, Segment
from cbir.images.planes import normal_of

_SQUARE = 1e-4
"""The greatest cosine between two axes that ITK still takes for a right angle."""
_FINEST = 0.25
"""Uneven slices are written at their least distance, but no closer than this share of the usual one."""


def write_nifti(path: str | os.PathLike[str], segments: Iterable[Segment], target: Target) -> dict[str, dict[int, str]]:
    """Write a label map that lies where its source does, and return each written file's values and names.

    A structure that overlaps an earlier one goes to a further file, such as x_2.nii.gz.
    """
    grid = Grid.of(target)
    layers: list[tuple[np.ndarray, list[dict]]] = [(np.zeros(grid.shape, np.uint16), [])]
    for number, segment in enumerate(segments, 1):
        mask, value = grid.stack(segment.mask), segment.value or number
        free = (n for n, (map_, listed) in enumerate(layers) if not map_[mask].any() and value not in _names(listed))
        if (layer := next(free, len(layers))) == len(layers):
            layers.append((np.zeros(grid.shape, np.uint16), []))
        layers[layer][0][mask] = value
        layers[layer][1].append(
            {"value": value, "name": segment.name, "code": segment.code, "model_labelled": segment.model_labelled}
        )
    written = {}
    for number, (values, listed) in enumerate(layers, 1):
        name = os.fspath(path) if number == 1 else re.sub(r"(\.nii(\.gz)?)$", rf"_{number}\1", os.fspath(path))
        _image(values, listed, grid).to_filename(Path(name))
        written[name] = _names(listed)
    return written


def _names(listed: list[dict]) -> dict[int, str]:
    return {each["value"]: each["name"] for each in listed}


def _image(values: np.ndarray, listed: list[dict], grid: Grid) -> nibabel.Nifti1Image:
    values, affine = _regular(values.astype(np.uint8) if values.max() < 256 else values, grid)
    affine = FROM_RAS @ affine @ grid.to_stored.matrix(values.shape)
    image = nibabel.Nifti1Image(grid.to_stored.apply(values), affine)
    # A NIfTI or Analyze file with no orientation is placed by each viewer's own default, and so must its mask be.
    by_default = not grid.oriented and np.linalg.det(affine[:3, :3]) < 0 and not grid.slowest_first
    image.set_qform(affine, code=0 if by_default else "scanner")
    image.set_sform(affine, code=0 if by_default else "scanner")
    image.header.set_xyzt_units("mm" if grid.measured else "unknown")
    image.header.set_intent("label")
    if any(each["model_labelled"] for each in listed):
        image.header["descrip"] = MODEL_LABELLED
    image.header.extensions.append(
        nibabel.nifti1.Nifti1Extension("comment", json.dumps({"structures": listed}).encode())
    )
    return image


def _regular(values: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """NIfTI has even slices, and ITK wants right angles. So each slice of another stack is put where it truly lies."""
    through, normal = grid.affine[:3, 0], normal_of(*grid.affine[:3, 1:3].T)
    upright = grid.affine.copy()
    if np.linalg.norm(through - (square := (through @ normal) * normal)) > _SQUARE * np.linalg.norm(through):
        upright[:3, 0] = square
    gaps = np.diff(grid.steps)
    pitch = max(_FINEST, gaps.min(initial=1))
    # A file such as NIfTI that is itself sheared keeps its grid, so that a viewer treats both alike.
    if (np.array_equal(upright, grid.affine) or not grid.slowest_first) and (gaps == 1).all():
        return values, grid.affine
    to_upright = np.linalg.inv(upright) @ grid.affine
    shifts = np.floor(np.outer(grid.steps, to_upright[1:3, 0]) + 0.5 + 1e-3).astype(int)
    least = shifts.min(axis=0)
    heights = np.arange(round(grid.steps[-1] / pitch) + 1) * pitch
    regular = np.zeros((len(heights), *(np.ptp(shifts, axis=0) + grid.shape[1:])), values.dtype)
    for plane, height in zip(regular, heights, strict=True):
        nearest = np.abs(grid.steps - height).argmin()
        top, left = shifts[nearest] - least
        plane[top : top + grid.shape[1], left : left + grid.shape[2]] = values[nearest]
    upright[:3, 3] = moved(upright, np.array([0, *least]))
    upright[:3, 0] *= pitch
    return regular, upright
