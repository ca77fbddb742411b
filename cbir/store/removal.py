"""Taking images out of the graph, whole, a few in each transaction."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from more_itertools import chunked

from cbir.errors import InputError
from cbir.store import graph
from cbir.store.pseudonyms import OWNERS
from cbir.store.store import Store

_BATCH = 25
_DELETE = """
UNWIND $ids AS id MATCH (i:Image {id: id})
WITH i, [kind IN $kinds | i[kind]] AS owners
CALL (i) { MATCH (r:Region {image: i.id}) DETACH DELETE r }
CALL (i) { MATCH (i)-[:DATA]->(d:ImageData) DETACH DELETE d }
DETACH DELETE i
RETURN owners
"""


def delete(transaction: graph.Transaction, ids: Sequence[str]) -> None:
    """Delete images, and each series, study and patient that is left with none."""
    owners = [row[0] for row in transaction.run(_DELETE, ids=list(ids), kinds=OWNERS)]
    for kind, names in zip(OWNERS, zip(*owners, strict=True), strict=False):
        if any(names):
            transaction.run(
                f"""MATCH (n:{kind.capitalize()}) WHERE n.id IN $ids AND NOT EXISTS {{ (i:Image {{{kind}: n.id}}) }}
                DETACH DELETE n""",
                ids=list(set(filter(None, names))),
            )


def remove(store: Store, ids: Sequence[str]) -> int:
    return discard(store, ids)


def discard(store: Store, ids: Sequence[str]) -> int:
    """Take images out of the graph and the cache. Their bytes stay in Neo4j's files until the next `remove`."""
    try:
        for batch in chunked(ids, _BATCH):
            graph.write(store.connection, partial(delete, ids=batch))
        return len(ids)
    finally:
        if ids:
            store.cache.snapshot()  # Catching up erases the cached copies.


def choose(
    store: Store, image_ids: str | Sequence[str], path: str | os.PathLike[str] | None, patient: str | None
) -> list[str]:
    """The images that a user named, in exactly one way."""
    listed = image_ids if isinstance(image_ids, list | tuple) else [image_ids]
    ids = list(dict.fromkeys(str(getattr(each, "id", each)) for each in listed))
    if bool(ids) + (path is not None) + (patient is not None) > 1 or (image_ids == () and not path and not patient):
        raise InputError("Name what to remove in one way: by image ids, by a path, or by a patient.")
    if path:
        # A path is stored with its links resolved, but one that has since become a link is stored as it is written.
        typed = Path(path).expanduser()
        query = """UNWIND $paths AS path MATCH (i:Image) WHERE i.path = path OR i.path STARTS WITH path + $separator
            RETURN collect(DISTINCT i.id)"""
        paths = [str(each).rstrip(os.sep) for each in {typed.resolve(), typed.absolute()}]
        return store.connection.value(query, paths=paths, separator=os.sep)
    if patient:
        (found,) = store.pseudonyms.named("patient", [str(patient)]).values()
        if len(found) > 1:
            raise InputError(
                f"{len(found)} issuers gave that id to a patient. Name one by pseudonym: {', '.join(found)}."
            )
        return store.connection.value("MATCH (i:Image) WHERE i.patient IN $found RETURN collect(i.id)", found=found)
    query = "UNWIND $ids AS id WITH id WHERE NOT EXISTS { (:Image {id: id}) } RETURN id LIMIT 1"
    if unknown := store.connection.value(query, ids=ids):
        raise InputError(f"No image in the archive has the id {unknown!r}. Nothing was removed.")
    return ids
