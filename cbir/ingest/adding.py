"""Adding: plan, analyse in workers, and store a few images in each transaction."""

import contextlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from tqdm import tqdm

from cbir import analysis
from cbir.errors import ArchiveError
from cbir.ingest.estimate import disk_for_an_image
from cbir.ingest.planning import Plan, Planner
from cbir.ingest.report import Progress, Report
from cbir.ingest.selection import Selection
from cbir.ingest.task import analyse_frames
from cbir.ingest.walk import Skipped
from cbir.ingest.workers import Job, Workers
from cbir.store import files, removal, writing
from cbir.store.cache import Stale
from cbir.store.store import Store

Listener = Callable[[Progress], object]
_FRAMES_A_JOB = 16
_REGIONS_A_TRANSACTION = 1024
_SPARE_BYTES = 100e6
_PAGE_CACHE_BYTES = 1.1e9


@dataclass(frozen=True)
class _Part(Job):
    plan: Plan


class Adding:
    """One run. Whenever it stops, what it has reported is stored, and the same run again goes on from there."""

    def __init__(self, store: Store, selection: Selection, listener: Listener | None) -> None:
        self._store, self._settings, self._listener = store, store.settings, listener
        self._report = Report()
        self._planner = Planner(store.connection, selection, self._report)
        self._total = sum(1 for _ in selection.files()) if listener else 0
        self._under_way = 0
        self._failed: set[str] = set()

    def run(self, workers: Workers, executor: Executor | None) -> Report:
        task = partial(analyse_frames, settings=self._settings, models=analysis.models())
        size = min(16, max(1, _REGIONS_A_TRANSACTION // self._settings.regions))
        entries: list[writing.Entry] = []
        written = time.monotonic()
        with contextlib.closing(workers.map(task, self._jobs(), executor)) as results:
            for job, result in results:
                plan = job.plan
                if result.reason and job.path not in self._failed:
                    self._failed.add(job.path)
                    self._report.skipped.append(Skipped(job.path, result.reason))
                entries += (self._entry(plan, each) for each in result.analyses)
                self._under_way -= job.frames[-1] == plan.frames[-1]
                while len(entries) >= size or (entries and time.monotonic() - written > 1):
                    self._write(entries[:size])
                    entries, written = entries[size:], time.monotonic()
        if entries:
            self._write(entries)
        self._drop_outdated()
        if self._report.added and self._store.folder:
            self._fill_cache()
        self._tell()
        return self._report

    def _jobs(self) -> Iterator[_Part]:
        for plan in self._planner.plans():
            if plan is None:
                self._tell()
                continue
            self._under_way += 1
            for start in range(0, len(plan.frames), _FRAMES_A_JOB):
                yield _Part(plan.source.path, plan.frames[start : start + _FRAMES_A_JOB], plan)

    def _entry(self, plan: Plan, result: analysis.Analysis) -> writing.Entry:
        stack = plan.source.checksum if plan.total > 1 else None
        return writing.Entry(plan.source, plan.total, result, self._store.pseudonyms.lineage(result.identity, stack))

    def _write(self, entries: list[writing.Entry]) -> None:
        self._require_room()
        outcome = writing.store(self._store.connection, entries, self._settings)
        self._report.added += outcome.added
        self._report.unchanged += outcome.unchanged
        self._report.replaced += outcome.replaced
        self._tell()

    def _require_room(self) -> None:
        """Stop while Neo4j can still write out the pages that it holds in memory."""
        if folder := self._store.folder:
            unwritten = min(_PAGE_CACHE_BYTES, self._report.added * disk_for_an_image(self._settings))
            if shutil.disk_usage(folder.root).free < _SPARE_BYTES + unwritten:
                raise ArchiveError(
                    f"The disk that holds {folder.root} is nearly full. The {self._report.added} images added so far "
                    "are kept: free some space, and add the same files again to go on."
                )

    def _drop_outdated(self) -> None:
        """What an earlier file left at a path goes once the new one is read, and stays if it cannot be."""
        for source in self._planner.rewritten:
            if source.path not in self._failed:
                outdated = files.outdated(self._store.connection, source)
                removal.remove(self._store, [image_id for image_id, _ in outdated])
                self._report.replaced += [
                    writing.Replaced(image_id, source.path, frame) for image_id, frame in outdated
                ]

    def _fill_cache(self) -> None:
        """So that the next search, in whichever process, has nothing to fetch. It also erases what was replaced."""
        with contextlib.suppress(Stale):
            snapshot = self._store.cache.snapshot()
            for name in analysis.columns(snapshot.settings):
                snapshot.column(name)

    def _tell(self) -> None:
        if self._listener:
            self._listener(Progress(self._planner.seen - self._under_way, self._total, self._report))


@contextlib.contextmanager
def listening(progress: bool | Listener) -> Iterator[Listener | None]:
    """The user's own listener or, for True, a bar wherever someone can see it."""
    if callable(progress):
        yield progress
    elif not progress or not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield None
    else:
        with tqdm(desc="Adding", unit=" files") as bar:

            def show(state: Progress) -> None:
                bar.total = state.total
                bar.set_postfix(images=state.report.added, refresh=False)
                bar.update(state.done - bar.n)

            yield show
