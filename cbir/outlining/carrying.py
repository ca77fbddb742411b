"""Carrying one outline further: through its volume, or to a place in another picture."""

import numpy as np
from numpy.typing import NDArray

from cbir.outlining.atlas import Atlas, Example
from cbir.outlining.grids import Field, Layout, Scan
from cbir.outlining.kernels import Floats, Map
from cbir.outlining.placing import adjust


def carry(scan: Scan, axis: int, index: int, mask: NDArray) -> Map:
    """A soft mask of the whole volume, from the outline on its slice `index` along `axis`."""
    slices = np.moveaxis(scan.grey, axis, 0)
    spacing = None if scan.spacing is None else tuple(np.delete(scan.spacing, axis))
    soft = np.zeros(slices.shape, np.float32)
    soft[index] = mask
    for step in -1, 1:
        n = index
        while 0 <= n + step < len(slices) and soft[n].max() > 0.5:
            soft[n + step] = Guide(Scan(slices[n], spacing), soft[n] > 0.5).outline(
                Scan(slices[n + step], spacing), np.eye(3)
            )
            n += step
    return np.moveaxis(soft, 0, axis)


class Guide:
    """One outlined scan, made ready to outline others in which the structure's place is roughly known."""

    def __init__(self, scan: Scan, mask: NDArray) -> None:
        example = Example(scan, {"": mask})
        self._layout, self._atlas = example.layout, Atlas([example], [""])

    def outline(self, scan: Scan, placement: Floats) -> Map:
        """A soft mask on the scan's grid. `placement` takes the example's (row, column, 1) to this scan's."""
        layout, atlas, indices = Layout(scan), self._atlas, np.eye(4)
        grey = layout.grey(scan)
        indices[-len(placement) :, -len(placement) :] = placement
        pose = layout.grid.affine @ indices @ self._layout.grid.inverse @ atlas.members[0].pose
        pose = adjust(atlas, grey, pose)[0]
        return layout.outward(Field(atlas.vote(grey, pose).shares, atlas.grids[-1].moved(pose)).on(layout.grid)[0])
