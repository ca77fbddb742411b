"""Structures in the graph: what is outlined on each picture or volume, and what is known not to be there.

The picture or volume is the *owner*. It HAS a Structure or LACKS an Absence, at most one of either for a name. Pixels
are kept in Outline nodes, one for each image that the structure crosses, so they outlast any change to a volume.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cbir.errors import ArchiveError
from cbir.store import graph
from cbir.store.connecting.connection import Connection

Kind = Literal["Image", "Volume"]
KINDS: tuple[Kind, ...] = ("Image", "Volume")
Planes = dict[tuple[str, int], bytes]
"""Packed pixels by image id. A file's blank slice has no image, so it goes by the nearest, and its offset."""
Source = Literal["drawn", "found", "accepted", "rejected"]
MEASURES = (
    *("area_mm2", "perimeter_mm", "volume_ml", "width_mm", "height_mm", "depth_mm", "mean"),
    *("pixels", "share", "brightness", "compactness", "elongation", "x", "y", "left", "top", "right", "bottom"),
)
_LABELS = {True: ("HAS", "Structure"), False: ("LACKS", "Absence")}
_STAMP = """CASE WHEN o:Volume THEN coalesce(o.stamp, '') ELSE reduce(
    text = '', part IN [o.spacing_x, o.spacing_y, o.turn, o.edition] | text + coalesce(toStringOrNull(part), '') + ' '
) END"""
"""Of the owner `o`: it changes with whatever the measures rest on."""
OURS = "s.checksum IS NOT NULL"
"""Users may have given nodes of their own these labels."""
EITHER = (
    "CALL () {{ MATCH (s:Structure) {0} RETURN s UNION ALL MATCH (s:Absence) {0} RETURN s }} "
    f"WITH s WHERE {OURS} WITH s"
)
_DELETE = "CALL (s) { MATCH (s)-[:DATA]->(d:Outline) DETACH DELETE d } DETACH DELETE s"


class Changed(ArchiveError):
    """Someone else wrote to an owner after it was read. Reading again will do."""

    def __init__(self) -> None:
        super().__init__("These outlines are being changed by another program. Try again.")


@dataclass(frozen=True)
class StructureEntry:
    """What the graph says of one name on one owner, its measures aside."""

    id: str
    name: str
    source: Source
    checksum: str
    """Of its pixels, and empty if it has none."""
    model_labelled: bool
    confidence: float | None = None
    learned_from: str | None = None
    """For what was found: a hash of the examples and of the outliner's version."""
    drawn_on: list[str] | None = None
    """For an outline that was carried through a volume: the ids of the slices on which it was drawn."""

    @property
    def present(self) -> bool:
        return bool(self.checksum) and self.source != "rejected"

    @property
    def version(self) -> str:
        return version(self.source, self.checksum)


def version(source: str, checksum: str) -> str:
    return f"{source}-{checksum}"


@dataclass(frozen=True)
class Held:
    """An owner's entries, by name, as they were read."""

    stamp: str
    entries: dict[str, StructureEntry]


@dataclass(frozen=True)
class Written:
    entry: StructureEntry
    planes: Planes | None = field(repr=False)
    """None leaves those that are stored."""
    measures: dict[str, Any] = field(default_factory=dict)
    covers: dict[str, float] | None = None
    """By region id, the share of that region which it covers. None leaves what is stored."""


@dataclass(frozen=True)
class Change:
    """New entries for one owner, and all that then holds among its structures."""

    kind: Kind
    owner: str
    before: Held
    written: list[Written]
    deleted: list[str]
    relations: list[tuple[str, str, str, float]] | None
    """Each is TOUCHES or INSIDE, two names, and a share. None leaves those that are stored."""


def _entry(properties: Mapping[str, Any]) -> StructureEntry:
    return StructureEntry(*map(properties.get, StructureEntry.__dataclass_fields__))  # type: ignore[arg-type]


def held(reader: Connection | graph.Transaction, kind: Kind, owners: Sequence[str]) -> dict[str, Held]:
    """By id, for those of the owners that exist."""
    query = f"""UNWIND $owners AS id MATCH (o:{kind} {{id: id}})
        RETURN id, {_STAMP},
            COLLECT {{ MATCH (o)-[:HAS|LACKS]->(s:Structure|Absence) WHERE {OURS} RETURN properties(s) }}"""
    rows = (reader.rows if isinstance(reader, Connection) else reader.run)(query, owners=list(owners))
    return {owner: Held(stamp, {node["name"]: _entry(node) for node in nodes}) for owner, stamp, nodes in rows}


def planes(connection: Connection, ids: Sequence[str]) -> dict[str, Planes]:
    """By structure id."""
    query = f"""{EITHER.format("WHERE s.id IN $ids")}
        RETURN s.id, COLLECT {{ MATCH (s)-[:DATA]->(d:Outline) RETURN [d.image, d.offset, d.mask] }}"""
    rows = connection.rows(query, ids=list(ids)) if ids else []
    return {each: {(image, offset): mask for image, offset, mask in found} for each, found in rows}


def owner_of(connection: Connection, structure: str) -> tuple[Kind, str, str] | None:
    """The kind and id of a structure's owner, and its name there."""
    query = f"{EITHER.format('WHERE s.id = $id')} MATCH (o)-[:HAS|LACKS]->(s) RETURN o:Volume, o.id, s.name"
    return next(((KINDS[volume], *rest) for volume, *rest in connection.rows(query, id=structure)), None)


def examples(connection: Connection) -> list[tuple[Kind, str, StructureEntry]]:
    """All that a person drew, accepted or declared absent, with each owner's kind and id; the latest first."""
    query = f"""{EITHER.format("WHERE s.source IN ['drawn', 'accepted']")} MATCH (o:Image|Volume)-[:HAS|LACKS]->(s)
        RETURN o:Volume, o.id, properties(s) ORDER BY s.revision DESC, o.path, o.frame, o.id, s.name"""
    return [(KINDS[volume], owner, _entry(node)) for volume, owner, node in connection.rows(query)]


def settled(connection: Connection, kind: Kind, keys: Mapping[str, str]) -> dict[str, list[str]]:
    """By owner, the names that a person has judged, or that were looked for with these very examples."""
    wanted = "WHERE s.name IN $names AND (s.source <> 'found' OR s.learned_from = $keys[s.name])"
    query = f"""{EITHER.format(wanted)} MATCH (o:{kind})-[:HAS|LACKS]->(s) RETURN o.id, collect(s.name)"""
    return dict(map(tuple, connection.rows(query, names=list(keys), keys=dict(keys))))


def measures(connection: Connection, kind: Kind, owner: str | None = None) -> dict[str, dict[str, dict[str, Any]]]:
    """By owner and by name, what a search compares of every structure, or of one owner's."""
    keys = ("area_mm2", "volume_ml", "share", "elongation", "compactness", "brightness", "upright_box")
    match = f"MATCH (o:{kind}{' {id: $owner}' if owner else ''})-[:HAS]->(s:Structure) WHERE {OURS}"
    rows = connection.rows(f"{match} RETURN o.id, collect([s.name, [key IN $keys | s[key]]])", owner=owner, keys=keys)
    return {each: {name: dict(zip(keys, values, strict=True)) for name, values in found} for each, found in rows}


def save(transaction: graph.Transaction, changes: Sequence[Change]) -> list[Change]:
    """Make the changes whose owners are still as they were read, and give the others back."""
    now = {
        kind: held(transaction, kind, owners)
        for kind in KINDS
        if (owners := [change.owner for change in changes if change.kind == kind])
    }
    refused = [change for change in changes if now[change.kind].get(change.owner) != change.before]
    passed_over = {change.owner for change in refused}
    for kind in now:
        if ours := [change for change in changes if change.kind == kind and change.owner not in passed_over]:
            _delete_replaced(transaction, kind, ours)
            for present in (True, False):
                _write(transaction, kind, present, ours)
            _relate(transaction, kind, [change for change in ours if change.relations is not None])
    return refused


def _delete_replaced(transaction: graph.Transaction, kind: Kind, changes: Sequence[Change]) -> None:
    """A Structure that stays one is kept, with whatever users have given it."""
    gone = [[change.owner, name] for change in changes for name in change.deleted] + [
        [change.owner, old.name]
        for change in changes
        for new in change.written
        if (old := change.before.entries.get(new.entry.name)) and old.present != new.entry.present
    ]
    if gone:
        match = f"MATCH (:{kind} {{id: row[0]}})-[:HAS|LACKS]->(s:Structure|Absence {{name: row[1]}})"
        transaction.run(f"UNWIND $rows AS row {match} {_DELETE}", rows=gone)


def _write(transaction: graph.Transaction, kind: Kind, present: bool, changes: Sequence[Change]) -> None:
    rows = [
        {
            "owner": change.owner,
            "node": vars(new.entry) | new.measures | {"stamp": change.before.stamp},
            "revision": transaction.state.revision if new.entry != change.before.entries.get(new.entry.name) else None,
            "planes": None if new.planes is None else [[*key, mask] for key, mask in new.planes.items()],
            "covers": None if new.covers is None else list(map(list, new.covers.items())),
        }
        for change in changes
        for new in change.written
        if new.entry.present == present
    ]
    relationship, label = _LABELS[present]
    query = f"""UNWIND $rows AS row MATCH (o:{kind} {{id: row.owner}})
        MERGE (o)-[:{relationship}]->(s:{label} {{name: row.node.name}})
        SET s += row.node, s.revision = coalesce(row.revision, s.revision)
        WITH s, row
        CALL (s, row) {{ MATCH (s)-[:DATA]->(d:Outline) WHERE row.planes IS NOT NULL DETACH DELETE d }}
        FOREACH (p IN row.planes | CREATE (s)-[:DATA]->(:Outline {{image: p[0], offset: p[1], mask: p[2]}}))"""
    links = """ WITH s, row
        CALL (s, row) { MATCH (s)-[old:COVERS]->(:Region) WHERE row.covers IS NOT NULL DELETE old }
        CALL (s, row) {
            UNWIND row.covers AS cover MATCH (r:Region {id: cover[0]}) CREATE (s)-[:COVERS {share: cover[1]}]->(r)
        }
        MERGE (c:Concept {name: s.name}) MERGE (s)-[:IS_A]->(c)"""
    if rows:
        transaction.run(query + links * present, rows=rows)


def _relate(transaction: graph.Transaction, kind: Kind, changes: Sequence[Change]) -> None:
    if owners := [change.owner for change in changes if len(change.before.entries) > 1]:
        transaction.run(
            f"""UNWIND $owners AS id MATCH (o:{kind} {{id: id}})-[:HAS]->(:Structure)-[old:TOUCHES|INSIDE]->(b)
            WHERE EXISTS {{ (o)-[:HAS]->(b) }} DELETE old""",
            owners=owners,
        )
    for relation in ("TOUCHES", "INSIDE"):
        if rows := [[each.owner, *rest] for each in changes for how, *rest in each.relations or () if how == relation]:
            transaction.run(
                f"""UNWIND $rows AS row MATCH (o:{kind} {{id: row[0]}})
                MATCH (o)-[:HAS]->(a:Structure {{name: row[1]}}) MATCH (o)-[:HAS]->(b:Structure {{name: row[2]}})
                CREATE (a)-[:{relation} {{share: row[3]}}]->(b)""",
                rows=rows,
            )


def outdated(connection: Connection) -> list[tuple[Kind, str]]:
    """The owners whose spacing or slices have changed since they were measured."""
    query = f"""{EITHER.format("")} MATCH (o:Image|Volume)-[:HAS|LACKS]->(s)
        WHERE NOT coalesce(s.stamp = {_STAMP}, false) AND (s:Structure OR o:Volume) RETURN DISTINCT o:Volume, o.id"""
    return [(KINDS[volume], owner) for volume, owner in connection.rows(query)]


def delete_on(transaction: graph.Transaction, image_ids: Sequence[str]) -> None:
    """Delete all that was outlined on images that are about to go. A volume's structures lose those slices."""
    ids = list(image_ids)
    transaction.run(
        f"UNWIND $ids AS id MATCH (:Image {{id: id}})-[:HAS|LACKS]->(s:Structure|Absence) {_DELETE}", ids=ids
    )
    transaction.run(
        """MATCH (d:Outline) WHERE d.image IN $ids AND d.offset IS NOT NULL
        OPTIONAL MATCH (s)-[:DATA]->(d) DETACH DELETE d
        WITH DISTINCT s WHERE s IS NOT NULL SET s.stamp = null
        WITH s WHERE NOT EXISTS { (s)-[:DATA]->(:Outline) } DETACH DELETE s""",
        ids=ids,
    )


_OWNERLESS = EITHER.format("WHERE NOT EXISTS { (:Image|Volume)-[:HAS|LACKS]->(s) }")
_HOMES = "MATCH (s)-[:DATA]->(d:Outline) MATCH (v:Volume)-[:SLICE]->(:Image {id: d.image})"


def sweep(transaction: graph.Transaction) -> None:
    """Clear what has lost its images. A person's outline whose volume has gone joins the one that has its slices now.

    While no volume has them, it waits.
    """
    transaction.run(
        """MATCH (d:Outline) WHERE d.offset IS NOT NULL
        AND NOT (EXISTS { (:Image {id: d.image}) } AND EXISTS { ()-[:DATA]->(d) }) DETACH DELETE d"""
    )
    transaction.run(
        """MATCH (v:Volume)-[link:HAS|LACKS]->(s:Structure|Absence)
        WHERE s.checksum IS NOT NULL AND NOT coalesce(s.stamp = v.stamp, false)
        AND NOT EXISTS { MATCH (s)-[:DATA]->(d) MATCH (:Image {id: d.image})<-[:SLICE]-(v) } DELETE link"""
    )
    transaction.run(f"{_OWNERLESS} WITH s WHERE s.source = 'found' OR NOT EXISTS {{ (s)-[:DATA]->() }} {_DELETE}")
    homes = f"""{_OWNERLESS} {_HOMES} WITH s, v, count(*) AS slices ORDER BY slices DESC, v.id
        RETURN s.id, s.name, s:Structure, head(collect(v.id))"""
    for stray, name, present, volume in transaction.run(homes):
        _rehome(transaction, present, stray=stray, name=name, volume=volume)


def _rehome(transaction: graph.Transaction, present: bool, **which: str) -> None:
    """If a person outlined that name on the volume's other slices, the two outlines become one."""
    there = "MATCH (:Volume {id: $volume})-[:HAS|LACKS]->(s:Structure|Absence {name: $name})"
    transaction.run(f"{there} WHERE s:Absence OR s.source = 'found' {_DELETE}", **which)
    stray = f"{EITHER.format('WHERE s.id = $stray')} WITH s WHERE NOT EXISTS {{ ()-[:HAS|LACKS]->(s) }}"
    moved = "CALL (s, kept) { MATCH (s:Structure)-[link:DATA]->(d) CREATE (kept)-[:DATA]->(d) DELETE link }"
    transaction.run(
        f"""{stray} MATCH (:Volume {{id: $volume}})-[:HAS]->(kept:Structure {{name: $name}})
        SET kept.stamp = null WITH s, kept {moved} {_DELETE}""",
        **which,
    )
    transaction.run(
        f"{stray} MATCH (v:Volume {{id: $volume}}) CREATE (v)-[:{_LABELS[present][0]}]->(s) SET s.stamp = null", **which
    )
