"""The examples of a group of structures, laid over each other in one frame, and their vote on a new scan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.outlining.bending import bend_further, describe, likeness, shifts_on
from cbir.outlining.grids import (
    Field,
    Grid,
    Layout,
    Pyramid,
    Scan,
    affine_of,
    apply,
    blur,
    bounds,
    depth,
    dice,
    turn,
    window,
)
from cbir.outlining.kernels import Floats, Map

_CELLS = {True: (600, 2_000, 8_000, 32_000), False: (3_000, 12_000, 60_000, 400_000)}  # For pictures, and volumes.
_MARGIN = 0.3  # Of the structures' mean side.
_NEAR = 0.12
_REACHES = {True: (5, 3, 2), False: (3, 2, 1)}
_STIFFNESS = 2.0
_VOTERS = 6
_LOCAL, _SHARP = 5.0, 0.15


class Example:
    """A scan and its outlines. `masks` lacks the names that are declared absent, which `known` has too."""

    def __init__(self, scan: Scan, masks: Mapping[str, NDArray]) -> None:
        self.layout = Layout(scan)
        self.grey = self.layout.grey(scan)
        self.known = set(masks)
        self.masks: dict[str, Pyramid] = {}
        self.points: dict[str, Floats] = {}
        self.sizes: dict[str, float] = {}
        grid = self.layout.grid
        for name, given in masks.items():
            mask = self.layout.inward(np.asarray(given, np.float32))
            if (solid := mask > 0.5 * mask.max()).any():
                start, end = bounds(solid)
                start, end = np.maximum(start - 6, 0), np.minimum(end + 6, grid.shape)
                part, inside = grid.part(start, end - start), np.argwhere(solid[window(start, end)])
                self.masks[name] = Pyramid(Field(mask[window(start, end)][None] / mask.max(), part))
                self.points[name] = apply(part.affine, np.random.default_rng(0).choice(inside, 2000))
                self.sizes[name] = len(inside) * float(grid.step.prod())

    def masks_on(self, grid: Grid, names: Sequence[str]) -> Map:
        nothing = np.zeros((1, *grid.shape), np.float32)
        return np.concatenate([self.masks[name].on(grid) if name in self.masks else nothing for name in names])

    def moments(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """The centre and the covariance of some structures, each counting alike."""
        points = np.concatenate([self.points[name] for name in names])
        return points.mean(0), np.cov(points.T) + np.diag(self.layout.grid.step**2 / 12)


class Member(NamedTuple):
    """An example in the common frame."""

    pose: Floats
    """From the frame to the example."""
    looks: list[Map]
    """Its description on each of the frame's grids."""
    masks: Map
    speaks: NDArray[np.bool_]
    """Which structures it outlines."""


class Vote(NamedTuple):
    shares: Map
    """For each structure, on the frame's finest grid."""
    each: list[Map]
    fit: float


class Atlas:
    """The first example must outline every name, and each other example some."""

    def __init__(self, examples: Sequence[Example], names: Sequence[str]) -> None:
        self.names, self.flat, self.first = list(names), examples[0].layout.flat, examples[0].layout.first
        poses = [affine_of(np.eye(3), examples[0].moments(names)[0])]
        self._lay_out(examples[:1], poses)
        poses += [self._align(examples[0], poses[0], example) for example in examples[1:]]
        poses = _centred(poses)
        self._lay_out(examples, poses)
        self.members = [
            Member(
                pose,
                self.looks(example.grey, pose),
                example.masks_on(self.grids[-1].moved(pose), names),
                np.array([name in example.masks for name in names]),
            )
            for example, pose in zip(examples, poses, strict=True)
        ]
        speakers = np.sum([member.speaks for member in self.members], 0, np.float32)
        self.mean = Field(sum(member.masks for member in self.members) / speakers[:, None, None, None], self.grids[-1])
        self.mean_looks = [np.mean(looks, 0) for looks in zip(*(member.looks for member in self.members), strict=True)]

    def _lay_out(self, examples: Sequence[Example], poses: Sequence[Floats]) -> None:
        """Choose the frame's grids, coarsest first, and how much each place counts."""
        pairs = list(zip(examples, poses, strict=True))
        points = np.concatenate(
            [apply(np.linalg.inv(p), e.points[name]) for e, p in pairs for name in self.names if name in e.points]
        )
        native = np.median([e.layout.grid.step / np.linalg.norm(p[:3, :3], axis=0) for e, p in pairs], 0)
        low, high = np.percentile(points, (0.1, 99.9), axis=0) + np.outer((-0.5, 0.5), native)
        live = np.array([not self.flat, True, True])
        self.side = max(float(np.exp(np.log(high - low)[live].mean())), 8 * native[1:].min())
        seen = np.concatenate([apply(np.linalg.inv(p), e.layout.grid.corners()) for e, p in pairs])
        low = np.maximum(low - _MARGIN * self.side * live, seen.min(0))
        high = np.minimum(high + _MARGIN * self.side * live, seen.max(0))
        self.grids = []
        for count, finest in zip(_CELLS[self.flat], (2, 1.4, 1, 0.7), strict=True):
            steps = np.maximum(native[1:].min() * finest * 1.02 ** np.arange(300)[:, None], native * (1, 0, 0))
            steps[:, ~live] = high[0] - low[0]
            self.grids.append(Grid.over(low, high, steps[np.argmax(((high - low) / steps).prod(1) <= count)]))
        grid = self.grids[2]
        share = np.mean([e.masks_on(grid.moved(p), self.names).max(0) for e, p in pairs], 0)
        away = np.minimum(depth(share > 0.3 * share.max(), grid.step, 3 * _NEAR * self.side), 0)
        near = Field(0.05 + 0.95 * np.exp(-0.5 * (away[None] / np.float32(_NEAR * self.side)) ** 2), grid)
        self.weights = [near.on(grid) for grid in self.grids]

    def _align(self, first: Example, own: Floats, other: Example) -> Floats:
        """Match the outlines' centres and spreads, at the angle at which outlines and looks agree best."""
        names, grid = [name for name in self.names if name in other.masks], self.grids[1]
        (centre, spread), (goal, wanted) = first.moments(names), other.moments(names)
        masks, looks = first.masks_on(grid.moved(own), names), describe(first.grey.on(grid.moved(own)), grid)
        for matrix in spread, wanted:
            matrix[0, 1:] = matrix[1:, 0] = 0

        def posed(angle: float) -> Floats:
            root = _power(turn(angle) @ spread @ turn(-angle), 0.5)
            stretch = np.linalg.inv(root) @ _power(root @ wanted @ root, 0.5) @ np.linalg.inv(root)
            size = np.sqrt(np.linalg.det(stretch[1:, 1:])) ** np.array([0, 1, 1])
            linear = np.diag(size) @ _power(stretch / size, 0.6) @ turn(angle)
            return affine_of(linear, goal - linear @ centre) @ own

        def merit(angle: float) -> float:
            there = grid.moved(posed(angle))
            alike = likeness(looks, describe(other.grey.on(there), grid), self.weights[1])
            return dice(masks, other.masks_on(there, names)) + 0.5 * alike - 0.15 * abs(angle)

        rough = max(np.radians(np.arange(-180, 180, 15)), key=merit)
        return posed(max(rough + np.radians(np.arange(-9, 10, 3)), key=merit))

    def look(self, grey: Pyramid, pose: Floats, level: int) -> Map:
        return describe(grey.on(self.grids[level].moved(pose)), self.grids[level])

    def looks(self, grey: Pyramid, pose: Floats) -> list[Map]:
        return [self.look(grey, pose, level) for level in range(len(self.grids))]

    def bend(self, look: Map, own: Map, level: int, bend: Field | None = None) -> tuple[Field, float]:
        """Bend a description that is in the frame onto another, and say how alike they then are."""
        moving, weight = Field(own, self.grids[level]), self.weights[level]
        bend = bend_further(look, moving, weight, bend, _REACHES[self.flat][level - 1], _STIFFNESS)
        return bend, likeness(look, moving.on(moving.grid, shifts_on(bend, moving.grid)), weight)

    def vote(self, grey: Pyramid, pose: Floats, without: int | None = None) -> Vote:
        """Bend the likest examples onto a scan, and weigh their outlines by how well they fit at each place."""
        looks, grid = self.looks(grey, pose), self.grids[-1]
        members = [member for n, member in enumerate(self.members) if n != without]
        members.sort(key=lambda member: -likeness(looks[1], member.looks[1], self.weights[1]))
        voters, heard = [], np.zeros(len(self.names), int)
        for member in members:
            if len(voters) < _VOTERS or (member.speaks & (heard < 2)).any():
                voters.append(member)
                heard += member.speaks
        each, misfits, fits = [], [], []
        for member in voters:
            bend = None
            for level in range(1, len(self.grids)):
                bend, fit = self.bend(looks[level], member.looks[level], level, bend)
                if level == 2:
                    fits.append(fit)
            middle = self.grids[2]
            moved = Field(member.looks[2], middle).on(middle, shifts_on(bend, middle))
            misfits.append(blur(np.square(moved - looks[2]).sum(0), _LOCAL * middle.step[1] / middle.step))
            each.append(Field(member.masks, grid).on(grid, shifts_on(bend, grid)))
        weights = Field(np.exp((np.min(misfits, 0) - misfits) / np.float32(_SHARP)) + np.float32(1e-4), middle).on(grid)
        speaks = np.array([member.speaks for member in voters], np.float32)
        shares = sum(weight * masks for weight, masks in zip(weights, each, strict=True))
        return Vote(shares / (np.tensordot(speaks.T, weights, 1) + np.float32(1e-9)), each, float(np.mean(fits)))


def _power(matrix: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**power @ vectors.T


def angle_of(pose: Floats) -> float:
    return float(np.arctan2(pose[2, 1] - pose[1, 2], pose[1, 1] + pose[2, 2]))


def scale_of(pose: Floats) -> float:
    return float(np.sqrt(abs(np.linalg.det(pose[1:3, 1:3]))))


def _centred(poses: Sequence[Floats]) -> list[Floats]:
    """The same poses, from a frame that has the examples' mean size and proportions, and their most usual angle."""
    angles = np.array([angle_of(pose) for pose in poses])
    usual = angles[np.abs(np.angle(np.exp(1j * (angles - angles[:, None])))).sum(1).argmin()]
    stretch = _power(np.mean([_power(pose[:3, :3].T @ pose[:3, :3], 0.25) for pose in poses], 0), -2)
    return [pose @ affine_of(stretch @ turn(-usual)) for pose in poses]
