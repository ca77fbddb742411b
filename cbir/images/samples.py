"""Bring samples of any type and layout to grey or RGB levels of 8 or 16 bits, one pixel at a time."""

import hashlib

import numpy as np
from PIL import Image

from cbir.images.resample import stretch_limits

_FLOAT_MAX = float(np.finfo(np.float32).max)
_LUMA = (19595, 38470, 7471)
"""ITU-R BT.601 in 16-bit fixed point, as Pillow has it."""


def tidy(samples: np.ndarray) -> np.ndarray:
    """Finite grey (h, w) or colour (h, w, 3) samples in the smallest usual type that holds them, alpha applied."""
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        return tidy(_flatten(tidy(samples[..., :-1]), tidy(samples[..., -1])))
    if samples.ndim == 3 and (samples.shape[2] == 1 or _is_grey(samples)):
        samples = samples[..., 0]
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    if samples.dtype.kind == "b":
        return np.where(samples, np.uint8(255), np.uint8(0))
    if samples.dtype.kind == "c":
        samples = np.abs(samples)
    if samples.dtype.kind == "f":
        samples = _finite(samples)
    if samples.dtype.kind != "f" or _is_whole(samples):
        low, high = int(samples.min()), int(samples.max())
        for kind in (np.uint8, np.uint16, np.int16, np.int32):
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                return np.ascontiguousarray(samples, kind)
    if samples.dtype.kind == "f" and samples.itemsize <= 4:
        return np.ascontiguousarray(samples, np.float32)
    double = samples.astype(np.float64, order="C")
    single = double.clip(-_FLOAT_MAX, _FLOAT_MAX, out=double).astype(np.float32)
    return single if np.array_equal(single, double) else double


def simplest(samples: np.ndarray) -> np.ndarray:
    """Tidy samples as 8 bits, if they are 8 bits that were spread over 0..65535 or 0..1."""
    if samples.dtype == np.uint16:
        octets = samples.reshape(-1).view(np.uint8).reshape(-1, 2)
        if all(np.array_equal(part[:, 0], part[:, 1]) for part in (octets[::97], octets)):
            return samples.astype(np.uint8)
    if samples.dtype.kind == "f" and samples.min() >= 0 and samples.max() <= 1:
        levels = samples * np.float32(255)
        if levels.max() > 0.5 and _is_whole(levels, tolerance=1e-4):
            return levels.round().astype(np.uint8)
    return samples


def quantise(samples: np.ndarray) -> np.ndarray:
    """Tidy samples as uint8 or uint16 in the same order. A few wild values do not flatten the rest."""
    if samples.dtype.kind == "u":
        return samples
    if samples.dtype == np.int16:
        return samples.view(np.uint16) ^ np.uint16(0x8000)
    low, high = stretch_limits(samples)
    margin = 16 * (high - low)
    low, high = max(low - margin, float(samples.min())), min(high + margin, float(samples.max()))
    levels = samples.astype(np.float64)
    levels.clip(low, high, out=levels)
    levels -= low
    if samples.dtype.kind == "f" or high - low > 65535:
        levels *= 65535 / (high - low or 1)
    return levels.round(out=levels).astype(np.uint16)


def summable(samples: np.ndarray) -> np.ndarray:
    """Tidy samples in a type that can be averaged by area."""
    return samples if samples.dtype.kind == "u" else samples.astype(np.float32, copy=False)


def luminance(samples: np.ndarray) -> np.ndarray:
    """The brightness of colour samples, in their type. Grey ones pass through."""
    if samples.ndim == 2:
        return samples
    if samples.dtype == np.uint8:
        return np.asarray(Image.fromarray(samples).convert("L"))
    if samples.dtype == np.uint16:
        total = np.full(samples.shape[:2], 0x8000, np.uint32)
        for channel, weight in enumerate(_LUMA):
            total += samples[..., channel] * np.uint32(weight)
        total >>= 16
        return total.astype(np.uint16)
    return samples @ (np.array(_LUMA, np.float32) / 65536)


def digest(samples: np.ndarray, meaning: bytes = b"") -> str:
    """A hash of samples, with their shape and whatever else decides what they stand for."""
    total = hashlib.sha256(f"{samples.shape}{samples.dtype.name}".encode() + meaning)
    total.update(np.ascontiguousarray(samples).data)
    return total.hexdigest()[:32]


def _is_grey(samples: np.ndarray) -> bool:
    # A few rows settle it for most colour pictures.
    return all(
        np.array_equal(part[..., 0], part[..., channel]) for part in (samples[::37], samples) for channel in (1, 2)
    )


def _is_whole(samples: np.ndarray, tolerance: float = 0) -> bool:
    return all(np.abs(part - part.round()).max() <= tolerance for part in (samples[::37], samples))


def _finite(samples: np.ndarray) -> np.ndarray:
    """NaN and -inf become the lowest finite value, +inf the highest."""
    finite = np.isfinite(samples)
    if finite.all():
        return samples
    known = samples[finite] if finite.any() else np.zeros(1)
    return np.nan_to_num(samples, nan=known.min(), neginf=known.min(), posinf=known.max())


def _flatten(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lay a picture over black, or over white if it is all black itself. A uniform alpha is ignored."""
    if alpha.min() == alpha.max():
        return colour
    if not colour.any():
        return alpha.max() - alpha
    opacity = alpha.astype(np.float32) / np.float32(alpha.max())
    blended = colour * (opacity if colour.ndim == 2 else opacity[..., None])
    return blended if colour.dtype.kind == "f" else blended.round(out=blended).astype(colour.dtype)
