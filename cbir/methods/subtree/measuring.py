"""The measurements of every region, none of which depends on orientation: texture, shape, grey, and neighbours."""

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.subtree import texture
from cbir.methods.subtree.model import Floats, Projection
from hrag.compiled import vector_kernel

_FAINT = 0.02
"""A point's share in a word counts from here up, which leaves it two or three words."""


def measure(grey: NDArray[np.uint8], regions: hrag.Regions, space: Projection, words: Floats) -> Floats:
    """(regions, measurements). The first `words.size` say how a region's textures depart from each word."""
    grid = texture.textures(grey)
    points = space(grid.reshape(-1, grid.shape[-1]))
    spacing = max(grey.shape) / texture.GRID
    down, across = (
        ((np.arange(length) - (length - 1) / 2) / spacing + (count - 1) / 2).clip(0, count - 1).astype(np.float32)
        for length, count in zip(grey.shape, grid.shape, strict=False)
    )
    parent = regions.parent.astype(np.intp)
    cover = _cover(regions.labels.astype(np.int32), down, across, len(regions), *grid.shape[:2])
    departures, totals = _pool(cover, parent, points, _shares(points, words), words)

    totals /= regions.area[:, None].astype(np.float32)
    form = _form(grey, regions)
    own = np.hstack([np.sqrt(totals[:, : len(words)]), totals[:, len(words) :] * 0.3, form / 2])
    waves = 0.15 * np.cos(form[:, :, None] * np.array([2, 2, 4, 4], "f") + np.array([0, 1, 0, 1], "f") * (np.pi / 2))
    around = _around(own, regions.neighbor_pairs().astype(np.intp), parent, np.sqrt(regions.area / grey.size))
    return np.hstack([departures, own, waves.reshape(len(own), -1), around / 2])


def _shares(points: Floats, words: Floats) -> Floats:
    nearness = points @ words.T - np.square(words).sum(axis=1) / 2
    odds = np.exp(np.maximum(nearness - nearness.max(axis=1, keepdims=True), -30))
    return np.maximum(odds / odds.sum(axis=1, keepdims=True) - _FAINT, 0)


def _form(grey: NDArray[np.uint8], regions: hrag.Regions) -> Floats:
    """Size, shape, grey and distance from the centre, each scaled to a spread of about one half."""
    of = regions.describe(grey)
    height, width = np.divide(grey.shape, max(grey.shape))
    columns = [
        np.log(of["area"]) / 3,
        np.log(of["elongation"]),
        of["compactness"] * 2,
        np.log(of["perimeter"] ** 2 / regions.area) / 2,
        of["mean"] / 100,
        np.sqrt(of["std"]) / 3,
        np.sign(of["contrast"]) * np.sqrt(np.abs(of["contrast"])) / 6,
        np.hypot((of["x"] - 0.5) * width, (of["y"] - 0.5) * height) * 4,
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


@vector_kernel
def _cover(labels: NDArray[np.int32], down: Floats, across: Floats, count: int, rows: int, columns: int) -> Floats:
    """(regions, grid points): a region's own pixels, each shared between the four points round it."""
    cover = np.zeros((count, rows * columns), np.float32)
    for y in range(len(down)):
        top = int(down[y])
        lower, above, below = down[y] - top, top * columns, min(top + 1, rows - 1) * columns
        pixels = righter = 0.0
        for x in range(len(across)):
            label, left = labels[y, x], int(across[x])
            pixels += 1
            righter += across[x] - left
            if x + 1 == len(across) or labels[y, x + 1] != label or int(across[x + 1]) != left:
                right = min(left + 1, columns - 1)
                cover[label, above + left] += (1 - lower) * (pixels - righter)
                cover[label, above + right] += (1 - lower) * righter
                cover[label, below + left] += lower * (pixels - righter)
                cover[label, below + right] += lower * righter
                pixels = righter = 0.0
    return cover


@vector_kernel
def _pool(
    cover: Floats, parent: NDArray[np.intp], points: Floats, shares: Floats, words: Floats
) -> tuple[Floats, Floats]:
    """Each region's departures from the words (signed roots, of length two), and its summed shares and points."""
    count, size = words.shape
    departures = np.zeros((len(parent), count * size), np.float32)
    totals = np.zeros((len(parent), count + size), np.float32)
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
        length = np.float32(1e-12)
        for k in range(len(line)):
            length += abs(line[k])
        scale = np.float32(4) / length
        for k in range(len(line)):
            line[k] = np.copysign(np.sqrt(abs(line[k]) * scale), line[k])
    return departures, totals


@vector_kernel
def _around(own: Floats, pairs: NDArray[np.intp], parent: NDArray[np.intp], weights: NDArray[np.float64]) -> Floats:
    """The weighted mean of each region's neighbours. Its father stands in where it has none."""
    around, totals = np.zeros(own.shape, np.float32), np.zeros(len(own))
    for step in range(2 * len(pairs) + len(own)):
        if step < len(own):
            region, other, weight = step, parent[step], 1e-3
        else:
            pair, side = divmod(step - len(own), 2)
            region, other = pairs[pair, side], pairs[pair, 1 - side]
            weight = weights[other]
        totals[region] += weight
        share = np.float32(weight / totals[region])
        for k in range(own.shape[1]):
            around[region, k] += share * (own[other, k] - around[region, k])
    return around
