"""A small fully connected network that gives log-odds, and its training."""

from itertools import pairwise

import numpy as np

from cbir.outlining import kernels
from cbir.outlining.grids import logistic
from cbir.outlining.kernels import Map

_HIDDEN = (96, 48)
_BATCH = 256
_RATE, _DECAY = 0.006, 0.3


class Network:
    """Fitted to rows of `inputs` and their chances `wanted`, by AdamW on the cross-entropy.

    A chance of NaN is unknown. `inputs` is overwritten.
    """

    def __init__(self, inputs: Map, wanted: Map, steps: int, random: np.random.Generator) -> None:
        sample = inputs[:: len(inputs) // 5000 + 1]
        mean, scale = sample.mean(0), 1 / (sample.std(0) + np.float32(0.05))
        inputs -= mean
        inputs *= scale
        self._sizes = (inputs.shape[1], *_HIDDEN, wanted.shape[1])
        self._values, slopes, speed, power = np.zeros(
            (4, sum((a + 1) * b for a, b in pairwise(self._sizes))), np.float32
        )
        layers, changes = self._layers(self._values), self._layers(slopes)
        for weights, _ in layers:
            weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
        ones, batches = np.ones(_BATCH, np.float32), random.integers(len(inputs), size=(steps, _BATCH))
        for step, rows in enumerate(batches):
            *seen, odds = _forward(layers, inputs.take(rows, 0))
            error = (logistic(odds) - wanted[rows]) / _BATCH
            error[np.isnan(error)] = 0
            for n in reversed(range(len(layers))):
                np.dot(seen[n].T, error, out=changes[n][0])
                np.dot(ones, error, out=changes[n][1])
                if n:
                    error = np.dot(error, layers[n][0].T)
                    error *= seen[n] > 0
            rate = _RATE * min((step + 1) / 100, 1) * (1 - step / steps)
            kernels.descend(self._values, slopes, speed, power, rate * (1 - 0.99 ** (step + 1)) ** 0.5, rate * _DECAY)
        weights, bias = layers[0]
        weights *= scale[:, None]
        bias -= mean @ weights

    def _layers(self, values: Map) -> list[tuple[Map, Map]]:
        shapes = [(a + 1, b) for a, b in pairwise(self._sizes)]
        blocks = map(np.reshape, np.split(values, np.cumsum(np.prod(shapes, 1))[:-1]), shapes)
        return [(block[:-1], block[-1]) for block in blocks]

    def __call__(self, inputs: Map) -> Map:
        layers = self._layers(self._values)
        return np.concatenate([_forward(layers, inputs[n : n + 1024])[-1] for n in range(0, len(inputs), 1024)])


def _forward(layers: list[tuple[Map, Map]], inputs: Map) -> list[Map]:
    seen = [inputs]
    for n, (weights, bias) in enumerate(layers, 1):
        seen.append(seen[-1] @ weights)
        kernels.activate(seen[-1], bias, np.float32(0 if n < len(layers) else -np.inf))
    return seen
