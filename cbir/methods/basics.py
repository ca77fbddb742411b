"""The features that belong to no one method: the working picture, its preview, its values and its regions."""

import math
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import hrag
from cbir.methods.declarations import Feature, Kept

if TYPE_CHECKING:
    from cbir.images import Picture, Turn
    from cbir.settings import Settings
    from cbir.voxels import Voxels

_FORM = ("area", "compactness", "elongation")
_REGIONS_OF_A_VOLUME = 2
"""As a multiple of a picture's."""


def _hierarchy(grey: Any, settings: "Settings", voxels: "Voxels | None") -> "hrag.Regions":
    if voxels:
        return hrag.anatomy(grey, _REGIONS_OF_A_VOLUME * settings.regions, spacing=voxels.spacing)
    return hrag.anatomy(grey, settings.regions)


def _packed(values: Any) -> bytes:
    from cbir.voxels import pack_values

    return pack_values(values)


def _field_mm2(picture: "Picture") -> float | None:
    return picture.spacing and picture.width * picture.height * math.prod(picture.spacing)


def _measures(shown: dict[str, Any], values: Any, regions: "hrag.Regions") -> dict[str, Any]:
    """What regions have in two dimensions and in three."""
    return {name: shown[name] for name in _FORM} | {
        "mean": regions.sums(values) / regions.area,
        "brightness": shown["mean"] / 255,
        "contrast": shown["contrast"] / 255,
        "depth": regions.depth,
        "iteration": regions.iteration,
    }


def _region_measures(
    grey: Any, values: Any, regions: "hrag.Regions", turn: "Turn", field_mm2: float | None
) -> dict[str, Any]:
    """Positions are on the file's own grid."""
    import numpy as np

    shown: dict[str, Any] = regions.describe(grey)
    described = _measures(shown, values, regions)
    described["x"], described["y"] = turn.inverse.point((shown["x"], shown["y"]))
    corners = [turn.inverse.point((shown[x], shown[y])) for x, y in (("left", "top"), ("right", "bottom"))]
    described["left"], described["top"] = np.min(corners, axis=0)
    described["right"], described["bottom"] = np.max(corners, axis=0)
    if field_mm2:
        described["diameter_mm"] = 2 * (shown["area"] * field_mm2 / math.pi) ** 0.5
    return described


def _volume_measures(voxels: "Voxels", regions: "hrag.Regions") -> dict[str, Any]:
    """Fractions run along the patient's axes, so that they compare between volumes."""
    shown = regions.describe(voxels.grey)
    described = _measures(shown, voxels.values, regions)
    described |= {name: shown[name] for name in ("x", "y", "z", "left", "top", "front", "right", "bottom", "back")}
    if voxels.grid.measured:
        centres = regions.centroids @ voxels.affine[:3, :3].T + voxels.affine[:3, 3]
        described |= dict(zip(("x_mm", "y_mm", "z_mm"), centres.T, strict=True))
        described["volume_ml"] = shown["volume_ml"]
        described["diameter_mm"] = (6000 * shown["volume_ml"] / math.pi) ** (1 / 3)
    return described


FEATURES = [
    Feature("grey", Kept.NOWHERE, ("picture",), attrgetter("grey")),
    Feature("measured", Kept.NOWHERE, ("picture",), attrgetter("values")),
    Feature("turn", Kept.NOWHERE, ("picture",), attrgetter("turn")),
    Feature("field_mm2", Kept.NOWHERE, ("picture",), _field_mm2),
    Feature("preview", Kept.BLOB, ("picture",), methodcaller("preview")),
    Feature("values", Kept.BLOB, ("measured",), _packed),
    Feature("hierarchy", Kept.NOWHERE, ("grey", "settings", "voxels"), _hierarchy),
    Feature("regions", Kept.BLOB, ("hierarchy",), methodcaller("to_bytes")),
    Feature(
        "region_measures",
        Kept.REGION_PROPERTIES,
        ("grey", "measured", "hierarchy", "turn", "field_mm2"),
        _region_measures,
    ),
    Feature("volume_measures", Kept.REGION_PROPERTIES, ("voxels", "hierarchy"), _volume_measures, of="volume"),
]
