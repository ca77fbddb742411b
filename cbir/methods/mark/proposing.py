"""The regions of the whole archive propose places: each that has the code of a region in the mark votes for one."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.methods.contract import Pool
from cbir.methods.mark import codes
from cbir.methods.mark.geometry import Floats, Placement, span
from cbir.methods.mark.marked import Marked
from cbir.methods.mark.scanning import ORIENTATIONS, Pose
from hrag.compiled import vector_kernel

ASKED = 20
"""The windows of the mark that are looked up in each round."""
MOST_EXAMPLES = 4
"""Only so many examples are looked up."""
COMPARISONS = 20_000_000
"""Once so many pairs of codes have been compared, no further pose is tried."""
_MOST_COMPARISONS, _FEWEST_ASKED = 90_000_000, 10  # Past about 35,000 images, fewer windows are looked up.
_TILT = 18
_POSES = [
    Pose(),
    Pose(tilt=-_TILT),
    Pose(tilt=_TILT),
    *(Pose(orientation=orientation) for orientation in range(1, len(ORIENTATIONS))),
]
_TURNED = 0.75  # The worth of a vote for any pose but the first.
_NEIGHBOURS_AN_IMAGE, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 0.1, 100, 2000
_RUNNER_UP = 0.6  # A further place in a picture needs this share of the best one's support.
_SAME_PLACE = 0.6  # Places are one if they are nearer than this, in the mark's radii.
_CORE = 0.85  # The part of a window's radius that should lie within the mark.
_FURTHEST = 2.2  # No window reaches further than this many of the mark's radii.
_ALIKE = 0.08  # Windows repeat each other if they differ by less than this share of a radius.
_WHOLE = (0.75, 0.92, 1.1)  # The mark's own windows, as shares of its radius.
_LARGEST_CHANGE = math.log(3)  # Of size.
_SHIFT, _RESIZE = 0.55, 0.42  # Two votes no longer agree at this distance, in the mark's radii, or in log size.


class Proposals(NamedTuple):
    """Places in stored images, in the order of their rows."""

    rows: NDArray[np.intp]
    support: Floats
    centres: Floats
    linear: Floats

    def by_row(self, count: int) -> Floats:
        """The support of each row's best place."""
        best = np.zeros(count)
        np.maximum.at(best, self.rows, self.support)
        return best

    def starts(self, row: int, count: int, radius: float) -> Iterator[Placement]:
        """A row's best places for a mark of this radius, best first. Their scores are their support."""
        first, last = np.searchsorted(self.rows, [row, row + 1]).tolist()
        support, centres = self.support[first:last], self.centres[first:last]
        least = _RUNNER_UP * support.max()
        for _ in range(count):
            n = int(support.argmax())
            if support[n] <= least:
                return
            linear = self.linear[first + n]
            yield Placement(float(support[n]), linear, centres[n])
            support = support * (np.hypot(*(centres - centres[n]).T) > _SAME_PLACE * radius * math.hypot(*linear[0]))


class Votes:
    """What the archive's regions have said of one mark."""

    def __init__(self, marked: Marked, pool: Pool) -> None:
        self._marked, stored = marked, pool.column("region_codes")
        self._codes, self._windows = stored.reshape(-1, stored.shape[-1]), pool.column("region_windows").reshape(-1, 3)
        self._neighbours = int(np.clip(_NEIGHBOURS_AN_IMAGE * len(stored), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
        self._cast: dict[Pose, list[Floats]] = defaultdict(list)
        self._voters = 0

    def ask(self, asked: Floats, turned: float = 0) -> None:
        """Look up windows of the mark's picture. `turned` is the share of `COMPARISONS` to spend on other poses."""
        import faiss

        asked = asked[: max(_FEWEST_ASKED, _MOST_COMPARISONS // len(self._codes))]
        for pose in _POSES[: max(1, int(turned * COMPARISONS / max(len(asked), 1) / len(self._codes)))]:
            wanted = codes.encode(self._marked.fine_map, asked, pose.rotation)
            distances, found = faiss.knn_hamming(wanted, self._codes, self._neighbours)
            weights = (distances[:, -1:] - distances) * (1 if pose == _POSES[0] else _TURNED)
            voters, ranks = np.nonzero((weights > 0) & (self._windows[found, 2] > 0))
            found, here = found[voters, ranks], asked[voters]
            there = codes.unpacked(self._windows[found])
            scales = there[:, 2] / here[:, 2]
            centres = there[:, :2] + scales[:, None] * (self._marked.centre - here[:, :2]) @ pose.rotation.T
            cast = [found // codes.REGIONS, voters + self._voters, weights[voters, ranks], centres, np.log(scales)]
            self._cast[pose].append(np.column_stack(cast)[np.abs(cast[-1]) < _LARGEST_CHANGE])
        self._voters += len(asked)

    def tally(self) -> Proposals:
        parts = []
        for pose, rounds in self._cast.items():
            cast = np.vstack(rounds)
            cast = cast[np.argsort(cast[:, 0], kind="stable")]
            rows, voters = cast[:, :2].T.astype(np.int64, order="C")
            weights, votes = np.ascontiguousarray(cast[:, 2]), np.ascontiguousarray(cast[:, 3:])
            support, agreed = _tally(rows, voters, weights, votes, span(self._marked.sides) / 2)
            parts.append((rows, support, agreed[:, :2], np.exp(agreed[:, 2, None, None]) * pose.rotation))
        rows, support, centres, linear = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        return Proposals(rows[order], support[order], centres[order], linear[order])


def within(marked: Marked, windows: Floats, share: float, known: Floats | None = None) -> Floats:
    """The windows to ask for: the mark's own, the first of these that lie within it, and then the nearest others.

    Those that repeat one another, or one that is `known`, are passed over.
    """
    radius = np.hypot(*marked.sides) / math.sqrt(8)
    reach = np.hypot(*((windows[:, :2] - marked.centre) / (marked.sides / 2)).T) + _CORE * windows[:, 2] / radius
    own = [(*marked.centre, radius * size) for size in _WHOLE]
    order = np.argsort(np.maximum(reach, 1), kind="stable")
    chosen = np.empty((0, 3)) if known is None else known
    skipped = len(chosen)
    for window in np.vstack([own, windows[order[reach[order] < _FURTHEST]]]):
        if (np.linalg.norm(chosen - window, axis=1) > _ALIKE * window[2]).all():
            chosen = np.vstack([chosen, window])
        if len(chosen) - skipped >= ASKED * math.sqrt(share):
            break
    return chosen[skipped:]


@vector_kernel
def _tally(
    rows: NDArray[np.int64], voters: NDArray[np.int64], weights: Floats, votes: Floats, radius: float
) -> tuple[Floats, Floats]:
    """For each vote (x, y, log size), the weight and the mean of those that agree with it, each voter's best only.

    Votes are in the order of their rows, and within a row in that of their voters.
    """
    support, agreed = np.zeros(len(rows)), np.zeros((len(rows), 3))
    first = 0
    for i in range(len(rows)):
        if rows[i] != rows[first]:
            first = i
        reach = _SHIFT * radius * math.exp(votes[i, 2])
        best, chosen, j = 0.0, i, first
        while j < len(rows) and rows[j] == rows[i]:
            shift = (votes[i, 0] - votes[j, 0]) ** 2 + (votes[i, 1] - votes[j, 1]) ** 2
            weight = weights[j] * (1 - shift / reach**2 - ((votes[i, 2] - votes[j, 2]) / _RESIZE) ** 2)
            if weight > best:
                best, chosen = weight, j
            j += 1
            if best > 0 and (j == len(rows) or rows[j] != rows[i] or voters[j] != voters[chosen]):
                support[i] += best
                for axis in range(3):
                    agreed[i, axis] += best * votes[chosen, axis]
                best = 0.0
        if support[i] > 0:
            for axis in range(3):
                agreed[i, axis] /= support[i]
    return support, agreed
