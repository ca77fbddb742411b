"""Fit the models of cbir.methods.whole: `python -m benchmarks.fitting.signature`. It needs the `bench` extra.

The data, used without its labels, is CC BY 4.0: FracAtlas (Abedeen et al., Scientific Data 10, 521, 2023) and
VQA-Med 2019 (Ben Abacha et al., from MedPix). DINOv2-small (Oquab et al., 2023; Apache 2.0) helps to say which of
these images are neighbours. None of its weights is in the model.
"""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from benchmarks.data import DATA
from benchmarks.disturbances import Warp, degrade
from benchmarks.memory import pictures
from cbir.methods.whole import deep, files, windows
from cbir.methods.whole.descriptor import Model, fisher_vector
from cbir.methods.whole.vocabulary import Floats, Vocabulary, embed

Greys = Sequence[NDArray[np.uint8]]

SETS = "radiographs", "mixed"
AXES, COMPONENTS = 45, 256
REDUCED, LENGTH = 1024, 128
COPIES = 4


def fit_vocabulary(greys: Greys, random: np.random.Generator) -> Vocabulary:
    """Principal axes and a mixture, from 50 windows of each of 800 pictures."""
    samples = []
    for number in random.permutation(len(greys))[:800]:
        cut = windows.cut(greys[number])
        odds = cut.weights.astype(float) + 1e-9
        chosen = random.choice(len(odds), 50, replace=False, p=odds / odds.sum())
        samples.append((cut.histograms[chosen], cut.weights[chosen], cut.places[chosen]))
    histograms, weights, places = map(np.concatenate, zip(*samples, strict=True))
    axes = PCA(AXES).fit(np.vstack([histograms, histograms[:, windows.MIRRORED]])).components_.T.copy()
    points = embed(windows.Windows(histograms, weights, places, (0, 0, 1, 1)), axes)
    clusters = KMeans(COMPONENTS, init="random", n_init=1, max_iter=15, random_state=0).fit(points)
    variances = np.stack([points[clusters.labels_ == number].var(0) for number in range(COMPONENTS)])
    priors = np.bincount(clusters.labels_) / len(points)
    return Vocabulary(axes, clusters.cluster_centers_, variances + 0.02 * points.var(0), priors.astype(np.float32))


def disturb(grey: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """A copy that is warped or cropped, and degraded."""
    if random.random() < 0.6:
        return degrade(Warp.draw(grey.shape, random)(grey), random)
    (top, left), (bottom, right) = (random.uniform(0, 0.25, (2, 2)) * grey.shape).astype(int)
    return degrade(grey[top : len(grey) - bottom, left : grey.shape[1] - right], random)


def discriminate(total: NDArray, within: NDArray, caution: float = 0.05) -> Floats:
    """The directions with the most scatter in all for the least scatter among what should stay together."""
    within = within * len(within) / within.trace() + caution * np.eye(len(within))
    ratios, directions = scipy.linalg.eigh(total, within)
    return (directions[:, -LENGTH:] / ratios[-LENGTH:] ** 0.1).astype(np.float32)


def neighbour_scatter(points: Floats, judged: Floats, count: int) -> NDArray:
    """The scatter of the differences between each point and the `count` nearest to it in `judged`."""
    graph = kneighbors_graph(judged, count)
    graph = graph + graph.T
    return points.T @ (np.asarray(graph.sum(1)) * points - graph @ points) * 2 / graph.sum()


def fit(greys: Greys, summaries: Floats) -> tuple[Model, deep.Head]:
    """Keep each picture near its disturbed copies, and then also near its neighbours by both descriptors together."""
    random = np.random.default_rng(0)
    vocabulary = fit_vocabulary(greys, random)
    vectors = np.stack([fisher_vector(vocabulary, grey) for grey in greys])
    reduction = PCA(REDUCED, svd_solver="randomized", iterated_power=1, random_state=0).fit(vectors)
    views = [reduction.transform(vectors)]
    for _ in range(COPIES):
        views.append(reduction.transform(np.stack([fisher_vector(vocabulary, disturb(g, random)) for g in greys])))
    points = np.mean(views, axis=0)
    differences = np.concatenate(views - points)
    total, within = np.cov(points.T), np.cov(differences.T)

    directions = discriminate(total, within)
    teacher = summaries[:, 0]
    whitening = PCA(LENGTH, random_state=0).fit(teacher)
    taught = normalize(whitening.transform(teacher) / whitening.explained_variance_**0.2)
    for _ in range(2):
        judged = np.hstack([normalize(views[0] @ directions), 2 * taught])
        directions = discriminate(total, within + 0.7 * neighbour_scatter(points, judged, 15))
    projection = directions.T @ reduction.components_
    head = fit_head(summaries, normalize(views[0] @ directions))
    return Model(vocabulary, projection, projection @ reduction.mean_), head


def fit_head(summaries: Floats, signatures: Floats) -> deep.Head:
    """Keep each picture's summaries near those of its neighbours by signature."""
    vectors = summaries.reshape(len(summaries), -1)
    reduction = PCA(768, random_state=0).fit(vectors)
    points = reduction.transform(vectors)
    directions = discriminate(np.cov(points.T), neighbour_scatter(points, signatures, 20), caution=0.1)
    projection = directions.T @ reduction.components_
    return deep.Head(projection, projection @ reduction.mean_)


def cache_path(name: str, greys: Greys) -> Path:
    digest = hashlib.sha1(b"".join(grey.tobytes() for grey in greys)).hexdigest()
    return Path(tempfile.gettempdir(), f"cbir-{name}-{digest}.npy")


def deep_summaries(greys: Greys) -> Floats:
    """The default deep model's summaries, kept in the temp folder."""
    path = cache_path("deep", greys)
    if not path.exists():
        network = deep.load(deep.DEFAULT)
        np.save(path, [network.summaries(grey) for grey in greys])
    return np.load(path)


def main() -> None:
    greys = [picture.grey for name in SETS for _, picture in pictures(DATA / name)]
    model, head = fit(greys, deep_summaries(greys))
    model.save(files.MODEL)
    np.savez(files.DEEP_HEAD, **asdict(head))


if __name__ == "__main__":
    main()
