"""A first guess at where structures are, anywhere in a scan: a network judges each point by its surroundings."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from cbir.outlining.cues import BROAD, DETAIL, SHARP, SOFT, TEXTURE, Cues, Pattern
from cbir.outlining.examples import Example
from cbir.outlining.grids import Field, Pyramid, blur, logistic
from cbir.outlining.kernels import Floats, Ints, Map
from cbir.outlining.network import Network

_PATTERN: Pattern = [
    (SHARP, [0], [-6, -4, -2, 0, 2, 4, 6], [0]),
    (SHARP, [0], [-3, 0, 3], [-5, -2.5, 2.5, 5]),
    (SOFT, [0], [-12, -8, 8, 12], [-5, 0, 5]),
    (SOFT, [0], [-5, 0, 5], [-12, -8, 8, 12]),
    (BROAD, [0], [-18, 0, 18], [-18, 0, 18]),
    (SHARP, [-1, 1], [-3, 0, 3], [0]),
    (SOFT, [-3, 3], [-6, 0, 6], [0]),
    (DETAIL, [0], [-10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10], [0]),
    (DETAIL, [0], [0], [-9, -6, -3, 3, 6, 9]),
    (TEXTURE, [0], [-7, 0, 7], [-7, 0, 7]),
]
_MOST_CELLS = {True: 40_000, False: 600_000}
_VARIANTS = {True: 80, False: 18}
_ROWS, _STEPS = 120_000, 2000
_SIZES = 0.25  # The spread of log size in training.
_TURNED = 0.4  # The share of training points that may face any way.


class Spotter:
    """It is not told where a point lies, and it sees the examples at many sizes and angles.

    `step` is the size of its cells, and `scales` that of each example's structures beside the usual. With more `effort`
    it learns for longer, from more of the background. A `final` one gives the outlines themselves, for every cell.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        names: Sequence[str],
        step: Floats,
        scales: Sequence[float],
        effort: int,
        final: bool = False,
    ) -> None:
        random, inputs, wanted = np.random.default_rng(0), [], []
        self._flat, self._step, self._stride = examples[0].layout.flat, step, 1 if final else 2
        variants = -(-_VARIANTS[self._flat] // len(examples))
        count = effort * _ROWS // (variants * len(examples))
        for example, scale in zip(examples, scales, strict=True):
            silent = ~np.isin(names, [*example.masks, *example.absent])
            for _ in range(variants):
                cues = self._cues(example.grey, scale * np.exp(random.normal(0, _SIZES)), random)
                truth, grey = example.masks_on(cues.grid, names), cues.maps[SOFT]
                inside = truth.max(0)
                near = blur(inside, 6 / cues.step)
                shares = (1, near if final else inside), (1, near * (1 - inside)), (2 * effort, grey - grey.min() + 0.1)
                chances = np.cumsum(sum(w * share / (share.sum() + 1e-9) for w, share in shares), dtype=float)
                chosen = np.searchsorted(chances, np.sort(random.random(count)) * chances[-1])
                inputs.append(self._read(cues, chosen))
                wanted.append(np.where(silent, np.float32("nan"), truth.reshape(len(truth), -1)[:, chosen].T))
        self._network = Network(np.concatenate(inputs), np.concatenate(wanted), effort * _STEPS, random)

    def _cues(self, grey: Pyramid, scale: float, random: Generator | None = None) -> Cues:
        own, cell = grey.grid, self._step[1] * scale
        while np.clip(own.shape * own.step / cell, 1, (own.shape[0], np.inf, np.inf)).prod() > _MOST_CELLS[self._flat]:
            cell *= 1.1
        return Cues(grey, own.corners(), cell, 0 if self._flat else self._step[0], _PATTERN, random)

    def _read(self, cues: Cues, chosen: Ints) -> Map:
        points, grey = np.stack(np.unravel_index(chosen, cues.grid.shape), 1), cues.maps[SHARP]
        directions = cues.uphill(cues.maps[BROAD], chosen)
        rows = cues.read(points, directions, grey.mean(), grey.std() + 1e-3, 3)
        angle = np.arctan2(directions[:, 1], directions[:, 2])
        if cues.random is not None:
            angle += cues.random.normal(0, np.where(cues.random.random(len(angle)) < _TURNED, 2, 0.3))
        rows[:, -3:] = np.c_[np.sin(angle), np.cos(angle), np.sign(directions[:, 0])]
        return rows

    def spot(self, grey: Pyramid) -> Field:
        """Each structure's chance at each place."""
        cues = self._cues(grey, 1)
        stride = [1 if cues.step[0] > 1.5 else self._stride, self._stride, self._stride]
        chosen = np.arange(np.prod(cues.grid.shape)).reshape(cues.grid.shape)[*(slice(0, None, n) for n in stride)]
        odds = self._network(self._read(cues, chosen.ravel())).T.reshape(-1, *chosen.shape)
        return Field(logistic(np.ascontiguousarray(odds)), cues.grid.part((0, 0, 0), chosen.shape, stride))
