"""Choosing structures, and the pictures and volumes to outline, by users' conditions."""

from collections.abc import Sequence
from typing import Any

from cbir.store import schema
from cbir.store.anatomy.structures import EITHER, OURS, Kind
from cbir.store.querying import filters
from cbir.store.store import Store

_FIRST_IMAGE = """CALL (o) {
    MATCH (o)-[slice:SLICE*0..1]->(i:Image) RETURN i AS first ORDER BY slice[0].index LIMIT 1 }"""
_A_SLICE = "EXISTS { (:Volume)-[:SLICE]->(i) }"


def chosen(
    store: Store,
    names: Sequence[str] | None,
    owner: str | None,
    where: filters.Where | None,
    absent: bool,
    keys: Sequence[str],
) -> list[list[Any]]:
    """The id of each structure and its values of some keys, in the order in which their owners were added."""
    predicate, parameters = filters.clause(store, where)
    held = "-[:LACKS]->(s:Absence)" if absent else "-[:HAS]->(s:Structure)"
    start = "(o:Image|Volume {id: $owner})" if owner else "(o:Image|Volume)"
    passes = f"AND EXISTS {{ MATCH (o)-[:SLICE*0..1]->(i:Image) WHERE {predicate} }}" if where else ""
    query = f"""MATCH {start}{held} WHERE {OURS} {"" if names is None else "AND s.name IN $names"} {passes}
        WITH s ORDER BY o:Volume, o.serial, s.name RETURN collect([s.id] + [key IN $keys | s[key]])"""
    return store.connection.value(query, names=names, owner=owner, keys=list(keys), **parameters)


def described(store: Store, ids: Sequence[str]) -> dict[str, tuple[dict[str, Any], Kind, str, dict[str, Any]]]:
    """By id: a structure's properties, its owner's kind and id, and the properties of its picture or first slice."""
    query = f"""{EITHER.format("WHERE s.id IN $ids")} MATCH (o:Image|Volume)-[:HAS|LACKS]->(s)
        WITH o, collect(s {{.*, present: s:Structure}}) AS nodes {_FIRST_IMAGE}
        RETURN nodes, o:Volume, o.id, [key IN keys(first) WHERE NOT key IN $hidden | [key, first[key]]]"""
    rows = store.connection.rows(query, ids=list(ids), hidden=[*schema.BULKY, *schema.BOOKKEEPING])
    return {
        node["id"]: (node, "Volume" if volume else "Image", owner, dict(image))
        for nodes, volume, owner, image in rows
        for node in nodes
    }


def targets(store: Store, kind: Kind, where: filters.Where | None, slices: bool) -> list[str]:
    """The ids of the volumes or the pictures that pass, in the order of adding. Slices count only if `slices`."""
    predicate, parameters = filters.clause(store, where)
    if kind == "Volume":
        match = f"MATCH (o:Volume) WHERE EXISTS {{ MATCH (o)-[:SLICE]->(i:Image) WHERE {predicate} }}"
    else:
        match = f"MATCH (i:Image) WHERE {predicate} AND ({str(slices).lower()} OR NOT {_A_SLICE}) WITH i AS o"
    return store.connection.value(f"{match} WITH o ORDER BY o.serial RETURN collect(o.id)", **parameters)


def any_slice(store: Store, image_ids: Sequence[str]) -> bool:
    query = f"MATCH (i:Image) WHERE i.id IN $ids AND {_A_SLICE} RETURN true LIMIT 1"
    return bool(store.connection.value(query, ids=list(image_ids)))


def files(store: Store) -> dict[str, bool]:
    """For the path of each stored file, whether it is one slice of a series' volume."""
    query = """MATCH (i:Image) WHERE i.left_path IS NULL
        RETURN collect(DISTINCT [i.path, i.in_volume IS NOT NULL AND i.file_frames = 1])"""
    return dict(store.connection.value(query))


def place(store: Store, image_id: str) -> str | None:
    """Where a picture lies in the patient, as it is stored."""
    return store.connection.value("MATCH (i:Image {id: $id}) RETURN i.file_place", id=image_id)


def has_number(store: Store, series: str) -> bool:
    """Whether a series had a UID."""
    return bool(store.connection.value("MATCH (s:Series {id: $id}) RETURN s.number IS NOT NULL", id=series))


def with_aliases(store: Store, series: Sequence[str], aliases: Sequence[str]) -> dict[str, str]:
    """By image id, which of these aliases the images of some series have."""
    query = """MATCH (i:Image) WHERE i.series IN $series UNWIND i.aliases AS alias
        WITH i, alias WHERE alias IN $aliases RETURN i.id, alias"""
    return dict(map(tuple, store.connection.rows(query, series=list(series), aliases=list(aliases))))


def covers(store: Store, structure_id: str) -> dict[str, float]:
    query = "MATCH (:Structure {id: $id})-[c:COVERS]->(r:Region) RETURN r.id, c.share ORDER BY r.area DESC, r.id"
    return dict(map(tuple, store.connection.rows(query, id=structure_id)))
