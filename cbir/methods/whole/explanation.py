"""Why two whole pictures match: the pairs of regions that add most to the cosine of their signatures."""

import numpy as np
from numpy.typing import NDArray

from cbir.methods import whole as signature
from cbir.methods.contract import Box, Correspondence, Example, Features
from cbir.methods.whole import fingerprints, framing, thumbnails

_CANDIDATE_PARTS = 48
_LEAST_LIKENESS = 0.6  # of the best pair's
_MOST_PAIRS = 6
_MIRROR = 4
"""Of the eight ways to orient a picture, the one that only swaps left and right."""
_MIRROR_LEAD = 0.15
"""By how much a mirror image must correlate better. The body is nearly symmetric, so chance gives small leads."""


def explain(query: Example, found: Example) -> list[Correspondence]:
    """Pairs of disjoint regions, each weighted by what it adds to the cosine of the two signatures.

    Pictures with no parts in common are paired as wholes.
    """
    ours, our_masks = _parts(query.features)
    theirs, their_masks = _parts(found.features)
    their_grey, their_masks = _as_in(query.features, found.features, their_masks)
    our_vectors = signature.describe_parts(query.features.grey, our_masks)
    their_vectors = signature.describe_parts(their_grey, their_masks)
    added = our_vectors @ their_vectors.T
    cosines = added / (np.outer(np.linalg.norm(our_vectors, axis=1), np.linalg.norm(their_vectors, axis=1)) + 1e-9)
    merit = cosines * np.outer(_interest(our_vectors, our_masks), _interest(their_vectors, their_masks))
    # A signature cannot tell left from right, so that is done here.
    merit[np.outer(_offsets(query.features.grey, our_masks), _offsets(their_grey, their_masks)) < -0.005] = 0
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


def _as_in(query: Features, found: Features, masks: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """A found picture and its masks, facing as the query does. Only a copy is also turned and inverted."""

    def oriented(array: NDArray, way: int) -> NDArray:
        return np.rot90(array if way < _MIRROR else array[..., ::-1], way, axes=(-2, -1))

    ours, theirs = (_levelled(each) for each in (query, found))
    correlations = np.array([np.vdot(ours, oriented(theirs, way)) for way in range(8)])
    if fingerprints.agreements(query.column("fingerprint"), found.column("fingerprint")[None])[0]:
        way = int(np.abs(correlations).argmax())
        return oriented(found.grey if correlations[way] > 0 else ~found.grey, way), oriented(masks, way)
    way = _MIRROR if correlations[_MIRROR] > correlations[0] + _MIRROR_LEAD else 0
    return oriented(found.grey, way), oriented(masks, way)


def _levelled(features: Features) -> NDArray[np.float32]:
    """Its thumbnail without borders, as a unit vector about its mean."""
    small = thumbnails.unpack(thumbnails.thumbnail(features.grey)[None]).trimmed[0].astype(np.float32)
    small = small - small.mean()
    return small / (np.linalg.norm(small) + 1e-6)


def _offsets(grey: NDArray[np.uint8], masks: NDArray[np.bool_]) -> NDArray[np.floating]:
    """How far each mask's centre lies to the right of the subject's, in widths of the subject."""
    left, _, right, _ = framing.subject(grey)
    centres = masks.sum(1) @ (np.arange(masks.shape[2]) + 0.5) / masks.sum((1, 2))
    return (centres - (left + right) / 2) / (right - left)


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
