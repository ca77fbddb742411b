"""Scoring search by box on a user's own outlines."""

import os
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.errors import InputError
from cbir.evaluation import outlines
from cbir.evaluation.intervals import estimate
from cbir.evaluation.rankers import Searches, spread
from cbir.evaluation.results import RECALLS, RegionEvaluation, RegionScores
from cbir.methods.contract import Example
from cbir.search import grid, marks
from cbir.search.cohort import Cohort


def evaluate_regions(
    cohort: Cohort, table: str | os.PathLike[str], names: list[str], k: int, count: int
) -> RegionEvaluation:
    drawn, unmatched = outlines.read(cohort, table)
    cohort.relate(cohort.coded((each.image.row, each.group) for each in drawn))
    truth = defaultdict(list)
    for each in drawn:
        truth[each.image.row, each.label].append(each.box)

    searches, queries, refused = Searches(cohort, k), spread(drawn, count), {}
    overlaps = {name: np.zeros((len(queries), k)) for name in names}
    for number, query in enumerate(queries):
        features = searches.features(query.image.row)
        try:
            example = Example(features, marks.mark_of(features, query.image, {"box": query.box}))
        except InputError as error:
            refused[query.line] = str(error)
            continue
        for name in names:
            rows, boxes = searches.marked(name, example, query.image.row)
            for place, (row, box) in enumerate(zip(rows.tolist(), boxes.tolist(), strict=True)):
                if right := truth.get((row, query.label)):
                    found = np.array(grid.to_pixels(box, cohort.images[row]), float)
                    overlaps[name][number, place] = overlap(found, np.array(right, float)).max()

    groups = cohort.families()[[query.image.row for query in queries]]
    classes = np.array([query.label for query in queries])
    scores = {name: _scores(overlaps[name], groups, classes) for name in names}
    outlined = len({each.image.row for each in drawn})
    return RegionEvaluation(k, len(cohort.rows), outlined, len(queries), scores, unmatched, refused)


def _scores(overlaps: NDArray[np.float64], groups: NDArray[np.int32], classes: NDArray[np.str_] | None) -> RegionScores:
    labels = [] if classes is None else np.unique(classes).tolist()
    by_class = {label: _scores(overlaps[classes == label], groups[classes == label], None) for label in labels}
    strict, loose = estimate(np.column_stack([(overlaps >= least).mean(axis=1) for least in (0.5, 0.25)]), groups)
    curve = tuple(float((overlaps >= least).mean()) for least in RECALLS[1:])
    return RegionScores(len(overlaps), strict, loose, curve, by_class)
