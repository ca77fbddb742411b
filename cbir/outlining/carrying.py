"""Carrying one outline further, with no learning: through its volume, or to a known place in another scan."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cbir.outlining.atlas import Atlas
from cbir.outlining.bending import bend_further, describe, shifts_on
from cbir.outlining.examples import Example
from cbir.outlining.frames import FINE, Frame
from cbir.outlining.grids import Field, Grid, Layout, Scan, blur, depth, dice, logistic
from cbir.outlining.kernels import Floats, Map
from cbir.outlining.placing import adjust
from cbir.outlining.shaping import holes
from cbir.threads import one_thread

_THICKNESS, _RADIUS = 16, 36  # The most cells from the drawn outline's border to its core, and in its radius.
_AROUND = 12  # The cells around an outline that count as its surroundings.
_BINS = 48
_SLACK, _DEEPEST = 1.8, 1.2  # The cells by which a border may stray for each unit of log-odds, and the most odds.
_TONE = 0.8
_SHRINK, _WIDE_GAP = 0.65, 6  # The odds against going on, from slices that are this many cells apart.
_ROUNDS, _COHESION, _NEIGHBOURS = 4, 5.0, 4.0
_LEAST_PART, _LEAST_OVERLAP, _LEAST_LIKENESS = 0.03, 0.4, 0.75
_CELLS = np.ones(3)


def carry(scan: Scan, axis: int, index: int, mask: NDArray) -> Map:
    """A soft mask of the whole volume, from the outline on its slice `index` along `axis`.

    Slice by slice, the last outline is bent onto the next, and moved to where the drawn slice's tones end. The
    structure stops where it dwindles, or where what is inside no longer looks like what was drawn.
    """
    layout, drawn = Layout(scan, first=axis), np.zeros(np.shape(scan.grey), np.float32)
    np.moveaxis(drawn, axis, 0)[index] = mask
    own, shares = layout.grid, layout.inward(drawn)[index]
    if not len(inside := np.argwhere(shares > 0.5)):
        return drawn
    radius = np.sqrt(len(inside) * own.step[1:].prod() / np.pi)
    thickness = depth(shares[None] > 0.5, own.step, radius + own.step[1:].max()).max()
    cell = max(thickness / _THICKNESS, radius / _RADIUS)
    stride, margin = cell / own.step[1:], (2 * radius + _AROUND * cell) / own.step[1:]
    start, end = np.maximum(inside.min(0) - margin, 0).round(), np.minimum(inside.max(0) + margin, own.shape[1:])
    grid = own.part((0, *start), (own.shape[0], *np.maximum(np.ceil((end - start) / stride), 2)), (1, *stride))
    plane = grid.part((index, 0, 0), (1, *grid.shape[1:]))
    first = Field(shares[None, None], own.part((index, 0, 0), (1, *own.shape[1:]))).on(plane)[0]
    with one_thread():
        values, soft = layout.grey(scan).on(grid)[0], np.zeros(grid.shape, np.float32)
        for way in (slice(index, None), slice(index, None, -1)) if first.max() > 0.5 else ():
            _follow(values[way], first > 0.5, plane, soft[way])
    carried = layout.soft(Field(soft[None], grid))
    np.moveaxis(carried, axis, 0)[index] = mask
    return carried


def _follow(values: Map, mask: NDArray[np.bool_], plane: Grid, soft: Map) -> None:
    """Fill `soft` from the first slice on, for as long as the structure lasts."""
    smooth, near = blur(values[:1], (0, 0.5, 0.5)), depth(mask, _CELLS, _AROUND + 1) > -_AROUND
    level, contrast = np.median(smooth[mask]), smooth[near].std() + 1e-3
    shrink = _SHRINK * min(plane.step[0] / plane.step[1] / _WIDE_GAP, 1)

    def tones(n: int) -> tuple[Map, NDArray[np.uint8]]:
        grey = (blur(values[n : n + 1], (0, 0.5, 0.5)) - level) / contrast
        return grey, (grey * (_BINS / 7) + _BINS / 2).clip(0, _BINS - 1).astype(np.uint8)

    def shares(bins: NDArray[np.uint8]) -> Map:
        return blur(np.bincount(bins, minlength=_BINS)[None, None] / (len(bins) + 1), (0, 0, 1.2))[0, 0]

    inside, around = shares(tones(0)[1][mask]), shares(tones(0)[1][near & ~mask])
    hollow, largest = holes(mask).sum() > _LEAST_PART * mask.sum(), mask.sum()
    look, everywhere = describe(values[None, :1], plane), np.ones((1, *plane.shape), np.float32)
    for n in range(1, len(values)):
        last, look = Field(look, plane), describe(values[None, n : n + 1], plane)
        bend = bend_further(look, last, everywhere, None, 5, 0.3)
        rough = Field(mask[None].astype(np.float32), plane).on(plane, shifts_on(bend, plane))[0] > 0.5
        deep, (grey, bins) = depth(rough, _CELLS, 16), tones(n)
        odds = np.minimum(deep / _SLACK, _DEEPEST) - shrink
        odds += _TONE * np.log((inside + 0.001) / (around + 0.003)).clip(-5, 2)[bins]
        chances = logistic(odds)
        for _ in range(_ROUNDS):
            chances = logistic(0.7 * odds + _COHESION * (2 * _guided(chances, grey) - 1))
        labels = ndimage.label(chances > 0.5)[0]
        sizes, common = np.bincount(labels.ravel()), np.bincount(labels.ravel(), rough.ravel())
        mask = ((common > _LEAST_OVERLAP * sizes) & (sizes > _LEAST_PART * largest))[labels] & (labels > 0)
        if not hollow:
            mask |= holes(mask)
        if dice(mask, rough) < _LEAST_OVERLAP or np.sqrt(shares(bins[mask]) * inside).sum() < _LEAST_LIKENESS:
            return
        soft[n], largest = blur(mask, (0, 0.6, 0.6))[0], max(largest, mask.sum())
        around = (around + shares(bins[(deep > -_AROUND) & ~mask])) / 2


def _guided(values: Map, guide: Map) -> Map:
    """Smoothed, but not across the guide's edges (He, Sun and Tang's guided filter)."""
    sigma = (0, _NEIGHBOURS, _NEIGHBOURS)
    mean, level, product, square = blur(np.stack([guide, values, guide * values, guide**2]), sigma)
    gain = (product - mean * level) / (square - mean**2 + 0.1)
    gain, offset = blur(np.stack([gain, level - gain * mean]), sigma)
    return gain * guide + offset


class Guide:
    """One outlined scan, made ready to outline others in which the structure's place is roughly known."""

    def __init__(self, scan: Scan, mask: NDArray) -> None:
        example = Example(scan, {"": mask})
        if not example.masks:
            raise ValueError("The mask is empty.")
        self._layout, self._atlas = example.layout, Atlas([example], Frame.around([example], [""]))

    def outline(self, scan: Scan, placement: Floats) -> Map:
        """A soft mask on the scan's grid. `placement` is the affine map from the example's indices to this scan's."""
        layout, frame, indices = Layout(scan), self._atlas.frame, np.eye(4)
        indices[-len(placement) :, -len(placement) :] = placement
        pose = layout.places() @ indices @ np.linalg.inv(self._layout.places()) @ frame.poses[0]
        with one_thread():
            grey = layout.grey(scan)
            shares = self._atlas.vote(grey, pose := adjust(self._atlas, grey, pose)[0]).shares
        return layout.soft(Field(shares, frame.grids[FINE].moved(pose)))
