"""Reading images and their bytes from the graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.store import schema
from cbir.store.caching.cache import Stale
from cbir.store.querying import filters
from cbir.store.store import Store

Sieve = Callable[[list[int] | None], list[int]]
"""From some rows, or None for all, to those that pass a filter."""

_PAGE = 2000
_HIDDEN = {*schema.BULKY, *schema.BOOKKEEPING}


@dataclass(frozen=True)
class Image:
    """One frame of one file. Its other properties, such as `modality`, are attributes too."""

    id: str
    path: str
    frame: int
    width: int
    height: int
    label: str | None
    group: str | None
    properties: dict[str, Any] = field(repr=False, compare=False)
    """All that the graph says of it, its pattern and bookkeeping aside."""
    row: int = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        properties = vars(self).get("properties", {})
        if name in properties or name in schema.DESCRIPTIVE:
            return properties.get(name)
        raise AttributeError(f"an image has no {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """Give its fields and its other properties, as JSON or a table can hold them."""
        return {key: getattr(self, key) for key in _FIELDS} | self.properties


_FIELDS = ("id", "path", "frame", "width", "height", "label", "group")


def _images(store: Store, match: str, order: str = "", **parameters: Any) -> list[Image]:
    rows = store.connection.rows(f"{match} RETURN i.serial, properties(i) {order}", **parameters)
    described = ((row, {key: node[key] for key in node if key not in _HIDDEN}) for row, node in rows)
    return [Image(*map(properties.get, _FIELDS), properties, row) for row, properties in described]  # type: ignore[call-arg, arg-type]


def at_rows(store: Store, rows: Sequence[int]) -> list[Image]:
    found = {
        image.row: image for image in _images(store, "UNWIND $rows AS row MATCH (i:Image {serial: row})", rows=rows)
    }
    if len(found) < len(set(rows)):
        raise Stale
    return [found[row] for row in rows]


def with_id(store: Store, image_id: str) -> Image | None:
    return next(iter(_images(store, "MATCH (i:Image {id: $id})", id=image_id)), None)


def require(store: Store, image_id: str) -> Image:
    image = with_id(store, str(getattr(image_id, "id", image_id)))
    if image is None:
        raise InputError(f"No image in the archive has the id {image_id!r}.")
    return image


def at_path(store: Store, path: str, frame: int) -> Image | None:
    """The image that is there now, not one that has left the path."""
    match = "MATCH (i:Image {path: $path, frame: $frame}) WHERE i.left_path IS NULL"
    return next(iter(_images(store, match, path=path, frame=frame)), None)


def sieve(store: Store, where: filters.Where | None) -> Sieve:
    predicate, parameters = filters.clause(store, where)

    def passing(rows: list[int] | None) -> list[int]:
        match = (
            "MATCH (i:Image)"
            if rows is None
            else "UNWIND $rows AS row MATCH (i:Image {serial: row}) USING INDEX i:Image(serial)"
        )
        return store.connection.value(f"{match} WHERE {predicate} RETURN collect(i.serial)", rows=rows, **parameters)

    return passing


def rows_where(store: Store, where: filters.Where | None) -> list[int]:
    return sieve(store, where)(None)


def images(store: Store, where: filters.Where | None, offset: int = 0, limit: int | None = None) -> Iterator[Image]:
    """In the order of adding, fetched a page at a time."""
    rows = sorted(rows_where(store, where))[offset : None if limit is None else offset + limit]
    for start in range(0, len(rows), _PAGE):
        match = "UNWIND $rows AS row MATCH (i:Image {serial: row})"
        yield from _images(store, match, "ORDER BY i.serial", rows=rows[start : start + _PAGE])


def data(store: Store, name: str, rows: Sequence[int]) -> list[bytes]:
    """One property of the images' ImageData nodes."""
    query = f"UNWIND $rows AS row MATCH (:Image {{serial: row}})-[:DATA]->(d) RETURN collect(row), collect(d.{name})"
    serials, values = store.connection.rows(query, rows=rows)[0]
    if len(values) < len(rows):
        raise Stale
    found = dict(zip(serials, values, strict=True))
    return [found[row] for row in rows]


def values(store: Store, image: Image) -> NDArray[np.float32] | None:
    """An image in its file's own units, upright on the grid of its regions. None if an upgrade could not read it."""
    from cbir.voxels import unpack_values

    packed = store.connection.value("MATCH (:Image {id: $id})-[:DATA]->(d) RETURN d.values", id=image.id)
    return unpack_values(packed) if packed else None


def region_properties(store: Store, owner_id: str) -> list[dict[str, Any]]:
    """Those of each region of an image or a volume, in preorder."""
    from cbir.store.pictures import regions

    return regions.properties(store.connection, owner_id)


def value_counts(store: Store, key: str, where: filters.Where | None, limit: int) -> list[tuple[Any, int]]:
    """The commonest values of a property, each with its number of images. Each finding of a list counts."""
    value, needed = filters.expression(store, key, "key")
    predicate, parameters = filters.clause(store, where)
    query = f"""MATCH (i:Image) WHERE {predicate} UNWIND [] + {value} AS value WITH value WHERE value IS NOT NULL
        RETURN value, count(*) AS images ORDER BY images DESC, value LIMIT $limit"""
    return [(row[0], row[1]) for row in store.connection.rows(query, limit=limit, **needed, **parameters)]
