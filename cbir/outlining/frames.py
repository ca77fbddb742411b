"""The common frame of a group of structures: a box around them, in which all examples lie alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from cbir.outlining.bending import bend_further, describe, shifts_on
from cbir.outlining.examples import Example, centred
from cbir.outlining.grids import THICK, Field, Grid, Pyramid, affine_of, apply, depth
from cbir.outlining.kernels import Floats, Map

SCANNING, COARSE, MIDDLE, FINE = LEVELS = range(4)
Looks = Sequence[Map] | Mapping[int, Map]
"""A description at each level."""
Schedule = Sequence[tuple[int, int, float]]
"""For each step of a bend: its level, its reach in a picture's cells, and its stiffness."""

_CELLS = {True: (600, 2_000, 8_000, 32_000), False: (4_000, 16_000, 60_000, 400_000)}  # For pictures, and volumes.
_FINEST = (2, 1.4, 1, 0.7)  # The smallest cells, in the examples' own pixels.
_MARGIN = 0.3  # Around the structures, as a share of their mean side.
_NEAR = 0.12  # The share of that side within which a place counts fully.
_FAR_WEIGHT = 0.05
_LOOSE = (0.45, 0.85)  # By how many of their own sides the structures stray, between the examples.


class Frame:
    """Grids at four levels, and how much each of their points counts. `poses` go from the frame to each example."""

    def __init__(self, examples: Sequence[Example], names: Sequence[str], poses: Sequence[Floats]) -> None:
        self.names, self.poses, self.flat = list(names), list(poses), examples[0].layout.flat
        pairs = list(zip(examples, poses, strict=True))
        points = [apply(np.linalg.inv(p), e.points[name]) for e, p in pairs for name in names if name in e.points]
        native = np.median([e.layout.grid.step / np.linalg.norm(p[:3, :3], axis=0) for e, p in pairs], 0)
        low, high = np.percentile(np.concatenate(points), (0.1, 99.9), axis=0) + np.outer((-0.5, 0.5), native)
        live = np.array([not self.flat, True, True])
        self.side = float(max(np.exp(np.log(high - low)[live].mean()), 12 * native[1:].min()))
        strayed = np.sqrt(np.var([pose[:3, 3] for pose in poses], 0).sum()) / self.side
        self.loose = float(np.interp(strayed, _LOOSE, (0, 1)))
        """0 for anatomy that keeps its place, and 1 for what may lie anywhere, as a lesion does."""
        seen = np.concatenate([apply(np.linalg.inv(p), e.layout.grid.corners()) for e, p in pairs])
        margin = np.maximum(_MARGIN * self.side, (self.side - high + low) / 2) * live
        low, high = np.maximum(low - margin, seen.min(0)), np.minimum(high + margin, seen.max(0))
        self.grids: list[Grid] = []
        for count, finest in zip(_CELLS[self.flat], _FINEST, strict=True):
            steps = np.maximum(native[1:].min() * finest * 1.02 ** np.arange(400)[:, None], native * (1, 0, 0))
            steps[:, ~live] = high[0] - low[0]
            if not self.grids and native[0] > THICK * native[1]:
                steps[:, 0] = np.maximum(steps[:, 0], 2 * np.minimum(native[0], steps[:, 1]))
            self.grids.append(
                Grid.over(low, high, steps[np.argmax(((high - low) / steps).prod(1) <= count)], self.flat)
            )
        grid = self.grids[MIDDLE]
        share = np.mean([e.masks_on(grid.moved(p), names).max(0) for e, p in pairs], 0)
        away = np.minimum(depth(share > 0.3 * share.max(), grid.step, 3 * _NEAR * self.side), 0)
        near = Field(_FAR_WEIGHT + np.exp(-0.5 * (away[None] / (_NEAR * self.side)) ** 2), grid)
        self.weights = [near.on(grid) for grid in self.grids]

    @classmethod
    def around(cls, examples: Sequence[Example], names: Sequence[str], leading: int | None = None) -> "Frame":
        """The first example must outline every name, and each other example some. The `leading` ones set its angle."""
        first, pose = examples[0], affine_of(np.eye(3), examples[0].moments(names)[0])
        own = cls([first], names, [pose])
        grid, weight = own.grids[COARSE].moved(pose), own.weights[COARSE]
        others = [first.onto(other, names, grid, weight) @ pose for other in examples[1:]]
        return cls(examples, names, centred([pose, *others], leading)) if others else own

    def roaming(self, examples: Sequence[Example]) -> dict[str, float]:
        """How far each structure strays within the frame from one example to the next, in its own radii."""
        strays = {}
        for name in self.names:
            pairs = zip(examples, self.poses, strict=True)
            points = np.array([apply(np.linalg.inv(p), e.points[name]) for e, p in pairs if name in e.points])
            between = points.mean(1).var(0).sum() * len(points) / max(len(points) - 1, 1)
            strays[name] = float(np.sqrt(between / (points.var(1).sum(1).mean() + self.grids[FINE].step[1] ** 2)))
        return strays

    def look(self, grey: Pyramid, pose: Floats, level: int) -> Map:
        """A scan's description in the frame."""
        return describe(grey.on(self.grids[level].moved(pose)), self.grids[level])

    def looks(self, grey: Pyramid, pose: Floats) -> list[Map]:
        return [self.look(grey, pose, level) for level in LEVELS]

    def bend(self, fixed: Looks, moving: Looks, schedule: Schedule, bend: Field | None = None) -> Field:
        """Bend one description onto another. A volume's cells are larger, so it reaches across fewer."""
        for level, reach, stiffness in schedule:
            reach = reach if self.flat else (reach + 1) // 2
            own = Field(moving[level], self.grids[level])
            bend = bend_further(fixed[level], own, self.weights[level], bend, reach, stiffness)
        assert bend is not None
        return bend

    def bent(self, values: Map, level: int, bend: Field) -> Map:
        grid = self.grids[level]
        return Field(values, grid).on(grid, shifts_on(bend, grid))
