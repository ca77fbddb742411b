"""Tell a mask or a label map from a picture."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

_WORDS = r"masks?|segs?|segmentations?|labels?|labelmaps?|gt|ground([ _-]?truth)?|annotations?"
_FILE = re.compile(rf"(?<![a-z])({_WORDS})(?![a-z])")
_FOLDER = re.compile(rf"({_WORDS})(tr|ts)?|.*masks?")
SMALL = 32
"""Levels up to this would be all but black in a picture, so they are numbers."""
_MOST_LABELS = 128
"""In one slice."""
_FEW_LABELS = 8


def is_named_so(path: str | None) -> bool:
    """Whether a file or its folder has a name such as masks are given."""
    named = PurePath((path or "").lower())
    return bool(_FILE.search(named.name) or _FOLDER.fullmatch(named.parent.name))


def is_label_map(slices: Sequence[np.ndarray], named_so: bool, volume: bool) -> bool:
    """Whether tidy samples that are not blank are patches of whole numbers on a ground of 0.

    A drawing is that too. So a picture must also have the name of a mask, or numbers too small to be seen.
    """
    if not all(pixels.dtype.kind in "ui" and (named_so or pixels.ndim == 2) for pixels in slices):
        return False
    highest = max(int(pixels.max()) for pixels in slices)
    if not (named_so or volume or highest <= SMALL) or min(int(pixels.min()) for pixels in slices) != 0:
        return False
    filled = same = changes = creeps = 0
    labels: set[int] = set()
    for pixels in slices:
        pixels = pixels.max(axis=2) if pixels.ndim == 3 else pixels
        for before, after in ((pixels[:, :-1], pixels[:, 1:]), (pixels[:-1], pixels[1:])):
            steps = (after.astype(np.int32) - before)[(before > 0) & (after > 0)]
            filled += int(np.count_nonzero(pixels))
            same += int(np.count_nonzero(steps == 0))
            changes += int(np.count_nonzero(steps))
            creeps += int(np.count_nonzero(np.abs(steps) == 1))
        if changes > same + 1000 or len(levels := np.unique(pixels[pixels > 0])) > _MOST_LABELS:
            return False
        labels.update(levels.tolist())
    patches = 2 * same >= filled and 4 * changes <= filled and (len(labels) <= _FEW_LABELS or 20 * creeps <= filled)
    return bool(labels) and patches and (named_so or highest <= 255 or min(labels) <= SMALL)
