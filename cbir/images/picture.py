"""One frame, ready to be analysed: the same steps whatever kind of file it came from."""

import io
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cbir.errors import InputError, UnreadableError
from cbir.images import hounsfield, label_maps, samples
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import Identity, Metadata, Spacing, check_size
from cbir.images.resample import Shape, area_sums, fit, stretch, stretch_limits
from cbir.images.scale import BLANK, LABEL_MAP, Scale
from cbir.images.turn import Turn
from cbir.settings import Settings

WORKING_SIDE = 256
PREVIEW_SIDE = 512


@dataclass(frozen=True, eq=False)
class Picture:
    """One frame of a file. `width` and `height` are the file's grid; `grey` and the preview are upright."""

    grey: np.ndarray = field(repr=False)
    """uint8, as displayed, with square pixels, and averaged down to at most 256 a side."""
    values: np.ndarray = field(repr=False)
    """float32 on the grid of `grey`, in the file's own units."""
    width: int
    height: int
    frame: int
    digest: str
    """A hash of the full-size pixels."""
    spacing: Spacing | None
    """The width and height of the file's pixels, in mm."""
    metadata: Metadata
    identity: Identity = field(repr=False)
    turn: Turn
    """From the file's grid to the upright one."""
    place: Place | None
    scale: Scale | None
    """The grey scale that it shares with others, if any."""
    skip: str | None
    """Why it is no image, if it is blank or a label map."""
    _stored: np.ndarray = field(repr=False)
    _shown: np.ndarray = field(repr=False)
    _negative: bool = field(repr=False)
    _limits: tuple[float, float] = field(repr=False)
    _preview_shape: Shape = field(repr=False)

    @property
    def pixel_hash(self) -> str:
        """A hash of the full-size samples alone, which stays the same when a header is corrected."""
        return samples.digest(self._stored)[:16]

    def preview(self) -> bytes:
        """A JPEG without metadata, at most 512 a side, whose brightness is stretched as `grey` is."""
        light = area_sums(samples.luminance(self._shown), self._preview_shape)
        image = Image.fromarray(_grey(light, self._limits, self._negative))
        if self._shown.ndim == 3:
            span = self._limits[1] - self._limits[0] or float(self._shown.max()) * self.width * self.height
            blue, red = (
                stretch((area_sums(self._shown[..., channel], self._preview_shape) - light) / reach, -span, span)
                for channel, reach in ((2, 0.886), (0, 0.701))
            )
            image = Image.merge("YCbCr", (image, Image.fromarray(blue), Image.fromarray(red)))
        jpeg = io.BytesIO()
        # No averaging hides the artefacts of a small preview, and its bytes are few.
        image.save(jpeg, "JPEG", quality=80 if max(image.size) > 1.25 * WORKING_SIDE else 92)
        return jpeg.getvalue()


def make_picture(
    source: Frame,
    settings: Settings,
    number: int = 0,
    place: Place | None = None,
    scale: Scale | None = None,
    named_as_mask: bool = False,
) -> Picture:
    """The working picture of a frame: by the curve of CT, by its series' scale, or else stretched by itself."""
    stored = samples.tidy(source.stored)
    simplest = samples.simplest(stored)
    upright, (slope, intercept) = source.turn.apply(stored), source.rescale
    across, down = source.turn.order(source.spacing or source.pixel)
    shape, size = fit(upright.shape, (across, down), WORKING_SIDE), stored.shape[0] * stored.shape[1]
    skip = scale.skip if scale else LABEL_MAP if _is_label_map(source, stored, place, named_as_mask) else None
    scale = _scale_for(source, stored, scale)
    metadata, negative, limits = dict(source.metadata), False, None

    if scale and scale.hounsfield:
        measured, (slope, intercept) = hounsfield.units(upright, source.rescale), (1, 0)
        shown, limits = hounsfield.shown(measured, settings.ct_window), (0.0, 65535.0 * size)
        negative, metadata = source.inverted, {"modality": "CT", "units": "HU"} | metadata
    elif scale:
        shown = measured = samples.summable(upright)
        low, high = sorted((end - intercept) / slope * size for end in (scale.low, scale.high))
        limits, negative = (low, high), source.inverted != (slope < 0)
    else:
        shown = samples.quantise(simplest if source.shown is None else samples.tidy(source.shown(settings)))
        unchanged, shown = shown is stored, source.turn.apply(shown)
        measured = shown if unchanged else upright
    light = samples.luminance(shown)
    measured = light if measured is shown else samples.summable(samples.luminance(measured))
    if shown.ndim == 3 and light.min() == light.max() and (spread := np.ptp(shown, axis=(0, 1))).any():
        light = shown = shown[..., spread.argmax()]  # Its colours differ, but are all equally bright.
    sums = area_sums(light, shape)
    limits = limits or stretch_limits(sums)
    values = ((sums if measured is light else area_sums(measured, shape)) / size).astype(np.float32)
    if (slope, intercept) != (1, 0):
        values = values * np.float32(slope) + np.float32(intercept)
    meaning = (*source.rescale, source.inverted)

    return Picture(
        grey=_grey(sums, limits, negative),
        values=values,
        width=stored.shape[1],
        height=stored.shape[0],
        frame=number,
        digest=samples.digest(simplest, b"" if meaning == (1, 0, False) else np.array(meaning, "<f8").tobytes()),
        spacing=source.spacing,
        metadata=metadata,
        identity=source.identity,
        turn=source.turn,
        place=place,
        scale=scale,
        skip=skip or (BLANK if light.min() == light.max() and measured.min() == measured.max() else None),
        _stored=simplest,
        _shown=shown,
        _negative=negative,
        _limits=limits,
        _preview_shape=fit(upright.shape, (across, down), PREVIEW_SIDE),
    )


def _scale_for(source: Frame, stored: np.ndarray, shared: Scale | None) -> Scale | None:
    """Colours are shown as they are. A lone picture has no scale unless it is CT."""
    if stored.ndim == 3:
        return None
    if source.hounsfield:
        return Scale(hounsfield=True)
    if shared:
        return shared if shared.hounsfield or shared.low < shared.high else None
    is_ct = source.hounsfield is None and hounsfield.looks_like_ct(stored, source.rescale)
    return Scale(hounsfield=True) if is_ct else None


def _is_label_map(source: Frame, stored: np.ndarray, place: Place | None, named_so: bool) -> bool:
    if source.labels is not None or source.rescale != (1, 0):
        return bool(source.labels)
    return label_maps.is_label_map([stored], named_so, volume=place is not None)


def _grey(sums: np.ndarray, limits: tuple[float, float], negative: bool) -> np.ndarray:
    return ~stretch(sums, *limits) if negative else stretch(sums, *limits)


def from_array(array: ArrayLike, settings: Settings | None = None) -> Picture:
    """The picture of a grey (h, w), RGB (h, w, 3) or RGBA (h, w, 4) array of any numeric type."""
    try:
        pixels = np.asarray(array)
    except ValueError:
        raise InputError("the rows of a picture must all have the same length") from None
    if pixels.dtype.kind not in "buifc":
        raise InputError(f"a picture must be an array of numbers, not of {pixels.dtype}")
    if pixels.ndim != 2 and not (pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4):
        raise InputError(
            f"a picture must have the shape (height, width), (height, width, 3) or (height, width, 4), not "
            f"{pixels.shape}; take one slice of a volume, and put channels last"
        )
    try:
        check_size(pixels.shape[1], pixels.shape[0])
    except UnreadableError as error:
        raise InputError(str(error)) from None
    return make_picture(Frame(pixels.copy()), settings or Settings())


def grey_of(preview: bytes, shape: Shape) -> np.ndarray:
    """Nearly `Picture.grey`, from the picture's preview."""
    image = Image.open(io.BytesIO(preview), formats=["JPEG"])
    image.draft("L", image.size)
    light = np.asarray(image)
    return stretch(area_sums(light, shape), 0, 255 * light.size)
