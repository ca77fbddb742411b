"""Feature maps: a grid of cells, laid over a picture at any scale and angle, with eight numbers for each cell.

Channel 0 is edge strength above that of the surroundings. Channels 1 to 6 are the cosine and sine of once, twice and
three times the gradient's angle, weighted by its strength: the first harmonics of a histogram of directions. Channel 7
is brightness above that of the surroundings. All are divided by the edge strength nearby, so contrast matters little.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.geometry import Floats, span
from hrag.compiled import vector_kernel

CHANNELS = 8
_STRENGTH, _TONE, _HARMONICS = 0, 7, 3
Map = NDArray[np.float32]
Point = tuple[float, float]

_SURROUND = 3  # The radius, in cells, of a cell's surroundings.
_KNEE = 4.0  # Gradients steeper than this many grey levels a sample count by their square root.
_FLOOR = 0.13  # Edge strength that is taken for noise.
_BRIGHTNESS = 1.6
_SATURATION = 1.2  # Cells much longer than this are brought to unit length.
_DENSEST = 0.8  # The picture is halved until samples would be closer than this many of its pixels.
_RIM = 0.6  # A sample further than this many pixels beyond the outermost ones is off the picture.
_INSET = 1.001  # Interpolation starts this far before the end of a row or column, so that it has a next pixel.
_FLAT = 1e-6  # Added to a gradient's length before dividing by it.
_BLACK = 10  # Added to grey before its root is taken, so that noise in the dark is not stretched.
SOBEL_GAIN = 8


class Pyramid:
    """A picture and its halvings, each made when first needed."""

    def __init__(self, grey: NDArray[np.uint8]) -> None:
        self._levels = [np.require(grey, np.uint8, ["C", "W"])]
        self.size = np.array(grey.shape[::-1], float)
        self.span = span(self.size)

    def map(self, axes: Floats, centre: Floats, columns: int, rows: int, samples: int) -> Map:
        """The cells of a grid about `centre`. The columns of `axes` are a cell's sides, each `samples` samples long."""
        (a, b), (c, d) = axes.tolist()
        grey, shrink = self.sampled_every(math.sqrt(abs(a * d - b * c)) / samples)
        step = shrink / samples
        x, y = centre.tolist()
        across, down = (a * step, c * step), (b * step, d * step)
        return _cells(grey, (x * shrink, y * shrink), across, down, columns, rows, samples)

    def squares(self, centres: Floats, cells: Floats, rotation: Floats, side: int, samples: int) -> Map:
        """Many square maps of `side` cells a side, all turned alike. `cells` is the size of a cell in each."""
        maps = np.empty((len(cells), side, side, CHANNELS), np.float32)
        levels = np.log2(np.maximum(cells / samples / _DENSEST, 1)).astype(int)
        shrinks = 0.5**levels
        steps = cells[:, None, None] * rotation * shrinks[:, None, None] / samples
        grids = zip(levels.tolist(), (centres * shrinks[:, None]).tolist(), steps.tolist(), strict=True)
        for n, (level, (x, y), ((a, b), (c, d))) in enumerate(grids):
            maps[n] = _cells(self._level(level), (x, y), (a, c), (b, d), side, side, samples)
        return maps

    def sampled_every(self, spacing: float) -> tuple[NDArray[np.uint8], float]:
        """The halving that suits samples so many pixels apart, and its scale."""
        level = int(math.log2(max(spacing / _DENSEST, 1)))
        return self._level(level), 0.5**level

    def _level(self, level: int) -> NDArray[np.uint8]:
        while len(self._levels) <= level:
            self._levels.append(_halve(self._levels[-1]))
        return self._levels[level]


@vector_kernel
def _cells(
    grey: NDArray[np.uint8], centre: Point, across: Point, down: Point, columns: int, rows: int, samples: int
) -> Map:
    """One map. `across` and `down` lead from a sample to the next."""
    width, height = (columns + 1) * samples + 2, (rows + 1) * samples + 2
    patch = sample(grey, (centre[0] - 0.5, centre[1] - 0.5), across, down, width, height)
    cells = _pool(_channels(patch, width), width, columns, rows, samples)
    _normalise(cells, _surroundings(cells))
    return cells


@vector_kernel
def _halve(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    height, width = grey.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint8)
    for y in range(len(half)):
        upper, lower, out = grey[2 * y], grey[min(2 * y + 1, height - 1)], half[y]
        for x in range(width // 2):
            out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
        if width % 2:
            out[-1] = (upper[-1] + lower[-1] + 1) >> 1
    return half


@vector_kernel
def sample(grey: NDArray[np.uint8], centre: Point, across: Point, down: Point, width: int, height: int) -> Map:
    """Two flat planes: bilinear samples, and whether each lies on the picture."""
    patch = np.empty((2, height * width), np.float32)
    rows, columns = grey.shape
    pixels = grey.reshape(grey.size)
    right, below = np.uint32(columns > 1), np.uint32(columns * (rows > 1))
    zero, last_x, last_y = np.float32(0), np.float32(max(columns - _INSET, 0)), np.float32(max(rows - _INSET, 0))
    part_x, part_y, corner = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.uint32)
    for row in range(height):
        start_x = np.float32(centre[0] + down[0] * (row - (height - 1) / 2) - across[0] * (width - 1) / 2)
        start_y = np.float32(centre[1] + down[1] * (row - (height - 1) / 2) - across[1] * (width - 1) / 2)
        values, inside = patch[0, row * width :], patch[1, row * width :]
        for i in range(width):  # Apart from the look-ups below, this loop vectorises.
            x, y = start_x + np.float32(across[0]) * np.float32(i), start_y + np.float32(across[1]) * np.float32(i)
            near_x, near_y = min(max(x, zero), last_x), min(max(y, zero), last_y)
            inside[i] = abs(near_x - x) + abs(near_y - y) < np.float32(_RIM)
            left, top = np.int32(near_x), np.int32(near_y)
            part_x[i], part_y[i], corner[i] = near_x - np.float32(left), near_y - np.float32(top), top * columns + left
        for i in range(width):
            upper, lower = np.float32(pixels[corner[i]]), np.float32(pixels[corner[i] + below])
            upper += part_x[i] * (np.float32(pixels[corner[i] + right]) - upper)
            lower += part_x[i] * (np.float32(pixels[corner[i] + below + right]) - lower)
            values[i] = upper + part_y[i] * (lower - upper)
    return patch


@vector_kernel
def _channels(patch: Map, width: int) -> Map:
    """A flat plane for each channel. A plane keeps the patch's row length, and starts one row and one sample in."""
    count = patch.shape[1] - 2 * width - 2
    planes = np.empty((CHANNELS, count), np.float32)
    cos, sin = np.empty(count, np.float32), np.empty(count, np.float32)
    above, level, below, inside = patch[0], patch[0, width:], patch[0, 2 * width :], patch[1, width + 1 :]
    strength, brightness, two = planes[_STRENGTH], planes[_TONE], np.float32(2)
    for i in range(count):
        falling, rising = below[i + 2] - above[i], above[i + 2] - below[i]
        x = (falling + rising + two * (level[i + 2] - level[i])) * inside[i]
        y = (falling - rising + two * (below[i + 1] - above[i + 1])) * inside[i]
        sobel = np.sqrt(x * x + y * y) + np.float32(_FLAT)
        cos[i], sin[i] = x / sobel, y / sobel
        slope = sobel * np.float32(1 / SOBEL_GAIN)
        strength[i] = slope / np.sqrt(slope + np.float32(_KNEE))
    for i in range(count):
        brightness[i] = np.float32(_BRIGHTNESS) * np.sqrt(level[i + 1] + np.float32(_BLACK))
    real, imaginary = strength, np.zeros(count, np.float32)
    for harmonic in range(_HARMONICS):
        next_real, next_imaginary = planes[2 * harmonic + 1], planes[2 * harmonic + 2]
        for i in range(count):
            next_real[i] = real[i] * cos[i] - imaginary[i] * sin[i]
            next_imaginary[i] = real[i] * sin[i] + imaginary[i] * cos[i]
        real, imaginary = next_real, next_imaginary
    return planes


@vector_kernel
def _pool(planes: Map, width: int, columns: int, rows: int, samples: int) -> Map:
    """Average each plane under a tent that is two cells wide."""
    cells = np.zeros((rows, columns, CHANNELS), np.float32)
    tent = np.empty(2 * samples, np.float32)
    for k in range(len(tent)):
        tent[k] = (samples - abs(k + 0.5 - samples)) / (samples * samples)
    lines = np.zeros((CHANNELS, rows, width - 2), np.float32)
    for channel in range(CHANNELS):
        for row in range(rows):
            line = lines[channel, row]
            for k in range(len(tent)):
                source = planes[channel, (row * samples + k) * width :]
                for i in range(width - 2):
                    line[i] += tent[k] * source[i]
    for row in range(rows):
        for k in range(len(tent)):
            for column in range(columns):
                for channel in range(CHANNELS):
                    cells[row, column, channel] += tent[k] * lines[channel, row, np.uint64(column * samples + k)]
    return cells


@vector_kernel
def _surroundings(cells: Map) -> Map:
    """Blur with a tent, repeating the border."""
    rows, columns, _ = cells.shape
    length, margin = columns * CHANNELS, _SURROUND * CHANNELS
    flat, blurred = cells.reshape(rows, length), np.zeros((rows, length), np.float32)
    for row in range(rows):
        padded = np.zeros(length + 2 * margin, np.float32)
        line, out = padded[margin:], blurred[row]
        for k in range(-_SURROUND, _SURROUND + 1):
            weight = np.float32((_SURROUND + 1 - abs(k)) / (_SURROUND + 1) ** 2)
            source = flat[min(max(row + k, 0), rows - 1)]
            for i in range(length):
                line[i] += weight * source[i]
        for i in range(margin):
            padded[i], line[length + i] = line[i % CHANNELS], line[length - CHANNELS + i % CHANNELS]
        for k in range(-_SURROUND, _SURROUND + 1):
            weight = np.float32((_SURROUND + 1 - abs(k)) / (_SURROUND + 1) ** 2)
            source = padded[margin + k * CHANNELS :]
            for i in range(length):
                out[i] += weight * source[i]
    return blurred.reshape(rows, columns, CHANNELS)


@vector_kernel
def _normalise(cells: Map, surroundings: Map) -> None:
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cells[row, column, _STRENGTH] -= surroundings[row, column, _STRENGTH]
            cells[row, column, _TONE] -= surroundings[row, column, _TONE]
            squares = (np.float32(_SATURATION) * (surroundings[row, column, _STRENGTH] + np.float32(_FLOOR))) ** 2
            for channel in range(CHANNELS):
                squares += cells[row, column, channel] ** 2
            gain = np.float32(1) / np.sqrt(squares)
            for channel in range(CHANNELS):
                cells[row, column, channel] *= gain
