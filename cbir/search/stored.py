"""Pictures as search methods see them, whether they are stored or not."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.methods.contract import Measures
from cbir.store import arrays
from cbir.store.anatomy import structures
from cbir.store.pictures import reading
from cbir.store.store import Store


class Stored:
    """A stored image's features, each fetched on first use."""

    def __init__(self, store: Store, image: reading.Image) -> None:
        self.store, self.image = store, image
        self._fetched: dict[str, bytes] = {}

    @property
    def id(self) -> str:
        return self.image.id

    @property
    def grid(self) -> reading.Image:
        """The file's."""
        return self.image

    @cached_property
    def regions(self) -> "hrag.Regions":
        return hrag.Regions.from_bytes(self.blob("regions"))

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        height, width = self.regions.shape
        return images.grey_of(self.blob("preview"), (height, width))

    def column(self, name: str) -> NDArray[Any]:
        return arrays.unpack(self.blob(name))

    def blob(self, name: str) -> bytes:
        if name not in self._fetched:
            self._fetched[name] = reading.data(self.store, name, [self.image.row])[0]
        return self._fetched[name]

    def measures(self) -> Measures:
        return structures.measures(self.store.connection, "Image", self.id).get(self.id, {})
