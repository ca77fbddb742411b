"""Volumes as search methods see them, whether they are stored or in a user's files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import analysis, images, voxels
from cbir.errors import InputError
from cbir.methods import registry
from cbir.methods.contract import Measures
from cbir.methods.volume.stacks import Sections, Stack
from cbir.search import grid
from cbir.settings import Settings
from cbir.store import arrays
from cbir.store.anatomy import structures
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store

_SIDE = 256
"""The longest side of a section, as of a working picture."""
_COMPARED = ("signature", "thumbnail")
"""The features of slices that `Sections` has."""
Described = list[NDArray[Any]]


class Axes:
    """A volume's upright axes (z, y, x)."""

    def __init__(self, layout: images.Layout) -> None:
        self._layout, upright, spacing = layout, layout.upright, layout.spacing
        self.own = upright.axes.index(layout.axis)
        """The one along which its slices were taken."""
        self._reversed = upright.flips[self.own]
        steps = (layout.affine @ upright.matrix(layout.shape))[:3, :3].T
        self.directions = steps / np.linalg.norm(steps, axis=1, keepdims=True) if layout.oriented else None
        counts = np.array(layout.shape, float)
        counts[layout.axis] = layout.widths.sum()
        self._lengths = upright.order((counts * spacing).tolist()) if spacing else (None,) * 3

    def stack(self, axis: int, levels: NDArray[np.float64]) -> Stack:
        length, direction = self._lengths[axis], None if self.directions is None else self.directions[axis]
        return Stack(axis, levels, length, length and self._lengths[:axis] + self._lengths[axis + 1 :], direction)

    def own_stack(self, planes: Sequence[int]) -> tuple[Stack, NDArray[np.intp]]:
        """Some of the volume's own planes, and the order in which the stack has them."""
        levels = grid.plane_levels(self._layout)[list(planes)]
        levels = 1 - levels if self._reversed else levels
        order = np.argsort(levels)
        return self.stack(self.own, levels[order]), order


def section(array: NDArray[Any], axis: int, level: float) -> NDArray[Any]:
    """A cut through upright voxels at a fraction of an axis, as a viewer shows it: the head up, or else the front."""
    cut = array.take(min(int(level * array.shape[axis]), array.shape[axis] - 1), axis)
    return cut[::-1] if axis else cut


def spread(count: int, most: int | None) -> NDArray[np.intp]:
    """The middles of at most so many equal parts of a range."""
    parts = min(most or count, count)
    return (2 * np.arange(parts) + 1) * count // (2 * parts)


def _described(greys: Sequence[NDArray[np.uint8]]) -> Described:
    return [np.array([registry.FEATURES[name].compute(grey) for grey in greys]) for name in _COMPARED]


class Sliced(ABC):
    """What stored volumes and those in files have in common."""

    id: str | None = None

    def __init__(self, layout: images.Layout, planes: Sequence[int]) -> None:
        self.grid, self.planes = layout, list(planes)
        self._axes = Axes(layout)
        self.axis, self.directions = self._axes.own, self._axes.directions
        self._sections: dict[tuple[int, int | None], Sections] = {}

    @property
    @abstractmethod
    def voxels(self) -> voxels.Voxels: ...

    @property
    @abstractmethod
    def regions(self) -> "hrag.Regions": ...

    @abstractmethod
    def column(self, name: str) -> NDArray[Any]: ...

    @abstractmethod
    def blob(self, name: str) -> bytes: ...

    @abstractmethod
    def preview(self, place: int) -> bytes:
        """A JPEG of the slice at this place in `planes`."""

    @abstractmethod
    def _own_slices(self, most: int | None) -> tuple[list[int], Described]:
        """Evenly spread planes that are not blank, and their features."""

    @property
    def grey(self) -> NDArray[np.uint8]:
        """On the grid of the regions."""
        return self.voxels.reduced(voxels.REGION_VOXELS).grey

    def measures(self) -> Measures:
        return {}

    def nearest(self, level: float) -> int:
        """The place in `planes` of the slice that lies nearest to a fraction of the upright slice axis."""
        own, order = self._axes.own_stack(self.planes)
        return int(order[np.abs(own.levels - level).argmin()])

    def picture(self, axis: int, level: float) -> NDArray[np.uint8]:
        """A section with square pixels."""
        from PIL import Image

        spacing = np.delete(self.voxels.spacing, axis)
        cut = section(self.voxels.grey, axis, level)
        sides = cut.shape * spacing / spacing.min()
        height, width = np.rint(sides * min(1, _SIDE / sides.max())).clip(1).astype(int).tolist()
        return np.asarray(Image.fromarray(np.ascontiguousarray(cut)).resize((width, height), Image.Resampling.BILINEAR))

    def sections(self, axis: int, most: int | None) -> Sections:
        if (axis, most) not in self._sections:
            if axis == self.axis:
                planes, described = self._own_slices(most)
                own, order = self._axes.own_stack(planes)
                self._sections[axis, most] = Sections(own, *(each[order] for each in described))
            else:
                self._sections[axis, most] = self._cut(axis, most)
        return self._sections[axis, most]

    def _cut(self, axis: int, most: int | None) -> Sections:
        grey = self.voxels.grey
        filled = np.flatnonzero(np.ptp(grey, axis=tuple({0, 1, 2} - {axis})))
        levels = ((filled[spread(len(filled), most)] if filled.size else np.zeros(1)) + 0.5) / grey.shape[axis]
        greys = [self.picture(axis, level) for level in levels.tolist()]
        return Sections(self._axes.stack(axis, levels), *_described(greys))


class StoredVolume(Sliced):
    def __init__(self, store: Store, volume: volumes.Volume) -> None:
        super().__init__(volume.grid, volume.planes)
        self.store, self.volume, self.id = store, volume, volume.id
        self._fetched: dict[str, bytes] = {}

    @cached_property
    def voxels(self) -> voxels.Voxels:
        return volumes.voxels(self.store, self.volume)

    @cached_property
    def regions(self) -> "hrag.Regions":
        return hrag.Regions.from_bytes(self.blob("regions"))

    def column(self, name: str) -> NDArray[Any]:
        return arrays.unpack(self.blob(name))

    def blob(self, name: str) -> bytes:
        if name not in self._fetched:
            self._fetched[name] = volumes.data(self.store, name, [self.volume.id])[0]
        return self._fetched[name]

    def measures(self) -> Measures:
        return structures.measures(self.store.connection, "Volume", self.volume.id).get(self.volume.id, {})

    def preview(self, place: int) -> bytes:
        return reading.data(self.store, "preview", [self.volume.rows[place]])[0]

    def _own_slices(self, most: int | None) -> tuple[list[int], Described]:
        places = spread(len(self.planes), most).tolist()
        rows = np.take(self.volume.rows, places).tolist()
        described = [arrays.stack(reading.data(self.store, name, rows)) for name in _COMPARED]
        return [self.planes[place] for place in places], described


@dataclass(frozen=True, eq=False)
class QuerySlice:
    """Where one frame of a volume can be read."""

    source: Any
    frame: int
    header: images.Header

    def lies_at(self, place: images.Place) -> bool:
        return self.header.places[self.frame] == place


class FileVolume(Sliced):
    """A volume that is not stored. Only the slices that a search needs are decoded."""

    def __init__(self, layout: images.Layout, frames: Sequence[QuerySlice], settings: Settings) -> None:
        """`frames` are all those among which the layout was found."""
        super().__init__(layout, [plane for plane, name in enumerate(layout.slices) if name is not None])
        self.slices = [frames[name] for name in layout.slices if name is not None]
        self.settings, self.digests = settings, set[str]()
        """`digests` are those of the slices that were decoded and are not blank."""

    @cached_property
    def voxels(self) -> voxels.Voxels:
        return voxels.of_pictures(self.grid, self.pictures(range(len(self.slices))), self.settings)

    @property
    def regions(self) -> "hrag.Regions":
        return self._features.regions

    def column(self, name: str) -> NDArray[Any]:
        return self._features.column(name)

    def blob(self, name: str) -> bytes:
        return self._features.blob(name)

    def preview(self, place: int) -> bytes:
        return next(self.pictures([place])).preview()

    def pictures(self, places: Sequence[int]) -> Iterator[images.Picture]:
        for source, run in groupby((self.slices[place] for place in places), lambda each: each.source):
            for picture in images.read(source, self.settings, [each.frame for each in run], scale=self._scales[source]):
                self.digests.update(() if picture.skip else [picture.digest])
                yield picture

    @cached_property
    def _scales(self) -> dict[Any, "images.Scale | None"]:
        files = {each.source: each.header for each in self.slices}
        return dict(zip(files, images.grey_scales(list(files.items())), strict=True))

    @cached_property
    def _features(self) -> "analysis.Extraction":
        return analysis.of_volume(self.voxels, self.settings)

    def _own_slices(self, most: int | None) -> tuple[list[int], Described]:
        places = spread(len(self.planes), most).tolist()
        greys = {place: each.grey for place, each in zip(places, self.pictures(places), strict=True) if each.grey.any()}
        if 2 * len(greys) < len(places):  # Most of it is blank, so the rest has to be looked for.
            filled = [place for place, each in enumerate(self.pictures(range(len(self.planes)))) if each.grey.any()]
            if not filled:
                raise InputError("Every slice of the volume is blank.")
            places = [filled[n] for n in spread(len(filled), most)]
            greys = {place: each.grey for place, each in zip(places, self.pictures(places), strict=True)}
        return [self.planes[place] for place in greys], _described(list(greys.values()))
