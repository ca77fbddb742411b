"""The parts of a mark, and where each of them lies under a placement."""

from itertools import product

import numpy as np

from cbir.methods.mark.description import FineMap
from cbir.methods.mark.geometry import Floats, Placement, lattice
from cbir.methods.mark.marked import Marked
from cbir.methods.mark.templates import Templates, Window

_SMALLEST = 12  # The least side of a part, in working pixels.
_TILES, _CELLS = 3, 5  # The most tiles along a side of the mark, and the cells along a side of a tile.
_RADIUS, _SHIFT, _SAMPLES = 3.5, 1, 2
_DRAG = 0.03  # What a move of one cell must gain.


def parts(marked: Marked, fine_map: FineMap, placement: Placement) -> list[tuple[Floats, Placement, Floats]]:
    """Cut the mark into at most three by three tiles, and let each settle on its own.

    Gives each tile's centre in the query, its placement with its likeness as the score, and its sides.
    """
    counts = np.clip(marked.sides // _SMALLEST, 1, _TILES).astype(int)
    sides = marked.sides / counts
    axes = np.diag(np.maximum(sides, _SMALLEST) / _CELLS)
    moves = lattice(2 * _SHIFT + 1, 2 * _SHIFT + 1) - _SHIFT
    settled = []
    for row, column in product(range(counts[1]), range(counts[0])):
        offset = (np.array([column, row]) + 0.5) * sides - marked.sides / 2
        window = Window(marked.fine_map, marked.centre + offset, _RADIUS * axes.diagonal())
        templates = Templates(window, [axes], [axes], _SAMPLES)
        middle = templates.reach + _SHIFT + 1
        centre, carried = placement.centre + placement.linear @ offset, placement.linear @ axes
        columns, rows = (2 * middle + 1).tolist()
        likeness = templates.correlate(fine_map.map(carried, centre, columns, rows, _SAMPLES), moves + middle)[:, 0]
        best = (likeness - _DRAG * np.abs(moves).sum(1)).argmax()
        moved = Placement(float(likeness[best]), placement.linear, centre + carried @ moves[best])
        settled.append((window.centre, moved, sides))
    return settled
