"""The masks that a user gives for one picture or volume, checked and put on its grid."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir import ids
from cbir.errors import InputError
from cbir.images import masks as mask_formats
from cbir.labels.table import read_table
from cbir.store.anatomy.structures import Kind
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures import anatomy, mask_files, owners
from cbir.structures.masks import Mask
from cbir.structures.owners import Stored

Names = dict[int | str, str] | str | None
"""A name for each value of a label map or each of a file's own names, or one name for all that is not zero."""
File = str | os.PathLike[str]
Code = tuple[str, str]
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp")


@dataclass(frozen=True)
class Drawn:
    kind: Kind
    owner: str
    slices: tuple[str, ...]
    """The owner's images when the mask was read."""
    name: str
    mask: Mask
    plane: int | None
    """The slice of a volume that the mask is of, if it is of one only."""
    code: Code | None
    model_labelled: bool
    """Whether its file says that a model made it."""


def names_of(names: Any) -> Names:
    if isinstance(names, os.PathLike) or (isinstance(names, str) and names.lower().endswith(".csv")):
        table = read_table(names)
        if not {"value", "name"} <= set(table.columns):
            raise InputError(f"{table.path.name} needs the columns value and name.")
        names = {row.cells["value"]: row.cells["name"] for row in table.rows}
    if names is None or isinstance(names, str):
        return names and anatomy.checked(names)
    if not isinstance(names, Mapping) or not all(isinstance(key, Integral | str) for key in names):
        raise InputError('names= gives each value of a label map its name, as in {1: "liver", 2: "spleen"}.')
    return {int(key) if str(key).isdecimal() else key: anatomy.checked(name) for key, name in names.items()}


def is_path(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and not _region_id(value))


def _region_id(value: str) -> re.Match[str] | None:
    found = re.fullmatch(ids.IMAGE_OR_REGION, value)
    return found if found and found[2] and not Path(value).exists() else None


def is_flat(masks: Any) -> bool | None:
    """Whether these are the masks of a picture or of a volume, if that can be told without reading them."""
    if isinstance(masks, Mapping):
        return next((flat for flat in map(is_flat, masks.values()) if flat is not None), None)
    if is_path(masks):
        return os.fspath(masks).lower().endswith(_PICTURES) or None
    if isinstance(masks, list | tuple) and masks and not isinstance(masks[0], list | tuple):
        return is_flat(masks[0])
    return masks.ndim == 2 if isinstance(masks, np.ndarray) else None


class Target:
    """A stored picture, a volume, or one slice of a volume, and the grid on which its masks must lie."""

    def __init__(self, store: Store, stored: Stored, frame: int | None = None, plane: int | None = None) -> None:
        self.store, self.stored, self.owner = store, stored, owners.owner_of(stored)
        self.shape, self.plane = self.owner.shape, None
        if frame is not None and not isinstance(frame, Integral):
            raise InputError(f"frame must be a whole number, not {frame!r}")
        if isinstance(stored, reading.Image):
            if frame not in (None, stored.frame):
                raise InputError(f"{stored.path} has no stored frame {frame}, or the id names another one.")
        elif frame is not None or plane is not None:
            self.plane = plane if frame is None else stored.plane_of(int(frame))
            self.shape = tuple(side for axis, side in enumerate(self.shape) if axis != self.owner.axis)

    def read(self, masks: Any, names: Names) -> Iterator[Drawn]:
        """Masks by name, a label map, or a file of either."""
        if isinstance(masks, Mapping):
            if not masks or names is not None:
                raise InputError('Give masks by name, as in {"lung": mask}, or else a label map and its names=.')
            for name, value in masks.items():
                yield from self._parts(anatomy.checked(name), value)
        elif is_path(masks):
            yield from self.file(masks, names)
        elif isinstance(names, str):
            yield from self._parts(names, masks)
        elif names and all(isinstance(value, int) for value in names):
            labels = self._array("the label map", masks)
            for name in dict.fromkeys(names.values()):
                yield self.drawn(name, Mask.of(np.isin(labels, [value for value in names if names[value] == name])))
        else:
            raise InputError('Name the structures: give {"lung": mask}, or a label map with names={1: "lung"}.')

    def drawn(self, name: str, mask: Mask, code: Code | None = None, model_labelled: bool = False) -> Drawn:
        return Drawn(
            self.owner.kind, self.owner.id, tuple(self.owner.slices), name, mask, self.plane, code, model_labelled
        )

    def mask(self, name: str, value: Any) -> Mask:
        """One structure's, from an array, a file, a region, a hit, a list of its parts, or None for its absence."""
        return Mask.union([each.mask for each in self._parts(name, value)])

    def _parts(self, name: str, value: Any) -> list[Drawn]:
        if is_path(value):
            return self.file(value, name)
        if isinstance(value, list | tuple) and value and not _is_row(value[0], len(self.shape) - 1):
            return [each for part in value for each in self._parts(name, part)]
        return [self.drawn(name, self._plain(name, value), None, getattr(value, "model_labelled", False))]

    def _plain(self, name: str, value: Any) -> Mask:
        if value is None or value is False:
            return Mask.none(self.shape)
        if isinstance(value, str) or (callable(getattr(value, "mask", None)) and hasattr(value, "id")):
            return Mask.of(self._array(repr(name), self._given_by_archive(value)))
        pixels = self._array(repr(name), value)
        soft = pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1
        return Mask.of(pixels >= 0.5 if soft else pixels != 0)

    def _array(self, what: str, value: Any) -> NDArray[Any]:
        try:
            pixels = np.asarray(value)
        except ValueError:
            pixels = np.array(None)
        if pixels.dtype.kind not in "buif" or (pixels.dtype.kind == "f" and not np.isfinite(pixels).all()):
            raise InputError(f"The mask of {what} must be an array of finite numbers, a file, a region or a hit.")
        places = list(self.owner.slices.values())
        if self.owner.axis == 0 and pixels.shape == (len(places), *self.shape[1:]) != self.shape and self.plane is None:
            pixels, given = (
                np.zeros(self.shape, pixels.dtype),
                pixels,
            )  # It leaves out the blank slices, as `images` does.
            pixels[places] = given
        if pixels.shape != self.shape:
            hint = " For one slice, give its frame=." * (pixels.ndim == 2 and len(self.shape) == 3)
            raise InputError(
                f"The mask of {what} has the shape {pixels.shape}, and {self.owner.path} needs {self.shape}. "
                f"Nothing was stored.{hint}"
            )
        return pixels

    def _given_by_archive(self, value: Any) -> NDArray[np.bool_]:
        """The pixels of a region, a hit or a structure, which must be this owner's own."""
        if isinstance(value, str):
            from cbir.search import regions as stored

            owner, _, number = value.partition(":")
            regions = stored.regions(self.store, owner)
            if int(number) >= len(regions):
                raise InputError(f"There is no region {value}: they are numbered from 0 to {len(regions) - 1}.")
            value = regions[int(number)]
        if isinstance(value, reading.Image) and getattr(value, "box", None) is None:
            raise InputError("Only the hit of a search by box, point, mask or region has an outline.")
        pixels = value.mask()
        whose = {value.id.partition(":")[0], getattr(value, "image", None), getattr(value, "volume", None)}
        if self.plane is None and self.owner.id in whose:
            return pixels
        on_our_slice = any(place == self.plane for image, place in self.owner.slices.items() if image in whose)
        if isinstance(self.stored, volumes.Volume) and on_our_slice and pixels.ndim == 2:
            return self.stored.grid.turn.apply(pixels[None]).squeeze(self.owner.axis)
        raise InputError(f"{value.id} does not lie on that picture, slice or volume of {self.owner.path}.")

    def file(self, file: File, names: Names, unnamed: str | None = None) -> list[Drawn]:
        """`unnamed` is the name for a plain mask, if neither the user nor the file gives one."""
        return self.outlines(file, mask_files.opened(file), names, unnamed)

    def outlines(
        self,
        file: File,
        outlines: "mask_formats.Outlines",
        names: Names,
        unnamed: str | None,
        source: str | None = None,
    ) -> list[Drawn]:
        with mask_files.plain_errors(file):
            source = source or mask_files.source(self.store, outlines, self.stored)
            one_slice = self.plane is not None and outlines.kind in ("picture", "COCO")
            grid = (
                mask_formats.Flat((self.shape[0], self.shape[1]))
                if one_slice
                else mask_files.grid(self.store, self.stored)
            )
            if isinstance(names, str):
                segments: Iterable[mask_formats.Segment] = [replace(outlines.union(grid, source), name=names)]
            else:
                segments = outlines.segments(grid, names, source)
            return [self._segment(each, unnamed) for each in segments]

    def _segment(self, segment: "mask_formats.Segment", unnamed: str | None) -> Drawn:
        if not (name := segment.name or unnamed):
            raise InputError('it does not say what it outlines. Name it, as in names="lung" (--name lung)')
        pixels = segment.mask
        if self.plane is not None and pixels.ndim == 3:
            pixels = pixels.take(self.plane, self.owner.axis)
        return self.drawn(
            anatomy.checked(name), Mask.of(pixels), segment.code and segment.code[:2], segment.model_labelled
        )


def _is_row(value: Any, dimensions: int) -> bool:
    """Whether the first item of a list is a row or a plane of one mask, and not a mask itself."""
    depth = 0
    while isinstance(value, list | tuple) and value:
        value, depth = value[0], depth + 1
    return isinstance(value, np.ndarray | np.generic | int | float) and depth + np.ndim(value) <= dimensions
