"""Boxes: `(left, top, right, bottom)`, in any unit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def overlap(box: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of one box with one or many."""
    box, others = np.asarray(box, float), np.asarray(others, float)
    common = np.maximum(np.minimum(box[2:], others[..., 2:]) - np.maximum(box[:2], others[..., :2]), 0).prod(-1)
    return common / ((box[2:] - box[:2]).prod() + (others[..., 2:] - others[..., :2]).prod(-1) - common)
