"""Search results, and why each one matched."""

import base64
import html
import os
from collections.abc import Iterable
from dataclasses import InitVar, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.methods.contract import Box, Comparison, Correspondence, Example, Mark
from cbir.search import grid
from cbir.search.query import Subject
from cbir.search.stored import Stored
from cbir.store.reading import Image, at_path
from cbir.store.store import Store

if TYPE_CHECKING:
    import pandas

_COVERED = 0.8
"""A hit covers the regions of which at least this share lies in its mask."""


@dataclass(frozen=True)
class Search:
    """What the hits of one search share."""

    store: Store
    method: Comparison
    subject: Subject
    """The first example, with which hits are explained."""


@dataclass(frozen=True)
class Part:
    """A part of the query and the part of a hit that it matched, each in its own file's pixels."""

    query_box: grid.PixelBox
    box: grid.PixelBox
    share: float
    """Its part of the hit's score."""
    query_region: str | None
    """The region's id. For a query outside the archive it is `query:` and the region's number."""
    region: str | None


@dataclass(frozen=True)
class Hit(Image):
    """An image that a search found."""

    score: float
    _place: Box | None = field(repr=False)
    search: InitVar[Search]

    def __post_init__(self, search: Search) -> None:
        # It holds a connection, so it is no field: `asdict` and pandas copy those.
        vars(self)["_search"] = search

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def box(self) -> grid.PixelBox | None:
        """Where the marked structure is, or None after a search with a whole image."""
        return self._place and grid.to_pixels(self._place, self)

    def mask(self) -> NDArray[np.bool_]:
        """The structure's pixels, on the grid of the file. After a search with a whole image, all of them."""
        left, top, right, bottom = self.box or (0, 0, self.width, self.height)
        inside = np.zeros((self.height, self.width), bool)
        inside[top:bottom, left:right] = True
        outlined = inside & self._stored.on_file_grid(self.working_mask)
        return outlined if outlined.any() else inside

    @cached_property
    def working_mask(self) -> NDArray[np.bool_]:
        """`mask` at the size of the stored regions, for drawing."""
        outline = self._search.method.outline
        if self._place is None or outline is None:
            return np.ones(self._stored.regions.shape, bool)
        return outline(self._search.subject.example, self._found)

    @cached_property
    def regions(self) -> list[str]:
        """The ids of the largest stored regions that the mask covers or, if it covers none, the one most like it."""
        regions, mask = self._stored.regions, self.working_mask
        common = regions.sums(mask)
        covered = common >= _COVERED * regions.area
        numbers = [n for n in np.flatnonzero(covered) if not (covered[:n] & (regions.end[:n] > n)).any()]
        numbers = numbers or [np.argmax(common / (regions.area + mask.sum() - common))]
        return [f"{self.id}:{n}" for n in sorted(numbers, key=lambda n: -regions.area[n])]

    def explain(self) -> list[Part]:
        """The parts that matched, the weightiest first. Their shares add up to the score."""
        subject = self._search.subject
        whole, mark = (0.0, 0.0, 1.0, 1.0), subject.example.mark
        pairs = self._search.method.explain(subject.example, self._found)
        pairs = pairs or [Correspondence(mark.box if mark else whole, self._place or whole, 1.0)]
        total, asker = sum(pair.weight for pair in pairs), getattr(subject.image, "id", "query")
        return [
            Part(
                grid.to_pixels(pair.query_box, subject.image),
                grid.to_pixels(pair.box, self),
                float(self.score * pair.weight / total),
                None if pair.query_region is None else f"{asker}:{pair.query_region}",
                None if pair.region is None else f"{self.id}:{pair.region}",
            )
            for pair in sorted(pairs, key=lambda pair: -pair.weight)
        ]

    def preview(self) -> bytes:
        """A JPEG of the image."""
        return self._stored.blob("preview")

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "score": self.score, "box": self.box} | super().to_dict()

    @cached_property
    def _search(self) -> Search:
        raise InputError("A hit that was pickled or copied keeps only its properties, score and box. Search again.")

    @cached_property
    def _stored(self) -> Stored:
        return Stored(self._search.store, self)

    @property
    def _found(self) -> Example:
        return Example(self._stored, self._place and Mark(self._place))


class Hits(list[Hit]):
    """Results, best first. A notebook shows them as pictures."""

    def __init__(self, hits: Iterable[Hit], search: Search) -> None:
        super().__init__(hits)
        self._search = search

    @property
    def subject(self) -> Subject:
        return self._search.subject

    @overload
    def __getitem__(self, index: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> "Hits": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Hit | Hits":
        found = super().__getitem__(index)
        return Hits(found, self._search) if isinstance(found, list) else found

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def to_dataframe(self) -> "pandas.DataFrame":
        """Needs pandas."""
        import pandas

        rows = [hit.to_dict() for hit in self]
        return pandas.DataFrame(rows, columns=None if rows else ["id", "score", "box", "path", "frame"])

    def save(self, file: str | os.PathLike[str], paths: bool = False) -> None:
        """Draw the query and the results. They are captioned with ids, since paths often hold names."""
        from cbir.search import figure

        target = os.path.realpath(file)
        if target == self.subject.path or at_path(self._search.store, target, 0):
            raise InputError(f"{file} is one of your images. Save the results under another name.")
        figure.save(figure.sheet(self, paths), file)

    def _repr_html_(self) -> str:
        from cbir.search import figure

        picture = base64.b64encode(figure.png(figure.sheet(self, paths=False))).decode()
        return f'<img src="data:image/png;base64,{picture}" alt="{html.escape(f"A query and {len(self)} results")}">'
