"""Stored images as search methods see them, and their regions as users do."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.search import grid
from cbir.store import arrays, reading
from cbir.store.store import Store


class Stored:
    """A stored image's features, each fetched on first use."""

    def __init__(self, store: Store, image: reading.Image) -> None:
        self.store, self.image = store, image
        self._fetched: dict[str, bytes] = {}

    @cached_property
    def regions(self) -> "hrag.Regions":
        return hrag.Regions.from_bytes(self.blob("regions"))

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        return images.grey_of(self.blob("preview"), self.regions.shape)

    def column(self, name: str) -> NDArray[Any]:
        return arrays.unpack(self.blob(name))

    def blob(self, name: str) -> bytes:
        if name not in self._fetched:
            self._fetched[name] = reading.data(self.store, name, [self.image.row])[0]
        return self._fetched[name]

    def on_file_grid(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return grid.resample(mask, self.image.height, self.image.width)


@dataclass(frozen=True)
class Region:
    """A stored region. The other properties of its node, such as `area` and `mean`, are attributes too."""

    id: str
    box: grid.PixelBox
    father: str | None
    properties: dict[str, Any] = field(repr=False, compare=False)
    _owner: Stored = field(repr=False, compare=False)

    def __getattr__(self, name: str) -> Any:
        properties = vars(self).get("properties", {})
        if name in properties or name == "diameter_mm":
            return properties.get(name)
        raise AttributeError(f"a region has no {name!r}")

    def mask(self) -> NDArray[np.bool_]:
        """Its pixels, on the grid of the image's file."""
        return self._owner.on_file_grid(self._owner.regions.mask(int(self.id.partition(":")[2])))


def regions(store: Store, image_id: str) -> list[Region]:
    """An image's regions in preorder, the root first."""
    owner = Stored(store, reading.require(store, image_id))
    image, tree = owner.image, owner.regions
    described = {properties["id"]: properties for properties in reading.region_properties(store, image.id)}
    height, width = tree.shape
    return [
        Region(
            f"{image.id}:{number}",
            grid.to_pixels(grid.to_fractions(box, width, height), image),
            f"{image.id}:{father}" if number else None,
            described.get(f"{image.id}:{number}", {}),
            owner,
        )
        for number, (box, father) in enumerate(zip(tree.boxes.tolist(), tree.parent.tolist(), strict=True))
    ]
