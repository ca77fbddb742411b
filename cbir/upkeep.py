"""Keeping an archive whole: when it is opened, and after a change that other parts have to follow."""

import contextlib
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from cbir.errors import ArchiveError
from cbir.store import graph
from cbir.store.anatomy import structures
from cbir.store.store import Store
from cbir.store.upgrading import versions

if TYPE_CHECKING:
    from cbir.ingest.upgrading import Upgrade


def prepare(store: Store) -> None:
    """Upgrade a folder's archive if it needs it, and finish what an earlier process left undone."""
    state = graph.state(store.connection)
    if not versions.are_current(state):
        if not store.folder:
            raise ArchiveError(
                f"The archive at {store.connection.address.uri} was written by another version, and others may be "
                "using it. Back it up, then bring it up to date with `cbir upgrade`."
            )
        upgrade(store, None, progress=True)
    elif state.has_traces:
        _erase(store)
    store.cache.check = _require_current


def upgrade(store: Store, executor: Executor | None, progress: bool) -> "Upgrade":
    from cbir.ingest import upgrading

    done = upgrading.upgrade(store, executor, progress)
    _erase(store)
    remeasure(store)
    return done


def follow_query(store: Store) -> None:
    """A user's own write may have deleted slices of a volume, or even the Archive node."""
    with contextlib.suppress(ArchiveError):
        if graph.state(store.connection).has_traces:
            from cbir.store.stacks import volume_building

            volume_building.build(store)
        remeasure(store)


def remeasure(store: Store) -> None:
    """Structures follow their images' spacing, and their volumes' slices."""
    if structures.outdated(store.connection):
        from cbir.structures import drafts

        drafts.refresh(store)


def _erase(store: Store) -> None:
    from cbir.store.removing import removal

    removal.finish(store)


def _require_current(state: graph.State) -> None:
    if not versions.are_current(state):
        raise ArchiveError("The archive was upgraded, or restored from another version, while open. Open it again.")
