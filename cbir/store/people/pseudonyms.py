"""Keyed pseudonyms for patients, studies and series. The key is a file, which Cypher cannot reach."""

import hmac
import json
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock

from cbir.database.folder import write_private
from cbir.errors import ArchiveError
from cbir.images import Identity
from cbir.store.connecting.connection import Connection

OWNERS = ("patient", "study", "series")
ALIASES = ("accession", "instance")
"""Other raw ids by which a table can name images."""


@dataclass(frozen=True)
class Person:
    """What a header says of its patient, as keyed hashes."""

    issued: str
    """The id together with its issuer. It is the pseudonym of the first person who bears them."""
    name: str | None
    birth: str | None
    spare: str
    """The pseudonym, should `issued` be another person's."""


@dataclass(frozen=True)
class Lineage:
    """The pseudonyms of an image. Each depends on those above it, so a reused UID never joins two patients."""

    patient: str | None
    study: str | None
    series: str | None
    numbers: dict[str, str]
    """For each of the three, the keyed hash of its id alone, which is how people and their tables name it."""
    aliases: list[str]
    person: Person | None
    owners_for: Callable[[str], tuple[str | None, ...]] = field(repr=False, compare=False)
    """The three pseudonyms, should the patient be known by another."""


class Pseudonyms:
    def __init__(self, connection: Connection, key_file: Path) -> None:
        self._connection, self.key_file = connection, key_file

    def number(self, raw_id: str) -> str:
        return _sign(self._key, "number", raw_id.strip())

    def alias(self, kind: str, raw_id: str) -> str:
        return _sign(self._key, kind, raw_id.strip())

    def issued(self, issuer: str | None, raw_id: str) -> str:
        return _sign(self._key, "patient", issuer, raw_id)

    def lineage(self, identity: Identity, stack: str | None = None) -> Lineage:
        """What a header alone gives. `patients.settle` then finds out who the patient is.

        `stack` is the checksum of a file with several frames, which make a series even if it names none.
        """
        person = self._person(identity)
        owners_for = partial(self._owners, identity, stack)
        patient, study, series = owners_for(person.issued if person else None)
        numbers = {kind: self.number(raw) for kind in OWNERS if (raw := getattr(identity, kind))}
        aliases = [self.alias(kind, raw) for kind in ALIASES if (raw := getattr(identity, kind))]
        return Lineage(patient, study, series, numbers, aliases, person, owners_for)

    def _owners(self, identity: Identity, stack: str | None, patient: str | None) -> tuple[str | None, ...]:
        study = _sign(self._key, "study", patient, identity.study) if identity.study else None
        if identity.series:
            return patient, study, _sign(self._key, "series", patient, study, identity.series)
        return patient, study, stack[:16] if stack else None

    def _person(self, identity: Identity) -> Person | None:
        if not identity.patient:
            return None
        issued = self.issued(identity.issuer, identity.patient)
        said = (
            _spelling(identity.name or ""),
            re.sub(r"\D", "", identity.birth_date or ""),
        )
        name, birth = (_sign(self._key, "person", issued, text) if text else None for text in said)
        return Person(issued, name, birth, _sign(self._key, "patient", issued, name, birth))

    def named(self, kind: str, names: Iterable[str]) -> dict[str, list[str]]:
        """For each pseudonym or raw id, the patients, studies or series that it names: two, if strangers share it."""
        label, names = kind.capitalize(), list(names)
        # A name may be a raw id, which must not reach the server's log. So only its first two letters are sent.
        starts = list({name[:2] for name in names if re.fullmatch("[0-9a-f]{16}", name)})
        query = f"UNWIND $starts AS start MATCH (n:{label}) WHERE n.id STARTS WITH start RETURN collect(n.id)"
        pseudonyms = set(self._connection.value(query, starts=starts))
        found = {name: [name] if name in pseudonyms else [] for name in names}
        raw = [name for name in found if not found[name]]
        if raw and self._connection.value(f"MATCH (n:{label}) WHERE n.number IS NOT NULL RETURN true LIMIT 1"):
            match = f"MATCH (n:{label} {{number: number}}) RETURN n.id AS id"
            if kind == "patient":  # A table may have its own id for a patient whom headers name.
                match += " UNION MATCH (i:Image {table_patient: number}) RETURN i.patient AS id"
            query = f"UNWIND $numbers AS number RETURN COLLECT {{ {match} }}"
            rows = self._connection.rows(query, numbers=list(map(self.number, raw)))
            found |= {name: row[0] for name, row in zip(raw, rows, strict=True)}
        return found

    @cached_property
    def _key(self) -> bytes:
        """Made on first need. The graph keeps a check value, so that a wrong key is refused."""
        file = self.key_file
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            check = self._connection.value("MATCH (a:Archive) RETURN a.key_check")
            if check is None and not file.exists():
                write_private(file, secrets.token_hex(32))
            key = file.read_bytes().strip() if file.exists() else b""
            if check is None:
                claim = "MATCH (a:Archive) SET a.key_check = coalesce(a.key_check, $check) RETURN a.key_check"
                check = self._connection.value(claim, check=_sign(key, "check"))
        if check != _sign(key, "check"):
            raise ArchiveError(
                f"The key to this archive's pseudonyms is not in {file}. "
                "Copy it there from a backup, or from the machine that first added DICOM files."
            )
        return key


def _spelling(name: str) -> str:
    """A person's name, whatever its case, accents, punctuation and order."""
    letters = unicodedata.normalize("NFKD", name.lstrip("=").partition("=")[0]).casefold()
    return " ".join(sorted(re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))))


def _sign(key: bytes, *parts: str | None) -> str:
    return hmac.new(key, json.dumps(parts).encode(), "sha256").hexdigest()[:16]
