"""A user's removal: choosing images, deleting them, and erasing their traces from the archive's folder."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from more_itertools import chunked

from cbir.database import erasing, process
from cbir.database.folder import FORMAT, Folder
from cbir.database.local import IDLE_SECONDS
from cbir.errors import ArchiveError, Error, InputError, ServerError
from cbir.store import graph
from cbir.store.connecting.connection import Connection
from cbir.store.people import patients
from cbir.store.removing import deletion
from cbir.store.stacks import volume_building
from cbir.store.store import Store
from cbir.store.upgrading import versions

_PADDING = 2**20
_STOPS = 3
_INDEX_SECONDS = 24 * 3600


def remove(store: Store, ids: Sequence[str]) -> int:
    """When this returns, the folder holds nothing of these images. If it is killed, `finish` erases those that went."""

    def work(transaction: graph.Transaction, batch: Sequence[str]) -> None:
        if deletion.delete(transaction, batch):
            deletion.mark_unerased(transaction)

    with _turn(store, wait=True):
        for batch in chunked(ids, deletion.BATCH):
            graph.write(store.connection, partial(work, batch=batch))
        _erase(store)
    return len(ids)


def finish(store: Store) -> None:
    """Erase what a killed removal, or a user's own delete, has left. Failing that, the archive is still usable."""
    with contextlib.suppress(Error, Timeout), _turn(store, wait=False):
        _erase(store)


def finish_before_backup(folder: Folder) -> None:
    """As `finish`. A server that is down is not started for it, and a backup never upgrades an archive."""
    if folder.exists() and folder.format() == FORMAT and process.find(folder):
        with contextlib.suppress(Error), contextlib.closing(Store(folder, None, IDLE_SECONDS)) as store:
            if versions.is_current(store.connection):
                finish(store)


def _turn(store: Store, wait: bool) -> contextlib.AbstractContextManager[object]:
    if store.folder is None:
        return contextlib.nullcontext()
    graph.state(store.connection)  # A folder that has gone is refused here, in plain words.
    return FileLock(store.folder.run / "removal.lock", timeout=-1 if wait else 0)


def _erase(store: Store) -> None:
    connection = store.connection
    if graph.state(connection).untidy:
        deletion.sweep(connection)
    if (mark := graph.state(connection).unerased) is None:
        return
    volume_building.build(store)
    store.cache.clear()
    if store.folder:
        _erase_files(connection, store.folder)
    connection.rows("MATCH (a:Archive) WHERE a.unerased = $mark REMOVE a.unerased", mark=mark)


def _erase_files(connection: Connection, folder: Folder) -> None:
    last = erasing.transaction_logs(folder)[-1]
    # A server that had to be killed, as always on Windows, drops old logs only as it recovers. So it is stopped again.
    for _ in range(_STOPS):
        while erasing.transaction_logs(folder)[-1] <= last:
            _pad(connection, _PADDING)
        _pad(connection, 1)
        if erasing.erase(folder, last):
            with contextlib.suppress(ServerError):  # A user's index that had failed before fails again.
                connection.rows("CALL db.awaitIndexes($seconds)", seconds=_INDEX_SECONDS)
            return
    raise ArchiveError(
        f"The images are removed, but Neo4j still keeps a log of them in {folder.home}. "
        "Check that the disk has room. Opening the archive tries again."
    )


def _pad(connection: Connection, size: int) -> None:
    """Write to the transaction log. The Community edition begins a new log only when the last is full."""
    connection.rows("MATCH (a:Archive) SET a.padding = $zeros", zeros=bytes(size))
    connection.rows("MATCH (a:Archive) REMOVE a.padding")


def choose(
    store: Store,
    image_ids: str | Sequence[str],
    path: str | os.PathLike[str] | None,
    patient: str | None,
    left: bool = False,
) -> list[str]:
    """The images that a user named, in exactly one way. `left` takes those that have left their paths."""
    listed = image_ids if isinstance(image_ids, list | tuple) else [image_ids]
    ids = list(dict.fromkeys(str(getattr(each, "id", each)) for each in listed))
    ways = bool(ids) + (path is not None or left) + (patient is not None)
    if ways > 1 or path == "" or (image_ids == () and not (path or patient or left)):
        raise InputError("Name what to remove in one way: by image ids, by a path, or by a patient.")
    if path:
        return _at_path(store.connection, Path(path).expanduser(), left)
    if left:
        return store.connection.value("MATCH (i:Image) WHERE i.left_path RETURN collect(i.id)")
    if patient:
        query = "MATCH (i:Image {patient: $patient}) RETURN collect(i.id)"
        return store.connection.value(query, patient=patients.require(store, patient))
    query = """UNWIND $ids AS id RETURN id, COLLECT { MATCH (i:Image {id: id}) RETURN i.id }
        + COLLECT { MATCH (:Volume {id: id})-[:SLICE]->(i) RETURN i.id }"""
    named = {row[0]: row[1] for row in store.connection.rows(query, ids=ids)}
    if unknown := [each for each in ids if not named[each]]:
        raise InputError(f"No image in the archive has the id {unknown[0]!r}. Nothing was removed.")
    return list(dict.fromkeys(image for images in named.values() for image in images))


def _at_path(connection: Connection, typed: Path, left: bool) -> list[str]:
    """A folder means all that came from it. A file means the picture that it holds now, if that is stored."""
    # A path is stored with its links resolved, but one that has since become a link is stored as it is written.
    paths = [str(each).rstrip(os.sep) for each in {typed.resolve(), typed.absolute()}]
    query = """UNWIND $paths AS path MATCH (i:Image) WHERE i.path = path OR i.path STARTS WITH path + $separator
        RETURN DISTINCT i.id, i.path = path, i.left_path IS NOT NULL"""
    found = connection.rows(query, paths=paths, separator=os.sep)
    if left:
        return [image for image, _, has_left in found if has_left]
    present = [image for image, exact, has_left in found if exact and not has_left]
    return present or [image for image, *_ in found]
