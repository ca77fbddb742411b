"""The measurements of every region, none of which depends on orientation: texture, shape, grey, and neighbours."""

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.subtree import texture
from cbir.methods.subtree.model import TINY, Floats, Projection
from hrag.compiled import vector_kernel

_FAINT = 0.02
"""A point's share in a word counts from here up, which leaves it two or three words."""
_LEAST_LOG_ODDS = -30
_POINT_WEIGHT, _FORM_WEIGHT, _WAVE_WEIGHT, _AROUND_WEIGHT = 0.3, 0.5, 0.15, 0.5
"""Of the mean texture, the form, its waves and the neighbours, beside the roots of the shares in the words."""
_WAVE_SPEEDS, _WAVE_PHASES = np.array([2, 2, 4, 4], "f"), np.array([0, 1, 0, 1], "f") * (np.pi / 2)
"""Waves of the form let a linear projection favour a range of sizes or shapes."""
_FORM_UNITS = {
    "log_area": 3,
    "log_elongation": 1,
    "compactness": 1 / 2,
    "log_raggedness": 2,
    "grey": 100,
    "root_spread": 3,
    "root_contrast": 6,
    "remoteness": 1 / 4,
}
"""Divided by these, each has a spread of about one half."""
_DEPARTURES_LENGTH = 2
_FATHER_WEIGHT = 1e-3


def measure(grey: NDArray[np.uint8], regions: hrag.Regions, space: Projection, words: Floats) -> Floats:
    """(regions, measurements). The first `words.size` say how a region's textures depart from each word."""
    grid = texture.textures(grey)
    points = space(grid.reshape(-1, grid.shape[-1]))
    spacing = max(grey.shape) / texture.GRID
    down, across = (
        ((np.arange(length) - (length - 1) / 2) / spacing + (count - 1) / 2).clip(0, count - 1).astype(np.float32)
        for length, count in zip(grey.shape, grid.shape, strict=False)
    )
    cover = np.zeros((len(regions), len(points)), np.float32)
    _cover(regions.labels.astype(np.int32, order="C"), down, across, grid.shape[0], grid.shape[1], cover)
    departures = np.zeros((len(regions), words.size), np.float32)
    totals = np.zeros((len(regions), sum(words.shape)), np.float32)
    _pool(cover, regions.parent, points, _shares(points, words), words, departures, totals)

    totals /= regions.area[:, None].astype(np.float32)
    form = _form(grey, regions)
    own = np.hstack([np.sqrt(totals[:, : len(words)]), totals[:, len(words) :] * _POINT_WEIGHT, form * _FORM_WEIGHT])
    waves = _WAVE_WEIGHT * np.cos(form[:, :, None] * _WAVE_SPEEDS + _WAVE_PHASES)
    return np.hstack([departures, own, waves.reshape(len(own), -1), around(own, regions) * _AROUND_WEIGHT])


def around(own: Floats, regions: hrag.Regions) -> Floats:
    """The mean of each region's neighbours' rows, by the roots of their areas. Its father stands in if it has none."""
    pairs = regions.neighbor_pairs()
    fathers = np.stack([np.arange(len(regions), dtype=np.int32), regions.parent], axis=1)
    links = np.concatenate([fathers, np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2)])
    weights = np.sqrt(regions.area / regions.labels.size)[links[:, 1]]
    weights[: len(regions)] = _FATHER_WEIGHT
    means = np.zeros(own.shape, np.float32)
    _running_means(own, links, weights, np.zeros(len(own)), means)
    return means


def _shares(points: Floats, words: Floats) -> Floats:
    nearness = points @ words.T - np.square(words).sum(axis=1) / 2
    odds = np.exp(np.maximum(nearness - nearness.max(axis=1, keepdims=True), _LEAST_LOG_ODDS))
    return np.maximum(odds / odds.sum(axis=1, keepdims=True) - _FAINT, 0)


def _form(grey: NDArray[np.uint8], regions: hrag.Regions) -> Floats:
    """Size, shape, grey and distance from the centre."""
    of = regions.describe(grey)
    height, width = np.divide(grey.shape, max(grey.shape))
    form = {
        "log_area": np.log(of["area"]),
        "log_elongation": np.log(of["elongation"]),
        "compactness": of["compactness"],
        "log_raggedness": np.log(of["perimeter"] ** 2 / regions.area),
        "grey": of["mean"],
        "root_spread": np.sqrt(of["std"]),
        "root_contrast": np.sign(of["contrast"]) * np.sqrt(np.abs(of["contrast"])),
        "remoteness": np.hypot((of["x"] - 0.5) * width, (of["y"] - 0.5) * height),
    }
    return np.stack([form[name] / unit for name, unit in _FORM_UNITS.items()], axis=1, dtype=np.float32)


@vector_kernel
def _cover(labels: NDArray[np.int32], down: Floats, across: Floats, rows: int, columns: int, cover: Floats) -> None:
    """Fill (regions, grid points) with a region's own pixels, each shared between the four points round it."""
    for y in range(len(down)):
        top = int(down[y])
        lower, above, below = down[y] - top, top * columns, (top + (top + 1 < rows)) * columns
        pixels = righter = 0.0
        for x in range(len(across)):
            label, left = labels[y, x], int(across[x])
            pixels += 1
            righter += across[x] - left
            if x + 1 == len(across) or labels[y, x + 1] != label or int(across[x + 1]) != left:
                right = left + (left + 1 < columns)
                cover[label, above + left] += (1 - lower) * (pixels - righter)
                cover[label, above + right] += (1 - lower) * righter
                cover[label, below + left] += lower * (pixels - righter)
                cover[label, below + right] += lower * righter
                pixels = righter = 0.0


@vector_kernel
def _pool(
    cover: Floats,
    parent: NDArray[np.int32],
    points: Floats,
    shares: Floats,
    words: Floats,
    departures: Floats,
    totals: Floats,
) -> None:
    """Fill in each region's departures from the words (as signed roots), and its summed shares and points."""
    count, size = words.shape
    for region in range(len(parent) - 1, -1, -1):
        line, total = departures[region], totals[region]
        for point in range(len(points)):
            pixels = cover[region, point]
            if pixels > 0:
                for k in range(size):
                    total[count + k] += pixels * points[point, k]
                for word in range(count):
                    weight = pixels * shares[point, word]
                    if weight > 0:
                        total[word] += weight
                        part = line[word * size : (word + 1) * size]
                        for k in range(size):
                            part[k] += weight * (points[point, k] - words[word, k])
        if region:
            fathers_line, fathers_total = departures[parent[region]], totals[parent[region]]
            for k in range(len(line)):
                fathers_line[k] += line[k]
            for k in range(len(total)):
                fathers_total[k] += total[k]
        length = TINY
        for k in range(len(line)):
            length += abs(line[k])
        scale = np.float32(_DEPARTURES_LENGTH * _DEPARTURES_LENGTH) / length
        for k in range(len(line)):
            line[k] = np.copysign(np.sqrt(abs(line[k]) * scale), line[k])


@vector_kernel
def _running_means(
    rows: Floats, links: NDArray[np.int32], weights: NDArray[np.float64], totals: NDArray[np.float64], means: Floats
) -> None:
    """Each link moves its first region's mean towards the row of its second."""
    for link in range(len(links)):
        region, other = links[link, 0], links[link, 1]
        totals[region] += weights[link]
        share = np.float32(weights[link] / totals[region])
        for k in range(rows.shape[1]):
            means[region, k] += share * (rows[other, k] - means[region, k])
