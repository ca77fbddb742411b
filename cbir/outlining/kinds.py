"""How like the examples a whole scan is, in texture, tones and layout."""

from typing import NamedTuple

import numpy as np

from cbir.outlining.bending import describe
from cbir.outlining.grids import Grid, Pyramid, affine_of, blur
from cbir.outlining.kernels import Floats, Map

_SIDES = (192, 96, 48)
_LAYOUT = 20
_SLICES = 5
_RING = [(0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)]
_CODES = np.array(
    [code.bit_count() if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 else 9 for code in range(256)]
)


class Kind(NamedTuple):
    patterns: Floats
    """The roots of the shares of local binary patterns (Ojala et al., 2002), weak and strong, at three scales."""
    tones: Floats
    layout: Map
    size: Floats
    """The logarithms of a volume's sides, and zeros for a picture."""

    @classmethod
    def of(cls, grey: Pyramid) -> "Kind":
        own = grey.grid
        extent = own.step * own.shape

        def slices(side: int) -> tuple[Map, Grid]:
            shape = np.array([_SLICES if own.live[0] else 1, side, side])
            grid = Grid(tuple(shape.tolist()), affine_of(np.diag(extent / shape), (extent / shape - extent) / 2))
            return grey.on(grid), grid

        patterns = []
        for side in _SIDES:
            values = blur(slices(side)[0][0], (0, 0.6, 0.6))
            steps = np.stack([values[:, y : side - 2 + y, x : side - 2 + x] for y, x in _RING]) - values[:, 1:-1, 1:-1]
            strength = np.digitize(np.abs(steps).max(0), np.array([0.003, 0.02, 0.06]) * np.sqrt(_SIDES[0] / side))
            codes = _CODES[np.packbits(steps > 0, 0)[0]] * (strength > 0) + 10 * strength
            patterns.append(np.sqrt(np.bincount(codes.ravel(), minlength=40) / codes.size / len(_SIDES)))
        layout = describe(*slices(_LAYOUT)).mean(1).ravel()
        tones = np.percentile(values, np.linspace(5, 95, 10))
        return cls(
            np.concatenate(patterns), tones, layout / (np.linalg.norm(layout) + 1e-6), np.log(extent) * own.live[0]
        )

    def distances(self, other: "Kind") -> tuple[float, float, float, float]:
        patterns, tones = np.linalg.norm(self.patterns - other.patterns), np.abs(self.tones - other.tones).mean()
        layout, size = 1 - self.layout @ other.layout, np.abs(self.size - other.size).max()
        return float(patterns), float(tones), float(layout), float(size)
