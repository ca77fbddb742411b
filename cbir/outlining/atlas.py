"""The examples of a group of structures in their common frame, their mean, and their vote on a new scan."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.outlining.bending import describe, likeness
from cbir.outlining.examples import Example
from cbir.outlining.frames import COARSE, FINE, LEVELS, MIDDLE, Frame
from cbir.outlining.grids import Field, Pyramid, blur, depth
from cbir.outlining.kernels import Floats, Map

_BY_OUTLINES = ((COARSE, 5, 1.0), (MIDDLE, 3, 1.0), (FINE, 2, 1.0))
_OF_MEAN = ((MIDDLE, 10, 0.15), (FINE, 3, 0.15))
_OF_MEMBER = ((COARSE, 8, 0.15), (MIDDLE, 5, 0.15), (FINE, 3, 0.2))
_VOTERS = 6
_MEAN_SHARE = 0.3
_LOCAL, _SHARP = 5.0, 0.25  # The cells over which a misfit is judged, and the misfit that divides a vote by e.
_SHAPE_CHANNELS = 6
_BYTE = np.float32(80)


class Member(NamedTuple):
    """An example in the frame, in bytes."""

    packed_looks: list[NDArray[np.int8]]
    packed_masks: NDArray[np.uint8]
    speaks: NDArray[np.bool_]
    """Which structures it outlines."""

    @classmethod
    def of(cls, looks: Sequence[Map], masks: Map, speaks: NDArray[np.bool_]) -> "Member":
        return cls([np.rint(_BYTE * look).astype(np.int8) for look in looks], _packed(masks), speaks)

    def look(self, level: int) -> Map:
        return self.packed_looks[level] / _BYTE

    def looks(self) -> list[Map]:
        return [self.look(level) for level in LEVELS]

    def masks(self) -> Map:
        return self.packed_masks / np.float32(255)


def _packed(masks: Map) -> NDArray[np.uint8]:
    return (255 * masks + 0.5).astype(np.uint8)


class Vote(NamedTuple):
    shares: Map
    """For each structure, on the frame's finest grid."""
    each: list[Member]
    """The outlines of those who voted."""
    agreement: Map
    """On the middle grid, how well the scan's look agrees with theirs, from -1 to 1."""


class Atlas:
    """`mean` is the mean of the examples once their outlines are bent to one shape, so it is sharp where they agree."""

    def __init__(self, examples: Sequence[Example], frame: Frame) -> None:
        self.frame, self.members, names = frame, [], frame.names
        for example, pose in zip(examples, frame.poses, strict=False):
            masks, speaks = example.masks_on(frame.grids[FINE].moved(pose), names), np.isin(names, list(example.masks))
            self.members.append(Member.of(frame.looks(example.grey, pose), masks, speaks))
        self.straight = self.members if len(examples) == 1 else self._straighten(examples)
        self.mean = mean_of(self.straight)

    def _straighten(self, examples: Sequence[Example]) -> list[Member]:
        """Bend every example to the mean shape, by its outlines and its look."""
        frame, grid, straight = self.frame, self.frame.grids[MIDDLE], self.members
        reach, speaks = 5 * grid.step[1], np.array([member.speaks for member in self.members], np.float32)

        def shape(member: Member) -> Map:
            masks = Field(member.masks(), frame.grids[FINE]).on(grid)
            return np.tanh(np.stack([depth(mask > 0.5, grid.step, reach) for mask in masks]) / np.float32(reach / 2))

        def cues(member: Member, shapes: Map, spoken: NDArray[np.bool_]) -> list[Map]:
            shapes = shapes[spoken]
            few = np.stack([shapes[n::_SHAPE_CHANNELS].max(0) for n in range(min(len(shapes), _SHAPE_CHANNELS))])
            pyramid = Pyramid(Field(2 * few, grid))
            return [np.concatenate([member.look(n) / 2, pyramid.on(frame.grids[n])]) for n in LEVELS]

        own = shapes = [shape(member) for member in self.members]
        for _ in range(2 if frame.flat else 1):
            mean, goal = mean_of(straight), np.einsum("mn,mn...->n...", speaks / speaks.sum(0), shapes)
            bends = [
                frame.bend(cues(mean, goal, member.speaks), cues(member, its, member.speaks), _BY_OUTLINES)
                for member, its in zip(self.members, own, strict=True)
            ]
            drift = np.mean([bend.values for bend in bends], 0)
            bends = [Field(bend.values - drift, bend.grid) for bend in bends]
            shapes = [frame.bent(its, MIDDLE, bend) for its, bend in zip(own, bends, strict=True)]
            straight = []
            for example, pose, member, bend in zip(examples, frame.poses, self.members, bends, strict=False):
                greys = [frame.bent(example.grey.on(frame.grids[n].moved(pose)), n, bend) for n in LEVELS]
                looks = list(map(describe, greys, frame.grids))
                straight.append(Member.of(looks, frame.bent(member.masks(), FINE, bend), member.speaks))
        return straight

    def vote(self, grey: Pyramid, pose: Floats, without: int | None = None) -> Vote:
        """Bend the mean and the likest examples onto a scan, and weigh each by how well it fits at each place."""
        frame = self.frame
        looks, middle = frame.looks(grey, pose), frame.grids[MIDDLE]
        members = [member for n, member in enumerate(self.members) if n != without]
        mean = self.mean
        if without is not None and self.straight:
            mean = mean_of(self.straight[:without] + self.straight[without + 1 :])
        members.sort(key=lambda member: -likeness(looks[COARSE], member.look(COARSE), frame.weights[COARSE]))
        voters, heard = [mean], np.zeros(len(frame.names), int)
        for member in members:
            if len(voters) <= _VOTERS or (member.speaks & (heard < 2)).any():
                voters.append(member)
                heard += member.speaks
        each, sums = [], []
        for n, voter in enumerate(voters):
            own = voter.looks()
            bend = frame.bend(looks, own, _OF_MEMBER if n else _OF_MEAN)
            moved = frame.bent(own[MIDDLE], MIDDLE, bend)
            products = np.stack([(moved * looks[MIDDLE]).sum(0), (moved**2 + looks[MIDDLE] ** 2).sum(0)])
            sums.append(blur(products, _LOCAL * middle.step[1] / middle.step))
            each.append(Member([], _packed(frame.bent(voter.masks(), FINE, bend)), voter.speaks))
        common, power = np.swapaxes(sums, 0, 1)
        misfits = (power - 2 * common)[1:]
        weights = np.exp((misfits.min(0) - misfits) / _SHARP) + 1e-4
        weights = np.concatenate([weights.sum(0, keepdims=True) * _MEAN_SHARE / (1 - _MEAN_SHARE), weights])
        agreement = (weights * 2 * common / (power + 0.1)).sum(0) / weights.sum(0)
        weights = Field(weights, middle).on(frame.grids[FINE])
        shares = sum(weight * voter.packed_masks for weight, voter in zip(weights, each, strict=True))
        total = np.tensordot(np.array([voter.speaks for voter in voters], np.float32).T, weights, 1)
        return Vote(shares / (255 * total + 1e-9), each, agreement)


def mean_of(members: Sequence[Member]) -> Member:
    speakers = np.array([member.speaks for member in members], np.float32).sum(0)
    looks = [np.mean([member.look(level) for member in members], 0) for level in LEVELS]
    masks = sum(member.masks() for member in members) / np.maximum(speakers, 1)[:, None, None, None]
    return Member.of(looks, masks, speakers > 0)
