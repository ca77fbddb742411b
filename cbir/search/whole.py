"""The default search for a whole picture: the cosine of signatures, lifted for copies that a fingerprint finds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir import signature
from cbir.search.ranking import Box, Correspondence, Example, Features, Pool, Ranking, combine
from cbir.signature import fingerprints, framing

_DEEP_SHARE = 0.5
_SHORTLIST = 200
_CANDIDATE_PARTS = 48
_LEAST_LIKENESS = 0.6  # of the best pair's
_MOST_PAIRS = 6


def _shares(deep: bool) -> dict[str, float]:
    return {"signature": 1 - _DEEP_SHARE, "deep": _DEEP_SHARE} if deep else {"signature": 1}


def vectors(column: Callable[[str], NDArray[Any]], deep: bool = False) -> NDArray[np.float32]:
    """Unit vectors. Two pictures that are not copies score `(1 + their dot product) / 2`."""
    return np.concatenate([column(name) * share**0.5 for name, share in _shares(deep).items()], axis=-1)


def rank(like: Sequence[Example], unlike: Sequence[Example], pool: Pool, *, deep: bool = False) -> Ranking:
    """Score every row, exactly. `deep` says that the archive has the column of that name."""
    scores = combine(*([_scores(example.features, pool, deep) for example in group] for group in (like, unlike)))
    rows = pool.shortlist(scores, _SHORTLIST)
    return Ranking(rows, scores[rows])


def _scores(query: Features, pool: Pool, deep: bool) -> NDArray[np.float32]:
    scores = np.add.reduce([pool.column(name) @ (query.column(name) * share) for name, share in _shares(deep).items()])
    agreements = fingerprints.agreements(query.column("fingerprint"), pool.column("fingerprint"))
    np.maximum(scores, agreements, out=scores, where=agreements > 0)
    scores = (scores + 1) / 2
    scores[scores > 1 - 1e-6] = 1  # a unit vector's square, but for rounding
    return np.maximum(scores, 0)


def explain(query: Example, found: Example) -> list[Correspondence]:
    """Pairs of disjoint regions, each weighted by what it adds to the cosine of the two signatures.

    A copy is first brought back to the query's orientation. Pictures with no parts in common are paired as wholes.
    """
    ours, our_masks = _parts(query.features)
    theirs, their_masks = _parts(found.features)
    our_vectors = signature.describe_parts(query.features.grey, our_masks)
    if fingerprints.agreements(query.features.column("fingerprint"), found.features.column("fingerprint")[None])[0]:
        their_vectors = signature.describe_parts(*_as_in(query.features.grey, found.features.grey, their_masks))
    else:
        their_vectors = signature.describe_parts(found.features.grey, their_masks)
    added = our_vectors @ their_vectors.T
    cosines = added / (np.outer(np.linalg.norm(our_vectors, axis=1), np.linalg.norm(their_vectors, axis=1)) + 1e-9)
    merit = cosines * np.outer(_interest(our_vectors, our_masks), _interest(their_vectors, their_masks))
    merit[cosines < _LEAST_LIKENESS * cosines.max(initial=0, where=merit > 0)] = 0
    pairs: list[Correspondence] = []
    while len(pairs) < _MOST_PAIRS and merit.size and merit.max() > 0:
        a, b = divmod(int(merit.argmax()), len(theirs))
        pairs.append(_pair(query.features, ours[a], found.features, theirs[b], added[a, b]))
        merit[(our_masks & our_masks[a]).any((1, 2))] = 0
        merit[:, (their_masks & their_masks[b]).any((1, 2))] = 0
    return sorted(pairs, key=lambda pair: -pair.weight) or [_pair(query.features, 0, found.features, 0, 1)]


def _interest(vectors: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.floating]:
    """Highest for a part that makes a quarter of the signature. None for background, which adds little for its area."""
    lengths = np.linalg.norm(vectors, axis=1)
    return np.minimum(4 * lengths, 1 / (4 * lengths + 1e-9)) ** 0.3 * (lengths > np.maximum(masks.mean((1, 2)), 0.04))


def _as_in(original: NDArray[np.uint8], copy: NDArray[np.uint8], masks: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """A copy and its masks, turned, mirrored and inverted to look like the original."""

    def oriented(array: NDArray, way: int) -> NDArray:
        return np.rot90(array if way < 4 else array[..., ::-1], way, axes=(-2, -1))

    ours, theirs = (framing.resample(grey, framing.trimmed(grey), 32, 32) for grey in (original, copy))
    covariances = np.array([np.vdot(ours - ours.mean(), oriented(theirs, way)) for way in range(8)])
    way = int(np.abs(covariances).argmax())
    return oriented(copy if covariances[way] > 0 else ~copy, way), oriented(masks, way)


def _parts(features: Features) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The numbers and masks of the strongest regions that are neither specks nor most of the picture."""
    regions = features.regions
    sizes = regions.area / regions.area[0]
    numbers = np.flatnonzero((sizes >= 0.005) & (sizes <= 0.4))
    numbers = numbers[np.argsort(-regions.strength[numbers], kind="stable")[:_CANDIDATE_PARTS]]
    masks = np.array([regions.mask(number) for number in numbers.tolist()], np.bool_)
    return numbers, masks.reshape(-1, *regions.shape)


def _pair(query: Features, query_region: int, found: Features, region: int, weight: float) -> Correspondence:
    return Correspondence(_box(query, query_region), _box(found, region), float(weight), int(query_region), int(region))


def _box(features: Features, region: int) -> Box:
    height, width = features.regions.shape
    left, top, right, bottom = features.regions.boxes[region].tolist()
    return left / width, top / height, right / width, bottom / height
