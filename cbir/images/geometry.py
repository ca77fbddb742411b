"""Where frames lie in the patient, and which of them make a volume."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cbir.images.planes import BACK, HEAD, LEFT, normal_of
from cbir.images.turn import Turn

Vector = tuple[float, ...]

_SAME_POSITION = 0.01
"""As a share of a pixel's width."""
_SAME_GRID = 2e-3
"""The greatest difference between two slices' pixel steps, as a share of a pixel's width."""
_EVEN = 0.05
"""The share of a step by which a slice may be off its place, since headers round positions."""
_ASIDE = 1.0
"""By how many pixels a slice may lie beside the line through the others."""
_STEEPEST = 1.2
"""The tangent of the greatest tilt of a gantry, or of a table against its slices."""


@dataclass(frozen=True)
class Place:
    """Where one frame lies, in DICOM's patient coordinates: mm to the left, the back and the head."""

    shape: tuple[int, ...]
    """Rows and columns."""
    origin: Vector
    """The centre of the first pixel."""
    down: Vector
    """The step to the next row."""
    across: Vector
    """The step to the next column."""
    measured: bool = True
    """Whether the lengths are really millimetres."""
    oriented: bool = True
    """Whether the directions are really the patient's."""
    kind: str = ""
    """Frames of different kinds, such as two echoes, share neither a volume nor a grey scale."""
    moment: tuple[float | None, ...] = ()
    """Whatever may tell frames at one position apart, the most telling first: the time point, the b-value ..."""
    number: float | None = None
    """The instance number of its file, or the number of its array within the file."""
    index: int = 0
    """Its place in that file or array."""
    count: int = 0
    """The number of slices in the array, if the file stores this volume as one."""
    through: Vector | None = None
    """The step to the next slice of that array."""
    turn: Turn = field(default=Turn.none(3))
    """From the frames, stacked, to that array."""
    slowest_first: bool = True
    """Whether that array's first axis is the slowest in the file, as in DICOM, or the fastest, as in nibabel."""

    def to_json(self) -> str:
        """Text that holds nothing personal, without the fields that have their default."""
        changed = {key: value for key, value in vars(self).items() if value != getattr(Place, key, ...)}
        return json.dumps(changed, separators=(",", ":"), default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
        fields["turn"] = Turn.parse(fields.get("turn", "+0+1+2"))
        return cls(**fields)


@dataclass(frozen=True, eq=False)
class Layout:
    """How frames make up one volume. `shape`, `affine` and `spacing` are those of the array that its masks have."""

    slices: tuple[int | None, ...]
    """For each slice in order, its place among the frames that were sorted, or None if it was not among them."""
    shape: tuple[int, ...]
    affine: np.ndarray
    """From an index to patient coordinates. Along `axis`, the index of slice `n` counts as `steps[n]`."""
    steps: np.ndarray
    """0, 1, 2 ... if the slices are evenly spaced, and 0, 1, 3 ... where one is missing."""
    turn: Turn = field(default=Turn.none(3))
    """From the frames, stacked as (slice, row, column), to the array."""
    slowest_first: bool = True
    measured: bool = True
    oriented: bool = True
    repeats: dict[int, int] = field(default_factory=dict)
    """For each frame that only repeats a slice, the frame that stands for it."""

    @property
    def axis(self) -> int:
        """The axis of the array along which the slices follow each other."""
        return self.turn.axes.index(0)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """In mm. Between slices it is the usual distance, taken at right angles to them."""
        sizes = np.linalg.norm(self.affine[:3, :3], axis=0)
        normal = normal_of(*np.delete(self.affine[:3, :3], self.axis, axis=1).T)
        sizes[self.axis] = abs(self.affine[:3, self.axis] @ normal)
        return tuple(sizes.round(6).tolist()) if self.measured else None

    @property
    def even(self) -> bool:
        """Whether the slices are evenly spaced, so that `affine` alone places them."""
        return bool(np.array_equal(self.steps, np.arange(len(self.steps))))

    @property
    def widths(self) -> np.ndarray:
        """How many steps each slice stands for: half the way to each of its neighbours."""
        return np.gradient(self.steps) if len(self.steps) > 1 else np.ones(1)

    @property
    def upright(self) -> Turn:
        """From the array to the axes that run most nearly to the head, the back and the left."""
        return Turn.nearest(self.affine[:3, :3].T, [HEAD, BACK, LEFT])


@dataclass(frozen=True)
class _Frame:
    name: int
    place: Place
    content: Hashable

    @property
    def order(self) -> tuple[float, ...]:
        return *(value or 0 for value in self.place.moment[-1:]), self.place.number or 0, self.place.index


_Positions = list[list[_Frame]]
"""For each position along the normal, in order, the frames that lie there."""


def find_volumes(places: Sequence[Place | None], contents: Sequence[Hashable] | None = None) -> list[Layout]:
    """Sort the frames of one series or file, in any order, into volumes, the first echo and time point first.

    `contents`, such as digests, tell a repeated file from another time point where the headers cannot.
    A series runs along its slices' normal, as ITK has it, and a volume in one file keeps that file's order.
    """
    frames = [_Frame(n, place, contents[n] if contents else None) for n, place in enumerate(places) if place]
    frames.sort(key=lambda frame: (frame.place.kind, frame.order, frame.place.origin, str(frame.content)))
    layouts = []
    for grid in _grids(frames):
        for line in _lines(grid):
            positions, repeats = _without_repeats(_positions(line))
            stacks = (stack for stack in _moments(positions) if len(stack) > 1 or stack[0].place.count > 1)
            layouts += [_layout(stack, repeats) for stack in stacks]
    return layouts


def _grids(frames: list[_Frame]) -> list[list[_Frame]]:
    """The frames of one kind, size, spacing and direction, and of one array if their files store arrays."""
    grids: dict[Hashable, list[tuple[np.ndarray, list[_Frame]]]] = defaultdict(list)
    for frame in frames:
        place = frame.place
        steps = np.array([place.down, place.across])
        array = place.number if place.count else None
        known = grids[place.kind, array, place.shape, place.measured, place.oriented]
        tolerance = _SAME_GRID * np.abs(steps).max()
        grid = next((grid for other, grid in known if np.abs(steps - other).max() <= tolerance), None)
        if grid is None:
            known.append((steps, [frame]))
        else:
            grid.append(frame)
    return [grid for known in grids.values() for _, grid in known]


def _coordinates(frames: list[_Frame]) -> np.ndarray:
    """Each frame's origin, in pixel widths along the normal, the columns and the rows."""
    first = frames[0].place
    axes = np.array([normal_of(first.across, first.down), first.down, first.across])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) * np.linalg.norm(first.across)
    return np.array([frame.place.origin for frame in frames]) @ axes.T


def _lines(frames: list[_Frame]) -> list[list[_Frame]]:
    """Part stacks that lie beside each other, such as the stations of a whole-body scan. A tilted stack stays one."""
    points = _coordinates(frames)
    span = points[points[:, 0].argmax()] - points[points[:, 0].argmin()]
    if np.hypot(*span[1:]) <= _STEEPEST * span[0] > 0:
        aside = points[:, 1:] - np.outer(points[:, 0], span[1:] / span[0])
        if np.ptp(aside, axis=0).max() <= 2 * _ASIDE:
            return [frames]
    lines = []
    left = np.ones(len(frames), bool)
    while left.any():
        near = left & (np.abs(points[:, 1:] - points[left.argmax(), 1:]).max(axis=1) <= _ASIDE)
        lines.append([frames[n] for n in np.flatnonzero(near)])
        left &= ~near
    # Slices that each moved a little, as a heart's do between breaths, are still one stack.
    return lines if 2 * len(lines) <= len(frames) or np.hypot(*span[1:]) > _STEEPEST * span[0] else [frames]


def _positions(frames: list[_Frame]) -> _Positions:
    heights = _coordinates(frames)[:, 0]
    order = np.argsort(heights, kind="stable")
    gaps = np.diff(heights[order])
    # Time points may differ a little in position, but by far less than a pixel or a step.
    tolerance = max(_SAME_POSITION, min(0.25, _EVEN * gaps.max(initial=0)))
    return [[frames[n] for n in sorted(part)] for part in np.split(order, np.flatnonzero(gaps > tolerance) + 1)]


def _without_repeats(positions: _Positions) -> tuple[_Positions, dict[int, int]]:
    """A copy has its original's header. One that was numbered anew shows only where it is the odd one out."""
    repeats: dict[int, int] = {}

    def distinct(frames: list[_Frame], by_header: bool) -> list[_Frame]:
        kept: dict[Hashable, _Frame] = {}
        for frame in frames:
            header = (frame.place.moment, frame.order) if by_header or frame.content is None else None
            if (first := kept.setdefault((header, frame.content), frame)) is not frame:
                repeats[frame.name] = first.name
        return list(kept.values())

    positions = [distinct(frames, True) for frames in positions]
    if len(set(map(len, positions))) > 1 and not positions[0][0].place.count:
        fewer = [{frame.content for frame in frames} for frames in positions]
        if len(set(map(len, fewer))) == 1:
            positions = [distinct(frames, False) for frames in positions]
    return positions, {name: repeats.get(first, first) for name, first in repeats.items()}


def _moments(positions: _Positions) -> Iterator[list[_Frame]]:
    """Part frames that share positions: by the first value that sorts them into like stacks, or else by their turn."""
    depth = max(map(len, positions))
    for parts in _partings(positions) if depth > 1 else ():
        largest = max(parts, key=len)
        # Acquisitions that follow each other along the body are one volume, even if their ends overlap.
        if 1 < len(parts) <= depth and all(2 * len(part.keys() & largest.keys()) > len(part) for part in parts):
            for part in parts:
                yield from _moments(list(part.values()))
            return
    for turn in range(depth):
        yield [frames[turn] for frames in positions if turn < len(frames)]


def _partings(positions: _Positions) -> Iterator[list[dict[int, list[_Frame]]]]:
    """For each value that might tell moments apart, the frames at each position that have each of its values."""
    for which in range(len(positions[0][0].place.moment)):
        parts: dict[float, dict[int, list[_Frame]]] = defaultdict(lambda: defaultdict(list))
        for position, frames in enumerate(positions):
            for frame in frames:
                parts[frame.place.moment[which] or 0][position].append(frame)
        yield [parts[value] for value in sorted(parts)]


def _layout(stack: list[_Frame], repeats: dict[int, int]) -> Layout:
    first, last = stack[0].place, stack[-1].place
    indexes = [frame.place.index for frame in stack]
    one_file = len({frame.place.number for frame in stack}) == 1 and len(set(indexes)) == len(stack)
    slices: list[int | None]
    if one_file and first.through and all(frame.place.count == first.count for frame in stack):
        by_index = {frame.place.index: frame.name for frame in stack}
        slices = [by_index.get(index) for index in range(first.count)]
        step, steps, turn = np.array(first.through), np.arange(first.count, dtype=float), first.turn
        origin = first.origin - first.index * step
    else:
        if one_file and indexes == sorted(indexes, reverse=True):
            stack, first, last = stack[::-1], last, first
        slices, origin, turn = [frame.name for frame in stack], np.array(first.origin), Turn.none(3)
        steps = _steps(_coordinates(stack)[:, 0])
        step = (last.origin - origin) / steps[-1]
    affine = np.eye(4)
    affine[:3] = np.array([step, first.down, first.across, origin]).T
    shape, names = (len(slices), *first.shape), set(slices)
    return Layout(
        slices=tuple(slices),
        shape=turn.order(shape),
        affine=affine @ turn.matrix(shape),
        steps=steps,
        turn=turn,
        slowest_first=first.slowest_first,
        measured=first.measured,
        oriented=first.oriented,
        repeats={name: kept for name, kept in repeats.items() if kept in names},
    )


def _steps(heights: np.ndarray) -> np.ndarray:
    """Heights in units of their usual distance: whole numbers, if they all nearly are."""
    distances = np.abs(heights - heights[0])
    gaps = np.diff(distances)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    whole = np.r_[0, np.maximum(1, (gaps / usual).round()).cumsum()]
    fits = np.abs(distances * whole[-1] / distances[-1] - whole).max() <= 2 * _EVEN
    return whole if fits else distances / usual
