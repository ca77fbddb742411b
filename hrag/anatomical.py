"""The configuration whose few regions best fit anatomy, which is the one that archives store."""

import numpy as np
from numpy.typing import ArrayLike

from hrag import descriptors
from hrag.building import build
from hrag.compiled import kernel
from hrag.features import checked, stretched
from hrag.regions import Regions, prune, strongest
from hrag.tree import Tree

ALIKE = 0.7
"""Of two nested regions, the weaker loses strength once the smaller fills more than this share of the larger."""


def anatomy(grey: ArrayLike, count: int = 256) -> Regions:
    """At most `count` large, compact, distinct and varied regions of a picture of about 256 pixels a side."""
    tree = build(grey, features="relief", criterion="boundary", leaves="basins")
    strength = _salience(tree, stretched(checked(grey, "pixels")))
    strength = _spare_repeats(tree.parent, tree.area, strength * strongest(strength, tree.root, 4 * count))
    return prune(tree, strongest(strength, tree.root, count), strength)[0]


def _salience(tree: Tree, grey: np.ndarray) -> np.ndarray:
    """Area as a share of the image, times compactness, times the contrast in grey with the rest of the father."""
    levels = 2**16  # sums of integers do not depend on the order of the pixels
    contrast = descriptors.contrast(tree, tree.sums((grey * levels).astype(np.int64))) / levels
    return tree.area / grey.size * descriptors.compactness(tree) * (np.abs(contrast) + 0.001)


@kernel
def _spare_repeats(parent: np.ndarray, area: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Weaken each region by how nearly it repeats a stronger ancestor or descendant."""
    spared = strength.copy()
    for region in range(len(parent)):
        above = region
        while strength[region] > 0 and parent[above] != above and area[region] > ALIKE * area[parent[above]]:
            above = parent[above]
            novelty = (1 - area[region] / area[above]) / (1 - ALIKE)
            weaker = region if strength[region] < strength[above] or parent[above] == above else above
            spared[weaker] = min(spared[weaker], strength[weaker] * novelty * novelty * novelty)
    return spared
