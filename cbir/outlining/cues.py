"""What the networks see of a scan: a few filtered maps, read in a pattern around each point."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.random import Generator

from cbir.outlining import kernels
from cbir.outlining.grids import Field, Grid, Pyramid, blur, slope
from cbir.outlining.kernels import Floats, Ints, Map

SHARP, SOFT, BROAD, DETAIL, TEXTURE, TONE, DEPTH, OTHERS = range(8)
"""The maps. The first three are grey at three scales, and the last three are made for each structure in turn."""
Pattern = Sequence[tuple[int, Sequence[float], Sequence[float], Sequence[float]]]
"""Maps, and where each is read: in which slices, and how many cells along a point's direction and across it."""

# How much the examples are varied in training: standard deviations, mostly of logarithms.
_GAMMA, _SHADING, _GAIN, _STRETCH, _TWIST = 0.3, 0.15, 0.2, 0.12, 0.15
_CLUTTER, _NOISE = 0.5, 0.1


class Cues:
    """The maps of a part of a scan, on its own slices, in cells of a given size. `random` varies them, for training.

    `corners` bound the part, and `thickness` is the length of one of the pattern's slices.
    """

    def __init__(
        self, grey: Pyramid, corners: Floats, cell: float, thickness: float, pattern: Pattern, random: Generator | None
    ) -> None:
        own, self.random = grey.grid, random
        corners = corners @ own.inverse[:3, :3].T + own.inverse[:3, 3]
        start = np.clip(np.floor(corners.min(0)), 0, np.array(own.shape) - 1)
        end = np.clip(np.ceil(corners.max(0)), start + 1, own.shape)
        stride = cell / own.step * (1 if random is None else np.exp(random.normal(0, _STRETCH, 3)))
        stride[0] = max(round(cell / own.step[0]), 1)
        self.grid = own.part(start, np.maximum(np.ceil((end - start) / stride), (1, 2, 2)), stride)
        self.step = np.array([self.grid.step[0] / cell, 1, 1])
        """In cells."""
        self._slice = np.float32(thickness / self.grid.step[0])
        values = grey.on(self.grid)[0] if random is None else _varied(grey.on(self.grid)[0], self.grid, random)
        self.maps = maps = np.zeros((OTHERS + 1, *self.grid.shape), np.float32)
        maps[SHARP] = blur(values, (0, 0.6, 0.6))
        maps[SOFT] = blur(values, np.array([1, 1.8, 1.8]) / self.step)
        maps[BROAD] = blur(maps[SOFT], np.array([2, 4, 4]) / self.step)
        detail, floor = maps[SHARP] - maps[BROAD], np.float32((0.03 * values.std() + 1e-4) ** 2)
        maps[DETAIL] = detail / np.sqrt(blur(detail**2, (0, 5, 5)) + floor)
        maps[TEXTURE] = 0.5 * np.log(blur((maps[SHARP] - maps[SOFT]) ** 2, (0, 2, 2)) / floor + 0.1)
        taps = [(channel, *place) for channel, *places in pattern for place in product(*places)]
        self._taps = np.array(sorted(tap for tap in taps if thickness or not tap[1]), np.float32).T.copy()

    def uphill(self, values: Map, chosen: Ints) -> Map:
        """The gradient of some values at the points with these flat indices."""
        return np.stack([slope(values, axis).ravel()[chosen] / np.float32(self.step[axis]) for axis in range(3)], 1)

    def read(self, points: Ints, directions: Map, level: float, contrast: float, spare: int) -> Map:
        """A row for each point, with grey from `level` in units of `contrast`, and `spare` zeros at its end."""
        angle, sizes = np.arctan2(directions[:, 1], directions[:, 2]), np.ones((3, len(points)), np.float32)
        if self.random is not None:
            angle += self.random.normal(0, _TWIST, len(points))
            sizes *= np.exp(self.random.normal(0, [[_STRETCH], [_STRETCH], [_GAIN]], sizes.shape))
            sizes[1] *= self.random.choice((-1, 1), len(points))
        sin, cos, up = np.sin(angle), np.cos(angle), np.copysign(self._slice, directions[:, 0])
        frames = np.stack([up, sin * sizes[0], cos * sizes[0], cos * sizes[1], -sin * sizes[1]], 1)
        rows = np.zeros((len(points), self._taps.shape[1] + spare), np.float32)
        kernels.gather(self.maps, points, frames, self._taps, rows)
        greys = rows[:, : np.count_nonzero(self._taps[0] <= BROAD)]
        greys -= np.float32(level)
        greys *= sizes[2, :, None] / np.float32(contrast)
        return rows


def _varied(values: Map, grid: Grid, random: Generator) -> Map:
    """With another tone curve, uneven shading, other detail showing through, blur and noise."""
    values = (values + 0.01) ** np.float32(np.exp(random.normal(0, _GAMMA)))
    values *= np.exp(_SHADING * waves(grid, 0.3 * np.ptp(grid.corners(), axis=0).max(), 1, random)[0])
    clutter = np.roll(values[:, ::-1], random.integers(1000, size=3), (0, 1, 2))
    values += random.uniform(-_CLUTTER, _CLUTTER) * (clutter - blur(clutter, (0, 8, 8)))
    values = blur(values, random.uniform(0, 1) * np.array([0, 1, 1]))
    return values + random.standard_normal(values.shape, np.float32) * (random.uniform(0, _NOISE) * values.std())


def waves(grid: Grid, length: float, channels: int, random: Generator) -> Map:
    """Smooth random values, of about unit size, that change over `length`."""
    corners = grid.corners()
    knots = Grid.over(corners.min(0) - length / 2, corners.max(0) + length / 2, length / 2, grid.shape[0] == 1)
    values = blur(random.standard_normal((channels, *knots.shape), np.float32), 0.8)
    return Field(values / values.std(), knots).on(grid)
