"""Bending one scan onto another: what is compared, and a discrete search for each block's shift."""

from functools import lru_cache

import numpy as np

from cbir.outlining import kernels
from cbir.outlining.grids import Field, Grid, affine_of, blur, slope
from cbir.outlining.kernels import Floats, Ints, Map

_BLOCK = 4  # Cells that move together, along each side.
_AROUND = 3.0  # The cells within which contrast is evened out.
_FAINT = 0.005  # Weaker edges are not made strong.
_TONE = 1.0  # The weight of grey beside that of edges.
_SOFTNESS = 0.025  # Shifts whose costs differ by about this much are averaged.
_SMOOTH = 0.45  # In blocks.
_HOME = 0.0005  # The pull towards no shift at all, which settles ties.


def describe(grey: Map, grid: Grid) -> Map:
    """Edges' directions, and grey less its surroundings, both with their local contrast evened out."""
    cells = grid.step[1:].min() / grid.step
    smooth = blur(grey, 0.45 * cells)
    edges = np.concatenate(
        [slope(smooth, axis) * np.float32(cells[axis]) for axis in np.flatnonzero(grid.live).tolist()]
    )
    tone = smooth - blur(smooth, _AROUND * cells)
    power = np.concatenate([np.square(edges).sum(0, keepdims=True), np.square(tone)])
    faint = np.array([_FAINT**2, 4 * _FAINT**2], np.float32)[:, None, None, None]
    scale = np.sqrt(0.5 * (power + blur(power, _AROUND * cells)) + faint)
    return np.concatenate([edges / scale[0], np.float32(_TONE) * tone / scale[1]])


def likeness(a: Map, b: Map, weight: Map) -> float:
    """The weighted correlation of two descriptions."""
    wa = a * weight
    return float(np.vdot(wa, b) / np.sqrt(np.vdot(wa, a) * np.vdot(b * weight, b) + 1e-9))


def shifts_on(bend: Field | None, grid: Grid) -> Map:
    """A bend, which holds lengths, as the cells by which it moves each point of a grid."""
    if bend is None:
        return np.zeros((0, 0, 0, 0), np.float32)
    return Field(bend.values / grid.step.astype(np.float32)[:, None, None, None], bend.grid).on(grid)


def bend_further(fixed: Map, moving: Field, weight: Map, bend: Field | None, reach: int, stiffness: float) -> Field:
    """Improve a bend, which says where in `moving` each point of `fixed` lies, by up to `reach` cells.

    Every block tries every shift. Dynamic programming along each axis in turn then weighs each block's misfit, times
    `weight`, against `stiffness` times the squared strain between neighbours.
    """
    grid = moving.grid
    cells = grid.step[1:].min() / grid.step
    block = np.maximum(np.rint(_BLOCK * cells), 1).astype(np.int64)
    radius = np.ceil(reach * cells - 0.2).astype(np.int64) * grid.live
    counts = -(-np.array(grid.shape) // block)
    nodes = grid.part((block - 1) / 2, counts, block)
    moved = moving.values if bend is None else moving.on(grid, shifts_on(bend, grid))
    padded = Field(moved, grid).on(grid.part(-radius, grid.shape + 2 * radius))
    costs = kernels.block_costs(fixed, padded, block, counts)
    costs *= Field(weight, grid).on(nodes)[0, ..., None]
    steps, strides, prices = _moves(tuple(radius.tolist()), tuple(np.round(1 / cells, 3).tolist()))
    costs += (_HOME * stiffness * np.square(steps / cells).sum(1)).astype(np.float32)
    for axis in np.flatnonzero(nodes.live)[::-1]:
        chains = costs.reshape(int(counts[:axis].prod()), counts[axis], -1, len(steps))
        price = np.float32(stiffness / (block[axis] / cells[axis]) ** 2)
        costs = kernels.pass_messages(chains, strides, price * prices).reshape(costs.shape)
        costs *= np.float32(0.5)
    costs -= costs.min(-1, keepdims=True)
    chances = np.exp(np.maximum(costs * np.float32(-1 / _SOFTNESS), -30))
    sums = np.moveaxis(chances @ np.c_[steps * grid.step, np.ones(len(steps))].astype(np.float32), -1, 0)
    further = Field(blur(sums[:3] / sums[3], _SMOOTH * nodes.step[1:].min() / nodes.step), nodes)
    if bend is None:
        return further
    return Field(further.values + bend.on(nodes, shifts_on(further, nodes)), nodes)


@lru_cache(64)
def _moves(radius: tuple[int, ...], lengths: tuple[float, ...]) -> tuple[Floats, Ints, Map]:
    """Every shift, and the moves between shifts. Moves that cost 1, 3 and 5 add up to the square of their number."""
    sizes = 2 * np.array(radius) + 1
    steps = np.indices(sizes).reshape(3, -1).T - radius
    strides, prices = [], []
    for axis in np.flatnonzero(radius):
        for price in (1, 3, 5)[: radius[axis] + 1]:
            strides.append(sizes[axis + 1 :].prod())
            ends = [steps[:, axis] == side * radius[axis] for side in (-1, 1)]
            prices.append(np.where(ends, 1e9, price * lengths[axis] ** 2))
    return steps.astype(float), np.array(strides, np.int64), np.array(prices, np.float32)


def straightened(bend: Field, weight: Field) -> Floats:
    """The affine map that is nearest to a bend, where `weight` is high."""
    weights = weight.on(bend.grid).ravel() ** 2 + 1e-6
    weights /= weights.sum()
    points, shifts = bend.grid.points(), bend.values.reshape(3, -1).T
    centre, shift = weights @ points, weights @ shifts
    weighted = (points - centre).T * weights
    spread = weighted @ (points - centre)
    linear = np.linalg.solve(
        spread + 0.01 * (np.trace(spread) + bend.grid.step[1] ** 2) * np.eye(3), weighted @ shifts
    ).T
    return affine_of(np.eye(3) + linear, shift - linear @ centre)
