"""What every search method is given, and what it gives back.

A method sees stored images as rows. Each *column* is a small array of one shape for every image, and is at hand for
all rows at once. Each *blob* is bulkier, and is fetched from the graph for a shortlist only. Here a box is
`(left, top, right, bottom)` in fractions of the upright picture's width and height.

If the query is a volume, so are the rows. A box is then `(left, top, front, right, bottom, back)`, in fractions of the
upright voxels, whose axes are (z, y, x).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from hrag import Regions

Box = tuple[float, ...]
Measures = Mapping[str, Mapping[str, Any]]
"""The measures of each structure, by its name."""


class Features(Protocol):
    """One image, stored or not. Everything is computed or fetched on first use."""

    @property
    def grey(self) -> NDArray[np.uint8]:
        """The working picture. That of a stored image is made from its preview, so it is close but not exact."""

    @property
    def regions(self) -> "Regions": ...

    def column(self, name: str) -> NDArray[Any]: ...

    def blob(self, name: str) -> bytes: ...

    def measures(self) -> Measures:
        """Those of its structures. What is not stored has none."""


@dataclass(frozen=True)
class Mark:
    """The structure that a user pointed at."""

    box: Box
    mask: NDArray[np.bool_] | None = None
    """Its outline on the working grid, if it has one."""
    region: int | None = None
    """Its preorder number, if it is one of the image's regions."""


@dataclass(frozen=True)
class Example:
    features: Features
    mark: Mark | None = None


class Pool(Protocol):
    """The stored images that one search may return."""

    @property
    def regions(self) -> Mapping[int, NDArray[np.intp]] | None:
        """If the user chose regions, their numbers in each permitted row. Each result must then be one of them."""

    def column(self, name: str) -> NDArray[Any]:
        """A read-only array with one entry for each row. Rows that hold no image are zero."""

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]: ...

    def measures(self) -> Mapping[int, Measures]:
        """For each row that has structures."""

    def shortlist(
        self, scores: NDArray[np.floating], count: int, rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.intp]:
        """The `count` permitted rows that score highest, best first; more if the user asked for more results.

        The scores are those of `rows`, or else of every row.
        """


@dataclass(frozen=True)
class Ranking:
    """Rows in any order, with scores in 0..1 and, for a marked query, where the structure is in each.

    A row comes once for each instance of the structure in it. The best is the hit, and the hit lists them all.
    """

    rows: NDArray[np.intp]
    scores: NDArray[np.floating]
    boxes: NDArray[np.floating] | None = None
    regions: NDArray[np.intp] | None = None
    """The number of the stored region that each result is, if results are regions."""
    confidences: NDArray[np.floating] | None = None
    """In 0..1. Without them, the engine works them out from the comparison's `chance`."""


@dataclass(frozen=True)
class Correspondence:
    """A part of the query and the part of a result that it matched."""

    query_box: Box
    box: Box
    weight: float
    """Positive, on any scale: the shares that users see are these, scaled to add up to the score."""
    query_region: int | None = None
    region: int | None = None
    name: str | None = None
    """What the two parts are, if that is known."""
    reason: str | None = None
    """How they compare, in words."""
    query_mask: NDArray[np.bool_] | None = field(default=None, repr=False, compare=False)
    mask: NDArray[np.bool_] | None = field(default=None, repr=False, compare=False)
    """On the working grids, for parts that are neither boxes nor regions."""


@dataclass(frozen=True)
class Chance:
    """The scores that a method gives to results that have nothing to do with the query."""

    level: float = 0.5
    """A result with this score is as likely to be right as to be chance."""
    spread: float = 0.1
    """So much more multiplies the odds by e."""


@dataclass(frozen=True)
class Comparison:
    """A method, ready for one archive's images."""

    rank: Callable[[Sequence[Example], Sequence[Example], Pool], Ranking]
    explain: Callable[[Example, Example], list[Correspondence]]
    outline: Callable[[Example, Example], NDArray[Any]] | None = None
    """The structure that a marked query found, on the working grid of the result. Floats are cut at a half."""
    identical_first: bool = False
    """Whether a picture with the query's very pixels scores 1."""
    chance: Chance = Chance()


def combine(like: Sequence[NDArray[np.floating]], unlike: Sequence[NDArray[np.floating]]) -> NDArray[np.floating]:
    """One score from those of several examples: their mean, less the lead that any counter-example has over it."""
    score = like[0] if len(like) == 1 else np.mean(like, axis=0)
    if unlike:
        score = np.maximum(score - np.maximum(np.max(unlike, axis=0) - score, 0), 0)
    return score
