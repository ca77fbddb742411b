"""The labels, indexes and built-in properties of the graph, and the checks before a database is used."""

import secrets

import neo4j

from cbir.database.folder import FORMAT, check_format
from cbir.errors import ArchiveError
from cbir.images import SAFE_TAGS
from cbir.settings import Settings
from cbir.store.connecting.connection import Connection
from cbir.store.upgrading import versions

PRODUCT = "hrag-cbir"
OLDEST_NEO4J = (5, 26)
LABELS = (
    *("Archive", "Image", "ImageData", "Volume", "VolumeData", "Region"),
    *("Patient", "Study", "Series", "PatternType", "PatternClass"),
    *("Structure", "Absence", "Outline", "Concept"),
)

BULKY = ("pattern_mean", "pattern_std", "pattern_prior", "pattern_prototype")
BOOKKEEPING = (
    *("serial", "edition", "added_from", "file_stamp", "file_checksum", "file_frames", "aliases"),
    *("pixel_hash", "file_place", "grey_scale", "unsorted", "provisional"),
    *("from_table", "table_patient", "group_is_arm", "dismissed"),
)
DESCRIPTIVE = (
    *("id", "path", "frame", "digest", "width", "height", "spacing_x", "spacing_y", "patient", "study", "series"),
    *("turn", "in_volume", "left_path"),
    *SAFE_TAGS,
)
BUILT_IN = frozenset((*DESCRIPTIVE, *BOOKKEEPING, *BULKY))
"""The properties of an Image that no table may overwrite."""

_UNIQUE = {
    "Archive": ["product"],
    "Image": ["id", "serial"],
    "Volume": ["id"],
    "Region": ["id"],
    "Patient": ["id"],
    "Study": ["id"],
    "Series": ["id"],
}
_INDEXED = {
    "Image": [
        "path",
        "file_checksum",
        "patient",
        "study",
        "series",
        "group",
        "label",
        "table_patient",
        "unsorted",
        "provisional",
    ],
    "Volume": ["series"],
    "Region": ["image", "volume"],
    "Patient": ["number"],
    "Study": ["number"],
    "Series": ["number"],
    "Structure": ["id", "name", "source"],
    "Absence": ["id", "name", "source"],
    "Outline": ["image"],
    "Concept": ["name"],
}
_CREATE = """
MERGE (a:Archive {product: $product})
ON CREATE SET a.id = $id, a.format = $format, a.settings = $settings, a.models = $models, a.revision = 0, a.serials = 0
  FOREACH (_ IN CASE a.id WHEN $id THEN [1] ELSE [] END |
    CREATE (:PatternClass {name: 'images'})-[:OF_TYPE]->(type:PatternType) SET type = $pattern_type)
"""


def find_or_create(connection: Connection, settings: Settings) -> str:
    """The id of the archive in the database. Makes one if there is none; writes nothing to a database it refuses."""
    where = connection.address.uri
    if not _archives(connection):
        _require_version(connection)
        # Looked for last, since another process may be making the archive and adding to it right now.
        if (taken := _taken_labels(connection)) and not _archives(connection):
            raise ArchiveError(_foreign(where, taken))
        if not taken:
            _create(connection, settings)
    archive, *others = _archives(connection)
    if others or archive.get("product") != PRODUCT:
        raise ArchiveError(_foreign(where, ["Archive"]))
    check_format(archive["format"], where)
    return archive["id"]


def _archives(connection: Connection) -> list[dict]:
    return [row[0] for row in connection.rows("MATCH (a:Archive) RETURN properties(a) LIMIT 2")]


def _foreign(where: str, labels: list[str]) -> str:
    return (
        f"The database at {where} already uses the label {', '.join(labels)} for other data, and was left untouched. "
        "Set NEO4J_DATABASE to an empty database, or use another server."
    )


def _require_version(connection: Connection) -> None:
    agent = connection.attempt(lambda session: session.run("RETURN 1").consume().server.agent)
    version = tuple(int(part) for part in agent.partition("/")[2].split("-")[0].split(".")[:2] if part.isdigit())
    if version < OLDEST_NEO4J:
        raise ArchiveError(f"{connection.address.uri} runs {agent}, and an archive needs Neo4j 5.26 or later.")


def _taken_labels(connection: Connection) -> list[str]:
    """Those of our labels that nodes bear, or that someone else's index or constraint names."""
    counts = connection.rows("RETURN " + ", ".join(f"COUNT {{ (:{label}) }} AS {label}" for label in LABELS))[0]
    indexes = connection.rows("SHOW INDEXES YIELD name, labelsOrTypes")
    indexed = {label for name, labels in indexes if not name.startswith("cbir_") for label in labels or ()}
    return [label for label in LABELS if counts[label] or label in indexed]


def define(connection: Connection) -> None:
    """Make the constraints and indexes that are missing."""

    def work(session: neo4j.Session) -> None:
        transaction = session.begin_transaction()  # Not as a context, whose end waits for the server after Ctrl-C.
        for kind, template, table in (
            ("CONSTRAINT", "REQUIRE n.{} IS UNIQUE", _UNIQUE),
            ("INDEX", "ON (n.{})", _INDEXED),
        ):
            for label, keys in table.items():
                for key in keys:
                    name = f"cbir_{label}_{key}".lower()
                    transaction.run(f"CREATE {kind} {name} IF NOT EXISTS FOR (n:{label}) {template.format(key)}")
        transaction.commit()

    connection.attempt(work)
    connection.rows("CALL db.awaitIndexes(120)")


def _create(connection: Connection, settings: Settings) -> None:
    from cbir.methods import pattern as patterns

    define(connection)
    connection.rows(
        _CREATE,
        product=PRODUCT,
        id=secrets.token_hex(8),
        format=FORMAT,
        settings=settings.to_json(),
        models=versions.all_versions(settings),
        pattern_type=patterns.pattern_type(settings),
    )
