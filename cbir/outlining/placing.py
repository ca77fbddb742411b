"""Finding where an atlas lies in a scan: at which place, angle and size."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cbir.outlining.atlas import Atlas, Example, angle_of, scale_of
from cbir.outlining.bending import describe, straightened
from cbir.outlining.grids import Field, Grid, Pyramid, affine_of, turn
from cbir.outlining.kernels import Floats, Map

_ANGLES = np.radians([0, -15, 15, -30, 30, -50, 50, -70, 70, -90, 90, -112, 112, -135, 135, 180])
_SCALE_STEP = 0.17
_MOST_CELLS = {True: 8_000, False: 150_000}
_TRIED = 6
_PRIOR = 0.03


class Placer:
    """Slides the examples' mean look over a scan. Place, angle and size count as far as the examples agree on them."""

    def __init__(self, atlas: Atlas, examples: Sequence[Example]) -> None:
        self.atlas = atlas
        poses = [member.pose for member in atlas.members]
        places = np.array([pose[:3, 3] for pose in poses])
        extent = np.median([np.ptp(example.layout.grid.corners(), axis=0) for example in examples], 0)
        self.centre = places.mean(0)
        self.spread = np.sqrt(places.var(0) + (0.1 * extent) ** 2 * (1 + 2 / len(poses)))
        self.angles = np.array([angle_of(pose) for pose in poses])
        self.scale_spread = float(np.hypot(np.log([scale_of(pose) for pose in poses]).std(), 0.22))
        grid = atlas.grids[0]
        half = np.abs(grid.corners()).max(0)
        half[1:] = 0.9 * half[1:].max()
        self.window = Grid.over(-half, half, grid.step)
        templates = []
        for angle in _ANGLES:
            back = self.window.moved(affine_of(turn(-angle)))
            looks = [describe(e.grey.on(back.moved(p)), self.window) for e, p in zip(examples, poses, strict=True)]
            look, weight = np.mean(looks, 0), Field(atlas.weights[0], grid).on(back) - np.float32(0.05)
            templates.append(look * weight / np.sqrt((weight * look**2).sum() * weight.sum() + 1e-9))
        self.templates = np.ascontiguousarray(np.transpose(templates, (2, 3, 4, 1, 0)))

    def surprise(self, place: Floats, angle: Floats | float, scale: float) -> Floats:
        """What a pose costs for being unlike the examples'. Heavy tails let a good match win anywhere."""
        moved = np.square((place - self.centre) / self.spread).sum(-1)
        turned = np.abs(np.angle(np.exp(1j * np.subtract.outer(angle, self.angles)))).min(-1)
        cost = np.add.outer(1.5 * np.log1p(moved / 3), np.log1p((turned / 0.4) ** 2))
        return _PRIOR * (cost + 0.5 * (np.log(scale) / self.scale_spread) ** 2)

    def candidates(self, grey: Pyramid) -> list[Floats]:
        """The best poses that differ from each other."""
        corners, found = grey.grid.corners(), []
        count = int(min(2.6 * self.scale_spread, 1.1) / _SCALE_STEP) if self.atlas.flat else 2
        for scale in np.exp(_SCALE_STEP * np.arange(-count, count + 1)):
            sizes = np.array(
                [1 if self.atlas.flat or self.window.step[0] > 1.2 * self.window.step[1] else scale, scale, scale]
            )
            grid = Grid.over(corners.min(0), corners.max(0), self.window.step * sizes)
            scores = _correlate(describe(grey.on(grid), grid), self.templates)
            places = grid.points()
            scores -= self.surprise(places, _ANGLES, scale)
            best = scores.max(1)
            for n in np.argsort(-best)[:24]:
                found.append((best[n], places[n], _ANGLES[scores[n].argmax()], sizes))
        found.sort(key=lambda entry: -entry[0])
        kept: list[tuple[Floats, float, Floats]] = []
        for _, place, angle, sizes in found:
            if all(
                np.linalg.norm(place - p) / (0.2 * self.atlas.side * s[1])
                + abs(angle - a) / 0.9
                + abs(np.log(sizes[1] / s[1])) / 0.4
                > 1
                for p, a, s in kept
            ):
                kept.append((place, angle, sizes))
                if len(kept) == _TRIED:
                    break
        return [affine_of(turn(angle) * sizes, place) for place, angle, sizes in kept]

    def place(self, grey: Pyramid) -> Floats:
        """The candidate that fits best once it is adjusted and bent."""
        judged = []
        for pose in self.candidates(grey):
            pose, fit = adjust(self.atlas, grey, adjust(self.atlas, grey, pose)[0])
            judged.append((fit - self.surprise(pose[:3, 3], angle_of(pose), scale_of(pose)), pose))
        return max(judged, key=lambda entry: entry[0])[1]


def adjust(atlas: Atlas, grey: Pyramid, pose: Floats) -> tuple[Floats, float]:
    """Improve a pose by the affine part of a bend, and say how well the bent atlas fitted."""
    bend, fit = atlas.bend(atlas.look(grey, pose, 1), atlas.mean_looks[1], 1)
    return pose @ np.linalg.inv(straightened(bend, Field(atlas.weights[1], atlas.grids[1]))), fit


def _correlate(look: Map, templates: Map) -> Map:
    """(place, template), for templates (slice, row, column, channel, template) centred on each cell."""
    sizes, shape = templates.shape[:3], look.shape[1:]
    padded = np.pad(np.moveaxis(look, 0, -1), [*((size // 2, (size - 1) // 2) for size in sizes), (0, 0)])
    rows = np.ascontiguousarray(sliding_window_view(padded, sizes[2], 2).swapaxes(3, 4))
    rows = rows.reshape(len(rows), -1, sizes[2] * len(look))
    scores = np.zeros((shape[0], shape[1] * shape[2], templates.shape[-1]), np.float32)
    for z, y in np.ndindex(sizes[:2]):
        scores += rows[z : z + shape[0], y * shape[2] : (y + shape[1]) * shape[2]] @ templates[z, y].reshape(
            -1, scores.shape[2]
        )
    return scores.reshape(-1, scores.shape[2])
