"""Search results, and why each one matched."""

from collections.abc import Sequence
from dataclasses import InitVar, asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.methods.contract import Box, Comparison, Correspondence, Example, Mark
from cbir.search import grid, marks, narrowing
from cbir.search.covering import covered
from cbir.search.query import ResolvedQuery
from cbir.search.regions import box_of, features_of
from cbir.search.stored import Stored
from cbir.store.pictures import reading
from cbir.store.pictures.reading import Image
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store

_OUTLINING_EXAMPLES = 5
"""So many examples have a vote on a hit's mask."""


@dataclass(frozen=True)
class Search:
    """What the hits of one search share."""

    store: Store
    method: Comparison
    like: Sequence[ResolvedQuery]
    unlike: Sequence[ResolvedQuery]

    @cached_property
    def related(self) -> set[int]:
        """The rows of the first example's patient."""
        return set(narrowing.related(self.store, self.store.cache.snapshot(), self.like[:1]))


class Found(NamedTuple):
    """One entry of a method's ranking."""

    score: float
    confidence: float
    box: Box | None
    region: int | None


@dataclass(frozen=True)
class Instance:
    """One place in a hit where the marked structure is.

    >>> hit = archive.search("knee.dcm", box=(100, 80, 200, 160))[0]
    >>> hit.instances[0].box == hit.box
    True
    """

    box: grid.PixelBox
    """In the file's own pixels."""
    score: float
    confidence: float
    region: str | None
    """The id of the stored region that it is, if regions were ranked."""


@dataclass(frozen=True)
class Part:
    """A part of the query and the part of a hit that it matched, each in its own file's pixels.

    >>> hit = archive.search("knee.dcm")[0]
    >>> round(sum(part.share for part in hit.explain()), 6) == round(hit.score, 6)
    True
    """

    query_box: grid.PixelBox
    box: grid.PixelBox
    share: float
    """Its part of the hit's score."""
    query_region: str | None
    """The region's id. For a query outside the archive it is the word `query`, a colon and its number."""
    region: str | None
    query_slice: int | None = None
    """Where two volumes' slices are paired: the index of each along the axis of its array that it lies across."""
    slice: int | None = None
    name: str | None = None
    """The structure that both parts are, in a search by structures."""
    reason: str | None = None
    """How they compare, in words."""
    masks: InitVar[tuple[NDArray[np.bool_] | None, ...]] = (None, None)

    def __post_init__(self, masks: tuple[NDArray[np.bool_] | None, ...]) -> None:
        vars(self)["_masks"] = masks  # No field, so that a part stays a row of a table.

    @property
    def working_query_mask(self) -> NDArray[np.bool_] | None:
        """Where the query's part lies on its upright preview, if a box cannot say that, for drawing."""
        return vars(self)["_masks"][0]

    @property
    def working_mask(self) -> NDArray[np.bool_] | None:
        """The same in the hit."""
        return vars(self)["_masks"][1]


@dataclass(frozen=True)
class Hit(Image):
    """An image or a volume that a search found. Its properties, such as `label` and `modality`, are attributes too.

    For a volume, `id` and `path` are the volume's, and the rest is that of the slice in the middle of the match.

    >>> hit = archive.search("knee.dcm", box=(100, 80, 200, 160))[0]
    >>> 0 <= hit.confidence <= 1, hit.mask().shape == (hit.height, hit.width)
    (True, True)
    """

    score: float
    """From 0 to 1. It depends on the two images alone, and compares within one method."""
    confidence: float
    """From 0 to 1: how far the score stands above chance. Below 0.5, it may well be chance."""
    box: grid.PixelBox | None
    """Where the marked structure is, or None after a search with no mark."""
    region: str | None
    """The id of the stored region that was found, if regions were ranked."""
    instances: list[Instance] = field(repr=False, compare=False)
    """Each place where the marked structure is, the best first."""
    volume: str | None
    """The id of the volume that it is, or of which it is a slice."""
    slices: range | None
    """After a search with a volume: the slices that matched, as indices along the slice axis of its array."""
    _found: Found = field(repr=False)
    search: InitVar[Search]
    features: InitVar[Any]

    def __post_init__(self, search: Search, features: Any) -> None:
        # They hold a connection, so they are no fields: `asdict` and pandas copy those.
        vars(self).update(_search=search, _features=features)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def same_patient(self) -> bool:
        """Whether it is of the first example's patient or case, or is a copy of that example."""
        rows = [self.row] if self.slices is None else self._features.volume.rows
        return not self._search.related.isdisjoint(rows)

    def mask(self) -> NDArray[np.bool_]:
        """The structure's pixels or voxels, on the grid of the file. With no mark, all of those that matched."""
        file = self._features.grid
        if self.box and self._outline is not None and (outlined := grid.to_file(self._outline, file)).any():
            return outlined
        whole = marks.WHOLE if self.slices is None else marks.WHOLE_VOLUME
        return grid.filled(grid.to_pixels(self._found.box or whole.box, file), file)

    @property
    def working_box(self) -> tuple[float, ...] | None:
        """`box` in fractions of the upright preview or voxels, for drawing."""
        return self._found.box if self.box else None

    @cached_property
    def working_mask(self) -> NDArray[np.bool_]:
        """`mask`, upright and at the size of the stored regions, for drawing."""
        if self.box and self._outline is not None and (outlined := self._outline > 0.5).any():
            return outlined
        shape, box = self._features.regions.shape, self._found.box
        return grid.upright_mask(box, shape) if box else np.ones(shape, bool)

    @cached_property
    def regions(self) -> list[str]:
        """The ids of the largest stored regions that the mask covers or, if it covers none, the one most like it."""
        if self.region:
            return [self.region]
        return [f"{self.id}:{number}" for number in covered(self._features.regions, self.working_mask)]

    def explain(self) -> list[Part]:
        """The parts that matched the first example, the weightiest first, or paired slices in the query's order.

        Their shares add up to the score.
        """
        query = self._search.like[0]
        whole = query.example.mark or (marks.WHOLE_VOLUME if query.volume else marks.WHOLE)
        pairs = self._search.method.explain(query.example, self._example)
        pairs = pairs or [Correspondence(whole.box, self._found.box or whole.box, 1.0)]
        total = sum(pair.weight for pair in pairs) or 1.0
        parts = [
            Part(
                grid.to_pixels(pair.query_box, query.grid),
                grid.to_pixels(pair.box, self._features.grid),
                float(self.score * pair.weight / total),
                None if pair.query_region is None else f"{query.id or 'query'}:{pair.query_region}",
                None if pair.region is None else f"{self.id}:{pair.region}",
                grid.slice_at(pair.query_box, query.grid),
                grid.slice_at(pair.box, self._features.grid),
                pair.name,
                pair.reason,
                (pair.query_mask, pair.mask),
            )
            for pair in pairs
        ]
        return sorted(parts, key=lambda part: (part.query_slice or 0, -part.share))

    def preview(self) -> bytes:
        """A JPEG of the image, upright as a viewer shows it."""
        if isinstance(self._features, Stored):
            return self._features.blob("preview")
        return reading.data(self._search.store, "preview", [self.row])[0]

    def to_dict(self) -> dict[str, Any]:
        """What was found, and the image's properties, in plain types."""
        found: dict[str, Any] = {"id": self.id, "score": self.score, "confidence": self.confidence, "box": self.box}
        further = {
            "region": self.region,
            "instances": [asdict(each) for each in self.instances],
            "volume": self.volume,
            "slices": self.slices and (self.slices.start, self.slices.stop),
        }
        found |= {key: value for key, value in further.items() if value}
        return found | super().to_dict() | found

    @cached_property
    def _search(self) -> Search:
        raise InputError("A hit that was pickled or copied keeps only its properties, score and box. Search again.")

    @cached_property
    def _features(self) -> Any:
        return self._search

    @property
    def _example(self) -> Example:
        box, number = self._found.box, self._found.region
        return Example(self._features, Mark(box, region=number) if self.box and box else None)

    @cached_property
    def _outline(self) -> NDArray[Any] | None:
        """On the working grid, and perhaps soft."""
        if self._found.region is not None:
            return self._features.regions.mask(self._found.region)
        if (outline := self._search.method.outline) is None:
            return None
        votes = [outline(each.example, self._example) for each in self._search.like[:_OUTLINING_EXAMPLES]]
        return votes[0] if len(votes) == 1 else np.array(votes, np.float32).sum(axis=0) / len(votes)


def hit_of(search: Search, owner: Image | Volume, entries: list[Found]) -> Hit:
    """`entries` are those of one image or volume, the best first."""
    features = features_of(search.store, owner)
    entries = [each if each.region is None else each._replace(box=box_of(features, each.region)) for each in entries]
    instances = [
        Instance(grid.to_pixels(box, features.grid), score, confidence, None if n is None else f"{owner.id}:{n}")
        for score, confidence, box, n in entries
        if box and search.like[0].example.mark
    ]
    best, slices = entries[0], None
    image: dict[str, Any]
    if isinstance(owner, Volume):
        span = grid.to_pixels(best.box or marks.WHOLE_VOLUME.box, owner.grid)[owner.grid.axis :: 3]
        slices, middle = range(*span), np.abs(np.subtract(owner.planes, sum(span) // 2)).argmin()
        (shown,) = reading.at_rows(search.store, [owner.rows[middle]])
        names = {"id": owner.id, "path": owner.path}
        image = vars(shown) | names | {"properties": shown.properties | names}
    else:
        image = vars(owner)
    return Hit(
        **image,
        score=best.score,
        confidence=best.confidence,
        box=instances[0].box if instances else None,
        region=instances[0].region if instances else None,
        instances=instances,
        volume=owner.id if isinstance(owner, Volume) else owner.properties.get("in_volume"),
        slices=slices,
        _found=best,
        search=search,
        features=features,
    )
