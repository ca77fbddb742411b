"""The choices that shape an archive's features."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Literal, Self

from cbir.errors import InputError

_RANGES = {"regions": (1, 4096), "window": (2, 224), "step": (1, 224), "levels": (1, 7), "clusters": (1, 16)}


@dataclass(frozen=True)
class Settings:
    """An archive records these when it is made, and is always queried with them."""

    regions: int = 256
    """The most regions that are stored for an image."""
    window: int = 32
    """The side of a pattern's window, in pixels of a 224 x 224 picture."""
    step: int = 8
    """The distance between windows."""
    wavelet: str = "haar"
    """Any discrete wavelet of PyWavelets."""
    levels: int = 3
    """The depth of the wavelet transform."""
    clusters: int | Literal["auto"] = 4
    """The number of specimens in a pattern, or "auto" to choose it for each image."""
    ct_window: tuple[float, float] | None = None
    """The centre and width, in Hounsfield units, with which every CT image is shown instead of its own window."""
    deep: str | None = None
    """A Hugging Face image model, by name or folder, that joins the default descriptor."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if (name, value) != ("clusters", "auto") and not (type(value) is int and low <= value <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        if 2**self.levels > self.window:
            raise InputError(f"{self.levels} levels need a window of at least {2**self.levels} pixels")
        if self.wavelet != "haar":
            import pywt

            if self.wavelet not in pywt.wavelist(kind="discrete"):
                raise InputError(f"{self.wavelet!r} is not a discrete wavelet of PyWavelets; try haar, db2 or sym4")
        if self.ct_window is not None:
            window = tuple(map(float, self.ct_window))
            if len(window) != 2 or not all(map(math.isfinite, window)) or window[1] <= 0:
                raise InputError(f"ct_window must be a centre and a positive width, not {self.ct_window!r}")
            object.__setattr__(self, "ct_window", window)

    def to_json(self) -> str:
        """As the archive records them."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))
