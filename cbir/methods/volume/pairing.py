"""Slide one stack of slices along another, stretched a little, to where paired slices are most alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.volume.stacks import Stack

STRETCHES = np.array([1, 0.85, 1.18, 0.72, 1.39])
"""By which a length in one body may differ from that in another."""
SHARES = np.array([1, 0.9, 0.8, 0.72, 0.65, 0.58, 0.5, 0.42, 0.33, 1.2, 1.5])
"""How much of the other volume the query may span, where either has no sizes in mm."""
_MOST_SHIFTS = 600


class Pairing(NamedTuple):
    cosine: float
    """The mean over the query's slices. One that lies beyond the other volume counts 0."""
    partners: NDArray[np.intp]
    """For each of the query's slices, its partner's place in the other stack, or -1."""
    span: tuple[float, float]
    """Where the query lies in the other volume, in fractions along its axis."""


def pair(
    ours: Stack, theirs: Stack, cosines: NDArray[np.floating], senses: tuple[int, ...], stretches: NDArray = STRETCHES
) -> Pairing:
    """`cosines` is (our slices, their slices). A sense is 1 if the stacks may run the same way, and -1 if against."""
    sizes = stretches * ours.length / theirs.length if ours.length and theirs.length else SHARES
    slopes = np.outer(sizes, senses).ravel()
    anchor = ours.levels[len(ours.levels) // 2]
    step = float(np.median(np.diff(theirs.levels))) if len(theirs.levels) > 1 else 1.0
    shifts = _shifts(theirs.levels, step, sizes.max() / 2)
    landings = shifts[:, None] + slopes[:, None, None] * (ours.levels - anchor)
    # Halfway between two slices one gives way to the next. Before the first and after the last there is none.
    borders = np.r_[theirs.levels[0] - step, theirs.levels] + np.r_[theirs.levels, theirs.levels[-1] + step]
    partners = np.searchsorted(borders / 2, landings)
    means = np.pad(cosines, ((0, 0), (1, 1)))[np.arange(len(cosines)), partners].mean(axis=-1)
    slope = int(means.max(axis=1).argmax())
    # Several shifts give the same pairs. The middle one says best where the ends lie.
    equal = np.flatnonzero((partners[slope] == partners[slope, means[slope].argmax()]).all(axis=1))
    shift = equal[len(equal) // 2]
    start, end = np.sort(shifts[equal].mean() + slopes[slope] * (np.array([0, 1]) - anchor)).clip(0, 1).tolist()
    places = partners[slope, shift] - 1
    return Pairing(float(means[slope, shift]), np.where(places < len(theirs.levels), places, -1), (start, end))


def _shifts(levels: NDArray[np.float64], step: float, reach: float) -> NDArray[np.float64]:
    """Where the query's middle slice may land: on each slice, between them if they are few, and beyond the ends."""
    parts = int(np.clip(_MOST_SHIFTS / 4 // len(levels), 1, 4))
    inside = np.interp(np.arange((len(levels) - 1) * parts + 1) / parts, np.arange(len(levels)), levels)
    stride = max(step / parts, 4 * reach / _MOST_SHIFTS)
    beyond = np.arange(stride, reach, stride)
    return np.r_[levels[0] - beyond[::-1], inside, levels[-1] + beyond]
