"""Finding where an atlas lies in a scan: at which place, angle and size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from cbir.outlining.atlas import Atlas
from cbir.outlining.bending import describe, likeness, straightened
from cbir.outlining.examples import Example, angle_of, between, scale_of
from cbir.outlining.frames import COARSE, FINE, MIDDLE, SCANNING
from cbir.outlining.grids import Field, Grid, Pyramid, affine_of, apply, blur, turn
from cbir.outlining.kernels import Floats, Map

_ANGLES = np.radians([0, -15, 15, -30, 30, -50, 50, -70, 70, -90, 90, -112, 112, -135, 135, 180])
_SCALE_STEP = 0.17
_MOST_CELLS = {True: 4_500, False: 40_000}
_LARGEST = 8  # Times those cells.
_TRIED, _JUDGED, _BLOBS = 10, 6, 2  # How many poses come from sliding, are judged closely, and come from the spotter.
_RIVAL, _SAME = (
    0.17,
    0.08,
)  # A pose is a rival if its merit is this near the best, and it lies this far from the others.
_ELSEWHERE = 0.7  # In sides of the frame.
_ADJUSTING = ((COARSE, 4, 1.0),)
_JUDGING = ((MIDDLE, 4, 0.3),)
_ROAM, _GROW, _TILT = 0.1, 0.25, 0.4  # The least spread of place (as a share of the scan), log size and angle.
# Beside a correlation, what it costs for a pose to be moved, turned and scaled: in sliding, and in judging.
_SLID, _JUDGED_COSTS = (0.065, 0.04, 0.08), (0.11, 0.02, 0.02)
_SHRUNK, _SQUASHED, _CONTRAST = 0.075, 0.2, 0.35  # A small part of a scan is smooth, so it fits anything too well.
_GLARING = 0.25  # Strong edges draw the match to themselves, so more contrast costs more than less does.
_SPOTTED = 0.14
_MANY = (5, 20)  # Between these numbers of examples, their places come to count twice as much.
_LOOSE = 0.9  # What lies anywhere has no surroundings of its own to match, so the spotter counts for more.


class Placement(NamedTuple):
    pose: Floats
    """From the frame to the scan."""
    merit: float
    """The scan's correlation with the examples' bent mean, less what is implausible about the pose."""
    bend: Field


class Placer:
    """Slides the examples' mean look over a scan. Place, angle and size count as far as the examples agree on them."""

    def __init__(self, atlas: Atlas, examples: Sequence[Example]) -> None:
        self._atlas, frame = atlas, atlas.frame
        pairs = list(zip(examples, frame.poses, strict=False))
        places = np.array([pose[:3, 3] for pose in frame.poses])
        extent = np.median([np.ptp(example.layout.grid.corners(), axis=0) for example in examples], 0)
        self._centre = places.mean(0)
        self._spread = np.sqrt(2 * places.var(0) + (_ROAM * extent) ** 2 * (0.5 + 2.5 / len(places)))
        self._angles = np.array([angle_of(pose) for pose in frame.poses])
        self._scale_spread = float(np.hypot(np.log([scale_of(pose) for pose in frame.poses]).std(), _GROW))
        self._contrast = np.mean([self._contrast_of(e.grey.on(frame.grids[COARSE].moved(p))) for e, p in pairs])
        self._masks = Field(atlas.mean.masks(), frame.grids[FINE]).on(frame.grids[COARSE])
        grid = frame.grids[SCANNING]
        half, step = np.abs(grid.corners()).max(0), grid.step
        half[1:] = 0.85 * half[1:].max()
        while np.maximum(extent / step, 1).prod() > _MOST_CELLS[frame.flat]:
            step = np.maximum(step, 1.05 * step[1] * grid.live)
        self._window = Grid.over(-half, half, step, frame.flat, odd=True)
        templates = []
        for angle in _ANGLES:
            back = self._window.moved(affine_of(turn(-angle)))
            look = np.mean([describe(e.grey.on(back.moved(p)), self._window) for e, p in pairs], 0)
            weight = Field(frame.weights[SCANNING], grid).on(back)
            templates.append(look * weight / np.sqrt((weight * look**2).sum() * weight.sum() + 1e-9))
        self._templates = np.ascontiguousarray(np.transpose(templates, (2, 3, 1, 4, 0)))

    def can_search(self, grey: Pyramid) -> bool:
        """Not if a volume is many times as large as the examples."""
        cells = np.maximum(grey.grid.step * grey.grid.shape / self._window.step, 1).prod()
        return bool(cells <= _LARGEST * _MOST_CELLS[self._atlas.frame.flat])

    def place(self, grey: Pyramid, spots: Field) -> list[Placement]:
        """The poses that fit about as well as the best, which is first. `spots` are the structures' chances."""
        atlas, rough = self._atlas, []
        for pose in [*self.slide(grey), *self._blobs(spots)]:
            pose, fit = adjust(atlas, grey, pose)
            rough.append((fit + self._plausibility(grey, spots, pose), pose))
        rough.sort(key=lambda pair: -pair[0])
        firsts: list[Floats] = []
        for merit, pose in rough:
            if merit > rough[0][0] - _RIVAL and all(self._gap(pose, other) > _SAME for other in firsts):
                firsts.append(pose)
        judged = sorted((self._judge(grey, spots, pose) for pose in firsts[:_JUDGED]), key=lambda each: -each.merit)
        return [each for each in judged if each.merit > judged[0].merit - _RIVAL]

    def luck(self, grey: Pyramid, right: Floats) -> float:
        """How well the mean fits an example at best, far from the right pose."""
        return max((self._fit(grey, pose).merit for pose in self.slide(grey, right[:3, 3])[:3]), default=0)

    def _judge(self, grey: Pyramid, spots: Field, pose: Floats) -> Placement:
        pose, fit, bend = self._fit(grey, pose)
        return Placement(pose, fit + self._plausibility(grey, spots, pose), bend)

    def _fit(self, grey: Pyramid, pose: Floats) -> Placement:
        frame, own = self._atlas.frame, self._atlas.mean.look(MIDDLE)
        pose = adjust(self._atlas, grey, pose)[0]
        look = frame.look(grey, pose, MIDDLE)
        bend = frame.bend({MIDDLE: look}, {MIDDLE: own}, _JUDGING)
        fit = likeness(look, frame.bent(own, MIDDLE, bend), frame.weights[MIDDLE] ** 2)
        return Placement(pose, fit, bend)

    def _gap(self, pose: Floats, other: Floats) -> float:
        """How far apart two poses put the frame's corners, in its own sides."""
        frame = self._atlas.frame
        corners = frame.grids[COARSE].corners()
        return float(np.linalg.norm(apply(np.linalg.inv(other) @ pose, corners) - corners, axis=1).mean() / frame.side)

    def _surprise(self, place: Floats, angle: Floats | float, scale: float, costs: Sequence[float]) -> Floats:
        """What a pose costs for being unlike the examples'. Heavy tails let a good match win anywhere."""
        moved = np.log1p(np.square((place - self._centre) / self._spread).sum(-1) / 3)
        moved *= np.interp(len(self._angles), _MANY, (1, 2))
        turned = np.log1p((between(angle, self._angles).min(-1) / _TILT) ** 2)
        scaled = np.log1p((np.log(scale) / self._scale_spread) ** 2 / 2)
        return np.add.outer(np.float32(costs[1] * turned), np.float32(costs[0] * moved + costs[2] * scaled))

    def _contrast_of(self, values: Map) -> float:
        shares = self._atlas.frame.weights[COARSE] / self._atlas.frame.weights[COARSE].sum()
        return float(np.log(np.vdot(shares, np.square(values - np.vdot(shares, values))) + 1e-5) / 2)

    def _plausibility(self, grey: Pyramid, spots: Field, pose: Floats) -> float:
        frame = self._atlas.frame
        grid, weight = frame.grids[COARSE].moved(pose), frame.weights[COARSE]
        both = np.stack([spots.on(grid), self._masks])
        filled = np.vdot(both[0], self._masks) / (self._masks.sum() + 1e-9)
        both -= (both * weight).sum((2, 3, 4), keepdims=True) / weight.sum()
        stronger = np.clip(self._contrast_of(grey.on(grid)) - self._contrast, -1, 1)
        contrast = stronger**2 + _GLARING * stronger
        surprise = self._surprise(pose[:3, 3], angle_of(pose), scale_of(pose), _JUDGED_COSTS)
        long, short = np.log(np.linalg.svd(pose[1:3, 1:3], compute_uv=False) + 1e-9)
        surprise += _SQUASHED * (long - short) - _SHRUNK * min((long + short) / 2, 0)
        spotted = likeness(both[0], both[1], weight)
        lesion = _LOOSE * (spotted + filled - 1) + 0.7 * _CONTRAST * contrast
        return float(_SPOTTED * spotted - _CONTRAST * contrast - surprise + frame.loose * lesion)

    def _sizes(self, scale: float) -> Floats:
        """A stack of thick slices keeps its height."""
        thick = self._atlas.frame.flat or self._window.step[0] > 1.2 * self._window.step[1]
        return np.array([1 if thick else scale, scale, scale])

    def slide(self, grey: Pyramid, shunned: Floats | None = None) -> list[Floats]:
        """The poses that correlate best and differ from each other, and lie far from any `shunned` place."""
        corners, frame, found = grey.grid.corners(), self._atlas.frame, []
        count = int(min(3 * self._scale_spread, 1.1) / _SCALE_STEP) if frame.flat else 2
        for scale in np.exp(_SCALE_STEP * np.arange(-count, count + 1)):
            grid = Grid.over(corners.min(0), corners.max(0), self._window.step * self._sizes(scale), frame.flat)
            places = grid.points()
            scores = _correlate(describe(grey.on(grid), grid), self._templates)
            scores -= self._surprise(places, _ANGLES, scale, _SLID)
            tops = scores.max(0)
            best = np.argsort(-tops)
            if shunned is not None:
                best = best[np.linalg.norm((places[best] - shunned)[:, 1:], axis=1) > _ELSEWHERE * frame.side]
            best = best[:24]
            found.append(np.c_[tops[best], places[best], _ANGLES[scores[:, best].argmax(0)], np.full(len(best), scale)])
        left = np.concatenate(found)
        poses: list[Floats] = []
        while len(left) and len(poses) < _TRIED:
            _, *place, angle, scale = left[left[:, 0].argmax()]
            poses.append(affine_of(turn(angle) * self._sizes(scale), place))
            apart = np.linalg.norm(left[:, 1:4] - place, axis=1) / (0.2 * frame.side * scale)
            left = left[apart + between(angle, left[:, 4]) / 0.9 + np.abs(np.log(left[:, 5] / scale)) / 0.4 > 1]
        return poses

    def _blobs(self, spots: Field) -> list[Floats]:
        """The poses that cover the surest spots."""
        frame = self._atlas.frame
        chances = blur(spots.values.max(0), (1 + frame.loose) * spots.grid.step[1] / spots.grid.step)
        labels, count = ndimage.label(chances > 0.5 * chances.max())
        grid, usual, poses = frame.grids[COARSE], self._masks.max(0), []
        middle = usual.ravel() @ grid.points() / (usual.sum() + 1e-9)
        for n in np.argsort(-np.bincount(labels.ravel(), chances.ravel() ** 4, count + 1)[1:])[
            : round(_BLOBS * (1 + frame.loose))
        ]:
            points = apply(spots.grid.affine, np.argwhere(labels == n + 1))
            ratio = len(points) * spots.grid.step.prod() / (usual.sum() * grid.step.prod() + 1e-9)
            sizes = np.clip(ratio ** (1 / grid.live.sum()), 0.3, 3) ** grid.live
            poses.append(affine_of(np.diag(sizes), points.mean(0) - sizes * middle))
        return poses


def adjust(atlas: Atlas, grey: Pyramid, pose: Floats) -> tuple[Floats, float]:
    """Improve a pose by the affine part of a bend, and say how well the bent atlas fitted."""
    frame, weight = atlas.frame, atlas.frame.weights[COARSE]
    look, own = frame.look(grey, pose, COARSE), atlas.mean.look(COARSE)
    bend = frame.bend({COARSE: look}, {COARSE: own}, _ADJUSTING)
    fit = likeness(look, frame.bent(own, COARSE, bend), weight)
    return pose @ np.linalg.inv(straightened(bend, Field(weight, frame.grids[COARSE]))), fit


def _correlate(look: Map, templates: Map) -> Map:
    """(template, place), for templates (slice, row, channel, column, template) centred on each cell.

    Along the rows it goes by Fourier transform, which leaves a small product of matrices for each frequency.
    """
    (channels, depth, height, width), (slices, rows, _, columns, count) = look.shape, templates.shape
    length = fft.next_fast_len(width + columns // 2, real=True)
    phases = np.outer(np.arange(length // 2 + 1), np.arange(columns) - columns // 2) * (2 * np.pi / length)
    flat = np.moveaxis(templates, 3, 0).reshape(columns, -1)
    spectra = (np.exp(1j * phases).astype(np.complex64) @ flat).reshape(len(phases), slices, -1, count)
    waves = np.pad(fft.rfft(look, length).transpose(3, 1, 2, 0), [(0, 0), (slices // 2,) * 2, (rows // 2,) * 2, (0, 0)])
    near = np.ascontiguousarray(sliding_window_view(waves, rows, 2).swapaxes(3, 4))
    near = near.reshape(len(phases), -1, rows * channels)
    sums = sum(near[:, z * height : (z + depth) * height] @ spectra[:, z] for z in range(slices))
    return fft.irfft(np.transpose(sums), length)[..., :width].reshape(count, -1)
