"""Outlined scans, and the poses that lay them over each other."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.outlining.bending import describe, likeness
from cbir.outlining.grids import Field, Grid, Layout, Pyramid, Scan, affine_of, apply, bounds, dice, turn, window
from cbir.outlining.kernels import Floats, Map
from cbir.outlining.kinds import Kind

_POINTS = 2000
_MARGIN = 6
_STRETCH = 0.6  # The share of a difference in proportions that a pose takes up. Bending does the rest.
_LOOKS, _TURNED = 0.5, 0.15  # Beside the outlines' Dice, the weights of their looks, and of each radian.


class Example:
    """A scan and its outlines. The names that are declared absent are in `absent`, and not in `masks`."""

    def __init__(self, scan: Scan, masks: Mapping[str, NDArray]) -> None:
        self.layout = Layout(scan)
        self.grey = self.layout.grey(scan)
        self.kind = Kind.of(self.grey)
        self.masks: dict[str, Pyramid] = {}
        self.points: dict[str, Floats] = {}
        self.sizes: dict[str, float] = {}
        grid = self.layout.grid
        for name, given in masks.items():
            mask = self.layout.inward(np.asarray(given))
            if (top := mask.max()) > 0:
                start, end = bounds(solid := mask > top / 2)
                start, end = np.maximum(start - _MARGIN, 0), np.minimum(end + _MARGIN, grid.shape)
                part, inside = grid.part(start, end - start), solid[window(start, end)]
                chosen = np.random.default_rng(0).choice(np.flatnonzero(inside), _POINTS)
                self.points[name] = apply(part.affine, np.stack(np.unravel_index(chosen, inside.shape), 1))
                self.sizes[name] = float(inside.sum() * grid.step.prod())
                shares = np.ascontiguousarray(mask[window(start, end)], np.float32) / np.float32(top)
                self.masks[name] = Pyramid(Field(shares[None], part))
        self.absent = set(masks) - set(self.masks)

    def masks_on(self, grid: Grid, names: Sequence[str]) -> Map:
        nothing = np.zeros((1, *grid.shape), np.float32)
        return np.concatenate([self.masks[name].on(grid) if name in self.masks else nothing for name in names])

    def moments(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """The centre and covariance of structures, each counting by the root of its size. Slices are never sheared."""
        points = np.concatenate([self.points[name] for name in names])
        weights = np.sqrt([self.sizes[name] for name in names]).repeat(_POINTS)
        spread = np.cov(points.T, aweights=weights) + np.diag(self.layout.grid.step**2 / 12)
        spread[0, 1:] = spread[1:, 0] = 0
        return weights @ points / weights.sum(), spread

    def onto(self, other: "Example", names: Sequence[str], grid: Grid, weight: Map) -> Floats:
        """The affine map that matches two examples' centres and spreads, at the angle at which they agree best."""
        names = [name for name in names if name in other.masks]
        (centre, spread), (goal, wanted) = self.moments(names), other.moments(names)
        masks, look = self.masks_on(grid, names), describe(self.grey.on(grid), grid)

        def posed(angle: float) -> Floats:
            root = _power(turn(angle) @ spread @ turn(-angle), 0.5)
            stretch = np.linalg.inv(root) @ _power(root @ wanted @ root, 0.5) @ np.linalg.inv(root)
            size = np.sqrt(np.linalg.det(stretch[1:, 1:])) ** np.array([0, 1, 1])
            linear = np.diag(size) @ _power(stretch / size, _STRETCH) @ turn(angle)
            return affine_of(linear, goal - linear @ centre)

        def merit(angle: float) -> float:
            there = grid.moved(posed(angle))
            alike = likeness(look, describe(other.grey.on(there), grid), weight)
            return dice(masks, other.masks_on(there, names)) + _LOOKS * alike - _TURNED * abs(angle)

        rough = max(np.radians(np.arange(-180, 180, 15)), key=merit)
        return posed(max(rough + np.radians(np.arange(-9, 10, 3)), key=merit))


def angle_of(pose: Floats) -> float:
    return float(np.arctan2(pose[2, 1] - pose[1, 2], pose[1, 1] + pose[2, 2]))


def scale_of(pose: Floats) -> float:
    return float(np.sqrt(abs(np.linalg.det(pose[1:3, 1:3]))))


def between(angles: Floats | float, others: Floats) -> Floats:
    """How far each angle is from each of the others."""
    return np.abs(np.angle(np.exp(1j * np.subtract.outer(angles, others))))


def centred(poses: Sequence[Floats], leading: int | None = None) -> list[Floats]:
    """The same poses, from a frame that has their mean size and proportions, and the `leading` ones' usual angle."""
    angles = np.array([angle_of(pose) for pose in poses[:leading]])
    usual = angles[between(angles, angles).sum(1).argmin()]
    stretch = _power(np.mean([_power(pose[:3, :3].T @ pose[:3, :3], 0.25) for pose in poses], 0), -2)
    return [pose @ affine_of(stretch @ turn(-usual)) for pose in poses]


def _power(matrix: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**power @ vectors.T
