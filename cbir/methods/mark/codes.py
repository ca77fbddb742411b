"""A short binary code for each of a picture's strongest regions, by which it can be found in any other picture.

A region only says where to look, and how widely. Its code describes the picture in that window.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.mark import model
from cbir.methods.mark.geometry import UPRIGHT, Floats
from cbir.methods.mark.maps import Pyramid

REGIONS, BITS = 128, 128
_REACH = 1.5  # A window's radius, over its region's radius of gyration.
_SMALLEST, _LARGEST = 5.0, 63.0  # Radii in working pixels.
_STEPS = 4  # Stored steps of a radius for each pixel.
_SIDE, _SAMPLES = 5, 2
_FOCUS = 0.5  # A cell's weight falls by e at this squared distance from the centre, in radii.
_EMPTY = 1e-6

_SQUARES = ((2 * np.arange(_SIDE) + 1) / _SIDE - 1) ** 2
_WEIGHTS = np.exp(-np.add.outer(_SQUARES, _SQUARES) / _FOCUS).astype(np.float32)[..., None]


@dataclass(frozen=True, eq=False)
class Coded:
    """A row for each region, and then rows of zeros."""

    codes: NDArray[np.uint8]
    windows: NDArray[np.uint8]


def describe_regions(grey: NDArray[np.uint8], regions: hrag.Regions) -> Coded:
    chosen = windows(regions)[:REGIONS]
    packed = np.column_stack([chosen[:, :2], np.rint(chosen[:, 2] * _STEPS)]).astype(np.uint8)
    spare = ((0, REGIONS - len(chosen)), (0, 0))
    return Coded(np.pad(encode(Pyramid(grey), chosen), spare), np.pad(packed, spare))


def windows(regions: hrag.Regions) -> Floats:
    """The centre (x, y) and the radius of each region that is of a useful size, strongest first."""
    _, x, y, xx, _, yy = regions.moments.T / regions.area
    radii = _REACH * np.sqrt(np.maximum(xx - x * x + yy - y * y, 0)) / 2  # Moments are in half pixels.
    found = np.column_stack([regions.centroids[:, ::-1] + 0.5, radii])[np.argsort(-regions.strength, kind="stable")]
    return found[(found[:, 2] >= _SMALLEST) & (found[:, 2] <= _LARGEST)]


def unpacked(stored: NDArray[np.uint8]) -> Floats:
    """Stored windows as `windows` gave them. A row that holds no region has no radius."""
    return (stored + np.array([0.5, 0.5, 0])) / (1, 1, _STEPS)


def appearances(picture: Pyramid, chosen: Floats, rotation: Floats = UPRIGHT) -> NDArray[np.float32]:
    """A unit vector for each window, as it would look if the picture were turned."""
    maps = picture.squares(chosen[:, :2], 2 * chosen[:, 2] / _SIDE, rotation.T, _SIDE, _SAMPLES) * _WEIGHTS
    vectors = maps.reshape(len(maps), np.prod(maps.shape[1:]))
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + _EMPTY)


def encode(picture: Pyramid, chosen: Floats, rotation: Floats = UPRIGHT) -> NDArray[np.uint8]:
    fitted = model.load()
    return np.packbits((appearances(picture, chosen, rotation) - fitted.mean) @ fitted.axes > 0, axis=1)
