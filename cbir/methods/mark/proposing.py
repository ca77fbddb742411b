"""The regions of the whole archive propose places: each that has the code of a region in the mark votes for one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.contract import Pool
from cbir.methods.mark import codes
from cbir.methods.mark.geometry import Floats, Placement, span
from cbir.methods.mark.marked import Marked
from cbir.methods.mark.scanning import Pose
from hrag.compiled import vector_kernel

ASKED = 16
"""The windows of the mark that are looked up in each pose."""
COMPARISONS = 40_000_000
"""Once so many pairs of codes have been compared, no further pose is tried."""
_POSES = [Pose(), Pose(tilt=-25), Pose(tilt=25), *(Pose(orientation=orientation) for orientation in range(1, 8))]
_TURNED = 0.6  # The worth of a vote for any pose but the first.
_NEIGHBOURS_AN_IMAGE, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 0.2, 100, 3000
_CORE = 0.85  # The part of a window's radius that should lie within the mark.
_WHOLE = (0.9, 1.1)  # The mark's own windows, as shares of its radius.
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

    def starts(self, row: int) -> list[Placement]:
        """A row's places, best first. Their scores are their support."""
        within = range(*np.searchsorted(self.rows, [row, row + 1]))
        found = (Placement(float(self.support[n]), self.linear[n], self.centres[n]) for n in within)
        return sorted(found, key=lambda start: -start.score)


def propose(marked: Marked, regions: hrag.Regions, pool: Pool, share: float = 1) -> Proposals:
    """`regions` are those of the mark's picture, and `share` is this example's part of the effort."""
    import faiss

    stored, windows = pool.column("region_codes"), pool.column("region_windows").reshape(-1, 3)
    asked = _within(marked, codes.windows(regions))[: max(round(ASKED * share), ASKED // 2)]
    neighbours = int(np.clip(_NEIGHBOURS_AN_IMAGE * len(stored), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
    parts = []
    for pose in _POSES[: max(1, int(share * COMPARISONS / len(asked) / len(windows)))]:
        wanted = codes.encode(marked.fine_map, asked, pose.rotation)
        distances, found = faiss.knn_hamming(wanted, stored.reshape(len(windows), -1), neighbours)
        weights = (distances[:, -1:] - distances) * (1 if pose == _POSES[0] else _TURNED)
        voter, place = np.nonzero((weights > 0) & (windows[found, 2] > 0))
        order = np.argsort(found[voter, place] // codes.REGIONS, kind="stable")
        voter, place = voter[order], place[order]
        rows, there = found[voter, place] // codes.REGIONS, codes.unpacked(windows[found[voter, place]])
        scales = there[:, 2] / asked[voter, 2]
        centres = there[:, :2] + scales[:, None] * (marked.centre - asked[voter, :2]) @ pose.rotation.T
        votes = np.column_stack([centres, np.log(scales)])
        weights = weights[voter, place] * (np.abs(votes[:, 2]) < _LARGEST_CHANGE)
        support, agreed = _tally(rows, voter, weights.astype(float), votes, span(marked.sides) / 2)
        parts.append((rows, support, agreed[:, :2], np.exp(agreed[:, 2, None, None]) * pose.rotation))
    rows, support, centres, linear = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    order = order[support[order] > 0]
    return Proposals(rows[order], support[order], centres[order], linear[order])


def _within(marked: Marked, windows: Floats) -> Floats:
    """The mark's own windows, then those of its picture: the strongest that lie within it, and the nearest others."""
    radius = np.hypot(*marked.sides) / math.sqrt(8)
    reach = np.hypot(*((windows[:, :2] - marked.centre) / (marked.sides / 2)).T) + _CORE * windows[:, 2] / radius
    own = [(*marked.centre, radius * share) for share in _WHOLE]
    return np.vstack([own, windows[np.argsort(np.maximum(reach, 1), kind="stable")]])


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
