"""Where to look: in the images that are like the query's, and then wherever the archive's regions propose."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.boxes import overlap
from cbir.methods.contract import Pool
from cbir.methods.mark import codes, proposing
from cbir.methods.mark.description import FineMap
from cbir.methods.mark.geometry import UPRIGHT, Floats, Placement, span
from cbir.methods.mark.seeking import Seeker
from cbir.threads import in_halves


class Effort(NamedTuple):
    """How many images reach each stage."""

    scanned: int
    """Their coarse maps are scanned. Several examples share this number."""
    aligned: int
    """Their fine maps are fetched and fitted."""
    finished: int
    """They are fitted closely."""


USUAL = Effort(scanned=380, aligned=80, finished=40)
FOR_PIECE = Effort(scanned=2500, aligned=200, finished=100)
PROPOSED = 40
"""The images that are fitted in each round of proposals."""
ANATOMY, DOUBTFUL = 0.38, 0.24
"""The conviction of the best results among like images: above the first the regions are not asked, and above the
second only if a glance at them shows an exact copy of the mark."""
_GLANCE = 0.1  # Its share of the effort.
_WITNESSES = 9  # The results whose median conviction counts.
_LOOSELY = 0.5  # In this share of the proposed places, the first, a likeness is sought as well as a copy.
_PLACES = 2  # Tried in each proposed image.
_ALIKE = 0.2  # Placements are much the same if they differ by less than this share of the mark.
_SEEDS = 6  # The results whose regions are asked for in the second round.
_LISTED = 12  # The best images are searched for further instances,
_INSTANCES = 12  # of which each can list so many.
_RIVAL = 0.7  # A further place is tried if its likeness in the scan is this share of the best one's.
_SAME = 0.3  # Two fits that overlap by more are one instance.
_SECOND = 0.99  # A twin scores at most this share of the instance whose surroundings agree.
_OWN = 2  # More than any score.


class Fit(NamedTuple):
    seeker: Seeker
    placement: Placement
    box: Floats
    alone: bool


class Candidates:
    """The fits in each row, best first, as one search gathers them."""

    def __init__(self, seekers: Sequence[Seeker], pool: Pool) -> None:
        self._seekers, self._pool, self.coarse_maps = seekers, pool, pool.column("coarse_map")
        self._own = {seeker.features.blob("fine_map"): seeker for seeker in seekers}
        self.fits: dict[int, list[Fit]] = defaultdict(list)
        self.fine_maps: dict[int, FineMap] = {}
        self._own_rows: set[int] = set()
        self._placed: dict[int, Fit] = {}
        """The fit of each row with surroundings."""

    def gather(self) -> None:
        self._among_kin()
        if any(seeker.marked.is_piece for seeker in self._seekers):
            return
        conviction, asking = self._conviction(), self._seekers[: proposing.MOST_EXAMPLES]
        if conviction < DOUBTFUL or (conviction < ANATOMY and self._glimpses(asking[0])):
            for seeker in asking:
                self._proposed(seeker, 1 / len(asking))
        for row in self._leading(_LISTED):
            self._instances(row)

    def _among_kin(self) -> None:
        seekers, signatures = self._seekers, self._pool.column("signature")
        effort = FOR_PIECE if any(seeker.marked.is_piece for seeker in seekers) else USUAL
        kinship = np.max([signatures @ seeker.features.column("signature") for seeker in seekers], axis=0)
        own, promise, leaders = {seeker.features.column("coarse_map").tobytes() for seeker in seekers}, {}, {}
        kin = self._pool.shortlist(kinship, max(effort.scanned // len(seekers), 2 * effort.aligned)).tolist()
        scans = in_halves(lambda row: [seeker.finder.scan(self.coarse_maps[row]) for seeker in seekers], kin)
        for row, starts in zip(kin, scans, strict=True):
            mean = sum(each[0].score for each in starts) / len(starts)
            promise[row] = _OWN if self.coarse_maps[row].tobytes() in own else mean
            leaders[row] = max(zip(seekers, starts, strict=True), key=lambda pair: pair[1][0].score)
        rows = self._fetched(self._best(promise, effort.aligned))
        rough = {row: leaders[row][0].finder.roughly(self.fine_maps[row], leaders[row][1]) for row in rows}
        for row in self._best({row: score for row, (score, _) in rough.items()}, effort.finished):
            seeker = leaders[row][0]
            self._add(row, seeker, seeker.finder.closely(self.fine_maps[row], rough[row][1]), alone=False)

    def _conviction(self) -> float:
        """How clearly the best results are right. Anatomy differs between patients, so an exact copy leaves none."""
        # An example's own picture proves nothing, and nor does a place that has no witness.
        rows = [row for row in self._leading(_WITNESSES + len(self._own_rows)) if row not in self._own_rows]
        convictions, copies = np.zeros(_WITNESSES), 0
        for n, row in enumerate(rows[:_WITNESSES]):
            seeker, placement, _, _ = self.fits[row][0]
            convictions[n] = seeker.conviction(self.fine_maps[row], placement)
            if copy := seeker.copy_at(self.fine_maps[row], placement):
                self._add(row, seeker, copy, alone=True)
                copies += 1
        return 0 if copies else float(np.median(convictions))

    def _glimpses(self, seeker: Seeker) -> bool:
        votes = proposing.Votes(seeker.marked, self._pool)
        votes.ask(proposing.within(seeker.marked, codes.windows(seeker.features.regions), _GLANCE))
        starts = self._starts(seeker, votes, _GLANCE, [])
        return any(seeker.copy_at(self.fine_maps[row], start) for row, start in starts)

    def _proposed(self, seeker: Seeker, share: float) -> None:
        """Regions differ with what lies around a thing, so a second round asks for those of the first one's finds."""
        marked, votes = seeker.marked, proposing.Votes(seeker.marked, self._pool)
        windows = proposing.within(marked, codes.windows(seeker.features.regions), share)
        votes.ask(windows, turned=share)
        self._judge(seeker, starts := self._starts(seeker, votes, share, []))
        finds = [row for row in self._leading(_SEEDS) if self.fits[row][0].alone]
        if finds:
            seen = np.vstack([self._carried(row, seeker) for row in finds])
            votes.ask(proposing.within(marked, seen, share, known=windows))
            self._judge(seeker, self._starts(seeker, votes, share, [row for row, _ in starts]))

    def _judge(self, seeker: Seeker, starts: Sequence[tuple[int, Placement]]) -> None:
        for n, (row, start) in enumerate(starts):
            steadied = self._steadied(row, seeker, start)
            # A fit that convinces by itself stands, so that its score is the same whether or not the regions are asked.
            stands = steadied is not start and seeker.conviction(self.fine_maps[row], steadied) >= DOUBTFUL
            find = seeker.found_at if n < _LOOSELY * len(starts) and not stands else seeker.copy_at
            if fit := find(self.fine_maps[row], steadied):
                self._add(row, seeker, fit, alone=True)

    def _steadied(self, row: int, seeker: Seeker, start: Placement) -> Placement:
        """The fit with surroundings, if a proposal is much the same. Unlike votes, it owes nothing to the pool."""
        placed = self._placed.get(row)
        if placed is None or placed.seeker is not seeker:
            return start
        fit, back = placed.placement, np.linalg.inv(start.linear)
        moved = back @ (fit.centre - start.centre) / seeker.marked.sides
        return fit if max(np.abs(moved).max(), np.abs(back @ fit.linear - UPRIGHT).max()) < _ALIKE else start

    def _starts(
        self, seeker: Seeker, votes: proposing.Votes, share: float, tried: list[int]
    ) -> list[tuple[int, Placement]]:
        """The places that have most votes, in other pictures than those tried and the examples' own."""
        proposals, radius = votes.tally(), span(seeker.marked.sides) / 2
        support = proposals.by_row(len(self.coarse_maps))
        support[tried] = 0
        rows = self._pool.shortlist(support, round(share**0.5 * PROPOSED))
        return [
            (row, start)
            for row in self._fetched(rows[support[rows] > 0].tolist())
            if row not in self._own_rows
            for start in proposals.starts(row, _PLACES, radius)
        ]

    def _carried(self, row: int, seeker: Seeker) -> Floats:
        """A result's strongest windows about its best fit, carried back to the mark's picture."""
        fit, windows = self.fits[row][0], codes.unpacked(self._pool.column("region_windows")[row])
        if fit.seeker is not seeker:
            return windows[:0]
        back = np.linalg.inv(fit.placement.linear)
        centres = seeker.marked.centre + (windows[:, :2] - fit.placement.centre) @ back.T
        return np.column_stack([centres, windows[:, 2] * abs(np.linalg.det(back)) ** 0.5])[windows[:, 2] > 0]

    def _instances(self, row: int) -> None:
        """Add the other places of a picture where the mark alone fits, until two in a row do not."""
        seeker, placement, _, alone = self.fits[row][0]
        if placement.score <= seeker.level:
            return
        find = seeker.found_at if alone else seeker.likeness_at
        fine_map, starts, misses = self.fine_maps[row], seeker.alone.scan(self.coarse_maps[row], _INSTANCES), 0
        for start in starts:
            reach = span(seeker.marked.sides) * np.hypot(*start.linear[0]) / 2
            if any(np.hypot(*(start.centre - fit.placement.centre)) < reach for fit in self.fits[row]):
                continue
            if start.score < _RIVAL * starts[0].score or misses == _PLACES:
                break
            fit = find(fine_map, start)
            misses = 0 if fit else misses + 1
            if fit:
                self._add(row, seeker, fit, alone=True)

    def _add(self, row: int, seeker: Seeker, placement: Placement, alone: bool) -> None:
        new = Fit(seeker, placement, seeker.box(placement, self.fine_maps[row]), alone)
        if not alone:
            self._placed[row] = new
        elif first := self._placed.get(row):
            ceiling = _SECOND * first.placement.score
            if placement.score > ceiling > seeker.level and _is_new(new, [first]) and seeker.has_twin:
                new = new._replace(placement=placement._replace(score=ceiling))
        kept: list[Fit] = []
        for fit in sorted([*self.fits[row], new], key=lambda each: -each.placement.score):
            if not kept or (fit.placement.score > fit.seeker.level and _is_new(fit, kept)):
                kept.append(fit)
        self.fits[row] = kept

    def _fetched(self, rows: list[int]) -> list[int]:
        """These rows, now with their fine maps. An example's own picture has its mark as a fit."""
        missing: NDArray[np.intp] = np.array([row for row in rows if row not in self.fine_maps], np.intp)
        for row, blob in zip(missing.tolist(), self._pool.blobs("fine_map", missing), strict=True):
            self.fine_maps[row] = FineMap(blob)
            if own := self._own.get(blob):
                self._own_rows.add(row)
                self._add(row, own, own.marked.itself, alone=False)
        return rows

    def _leading(self, count: int) -> list[int]:
        return self._best({row: fits[0].placement.score for row, fits in self.fits.items()}, count)

    def _best(self, scores: Mapping[int, float], count: int) -> list[int]:
        """The best of these rows, as many as the pool sees fit."""
        if not scores:
            return []
        return self._pool.shortlist(np.array(list(scores.values())), count, np.array(list(scores))).tolist()


def _is_new(fit: Fit, kept: Sequence[Fit]) -> bool:
    return bool(overlap(fit.box, [each.box for each in kept]).max() <= _SAME)
