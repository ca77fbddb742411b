"""The mark as a rigid thing whose very pixels recur, as an implant's do. Lucas and Kanade's method aligns them."""

import math

import numpy as np

from cbir.methods.mark.geometry import Floats, Placement, span
from cbir.methods.mark.maps import Map, Pyramid, sample
from cbir.methods.mark.marked import Marked

_INSIDE = 0.8  # The share of the mark that is compared. Its rim blends with whatever lies around it.
_SIDE = 20  # In samples.
_DAMPING = 0.007
_STEPS = 6
_HOPELESS = 0.2  # A start whose detail correlates less after half of the steps is given up.
_SHORTEST, _LONGEST = 0.004, 0.2  # Of a step, as a share of the mark's radius.
_FAINT = 0.1  # Slopes and bends whose squares are less than this share of the mean count for less.
_NOISE = 10  # Added to that mean, in squared grey levels.
_BEND = 2.0  # The weight of bends against slopes.
_CHANCE = 0.6  # The correlation of detail that other things reach.
_SLIDE = 4  # A mark that matches itself so many samples away, as a straight edge does, has more luck.
_EMPTY = 1e-6

_LINE = np.arange(_SIDE) - (_SIDE - 1) / 2
_X, _Y = (each.ravel() for each in np.meshgrid(_LINE, _LINE))
_WEIGHTS = np.sqrt((1 - (_X**2 + _Y**2) / (_SIDE / 2) ** 2).clip(0))
_SHADING = np.linalg.qr(np.column_stack([_WEIGHTS, _WEIGHTS * _X, _WEIGHTS * _Y]))[0]
_DISC = np.flatnonzero(np.pad(_WEIGHTS.reshape(_SIDE, _SIDE), 1))
_NEIGHBOURS = _DISC + np.array([[-1], [1], [-_SIDE - 2], [_SIDE + 2], [0]])  # Left, right, above, below and itself.
_DIFFERENCES = np.array([[-1, 1, 0, 0, 0], [0, 0, -1, 1, 0], [1, 1, 1, 1, -4]], np.float32)  # Two slopes and a bend.
_POOLED = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], np.float32)
_SHARES = np.outer([1, 1, _BEND], _WEIGHTS[_WEIGHTS > 0]).astype(np.float32)


class Tracker:
    """Shifts, scales and turns a grid of samples until they are the mark's. Brightness and shading do not matter."""

    def __init__(self, marked: Marked) -> None:
        self._cell = _INSIDE * marked.sides / _SIDE
        self._radius = span(self._cell) * _SIDE / 2
        samples = self._samples(marked.fine_map, marked.itself)
        self._detail = _detail(samples)
        down, across = np.array(np.gradient(samples, *self._cell[::-1]))[:, 1:-1, 1:-1].reshape(2, -1)
        slopes = np.array([across, down]) * self._cell[:, None] * _WEIGHTS
        slide = _SLIDE * self._cell * np.linalg.eigh(slopes @ slopes.T)[1][:, 0]
        slid = (marked.itself._replace(centre=marked.centre + way) for way in (slide, -slide))
        luck = max(float(self._detail @ _detail(self._samples(marked.fine_map, each))) for each in slid)
        self._chance = max(_CHANCE, luck)
        x, y = _X * self._cell[0], _Y * self._cell[1]
        moves = [across * x + down * y, down * x - across * y, across * self._radius, down * self._radius]
        terms = np.column_stack([samples[1:-1, 1:-1].ravel(), *moves]) * _WEIGHTS[:, None]
        terms -= _SHADING @ (_SHADING.T @ terms)
        terms /= np.linalg.norm(terms[:, 0]) + _EMPTY
        damping = np.diag([0, *[_DAMPING * (terms**2).sum()] * len(moves)]) + _EMPTY * np.eye(len(moves) + 1)
        solution = np.linalg.solve(terms.T @ terms + damping, terms.T) * _WEIGHTS
        self._solution = np.pad(solution.reshape(-1, _SIDE, _SIDE), [(0, 0), (1, 1), (1, 1)]).reshape(len(solution), -1)

    def follow(self, picture: Pyramid, start: Placement) -> Placement:
        """The aligned placement. Its score says how far the fine detail agrees: 0 as by chance, and 1 wholly."""
        fit, samples = start, self._samples(picture, start)
        for step in range(_STEPS):
            gain, *move = (self._solution @ samples.ravel()).tolist()
            length = math.hypot(*move)
            if gain <= 0 or length <= _SHORTEST * gain:
                break
            if step == _STEPS // 2 and self._detail @ _detail(samples) < _HOPELESS:
                return fit._replace(score=-math.inf)
            grow, spin, x, y = (-each / max(gain, length / _LONGEST) for each in move)
            change = fit.linear @ np.array([[1 + grow, -spin, x * self._radius], [spin, 1 + grow, y * self._radius]])
            fit = Placement(0, change[:, :2], fit.centre + change[:, 2])
            samples = self._samples(picture, fit)
        # Samples that share pixels agree more easily.
        spacing = min(span(self._cell) * min(math.hypot(*fit.linear[0]), 1), 1)
        room = 1 - max(self._chance, math.tanh(math.atanh(_CHANCE) / spacing))
        misfit = max(1 - float(self._detail @ _detail(samples)), _EMPTY) / max(room, _EMPTY)
        return Placement(1 - misfit**2, fit.linear, fit.centre)

    def _samples(self, picture: Pyramid, placement: Placement) -> Map:
        """With a border of one."""
        (a, b), (c, d) = (placement.linear * self._cell).tolist()
        grey, shrink = picture.sampled_every(math.sqrt(abs(a * d - b * c)))
        x, y = placement.centre.tolist()
        centre, across, down = (x * shrink - 0.5, y * shrink - 0.5), (a * shrink, c * shrink), (b * shrink, d * shrink)
        return sample(grey, centre, across, down, _SIDE + 2, _SIDE + 2)[0].reshape(_SIDE + 2, -1)


def _detail(samples: Map) -> Floats:
    """A unit vector of slopes and bends. Strong ones are evened out, so that no single edge rules it."""
    parts = _DIFFERENCES @ samples.ravel()[_NEIGHBOURS]
    squares = _POOLED @ parts**2
    parts *= _SHARES / np.sqrt(squares + _FAINT * (squares.sum(1, keepdims=True) / len(_DISC) + _NOISE))
    parts = parts.ravel()
    return parts / (math.sqrt(parts @ parts) + _EMPTY)
