"""Expectation-maximisation for Gaussians with diagonal covariances, from a start that involves no chance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hrag.compiled import vector_kernel

Floats = NDArray[np.float64]

VARIANCE_FLOOR = 0.01
"""Added to every variance, so that no deviation is below a tenth of a grey level."""
TOLERANCE = 1e-3
"""EM stops when the mean log-likelihood of a point changes by less."""
MOST_STEPS = 100


class Mixture(NamedTuple):
    """Clusters by falling prior. One that holds no point has a prior of zero."""

    mean: Floats
    variance: Floats
    prior: Floats
    membership: Floats
    """(clusters, points): the probability that each point belongs to each cluster."""
    likelihood: float
    """The mean log-likelihood of a point."""


def fit(points: NDArray[np.floating], clusters: int) -> Mixture:
    """Fit a mixture to (points, features)."""
    features = np.ascontiguousarray(points.T, np.float64)
    membership = start(features[0], clusters)
    mean, variance = np.empty((2, clusters, len(features)))
    prior, best = np.empty(clusters), np.empty(len(points))
    likelihood = -math.inf
    _maximise(features, membership, mean, variance, prior)
    for _ in range(MOST_STEPS):
        _log_odds(features, mean, variance, prior, membership, best)
        np.exp(membership, out=membership)
        previous, likelihood = likelihood, _normalise(membership, best)
        _maximise(features, membership, mean, variance, prior)
        if abs(likelihood - previous) < TOLERANCE:
            break
    order = np.argsort(-prior, kind="stable")
    return Mixture(mean[order], variance[order], prior[order], membership[order], likelihood)


def choose(points: NDArray[np.floating], most: int, independent: float) -> Mixture:
    """The mixture with the best Bayesian information criterion, counting the points as `independent` observations."""
    price = (2 * points.shape[1] + 1) * math.log(max(independent, 2)) / 2
    candidates = (fit(points, clusters) for clusters in range(1, most + 1))
    return max(candidates, key=lambda each: each.likelihood * independent - price * len(each.prior))


def classify(
    points: NDArray[np.floating],
    mean: NDArray[np.floating],
    variance: NDArray[np.floating],
    prior: NDArray[np.floating],
) -> NDArray[np.intp]:
    """The most probable cluster of each point."""
    odds = np.empty((len(prior), len(points)))
    features, centres, spreads, shares = (
        np.array(each, float, order="C") for each in (points.T, mean, variance, prior)
    )
    _log_odds(features, centres, spreads, shares, odds, np.empty(len(points)))
    return odds.argmax(axis=0)


def start(values: Floats, clusters: int) -> Floats:
    """Memberships that cut the points into equal parts by their values. Equal values stay together."""
    cuts = np.sort(values)[np.arange(1, clusters) * len(values) // clusters]
    return (np.searchsorted(cuts, values) == np.arange(clusters)[:, None]).astype(np.float64)


@vector_kernel
def _maximise(features: Floats, membership: Floats, mean: Floats, variance: Floats, prior: Floats) -> None:
    count = features.shape[1]
    for cluster in range(len(prior)):
        belongs, mass = membership[cluster], 0.0
        for point in range(count):
            mass += belongs[point]
        prior[cluster] = mass / count
        mass = max(mass, 1e-300)
        for feature in range(len(features)):
            values, total, spread = features[feature], 0.0, 0.0
            for point in range(count):
                total += belongs[point] * values[point]
            centre = total / mass
            for point in range(count):
                spread += belongs[point] * (values[point] - centre) ** 2
            mean[cluster, feature] = centre
            variance[cluster, feature] = spread / mass + VARIANCE_FLOOR


@vector_kernel
def _log_odds(features: Floats, mean: Floats, variance: Floats, prior: Floats, odds: Floats, best: Floats) -> None:
    """Fill `best` with each point's greatest weighted log-density, and `odds` with every cluster's, less that."""
    count = features.shape[1]
    for cluster in range(len(prior)):
        line, constant = odds[cluster], np.log(prior[cluster])
        for feature in range(len(features)):
            constant -= 0.5 * np.log(2 * np.pi * variance[cluster, feature])
        for point in range(count):
            line[point] = constant
        for feature in range(len(features)):
            values, centre, scale = features[feature], mean[cluster, feature], 0.5 / variance[cluster, feature]
            for point in range(count):
                line[point] -= scale * (values[point] - centre) ** 2
        for point in range(count):
            best[point] = max(best[point], line[point]) if cluster else line[point]
    for cluster in range(len(prior)):
        line = odds[cluster]
        for point in range(count):
            # An exponential that underflows is slow, so the least odds are raised to what `_normalise` takes for none.
            line[point] = max(line[point] - best[point], -100.0)


@vector_kernel
def _normalise(odds: Floats, best: Floats) -> float:
    """Turn odds into probabilities, and give the mean log-likelihood."""
    clusters, count = odds.shape
    totals = np.zeros(count)
    for cluster in range(clusters):
        line = odds[cluster]
        for point in range(count):
            line[point] = line[point] if line[point] > 1e-40 else 0.0
            totals[point] += line[point]
    for cluster in range(clusters):
        line = odds[cluster]
        for point in range(count):
            line[point] /= totals[point]
    likelihood = 0.0
    for point in range(count):
        likelihood += best[point] + np.log(totals[point])
    return likelihood / count
