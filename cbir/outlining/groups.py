"""Structures that are learned and outlined together: those that keep a shape, and those that lie scattered."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from cbir.outlining.atlas import Atlas, Vote
from cbir.outlining.borders import Borders, Patch
from cbir.outlining.examples import Example, scale_of
from cbir.outlining.frames import COARSE, FINE, MIDDLE, Frame
from cbir.outlining.grafting import grafted
from cbir.outlining.grids import Field, Pyramid, blur, depth, dice, logistic
from cbir.outlining.judging import Gate, Signs
from cbir.outlining.kinds import Kind
from cbir.outlining.placing import Placement, Placer
from cbir.outlining.shaping import Habits
from cbir.outlining.spotting import Spotter

_MOST_MEMBERS = {True: 32, False: 12}
_MOST_LEFT_OUT = {True: 12, False: 5}
_VOTE = 0.4  # The weight of the vote's log-odds beside the network's.
_GENEROUS = 0.5  # Doubt is spread more thinly outside a structure than inside, so even odds would leave it small.
_PASSES = {True: 2, False: 3}
_MOST_PASSES, _SETTLED = 4, 0.94  # More passes follow, until the last two agree to this Dice.
_DOUBT, _PLACED = 1.0, 0.4  # Beside a placement's merit, the weights of what the border network makes of it.
_UNTRIED = 0.8  # The Dice to expect of a lone example.
_SPOTTED = 0.3  # What the spotter must make of a structure that may be absent.
_UNSPOTTED = 0.5  # What may lie anywhere has look-alikes with good borders, so the spotter's doubt costs this more.
_ANY_SHARE = 0.16  # Scans of what may lie anywhere have little layout in common, so the gate takes it to be this large.
_SHAPELESS = 0.45  # If the examples outline each other no better than this, they have no shape in common.


class Found(NamedTuple):
    name: str
    chances: Field
    confidence: float


def learn_group(examples: Sequence[Example], frame: Frame, without: Sequence[Example]) -> "Shaped | Scattered":
    """`without` are scans in which some of the frame's structures are declared absent, and none is outlined."""
    atlas = Atlas(examples[: _MOST_MEMBERS[frame.flat]], frame)
    count = min(len(examples), _MOST_LEFT_OUT[frame.flat]) if len(examples) > 1 else 0
    votes = [atlas.vote(examples[n].grey, frame.poses[n], n) for n in range(count)]
    scores = [
        dice(share > 0.5, mask > 0.5)
        for vote, member in zip(votes, atlas.members, strict=False)
        for share, mask in zip(vote.shares[member.speaks], member.masks()[member.speaks], strict=True)
        if share.any()
    ]
    habits, usual = Habits(atlas.members), float(np.mean(scores or [_UNTRIED]))
    if usual < _SHAPELESS and habits.parts.min() > 1:
        return Scattered(examples, frame.names, without)
    return Shaped(examples, atlas, votes, habits, without, usual)


class Shaped:
    """Placed, bent, voted on and then corrected at the border."""

    def __init__(
        self,
        examples: Sequence[Example],
        atlas: Atlas,
        votes: list[Vote],
        habits: Habits,
        without: Sequence[Example],
        usual: float,
    ) -> None:
        frame, weight = atlas.frame, atlas.frame.weights[MIDDLE][0] ** 2
        self.names, self.flat, self._habits = frame.names, frame.flat, habits
        merit = float(np.mean([float(np.average(vote.agreement, weights=weight)) for vote in votes] or [1.0]))
        own = examples[0].layout.grid
        share = max(frame.side / np.sqrt((own.step * own.shape)[1:].prod()), _ANY_SHARE * frame.loose)
        self._learn_places(examples, atlas, without)
        decoys = [self._placer.slide(example.grey) for example in examples[: _MOST_LEFT_OUT[self.flat]]]
        luck = fmean(self._placer.luck(e.grey, pose) for e, pose in zip(examples[:3], frame.poses, strict=False))
        self._gate = Gate([example.kind for example in examples], merit, share, luck, self.flat)
        self._borders = Borders(frame, examples, votes, decoys)
        self._adopted: dict[bytes, int] = {}
        self._usual = usual
        self._heed([*without, *examples])

    def _learn_places(self, examples: Sequence[Example], atlas: Atlas, without: Sequence[Example]) -> None:
        frame = atlas.frame
        self._atlas, self._placer = atlas, Placer(atlas, examples[: len(atlas.members)])
        step, effort = frame.grids[COARSE].step, 1 + round(2 * frame.loose)
        more = [*without, *(grafted(examples, self.names, step[1] / 2) if effort > 1 else ())]
        scales = [*map(scale_of, frame.poses), *[1.0] * len(more)]
        self._spotter = Spotter([*examples, *more], self.names, step, scales, effort)
        atlas.straight = []  # Only leaving out needs them, and every job carries the atlas.

    def adopt(self, drawn: Sequence[Example], found: Sequence[Example], without: Sequence[Example]) -> None:
        """Place and vote with `found` outlines too. Borders follow the drawn ones alone, so that sizes do not drift."""
        examples = [*drawn, *found]
        self._learn_places(examples, Atlas(examples, Frame.around(examples, self.names, len(drawn))), without)
        self._adopted = {example.kind.patterns.tobytes(): n for n, example in enumerate(found, len(drawn))}
        self._gate.kinds += [example.kind for example in found]
        self._heed([*without, *drawn])

    def _heed(self, examples: Sequence[Example]) -> None:
        """Where a structure may be absent, ask for a confidence between that of false outlines and the usual Dice."""
        lacking, usual = [example for example in examples if example.absent & set(self.names)], self._usual
        self._floors: dict[str, float] = {}
        false: dict[str, float] = {}
        for example in lacking[: _MOST_LEFT_OUT[self.flat] // 2]:
            for name, _, confidence in self.outline(example.grey, example.kind):
                if name in example.absent:
                    false[name] = max(false.get(name, 0), confidence)
        for name in {name for example in lacking for name in example.absent}:
            self._floors[name] = min((false.get(name, 0) + usual) / 2, usual - 0.1)

    def _worth(self, grey: Pyramid, placement: Placement) -> float:
        frame, pose = self._atlas.frame, placement.pose
        patch, fine = Patch(frame, grey, pose), frame.grids[FINE].moved(pose)
        rough = Field(frame.bent(self._atlas.mean.masks(), FINE, placement.bend), fine).on(patch.grid)
        doubt, placed = self._borders.belief(patch, rough)
        return placement.merit - _DOUBT * doubt + _PLACED * placed

    def considers(self, grey: Pyramid, kind: Kind) -> bool:
        """Whether a scan is worth searching."""
        return self._placer.can_search(grey) and self._gate.chance(kind) > 0

    def outline(self, grey: Pyramid, kind: Kind) -> list[Found]:
        if not self.considers(grey, kind):
            return []
        frame, spots = self._atlas.frame, self._spotter.spot(grey)
        rivals = self._placer.place(grey, spots)
        if not self._gate.chance(kind, best := max(rivals[0].merit, frame.loose)):
            return []
        pose, merit, _ = max(rivals, key=lambda rival: self._worth(grey, rival)) if len(rivals) > 1 else rivals[0]
        vote = self._atlas.vote(grey, pose, without=self._adopted.get(kind.patterns.tobytes()))
        agreement = float(np.average(vote.agreement, weights=frame.weights[MIDDLE][0]))
        if not (akin := self._gate.chance(kind, best, max(agreement, frame.loose))):
            return []
        patch = Patch(frame, grey, pose)
        shares = Field(vote.shares, frame.grids[FINE].moved(pose)).on(patch.grid)
        prior = _VOTE * np.log((shares + 0.03) / (1.03 - shares)) + _GENEROUS
        chances, middle = shares, frame.grids[MIDDLE].moved(pose)
        for done in range(1, _MOST_PASSES + 1):
            last, odds = chances, self._borders.odds(patch, chances)
            chances = logistic(self._habits.impose(odds + prior))
            if done >= _PASSES[self.flat] and dice(last > 0.5, chances > 0.5) > _SETTLED:
                break
        chances = self._habits.shared_out(chances)
        masks, spotted, found = Field(chances, patch.grid).on(middle), spots.on(middle), []
        for n, name in enumerate(self.names):
            if (mask := chances[n] > 0.5).any():
                near = blur(masks[n], 2 * middle.step[1] / middle.step)
                signs = Signs(
                    sharp=dice(logistic(odds[n]) * (odds[n] > -4), mask),
                    steady=dice(last[n] > 0.5, mask),
                    alike=float(np.average(vote.agreement, weights=near * (1 - near) + 1e-9)),
                    spotted=float(np.average(spotted[n], weights=masks[n] + 1e-9)),
                    merit=merit,
                )
                confidence = signs.confidence() * akin * (1 - _UNSPOTTED * frame.loose * (1 - signs.spotted))
                if name not in self._floors or (confidence > self._floors[name] and signs.spotted > _SPOTTED):
                    found.append(Found(name, Field(chances[n : n + 1], patch.grid), confidence))
        return found


class Scattered:
    """Many parts with no common layout, such as vessels or spots: each point is judged by its surroundings alone."""

    def __init__(self, examples: Sequence[Example], names: Sequence[str], without: Sequence[Example]) -> None:
        self.names, self.flat = list(names), examples[0].layout.flat
        self._gate = Gate([example.kind for example in examples], 1, _ANY_SHARE, 0, self.flat)
        native = np.median([example.layout.grid.step for example in examples], 0)
        depths = []
        for example in examples[:5]:
            for mask in example.masks.values():
                inside = mask.on(mask.grid)[0] > 0.5
                depths.append(depth(inside, mask.grid.step, 20 * native[1])[inside].mean())
        cell = max(native[1], float(np.median(depths)) / 2)
        scans = [*examples, *without]
        self._spotter = Spotter(scans, names, np.maximum(native, cell), [1.0] * len(scans), 3, final=True)

    def outline(self, grey: Pyramid, kind: Kind) -> list[Found]:
        if not self._gate.chance(kind):
            return []
        spots = self._spotter.spot(grey)
        chances = blur(spots.values, 0.7 * spots.grid.step[1] / spots.grid.step)
        return [
            Found(name, Field(own[None], spots.grid), dice(own, own > 0.5))
            for name, own in zip(self.names, chances, strict=True)
        ]
