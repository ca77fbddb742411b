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
from cbir.methods.mark.geometry import Floats, Placement, span
from cbir.methods.mark.seeking import Seeker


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
PROPOSED, PROPOSED_FINISHED = 90, 16
"""The images that are fitted in each round of proposals, and those that are fitted closely."""
ANATOMY, DOUBTFUL = 0.44, 0.3
"""The conviction of the best results among like images: above the first the regions are not asked, and above the
second their answer counts only if it shows the mark in other surroundings."""
_WITNESSES = 9  # The results whose median conviction counts.
_FOREIGN = 2  # With so many of the best results in other surroundings, surroundings do not matter.
_BEYOND_DOUBT = 0.3  # The share of the way from chance to 1 that such a result must have come.
_PLACES = 2  # Tried in each proposed image.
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
        self._placed: dict[int, Fit] = {}
        """The fit of each row with surroundings."""

    def gather(self) -> None:
        self._among_kin()
        if any(seeker.marked.is_piece for seeker in self._seekers):
            return
        witnesses = [(row, self.fits[row][0]) for row in self._leading(_WITNESSES)[:_WITNESSES]]
        convictions = [fit.seeker.conviction(self.fine_maps[row], fit.placement) for row, fit in witnesses]
        # An example's own picture proves nothing, and nor does a place that has no witness.
        convictions = [each for each, (_, fit) in zip(convictions, witnesses, strict=True) if fit.placement.score < 1]
        conviction = np.median(convictions + [0] * (_WITNESSES - len(convictions)))
        if conviction < ANATOMY:
            self._proposed(insist=bool(conviction < DOUBTFUL))
            if sum(map(self._is_foreign, self._leading(_WITNESSES)[:_WITNESSES])) >= _FOREIGN:
                self._forget_surroundings()
        for row in self._leading(_LISTED):
            self._instances(row)

    def _among_kin(self) -> None:
        seekers, signatures = self._seekers, self._pool.column("signature")
        effort = FOR_PIECE if any(seeker.marked.is_piece for seeker in seekers) else USUAL
        kinship = np.max([signatures @ seeker.features.column("signature") for seeker in seekers], axis=0)
        own, promise, leaders = {seeker.features.column("coarse_map").tobytes() for seeker in seekers}, {}, {}
        for row in self._pool.shortlist(kinship, max(effort.scanned // len(seekers), 2 * effort.aligned)).tolist():
            starts = [seeker.finder.scan(self.coarse_maps[row]) for seeker in seekers]
            mean = sum(each[0].score for each in starts) / len(starts)
            promise[row] = _OWN if self.coarse_maps[row].tobytes() in own else mean
            leaders[row] = max(zip(seekers, starts, strict=True), key=lambda pair: pair[1][0].score)
        rows = self._fetched(self._best(promise, effort.aligned))
        rough = {row: leaders[row][0].finder.roughly(self.fine_maps[row], leaders[row][1]) for row in rows}
        for row in self._best({row: score for row, (score, _) in rough.items()}, effort.finished):
            seeker = leaders[row][0]
            self._add(row, seeker, seeker.finder.closely(self.fine_maps[row], rough[row][1]), alone=False)

    def _proposed(self, insist: bool) -> None:
        """Two rounds. Regions differ with what lies around a thing, so those of the first results are asked for too."""
        asking = self._seekers[: proposing.MOST_EXAMPLES]
        for seeker in asking:
            marked, share = seeker.marked, 1 / len(asking)
            windows = proposing.within(marked, codes.windows(seeker.features.regions), share)
            votes, tried = proposing.Votes(marked, self._pool), set[int]()
            votes.ask(windows, turned=share)
            before = dict(self.fits)
            self._judge(seeker, votes, tried, share)
            if not insist and not any(map(self._is_foreign, self._leading(_WITNESSES)[:_WITNESSES])):
                self.fits = defaultdict(list, before)
                continue
            scores = {row: self.fits[row][0].placement.score for row in tried & self.fits.keys()}
            seen = [self._carried(row, seeker) for row in sorted(scores, key=lambda row: -scores[row])[:_SEEDS]]
            votes.ask(proposing.within(marked, np.vstack([windows[:0], *seen]), share, known=windows))
            self._judge(seeker, votes, tried, share)

    def _is_foreign(self, row: int) -> bool:
        """Whether a row holds the mark beyond doubt, in other surroundings."""
        seeker, placement, _, alone = self.fits[row][0]
        if not alone or placement.score < seeker.level + _BEYOND_DOUBT * (1 - seeker.level):
            return False
        return seeker.finder.roughly(self.fine_maps[row], [placement])[0] < seeker.level

    def _forget_surroundings(self) -> None:
        """The mark is a thing that can lie anywhere, so what was found by its surroundings is judged alone."""
        self._placed.clear()
        judged = set(self._leading(PROPOSED_FINISHED))
        for row, fits in self.fits.items():
            seeker, placement, _, alone = fits[0]
            if not alone and placement.score < 1:
                self.fits[row] = fits[1:]
                if row in judged:
                    self._add(row, seeker, seeker.fit_alone(self.fine_maps[row], placement), alone=True)
                else:
                    self._add(row, seeker, placement._replace(score=placement.score * seeker.level), alone=False)

    def _judge(self, seeker: Seeker, votes: proposing.Votes, tried: set[int], share: float) -> None:
        proposals, alone = votes.tally(), seeker.alone
        support = proposals.by_row(len(self.coarse_maps))
        support[list(tried)] = 0
        rows = self._pool.shortlist(support, max(round(share * PROPOSED), PROPOSED_FINISHED))
        rough = {
            row: [alone.roughly(self.fine_maps[row], start) for start in alone.distinct(proposals.starts(row), _PLACES)]
            for row in self._fetched(rows[support[rows] > 0].tolist())
        }
        tried |= rough.keys()
        for row in self._best(
            {row: max(each.score for each in fits) for row, fits in rough.items()}, PROPOSED_FINISHED
        ):
            least = _RIVAL * max(each.score for each in rough[row])
            for each in rough[row]:
                if each.score >= least:
                    self._add(row, seeker, seeker.fit_alone(self.fine_maps[row], each), alone=True)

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
        seeker, placement, _, _ = self.fits[row][0]
        if placement.score <= seeker.level:
            return
        fine_map, starts, misses = self.fine_maps[row], seeker.alone.scan(self.coarse_maps[row], _INSTANCES), 0
        for start in starts:
            reach = span(seeker.marked.sides) * np.hypot(*start.linear[0]) / 2
            if any(np.hypot(*(start.centre - fit.placement.centre)) < reach for fit in self.fits[row]):
                continue
            if start.score < _RIVAL * starts[0].score or misses == _PLACES:
                break
            fit = seeker.fit_alone(fine_map, seeker.alone.roughly(fine_map, start))
            misses = 0 if fit.score > seeker.level else misses + 1
            if not misses:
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
