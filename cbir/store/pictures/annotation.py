"""Changing what is known of stored images: their labels, and what a table adds to their files' own facts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from more_itertools import chunked

from cbir.errors import InputError
from cbir.store import graph
from cbir.store.connecting.connection import Connection
from cbir.store.people import patients
from cbir.store.people.pseudonyms import OWNERS

Change = Callable[[str, dict[str, Any]], Mapping[str, Any]]

BATCH = 2000
"""The most images that one transaction labels."""
MAX_LABEL_BYTES = 8000
"""`label` and `group` are indexed, and a key of Neo4j's indexes holds a little over this."""
MODEL = "model"
"""The `label_source` of a label that was suggested, and that no person gave."""
GIVEN_LABEL = f"CASE WHEN coalesce(i.label_source, '') <> '{MODEL}' THEN i.label END"


class Listed(NamedTuple):
    """What a join needs of a stored image, or of a file that is about to be added and so has no `id`."""

    path: str
    added_from: str
    id: str | None = None
    stamp: str | None = None
    left_path: bool | None = None
    header_patient: str | None = None


def listed(connection: Connection, paths: Collection[str] | None = None) -> list[Listed]:
    """Every image, or those that are now at these paths, in the order of adding."""
    match = "MATCH (i:Image) WHERE i.serial >= 0"
    if paths is not None:
        match = "UNWIND $paths AS path MATCH (i:Image {path: path}) WHERE i.left_path IS NULL"
    query = f"""{match} WITH i ORDER BY i.serial
        RETURN collect([i.path, coalesce(i.added_from, ''), i.id, i.file_stamp, i.left_path,
        CASE WHEN {patients.BY_HEADER} THEN i.patient END])"""
    return [Listed(*row) for row in connection.value(query, paths=list(paths or ()))]


def read(run: patients.Run, ids: Sequence[str], keys: Collection[str]) -> dict[str, dict[str, Any]]:
    """Some properties of those images, by id, that are still there."""
    query = "UNWIND $ids AS id MATCH (i:Image {id: id}) RETURN collect([id, [key IN $keys | i[key]]])"
    keys = list(keys)
    rows = run(query, ids=list(ids), keys=keys)[0][0]
    return {image_id: dict(zip(keys, values, strict=True)) for image_id, values in rows}


def numbers(connection: Connection, kinds: Sequence[str] = OWNERS) -> dict[str, str]:
    """For the pseudonym of each patient, study and series, the keyed hash of its id."""
    each = (f"COLLECT {{ MATCH (n:{kind.title()}) RETURN [n.id, n.number] }}" for kind in kinds)
    return dict(connection.value(f"RETURN {' + '.join(each)}"))


def set_properties(transaction: graph.Transaction, properties: Mapping[str, Mapping[str, Any]]) -> None:
    """Give each image, by id, its properties; None removes one. Regions' millimetres follow a new spacing."""
    rows = [[image_id, dict(values)] for image_id, values in properties.items() if values]
    if rows:
        transaction.run("UNWIND $rows AS row MATCH (i:Image {id: row[0]}) SET i += row[1]", rows=rows)
    if spaced := [image_id for image_id, values in rows if {"spacing_x", "spacing_y"} & set(values)]:
        query = """UNWIND $ids AS id MATCH (i:Image {id: id}), (r:Region {image: id})
            SET r.diameter_mm = 2 * sqrt(r.area * i.width * i.spacing_x * i.height * i.spacing_y / pi())"""
        transaction.run(query, ids=spaced)


def as_in_file(properties: Mapping[str, Any]) -> dict[str, Any]:
    """An image's properties, without the built-in ones that a table gave."""
    given = {"from_table", "table_patient", "group_is_arm", *(properties.get("from_table") or ())}
    return {key: value for key, value in properties.items() if key not in given}


def carry_over(transaction: graph.Transaction, old: Mapping[str, Any]) -> None:
    """Give an image that was made anew under its id what tables had given it, where its file still lacks that."""
    keys = old.get("from_table") or []
    if not (keys or old.get("table_patient") or old.get("group_is_arm")):
        return
    now = read(transaction.run, [old["id"]], keys)[old["id"]]
    kept = {key: old.get(key) for key in keys if now[key] in (None, old.get(key))}
    flags = {key: old.get(key) for key in ("table_patient", "group_is_arm")}
    set_properties(transaction, {old["id"]: kept | flags | {"from_table": list(kept) or None}})
    if "patient" in kept:
        patients.restore(transaction, old["id"], old["patient"], old.get("table_patient"))


def by_row(connection: Connection, rows: Sequence[int], values: Sequence[str], **parameters: Any) -> list[list[Any]]:
    """For each image that is still there, its row and then these expressions of the Image `i`."""
    query = f"UNWIND $rows AS row MATCH (i:Image {{serial: row}}) RETURN collect([row, {', '.join(values)}])"
    return connection.value(query, rows=list(rows), **parameters)


def images_of(connection: Connection, ids: Sequence[str]) -> dict[str, list[str]]:
    """For each id the image itself, or a volume's slices, or a patient's images. Raises InputError for any other."""
    query = """UNWIND $ids AS id RETURN id, COLLECT { MATCH (i:Image {id: id}) RETURN i.id }
        + COLLECT { MATCH (:Volume {id: id})-[:SLICE]->(i) RETURN i.id }
        + COLLECT { MATCH (i:Image {patient: id}) RETURN i.id }"""
    found = dict(map(tuple, connection.rows(query, ids=list(ids))))
    if unknown := [each for each in ids if not found[each]]:
        raise InputError(f"No image or volume in the archive has the id {unknown[0]!r}. Nothing was changed.")
    return found


def update(connection: Connection, ids: Sequence[str], keys: Collection[str], change: Change) -> None:
    """`change` is given each image's id and present values of `keys`, and returns the properties to set."""

    def work(transaction: graph.Transaction, batch: Sequence[str]) -> None:
        stored = read(transaction.run, batch, keys)
        new = {each: change(each, old).items() for each, old in stored.items()}
        set_properties(
            transaction,
            {each: {key: value for key, value in new[each] if stored[each][key] != value} for each in stored},
        )

    for batch in chunked(ids, BATCH):
        graph.write(connection, partial(work, batch=batch))


def dismissed(connection: Connection) -> dict[str, list[str]]:
    """By image id, the audit's findings that a user has dismissed."""
    return dict(connection.value("MATCH (i:Image) WHERE i.dismissed IS NOT NULL RETURN collect([i.id, i.dismissed])"))
