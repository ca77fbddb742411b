"""Scoring search on an archive's own labels, never counting the query's patient or group."""

import os
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.evaluation import suspects
from cbir.evaluation.intervals import estimate
from cbir.evaluation.rankers import THUMBNAIL, Trial, spread
from cbir.evaluation.results import RECALLS, Evaluation, RegionEvaluation, Scores
from cbir.methods import registry
from cbir.methods.contract import Example
from cbir.search.cohort import Cohort
from cbir.search.engine import Options
from cbir.store.filters import Where
from cbir.store.store import Store

__all__ = ["Evaluation", "RegionEvaluation", "evaluate"]

QUERIES = 1000
REGION_QUERIES = 100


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
    names = [methods] if isinstance(methods, str) else list(methods or known)
    if unknown := [name for name in names if name not in (*known, THUMBNAIL)]:
        raise InputError(f"The method {unknown[0]!r} cannot be scored here. Choose from {', '.join(known)}.")
    names = list(dict.fromkeys([*names, THUMBNAIL]))
    if regions is None:
        return _evaluate_images(Cohort(store, where, having=["label"]), names, k, queries or QUERIES)
    from cbir.evaluation.boxes import evaluate_regions

    return evaluate_regions(Cohort(store, where), regions, names, k, queries or REGION_QUERIES)


def _evaluate_images(cohort: Cohort, names: list[str], k: int, count: int) -> Evaluation:
    if not cohort.images:
        raise InputError("None of these images has a label. Attach a table with a `label` column, by `cbir label`.")
    trial, labels, rows = Trial(cohort, k), cohort.codes("label"), spread(cohort.rows.tolist(), count)
    if not any(cohort.others(row).any() for row in rows):
        raise InputError("All the labelled images are of one patient or group, so no result would count.")
    measured: dict[str, list[list[float]]] = {}
    for name in names:
        rank, measured[name], measured["chance"] = trial.method(name, marked=False), [], []
        for row in rows:
            ranked, _ = trial.ranked(rank, Example(trial.features(row)), row)
            right = labels[ranked] == labels[row]
            measured[name].append(_measure(right, k))
            if name == names[-1]:
                measured["chance"].append(_by_chance(int(right.sum()), len(right), k))
    groups = cohort.families()[rows]
    classes = np.array([str(cohort.images[row].label) for row in rows])
    scores = {name: _scores(np.array(measured[name]), groups, classes) for name in (*names, "chance")}
    return Evaluation(k, len(cohort.rows), len(rows), len(set(groups.tolist())), scores, suspects.find(cohort, k))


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


def _scores(measured: NDArray[np.float64], groups: NDArray[np.int32], classes: NDArray[np.str_] | None) -> Scores:
    labels = [] if classes is None else np.unique(classes).tolist()
    by_class = {label: _scores(measured[classes == label], groups[classes == label], None) for label in labels}
    first, top, average = estimate(measured[:, :3], groups)
    return Scores(len(measured), first, top, average, tuple(measured[:, 3:].mean(axis=0).tolist()), by_class)
