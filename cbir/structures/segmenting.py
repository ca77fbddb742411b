"""Finding the outlined structures in every other picture and volume."""

import contextlib
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from more_itertools import chunked
from scipy import ndimage

from cbir import workers
from cbir.errors import InputError
from cbir.store.anatomy import structure_lists, structures
from cbir.store.anatomy.structures import Change
from cbir.store.querying import filters
from cbir.store.store import Store
from cbir.structures import anatomy, drafts, examples, owners, pixels
from cbir.structures.drafts import Draft
from cbir.structures.examples import Group
from cbir.structures.masks import Mask
from cbir.structures.pixels import Pixels

if TYPE_CHECKING:
    from cbir.outlining import Outliner, Scan

_IN_A_JOB = {"Image": 8, "Volume": 1}
_NEIGHBOURS, _SAMPLED = 500, 100
"""Of so many pictures around the examples, so many are offered to the outliner to learn from."""
_WEIGHT = 48
"""A job's memory, with its outliner, in the pictures by which workers limit how many jobs are under way."""


@dataclass
class SegmentReport:
    """What `segment` did. Counts are of structures: three names on ten pictures are thirty."""

    found: int = 0
    absent: int = 0
    """Those that were looked for, and are not there."""
    unchanged: int = 0
    """Those that a person has drawn or judged, or that were looked for with the same examples before."""
    names: dict[str, int] = field(default_factory=dict)
    """How many were found of each name."""
    failed: list[str] = field(default_factory=list)
    """The paths that crashed the outliner, or were being changed by others. Running again tries them again."""
    stopped: bool = False


@dataclass(frozen=True)
class _Task:
    draft: Draft
    pixels: Pixels
    names: list[str]


def _outline(outliner: "Outliner", keys: dict[str, str], job: list[_Task]) -> list[Change]:
    """A worker's job."""
    changes = []
    for task in job:
        found = outliner.outline(task.pixels.scan())
        for name in task.names:
            mask = task.pixels.to_file(found[name].soft) if name in found else Mask.none(task.draft.owner.shape)
            confidence = float(np.clip(found[name].confidence, 0, 1)) if mask else None
            task.draft.put(name, mask, "found", confidence=confidence, learned_from=keys[name])
        changes.append(task.draft.change(task.pixels))
    return changes


class _Round:
    """One group of names, and where each of them is still to be looked for."""

    def __init__(self, store: Store, group: Group, names: Sequence[str] | None, where: filters.Where | None) -> None:
        self.store, self.group = store, group
        self.keys = {name: group.key(name) for name in group.shown if names is None or name in names}
        outlined = [owner for shown in group.shown.values() for owner, entry in shown.items() if entry.present]
        self._slices = group.kind == "Image" and structure_lists.any_slice(store, outlined)
        targets = structure_lists.targets(store, group.kind, where, self._slices)
        settled = structures.settled(store.connection, group.kind, self.keys)
        self.unchanged = sum(len(settled.get(owner, ())) for owner in targets)
        self.due = [owner for owner in targets if len(settled.get(owner, ())) < len(self.keys)]

    def learn(self) -> "Outliner":
        from cbir.outlining import learn

        shown = drafts.retrying(partial(self.group.load, self.store))
        unlabelled = drafts.retrying(self._unlabelled) if self.group.kind == "Image" else []
        return learn([example.scan for example in shown], [example.masks for example in shown], unlabelled)

    def _unlabelled(self) -> list["Scan"]:
        """A sample of the pictures that were added about when the examples were, and so may well be of their kind.

        It depends neither on `where` nor on what has been found, so a run that goes on learns what the first did.
        """
        ids = np.array(structure_lists.targets(self.store, "Image", None, self._slices))
        shown = np.isin(ids, self.group.owners)
        apart = ndimage.distance_transform_cdt(~shown)
        near = ids[~shown][np.argsort(apart[~shown], kind="stable")[:_NEIGHBOURS]]
        stored = owners.with_ids(self.store, "Image", sorted(near.tolist())[:_SAMPLED])
        return [source.scan() for source in pixels.fetch(self.store, stored)]

    def tasks(self, ids: Sequence[str]) -> list[_Task]:
        found = drafts.drafts(self.store, self.group.kind, ids)
        sources = pixels.fetch(self.store, [stored for stored, _ in found])
        return [_Task(draft, source, self._stale(draft)) for (_, draft), source in zip(found, sources, strict=True)]

    def _stale(self, draft: Draft) -> list[str]:
        entries = draft.entries
        return [
            name
            for name, key in self.keys.items()
            if name not in entries or (entries[name].source == "found" and entries[name].learned_from != key)
        ]


class _Segmenting:
    """One run. Each job is stored as it ends, so the same run again goes on from wherever this one stopped."""

    def __init__(
        self, executor: Executor | None, listener: workers.Listener | None, stop: threading.Event, total: int
    ) -> None:
        self._executor, self._listener, self._stop = executor, listener, stop
        self._done, self._total = 0, total
        self.report = SegmentReport()

    def run(self, current: _Round) -> None:
        self._tell(0)
        if self._stop.is_set():
            return
        outline, due = partial(_outline, current.learn(), current.keys), current.due
        for _ in range(drafts.ATTEMPTS):
            refused = self._attempt(current, outline, due)
            due = [draft.owner.id for draft in refused]
        self.report.failed += [draft.owner.path for draft in refused]

    def _attempt(self, current: _Round, outline: partial[list[Change]], due: list[str]) -> list[Draft]:
        """It gives the drafts of the owners that others changed while they were being outlined."""
        kind, refused = current.group.kind, []
        jobs = (drafts.retrying(partial(current.tasks, batch)) for batch in chunked(due, _IN_A_JOB[kind]))
        results = workers.shared().map(outline, jobs, self._executor, crashed=lambda _: [], weight=lambda _: _WEIGHT)
        with contextlib.closing(results):
            for job, changes in results if not self._stop.is_set() else ():
                others = {change.owner for change in drafts.commit_each(current.store, changes)}
                refused += [task.draft for task in job if task.draft.owner.id in others]
                self.report.failed += [task.draft.owner.path for task in job if not changes]
                self._count([change for change in changes if change.owner not in others])
                self._tell(len(job) - len(others))
                if self._stop.is_set():
                    break
        return refused

    def _count(self, changes: list[Change]) -> None:
        entries = [written.entry for change in changes for written in change.written]
        found = Counter(entry.name for entry in entries if entry.present)
        self.report.names = dict(sorted((found + Counter(self.report.names)).items()))
        self.report.found += found.total()
        self.report.absent += len(entries) - found.total()

    def _tell(self, more: int) -> None:
        self._done += more
        if self._listener:
            self._listener(self._done, self._total)
        self.report.stopped = self._stop.is_set() and self._done < self._total


def segment(
    store: Store,
    names: str | Sequence[str] | None,
    where: filters.Where | None,
    executor: Executor | None,
    progress: bool | workers.Listener,
    stop: threading.Event | None,
) -> SegmentReport:
    drafts.refresh(store)
    wanted = None if names is None else anatomy.expanded(store, names)
    groups = examples.groups(store, wanted)
    _require_examples(store, names, groups)
    rounds = [_Round(store, group, wanted, where) for group in groups]
    stop, total = stop or threading.Event(), sum(len(each.due) for each in rounds)
    with workers.bar(progress is True and total > 0, "Outlining", "images") as bar:
        running = _Segmenting(executor, progress if callable(progress) else bar, stop, total)
        running.report.unchanged = sum(each.unchanged for each in rounds)
        for each in rounds:
            if each.due:
                running.run(each)
    return running.report


def _require_examples(store: Store, names: str | Sequence[str] | None, groups: list[Group]) -> None:
    shown = {name for group in groups for name in group.shown}
    if names is None and not shown:
        raise InputError("Nothing is outlined yet. Outline a few pictures or volumes with `annotate` first.")
    for name in anatomy.listed(names or ()):
        if shown.isdisjoint(anatomy.expanded(store, name)):
            raise InputError(f"No outline of {name!r} was drawn or accepted, so there is nothing to learn it from.")
