"""The images, volumes or regions that a user's Cypher query returns, to which a search is then kept."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from neo4j.graph import Node

from cbir import ids
from cbir.errors import CypherError, InputError
from cbir.store.querying.queries import Stream
from cbir.store.store import Store

_ID = re.compile(ids.IMAGE_OR_REGION)
_KINDS = {"Image", "Volume", "Region"}
_REMEDY = "It must return images, volumes or regions, or their ids, as in MATCH (i:Image) RETURN i."
_IDS_ONLY = """CALL () {{
{query}
}} RETURN collect(DISTINCT CASE WHEN {column}:Image|Volume|Region THEN {column}.id ELSE {column} END) AS found"""
_OWNERS = """RETURN COLLECT { UNWIND $ids AS id MATCH (i:Image {id: id}) RETURN [id, i.serial] },
    COLLECT {
        UNWIND $ids AS id MATCH (v:Volume {id: id})
        RETURN [id, COLLECT { MATCH (v)-[:SLICE]->(i:Image) RETURN i.serial }]
    }"""


@dataclass(frozen=True)
class Chosen:
    """Either whole images and volumes, or regions."""

    rows: list[int]
    """The images, and the slices of the volumes, that were returned or whose regions were."""
    picture_regions: dict[int, list[int]]
    """By row, the numbers of the regions that were returned."""
    volume_regions: dict[str, list[int]]
    """The same by volume id."""

    @property
    def of_regions(self) -> bool:
        return bool(self.picture_regions or self.volume_regions)


def chosen(store: Store, query: str) -> Chosen:
    """Run a query, which may only read."""
    if not isinstance(query, str) or not query.strip():
        raise InputError(f"within= takes a Cypher query. {_REMEDY}")
    numbers: dict[str, list[int]] = defaultdict(list)
    for name in _returned(store, query.strip().rstrip(";")):
        owner, _, number = name.partition(":")
        numbers[owner] += [int(number)] if number else []
    images, volumes = rows_of(store, list(numbers))
    if numbers and not images and not volumes:
        raise InputError(f"The within= query returns ids that no image or volume has. {_REMEDY}")
    return Chosen(
        [*images.values(), *(row for rows in volumes.values() for row in rows)],
        {row: sorted(numbers[owner]) for owner, row in images.items() if numbers[owner]},
        {owner: sorted(numbers[owner]) for owner in volumes if numbers[owner]},
    )


def rows_of(store: Store, names: list[str]) -> tuple[dict[str, int], dict[str, list[int]]]:
    """By id, the row of each of these that is an image, and the rows of each that is a volume."""
    images, volumes = store.connection.rows(_OWNERS, ids=names)[0]
    return dict(images), dict(volumes)


def _returned(store: Store, query: str) -> set[str]:
    """The ids in the one column that holds regions or, if none does, in the one that holds images or volumes."""
    columns: dict[str, set[str]] = defaultdict(set)
    anything = False
    for row in _rows(store, query):
        for column, value in row.items():
            anything |= value not in (None, [])
            columns[column].update(_ids(value))
    filled = {column: names for column, names in columns.items() if names}
    filled = {column: names for column, names in filled.items() if any(":" in name for name in names)} or filled
    if len(filled) > 1:
        raise InputError(f"The within= query returns {' and '.join(filled)}. Return only the one that is to be ranked.")
    if anything and not filled:
        raise InputError(f"The within= query returns nothing that can be ranked. {_REMEDY}")
    names = set().union(*filled.values())
    if len({":" in name for name in names}) > 1:
        raise InputError("The within= query returns both regions and whole images or volumes. Return one kind.")
    return names


def _rows(store: Store, query: str) -> list[dict[str, Any]]:
    """Decoding whole nodes is slow, so a single column of them is fetched as ids. Any other answer comes as it is."""
    with contextlib.suppress(CypherError, InputError):
        with contextlib.closing(Stream(store.connection, f"EXPLAIN {query}", None, False, None)) as plan:
            columns = plan.columns
        if len(columns) == 1 and columns[0].isidentifier():
            return list(Stream(store.connection, _IDS_ONLY.format(query=query, column=columns[0]), None, False, None))
    return list(Stream(store.connection, query, None, False, None))


def _ids(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _ids(item)
    elif isinstance(value, Node) and value.labels & _KINDS:
        yield from _ids(value.get("id"))
    elif isinstance(value, str) and _ID.fullmatch(value):
        yield value
