"""Ranking by the measures of shared structures, and saying how they compare."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.methods.contract import Box, Chance, Correspondence, Example, Measures, Pool, Ranking, combine

CHANCE = Chance(0.6, 0.1)
_UNITS = {"size": 0.5, "size beside the others": 0.4, "elongation": 0.7, "compactness": 0.3, "grey": 0.5}
"""The difference in each that counts as one: in logarithms, but for grey, which runs from 0 to 1."""
_SOFTNESS = 2.0
"""The distance at which a score falls to 1/e."""


def _described(measures: Mapping[str, Any] | None) -> list[float]:
    if measures is None:
        return [np.nan] * 5
    size = measures["area_mm2"] or measures["volume_ml"] or np.nan
    return [size, *(measures[key] for key in ("share", "elongation", "compactness", "brightness"))]


def _differences(query: Measures, others: Sequence[Measures]) -> NDArray[np.float64]:
    """For each other, each of the query's structures, and each of `_UNITS`. NaN where the structure is not shared.

    Sizes are in millimetres where both have a spacing, and otherwise shares of the picture.
    """
    table = np.array([[_described(each.get(name)) for name in query] for each in (query, *others)], float)
    table[..., :-1] = np.log(table[..., :-1])
    apart = table[1:] - table[0]
    size = np.where(np.isnan(apart[..., 0]), apart[..., 1], apart[..., 0])
    shared = np.maximum(np.isfinite(size).sum(axis=1, keepdims=True), 1)
    apart[..., 0], apart[..., 1] = size, size - np.nansum(size, axis=1, keepdims=True) / shared
    return apart / list(_UNITS.values())


def _scores(query: Measures, others: Sequence[Measures]) -> NDArray[np.float64]:
    """One distance over all that is shared. A structure that the other lacks takes away its part of the score."""
    squares = np.square(_differences(query, others)).sum(axis=2)
    shared = np.isfinite(squares).sum(axis=1)
    return np.exp(-np.sqrt(np.nansum(squares, axis=1) / np.maximum(shared, 1)) / _SOFTNESS) * shared / len(query)


def _measured(example: Example) -> Measures:
    if measured := example.features.measures():
        return measured
    raise InputError("This query has no structures to compare. Outline it with `annotate`, or run `segment`, first.")


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    """Only what shares a structure with an example is ranked."""
    wanted, unwanted = (list(map(_measured, side)) for side in (like, unlike))
    names = {name for query in wanted for name in query}
    stored = {row: measured for row, measured in pool.measures().items() if not names.isdisjoint(measured)}
    others = list(stored.values())
    scores = combine(*([_scores(query, others) for query in side] for side in (wanted, unwanted)))  # type: ignore[call-arg]
    return Ranking(np.fromiter(stored, np.intp), scores)


def explain(query: Example, found: Example) -> list[Correspondence]:
    ours, theirs = _measured(query), found.features.measures()
    distances = np.linalg.norm(_differences(ours, [theirs])[0], axis=1)
    return [
        Correspondence(
            _box(ours[name]),
            _box(theirs[name]),
            float(np.exp(-distance / _SOFTNESS)),
            name=name,
            reason=_reason(ours[name], theirs[name]),
        )
        for name, distance in zip(ours, distances, strict=True)
        if name in theirs
    ]


def _box(measures: Mapping[str, Any]) -> Box:
    return tuple(measures["upright_box"])


def _reason(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """The result's measures against the query's."""
    size = f"{theirs['share']:.2%} of the image against {ours['share']:.2%}"
    for key, unit in (("area_mm2", "mm²"), ("volume_ml", "mL")):
        if ours[key] and theirs[key]:
            size = f"{_rounded(theirs[key])} {unit} against {_rounded(ours[key])}"
    others = (f"{key} {theirs[key]:.2f} against {ours[key]:.2f}" for key in ("elongation", "compactness", "brightness"))
    return ", ".join([size, *others])


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
