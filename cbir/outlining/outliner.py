"""Learning structures from a few outlined scans, and outlining them in others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from cbir.outlining.adopting import adopt
from cbir.outlining.examples import Example
from cbir.outlining.frames import Frame
from cbir.outlining.grids import Layout, Scan
from cbir.outlining.groups import Scattered, Shaped, learn_group
from cbir.outlining.kernels import Map
from cbir.outlining.kinds import Kind
from cbir.threads import one_thread

_ROAMING = 1.1  # A structure that strays by more of its own radii is looked for apart from the others.
_ANYWHERE = 0.5  # Look-alikes of a looser structure are outlined as surely as it is, so they would join the examples.


class Outline(NamedTuple):
    soft: Map
    """On the scan's grid, from 0 to 1. Interpolate it to the grid that you need, and then take what is over 0.5."""
    confidence: float
    """An estimate of the Dice coefficient."""


class Outliner:
    """What `learn` gives. It can be pickled."""

    def __init__(self, groups: Sequence[Shaped | Scattered]) -> None:
        self._groups = groups
        self.names = sorted({name for group in groups for name in group.names})

    def outline(self, scan: Scan) -> dict[str, Outline]:
        """The structures that are in a scan. Pictures are outlined from pictures, and volumes from volumes."""
        layout, outlines = Layout(scan), {}
        with one_thread():
            grey = layout.grey(scan)
            kind = Kind.of(grey)
            for group in self._groups:
                for name, chances, confidence in group.outline(grey, kind) if group.flat == layout.flat else ():
                    if (soft := layout.soft(chances)).max() > 0.5:
                        outlines[name] = Outline(soft, confidence)
        return outlines


def learn(scans: Sequence[Scan], masks: Sequence[Mapping[str, NDArray]], unlabelled: Sequence[Scan] = ()) -> Outliner:
    """Learn from one dict of masks for each scan, on its grid, as booleans or shares from 0 to 1.

    An empty mask declares that a structure is absent, and a missing name says nothing. Give the best examples first.
    `unlabelled` are pictures that nobody has outlined, of any kind. The first few that are of the examples' kind are
    outlined, and the surest of them join the examples. The same arguments always give the same outliner.
    """
    with one_thread():
        examples = [Example(scan, drawn) for scan, drawn in zip(scans, masks, strict=True)]
        kinds = ([example for example in examples if example.layout.flat == flat] for flat in (True, False))
        lessons, groups = [lesson for alike in kinds for lesson in _lessons(alike)], []
        for members, frame, without in lessons:
            groups.append(group := learn_group(members, frame, without))
            if isinstance(group, Shaped) and group.flat and frame.loose < _ANYWHERE:
                adopt(group, members, without, unlabelled, 1 / len(lessons))
        return Outliner(groups)


def _lessons(examples: Sequence[Example]) -> Iterator[tuple[list[Example], Frame, list[Example]]]:
    """Each group has the names of the example that outlines most, less those that roam."""
    left = {name for example in examples for name in example.masks}
    while left:
        ordered = sorted(examples, key=lambda example: -len(left & set(example.masks)))
        names = sorted(left & set(ordered[0].masks))
        largest = max(names, key=ordered[0].sizes.__getitem__)
        while True:
            members = [example for example in ordered if not example.masks.keys().isdisjoint(names)]
            frame = Frame.around(members, names)
            strays = frame.roaming(members)
            if not (roaming := [name for name in names if strays[name] > _ROAMING and name != largest]):
                break
            names = [name for name in names if name not in roaming]
        without = [example for example in examples if example not in members and example.absent & set(names)]
        yield members, frame, without
        left -= set(names)
