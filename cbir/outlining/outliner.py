"""Learning structures from a few outlined scans, and outlining them in others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.outlining.atlas import Atlas, Example
from cbir.outlining.grids import Field, Layout, Scan, dice
from cbir.outlining.kernels import Map
from cbir.outlining.placing import Placer


class Outline(NamedTuple):
    soft: Map
    """On the scan's grid, from 0 to 1. Interpolate it to the grid that you need, and then take what is over 0.5."""
    confidence: float
    """An estimate of the Dice coefficient."""


class Outliner:
    """What `learn` gives. It can be pickled."""

    def __init__(self, placers: Sequence[Placer]) -> None:
        self._placers = placers
        self.names = sorted({name for placer in placers for name in placer.atlas.names})

    def outline(self, scan: Scan) -> dict[str, Outline]:
        """The structures that are in a scan."""
        layout, found = Layout(scan), {}
        grey = layout.grey(scan)
        for placer in self._placers:
            atlas = placer.atlas
            if atlas.flat == layout.flat:
                pose = placer.place(grey)
                vote = atlas.vote(grey, pose)
                softs = Field(vote.shares, atlas.grids[-1].moved(pose)).on(layout.grid)
                for name, soft, share in zip(atlas.names, softs, vote.shares, strict=True):
                    if soft.max() > 0.5 and vote.fit > 0.25:
                        found[name] = Outline(layout.outward(soft), dice(share, share > 0.5))
        return found


def learn(scans: Sequence[Scan], masks: Sequence[Mapping[str, NDArray]]) -> Outliner:
    """Learn from one dict of masks for each scan. An empty mask declares absence, and a missing name says nothing."""
    examples = [Example(scan, drawn) for scan, drawn in zip(scans, masks, strict=True)]
    placers = []
    for flat in True, False:
        alike = [example for example in examples if example.layout.flat == flat]
        left = {name for example in alike for name in example.masks}
        while left:
            alike.sort(key=lambda example: -len(left & set(example.masks)))
            names = sorted(left & set(alike[0].masks))
            members = [example for example in alike if set(names) & set(example.masks)]
            placers.append(Placer(Atlas(members, names), members))
            left -= set(names)
    return Outliner(placers)
