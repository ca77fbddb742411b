"""The configuration whose few regions best fit anatomy, which is the one that archives store."""

import numpy as np
from numpy.typing import ArrayLike

from hrag import descriptors
from hrag.building import build
from hrag.compiled import kernel
from hrag.features import checked, checked_spacing, stretched
from hrag.regions import Regions, prune, strongest
from hrag.tree import Tree

ALIKE = 0.7
"""Of two nested regions, the weaker loses strength once the smaller fills more than this share of the larger."""
PICTURE_REGIONS, VOLUME_REGIONS = 256, 512
_CANDIDATES = 4
"""So many times as many regions as are kept compete for the places."""
_LEAST_CONTRAST = 0.001


def anatomy(grey: ArrayLike, count: int | None = None, *, spacing: ArrayLike | None = None) -> Regions:
    """The large, compact, distinct and varied regions of a picture or a volume.

    Args:
        grey: a picture of about 256 pixels a side or, with `spacing`, a volume of up to about a million voxels.
        count: the most regions to keep: by default 256 of a picture, and 512 of a volume.
        spacing: the distance between voxels in mm along each of the array's three axes.

    >>> voxels = np.zeros((10, 40, 40))
    >>> voxels[2:8, 10:30, 10:30] = 100
    >>> regions = anatomy(voxels, spacing=(3, 1, 1))
    >>> bool(regions.overlaps(voxels > 0).max() > 0.7)
    True
    """
    steps = checked_spacing(spacing)
    if count is None:
        count = VOLUME_REGIONS if steps else PICTURE_REGIONS
    tree = build(grey, features="relief", criterion="boundary", leaves="basins", spacing=steps)
    strength = _salience(tree, stretched(checked(grey, "pixels", steps)))
    strength *= strongest(strength, tree.root, _CANDIDATES * count)
    spared = strength.copy()
    _spare_repeats(tree.parent, tree.area, strength, spared)
    return prune(tree, strongest(spared, tree.root, count), spared)[0]


def _salience(tree: Tree, grey: np.ndarray) -> np.ndarray:
    """Area as a share of the image, times compactness, times the contrast in grey with the rest of the father."""
    levels = 2**16  # sums of integers do not depend on the order of the pixels
    contrast = descriptors.contrast(tree, tree.sums((grey * levels).astype(np.int64))) / levels
    return tree.area / grey.size * descriptors.compactness(tree) * (np.abs(contrast) + _LEAST_CONTRAST)


@kernel
def _spare_repeats(parent: np.ndarray, area: np.ndarray, strength: np.ndarray, spared: np.ndarray) -> None:
    """Weaken each region by how nearly it repeats a stronger ancestor or descendant."""
    for region in range(len(parent)):
        above = region
        while strength[region] > 0 and parent[above] != above and area[region] > ALIKE * area[parent[above]]:
            above = parent[above]
            novelty = (1 - area[region] / area[above]) / (1 - ALIKE)
            weaker = region if strength[region] < strength[above] or parent[above] == above else above
            left = strength[weaker] * novelty * novelty * novelty
            spared[weaker] = left if left < spared[weaker] else spared[weaker]
