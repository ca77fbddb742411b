"""One frame, ready to be analysed: the same steps whatever kind of file it came from."""

import io
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cbir.errors import InputError, UnreadableError
from cbir.images import samples
from cbir.images.header import Identity, Metadata, Spacing, check_size
from cbir.images.resample import Shape, area_sums, fit, stretch, stretch_limits

WORKING_SIDE = 256
PREVIEW_SIDE = 512


@dataclass(frozen=True)
class Frame:
    """What a reader makes of one frame of a file."""

    stored: np.ndarray
    """Upright samples of any numeric type: grey or RGB, with or without alpha."""
    shown: np.ndarray | None = None
    """The samples after their display transforms, if there are any."""
    measured: np.ndarray | None = None
    """The samples in the file's units, if those are not `stored` under `rescale`."""
    rescale: tuple[float, float] = (1.0, 0.0)
    inverted: bool = False
    """Whether `shown` is a negative of the measured values."""
    spacing: Spacing | None = None
    pixel: tuple[float, float] = (1.0, 1.0)
    """A pixel's width and height in any unit, where `spacing` is unknown."""
    metadata: Metadata = field(default_factory=dict)
    identity: Identity = field(default=Identity())


@dataclass(frozen=True, eq=False)
class Picture:
    """One frame of a file. `width` and `height` are the file's grid; `grey` and the preview have the true aspect."""

    grey: np.ndarray = field(repr=False)
    """uint8, as displayed, averaged down to at most 256 a side, stretched between percentiles 0.5 and 99.5."""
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
    _shown: np.ndarray = field(repr=False)
    _limits: tuple[float, float] = field(repr=False)
    _preview_shape: Shape = field(repr=False)

    def preview(self) -> bytes:
        """A JPEG without metadata, at most 512 a side, whose brightness is stretched as `grey` is."""
        light = area_sums(samples.luminance(self._shown), self._preview_shape)
        image = Image.fromarray(stretch(light, *self._limits))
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


def develop(source: Frame, number: int = 0) -> Picture:
    """Make the working picture of a frame."""
    stored = samples.tidy(source.stored)
    simplest = samples.simplest(stored)
    shown = samples.quantise(simplest if source.shown is None else samples.tidy(source.shown))
    pixel = source.spacing or source.pixel
    shape = fit(stored.shape, pixel, WORKING_SIDE)
    light = samples.luminance(shown)
    if shown.ndim == 3 and light.min() == light.max() and (spread := np.ptp(shown, axis=(0, 1))).any():
        light = shown = shown[..., spread.argmax()]  # Its colours differ, but are all equally bright.
    sums = area_sums(light, shape)
    limits = stretch_limits(sums)

    measured = stored if source.measured is None else samples.tidy(source.measured)
    if measured is shown:
        totals = sums
    else:
        measured = samples.luminance(measured)
        totals = area_sums(measured if measured.dtype.kind == "u" else measured.astype(np.float32), shape)
    slope, intercept = source.rescale
    values = (totals / light.size).astype(np.float32)
    meaning = b""
    if (slope, intercept, source.inverted) != (1, 0, False):
        values = values * np.float32(slope) + np.float32(intercept)
        meaning = np.array([slope, intercept, source.inverted], "<f8").tobytes()

    return Picture(
        grey=stretch(sums, *limits),
        values=values,
        width=stored.shape[1],
        height=stored.shape[0],
        frame=number,
        digest=samples.digest(simplest, meaning),
        spacing=source.spacing,
        metadata=dict(source.metadata),
        identity=source.identity,
        _shown=shown,
        _limits=limits,
        _preview_shape=fit(stored.shape, pixel, PREVIEW_SIDE),
    )


def from_array(array: ArrayLike) -> Picture:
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
    return develop(Frame(pixels.copy()))


def grey_of(preview: bytes, shape: Shape) -> np.ndarray:
    """Nearly `Picture.grey`, from the picture's preview."""
    image = Image.open(io.BytesIO(preview), formats=["JPEG"])
    image.draft("L", image.size)
    light = np.asarray(image)
    return stretch(area_sums(light, shape), 0, 255 * light.size)
