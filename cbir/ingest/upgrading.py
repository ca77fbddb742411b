"""Giving every stored image the features that this version computes. It can be killed at any moment, and resumes."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from more_itertools import chunked

import hrag
from cbir import analysis, images, workers
from cbir.ingest import adding
from cbir.labels import upgrading as patients
from cbir.methods import registry
from cbir.methods.declarations import Kept
from cbir.settings import Settings
from cbir.store.pictures import reading
from cbir.store.stacks import volume_building
from cbir.store.store import Store
from cbir.store.upgrading import migrations, versions
from cbir.threads import one_thread

_BATCH, _MARKED = 16, 5000
_STORED = ("grey", "hierarchy", "preview", "regions")
"""What an image without its file still gives."""


@dataclass(frozen=True)
class Upgrade:
    """What an upgrade did, in images."""

    from_originals: int = 0
    provisional: int = 0
    """Those whose files could not be read. The next add that finds those makes their features exact."""


def upgrade(store: Store, executor: Executor | None = None, progress: bool = True) -> Upgrade:
    """Regions are never made again, since users' own nodes and properties may hang on them."""
    with _alone(store):
        if store.folder:
            store.folder.mark()
        if migrations.migrate(store.connection):
            patients.upgrade(store)
        settings = store.settings
        for rows in versions.stale(store.connection, settings).values():
            for batch in chunked(rows, _MARKED):
                versions.mark_provisional(store.connection, batch)
        report = adding.reread(store, executor, progress)
        _complete(store, settings, executor, progress)
        return Upgrade(report.refreshed, versions.count_provisional(store.connection))


def change_settings(store: Store, **changes: str | None) -> None:
    """Switch features that are made from previews. Searches use one only once every image has it."""
    wanted: dict[str, Any] = {key: _name_or_folder(value) for key, value in changes.items()}
    settings = replace(store.settings, **wanted)
    if settings != store.settings:
        # What cannot be computed, such as a model that does not load, must change nothing.
        switched = [name for name in registry.stored(settings) if registry.FEATURES[name].switch in changes]
        analysis.Extraction(images.from_array([[0]]), settings).computed(switched)
        switched_off: dict[str, Any] = dict.fromkeys(changes)
        with _alone(store):
            _complete(store, replace(settings, **switched_off), None, True)
            _complete(store, settings, None, True)


def _name_or_folder(name: str | None) -> str | None:
    return str(Path(name).expanduser().resolve()) if name and Path(name).expanduser().is_dir() else name


def _alone(store: Store) -> contextlib.AbstractContextManager[object]:
    """Two upgrades at once would do no harm, but all the work twice."""
    return FileLock(store.folder.run / "upgrade.lock") if store.folder else contextlib.nullcontext()


@dataclass(frozen=True)
class _Job:
    names: Sequence[str]
    row: int
    preview: bytes
    regions: bytes


def _complete(store: Store, settings: Settings, executor: Executor | None, progress: bool) -> None:
    """Compute from previews whatever is stale, also in images that arrive meanwhile."""
    volume_building.build(store, executor)
    while not versions.record(store.connection, settings):
        stale = versions.stale(store.connection, settings)
        total = sum(map(len, stale.values()))
        task, jobs = partial(_from_preview, settings=settings), _jobs(store, stale)
        results = workers.mapped(task, jobs, executor, progress=progress, title="From previews", total=total)
        for batch in chunked(results, _BATCH):
            versions.replace(store.connection, {job.row: computed for job, computed in batch})


def _jobs(store: Store, stale: dict[tuple[str, ...], list[int]]) -> Iterator[_Job]:
    for names, rows in stale.items():
        possible = list(filter(_needs_no_file, names))
        for batch in chunked(rows, _BATCH):
            blobs = (reading.data(store, name, batch) for name in ("preview", "regions"))
            yield from map(partial(_Job, possible), batch, *blobs)


def _needs_no_file(name: str) -> bool:
    """Every image must have every column, so there the grey stands in for the file's values. Nowhere else may it."""
    given = (*_STORED, "measured") if registry.FEATURES[name].kept is Kept.COLUMN else _STORED
    return name not in _STORED and "picture" not in registry.ingredients(name, given)


@one_thread()
def _from_preview(job: _Job, settings: Settings) -> analysis.Computed:
    regions = hrag.Regions.from_bytes(job.regions)
    grey = images.grey_of(job.preview, (regions.shape[0], regions.shape[1]))
    given = {"grey": grey, "measured": grey.astype("f4"), "hierarchy": regions, "preview": job.preview}
    return analysis.Extraction(None, settings, **given).computed(job.names)
