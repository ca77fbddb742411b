"""Recognise CT by its values, and show every CT alike."""

from functools import lru_cache

import numpy as np

Window = tuple[float, float]

AIR = -1024
"""Anything lower only pads the frame."""
_CURVE = ((-1000, 0), (-160, 40), (-20, 88), (100, 168), (240, 218), (1500, 255))
"""Hounsfield units and their grey. Soft tissue takes most of the range, and lung and bone keep some."""
_LEAST_AIR, _LEAST_TISSUE = 0.02, 0.005
_PROBES = 96
"""How many rows and columns are looked at."""


def looks_like_ct(stored: np.ndarray, rescale: tuple[float, float]) -> bool:
    """Whether values gather where air and soft tissue lie, with few between them and none but padding below."""
    if stored.ndim != 2 or (stored.dtype.kind == "u" and rescale[1] >= 0):
        return False
    values = stored[tuple(slice(None, None, 1 + side // _PROBES) for side in stored.shape)]
    values = values * float(rescale[0]) + rescale[1]
    below, air, between, tissue = (
        np.count_nonzero((values >= low) & (values < low + 350)) / values.size for low in (-1475, -1100, -650, -150)
    )
    if air < _LEAST_AIR:  # Padding may have taken the place of all air.
        padding = np.mean(values == values.min()) if values.min() < AIR else 0
        return bool(padding >= _LEAST_AIR and tissue >= 0.6 * (1 - padding) > 0 and below + between < 0.1 * tissue)
    return bool(tissue >= _LEAST_TISSUE and air > 2.5 * between and air > 4 * below)


def units(stored: np.ndarray, rescale: tuple[float, float]) -> np.ndarray:
    """Hounsfield units as float32, with padding raised to air."""
    values = stored.astype(np.float32)
    if rescale != (1, 0):
        values *= np.float32(rescale[0])
        values += np.float32(rescale[1])
    return np.maximum(values, np.float32(AIR), out=values)


def shown(values: np.ndarray, window: Window | None) -> np.ndarray:
    """The 16-bit grey of such units: in a window, or by the standard curve if that leaves nothing to see."""
    steps = values + np.float32(0.5 - AIR)
    steps = np.minimum(steps, np.float32(65535), out=steps).astype(np.uint16)
    grey = _table(window).take(steps)
    return _table(None).take(steps) if window and grey.min() == grey.max() else grey


@lru_cache(maxsize=4)
def _table(window: Window | None) -> np.ndarray:
    knots = ((window[0] - window[1] / 2, 0), (window[0] + window[1] / 2, 255)) if window else _CURVE
    at, grey = np.transpose(knots)
    return (257 * np.interp(np.arange(65536) + AIR, at, grey)).round().astype(np.uint16)
