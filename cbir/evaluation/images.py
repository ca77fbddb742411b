"""Scoring search on an archive's own labels, never counting the query's patient or group."""

import os
from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.evaluation import suspects
from cbir.evaluation.intervals import estimate
from cbir.evaluation.rankers import THUMBNAIL, Searches, spread
from cbir.evaluation.results import RECALLS, Evaluation, RegionEvaluation, Scores
from cbir.methods import registry
from cbir.search.cohort import Cohort, Item
from cbir.search.options import Options
from cbir.store.querying.filters import Where
from cbir.store.store import Store

__all__ = ["Evaluation", "RegionEvaluation", "evaluate"]

QUERIES = 1000
REGION_QUERIES = 100
VOLUME_QUERIES = 200
SUSPECTS = 20
_ON_REQUEST = ("structures",)
"""Methods that can search only with some images."""

_Measured = dict[str | None, list[list[float]]]
"""By label, and under None for all: each query's family, and then its figures."""


def evaluate(
    store: Store,
    regions: str | os.PathLike[str] | None,
    methods: Sequence[str] | None,
    k: int,
    queries: int | None,
    where: Where | None,
) -> Evaluation | RegionEvaluation:
    k = int(Options(k).k)
    if queries is not None and not (isinstance(queries, Integral) and queries > 0):
        raise InputError(f"queries must be a whole number from 1 up, not {queries!r}")
    known = registry.names("image" if regions is None else "mark")
    usual = [name for name in known if name not in _ON_REQUEST]
    names = [methods] if isinstance(methods, str) else list(methods or usual)
    if unknown := [name for name in names if name not in (*known, THUMBNAIL)]:
        raise InputError(f"The method {unknown[0]!r} cannot be scored here. Choose from {', '.join(known)}.")
    names = list(dict.fromkeys([*names, THUMBNAIL]))
    if regions is None:
        return _evaluate_images(Cohort(store, where, having=["label"]), names, k, queries)
    from cbir.evaluation.boxes import evaluate_regions

    return evaluate_regions(Cohort(store, where), regions, names, k, queries or REGION_QUERIES)


def _evaluate_images(cohort: Cohort, names: list[str], k: int, count: int | None) -> Evaluation:
    """A result is right if it shares a label with the query and, for one label's figures, if it has that label."""
    if not len(cohort.rows):
        raise InputError("None of these images has a label. Attach a table with a `label` column, by `cbir label`.")
    items, stored = cohort.items("label"), cohort.values("label")
    whole = sum(item.volume is not None for item in items)
    if whole == 1:  # It has no other volume to find.
        items, whole = [Item(row, (row,)) for row in cohort.rows.tolist()], 0
    queries = spread(items, count or (VOLUME_QUERIES if 2 * whole > len(items) else QUERIES))
    if not any(cohort.others(item.row).any() for item in queries):
        raise InputError("All the labelled images are of one patient or group, so no result would count.")
    bearers = defaultdict(list)
    for row in cohort.rows.tolist():
        for label in suspects.labels_of(stored[row]):
            bearers[label].append(row)
    labelled = {label: np.array(rows) for label, rows in bearers.items()}
    searches, families = Searches(cohort, k), cohort.families()
    measured: dict[str, _Measured] = {name: defaultdict(list) for name in (*names, "chance")}
    for name in names:
        for item in queries:
            ranked, family = searches.whole(name, item), families[item.row]
            own = suspects.labels_of(stored[item.row])
            rights: dict[str | None, Any] = {label: np.isin(ranked, labelled[label], kind="table") for label in own}
            for kind, right in (rights | {None: np.logical_or.reduce(list(rights.values()))}).items():
                measured[name][kind].append([family, *_measure(right, k)])
                if name == names[0]:
                    measured["chance"][kind].append([family, *_by_chance(int(right.sum()), len(right), k)])
    scores = {name: _scores(each, None) for name, each in measured.items()}
    groups = len({families[item.row] for item in queries})
    doubtful = suspects.among_labelled(cohort, items, k)[1][:SUSPECTS]
    return Evaluation(k, len(cohort.rows), len(queries), groups, scores, doubtful, whole)


def _measure(right: NDArray[np.bool_], k: int) -> list[float]:
    """P@1, P@k, the average precision, and the precision on reaching each recall."""
    places = np.flatnonzero(right) + 1
    if not len(places):
        return [0.0] * (3 + len(RECALLS))
    precision = np.arange(1, len(places) + 1) / places
    reached = np.maximum(np.ceil(np.multiply(RECALLS, len(places)) - 1e-9).astype(int), 1) - 1
    return [float(right[0]), right[:k].sum() / k, precision.mean(), *precision[reached]]


def _by_chance(relevant: int, total: int, k: int) -> list[float]:
    """What `_measure` gives on average for a shuffled ranking. The curve is drawn level, at the share that is right."""
    if not relevant:
        return [0.0] * (3 + len(RECALLS))
    share, beside = relevant / total, (relevant - 1) / max(total - 1, 1)
    average = beside + (1 - beside) * (1 / np.arange(1, total + 1)).mean()
    return [share, share * min(k, total) / k, average, *[share] * len(RECALLS)]


def _scores(measured: _Measured, label: str | None) -> Scores:
    by_class = {} if label is not None else {each: _scores(measured, each) for each in sorted(filter(None, measured))}
    figures = np.array(measured[label])
    first, top, average = estimate(figures[:, 1:4], figures[:, 0].astype(int))
    return Scores(len(figures), first, top, average, tuple(figures[:, 4:].mean(axis=0).tolist()), by_class)
