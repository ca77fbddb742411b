"""From stored samples to what a viewer shows: modality LUT, then table or window, then one inversion."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_windowing

from cbir.images import samples
from cbir.images.dicom import placing, ultrasound
from cbir.images.dicom.attributes import Attributes
from cbir.images.frame import Frame
from cbir.images.header import Identity, Metadata, plausible
from cbir.images.resample import TAIL
from cbir.settings import Settings

Transform = Callable[[np.ndarray], np.ndarray]

_PADDINGS = ("PixelPadding", "FloatPixelPadding", "DoubleFloatPixelPadding")
_UNTOLD = ("", "CT", "OT", "SC")
"""Modalities whose values may be Hounsfield units although the header does not say so."""


def is_hounsfield(tags: Attributes) -> bool | None:
    """Whether a frame holds Hounsfield units, or None if only its values can tell."""
    modality, unit = tags.code("Modality"), tags.code("RescaleType")
    computed = unit == "US" and (tags.code("FrameType") or tags.code("ImageType")).startswith("DERIVED\\PRIMARY")
    if modality not in _UNTOLD or unit not in ("", "HU", "US") or computed or placing.is_localizer(tags):
        return False
    intercept = tags.number("RescaleIntercept")
    holds_air = intercept is not None and (intercept < 0 or tags.number("PixelRepresentation") == 1)
    return (modality == "CT" and holds_air and tags.number("SamplesPerPixel") != 3) or None


def show(stored: np.ndarray, tags: Attributes, metadata: Metadata, identity: Identity) -> Frame:
    """A frame's values, and how it is shown if it has no series to share a scale with."""
    ratio = tags.numbers("PixelAspectRatio")
    frame = partial(
        Frame,
        spacing=placing.spacing(tags, stored.shape),
        pixel=(len(ratio) == 2 and plausible(ratio[1], ratio[0])) or (1.0, 1.0),
        metadata=metadata,
        identity=identity,
        turn=placing.turn(tags),
        hounsfield=is_hounsfield(tags),
        labels=False,
    )
    banners = ultrasound.banners(tags, stored)
    if stored.ndim == 3:
        return frame(stored if banners is None else stored * ~banners[..., None])

    inverted = tags.code("PhotometricInterpretation") == "MONOCHROME1" or tags.code("PresentationLUTShape") == "INVERSE"
    modality = tags.nearest("ModalityLUTSequence", "RescaleSlope", "RescaleIntercept")
    table = next(_tables(modality, "ModalityLUTSequence"), None)
    slope = modality.number("RescaleSlope") or tags.number("DoseGridScaling") or 1.0
    rescale = (1.0, 0.0) if table else (slope, modality.number("RescaleIntercept") or 0.0)

    padding = _padding(stored, tags)
    measured = _map(stored, table) if table else stored
    for hidden in (banners, padding):
        if hidden is not None:
            measured = _blacken(measured, hidden, black_is_high=inverted != (rescale[0] < 0))
    measured = samples.tidy(measured)
    shown = partial(_shown, measured, tags, rescale, inverted)
    return frame(measured, shown=shown, rescale=rescale, inverted=inverted)


def _shown(
    measured: np.ndarray, tags: Attributes, rescale: tuple[float, float], inverted: bool, settings: Settings
) -> np.ndarray:
    fixed = settings.ct_window if tags.code("Modality") == "CT" else None
    whole = measured.dtype.kind != "f" and abs(rescale[0]) >= 1
    views = [_window(*fixed, "LINEAR_EXACT")] if fixed else []
    if tags.code("Modality") != "CT" or placing.is_localizer(tags) or tags.number("BitsAllocated") == 8:
        views += _views(tags.nearest("VOILUTSequence", "WindowCenter"), whole)
    for view in views:
        shown = _map(measured, partial(_through, view, rescale))
        if _keeps_contrast(shown, measured, strict=not fixed):
            break
    else:
        shown = samples.quantise(measured)
        shown = ~shown if rescale[0] < 0 else shown
    return ~shown if inverted else shown


def _through(view: Transform, rescale: tuple[float, float], values: np.ndarray) -> np.ndarray:
    return view(values.astype(np.float64) * rescale[0] + rescale[1])


def _map(pixels: np.ndarray, transform: Transform) -> np.ndarray:
    """Transform each level once where the levels are few, and otherwise a band of rows at a time."""
    if pixels.dtype.kind == "f" or pixels.itemsize > 2:
        bands = np.array_split(pixels, min(len(pixels), 1 + pixels.size // 1_000_000))
        return np.concatenate([transform(band) for band in bands])
    levels = np.arange(int(pixels.min()), int(pixels.max()) + 1)
    table = np.zeros(65536, np.uint16)
    table[levels] = transform(levels)
    return table[pixels]


def _views(tags: Attributes, whole: bool) -> Iterator[Transform]:
    """The file's tables, then its windows. `whole` says that values lie at least 1 apart, as LINEAR assumes."""
    yield from _tables(tags, "VOILUTSequence")
    for centre, width in zip(tags.numbers("WindowCenter"), tags.numbers("WindowWidth"), strict=False):
        function = tags.code("VOILUTFunction")
        if function not in ("SIGMOID", "LINEAR_EXACT"):
            function = "LINEAR" if whole and width > 1 else "LINEAR_EXACT"
        if width > 0:
            yield _window(centre, width, function)


def _window(centre: float, width: float, function: str) -> Transform:
    window = Dataset()
    window.PhotometricInterpretation, window.BitsStored, window.PixelRepresentation = "MONOCHROME2", 16, 0
    window.VOILUTFunction = function
    window.add_new("WindowCenter", "FD", centre)
    window.add_new("WindowWidth", "FD", width)
    return lambda values: apply_windowing(values, window).round().astype(np.uint16)


def _tables(tags: Attributes, sequence: str) -> Iterator[Transform]:
    for item in tags.items(sequence):
        descriptor, data = item.numbers("LUTDescriptor"), item.values("LUTData")
        if len(descriptor) != 3 or not data:
            continue
        count = int(descriptor[0]) % 65536 or 65536
        if isinstance(data[0], bytes):
            words = np.frombuffer(data[0], ">u2" if item.dataset.original_encoding[1] is False else "<u2")
        else:
            words = np.array(data)
        entries = words.astype("<u2")
        if descriptor[2] == 8 and len(entries) == (count + 1) // 2:
            entries = entries.view(np.uint8)
        yield partial(_look_up, entries[:count].astype(np.uint16), int(descriptor[1]))


def _look_up(entries: np.ndarray, first: int, values: np.ndarray) -> np.ndarray:
    """pydicom's lookups overflow on an 8-bit table of more than 256 entries, and on the first of signed values."""
    if first > 32767 and first > values.max():
        first -= 65536  # A negative number that was written or read as unsigned.
    return entries.take(np.rint(values).astype(np.int64) - first, mode="clip")


def _keeps_contrast(shown: np.ndarray, measured: np.ndarray, strict: bool) -> bool:
    """False if a view blanks the picture or, if `strict`, all but the specks that the stretch would clip."""
    if shown.min() == shown.max():
        return False
    step = max(1, math.isqrt(shown.size // 4096))
    return not strict or not _is_flat(shown[::step, ::step]) or _is_flat(measured[::step, ::step])


def _is_flat(pixels: np.ndarray) -> bool:
    return bool(np.mean(pixels == np.median(pixels)) > 1 - TAIL)


def _padding(stored: np.ndarray, tags: Attributes) -> np.ndarray | None:
    """The pixels that only fill the frame, unless they make the picture's only contrast."""
    for name in _PADDINGS:
        if ends := tags.numbers(f"{name}Value") + tags.numbers(f"{name}RangeLimit"):
            # Wrapping to the pixels' type mends a signed value that was written as unsigned.
            limits = np.array(ends, float if stored.dtype.kind == "f" else int).astype(stored.dtype)
            padding = (stored >= limits.min()) & (stored <= limits.max())
            rest = stored[~padding]
            return padding if 0 < rest.size < stored.size and rest.min() != rest.max() else None
    return None


def _blacken(pixels: np.ndarray, hidden: np.ndarray, black_is_high: bool) -> np.ndarray:
    """Give hidden pixels the darkest value among the others, so that they take none of the contrast."""
    rest = pixels[~hidden]
    return np.where(hidden, np.nanmax(rest) if black_is_high else np.nanmin(rest), pixels)
