"""What is known of a file before its pixels are decoded, and the limits that it must keep."""

import math
from dataclasses import dataclass, field

from cbir.errors import UnreadableError
from cbir.images.geometry import Place

MAX_PIXELS = 80_000_000
"""The most pixels in one frame."""
MAX_SIDE = 100_000
"""The most pixels along one side of a frame."""
MAX_FRAMES = 20_000
"""The most frames in one file."""
MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "nm": 1e-6}
MILLIMETRES |= dict.fromkeys(["um", "\u00b5m", "\u03bcm", "\\u00B5m", "micron", "microns"], 1e-3)
"""The units of length that headers name."""

CUT_SHORT = "the file is cut short; copy it again"

Metadata = dict[str, str | int | float | bool]
Spacing = tuple[float, float]


@dataclass(frozen=True, repr=False)
class Identity:
    """Raw identifiers, to be turned into pseudonyms and never stored, printed or logged."""

    patient: str | None = None
    issuer: str | None = None
    study: str | None = None
    series: str | None = None
    instance: str | None = None
    accession: str | None = None
    name: str | None = None
    """The patient's, as DICOM writes it: Family^Given."""
    birth_date: str | None = None
    """YYYYMMDD."""
    sex: str | None = None
    """M or F."""

    def __repr__(self) -> str:
        return "Identity(...)"


@dataclass(frozen=True)
class Header:
    """A file's size and safe metadata. Where frames differ, these are the first one's."""

    frames: int
    width: int
    height: int
    metadata: Metadata = field(default_factory=dict)
    identity: Identity = field(default=Identity(), repr=False)
    position: float | None = None
    """Orders the files of one series: the instance number, or else the slice's position in mm."""
    hounsfield: bool | None = None
    """Whether its values are Hounsfield units, or None if only they can tell."""
    shares_scale: bool = False
    """Whether its frames share a grey scale, with each other or with their series, even if they have no place."""
    places: tuple[Place | None, ...] = field(default=(), repr=False)
    """Where each frame lies, or None for one that can be in no volume."""

    def __post_init__(self) -> None:
        check_size(self.width, self.height, self.frames)


def check_size(width: int, height: int, frames: int = 1) -> None:
    """Refuse what is empty or past the limits."""
    if min(width, height, frames) < 1:
        raise UnreadableError("the image is empty")
    if width * height > MAX_PIXELS:
        raise UnreadableError(
            f"{width:,} x {height:,} pixels are more than the limit of {MAX_PIXELS:,}; save a smaller copy"
        )
    if max(width, height) > MAX_SIDE:
        raise UnreadableError(f"a side of {max(width, height):,} pixels is more than the limit of {MAX_SIDE:,}")
    if frames > MAX_FRAMES:
        raise UnreadableError(f"{frames:,} frames are more than the limit of {MAX_FRAMES:,}; split the file")


def plausible(across: float, down: float) -> Spacing | None:
    """A pixel's width and height, unless they are missing or absurd."""
    return (float(across), float(down)) if 0 < across < math.inf and 0.01 <= down / across <= 100 else None
