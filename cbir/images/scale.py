"""One grey scale for all slices of a series."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from cbir.images import hounsfield, label_maps, samples
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.planes import normal_of
from cbir.images.resample import area_sums, fit, stretch, stretch_limits
from cbir.settings import Settings

BLANK = "a blank picture, with one value everywhere"
LABEL_MAP = "a mask or label map, not an image; give it to annotate as outlines"
SAMPLED = 32
"""The most slices that are looked at. It is even, so that the same ones are taken from either end."""
_SURE = 3
"""So many slices that look like CT settle it."""
_SIDE = 256
_MOST_HELD = 64 << 20
_EMPTY, _BRIGHTEST = 1 / 20, 4
"""A slice with this share of the widest range is empty. White is at most this many times the others' usual range."""


@dataclass(frozen=True)
class Scale:
    """How the values of a series become grey."""

    low: float = 0.0
    """The value, in the file's units, that is black, unless the file is a negative."""
    high: float = 0.0
    hounsfield: bool = False
    """Whether it is CT, which is shown by its own curve instead."""
    skip: str | None = None
    """Why its frames are no images, if they are none."""

    def to_json(self) -> str:
        """The scale as text, without the fields that have their default."""
        return json.dumps({key: value for key, value in asdict(self).items() if value}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


def shown(values: np.ndarray, scale: Scale, settings: Settings | None = None) -> np.ndarray:
    """The 8-bit grey of values of any shape, in the file's units."""
    if scale.hounsfield:
        levels = hounsfield.shown(hounsfield.units(values, (1, 0)), settings.ct_window if settings else None)
        return (levels >> 8).astype(np.uint8)
    return stretch(values.astype(np.float64, order="C"), scale.low, scale.high)


def sample(places: Sequence[Place | None]) -> list[int]:
    """Which frames to look at: evenly spread in space, whatever their order and format. They are given in order."""
    first = places[0]
    normal = normal_of(first.across, first.down) if first else None
    heights = [round(float(normal @ place.origin), 3) if place and normal is not None else 0 for place in places]
    order = sorted(range(len(places)), key=heights.__getitem__)
    return sorted({order[round(n * (len(places) - 1) / (SAMPLED - 1))] for n in range(SAMPLED)})


def measure(frames: Iterable[Frame], count: int, named_as_mask: bool = False) -> Scale | None:
    """The scale of `count` frames, or None if they are all blank. It stops early where it can."""
    limits, like_ct, may_be_labels = [], 0, True
    patches: list[np.ndarray] = []
    for frame in frames:
        stored = samples.tidy(frame.stored)
        if frame.labels:
            return Scale(skip=LABEL_MAP)
        if stored.min() == stored.max():
            continue
        like_ct += frame.hounsfield is None and hounsfield.looks_like_ct(stored, frame.rescale)
        if frame.hounsfield or like_ct >= min(_SURE, math.ceil(count / 4)):
            return Scale(hounsfield=True)
        may_be_labels &= frame.labels is None and frame.rescale == (1, 0) and stored.dtype.kind in "ui"
        patches += [stored] if may_be_labels and len(patches) * stored.nbytes < _MOST_HELD else []
        light = samples.summable(samples.luminance(stored))
        ends = stretch_limits(area_sums(light, fit(light.shape, (1, 1), _SIDE)) / light.size)
        low, high = sorted(end * frame.rescale[0] + frame.rescale[1] for end in ends)
        limits.append(
            (_above_fill(light * np.float32(frame.rescale[0]) + frame.rescale[1], low, high) if low < 0 else low, high)
        )
    if not limits:
        return None
    lows, highs = np.array(limits).T
    low, ranges = lows.min(), highs - lows.min()
    # One hot organ, such as the bladder in PET, must not leave the whole body black.
    high = low + min(ranges.max(), _BRIGHTEST * np.median(ranges[ranges >= _EMPTY * ranges.max()]))
    labels = may_be_labels and label_maps.is_label_map(patches, named_as_mask, volume=True)
    return Scale(float(low), float(high), skip=LABEL_MAP if labels else None)


def _above_fill(values: np.ndarray, low: float, high: float) -> float:
    """Computed maps fill their background with a negative value far below the rest, which must take no contrast."""
    least = float(values.min(where=values > low + (high - low) / 10, initial=high))
    return least - (high - least) / 10 if 0 < 2 * (high - least) < least - low else low
