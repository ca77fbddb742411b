"""The records of the merging kernel.

Merging jumps about the image, so its time goes on cache misses. All that is known of a region shares one row of
memory, and so does all that is known of an edge. Indices are unsigned, which spares Numba's test for negative ones.
"""

import numpy as np

NONE = 2**32 - 1
LANES = 4
"""A long linked list is split into this many, which are walked in step so that their cache misses overlap."""
_LINE = 64

REGION = np.dtype(
    [
        ("first", "u4"),  # the head of its list of arrows
        ("degree", "u4"),  # the length of that list
        ("crowd", "u4"),  # its number among the crowded regions, or NONE
        ("seen_by", "u4"),  # the region whose scan last met it,
        ("seen_along", "u4"),  # and the edge by which it did
        ("node", "u4"),  # its number in the tree
        ("leader", "u4"),  # the region that swallows it, or itself
        ("old_first", "u4"),  # the head of its list before this iteration
    ]
)
AREA = REGION.itemsize // 8
"""Read as int64, a region's row has its area in this column, followed by its sum of each feature."""

ARROW = np.dtype({"names": ["target", "next"], "formats": ["u4"] * 2, "offsets": [0, 4], "itemsize": 16})
"""Half of an edge. Once the edge is deleted the target is NONE, and the arrow leaves its list at the next scan."""
SLOT = np.dtype({"names": ["bucket", "before", "after"], "formats": ["u4"] * 3, "offsets": [8, 12, 24], "itemsize": 32})
"""An edge's place in the queue, in the gaps that its two arrows leave."""

CROWD = np.dtype([("odometer", "i8"), ("last_reading", "i8"), ("tidy_degree", "i8")])
LINK = np.dtype([("before", "u4"), ("after", "u4")])
ENTRY = np.dtype([("cost", "f8"), ("edge", "u4")], align=True)


def rows(count: int, size: int) -> np.ndarray:
    """Uninitialised bytes (count, size) that start on a cache line."""
    raw = np.empty(count * size + _LINE, np.uint8)
    return raw[-raw.ctypes.data % _LINE :][: count * size].reshape(count, size)
