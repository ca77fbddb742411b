"""Holding outlines to what the examples' have in common: their number of parts and holes, and which never overlap."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cbir.outlining.atlas import Member
from cbir.outlining.grids import bounds, window
from cbir.outlining.kernels import Map

_CRUMB = 0.03  # A part under this share of the largest does not count.
_OVERLAP = 0.08  # Two structures may overlap if they share more of the smaller one in some example.
_CLEARED = np.float32(3)
_NEXT_TO_NONE = np.float32(1e-3)


class Habits:
    """Of each structure of a group."""

    def __init__(self, members: Sequence[Member]) -> None:
        count = len(members[0].speaks)
        self.parts, self._hollow = np.ones(count, int), np.zeros(count, bool)
        self._apart = ~np.eye(count, dtype=bool)
        for member in members:
            masks = member.packed_masks > 127
            sizes = masks.sum((1, 2, 3))
            for n in np.flatnonzero(sizes):
                part = window(*bounds(masks[n]))
                mask, parts = masks[n][part], _parts(masks[n][part])[1]
                self.parts[n] = max(self.parts[n], np.count_nonzero(parts > _CRUMB * parts.max()))
                self._hollow[n] |= holes(mask).sum() > _CRUMB * sizes[n]
                self._apart[n] &= (masks[:, *part] & mask).sum((1, 2, 3)) <= _OVERLAP * np.minimum(sizes, sizes[n])

    def impose(self, odds: Map) -> Map:
        """Change log-odds in place, so that what is positive keeps to these habits."""
        before = odds.copy()
        for n, own in enumerate(odds):
            if own.max() <= 0:
                continue
            part = window(*bounds(own > 0))
            own = own[part]
            if self._apart[n].any():
                rival = before[:, *part][self._apart[n]].max(0)
                np.minimum(own, np.where(rival > 0, own - rival, own), out=own)
            labels, sizes = _parts(own > 0)
            if len(sizes) > self.parts[n] and self.parts[n] <= 2:
                stray = np.r_[False, sizes < min(np.sort(sizes)[-self.parts[n]], sizes.max() / 2)]
                own[stray[labels]] = -_CLEARED
            if not self._hollow[n]:
                own[holes(own > 0)] = _CLEARED
        return odds

    def shared_out(self, chances: Map) -> Map:
        """Those of two structures that lie apart add up to at most 1, so that no finer grid gives a point to both."""
        shared = chances.copy()
        for own, apart in zip(shared, self._apart, strict=True):
            if apart.any() and (near := own > _NEXT_TO_NONE).any():
                part = window(*bounds(near))
                own[part] /= np.maximum(own[part] + chances[:, *part][apart].max(0) + _NEXT_TO_NONE, 1)
        return shared


def _parts(mask: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    labels = ndimage.label(mask, np.ones((3, 3, 3)))[0]
    return labels, np.bincount(labels.ravel())[1:]


def holes(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """What a mask surrounds within its slices."""
    within = np.zeros((3, 3, 3), bool)
    within[1, 1] = within[1, :, 1] = True
    labels = ndimage.label(~np.pad(mask, ((0, 0), (1, 1), (1, 1))), within)[0]
    return ((labels > 0) & (labels != labels[:, :1, :1]))[:, 1:-1, 1:-1]
