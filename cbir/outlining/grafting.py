"""More examples of what may lie anywhere, as a lesion does: the drawn ones, copied onto other surroundings."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from cbir.outlining.examples import Example
from cbir.outlining.grids import Grid, Scan, affine_of, blur, turn
from cbir.outlining.kernels import Map

_COUNT = {True: 20, False: 4}
_MOST_CELLS = {True: 160_000, False: 1_200_000}
_COPIES = 4  # In each scan, where there is room.
_CANDIDATES = 6  # Of so many places, the one is taken whose grey is most like that around the original.
_SIZES = 0.25  # The spread of log size.


def grafted(examples: Sequence[Example], names: Sequence[str], step: float) -> list[Example]:
    """Examples with copies of each other's structures, turned and resized, in cells of at least `step`."""
    random, count = np.random.default_rng(0), _COUNT[examples[0].layout.flat]
    return [_graft(examples[n % len(examples)], examples, names, step, random) for n in range(count)]


def _graft(host: Example, donors: Sequence[Example], names: Sequence[str], step: float, random: Generator) -> Example:
    own = host.layout.grid
    corners = own.corners()
    while (own.step * own.shape / np.maximum(own.step, step * own.live)).prod() > _MOST_CELLS[host.layout.flat]:
        step *= 1.1
    grid = Grid.over(corners.min(0), corners.max(0), np.maximum(own.step, step * own.live), host.layout.flat)
    grey, masks = host.grey.on(grid)[0], host.masks_on(grid, names)
    smooth = blur(grey, (0, 4, 4)).ravel()
    for donor in (donors[n] for n in random.integers(len(donors), size=_COPIES)):
        centre = donor.moments([name for name in names if name in donor.masks])[0]
        around = _ring(donor.masks_on(grid, names).max(0))
        level = np.average(donor.grey.on(grid)[0], weights=around)
        places = random.integers(grey.size, size=_CANDIDATES)
        place = grid.affine @ (*np.unravel_index(places[np.abs(smooth[places] - level).argmin()], grid.shape), 1)
        linear = turn(random.uniform(-np.pi, np.pi)) * np.exp(random.normal(0, _SIZES)) ** np.array([0, 1, 1])
        there = grid.moved(affine_of(linear, centre - linear @ place[:3]))
        copies = donor.masks_on(there, names)
        share = np.minimum(2 * blur(copies.max(0), (0, 1.5, 1.5)), 1)
        if copies.max() > 0.5 and (share * masks.max(0)).max() < 0.1:
            covered = grey - np.average(grey, weights=_ring(copies.max(0)))
            grey += share * (donor.grey.on(there)[0] - level - random.random() * covered)
            masks = np.maximum(masks, copies)
    spoken = {name: mask for name, mask in zip(names, masks, strict=True) if name in {*host.masks, *host.absent}}
    return Example(Scan(grey, tuple(grid.step)), spoken)


def _ring(mask: Map) -> Map:
    return blur(mask, (0, 3, 3)) * (1 - mask) ** 4 + np.float32(1e-12)
