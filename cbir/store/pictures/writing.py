"""Storing analysed images. Each is stored whole or not at all, and none is ever deleted here."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from more_itertools import map_reduce

from cbir.analysis import Analysis
from cbir.errors import ArchiveError
from cbir.settings import Settings
from cbir.store import arrays, graph, schema
from cbir.store.connecting.connection import Connection
from cbir.store.people import patients
from cbir.store.people.pseudonyms import OWNERS, Lineage
from cbir.store.pictures import annotation, regions
from cbir.store.pictures.files import RECUT, Replaced, Source
from cbir.store.removing import deletion

Then = Callable[[graph.Transaction, list[str]], object]
"""What else is to be written with some images, given their ids."""

_NOT_FROM_THE_FILE = {
    "id",
    "serial",
    "edition",
    "unsorted",
    "in_volume",
    "from_table",
    "table_patient",
    "group_is_arm",
    "dismissed",
}
_FROM_THE_FILE = schema.BUILT_IN - _NOT_FROM_THE_FILE
_OF_THE_BYTES = {"added_from", "file_stamp", "file_checksum", "file_frames", "aliases", "left_path"}
_AT_PATH = """
UNWIND range(0, size($paths) - 1) AS n MATCH (i:Image {path: $paths[n]}) WHERE i.frame = $frames[n]
RETURN n, properties(i) ORDER BY i.left_path IS NOT NULL, i.serial DESC"""
_CREATE = """
MATCH (class:PatternClass {name: 'images'}) UNWIND $rows AS row
CREATE (i:Image)-[:DATA]->(d:ImageData), (i)-[:IN_CLASS]->(class) SET i = row[0], d = row[1]"""


@dataclass(frozen=True)
class ImageEntry:
    source: Source
    frames: int
    analysis: Analysis
    lineage: Lineage
    kept_regions: bool = False
    """Whether this is a stored image, analysed with the regions that it has."""
    recut: bool = False
    """Whether the file was once cut into other frames, whose labels it takes over."""
    wanted: bool = True
    """If not, it may bring a stored image up to date, but makes no new one."""


@dataclass
class Outcome:
    added: int = 0
    unchanged: int = 0
    refreshed: int = 0
    replaced: list[Replaced] = field(default_factory=list)
    put_off: dict[int, tuple[bytes, str | None]] = field(default_factory=dict)
    """The entries, by position, that must be analysed again with the regions that they have, on which users may have
    built. With each are those regions, and the turn under which they were found."""


def store(
    connection: Connection, entries: Sequence[ImageEntry], settings: Settings, then: Then | None = None
) -> Outcome:
    """Store images in one transaction, passing over those that are there already."""
    ours: set[str] = set()

    def work(transaction: graph.Transaction) -> Outcome:
        if transaction.state.settings != settings:
            raise ArchiveError("The archive's deep model was changed during adding. Add the same files again.")
        writer = _Writer(transaction, ours)
        places = {
            "paths": [e.source.path for e in entries],
            "frames": [e.analysis.properties["frame"] for e in entries],
        }
        there = map_reduce(transaction.run(_AT_PATH, **places), lambda row: row[0], lambda row: row[1])
        lineages = patients.settle(transaction.run, [entry.lineage for entry in entries])
        for n, (entry, lineage) in enumerate(zip(entries, lineages, strict=True)):
            writer.place(n, entry, lineage, there.get(n, []))
        return writer.finish(then)

    return graph.write(connection, work)


class _Writer:
    """One attempt at a transaction. After a commit whose answer was lost, the next finds the images of `ours`."""

    def __init__(self, transaction: graph.Transaction, ours: set[str]) -> None:
        self._transaction, self._ours, self._outcome = transaction, ours, Outcome()
        self._new: list[tuple[dict[str, Any], Analysis]] = []
        self._lineages: dict[str, Lineage] = {}
        self._heirs: list[dict[str, Any]] = []
        self._corrected: list[dict[str, Any]] = []

    def place(self, n: int, entry: ImageEntry, lineage: Lineage, there: list[dict[str, Any]]) -> None:
        """`there` are the images that have this frame's path, the present one first."""
        new = entry.analysis.properties | entry.source.properties() | {key: getattr(lineage, key) for key in OWNERS}
        new |= {"aliases": lineage.aliases or None, "file_frames": entry.frames}
        old = next((each for each in there if each["file_checksum"] == entry.source.checksum), None)
        if old and not old.get("provisional"):
            self._outcome.added += old["id"] in self._ours
            self._outcome.unchanged += old["id"] not in self._ours
            return
        if old := old or next((each for each in there if _same_picture(annotation.as_in_file(each), new)), None):
            if not self._correct(n, entry, lineage, old, new):
                return
        elif entry.wanted and not entry.kept_regions:
            self._create(entry, lineage, new)
        for other in there:
            if other is not old and not other.get("left_path") and other["file_checksum"] != entry.source.checksum:
                self._outcome.replaced.append(Replaced(other["id"], other["path"], other["frame"]))

    def _create(self, entry: ImageEntry, lineage: Lineage, new: dict[str, Any]) -> None:
        serial = self._transaction.state.serials + len(self._new)
        name = hashlib.sha256(f"{new['digest']} {serial}".encode()).hexdigest()[:16]
        if entry.recut:
            agreed = _agreed(self._transaction, entry.source)
            new = {key: value for key, value in agreed.items() if key not in schema.BUILT_IN} | new
            self._heirs.append(agreed | {"id": name})
        self._new.append((new | {"id": name, "serial": serial} | self._unsorted(new), entry.analysis))
        self._lineages[name] = lineage
        self._ours.add(name)
        self._outcome.added += 1

    def _correct(self, n: int, entry: ImageEntry, lineage: Lineage, old: dict[str, Any], new: dict[str, Any]) -> bool:
        """Bring an image up to date in its own nodes, unless that must be put off."""
        run, image_id, analysis = self._transaction.run, old["id"], entry.analysis
        query = """MATCH (i:Image {id: $id})-[:DATA]->(d) RETURN d.preview, d.regions, EXISTS { (i)-[:ROOT]->() },
            EXISTS { (s:Series {id: i.series}) WHERE s.number IS NULL }"""
        preview, packed, has_nodes, made_up = run(query, id=image_id)[0]
        was = annotation.as_in_file(old)
        changes = {key for key in _FROM_THE_FILE if was.get(key) != new.get(key)} - _OF_THE_BYTES
        if made_up and "series" not in lineage.numbers and entry.frames == 1:  # Its folder gave it that series.
            changes.discard("series")
        if not changes and preview == analysis.blobs["preview"]:  # Saved again, as it was.
            run("MATCH (i:Image {id: $id}) SET i += $new", id=image_id, new={key: new[key] for key in _OF_THE_BYTES})
            self._outcome.unchanged += 1
            return True
        if has_nodes and not entry.kept_regions:
            self._outcome.put_off[n] = packed, old.get("turn")
            return False
        properties = dict.fromkeys(_FROM_THE_FILE) | new | self._unsorted(old) | self._unsorted(new)
        run(
            """MATCH (i:Image {id: $id})-[:DATA]->(d) SET i += $image, d += $data[0], i.from_table = null
            WITH i CALL (i) { MATCH (:Patient|Study|Series)-[old:IMAGE]->(i) DELETE old }""",
            id=image_id,
            image=properties,
            data=regions.Unprinted([self._data(analysis)]),
        )
        if analysis.nodes and has_nodes:
            regions.update(self._transaction, image_id, analysis.nodes)
        self._lineages[image_id] = lineage
        self._corrected.append(old)
        self._outcome.added += old["file_checksum"] != entry.source.checksum
        self._outcome.refreshed += old["file_checksum"] == entry.source.checksum
        return True

    def finish(self, then: Then | None) -> Outcome:
        transaction = self._transaction
        if self._new:
            transaction.run(_CREATE, rows=regions.Unprinted([node, self._data(each)] for node, each in self._new))
            transaction.run("MATCH (a:Archive) SET a.serials = a.serials + $count", count=len(self._new))
        for node, analysis in self._new:
            if analysis.nodes:
                regions.create(transaction, "Image", node["id"], analysis.nodes)
        if self._outcome.replaced:
            transaction.run(
                """UNWIND $ids AS id MATCH (i:Image {id: id})
                SET i.left_path = true, i.unsorted = CASE WHEN i.file_place IS NOT NULL THEN $revision END""",
                ids=[each.id for each in self._outcome.replaced],
                revision=transaction.state.revision,
            )
        patients.attach(transaction, self._lineages)
        for old in self._corrected + self._heirs:
            annotation.carry_over(transaction, old)
        if self._corrected:
            transaction.rewrote([old["serial"] for old in self._corrected])
            deletion.prune_owners(transaction, [old[key] for old in self._corrected for key in OWNERS if key in old])
        if then and self._lineages:
            then(transaction, list(self._lineages))
        return self._outcome

    def _unsorted(self, properties: dict[str, Any]) -> dict[str, int]:
        return {"unsorted": self._transaction.state.revision} if properties.get("file_place") else {}

    def _data(self, analysis: Analysis) -> dict[str, Any]:
        return {name: arrays.pack(column) for name, column in analysis.columns.items()} | analysis.blobs


def _same_picture(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """The same pixels, unless two patients have them. An object that keeps its UID has had its patient corrected."""
    if old["digest"] != new["digest"] and old.get("pixel_hash") != new["pixel_hash"]:
        return False
    if old.get("patient") == new["patient"] or not old.get("patient") or not new["patient"]:
        return True
    return bool(old.get("aliases") and new["aliases"] and old["aliases"][-1] == new["aliases"][-1])


def _agreed(transaction: graph.Transaction, source: Source) -> dict[str, Any]:
    """The properties on which all the former frames of a file agree."""
    query = """MATCH (i:Image {path: $path}) WHERE i.file_checksum = $checksum WITH collect(i) AS frames
        RETURN [key IN keys(frames[0]) WHERE all(i IN frames WHERE i[key] = frames[0][key]) | [key, frames[0][key]]]"""
    return dict(transaction.run(query, path=source.path, checksum=source.checksum + RECUT)[0][0] or ())
