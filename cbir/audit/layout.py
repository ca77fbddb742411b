"""A place in the plane for each vector, by scikit-learn's t-SNE."""

import numpy as np
from numpy.typing import NDArray

from cbir.search.neighbours import Neighbours, Vectors

_LANDMARKS = 1500
"""The most that t-SNE places. Any others lie among their nearest of those."""
_FEWEST = 8
_NEAREST, _STEPS = 5, 400


def places(vectors: Vectors) -> NDArray[np.float64]:
    """x and y from 0 to 1. The same vectors give the same map."""
    from sklearn.manifold import TSNE

    random = np.random.default_rng(0)
    landmarks = np.sort(random.permutation(len(vectors))[:_LANDMARKS])
    if len(np.unique(vectors[landmarks], axis=0)) < _FEWEST:
        centred = vectors - vectors.mean(axis=0)
        found = (
            centred @ np.resize(np.linalg.svd(centred[:_LANDMARKS], full_matrices=False)[2], (2, centred.shape[1])).T
        )
    else:
        perplexity = min(30, len(landmarks) / 4)
        found = TSNE(perplexity=perplexity, max_iter=_STEPS, angle=0.7, random_state=0).fit_transform(
            vectors[landmarks]
        )
        if len(vectors) > len(landmarks):
            nearest, cosines = Neighbours(vectors[landmarks]).search(vectors, _NEAREST)
            around, reach = found[nearest], np.ptp(found) / 30
            # Neighbours in another cluster would pull a point into the gap between the two.
            weights = np.exp(10 * cosines - (np.linalg.norm(around - around[:, :1], axis=2) / reach) ** 2)
            found = (around * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
            found += random.normal(0, reach / 10, found.shape)
    found = found.astype(float) - (found.min(axis=0) + found.max(axis=0)) / 2
    return np.clip(0.5 + found / max(np.ptp(found, axis=0).max(), 1e-9), 0, 1).round(4)
