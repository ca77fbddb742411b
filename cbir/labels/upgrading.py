"""Bringing the patients of an archive of format 1 up to date. Every step may be stopped, and done again."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from more_itertools import chunked

from cbir import images
from cbir.errors import ArchiveError, UnreadableError
from cbir.labels.candidates import TableCandidates
from cbir.labels.matching import Match
from cbir.labels.people import People
from cbir.labels.table import Row, Table
from cbir.store import graph
from cbir.store.people import patients
from cbir.store.people.patients import Claim
from cbir.store.people.pseudonyms import Lineage
from cbir.store.pictures import annotation
from cbir.store.store import Store

_BATCH = 1000
_COMPARED = ("patient", "study", "series", "aliases")


def upgrade(store: Store) -> None:
    """Part the strangers who share a number, and make patients of groups."""
    with suppress(ArchiveError):  # Without the key to the pseudonyms, patients stay as they are.
        _part_strangers(store)
    candidates = TableCandidates.stored(store)
    ids = [each.id for each in candidates.items if each.id]
    _make_patients(candidates, ids)


def _part_strangers(store: Store) -> None:
    """Headers are read again where they can be. The first person under a number keeps its pseudonym."""
    files = defaultdict(list)
    for each in annotation.listed(store.connection):
        if each.id and each.header_patient and not each.left_path:
            files[each.path].append(each.id)
    for paths in chunked(files, _BATCH):
        old = annotation.read(store.connection.rows, [each for path in paths for each in files[path]], _COMPARED)
        lineages: dict[str, Lineage] = {}
        for path in paths:
            with suppress(UnreadableError, OSError):
                lineage = store.pseudonyms.lineage(images.inspect(path).identity, old[files[path][0]]["series"])
                lineages |= {each: lineage for each in files[path] if _still_there(old[each], lineage)}
        graph.write(store.connection, partial(patients.reattach, lineages=lineages))


def _still_there(old: dict, lineage: Lineage) -> bool:
    """Whether the file at an image's path bears the ids that it was stored with."""
    return (old["patient"], old["study"], old["aliases"] or []) == (lineage.patient, lineage.study, lineage.aliases)


def _make_patients(candidates: TableCandidates, ids: list[str]) -> None:
    """Each added folder's groups are judged together, as those of a table would be."""
    store = candidates.store
    stored = annotation.read(store.connection.rows, ids, ["group", "patient", "table_patient", "group_is_arm"])
    done = {each for each, old in stored.items() if old["table_patient"] or old["group_is_arm"]}
    done |= {each for each, old in stored.items() if old["group"] in (None, old["patient"])}
    folders = defaultdict(list)
    for n, each in enumerate(candidates.items):
        if (group := stored[each.id or ""]["group"]) is not None:
            folders[each.added_from].append(Row(n, {"path": each.path, "group": str(group)}))
    for rows in folders.values():
        found = defaultdict(list)
        for row in rows:
            found[row.cells["path"]].append(row.line)
        table = Table(Path(), ("path", "group"), tuple(rows), words={"path": "path", "group": "group"})
        with suppress(ArchiveError):
            people = People(table, candidates, Match("path", "path", found), None)
            for batch in chunked(rows, _BATCH):
                groups = {candidates.items[row.line].id or "": row.cells["group"] for row in batch}
                groups = {each: group for each, group in groups.items() if each not in done}
                claims = {} if people.arm else {each: _claim(people, group) for each, group in groups.items()}
                arms = list(groups) if people.arm else []
                graph.write(store.connection, partial(_apply, claims=claims, arms=arms))


def _claim(people: People, group: str) -> Claim | None:
    """Format 1 stored a group that repeated patients' ids as the keyed hash of each."""
    return Claim(group) if re.fullmatch("[0-9a-f]{16}", group) else people.claim(group, None)


def _apply(transaction: graph.Transaction, claims: dict[str, Claim | None], arms: list[str]) -> None:
    patients.assign(transaction, {each: claim for each, claim in claims.items() if claim})
    annotation.set_properties(transaction, {each: {"group_is_arm": True} for each in arms})
