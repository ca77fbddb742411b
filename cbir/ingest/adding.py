"""Adding: plan, analyse in workers, store a few images in each transaction, and sort slices into volumes."""

import contextlib
import shutil
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from more_itertools import map_reduce

from cbir import analysis, workers
from cbir.errors import ArchiveError
from cbir.ingest import series
from cbir.ingest.estimate import disk_for_an_image
from cbir.ingest.no_images import NoImages
from cbir.ingest.planning import Plan, Planner
from cbir.ingest.report import Progress, Report
from cbir.ingest.selection import Again, Selection
from cbir.ingest.task import CRASHED, Job, Result, analyse_frames, load
from cbir.ingest.walk import FoundFile, Skipped
from cbir.methods import registry
from cbir.methods.declarations import Kept
from cbir.store import graph
from cbir.store.caching.cache import Stale
from cbir.store.pictures import files, writing
from cbir.store.stacks import slices, volume_building
from cbir.store.store import Store
from cbir.store.upgrading import versions

if TYPE_CHECKING:
    from cbir.labels.attaching import TableOptions

Listener = Callable[[Progress], object]
_REGIONS_A_TRANSACTION = 2048
_IMAGES_A_TRANSACTION = 48
_SECONDS_BETWEEN_WRITES = 1
_SPARE_BYTES = 100e6
_PAGE_CACHE_BYTES = 1.1e9


def add(
    store: Store,
    selection: Selection,
    table: "TableOptions | None" = None,
    executor: Executor | None = None,
    progress: bool | Listener = False,
) -> Report:
    """Store what is selected. Whenever it stops, what it reported is stored, and the same call goes on."""
    labelling = None
    if table:
        from cbir.labels import attaching

        found = (each for each in selection.files() if isinstance(each, FoundFile))
        labelling = attaching.begin(store, table, ((f.path, selection.added_from(f.path), f.stamp) for f in found))
    with _listening(progress, "Adding") as listener:
        report = _Run(store, selection, executor, listener, then=labelling.apply if labelling else None).run()
    if scales := series.settle_scales(store, selection, executor):
        again = Again([known for known in files.provisional(store.connection) if known.path in scales])
        report.refreshed += _Run(store, again, executor, scales=scales).run().refreshed
    if labelling:
        report.labels = labelling.finish()
        report.volumes += volume_building.build(store, executor)  # The table may have given them a spacing.
    return report


def reread(store: Store, executor: Executor | None = None, progress: bool | Listener = True) -> Report:
    """Analyse the provisional images again from their files, where those are still what they were."""
    with _listening(progress, "Reading again") as listener:
        return _Run(store, Again(files.provisional(store.connection)), executor, listener).run()


class _Run:
    """`then` is written with each few images. `scales` are grey scales that are settled, by path."""

    def __init__(
        self,
        store: Store,
        selection: Selection,
        executor: Executor | None,
        listener: Listener | None = None,
        *,
        then: writing.Then | None = None,
        scales: series.Scales | None = None,
    ) -> None:
        self._store, self._settings, self._executor = store, store.settings, executor
        self._listener, self._then, self._scales = listener, then, scales or {}
        self._report = Report()
        self._no_images = NoImages(store.folder.cache if store.folder else None)
        self._planner = Planner(store.connection, selection, self._no_images, self._report)
        self._total = selection.count() if listener else 0
        self._unread: dict[str, int] = {}
        """For each file under way, how many of its frames are still to come."""
        self._faults: dict[str, str] = {}
        self._blank: dict[str, dict[int, str]] = defaultdict(dict)
        self._found_blank = False
        self._put_off: list[tuple[Plan, Job]] = []

    def run(self) -> Report:
        self._store_all(series.jobs(self._plans(), self._executor, self._scales))
        self._store_all(_merged(self._put_off))
        # What an earlier file left at a path has left it once the new one is read, and has not if that cannot be.
        if rewritten := [source for source in self._planner.rewritten if source.path not in self._faults]:
            self._report.replaced += graph.write(self._store.connection, partial(files.displace, sources=rewritten))
        if self._planner.blank and (self._found_blank or slices.any_unsorted(self._store)):
            series.note_blanks(self._store, self._planner.blank)
        self._report.volumes += volume_building.build(self._store, self._executor, self._tell)
        if (self._report.added or self._report.refreshed) and self._store.folder:
            self._fill_cache()
        self._tell()
        return self._report

    def _plans(self) -> Iterator[Plan]:
        cold = not self._executor
        for plan in self._planner.plans():
            if plan:
                if cold and (plan.header.frames > 1 or any(plan.header.places)):  # Its series waits to be whole.
                    workers.shared().warm(partial(load, self._settings))
                cold = False
                self._unread[plan.source.path] = len(plan.frames)
                yield plan
            else:
                self._tell()

    def _store_all(self, jobs: Iterable[tuple[Plan, Job]]) -> None:
        plans: deque[Plan] = deque()

        def sent() -> Iterator[Job]:
            for plan, job in jobs:
                plans.append(plan)
                yield job

        task = partial(analyse_frames, settings=self._settings, versions=registry.versions(self._settings))
        results = workers.shared().map(
            task, sent(), self._executor, crashed=lambda _: Result(reason=CRASHED), weight=lambda job: len(job.frames)
        )
        batch: list[tuple[Plan, Job, analysis.Analysis]] = []
        regions, written = 0, time.monotonic()
        with contextlib.closing(results):
            for job, result in results:
                plan = plans.popleft()
                for each in result.analyses:
                    batch.append((plan, job, each))
                    regions += len(each.nodes.parent) if each.nodes else 0
                    full = regions >= _REGIONS_A_TRANSACTION or len(batch) >= _IMAGES_A_TRANSACTION
                    if full or time.monotonic() - written > _SECONDS_BETWEEN_WRITES:
                        self._write(batch)
                        batch, regions, written = [], 0, time.monotonic()
                self._note(plan, job, result)
        if batch:
            self._write(batch)

    def _note(self, plan: Plan, job: Job, result: Result) -> None:
        """Remember what a job could not store, and report it once its file is done."""
        source, total = plan.source, plan.header.frames
        if result.reason and source.path not in self._faults:
            self._faults[source.path] = result.reason
            self._report.skipped.append(Skipped(source.path, result.reason))
        if job.formers:
            return
        self._blank[source.path] |= result.no_images
        self._unread[source.path] -= len(job.frames)
        if self._unread[source.path]:
            return
        del self._unread[source.path]
        blank = self._blank.pop(source.path)
        if stored := blank.keys() - plan.new:
            graph.write(self._store.connection, partial(files.leave_as_stored, path=source.path, frames=list(stored)))
        if reasons := {frame: blank[frame] for frame in blank.keys() & plan.new}:
            self._no_images.remember(source.path, source.stamp or source.checksum, total, reasons)
            if source.path not in self._faults:
                self._planner.skip(source.path, total, reasons)
                self._found_blank = True

    def _write(self, batch: list[tuple[Plan, Job, analysis.Analysis]]) -> None:
        self._require_room()
        entries = [self._entry(*each) for each in batch]
        outcome = writing.store(self._store.connection, entries, self._settings, self._then)
        self._report.added += outcome.added
        self._report.unchanged += outcome.unchanged
        self._report.refreshed += outcome.refreshed
        self._report.replaced += outcome.replaced
        for n, former in outcome.put_off.items():
            plan, job, result = batch[n]
            frame = result.properties["frame"]
            self._put_off.append((plan, replace(job, frames=[frame], formers={frame: former})))
        self._tell()

    def _entry(self, plan: Plan, job: Job, result: analysis.Analysis) -> writing.ImageEntry:
        total, frame = plan.header.frames, result.properties["frame"]
        lineage = self._store.pseudonyms.lineage(result.identity, plan.source.checksum if total > 1 else None)
        options = {"kept_regions": frame in job.formers, "recut": plan.recut, "wanted": frame in plan.new}
        return writing.ImageEntry(plan.source, total, result, lineage, **options)

    def _require_room(self) -> None:
        """Stop while Neo4j can still write out the pages that it holds in memory."""
        if folder := self._store.folder:
            unwritten = min(_PAGE_CACHE_BYTES, self._report.added * disk_for_an_image(self._settings))
            if shutil.disk_usage(folder.root).free < _SPARE_BYTES + unwritten:
                raise ArchiveError(
                    f"The disk that holds {folder.root} is nearly full. The {self._report.added} images added so far "
                    "are kept: free some space, and add the same files again to go on."
                )

    def _fill_cache(self) -> None:
        """So that the next search, in whichever process, has nothing to fetch."""
        if not versions.is_current(self._store.connection):  # During an upgrade, some images still lack features.
            return
        with contextlib.suppress(Stale):
            snapshot = self._store.cache.snapshot()
            for name in registry.stored(snapshot.settings, Kept.COLUMN):
                snapshot.column(name)

    def _tell(self) -> None:
        if self._listener:
            self._listener(Progress(self._planner.seen - len(self._unread), self._total, self._report))


def _merged(jobs: list[tuple[Plan, Job]]) -> Iterator[tuple[Plan, Job]]:
    """One job for each file."""
    for same in map_reduce(jobs, lambda pair: pair[1].path).values():
        formers = {frame: former for _, job in same for frame, former in job.formers.items()}
        yield same[0][0], replace(same[0][1], frames=sorted(formers), formers=formers)


@contextlib.contextmanager
def _listening(progress: bool | Listener, title: str) -> Iterator[Listener | None]:
    """The user's own listener or, for True, a bar wherever someone can see it."""
    with workers.bar(bool(progress) and not callable(progress), title, "files") as show:
        if show:
            yield lambda state: show(state.done, state.total, images=state.report.added + state.report.refreshed)
        else:
            yield progress if callable(progress) else None
