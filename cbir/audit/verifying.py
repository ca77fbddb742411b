"""Whether two previews show one acquisition: once they are aligned, no part of them may differ."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.audit import alignment
from cbir.audit.alignment import COVERED, UNEXPLAINED, WORST

Frame = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions."""
WHOLE: Frame = (0, 0, 1, 1)

_SIDE = 128
_MARGIN = 2.0
"""Pixels at the edges, where resampling and compression mix in what lies beyond."""
_LEAST_OVERLAP, _LEAST_OF_OTHER = 0.55, 0.4
"""The share of one picture that the other must cover, and the share of the other."""
_MOST_UNEXPLAINED, _MOST_WORST = 0.04, 3.0
_STRETCH, _STRETCHED = (1.025, 1.15), 2.5
"""A slight stretch is how a second exposure of one limb fits the first, so a difference then counts this many times."""
_WORTH_CARE = 4
"""A difference below this may come of rough decoding, and is measured again."""
_SMALL_SUBJECT = 0.35
"""A subject that fills less of its picture is compared once more, enlarged."""


class Preview:
    """A JPEG, and the frame of what is left without its flat borders."""

    def __init__(self, jpeg: bytes, subject: Frame) -> None:
        self.subject, self._jpeg = subject, jpeg
        self._opened: Image.Image | None = Image.open(io.BytesIO(jpeg))
        self.size = self._opened.size
        self._squares: dict[tuple[Frame, bool], NDArray[np.uint8]] = {}

    def side(self, frame: Frame) -> float:
        """How many of the preview's pixels a frame spans, as the side of a square."""
        return math.sqrt(math.prod(self.size) * _area(frame))

    def square(self, frame: Frame, carefully: bool) -> alignment.Floats:
        """Unless `carefully`, the decoder shrinks it most of the way, which is quick and a little rough."""
        if (frame, carefully) not in self._squares:
            picture, self._opened = self._opened or Image.open(io.BytesIO(self._jpeg)), None
            if not carefully:
                width, height = (math.ceil(each * 0.8 * _SIDE / self.side(frame)) for each in self.size)
                picture.draft("L", (width, height))
            box = tuple(np.multiply(frame, picture.size * 2).tolist())
            square = picture.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
            self._squares[frame, carefully] = np.asarray(square)
        return self._squares[frame, carefully].astype(np.float32)


def difference(first: Preview, second: Preview, warp: alignment.Warp, trimmed: bool) -> float:
    """Below 1 for copies. `warp` is roughly right between the pictures, or their subjects if `trimmed`."""
    frames = (first.subject, second.subject) if trimmed else (WHOLE, WHOLE)
    matrix = _from(frames[1]) @ np.vstack([warp, [0, 0, 1]]) @ _to(frames[0])
    found, matrix = _compare(first, second, *frames, matrix)
    if found >= 1 or trimmed or min(_area(first.subject), _area(second.subject)) >= _SMALL_SUBJECT:
        return found
    if _area(second.subject) < _area(first.subject):
        first, second, matrix = second, first, np.linalg.inv(matrix)
    left, top, right, bottom = first.subject
    x, y, _ = (matrix @ [[left, left, right, right], [top, bottom, top, bottom], [1] * 4]).clip(0, 1).tolist()
    there = min(x), min(y), max(x), max(y)
    return max(found, _compare(first, second, first.subject, there, matrix)[0]) if _area(there) > 0 else math.inf


def _compare(first: Preview, second: Preview, ours: Frame, theirs: Frame, matrix: NDArray) -> tuple[float, NDArray]:
    """The difference within two frames, and a better matrix from one picture's fractions to the other's."""
    warp = (_to(theirs) @ matrix @ _from(ours))[:2].copy()
    zoom = abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])
    a, b = first.square(ours, False), second.square(theirs, False)
    half_a, half_b = alignment.halved(a), alignment.halved(b)
    fit = alignment.refine(half_a, half_b, warp, _MARGIN / 2)
    covered = sorted([fit[COVERED], fit[COVERED] * zoom])
    if fit[UNEXPLAINED] > 5 * _MOST_UNEXPLAINED or covered[0] < _LEAST_OF_OTHER or covered[1] < _LEAST_OVERLAP:
        return math.inf, matrix
    small = min(first.side(ours), second.side(theirs)) < 0.6 * _SIDE
    fit = alignment.judge(half_a, half_b, warp, _MARGIN) if small else alignment.judge(a, b, warp, _MARGIN)
    if not small and 1 <= _excess(fit) < _WORTH_CARE:
        a, b = first.square(ours, True), second.square(theirs, True)
        alignment.refine(a, b, warp, _MARGIN)
        fit = alignment.judge(a, b, warp, 2 * _MARGIN)
    matrix = _from(theirs) @ np.vstack([warp, [0, 0, 1]]) @ _to(ours)
    longer, shorter = np.linalg.svd(matrix[:2, :2] * np.divide.outer(second.size, first.size), compute_uv=False)
    return _excess(fit) * (_STRETCHED if _STRETCH[0] < longer / shorter < _STRETCH[1] else 1), matrix


def _excess(fit: NDArray[np.float64]) -> float:
    return float(max(fit[UNEXPLAINED] / _MOST_UNEXPLAINED, fit[WORST] / _MOST_WORST))


def _area(frame: Frame) -> float:
    return (frame[2] - frame[0]) * (frame[3] - frame[1])


def _from(frame: Frame) -> NDArray[np.float64]:
    """From a frame's square to its picture's fractions."""
    left, top, right, bottom = frame
    return np.array([[right - left, 0, (left + right) / 2], [0, bottom - top, (top + bottom) / 2], [0, 0, 1]])


def _to(frame: Frame) -> NDArray[np.float64]:
    left, top, right, bottom = frame
    width, height = right - left, bottom - top
    return np.array([[1 / width, 0, -left / width - 0.5], [0, 1 / height, -top / height - 0.5], [0, 0, 1]])
