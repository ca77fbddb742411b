"""What users search with: a file, an array or a stored image, and perhaps a mark on it."""

import io
import operator
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np

from cbir import ids, images
from cbir.analysis import Extraction
from cbir.errors import InputError
from cbir.methods.contract import Example
from cbir.search.marks import mark_of
from cbir.search.stored import Region, Stored
from cbir.settings import Settings
from cbir.store import reading
from cbir.store.store import Store

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_ID = re.compile(ids.IMAGE_OR_REGION)


@dataclass(frozen=True, eq=False)
class Query:
    """One example with its own frame and mark, for a search with several."""

    source: Any
    """A path, an array, a binary file, an image's id, or an image, region or hit that the archive gave."""
    frame: int | None = None
    box: "ArrayLike | None" = None
    point: "ArrayLike | None" = None
    mask: "ArrayLike | str | os.PathLike[str] | None" = field(default=None, repr=False)
    region: str | int | Region | None = None

    @property
    def marks(self) -> dict[str, Any]:
        given = {"box": self.box, "point": self.point, "mask": self.mask, "region": self.region}
        return {kind: value for kind, value in given.items() if value is not None}


@dataclass(frozen=True)
class Subject:
    """A query, read."""

    example: Example
    image: "reading.Image | images.Picture"
    path: str | None

    @property
    def frame(self) -> int:
        return self.image.frame


def examples(given: Any, **first: Any) -> list[Query]:
    """One example or several, as queries. `first` is the frame and mark of the first."""
    pixels = isinstance(given, list) and given and isinstance(given[0], list)
    listed = given if isinstance(given, list | tuple) and not pixels else [given]
    queries = [each if isinstance(each, Query) else Query(each) for each in listed]
    if queries:
        queries[0] = replace(queries[0], **{key: value for key, value in first.items() if value is not None})
    return queries


def resolve(store: Store, settings: Settings, query: Query) -> Subject:
    source, marks = query.source, query.marks
    if source is None and query.region is not None:
        source = marks.pop("region")
    if isinstance(source, Region):
        source = source.id
    elif isinstance(source, reading.Image):
        if not marks and getattr(source, "box", None):  # A hit of a search by mark stands for what it found.
            marks = {"box": source.box}
        source = source.id
    path = None
    image: reading.Image | images.Picture
    if isinstance(source, str) and (named := _ID.fullmatch(source)) and not Path(source).exists():
        image = reading.require(store, named[1])
        if query.frame not in (None, image.frame):
            raise InputError(f"An id names one frame, and {image.id} is frame {image.frame}. Leave out frame=.")
        if named[2]:
            marks = marks | {"region": source}
    elif isinstance(source, str | os.PathLike):
        path = os.path.realpath(Path(source).expanduser())
        image = _read_path(store, settings, path, _frame(query))
    elif isinstance(source, io.IOBase):
        image = images.read_frame(cast("BinaryIO", source), settings, _frame(query))
    elif source is None:
        raise InputError("Give a path, an array or an image's id to search with.")
    else:
        image = _from_memory(source)
    if isinstance(image, reading.Image):
        features: Stored | Extraction = Stored(store, image)
        path = image.path
    else:
        features = Extraction(image, settings)
    if isinstance(marks.get("region"), str | Region):
        marks["region"] = _region_number(store, marks["region"], image)
    return Subject(Example(features, mark_of(features, image, marks)), image, path)


def _frame(query: Query) -> int:
    try:
        return operator.index(query.frame or 0)
    except TypeError:
        raise InputError(f"frame must be a whole number, not {query.frame!r}") from None


def _read_path(store: Store, settings: Settings, path: str, frame: int) -> "reading.Image | images.Picture":
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Search with one file of it.")
    if Path(path).exists():
        return images.read_frame(path, settings, frame)
    if offline := reading.at_path(store, path, frame):
        return offline
    raise InputError(f"There is no file {path}, and no image in the archive has that path or id.")


def _from_memory(source: Any) -> "images.Picture":
    from PIL import Image

    if isinstance(source, Image.Image) and source.mode in ("P", "PA", "CMYK", "YCbCr"):
        source = source.convert("RGBA")
    return images.from_array(np.asarray(source) if isinstance(source, Image.Image) else source)


def _region_number(store: Store, region: str | Region, image: "reading.Image | images.Picture") -> int:
    named = _ID.fullmatch(region if isinstance(region, str) else region.id)
    if not named or not named[2]:
        raise InputError(f"{region!r} is not a region's id. One looks like 3f2a9c0d5e7b1a44:17.")
    if reading.require(store, named[1]).digest != image.digest:
        raise InputError(f"The region {named[0]} belongs to another image than the query.")
    return int(named[2])
