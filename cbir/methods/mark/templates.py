"""The mark in several poses, correlated with a map in one matrix product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.mark.geometry import Floats, lattice
from cbir.methods.mark.maps import CHANNELS, Map, Pyramid
from hrag.compiled import vector_kernel

_REACH = 16  # No template reaches further than this many cells from its centre.
_FAINT = 0.005  # Added to a window's mean square, so that an empty window matches nothing.
_WANTED_BY = 0.3  # A cell is compared if it lies in the window for this share of the poses.
_MOST_TAPS = 1000


class Window(NamedTuple):
    """The ellipse of the query that is compared. Its centre weighs most."""

    picture: Pyramid
    centre: Floats
    radii: Floats


class Templates:
    def __init__(
        self,
        window: Window,
        axes: Sequence[Floats],
        frames: Sequence[Floats],
        samples: int,
        most_taps: int = _MOST_TAPS,
    ) -> None:
        """One template for each of `axes`, which take cells to the query's pixels.

        Each is weighted as if its axes were those in `frames`. Poses that share a frame thus compare the same cells of
        the other picture, and none wins by looking at fewer.
        """
        taps = lattice(2 * _REACH + 1, 2 * _REACH + 1) - _REACH
        distance = ((taps @ np.swapaxes(frames, 1, 2) / window.radii) ** 2).sum(2)
        keep = _thinned(taps, (distance <= 1).mean(0) > _WANTED_BY, most_taps)
        self.taps, distance = taps[keep], distance[:, keep]
        self.reach = np.abs(self.taps).max(0)
        points = self.taps @ np.swapaxes(axes, 1, 2) + window.centre
        weights = np.exp(-distance) * (distance <= 1) * ((points >= 0) & (points <= window.picture.size)).all(2)
        weights /= weights.sum(1, keepdims=True)

        columns, rows = (2 * self.reach + 3).tolist()
        x, y = (self.taps + self.reach + 1).T
        cells = np.stack([window.picture.map(each, window.centre, columns, rows, samples)[y, x] for each in axes])
        lengths = np.sqrt(((cells**2).sum(2) * weights).sum(1) + _FAINT)
        filters = cells * (weights / lengths[:, None])[..., None]
        self._filters = np.ascontiguousarray(filters.reshape(len(axes), -1).T, np.float32)
        self._weights = np.ascontiguousarray(weights.T, np.float32)

    def correlate(self, cells: Map, places: NDArray[np.int64]) -> Map:
        """The weighted cosine of each template (column) with the map around each place (row), given as (x, y)."""
        windows, squares = _windows(cells, self.taps, places)
        return windows @ self._filters / np.sqrt(squares @ self._weights + np.float32(_FAINT))


def _thinned(taps: NDArray[np.int64], wanted: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    """The wanted taps that lie on the densest regular pattern which leaves at most `most`."""
    x, y = taps.T
    for pattern in (True, (x + y) % 2 == 0, (x + y) % 3 == 0, (x % 2 == 0) & (y % 2 == 0), (x + 2 * y) % 5 == 0):
        if np.count_nonzero(wanted & pattern) <= most:
            return wanted & pattern
    return wanted & (x % 3 == 0) & (y % 3 == 0)


@vector_kernel
def _windows(cells: Map, taps: NDArray[np.int64], places: NDArray[np.int64]) -> tuple[Map, Map]:
    """For each place, a row of the cells under the taps and a row of their squared lengths. Outside is zero."""
    rows, columns, _ = cells.shape
    stride = columns + 2 * _REACH
    padded = np.zeros(((rows + 2 * _REACH) * stride, CHANNELS), np.float32)
    lengths = np.zeros(len(padded), np.float32)
    for y in range(rows):
        for x in range(columns):
            at = (y + _REACH) * stride + x + _REACH
            for channel in range(CHANNELS):
                padded[at, channel] = cells[y, x, channel]
                lengths[at] += cells[y, x, channel] ** 2
    windows = np.empty((len(places), len(taps) * CHANNELS), np.float32)
    squares = np.empty((len(places), len(taps)), np.float32)
    source, target = padded.view(np.complex128), windows.view(np.complex128)  # A cell is copied in two moves.
    for i in range(len(places)):
        centre = (places[i, 1] + _REACH) * stride + places[i, 0] + _REACH
        for k in range(len(taps)):
            cell = np.uint64(centre + taps[k, 1] * stride + taps[k, 0])
            target[i, 2 * k], target[i, 2 * k + 1], squares[i, k] = source[cell, 0], source[cell, 1], lengths[cell]
    return windows, squares
