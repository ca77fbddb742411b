"""Eq. 4-10 of Iakovidis et al., on packed patterns, and the couplings that say which specimens meet."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from hrag.compiled import kernel, vector_kernel

Coupling = Literal["all", "transport"]
Packed = NDArray[np.float32]
Floats = NDArray[np.float64]

_BLOCK = 128
"""Patterns are compared this many at a time, side by side in the processor's vector lanes."""
_NOTHING = 1e-12


def similarity(query: Packed, stored: Packed, coupling: Coupling = "all") -> Floats:
    """The similarity of one packed pattern to each of many: Eq. 10, or its mean under the best transport plan."""
    if _checked(coupling) == "all":
        return _scan(*_read_only(query, stored))[0]
    return contributions(query, stored, coupling).sum(axis=(1, 2))


def transport_bound(query: Packed, stored: Packed) -> Floats:
    """A quick figure that the similarity by transport never exceeds."""
    return _scan(*_read_only(query, stored))[1]


def contributions(query: Packed, stored: Packed, coupling: Coupling = "all") -> Floats:
    """(stored, query's specimens, their specimens): what each pair of specimens adds to the similarity."""
    query, stored = _read_only(query, stored)
    alike = np.empty((len(query), len(query), len(stored)))
    _compare(query, stored, alike)
    alike = np.ascontiguousarray(alike.transpose(2, 0, 1))
    supply, demands = query[:, -1].astype(np.float64), stored[:, :, -1].astype(np.float64)
    if _checked(coupling) == "all":
        return alike * supply[:, None] * demands[:, None, :] / len(query) ** 2
    return alike * _transport(alike, supply, demands)


def _checked(coupling: Coupling) -> Coupling:
    if coupling not in get_args(Coupling):
        raise InputError(f"coupling must be 'all' or 'transport', not {coupling!r}")
    return coupling


def _read_only(query: Packed, stored: Packed) -> tuple[Packed, Packed]:
    """Views of one kind, so that each kernel is compiled once."""
    if stored.shape[1:] != query.shape:
        raise InputError("these patterns were made with different settings, so they cannot be compared")
    query, stored = (np.ascontiguousarray(each, np.float32).view() for each in (query, stored))
    query.flags.writeable = stored.flags.writeable = False
    return query, stored


@vector_kernel
def _compare(query: Packed, stored: Packed, alike: Floats) -> None:
    """Fill `alike[i, j, row]` with the mean of structure and measure similarity: Eq. 9 before its priors."""
    count, specimens, width = stored.shape
    features = width // 2
    lanes = np.empty((width, count))
    for j in range(specimens):
        for row in range(count):
            for place in range(width):
                lanes[place, row] = stored[row, j, place]
        for i in range(specimens):
            line, prior, priors = alike[i, j], np.float64(query[i, width - 1]), lanes[width - 1]
            for row in range(count):
                line[row] = 0.0
            for feature in range(features):
                mean, std = np.float64(query[i, feature]), np.float64(query[i, features + feature])
                means, stds = lanes[feature], lanes[features + feature]
                for row in range(count):
                    gap, narrow, wide = abs(mean - means[row]), min(std, stds[row]), max(std, stds[row])
                    product = gap * wide / (narrow * narrow) if narrow > 0 else 1.0  # Eq. 5 times Eq. 6
                    line[row] += max(0.0, 1 - product) if gap > 0 else 1.0  # Eq. 7
            for row in range(count):
                line[row] = (line[row] / features + 1 - abs(prior - priors[row])) / 2  # Eq. 8 and Eq. 4


@vector_kernel
def _scan(query: Packed, stored: Packed) -> Floats:
    """Eq. 10 for each row, and the bound that follows if every specimen of one side moves to its best partner."""
    count, specimens, width = stored.shape
    scores = np.empty((2, count))
    alike = np.empty((specimens, specimens, _BLOCK))
    for first in range(0, count, _BLOCK):
        block = stored[first : first + _BLOCK]
        _compare(query, block, alike)
        for row in range(len(block)):
            total = forward = backward = 0.0
            for i in range(specimens):
                mine, theirs = np.float64(query[i, width - 1]), np.float64(block[row, i, width - 1])
                best_of_theirs = best_of_mine = 0.0
                for j in range(specimens):
                    total += alike[i, j, row] * mine * block[row, j, width - 1]
                    best_of_theirs = max(best_of_theirs, alike[i, j, row])
                    best_of_mine = max(best_of_mine, alike[j, i, row])
                forward += mine * best_of_theirs
                backward += theirs * best_of_mine
            scores[0, first + row] = total / specimens**2
            scores[1, first + row] = min(forward, backward)
    return scores


@kernel
def _transport(gains: Floats, supply: Floats, demands: Floats) -> Floats:
    """For each row, the plan that moves the query's priors onto the row's with the greatest gain.

    Successive longest paths: mass goes forward along any pair, and back along a pair that already carries some.
    """
    count, size = demands.shape
    plans = np.zeros((count, size, size))
    left, wanted, at_source, at_sink = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    before_source, before_sink = np.empty(size, np.intp), np.empty(size, np.intp)
    for row in range(count):
        gain, plan = gains[row], plans[row]
        for i in range(size):
            left[i], wanted[i] = supply[i], demands[row, i]
        while True:
            for i in range(size):
                at_source[i] = 0.0 if left[i] > _NOTHING else -np.inf
                at_sink[i], before_source[i] = -np.inf, -1
            improved = True
            while improved:
                improved = False
                for i in range(size):
                    for j in range(size):
                        if at_source[i] + gain[i, j] > at_sink[j] + _NOTHING:
                            at_sink[j], before_sink[j], improved = at_source[i] + gain[i, j], i, True
                        elif plan[i, j] > _NOTHING and at_sink[j] - gain[i, j] > at_source[i] + _NOTHING:
                            at_source[i], before_source[i], improved = at_sink[j] - gain[i, j], j, True
            end, longest = -1, -np.inf
            for j in range(size):
                if wanted[j] > _NOTHING and at_sink[j] > longest:
                    end, longest = j, at_sink[j]
            if end < 0:
                break
            mass, i = wanted[end], before_sink[end]
            while before_source[i] >= 0:
                mass = min(mass, plan[i, before_source[i]])
                i = before_sink[before_source[i]]
            mass = min(mass, left[i])
            left[i] -= mass
            wanted[end] -= mass
            while end >= 0:
                i = before_sink[end]
                plan[i, end] += mass
                end = before_source[i]
                if end >= 0:
                    plan[i, end] -= mass
    return plans
