"""What a box or a click most likely means. Boxes here are fractions of the picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import hrag
from cbir.boxes import overlap
from cbir.methods.mark.geometry import Floats, Placement

Mask = NDArray[np.bool_]

SMALLEST = 4
"""The shortest side of a mark that can be searched, in working pixels."""

_TONES, _RARE_TONE = 32, 0.003
_NEAR = 0.02  # The least depth of the pixels that count as round about.
_SMOOTHING = 0.07  # As a share of the guess's thickness.
_SLACK = 0.35  # How far a guessed border may be out, as a share of the guess's thickness.
_TONE_WEIGHT, _REGION_WEIGHT = 0.7, 40.0
_FAIR_FIT = 0.55  # Regions have no say unless one overlaps the guess by more.
_SUREST = 1e-3  # The ellipse alone leaves a pixel at least this chance of lying on the other side.
_VOTING = 0.05  # A region that fits the box worse by this much has a vote that is e times less.


def rectangle(box: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels in a box: at least one."""
    size = np.array(shape[::-1])
    start, end = np.rint(box.reshape(2, 2) * size).astype(int)
    left, top = start = np.minimum(start, size - 1)
    right, bottom = np.maximum(end, start + 1)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def ellipse(box: Floats, shape: tuple[int, ...]) -> Mask:
    start, end = box.reshape(2, 2) * shape[::-1]
    return (((2 * _points(shape) - start - end) / (end - start)) ** 2).sum(-1) <= 1


def index_map(centre: Floats, placement: Placement) -> Floats:
    """A placement as a matrix from the query's (row, column, 1) to the other picture's. `centre` is the mark's."""
    matrix = np.eye(3)
    matrix[:2, :2] = placement.linear[::-1, ::-1]
    matrix[:2, 2] = (placement.centre + placement.linear @ (0.5 - centre) - 0.5)[::-1]
    return matrix


def box_fits(regions: hrag.Regions, box: Floats) -> Floats:
    """How well each region's box agrees with a box."""
    return overlap(box, regions.boxes / np.tile(regions.shape[::-1], 2))


def contents(box: Floats, grey: NDArray[np.uint8], regions: hrag.Regions) -> Mask:
    """What a box most likely means: one solid piece that touches its four sides.

    Each pixel adds up three log-odds: from its depth in the box's ellipse, from its tone, and from the vote of the
    regions whose boxes fit best.
    """
    from scipy import ndimage

    frame, guess, fits = rectangle(box, grey.shape), ellipse(box, grey.shape), box_fits(regions, box)
    if not guess.any():
        return frame
    border = sum(np.count_nonzero(np.diff(guess, axis=axis, prepend=False, append=False)) for axis in (0, 1))
    thickness = 2 * guess.sum() / border
    depth = ndimage.gaussian_filter(guess.astype(np.float32), max(_SLACK * thickness, 1))
    depth = depth.clip(_SUREST, 1 - _SUREST)
    tones = grey // (256 // _TONES)
    inside, around = (
        ndimage.gaussian_filter(np.bincount(tones[part], minlength=_TONES) / max(part.sum(), 1), 1) + _RARE_TONE
        for part in (guess, (depth > _NEAR) & ~guess)
    )
    evidence = _TONE_WEIGHT * np.log(inside / around)[tones]
    evidence += _REGION_WEIGHT * max(fits.max() - _FAIR_FIT, 0) ** 2 * (2 * _vote(regions, fits) - 1)
    likely = np.log(depth / (1 - depth)) + ndimage.gaussian_filter(evidence, _SMOOTHING * thickness) > 0
    pieces, count = ndimage.label(likely & frame)
    if not count:
        return guess
    largest = np.bincount(pieces[pieces > 0]).argmax()
    solid = ndimage.binary_fill_holes(pieces[ndimage.find_objects(pieces)[largest - 1]] == largest)
    (within,) = ndimage.find_objects(frame.view(np.uint8))
    stretched = Image.fromarray(solid.astype(np.float32)).resize(frame[within].shape[::-1], Image.Resampling.BILINEAR)
    frame[within] = np.asarray(stretched) > 0.5
    return frame if frame.any() else guess


def region_at(regions: hrag.Regions, grey: NDArray[np.uint8], x: float, y: float) -> int:
    """The region that a click at these fractions most likely means: sharp, distinct, small and centred on it."""
    height, width = regions.shape
    return hrag.region_at(regions, grey, (min(int(y * height), height - 1), min(int(x * width), width - 1)))


def _vote(regions: hrag.Regions, fits: Floats) -> Floats:
    """For each pixel, the share of the well-fitting regions that hold it."""
    weights = np.exp((fits - fits.max()) / _VOTING)
    weights /= weights.sum()
    closed = np.bincount(regions.end, weights, len(regions) + 1)[:-1]  # A subtree is a range of the preorder.
    return np.cumsum(weights - closed)[regions.labels]


def _points(shape: tuple[int, ...]) -> Floats:
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) + 0.5
