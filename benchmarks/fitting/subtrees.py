"""Fit the model of cbir.methods.subtree: `python -m benchmarks.fitting.subtrees`.

The data, used without its labels, is CC BY 4.0: FracAtlas (Abedeen et al., Scientific Data 10, 521, 2023) and
VQA-Med 2019 (Ben Abacha et al., from MedPix). Half of the groups are left out, to judge the model on.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import hrag
from benchmarks.data import DATA
from benchmarks.disturbances import Warp, degrade
from benchmarks.memory import pictures
from cbir.methods.subtree import description, files
from cbir.methods.subtree.measuring import measure
from cbir.methods.subtree.model import Model, Projection
from cbir.methods.subtree.texture import textures

COPIES = 3
WORDS, WORD_SIZE = 32, 40
SUMMARY = 96
SAME_REGION = 0.55
"""The overlap from which a region of a copy counts as one of the original."""


class View(NamedTuple):
    grey: np.ndarray
    regions: hrag.Regions
    pairs: np.ndarray
    """(2, pairs): regions of the original, and the same regions here."""


class Separation:
    """Finds the directions that best tell things apart while keeping the two sights of each together."""

    def __init__(self) -> None:
        self.weight = self.total = self.squares = self.differences = np.float64(0)

    def add(self, first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> None:
        roots = np.sqrt(weights, dtype=np.float32)[:, None]
        seen, changed = second * roots, (first - second) * roots
        self.weight += weights.sum()
        self.total += weights @ second
        self.squares += seen.T @ seen
        self.differences += changed.T @ changed / 2

    def solve(self, count: int, shrinkage: float, equal: bool) -> Projection:
        """With `equal` every axis has about the same spread, as packing needs; else the telling ones have more."""
        mean = self.total / self.weight
        spread, within = self.squares / self.weight - np.outer(mean, mean), self.differences / self.weight
        within += shrinkage * np.trace(within) / len(mean) * np.eye(len(mean))
        gains, axes = scipy.linalg.eigh(spread, within, subset_by_index=(len(mean) - count, len(mean) - 1))
        if equal:
            axes /= np.sqrt(gains)
        return Projection(mean.astype(np.float32), axes[:, ::-1].astype(np.float32, order="C"))


def is_fitted(group: str) -> bool:
    return zlib.crc32(group.encode()) % 2 == 0


def views(grey: np.ndarray, seed: int) -> list[View]:
    """A picture, and then its disturbed copies, each with a hierarchy of its own."""
    random = np.random.default_rng(seed)
    original = hrag.anatomy(grey)
    found = [View(grey, original, np.empty((2, 0), int))]
    for _ in range(COPIES):
        warp = Warp.draw(grey.shape, random)
        copy = degrade(warp(grey), random)
        regions = hrag.anatomy(copy)
        moved = warp(original.labels.astype(np.int32), Image.Resampling.NEAREST)
        found.append(View(copy, regions, same_regions(original, moved, regions)))
    return found


def same_regions(original: hrag.Regions, moved: np.ndarray, copy: hrag.Regions) -> np.ndarray:
    """The regions that are each other's best overlap, once the original's labels have been moved onto the copy."""
    shared = np.bincount((moved * len(copy) + copy.labels).ravel(), minlength=len(original) * len(copy))
    shared = _holds(original) @ shared.reshape(len(original), -1).astype(np.float32) @ _holds(copy).T
    overlap = shared / (shared[:, :1] + shared[:1] - shared)
    partner = overlap.argmax(axis=1)
    mutual = overlap.argmax(axis=0)[partner] == np.arange(len(original))
    kept = np.flatnonzero(mutual & (overlap.max(axis=1) > SAME_REGION))
    return np.stack([kept, partner[kept]])


def _holds(regions: hrag.Regions) -> np.ndarray:
    numbers = np.arange(len(regions))
    return ((numbers >= numbers[:, None]) & (numbers < regions.end[:, None])).astype(np.float32)


def vocabulary(greys: Sequence[np.ndarray]) -> tuple[Projection, np.ndarray]:
    """Half-whitened principal axes of the textures, and the words that k-means finds along them."""
    random = np.random.default_rng(0)
    grids = map(textures, greys)
    points = np.concatenate([random.choice(grid.reshape(-1, grid.shape[-1]), 50) for grid in grids])
    principal = PCA(WORD_SIZE, random_state=0).fit(points)
    axes = principal.components_.T / principal.explained_variance_**0.25
    clusters = KMeans(WORDS, n_init=1, random_state=0).fit((points - principal.mean_) @ axes)
    scale = np.float32(np.sqrt(8 * len(points) / clusters.inertia_))
    return Projection(principal.mean_, np.ascontiguousarray(axes * scale)), clusters.cluster_centers_ * scale


def fit(samples: Sequence[list[View]]) -> Model:
    space, words = vocabulary([original.grey for original, *_ in samples])
    of_regions, of_images = Separation(), Separation()
    for start in range(0, len(samples), 32):
        firsts, seconds, weights, roots = [], [], [], []
        for sample in samples[start : start + 32]:
            measured = [measure(view.grey, view.regions, space, words) for view in sample]
            roots.append([each[0, : words.size].copy() for each in measured])
            for view, seen in zip(sample[1:], measured[1:], strict=True):
                firsts.append(measured[0][view.pairs[0]])
                seconds.append(seen[view.pairs[1]])
                weights.append(np.sqrt(view.regions.area[view.pairs[1]] / view.grey.size))
        of_regions.add(*map(np.concatenate, (firsts, seconds, weights)))
        sights = np.array(roots)
        first, second = (sights[:, side].reshape(-1, words.size) for side in np.nonzero(1 - np.eye(COPIES + 1)))
        of_images.add(first, second, np.ones(len(first)))
    region = of_regions.solve(description.DESCRIPTOR, shrinkage=0.5, equal=True)
    return Model(space, words, region, of_images.solve(SUMMARY, shrinkage=0.3, equal=False))


def fitted_pictures() -> list[np.ndarray]:
    sets = (pictures(DATA / name) for name in ("radiographs", "mixed"))
    return [picture.grey for each in sets for row, picture in each if is_fitted(row["group"])]


if __name__ == "__main__":
    fit([views(grey, seed) for seed, grey in enumerate(fitted_pictures())]).save(files.MODEL)
