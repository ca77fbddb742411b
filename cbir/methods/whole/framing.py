"""Where in a picture its subject is, so that margins and zoom do not decide what it resembles."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hrag.compiled import kernel

Frame = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the working picture."""

_SMALLEST = 16  # pixels that trimming always leaves
_SURVEY = 64  # the side at which detail is located
_NOISE, _FULL_DETAIL = 1, 12  # grey levels


def resample(grey: NDArray[np.uint8 | np.float32], frame: Frame, width: int, height: int) -> NDArray[np.float32]:
    """The frame at another size. Nothing outside it leaks in."""
    left, top, right, bottom = frame
    x, y = int(left), int(top)
    piece = Image.fromarray(grey[y : int(np.ceil(bottom)), x : int(np.ceil(right))])
    box = left - x, top - y, right - x, bottom - y
    return np.asarray(piece.resize((width, height), Image.Resampling.BILINEAR, box), np.float32)


def trimmed(grey: NDArray[np.uint8], tolerance: int = 24, ends: int = 1) -> Frame:
    """What is left without flat borders, of any colours, also one inside another. All of it, if nothing else is left.

    A line is flat if it spans at most `tolerance` grey levels. Its `ends` do not count: they may be of the next border.
    """
    left, top, right, bottom = _trim(np.array(grey, order="C"), tolerance, ends)
    inner = grey[top + 1 : bottom - 1, left + 1 : right - 1]
    return (left, top, right, bottom) if inner.size and np.ptp(inner) > tolerance else (0, 0, grey.shape[1], len(grey))


def subject(grey: NDArray[np.uint8], reach: float = 1.75) -> Frame:
    """The frame around the bulk of the detail. It moves smoothly with the picture, and a label hardly shifts it.

    It reaches so many standard deviations from the detail's centre. The default just spans an even spread.
    """
    left, top, right, bottom = inside = trimmed(grey)
    small = resample(grey, inside, _SURVEY, _SURVEY)
    # The mixed derivative is blind to the upright and level edges of collimators and panels.
    detail = np.abs(small[2:, 2:] + small[:-2, :-2] - small[2:, :-2] - small[:-2, 2:])
    detail = np.clip(detail - _NOISE, 1e-4, _FULL_DETAIL)
    (left, right), (top, bottom) = _bulk(detail.sum(0), left, right, reach), _bulk(detail.sum(1), top, bottom, reach)
    return left, top, right, bottom


def _bulk(profile: NDArray[np.float32], start: float, stop: float, reach: float) -> tuple[float, float]:
    places = start + (np.arange(len(profile)) + 1.5) * (stop - start) / _SURVEY
    shares = profile / profile.sum()
    centre = float(shares @ places)
    half = max(reach * float(shares @ (places - centre) ** 2) ** 0.5, _SMALLEST / 2)
    return max(centre - half, start), min(centre + half, stop)


@kernel
def _is_flat(grey: NDArray[np.uint8], left: int, top: int, right: int, bottom: int, tolerance: int) -> bool:
    low, high = 255, 0
    for y in range(top, bottom):
        for x in range(left, right):
            low, high = min(low, grey[y, x]), max(high, grey[y, x])
    return high - low <= tolerance


@kernel
def _trim(grey: NDArray[np.uint8], tolerance: int, ends: int) -> tuple[int, int, int, int]:
    """Peel flat lines off all four sides at once."""
    bottom, right = grey.shape
    left, top = bottom * 0, right * 0  # not literals, for each of which Numba would compile `_is_flat` again
    while True:
        wide, tall = right - left > _SMALLEST + 1, bottom - top > _SMALLEST + 1
        at_left = wide and _is_flat(grey, left, top + ends, left + 1, bottom - ends, tolerance)
        at_right = wide and _is_flat(grey, right - 1, top + ends, right, bottom - ends, tolerance)
        at_top = tall and _is_flat(grey, left + ends, top, right - ends, top + 1, tolerance)
        at_bottom = tall and _is_flat(grey, left + ends, bottom - 1, right - ends, bottom, tolerance)
        if not (at_left or at_right or at_top or at_bottom):
            return left, top, right, bottom
        left, top, right, bottom = left + at_left, top + at_top, right - at_right, bottom - at_bottom
