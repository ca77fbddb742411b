"""Sliding windows and the energies of their wavelet sub-bands.

A wavelet coefficient is a filter along the rows times a filter along the columns. Overlapping windows share many
of those filters, so each distinct one is applied once, and the squares are then summed for each window.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.settings import Settings
from hrag.compiled import vector_kernel

SIDE = 224
"""Every picture is made a square of this side, which gives the paper's 625 windows."""


class _Filters(NamedTuple):
    """The distinct one-dimensional filters of one band of one level, over all window positions."""

    pixels: NDArray[np.intp]
    """(filters, taps): the pixels that each filter reads."""
    weights: NDArray[np.float32]
    """(filters, taps)"""
    shares: NDArray[np.float32]
    """(filters, positions): the share that each filter has in the mean over the window at each position."""


def positions(settings: Settings) -> NDArray[np.intp]:
    """Where windows start, along either side of the square."""
    return np.arange(0, SIDE - settings.window + 1, settings.step)


def feature_names(settings: Settings) -> list[str]:
    """The sub-bands in PyWavelets' order: the approximation, then the details from coarse to fine."""
    directions = ("horizontal", "vertical", "diagonal")
    details = [f"{direction}_{level}" for level in range(settings.levels, 0, -1) for direction in directions]
    return [f"approximation_{settings.levels}", *details]


def square(grey: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(grey).resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)


def energies(grey: NDArray[np.uint8], settings: Settings) -> NDArray[np.float32]:
    """(rows, columns, features): the root mean square of each sub-band of each window, extended periodically."""
    turned = np.ascontiguousarray(square(grey).T)
    bands: list[NDArray[np.float32]] = []
    for level, (low, high) in enumerate(_filter_bank(settings), 1):
        smooth, detail = (np.ascontiguousarray(_filter(turned, each.pixels, each.weights).T) for each in (low, high))
        pairs = [(high, smooth, low), (low, detail, high), (high, detail, high)]
        if level == settings.levels:
            pairs.insert(0, (low, smooth, low))
        bands[:0] = [_pool_squares(rows, *down) @ across.shares for down, rows, across in pairs]
    return np.sqrt(np.stack(bands, axis=-1))


@functools.lru_cache(maxsize=4)
def _filter_bank(settings: Settings) -> list[tuple[_Filters, _Filters]]:
    """The low and high filters of each level, found by transforming the identity matrix."""
    import pywt

    bank = []
    low = np.eye(settings.window)
    for _ in range(settings.levels):
        low, high = pywt.dwt(low, settings.wavelet, mode="periodization", axis=0)
        bank.append((_slide(low, positions(settings)), _slide(high, positions(settings))))
    return bank


def _slide(matrix: NDArray[np.float64], starts: NDArray[np.intp]) -> _Filters:
    """Place each row of a window's transform at every start, and keep one of each filter that results."""
    taps = np.argsort(matrix == 0, axis=1, kind="stable")[:, : max(np.count_nonzero(matrix, axis=1).max(), 1)]
    pixels = starts[:, None, None] + taps
    weights = np.broadcast_to(np.take_along_axis(matrix, taps, axis=1), pixels.shape)
    placed = np.concatenate([pixels, weights], axis=2).reshape(len(starts) * len(matrix), -1)
    distinct, which = np.unique(placed, axis=0, return_inverse=True)
    shares = np.zeros((len(distinct), len(starts)), np.float32)
    np.add.at(shares, (which.ravel(), np.arange(len(starts)).repeat(len(matrix))), 1 / len(matrix))
    read, weighed = np.hsplit(distinct, 2)
    return _Filters(read.astype(np.intp), weighed.astype(np.float32), shares)


@vector_kernel
def _filter(
    picture: NDArray[np.float32], pixels: NDArray[np.intp], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Apply each filter down every column."""
    lines = np.zeros((len(pixels), picture.shape[1]), np.float32)
    for number in range(len(pixels)):
        line = lines[number]
        for tap in range(pixels.shape[1]):
            row, weight = picture[pixels[number, tap]], weights[number, tap]
            for x in range(len(line)):
                line[x] += weight * row[x]
    return lines


def _pool_squares(
    picture: NDArray[np.float32], pixels: NDArray[np.intp], weights: NDArray[np.float32], shares: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Filter down the columns, square, and average for each row of windows. Batches keep dense windows in memory."""
    total = np.zeros((shares.shape[1], picture.shape[1]), np.float32)
    for start in range(0, len(pixels), SIDE):
        batch = slice(start, start + SIDE)
        lines = _filter(picture, pixels[batch], weights[batch])
        total += shares[batch].T @ np.square(lines, out=lines)
    return total


def spread(values: NDArray[np.intp], shape: tuple[int, ...], settings: Settings) -> NDArray[np.intp]:
    """Give each pixel of a picture the value of the window whose centre is nearest."""
    centres = positions(settings) + settings.window / 2
    rows, columns = (np.abs((np.arange(n)[:, None] + 0.5) * SIDE / n - centres).argmin(axis=1) for n in shape)
    return values[np.ix_(rows, columns)]
