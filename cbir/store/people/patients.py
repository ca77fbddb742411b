"""Who is a patient: one pseudonym for one person, whether a header or a table names them.

A header's word stands. A table gives a patient to the images whose files name none, and otherwise only adds its own
id for the header's patient.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from more_itertools import map_reduce

from cbir.errors import InputError
from cbir.images import Identity
from cbir.store import graph
from cbir.store.people.pseudonyms import OWNERS, Lineage, Person
from cbir.store.store import Store

Run = Callable[..., list[Any]]
"""`Transaction.run`, or `Connection.rows` where nothing will be written."""

_TIES = {key: f"i.{key}" for key in (*OWNERS, "table_patient")}
_TIES["group"] = "CASE WHEN i.group_is_arm IS NULL THEN i.group END"
"""Images that share any of these are of one patient or case."""
BY_HEADER = "(i.patient IS NOT NULL AND NOT 'patient' IN coalesce(i.from_table, []))"


@dataclass
class _Known:
    """A stored patient. `issued` is None while only a table has named them."""

    id: str
    issued: str | None
    names: set[str] = field(default_factory=set)
    births: set[str] = field(default_factory=set)

    def agreement(self, person: Person) -> int:
        return (person.name in self.names) + (person.birth in self.births)

    def may_be(self, person: Person) -> bool:
        """Only another name together with another birth date makes another person."""
        comparable = all((person.name, person.birth, self.names, self.births))
        return self.issued in (None, person.issued) and (not comparable or self.agreement(person) > 0)


def _known(run: Run, numbers: Iterable[str]) -> dict[str, list[_Known]]:
    query = """UNWIND $numbers AS number MATCH (p:Patient {number: number})
        RETURN number, p.id, CASE WHEN p.by_table IS NULL THEN coalesce(p.issued, p.id) END, p.names, p.births
        ORDER BY p.id <> coalesce(p.issued, p.id), p.id"""
    known = defaultdict(list)
    numbers = list(set(numbers))
    for number, pseudonym, issued, names, births in run(query, numbers=numbers) if numbers else ():
        known[number].append(_Known(pseudonym, issued, set(names or ()), set(births or ())))
    return known


def settle(run: Run, lineages: Sequence[Lineage]) -> list[Lineage]:
    """The lineages, each with the pseudonym of the person whom its header names. Nothing is written."""
    known = _known(run, (lineage.numbers["patient"] for lineage in lineages if lineage.person))
    settled = []
    for lineage in lineages:
        if person := lineage.person:
            people = known[lineage.numbers["patient"]]
            ranks = {each.id: (each.agreement(person), bool(each.issued)) for each in people if each.may_be(person)}
            if not ranks:
                taken = any(each.id == person.issued for each in people)
                people.append(_Known(person.spare if taken else person.issued, person.issued))
            patient = max(people, key=lambda each: ranks.get(each.id, (-1,))) if ranks else people[-1]
            patient.issued = person.issued
            patient.names.update(filter(None, [person.name]))
            patient.births.update(filter(None, [person.birth]))
            if patient.id != lineage.patient:
                pseudonym, study, series = lineage.owners_for(patient.id)
                lineage = replace(lineage, patient=pseudonym, study=study, series=series)
        settled.append(lineage)
    return settled


def attach(transaction: graph.Transaction, lineages: Mapping[str, Lineage]) -> None:
    """Hang images, by id, below their settled patients, studies and series, leaving out those that are unknown."""
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for image_id, lineage in lineages.items():
        owners = {key: getattr(lineage, key) for key in OWNERS if getattr(lineage, key)}
        row: dict[str, Any] = owners | {
            "numbers": lineage.numbers,
            "person": lineage.person and vars(lineage.person),
            "images": [],
        }
        rows.setdefault((*owners.items(), lineage.person), row)["images"].append(image_id)
    for keys, alike in map_reduce(rows.values(), lambda row: tuple(key for key in OWNERS if key in row)).items():
        if keys:
            transaction.run(_attaching(keys), rows=alike)


def reattach(transaction: graph.Transaction, lineages: Mapping[str, Lineage]) -> None:
    """Settle stored images' patients from their headers again, and move those who prove to be someone else."""
    settled = dict(zip(lineages, settle(transaction.run, list(lineages.values())), strict=True))
    moved = transaction.run(
        """UNWIND $rows AS row MATCH (i:Image {id: row[0]}) WHERE i.patient <> row[1]
        WITH i, row, [i.patient, i.study, i.series] AS former
        SET i.patient = row[1], i.study = row[2], i.series = row[3]
        WITH i, former CALL (i) { MATCH (:Patient|Study|Series)-[old:IMAGE]->(i) DELETE old }
        RETURN i.serial, former""",
        rows=[[image_id, each.patient, each.study, each.series] for image_id, each in settled.items()],
    )
    attach(transaction, settled)
    if moved:
        transaction.rewrote([row[0] for row in moved])
        for kind, former in zip(OWNERS, zip(*(row[1] for row in moved), strict=True), strict=True):
            query = f"""MATCH (n:{kind.title()}) WHERE n.id IN $ids AND NOT EXISTS {{ (:Image {{{kind}: n.id}}) }}
                DETACH DELETE n"""
            transaction.run(query, ids=list(set(former) - {None}))


def _attaching(keys: tuple[str, ...]) -> str:
    steps = []
    for above, key in zip((None, *keys), keys, strict=False):
        steps.append(f"MERGE ({key}:{key.title()} {{id: row.{key}}}) ON CREATE SET {key}.number = row.numbers.{key}")
        steps.append(f"MERGE ({above})-[:{key.upper()}]->({key})" if above else "")
    if "patient" in keys:
        steps.append("SET patient.issued = row.person.issued, patient.by_table = null")
        for name in ("name", "birth"):
            new, held = f"row.person.{name}", f"coalesce(patient.{name}s, [])"
            steps.append(f"SET patient.{name}s = {held} + [each IN [{new}] WHERE NOT each IN {held} AND each <> '']")
    return f"""UNWIND $rows AS row {" ".join(steps)}
        WITH row, {keys[-1]} AS owner UNWIND row.images AS id MATCH (i:Image {{id: id}}) MERGE (owner)-[:IMAGE]->(i)"""


@dataclass(frozen=True)
class Claim:
    """A table's word on who a patient is."""

    number: str | None
    """The keyed hash of the id, or None where the table gives a stored pseudonym."""
    pseudonym: str | None = None
    """That pseudonym, or the id together with its issuer where the table gives one."""

    @property
    def key(self) -> str:
        return self.pseudonym or self.number or ""


def assign(transaction: graph.Transaction, claims: Mapping[str, Claim]) -> dict[str, str]:
    """Apply a table's patients to images, by id. Returns the patient whom each claim's key stands for."""
    if not claims:
        return {}
    transaction.run(
        """UNWIND $rows AS row MATCH (i:Image {id: row[0]}) WHERE coalesce(i.table_patient, '') <> row[1]
        SET i.table_patient = row[1]""",
        rows=[[image_id, claim.key] for image_id, claim in claims.items()],
    )
    distinct = {claim.key: claim for claim in claims.values()}
    known = _known(transaction.run, (claim.number for claim in distinct.values() if claim.number))
    query = f"""UNWIND $keys AS key MATCH (i:Image {{table_patient: key}}) WITH key, i, {BY_HEADER} AS by_header
        RETURN key, collect(DISTINCT CASE WHEN by_header THEN i.patient END),
            collect(CASE WHEN NOT by_header THEN [i.id, i.patient] END)"""
    patients, moves = {}, []
    for key, in_headers, others in transaction.run(query, keys=list(distinct)):
        claim = distinct[key]
        people = known[claim.number or ""]
        bearers = [each.id for each in people if each.issued and claim.pseudonym in (None, each.issued)]
        patients[key] = patient = _choose(claim, in_headers or bearers, [old for _, old in others])
        by_table = claim.pseudonym is None or None
        moves += [[image, old, patient, claim.number, by_table] for image, old in others if old != patient]
    if moves:
        _move(transaction, moves)
    return patients


def _choose(claim: Claim, candidates: list[str], present: list[str | None]) -> str:
    """The one person whom headers give for this id. If they give several, a table's patient is none of them."""
    if len(candidates) == 1 and claim.number:
        return candidates[0]
    kept = (each for each in candidates if claim.number and each in present)
    return next(kept, claim.pseudonym or hashlib.sha256(f"table {claim.number}".encode()).hexdigest()[:16])


def _move(transaction: graph.Transaction, moves: list[list[Any]]) -> None:
    """Each move is an image, its old and its new patient, and what a new Patient node starts with."""
    transaction.run(
        """UNWIND $moves AS move MATCH (i:Image {id: move[0]})
        MERGE (p:Patient {id: move[2]}) ON CREATE SET p.number = move[3], p.by_table = move[4]
        SET i.patient = p.id, i.from_table = [key IN coalesce(i.from_table, []) WHERE key <> 'patient'] + 'patient'
        WITH i, p
        CALL (i) { MATCH (:Patient)-[old:IMAGE]->(i) DELETE old }
        CALL (i, p) { MATCH (s:Study {id: i.study}) MERGE (p)-[:STUDY]->(s) }
        CALL (i, p) { MATCH (s:Series {id: i.series}) WHERE i.study IS NULL MERGE (p)-[:SERIES]->(s) }
        WITH i, p WHERE i.study IS NULL AND i.series IS NULL CREATE (p)-[:IMAGE]->(i)""",
        moves=moves,
    )
    _let_go(transaction, {move[1] for move in moves})


def restore(transaction: graph.Transaction, image_id: str, patient: str, key: str | None) -> None:
    """Hang an image that was made anew below the patient whom a table had given it."""
    plain = key != patient
    _move(transaction, [[image_id, None, patient, key if plain else None, plain or None]])


def retract(transaction: graph.Transaction, claims: Mapping[str, Claim]) -> None:
    """Undo these claims on images, by id, where they were applied."""
    query = f"""UNWIND $rows AS row MATCH (i:Image {{id: row[0]}}) WHERE i.table_patient = row[1] REMOVE i.table_patient
        WITH i, i.patient AS former WHERE NOT {BY_HEADER}
        SET i.patient = null, i.from_table = [key IN i.from_table WHERE key <> 'patient']
        WITH i, former CALL (i) {{ MATCH (:Patient)-[old:IMAGE]->(i) DELETE old }}
        RETURN DISTINCT former"""
    if rows := [[image_id, claim.key] for image_id, claim in claims.items()]:
        _let_go(transaction, {row[0] for row in transaction.run(query, rows=rows)})


def _let_go(transaction: graph.Transaction, former: set[str | None]) -> None:
    """Part patients from the studies and series that are theirs no longer, and delete those who have no image left."""
    transaction.run(
        """UNWIND $former AS id MATCH (p:Patient {id: id})
        WITH p, COLLECT { MATCH (i:Image {patient: p.id}) RETURN DISTINCT coalesce(i.study, i.series, i.id) } AS held
        CALL (p, held) { MATCH (p)-[old:STUDY|SERIES]->(below) WHERE NOT below.id IN held DELETE old }
        WITH p, held WHERE held = [] DETACH DELETE p""",
        former=list(former - {None}),
    )


def require(store: Store, name: object) -> str:
    """The pseudonym of the one patient whom an id or a pseudonym names."""
    (found,) = store.pseudonyms.named("patient", [str(name).strip()]).values()
    if not found:
        raise InputError("No patient in the archive has that id or pseudonym.")
    if len(found) > 1:
        query = """UNWIND $found AS id MATCH (i:Image {patient: id})
            RETURN id, count(i), min(i.path) ORDER BY id"""
        rows = store.connection.rows(query, found=found)
        each = "; ".join(f"{pseudonym} (images: {count:,}, such as {path})" for pseudonym, count, path in rows)
        raise InputError(f"{len(found)} issuers or people share that id. Name one by pseudonym: {each}.")
    return found[0]


def ties(store: Store, rows: Sequence[int]) -> list[list[Any]]:
    """For each image: its row, and then its values of all that makes images one patient's or case's."""
    query = f"UNWIND $rows AS row MATCH (i:Image {{serial: row}}) RETURN collect([row, {', '.join(_TIES.values())}])"
    return store.connection.value(query, rows=list(rows))


def related_rows(store: Store, rows: Sequence[int], identities: Iterable[Identity] = ()) -> list[int]:
    """The images of the same patients, studies, series and cases as these stored images, and as these headers."""
    shared: dict[str, list[Any]] = {key: [] for key in _TIES}
    for _, *values in ties(store, rows) if rows else ():
        for key, value in zip(_TIES, values, strict=True):
            shared[key].append(value)
    for lineage in settle(store.connection.rows, list(map(store.pseudonyms.lineage, identities))):
        for key in OWNERS:
            shared[key].append(getattr(lineage, key))
        if person := lineage.person:
            number = lineage.numbers["patient"]
            people = _known(store.connection.rows, [number])[number]
            shared["patient"] += [each.id for each in people if each.may_be(person)]
            shared["table_patient"] += [] if people else [number, person.issued]
    shared = {key: [value for value in values if value is not None] for key, values in shared.items()}
    each = [
        f"COLLECT {{ MATCH (i:Image) WHERE i.{key} IN ${key} AND {tie} IS NOT NULL RETURN i.serial }}"
        for key, tie in _TIES.items()
        if shared[key]
    ]
    return store.connection.value(f"RETURN {' + '.join(each)}", **shared) if each else []
