"""What users search with: a file, a folder, an array or something stored, and perhaps a mark on it."""

import operator
import os
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from cbir import ids, images
from cbir.analysis import Extraction
from cbir.errors import InputError
from cbir.methods.contract import Example
from cbir.search import marks as marking
from cbir.search import sources
from cbir.search.regions import Region, features_of
from cbir.search.stored import Stored
from cbir.settings import Settings
from cbir.store.pictures import reading
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store

if TYPE_CHECKING:
    from cbir.methods.declarations import QueryKind
    from cbir.search.grid import FileGrid
    from cbir.search.volumes import Sliced

_ID = re.compile(ids.IMAGE_OR_REGION)


@dataclass(frozen=True, eq=False)
class Query:
    """One example with its own frame and mark, for a search with several.

    Args:
        source: a path, an array, a binary file, an id, or an image, volume, region or hit that the archive gave.
        frame: one frame of a file or slice of a volume, from 0.
        box: `(left, top, right, bottom)` in the file's pixels.
        point: `(x, y)` in the file's pixels.
        mask: an array or a picture file, not zero on the structure.
        region: a stored region or its id.

    >>> examples = [cbir.Query("knee.dcm", box=(100, 80, 200, 160)), cbir.Query("cine.dcm", 3, point=(90, 100))]
    >>> len(archive.search(examples, k=3))
    3
    """

    source: Any
    frame: int | None = None
    box: ArrayLike | None = None
    point: ArrayLike | None = None
    mask: ArrayLike | str | os.PathLike[str] | None = field(default=None, repr=False)
    region: str | int | Region | None = None

    @property
    def marks(self) -> dict[str, Any]:
        given = {"box": self.box, "point": self.point, "mask": self.mask, "region": self.region}
        return {kind: value for kind, value in given.items() if value is not None}


@dataclass(frozen=True)
class ResolvedQuery:
    """A query, read."""

    query: Query
    source: "sources.Source"
    example: Example
    path: str | None

    @property
    def id(self) -> str | None:
        """That of the stored image or volume that it is."""
        return getattr(self.source, "id", None)

    @property
    def volume(self) -> "Sliced | None":
        features: Any = self.example.features
        return None if isinstance(self.source, reading.Image | images.Picture) else features

    @property
    def grid(self) -> "FileGrid":
        return self.source if isinstance(self.source, reading.Image | images.Picture) else self.source.grid

    @property
    def kind(self) -> "QueryKind":
        if self.volume:
            return "volume mark" if self.example.mark else "volume"
        return "mark" if self.example.mark else "image"


def examples(given: Any, **first: Any) -> list[Query]:
    """One example or several, as queries. `first` is the frame and mark of the first."""
    pixels = isinstance(given, list) and given and isinstance(given[0], list)
    listed = given if isinstance(given, list | tuple) and not pixels else [given]
    queries = [each if isinstance(each, Query) else Query(each) for each in listed]
    if queries:
        queries[0] = replace(queries[0], **{key: value for key, value in first.items() if value is not None})
    return queries


def resolve(store: Store, settings: Settings, query: Query, flat: bool = False) -> ResolvedQuery:
    """`flat` says that the method takes only pictures."""
    given, marks = _unwrapped(query)
    frame, path = _frame(query), None
    source: sources.Source
    if isinstance(given, str) and (named := _ID.fullmatch(given)) and not os.path.exists(given):  # noqa: PTH110
        source = sources.with_id(store, named[1], None if named[2] else frame)
        if named[2]:
            marks = marks | {"region": given}
    elif isinstance(given, str | os.PathLike):
        path = sources.real_path(given)
        source = sources.at_path(store, settings, path, frame)
    else:
        source = sources.in_memory(given, settings, frame)
    flat = flat or any(marking.is_flat(*mark) for mark in marks.items())
    if flat and not isinstance(source, reading.Image | images.Picture) and not source.grid.oriented:
        return resolve(store, settings, replace(query, frame=0))  # Frames with no place may as well be a film.
    if isinstance(region := marks.get("region"), str | Region):
        source, marks["region"] = _stored_region(store, region if isinstance(region, str) else region.id, source)
    features = _features(store, settings, source)
    resolved = ResolvedQuery(query, source, Example(features), getattr(source, "path", path))
    return replace(resolved, example=Example(features, marking.mark_of(features, resolved.grid, marks)))


def in_volume(store: Store, settings: Settings, marked: ResolvedQuery) -> ResolvedQuery | None:
    """A mark on a slice as the 3-D region that it means, or None if the picture is no slice of a volume."""
    source, query = marked.source, marked.query
    if isinstance(source, reading.Image) and (owner := source.properties.get("in_volume")):
        whole = resolve(store, settings, Query(owner))
        assert isinstance(whole.source, Volume) and whole.volume
        places = [place for place, row in enumerate(whole.source.rows) if row == source.row]
    elif isinstance(source, images.Picture) and source.place:
        whole = resolve(store, settings, Query(query.source))
        places = [n for n, each in enumerate(getattr(whole.source, "slices", ())) if each.lies_at(source.place)]
    else:
        return None
    if not whole.volume or not places:
        return None
    mark = marking.through(whole.volume, places[0], marked.example, source, query.point)
    return replace(whole, example=Example(whole.volume, mark))


def _unwrapped(query: Query) -> tuple[Any, dict[str, Any]]:
    """The source, with anything that the archive gave as its id, and the marks."""
    source, marks = query.source, query.marks
    if source is None and query.region is not None:
        source = marks.pop("region")
    if source is None:
        raise InputError("Give a path, an array or an image's id to search with.")
    if isinstance(source, reading.Image) and not marks:  # A hit of a search by mark stands for what it found.
        if region := vars(source).get("region"):
            return region, marks
        marks = {"box": box} if (box := vars(source).get("box")) else marks
    return (source.id if isinstance(source, Region | reading.Image | Volume) else source), marks


def _frame(query: Query) -> int | None:
    try:
        return None if query.frame is None else operator.index(query.frame)
    except TypeError:
        raise InputError(f"frame must be a whole number, not {query.frame!r}") from None


def _features(store: Store, settings: Settings, source: "sources.Source") -> Any:
    if isinstance(source, reading.Image | Volume):
        return features_of(store, source)
    if not isinstance(source, images.Picture):
        return source
    if source.place and source.scale is None:  # A slice alone lacks the grey scale of its series, which a copy has.
        snapshot = store.cache.snapshot()
        for twin in reading.at_rows(store, sources.twins(snapshot, [source.digest])[:1].tolist()):
            if images.Turn.parse(twin.properties.get("turn")) == source.turn:
                return Stored(store, twin)
    return Extraction(source, settings)


def _stored_region(store: Store, name: str, source: "sources.Source") -> tuple["reading.Image | Volume", int]:
    """A region's owner and number. Numbers hold for the stored regions alone, so the owner takes the query's place."""
    named = _ID.fullmatch(name)
    if not named or not named[2]:
        raise InputError(f"{name!r} is not a region's id. One looks like 3f2a9c0d5e7b1a44:17.")
    owner = sources.with_id(store, named[1], None)
    if isinstance(owner, Volume):
        fits = owner.id in (getattr(source, "id", None), getattr(source, "properties", {}).get("in_volume"))
    elif isinstance(source, Volume):
        fits = owner.row in source.rows
    else:
        fits = owner.digest == getattr(source, "digest", None)
    if not fits:
        raise InputError(f"The region {name} belongs to another image than the query.")
    return owner, int(named[2])
