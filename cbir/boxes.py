"""Boxes in any unit: the near corner, then the far one. In a picture that is `(left, top, right, bottom)`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def overlap(box: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of one box with one or many."""
    box, others = np.asarray(box, float), np.asarray(others, float)
    half = len(box) // 2
    start, end, starts, ends = box[:half], box[half:], others[..., :half], others[..., half:]
    common = np.maximum(np.minimum(end, ends) - np.maximum(start, starts), 0).prod(-1)
    return common / ((end - start).prod() + (ends - starts).prod(-1) - common)
