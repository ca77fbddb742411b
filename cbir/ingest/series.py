"""From plans to jobs. The files of a series wait for each other, since they share a grey scale and make volumes."""

import contextlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from cbir import images, workers
from cbir.errors import UnreadableError
from cbir.ingest.planning import Plan
from cbir.ingest.selection import Selection, places_of, volumes_in
from cbir.ingest.task import Job, find_scales, scale_of
from cbir.store import graph
from cbir.store.people import patients
from cbir.store.pictures import files
from cbir.store.stacks import slices
from cbir.store.store import Store

_FEWEST_FRAMES_A_JOB, _MOST_FRAMES_A_JOB = 16, 500
_WAITING_FRAMES = 250
"""With so many waiting, all but the latest series are taken to be whole once the walk leaves a folder."""
_NEAR = 0.25
"""A stored grey scale stays while its ends are within this share of its range from the whole series' own."""

Scales = Mapping[str, "images.Scale | None"]


def jobs(plans: Iterable[Plan], executor: Executor | None, given: Scales) -> Iterator[tuple[Plan, Job]]:
    """`given` are grey scales that are settled, by path."""
    waiting: dict[Hashable, list[Plan]] = {}
    latest: Hashable = None
    frames, folder = 0, None
    for plan in plans:
        path = plan.source.path
        if plan.header.frames == 1 and not any(places_of(plan.header)):
            yield plan, Job(path, plan.frames)
            continue
        key = images.series_key(path, plan.header)
        if frames >= _WAITING_FRAMES and (Path(path).parent != folder or plan.header.frames > 1):
            going_on = {key: waiting.pop(key)} if key == latest else {}
            yield from _of_series(list(waiting.values()), executor, given)
            waiting, frames = going_on, 0
        waiting.setdefault(key, []).append(plan)
        frames, folder, latest = frames + len(plan.frames), Path(path).parent, key
    yield from _of_series(list(waiting.values()), executor, given)


def _of_series(series: list[list[Plan]], executor: Executor | None, given: Scales) -> Iterator[tuple[Plan, Job]]:
    asked = [
        [(plan.source.path, plan.header) for plan in plans] if _needs_scale(plans, given) else [] for plans in series
    ]
    found = iter(_scales([files for files in asked if files], executor))
    for plans, measured in zip(series, asked, strict=True):
        scales = next(found) if measured else [given.get(plan.source.path) for plan in plans]
        for plan, scale, in_volumes in zip(plans, scales, _slices(plans), strict=True):
            # A compressed file is read from its start for each job, so each core gets one long run of it.
            runs = max(min(workers.shared().count, len(plan.frames) // _FEWEST_FRAMES_A_JOB), 1)
            size = min(math.ceil(len(plan.frames) / runs), _MOST_FRAMES_A_JOB)
            for start in range(0, len(plan.frames), size):
                yield plan, Job(plan.source.path, plan.frames[start : start + size], scale, in_volumes)


def _needs_scale(plans: list[Plan], given: Scales) -> bool:
    """A file that is one job finds its own, and so does CT."""
    several = len(plans) > 1 or len(plans[0].frames) >= 2 * _FEWEST_FRAMES_A_JOB
    return several and not all(plan.source.path in given or plan.header.hounsfield for plan in plans)


def _scales(
    series: list[list[tuple[str, "images.Header"]]], executor: Executor | None
) -> list[list["images.Scale | None"]]:
    results = workers.shared().map(find_scales, series, executor, crashed=_no_scales)
    return [scales for _, scales in results]


def _no_scales(files: Sequence[object]) -> list["images.Scale | None"]:
    return [None] * len(files)


def _slices(plans: list[Plan]) -> list[frozenset[int]]:
    """For each file, the frames that lie in a volume."""
    found: list[set[int]] = [set() for _ in plans]
    for volume in volumes_in([(plan.header, range(plan.header.frames)) for plan in plans]):
        for n, frame in volume:
            found[n].add(frame)
    return list(map(frozenset, found))


def note_blanks(store: Store, paths: Sequence[str]) -> None:
    """Record where these blank files lie, so that their series' volumes keep their true grids."""
    places: dict[tuple[str | None, str], dict[str, str]] = defaultdict(dict)
    for path in paths:
        with contextlib.suppress(UnreadableError):
            header = images.inspect(path)
            if place := places_of(header)[0]:
                (lineage,) = patients.settle(store.connection.rows, [store.pseudonyms.lineage(header.identity)])
                places[lineage.series, f"{Path(path).parent}".rstrip(os.sep) + os.sep][path] = place.to_json()
    if any(series is None for series, _ in places):
        slices.give_series(store)
    for (series, folder), blank in places.items():
        graph.write(store.connection, partial(slices.note_blanks, series=series, folder=folder, places=blank))


def settle_scales(store: Store, selection: Selection, executor: Executor | None) -> Scales:
    """Give one grey scale to each series that came in several adds, and mark the slices that lack it to be read again.

    Returns the scale for each of their files.
    """
    settled: dict[str, images.Scale | None] = {}
    marked: list[str] = []
    for series in slices.with_mixed_scales(store):
        stored = [each for each in slices.of_series(store, series) if each.volume]
        for alike in slices.sharing_a_scale(stored) if any(selection.covers(each.path) for each in stored) else ():
            scale = _common_scale(alike, executor) if slices.mixed_scales(alike) else None
            for each in alike:
                if scale and each.scale != scale.to_json() and images.exists(each.path):
                    settled[each.path] = scale
                    marked.append(each.id)
    if marked:
        graph.write(store.connection, partial(files.read_again, ids=marked))
    return settled


def _common_scale(alike: Sequence[slices.Slice], executor: Executor | None) -> "images.Scale | None":
    """That of the slices whose files are away, or else the commonest if it still suits, or else a new one."""
    away = [each.scale for each in alike if each.scale and not images.exists(each.path)]
    stored = Counter(away or filter(None, (each.scale for each in alike))).most_common(1)
    common = images.Scale.from_json(stored[0][0])
    if away or common.hounsfield:
        return common
    paths = [each.path for each in alike]
    ((_, whole),) = workers.shared().map(scale_of, [paths], executor, crashed=lambda _: None)
    if not whole or whole.skip:
        return common
    near = max(abs(whole.low - common.low), abs(whole.high - common.high)) <= _NEAR * (common.high - common.low)
    return common if near else whole
