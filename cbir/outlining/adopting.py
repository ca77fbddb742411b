"""A second round of learning, in which the surest outlines of pictures that nobody has outlined join the examples."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from cbir.outlining.examples import Example
from cbir.outlining.grids import Scan
from cbir.outlining.groups import Shaped

_TRIED, _KEPT = 24, 16
_ENOUGH = 15  # So many drawn examples gain nothing by it.
_SURE, _BEHIND = 0.6, 0.2  # The least confidence that is kept, and how far it may be under the best.


def adopt(
    group: Shaped, drawn: Sequence[Example], without: Sequence[Example], unlabelled: Iterable[Scan], effort: float
) -> None:
    """`effort` is this group's share of the time."""
    if len(drawn) < _ENOUGH and (room := round(effort * _KEPT)):
        tried = sorted(islice(_outlined(group, unlabelled), round(effort * _TRIED)), key=lambda pair: -pair[0])
        if found := [each for confidence, each in tried[:room] if confidence > max(_SURE, tried[0][0] - _BEHIND)]:
            group.adopt(drawn, found, without)


def _outlined(group: Shaped, scans: Iterable[Scan]) -> Iterator[tuple[float, Example]]:
    """Each scan that is worth searching, with its outlines and their mean confidence."""
    for scan in scans:
        plain = Example(scan, {})
        if plain.layout.flat == group.flat and group.considers(plain.grey, plain.kind):
            outlines = group.outline(plain.grey, plain.kind)
            example = Example(scan, {name: plain.layout.soft(chances) > 0.5 for name, chances, _ in outlines})
            yield float(np.mean([each.confidence for each in outlines])) if example.masks else 0, example
