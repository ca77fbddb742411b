"""What this method needs to know of a volume, beyond what every method is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Features, Pool


@dataclass(frozen=True, eq=False)
class Stack:
    """Where parallel slices lie in their volume."""

    axis: int
    """The upright axis, of (z, y, x), along which they follow each other."""
    levels: NDArray[np.float64]
    """The centre of each, rising, in fractions of the volume along that axis."""
    length: float | None
    """The volume's size along that axis in mm, if it is known."""
    field: tuple[float, ...] | None
    """The height and width of an upright slice in mm, if they are known."""
    direction: NDArray[np.float64] | None
    """That axis as a unit vector in the patient, if it is known."""


class Sections(NamedTuple):
    stack: Stack
    signatures: NDArray[np.float32]
    thumbnails: NDArray[np.uint8]
    """As the feature of that name packs them."""


class VolumeFeatures(Features, Protocol):
    @property
    def axis(self) -> int:
        """The upright axis along which its own slices were taken."""

    @property
    def directions(self) -> NDArray[np.float64] | None:
        """Each upright axis as a unit vector in the patient, if they are known."""

    def sections(self, axis: int, most: int | None) -> Sections:
        """Evenly spread slices across an axis that are not blank."""


class VolumePool(Pool, Protocol):
    @property
    def stacks(self) -> Sequence[tuple[Stack, NDArray[np.intp]]]:
        """For each row, its slices and their rows in `slice_column`."""

    @property
    def permitted(self) -> NDArray[np.bool_]:
        """Which rows may be returned."""

    def slice_column(self, name: str) -> NDArray[Any]: ...

    def slice_arrays(self, name: str, slices: NDArray[np.intp]) -> NDArray[Any]:
        """Some rows of a column, without the cost of caching it all."""
