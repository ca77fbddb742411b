"""Overlapping windows at four sizes, each described by the directions of its gradients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole import framing
from hrag.compiled import vector_kernel

CELLS, DIRECTIONS = 4, 8
LENGTH = CELLS * CELLS * DIRECTIONS
MIRRORED = np.arange(LENGTH).reshape(CELLS, CELLS, DIRECTIONS)[:, ::-1, (4 - np.arange(DIRECTIONS)) % 8].ravel()
"""The order that turns a window's histogram into that of its mirror image."""

_SIDE = 96  # in blocks of 2 x 2 pixels, as are the sizes below
_SCALES = (3, 4), (5, 4), (8, 5), (13, 6)  # the side of a cell, and the step between windows
_FAINT = 96.0  # the sum of a histogram at which its window counts half


@dataclass(frozen=True)
class Windows:
    histograms: NDArray[np.float32]
    """Square roots of the shares of eight directions in 4 x 4 cells."""
    weights: NDArray[np.float32]
    """From 0 for a flat window to nearly 1."""
    places: NDArray[np.float32]
    """The centre's x and y, as fractions of the frame, and the logarithm of the size."""
    frame: framing.Frame


def cut(grey: NDArray[np.uint8]) -> Windows:
    """About 1,250 windows over the picture's subject."""
    left, top, right, bottom = frame = framing.subject(grey)
    # Half of the aspect ratio is kept: a long bone stays long, but a tighter crop of it still looks alike.
    widening = min(max(((right - left) / (bottom - top)) ** 0.25, 0.6), 1 / 0.6)
    width, height = round(_SIDE * widening), round(_SIDE / widening)
    integral = _integrate_directions(framing.resample(grey, frame, 2 * width, 2 * height))
    boxes = np.concatenate([_grid(width, height, cell, step) for cell, step in _SCALES])
    histograms, weights = _histograms(integral, boxes)
    x, y, cell = boxes.T
    places = np.column_stack([(x + 2 * cell) / width, (y + 2 * cell) / height, np.log(cell)])
    return Windows(histograms, weights, places.astype(np.float32), frame)


def _grid(width: int, height: int, cell: int, step: int) -> NDArray[np.int64]:
    """Left, top and cell size of windows that are centred on the frame and overhang it by at most half a cell."""

    def starts(extent: int) -> NDArray[np.int64]:
        span = (extent - 3 * cell - 1) // step * step
        return np.arange(0, span + 1, step) + (extent - CELLS * cell - span) // 2

    across, down = starts(width), starts(height)
    boxes = np.full((len(down), len(across), 3), cell, np.int64)
    boxes[..., 0], boxes[..., 1] = across, down[:, None]
    return boxes.reshape(-1, 3)


@vector_kernel
def _integrate_directions(picture: NDArray[np.float32]) -> NDArray[np.float64]:
    """Split each gradient between the nearest axis and the nearest diagonal, and make a summed-area table of blocks."""
    height, width = picture.shape
    table = np.zeros((height // 2 + 1, width // 2 + 1, DIRECTIONS))
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            dx = picture[y, min(x + 1, width - 1)] - picture[y, max(x - 1, 0)]
            dy = picture[below, x] - picture[above, x]
            axis = (4 if dx < 0 else 0) if abs(dx) > abs(dy) else (6 if dy < 0 else 2)
            diagonal = (5 if dy < 0 else 3) if dx < 0 else (7 if dy < 0 else 1)
            table[y // 2 + 1, x // 2 + 1, axis] += abs(abs(dx) - abs(dy))
            table[y // 2 + 1, x // 2 + 1, diagonal] += min(abs(dx), abs(dy)) * 2**0.5
    for y in range(1, table.shape[0]):
        for x in range(1, table.shape[1]):
            for d in range(DIRECTIONS):
                table[y, x, d] += table[y - 1, x, d] + table[y, x - 1, d] - table[y - 1, x - 1, d]
    return table


@vector_kernel
def _histograms(table: NDArray[np.float64], boxes: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
    height, width = table.shape[0] - 1, table.shape[1] - 1
    histograms, weights = np.empty((len(boxes), LENGTH), np.float32), np.empty(len(boxes), np.float32)
    for window in range(len(boxes)):
        x, y, cell = boxes[window, 0], boxes[window, 1], boxes[window, 2]
        histogram, total = histograms[window], 0.0
        for row in range(CELLS):
            top, bottom = max(y + row * cell, 0), min(y + (row + 1) * cell, height)
            for column in range(CELLS):
                left, right = max(x + column * cell, 0), min(x + (column + 1) * cell, width)
                per_pixel = 0.25 / ((bottom - top) * (right - left))
                for d in range(DIRECTIONS):
                    amount = table[bottom, right, d] - table[top, right, d] - table[bottom, left, d]
                    amount = max(amount + table[top, left, d], 0.0) * per_pixel
                    histogram[(row * CELLS + column) * DIRECTIONS + d] = amount
                    total += amount
        scale = np.float32(1 / (total + _FAINT))
        for entry in range(LENGTH):
            histogram[entry] = np.sqrt(histogram[entry] * scale)
        weights[window] = total * scale
    return histograms, weights
