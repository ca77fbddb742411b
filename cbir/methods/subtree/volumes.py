"""Descriptors of a volume's regions, which need no fitted model. Its axes must be the patient's (z, y, x).

Each measurement is divided by the difference that tells two regions apart. A descriptor is the cosines and sines of
fixed mixtures of these, so the cosine of two descriptors falls like a Gaussian with the distance between them.
"""

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.methods.subtree.measuring import around
from cbir.methods.subtree.model import Floats, unit
from hrag import filters

_TELLING = {
    "log_size": 0.9,
    "log_elongation": 1.5,
    "log_flatness": 1.5,
    "compactness": 0.9,
    "grey": 1.2,
    "spread": 0.75,
    "contrast": 1.8,
    "enclosure": 0.6,
    "z": 0.39,
    "y": 0.39,
    "x": 0.39,
    "neighbours_grey": 1.2,
    "neighbours_log_size": 2.4,
    "log_width": 1.2,
    "log_height": 1.2,
    "log_depth": 1.2,
}
"""The difference in each measurement that by itself brings the cosine of two descriptors down to about 0.6."""
_BODY_LEVEL = 0.5
"""A voxel belongs to the body if it is brighter than this share of the volume's mean."""
_ENCLOSURE_MM = 36
"""A region's enclosure is the share of the body in its surroundings, as far as about this."""
_WHOLE = 256
"""A share of 1, for the filters that work in integers."""


def descriptors(grey: NDArray[np.uint8], regions: hrag.Regions, length: int) -> Floats:
    """(regions, length): a unit vector for each region."""
    measured = _measure(grey, regions)
    scaled = np.stack([measured[name] / telling for name, telling in _TELLING.items()], axis=1)
    waves = length // 2
    mixtures = np.sqrt(2) * np.cos(np.pi / waves * np.outer(np.arange(len(_TELLING)) + 1, np.arange(waves) + 0.5))
    phases = scaled @ mixtures
    return unit(np.stack([np.cos(phases), np.sin(phases)], axis=2, dtype=np.float32).reshape(len(regions), length))


def summary(described: Floats, regions: hrag.Regions) -> Floats:
    """The regions' mean descriptor, in which they weigh as they do when two trees are compared."""
    return unit(np.sqrt(regions.area, dtype=np.float32) @ described)


def _measure(grey: NDArray[np.uint8], regions: hrag.Regions) -> dict[str, NDArray[np.floating]]:
    """Sizes are in mm, grey in units of the body's mean, and places from the body's centre in units of its size."""
    spacing = np.array(regions.spacing)
    body = grey >= _BODY_LEVEL * grey.mean()
    level = max(float(grey.mean(where=body)), 1)
    profiles = body.sum(axis=(1, 2)), body.sum(axis=(0, 2)), body.sum(axis=(0, 1))
    centre = [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]
    places = (regions.centroids - centre) * spacing / np.cbrt(np.count_nonzero(body) * spacing.prod())
    radii = np.minimum(np.rint(_ENCLOSURE_MM / spacing), grey.shape).astype(int).tolist()
    enclosure = filters.tent(body.astype(np.int32, order="C") * _WHOLE, radii)
    starts, ends = np.split(regions.boxes, 2, axis=1)
    of = regions.describe(grey)
    size, brightness = np.log(of["volume_ml"]) / 3, of["mean"] / level
    beside = around(np.stack([brightness, size], axis=1, dtype=np.float32), regions)
    return {
        "log_size": size,
        "log_elongation": np.log(of["elongation"]),
        "log_flatness": np.log(of["flatness"]),
        "compactness": of["compactness"],
        "grey": brightness,
        "spread": of["std"] / level,
        "contrast": of["contrast"] / level,
        "enclosure": regions.sums(enclosure) / regions.area / _WHOLE,
        **dict(zip("zyx", places.T, strict=True)),
        **dict(zip(("neighbours_grey", "neighbours_log_size"), beside.T, strict=True)),
        **dict(zip(("log_width", "log_height", "log_depth"), np.log((ends - starts) * spacing[::-1]).T, strict=True)),
    }
