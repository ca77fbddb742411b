"""The stored regions of an image or a volume, as users see them."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbir.methods.contract import Box
from cbir.search import grid, marks, sources
from cbir.search.stored import Stored
from cbir.store.pictures import reading
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store

if TYPE_CHECKING:
    from cbir.search.volumes import StoredVolume

_MEASURES = ("diameter_mm", "volume_ml")
"""They are None where the spacing is unknown."""


@dataclass(frozen=True)
class Region:
    """A region of an image or a volume, on the grid of its file.

    `box` and `centre` are in pixels, and the names that end in `_fraction` are in fractions of the image. In a picture
    they follow `(x, y)`. In a volume they follow the axes of its array, so that the box `(a, b, c, d, e, f)` holds
    `mask()[a:d, b:e, c:f]`. The properties of its node in the graph, such as `mean`, `contrast` and `volume_ml`, are
    attributes too.

    >>> root = archive.regions(archive.images()[0].id)[0]
    >>> root.box, root.box_fraction, root.area_fraction
    ((0, 0, 300, 240), (0.0, 0.0, 1.0, 1.0), 1.0)
    """

    id: str
    box: grid.PixelBox
    father: str | None
    """The id of the region round it, or None for the root."""
    properties: dict[str, Any] = field(repr=False, compare=False)
    _owner: Any = field(repr=False, compare=False)

    def __getattr__(self, name: str) -> Any:
        properties = vars(self).get("properties", {})
        if name in properties or name in _MEASURES:
            return properties.get(name)
        raise AttributeError(f"a region has no {name!r}")

    @property
    def box_fraction(self) -> tuple[float, ...]:
        return grid.unturned(box_of(self._owner, self._number), self._owner.grid)

    @property
    def centre_fraction(self) -> tuple[float, ...]:
        regions = self._owner.regions
        centre = ((regions.centroids[self._number] + 0.5) / regions.shape)[::-1].tolist()
        return grid.unturned((*centre, *centre), self._owner.grid)[: len(centre)]

    @property
    def centre(self) -> tuple[float, ...]:
        """The mean of its pixels' indices."""
        return tuple((np.multiply(self.centre_fraction, grid.size_of(self._owner.grid)) - 0.5).tolist())

    @property
    def area_fraction(self) -> float:
        """Its share of the picture or the volume."""
        return float(self._owner.regions.area[self._number] / math.prod(self._owner.regions.shape))

    def mask(self) -> NDArray[np.bool_]:
        """Its pixels or voxels, on the grid of the file."""
        return grid.to_file(self._owner.regions.mask(self._number), self._owner.grid)

    @property
    def _number(self) -> int:
        return int(self.id.partition(":")[2])


def features_of(store: Store, owner: reading.Image | Volume) -> "Stored | StoredVolume":
    if isinstance(owner, reading.Image):
        return Stored(store, owner)
    from cbir.search.volumes import StoredVolume

    return StoredVolume(store, owner)


def named(store: Store, owner: Any, frame: int | None = None) -> "Stored | StoredVolume":
    """The features of an image or a volume, or of the one with an id."""
    return features_of(store, sources.with_id(store, str(getattr(owner, "id", owner)), frame))


def box_of(owner: "Stored | StoredVolume", number: int) -> Box:
    """A region's upright box."""
    return grid.to_fractions(owner.regions.boxes[number], *owner.regions.shape[::-1])


def regions(store: Store, owner_id: Any) -> list[Region]:
    """The regions of an image or a volume in preorder, the root first."""
    owner = named(store, owner_id)
    return _described(store, owner, range(len(owner.regions)))


def region_at(store: Store, owner_id: Any, point: ArrayLike, frame: int | None) -> Region:
    """The region that a click means: in a picture, at a volume's index, or in a volume at a point of one slice."""
    owner = named(store, owner_id)
    if isinstance(owner, Stored):
        sources.with_id(store, owner.id, frame)
        number = marks.region_at(owner, owner.image, point)
    elif frame is None:
        number = marks.mark_of(owner, owner.grid, {"point": point}).region  # type: ignore[union-attr, assignment]
    else:
        place = owner.planes.index(owner.volume.plane_of(frame))
        number = marks.under_point(owner, place, owner.volume.images[place], point)
    return _described(store, owner, [number])[0]


def _described(store: Store, owner: "Stored | StoredVolume", numbers: Any) -> list[Region]:
    nodes = {properties["id"]: properties for properties in reading.region_properties(store, str(owner.id))}
    return [
        Region(
            f"{owner.id}:{number}",
            grid.to_pixels(box_of(owner, number), owner.grid),
            f"{owner.id}:{owner.regions.parent[number]}" if number else None,
            nodes.get(f"{owner.id}:{number}", {}),
            owner,
        )
        for number in numbers
    ]
