"""Correcting rough outlines: a network decides each point near a border, from what lies along and across it."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cbir.outlining.atlas import Vote
from cbir.outlining.cues import BROAD, DEPTH, DETAIL, OTHERS, SHARP, SOFT, TEXTURE, TONE, Cues, Pattern, waves
from cbir.outlining.examples import Example, scale_of
from cbir.outlining.frames import FINE, Frame
from cbir.outlining.grids import Field, Pyramid, affine_of, apply, blur, bounds, depth, dice, logistic, turn, window
from cbir.outlining.kernels import Floats, Ints, Map
from cbir.outlining.network import Network

_PATTERN: Pattern = [
    (SHARP, [0], range(-4, 5), [0]),
    (SHARP, [0], [-3, -1, 1, 3], [-3, 3]),
    (SHARP, [-1, 1], [-3, 0, 3], [0]),
    (SOFT, [0], [-13, -9, -6, -3, 0, 3, 6, 9, 13], [0]),
    (SOFT, [0], [-6, -2, 2, 6], [-8, 8]),
    (SOFT, [-2, 2], [-4, 0, 4], [0]),
    (BROAD, [0], [-20, -10, 0, 10, 20], [0]),
    (BROAD, [0], [-8, 8], [-16, 16]),
    (BROAD, [-4, 4], [0], [0]),
    (DETAIL, [0], range(-8, 9, 2), [0]),
    (DETAIL, [0], [-4, -2, 0, 2, 4], [-6, 6]),
    (TEXTURE, [0], [-8, -3, 0, 3, 8], [0]),
    (TONE, [0], [-6, -3, 0, 3, 6], [0]),
    (TONE, [-1, 1], [0], [0]),
    (DEPTH, [0], [-10, -5, 0, 5, 10], [0]),
    (DEPTH, [0], [0], [-6, 6]),
    (DEPTH, [-2, -1, 1, 2], [0], [0]),
    (OTHERS, [0], [-5, 0, 5], [0]),
]
_BAND = 10.0  # How many cells a border can move in one pass.
_BINS = 32
_SURE = 6.0  # The greatest log-odds.
_POLISH = 0.7  # The cells over which they are smoothed.
_VARIANTS = {True: 100, False: 30}
_ROWS, _STEPS = 300_000, 4500
_WOBBLE = 5.0  # The most cells by which a training outline is bent out of shape, on average.
_VOTED = 0.5  # The share of training outlines that come from the other examples.
_NEAR_MISS = 0.45  # An outline with a lower Dice is of something else, and teaches nothing about borders.
_MISPLACED, _FAR_MISS = 0.4, 0.6  # Outlines in wrong places, for each right one, and the Dice under which they count.
_GLANCE = 500  # The points of a structure by which a placement is judged.


class Patch(Cues):
    """The part of a scan where a frame lies."""

    def __init__(self, frame: Frame, grey: Pyramid, pose: Floats, random: Generator | None = None) -> None:
        fine = frame.grids[FINE]
        cell, thickness = fine.step[1] * scale_of(pose), 0 if frame.flat else fine.step[0]
        super().__init__(grey, apply(pose, fine.corners()), cell, thickness, _PATTERN, random)
        self._to_frame = np.linalg.inv(pose) @ self.grid.affine / frame.side

    def along(self, rough: Map, n: int, count: int = 0) -> tuple[Ints, Map]:
        """The points near the border of structure `n` (all, or about `count`), and the network's inputs."""
        mask, maps, random = rough[n] > 0.5 * rough[n].max(), self.maps, self.random
        band = max(_BAND, 1.2 * self.step[0] * (len(mask) > 1))
        first, last = bounds(mask)
        margin = np.ceil((band + 3) / self.step).astype(int)
        start = np.maximum(first - margin, 0)
        part = window(start, np.minimum(last + margin, mask.shape))
        deep = blur(depth(mask[part], self.step, band + 3), (0, 1, 1))
        maps[DEPTH], maps[TONE], maps[OTHERS] = -band - 2.5, -2, 0
        maps[DEPTH][part] = deep
        maps[OTHERS][part] = np.minimum(rough[:, *part].sum(0) - rough[n][part], 1)
        grey, inside, near = maps[SHARP][part], mask[part], deep > -band
        level, contrast = grey[inside].mean(), grey[near].std() + 1e-3
        maps[TONE][part] = _tone_odds((grey - level) / contrast, inside, near & ~inside)
        chosen = np.flatnonzero(np.abs(deep) < band)
        if random is not None:
            chosen = random.choice(chosen if len(chosen) else deep.size, 4 * count)
            chosen = np.sort(chosen[random.random(len(chosen)) < np.exp(np.abs(deep.ravel()[chosen]) / -6)][:count])
        elif count:
            chosen = chosen[:: len(chosen) // count + 1]
        normals = self.uphill(blur(deep, np.array([1, 2, 2]) / self.step), chosen)
        points = np.stack(np.unravel_index(chosen, deep.shape), 1) + start
        rows = self.read(points, normals, level, contrast, 10 + len(rough))
        axes = (self._to_frame[:3, :3] / np.linalg.norm(self._to_frame[:3, :3], axis=0)).T
        places = np.c_[apply(self._to_frame, points), (points - (first + last - 1) / 2) / (last - first) @ axes]
        if random is not None:
            places += random.normal(0, 0.05, places.shape) * np.tile(self.grid.live, 2)
        rows[:, -10 - len(rough) : -len(rough)] = np.c_[places, normals @ axes, np.abs(normals[:, 0])]
        rows[:, n - len(rough)] = 1
        return points, rows


def _tone_odds(grey: Map, inside: NDArray[np.bool_], around: NDArray[np.bool_]) -> Map:
    """How much likelier each point's grey is inside a rough outline than around it, in this very scan."""
    tones = (grey * (_BINS / 7) + _BINS / 2).clip(0, _BINS - 1).astype(np.uint8)
    counts = np.stack([np.bincount(tones[where], minlength=_BINS) for where in (inside, around)])
    shares = blur(counts[None] / (counts.sum(1, keepdims=True) + 1), (0, 0, 1))[0] + 0.003
    return blur(np.log(shares[0] / shares[1])[tones], (0, 1, 1))


class Borders:
    """Learns from each example, with the others' `votes` on it, and with its own outlines bent out of shape.

    It also learns to tell these from the same outlines in wrong places: at random, and at each example's `decoys`.
    """

    def __init__(
        self, frame: Frame, examples: Sequence[Example], votes: Sequence[Vote], decoys: Sequence[Sequence[Floats]]
    ) -> None:
        random, inputs, wanted = np.random.default_rng(0), [], []
        variants = -(-_VARIANTS[frame.flat] // len(examples))
        count = _ROWS // (variants * sum(name in e.masks for e in examples for name in frame.names)) + 1
        for example, pose, vote, wrong in zip_longest(examples, frame.poses, votes, decoys):
            own = example.masks_on(frame.grids[FINE].moved(pose), frame.names)
            drawn = np.flatnonzero(own.any((1, 2, 3)))
            for placed in [True] * variants + [False] * round(_MISPLACED * variants):
                where = pose if placed else _astray(frame, example, pose, wrong or (), random)
                patch = Patch(frame, example.grey, where, random)
                rough = _roughened(frame, patch, where, own, vote, random)
                truth = example.masks_on(patch.grid, frame.names)
                for n in drawn[rough[drawn].any((1, 2, 3))].tolist():
                    if placed or dice(rough[n], truth[n]) < _FAR_MISS:
                        points, rows = patch.along(rough, n, count if placed else count * 2 // 3 + 1)
                        inside = truth[n][tuple(points.T)] if placed else np.full(len(rows), np.nan)
                        inputs.append(rows)
                        wanted.append(np.c_[inside, np.full(len(rows), placed)].astype(np.float32))
        self._network = Network(np.concatenate(inputs), np.concatenate(wanted), _STEPS, random)

    def belief(self, patch: Patch, rough: Map) -> tuple[float, float]:
        """Its doubt about the borders near rough outlines, and the chance that they are rightly placed.

        A few points of a few structures tell.
        """
        there = np.flatnonzero(rough.max((1, 2, 3)) > 0.5).tolist()
        rows = [patch.along(rough, n, _GLANCE)[1] for n in there[:: len(there) // 4 + 1]]
        if not sum(map(len, rows)):
            return 1, 0
        inside, placed = logistic(self._network(np.concatenate(rows))).T
        return float(np.mean(4 * inside * (1 - inside))), float(placed.mean())

    def odds(self, patch: Patch, rough: Map) -> Map:
        """The log-odds of each structure at each point of a patch."""
        odds = np.full(rough.shape, -_SURE, np.float32)
        for n in np.flatnonzero(rough.any((1, 2, 3))).tolist():
            points, rows = patch.along(rough, n)
            odds[n][patch.maps[DEPTH] > 0] = _SURE
            if len(points):
                odds[n][tuple(points.T)] = self._network(rows)[:, 0].clip(-_SURE, _SURE)
        return blur(odds, _POLISH / patch.step)


def _roughened(frame: Frame, patch: Patch, pose: Floats, own: Map, vote: Vote | None, random: Generator) -> Map:
    """An example's `own` outlines or the others' vote on it, bent out of shape."""
    guess, wobble = own, random.uniform(0.2, 1) * _WOBBLE
    if vote is not None and random.random() < _VOTED:
        guess = vote.shares if random.random() < 0.5 else vote.each[random.integers(len(vote.each))].masks()
        guess = np.stack([a if dice(a, b) > _NEAR_MISS else b for a, b in zip(guess, own, strict=True)])
        wobble /= 2
    shifts = waves(patch.grid, frame.side * random.uniform(0.1, 0.5), 3, random)
    shifts *= (wobble * patch.grid.live / patch.step).astype(np.float32)[:, None, None, None]
    return Field(guess, frame.grids[FINE].moved(pose)).on(patch.grid, shifts)


def _astray(frame: Frame, example: Example, pose: Floats, decoys: Sequence[Floats], random: Generator) -> Floats:
    """One of the decoys, or a pose of another size and angle that is some way from the right one."""
    if decoys and random.random() < 0.6:
        return decoys[int(random.integers(len(decoys)))]
    size = np.exp(random.normal(0, 0.4)) ** np.array([0, 1, 1])
    wrong = pose @ affine_of(turn(random.normal(0, 0.7)) * size, random.normal(0, 0.4 * frame.side, 3) * (0, 1, 1))
    limit = 0.7 * example.layout.grid.corners().max(0)
    wrong[1:3, 3] = wrong[1:3, 3].clip(-limit[1:], limit[1:])
    return wrong
