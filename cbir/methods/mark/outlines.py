"""From placements, boxes and clicks to outlines. Boxes here are fractions of the picture."""

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.boxes import overlap
from cbir.methods.mark.geometry import Floats, Placement

Mask = NDArray[np.bool_]

SMALLEST = 4
"""The shortest side of a mark that can be searched, in working pixels."""

_TONES = 32
_SLACK = 0.35  # How far a guessed border may be out, as a share of the guess's thickness.
_TONE_WEIGHT, _REGION_WEIGHT = 0.7, 40.0
_FAIR_FIT = 0.55  # Regions have no say unless one overlaps the guess by more.


def rectangle(box: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels in a box: at least one."""
    size = np.array(shape[::-1])
    start, end = np.rint(box.reshape(2, 2) * size).astype(int)
    left, top = start = np.minimum(start, size - 1)
    right, bottom = np.maximum(end, start + 1)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def ellipse(box: Floats, shape: tuple[int, ...]) -> Mask:
    start, end = box.reshape(2, 2) * shape[::-1]
    return (((2 * _points(shape) - start - end) / (end - start)) ** 2).sum(-1) <= 1


def carry(mask: Mask, centre: Floats, placement: Placement, shape: tuple[int, ...]) -> Mask:
    """The query's mask on another picture's grid. `centre` is that of the mark's box."""
    source = (_points(shape) - placement.centre) @ np.linalg.inv(placement.linear).T + centre
    x, y = np.moveaxis(np.floor(source).astype(int), -1, 0)
    return np.pad(mask, 1)[y.clip(-1, mask.shape[0]) + 1, x.clip(-1, mask.shape[1]) + 1]


def box_fits(regions: hrag.Regions, box: Floats) -> Floats:
    """How well each region's box agrees with a box."""
    return overlap(box, regions.boxes / np.tile(regions.shape[::-1], 2))


def mask_fits(regions: hrag.Regions, mask: Mask) -> Floats:
    """Each region's intersection over union with a mask."""
    common = regions.sums(mask.astype(float))
    return common / (regions.area + mask.sum() - common)


def settle(guess: Mask, grey: NDArray[np.uint8], regions: hrag.Regions, fits: Floats) -> Mask:
    """Move a guessed border to where the grey values change, and to the borders of the regions that fit best.

    Each pixel adds up three log-odds: from its depth in the guess, from its tone, and from the regions' vote.
    """
    from scipy.ndimage import gaussian_filter

    if not guess.any():
        return guess
    border = sum(np.count_nonzero(np.diff(guess, axis=axis, prepend=False, append=False)) for axis in (0, 1))
    thickness = 2 * guess.sum() / border
    depth = gaussian_filter(guess.astype(np.float32), max(_SLACK * thickness, 1)).clip(1e-3, 1 - 1e-3)
    tones = grey // (256 // _TONES)
    inside, around = (
        gaussian_filter(np.bincount(tones[part], minlength=_TONES) / max(part.sum(), 1), 1) + 0.003
        for part in (guess, (depth > 0.02) & ~guess)
    )
    evidence = _TONE_WEIGHT * np.log(inside / around)[tones]
    evidence += _REGION_WEIGHT * max(fits.max() - _FAIR_FIT, 0) ** 2 * (2 * _vote(regions, fits) - 1)
    return np.log(depth / (1 - depth)) + gaussian_filter(evidence, 0.07 * thickness) > 0


def region_at(regions: hrag.Regions, grey: NDArray[np.uint8], x: float, y: float) -> int:
    """The region that a click at these fractions most likely means: sharp, distinct, small and centred on it."""
    height, width = regions.shape
    column, row = min(int(x * width), width - 1), min(int(y * height), height - 1)
    deepest, numbers = regions.labels[row, column], np.arange(len(regions))
    start, end = regions.boxes[:, :2], regions.boxes[:, 2:]
    under = (numbers > 0) & (numbers <= deepest) & (deepest < regions.end) & (end - start >= SMALLEST).all(1)
    if not under.any():
        return 0
    # Summed over a region, the Laplacian leaves only the steps across its border.
    padded = np.pad(grey, 1, "edge").astype(float)
    laplacian = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4.0 * grey
    sharpness = np.abs(regions.sums(laplacian)) / regions.perimeter
    contrast = np.abs(regions.describe(grey)["contrast"])
    off_centre = (((np.array([2 * column + 1, 2 * row + 1]) - start - end) / (end - start)) ** 2).sum(1)
    merit = (sharpness + 0.1) * (contrast + 1) * np.exp(-2 * off_centre) / np.sqrt(regions.area)
    return int(np.argmax(merit * under))


def _vote(regions: hrag.Regions, fits: Floats) -> Floats:
    """For each pixel, the share of the well-fitting regions that hold it."""
    weights = np.exp((fits - fits.max()) / 0.05)
    weights /= weights.sum()
    closed = np.bincount(regions.end, weights, len(regions) + 1)[:-1]  # A subtree is a range of the preorder.
    return np.cumsum(weights - closed)[regions.labels]


def _points(shape: tuple[int, ...]) -> Floats:
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) + 0.5
