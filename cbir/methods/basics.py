"""The features that belong to no one method: the working picture, its preview and its regions."""

import math
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import hrag
from cbir.methods.declarations import Feature, Kept

if TYPE_CHECKING:
    from cbir.images import Picture

_SHAPE = ("area", "x", "y", "left", "top", "right", "bottom", "compactness", "elongation")


def _region_measures(picture: "Picture", regions: "hrag.Regions") -> dict[str, Any]:
    shown = regions.describe(picture.grey)
    described = {name: shown[name] for name in _SHAPE} | {
        "mean": regions.sums(picture.values) / regions.area,
        "brightness": shown["mean"] / 255,
        "contrast": shown["contrast"] / 255,
        "depth": regions.depth,
        "iteration": regions.iteration,
    }
    if picture.spacing:
        whole = picture.width * picture.height * math.prod(picture.spacing)
        described["diameter_mm"] = 2 * (shown["area"] * whole / math.pi) ** 0.5
    return described


FEATURES = [
    Feature("grey", Kept.NOWHERE, ("picture",), attrgetter("grey")),
    Feature("preview", Kept.BLOB, ("picture",), methodcaller("preview")),
    Feature(
        "hierarchy", Kept.NOWHERE, ("grey", "settings"), lambda grey, settings: hrag.anatomy(grey, settings.regions)
    ),
    Feature("regions", Kept.BLOB, ("hierarchy",), methodcaller("to_bytes")),
    Feature("region_measures", Kept.REGION_PROPERTIES, ("picture", "hierarchy"), _region_measures),
]
