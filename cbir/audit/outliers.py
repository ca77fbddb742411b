"""The pictures that do not belong with the others as they are, each with its reason. From plain arrays."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from cbir.methods import whole
from cbir.methods.whole.thumbnails import standardised
from cbir.search.neighbours import EXACT_UP_TO, Codes, Neighbours, Vectors

Found = tuple[int, str, str, float]
"""A place, the kind of fault, the reason and the score."""

_FEWEST = 8
"""Fewer pictures than this say nothing of what is usual."""
_NEIGHBOURS = 3, 40
_RESTORED = 300
"""So many of the most doubtful are described anew, turned back and inverted."""
_TRIED = 6000
"""So many of the least usual have their thumbnails tried that way."""
_GAIN, _GAIN_OF_THUMBNAIL = 0.13, 0.35
"""How much closer to the others a picture must come when it is restored."""
_ALONE, _APART, _DEVIATIONS = 0.3, 0.65, 4.5
"""Another kind has this share of the usual closeness; or the larger share, and lies so many deviations below it."""
_FLAT, _BUSY, _GRAIN = 8, 0.03, 0.12
"""A picture is blank if under this share of it differs from its median by that much, or if it is only grain."""
_FAINT, _FAINT_LEVELS = 0.12, 24
"""Or if its values span less than this share of what is usual, and fewer levels than this."""

_CHANGES: list[tuple[Callable[[NDArray], NDArray], str, str]] = [
    (lambda each: np.rot90(each, 1, (-2, -1)), "turned", "turned by 90 degrees, clockwise, compared with the others"),
    (lambda each: np.rot90(each, 2, (-2, -1)), "turned", "turned upside down, compared with the others"),
    (
        lambda each: np.rot90(each, 3, (-2, -1)),
        "turned",
        "turned by 90 degrees, anticlockwise, compared with the others",
    ),
    (lambda each: 255 - each, "inverted", "inverted: what is bright in the others is dark"),
]


def find(
    signatures: Vectors,
    thumbnails: NDArray[np.uint8],
    spans: NDArray[np.float32],
    families: Codes,
    greys: Callable[[list[int]], Sequence[NDArray[np.uint8]]],
    executor: Executor,
) -> list[Found]:
    """The worst first. Pictures are compared with those of other `families`; `greys` gives working pictures."""
    found = dict(_faint(spans)) | dict(_blank(thumbnails))
    usable = np.setdiff1d(np.arange(len(signatures)), list(found))
    if len(usable) >= _FEWEST:
        found = dict(_unusual(signatures, thumbnails, families, usable, greys, executor)) | found
    return sorted(((place, *rest) for place, rest in found.items()), key=lambda each: -each[3])


def _faint(spans: NDArray[np.float32]) -> Iterator[tuple[int, tuple[str, str, float]]]:
    usual = float(np.median(spans))
    for n in np.flatnonzero(spans < min(_FAINT_LEVELS, _FAINT * usual)).tolist():
        yield n, ("blank", f"nearly blank: its values span {spans[n]:.3g}, where most images' span {usual:,.0f}", 1.5)


def _blank(thumbnails: NDArray[np.uint8]) -> Iterator[tuple[int, tuple[str, str, float]]]:
    for start in range(0, len(thumbnails), EXACT_UP_TO):
        part = thumbnails[start : start + EXACT_UP_TO].astype(np.float32)
        busy = (np.abs(part - np.median(part, axis=(1, 2), keepdims=True)) > _FLAT).mean(axis=(1, 2))
        steps = sum(np.square(part - np.roll(part, 2, axis)).mean(axis=(1, 2)) for axis in (1, 2))
        smooth = 1 - steps / (4 * part.var(axis=(1, 2)) + 1e-6)  # The correlation of pixels that lie two apart.
        for n in np.flatnonzero((busy < _BUSY) | (smooth < _GRAIN)).tolist():
            shows = "only noise" if busy[n] >= _BUSY else f"something in {busy[n]:.1%} of its area"
            yield start + n, ("blank", f"nearly blank: it shows {shows}", 2 - float(min(busy[n], _BUSY)))


def _unusual(
    signatures: Vectors,
    thumbnails: NDArray[np.uint8],
    families: Codes,
    usable: NDArray[np.intp],
    greys: Callable[[list[int]], Sequence[NDArray[np.uint8]]],
    executor: Executor,
) -> Iterator[tuple[int, tuple[str, str, float]]]:
    # A sample stands for a large collection, so that a fault that it has many times is no more usual for that.
    sample = np.random.default_rng(0).permutation(usable)[:EXACT_UP_TO]
    k = int(np.clip(len(sample) // 8, *_NEIGHBOURS))
    if np.unique(families[sample], return_counts=True)[1].max() > len(sample) - 2 * k:
        families = np.arange(1, len(families) + 1)

    def closeness(index: Neighbours, vectors: Vectors, places: NDArray[np.intp]) -> Vectors:
        """To the farther half of the nearest, so that a few of one odd kind do not vouch for each other."""
        return index.others(vectors, k, [(families[places], families[sample])])[1][:, k // 2 :].mean(axis=1)

    index, close = Neighbours(signatures[sample]), np.zeros(len(signatures), np.float32)
    close[usable] = closeness(index, signatures[usable], usable)
    low, usual = np.percentile(close[usable], [10, 50])
    deviation = 1.48 * np.median(np.abs(close[usable] - usual))

    tried = usable[np.argsort(close[usable], kind="stable")[:_TRIED]]
    small = Neighbours(standardised(_halved(thumbnails[sample])))
    halves = _halved(thumbnails[tried])
    views = [halves, *(change(halves) for change, _, _ in _CHANGES)]
    as_it_is, *changed = (closeness(small, standardised(view), tried) for view in views)
    gains = np.array(changed).T - as_it_is[:, None]
    merits = gains - (_GAIN_OF_THUMBNAIL - _GAIN)

    promise = np.minimum(np.argsort(np.argsort(-gains.max(axis=1))), 1.5 * np.arange(len(tried)))
    doubtful = np.argsort(promise, kind="stable")[:_RESTORED]
    restored = np.array(list(executor.map(_restored, greys(tried[doubtful].tolist()))))
    after = np.array([closeness(index, restored[:, n], tried[doubtful]) for n in range(len(_CHANGES))]).T
    merits[doubtful] = 0.65 * (after - close[tried[doubtful], None]) + 0.35 * gains[doubtful]
    belongs = np.ones(merits.shape, bool)
    belongs[doubtful] = after > 0.8 * low

    for place, merit, fits in zip(tried.tolist(), merits, belongs, strict=True):
        best, share = int(np.where(fits, merit, -1).argmax()), float(close[place] / max(usual, 1e-3))
        if fits[best] and merit[best] > _GAIN:
            yield place, (*_CHANGES[best][1:], 0.55 + float(merit[best]))
        elif share < _ALONE or (share < _APART and close[place] < usual - _DEVIATIONS * deviation):
            yield place, ("other", "another kind of image: few or none of the others look like it", 1 - share)


def _halved(pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
    count, side, _ = pictures.shape
    return pictures.reshape(count, side // 2, 2, side // 2, 2).mean(axis=(2, 4), dtype=np.float32)


def _restored(grey: NDArray[np.uint8]) -> Vectors:
    return np.array([whole.describe(np.ascontiguousarray(change(grey))) for change, _, _ in _CHANGES])
