"""The coarse stage: slide the mark, in many poses, over the whole of a picture's coarse map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.description import CELLS, SAMPLES, CoarseMap
from cbir.methods.mark.geometry import Floats, Placement, lattice, span, turn
from cbir.methods.mark.maps import Map
from cbir.methods.mark.marked import AROUND_PIECE, Frame, Marked
from cbir.methods.mark.templates import Templates
from hrag.compiled import vector_kernel

ORIENTATIONS = [turn(angle).round() @ np.diag([side, 1.0]) for angle in (0, 90, 180, 270) for side in (1, -1)]
"""Upright, mirrored, and the six other ways to lay a picture down."""

# What each departure from the mark takes from a placement's prior.
_MOVED = 0.6  # For each squared side of the picture.
_SCALED = 0.1  # For each factor of e.
_TILTED = 0.0015  # For each degree.
_REORIENTED = 0.05
_TWIN = 0.3  # For each unit of likeness, beyond chance, of a reoriented twin in the query itself.

_CHANCE = 0.2
_TAPS = 72
_WITH_SURROUNDINGS, _ALONE = Frame(0.35, 0.16), Frame(0.05, 0.09)
_INSIDE = 0.35  # A place lies this share of the mark's shorter side from the picture's edge, or more.
_OVERHANG = 1.5  # The cells by which a piece may stick out.
_NEAREST = 4  # The cells that count as next to a point.
_SIZES, _TILT, _FAR_SIZES, _FAR_TILT = (0.75, 1.33), 20, (0.56, 1.78), 45
_PIECE_SIZE, _PIECE_POWERS = 1.1, range(-13, 3, 4)


class Pose(NamedTuple):
    scale: float = 1.0
    """Of the mark's share of its picture."""
    tilt: float = 0.0
    orientation: int = 0

    @property
    def rotation(self) -> Floats:
        return turn(self.tilt) @ ORIENTATIONS[self.orientation]


POSES = [
    *(Pose(scale, tilt) for scale in (1, *_SIZES) for tilt in (0, -_TILT, _TILT)),
    *(Pose(scale) for scale in _FAR_SIZES),
    *(Pose(tilt=tilt) for tilt in (-_FAR_TILT, _FAR_TILT)),
    *(Pose(scale, orientation=1) for scale in _SIZES),
    *(Pose(tilt=tilt, orientation=1) for tilt in (-_TILT, _TILT)),
    *(Pose(orientation=orientation) for orientation in range(1, len(ORIENTATIONS))),
]
"""Matrix products take eight columns at a time, so these 24 cost no more than 17."""
PIECE_POSES = [[Pose(_PIECE_SIZE ** (first + n)) for n in range(_PIECE_POWERS.step)] for first in _PIECE_POWERS]
"""Upright only, from 0.29 to 1.21, in groups whose templates are of about one size."""


class Scanner:
    """Finds likely placements of a mark in the poses given."""

    def __init__(self, marked: Marked, poses: Sequence[Pose], alone: bool = False) -> None:
        """A mark that is sought `alone` has no surroundings and no usual place."""
        self._marked, self._anywhere = marked, alone or marked.is_piece
        cell = marked.fine_map.span / math.sqrt(CELLS)
        self._linear = [pose.rotation * pose.scale / marked.fine_map.span for pose in poses]
        axes = [pose.rotation.T * cell / pose.scale for pose in poses]
        if marked.is_piece:
            window, frames = marked.window(AROUND_PIECE), axes
            self._margin = 0.5 * poses[0].scale * marked.sides / cell - _OVERHANG
        else:
            window = marked.window(_ALONE if alone else _WITH_SURROUNDINGS)
            frames = axes if alone else [pose.rotation.T * cell for pose in poses]
            self._margin = np.full(2, _INSIDE * marked.sides.min() / cell)
        self._templates = Templates(window, axes, frames, SAMPLES, _TAPS)
        self._orientations = np.array([pose.orientation for pose in poses])
        self._costs = np.array([_SCALED * abs(math.log(pose.scale)) + _TILTED * abs(pose.tilt) for pose in poses])
        self._costs += _REORIENTED * (self._orientations > 0)
        self._layouts: dict[tuple[int, ...], tuple[NDArray[np.int64], Floats, Map]] = {}

    def distrust_twins(self, own: CoarseMap) -> None:
        """Make an orientation costly if the query has a twin of the mark in it, as a left lung has in the right."""
        places, fractions, _ = self._layout(own.detail.shape)
        elsewhere = (np.abs(fractions * own.size - self._marked.centre) > self._marked.sides / 2).any(1)
        likeness = self._templates.correlate(own.cells, places[elsewhere]).max(0, initial=_CHANCE)
        for orientation in set(self._orientations.tolist()) - {0}:
            poses = self._orientations == orientation
            self._costs[poses] += _TWIN * (likeness[poses].max() - _CHANCE)
        self._layouts.clear()

    def scan(self, picture: CoarseMap, count: int, near: Floats | None = None) -> list[Placement]:
        """The best placements at `count` separate places, or only those next to the point `near`."""
        places, fractions, priors = self._layout(picture.detail.shape)
        if near is not None:
            nearest = np.argsort(((fractions * picture.size - near) ** 2).sum(1))[:_NEAREST]
            places, fractions, priors = places[nearest], fractions[nearest], priors[nearest]
        scores = self._templates.correlate(picture.cells, places)
        scores += priors
        if not self._anywhere and (prior := self._marked.detail_prior(picture.detail)) is not None:
            scores += prior[places[:, 1], places[:, 0], None]
        return [
            Placement(
                float(scores[place, pose]),
                self._linear[pose] * span(picture.size),
                fractions[place] * picture.size,
                float(priors[place, pose]),
            )
            for place, pose in _peaks(scores, places, count).tolist()
        ]

    def _layout(self, shape: tuple[int, ...]) -> tuple[NDArray[np.int64], Floats, Map]:
        """The cells of a grid where the mark fits, their centres as fractions, and each pose's prior at each."""
        if shape not in self._layouts:
            grid = np.array(shape[::-1])
            places = lattice(*grid)
            places = places[
                (np.minimum(places + 0.5, grid - places - 0.5) >= np.minimum(self._margin, grid / 2 - 1)).all(1)
            ]
            fractions = (places + 0.5) / grid
            expected = np.array(ORIENTATIONS) @ (self._marked.centre / self._marked.fine_map.size - 0.5) + 0.5
            costs = self._costs + _MOVED * ((fractions[:, None] - expected) ** 2).sum(2)[:, self._orientations]
            priors = np.ascontiguousarray(costs * (0 if self._anywhere else -1), np.float32)
            self._layouts[shape] = places, fractions, priors
        return self._layouts[shape]


@vector_kernel
def _peaks(scores: Map, places: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """The place and pose of the highest scores, best first, no two of them in cells that touch."""
    poses, free = np.zeros(len(places), np.int64), np.ones(len(places), np.bool_)
    best = np.empty(len(places), np.float32)
    for place in range(len(places)):
        highest, winner = scores[place, 0], 0
        for pose in range(1, scores.shape[1]):
            if scores[place, pose] > highest:
                highest, winner = scores[place, pose], pose
        best[place], poses[place] = highest, winner
    peaks = np.empty((count, 2), np.int64)
    for found in range(count):
        top = -1
        for place in range(len(places)):
            if free[place] and (top < 0 or best[place] > best[top]):
                top = place
        if top < 0:
            return peaks[:found]
        peaks[found, 0], peaks[found, 1] = top, poses[top]
        for place in range(len(places)):
            if abs(places[place, 0] - places[top, 0]) <= 1 and abs(places[place, 1] - places[top, 1]) <= 1:
                free[place] = False
    return peaks
