"""What every reader gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cbir.images.header import Identity, Metadata, Spacing
from cbir.images.turn import Turn
from cbir.settings import Settings


@dataclass(frozen=True)
class Frame:
    """What a reader makes of one frame of a file."""

    stored: np.ndarray
    """Samples of any numeric type, on the file's own grid: grey or RGB, with or without alpha."""
    shown: Callable[[Settings], np.ndarray] | None = None
    """Gives the samples after their display transforms, if there are any."""
    rescale: tuple[float, float] = (1.0, 0.0)
    inverted: bool = False
    """Whether `shown` is a negative of the stored values."""
    spacing: Spacing | None = None
    pixel: tuple[float, float] = (1.0, 1.0)
    """A pixel's width and height in any unit, where `spacing` is unknown."""
    metadata: Metadata = field(default_factory=dict)
    identity: Identity = field(default=Identity())
    turn: Turn = field(default=Turn())
    """What shows it upright."""
    hounsfield: bool | None = None
    """Whether the header says that it holds Hounsfield units, or that it does not."""
    labels: bool | None = None
    """Whether the header says that it is a label map, or that it is none."""
