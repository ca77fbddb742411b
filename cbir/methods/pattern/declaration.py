"""The search by patterns, and the pattern as it is stored."""

from functools import partial
from typing import TYPE_CHECKING

from cbir.methods import pattern
from cbir.methods.declarations import Feature, Kept, Method
from cbir.methods.pattern.files import PROTOTYPES

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _properties(specimens: "pattern.Pattern", settings: "Settings") -> dict[str, list]:
    return {
        "pattern_mean": specimens.mean.ravel().tolist(),
        "pattern_std": specimens.std.ravel().tolist(),
        "pattern_prior": specimens.prior.tolist(),
        "pattern_prototype": pattern.prototypes(specimens, settings),
    }


def _comparison(settings: "Settings", coupling: "pattern.Coupling") -> "Comparison":
    from cbir.methods.contract import Chance, Comparison
    from cbir.methods.pattern import ranking

    pairs = pattern.capacity(settings) ** 2
    return Comparison(
        partial(ranking.rank, coupling=coupling),
        partial(ranking.explain, settings=settings, coupling=coupling),
        chance=Chance(0.668, 0.028) if coupling == "transport" else Chance(0.544 / pairs, 0.008 / pairs),
    )


FEATURES = [
    Feature("specimens", Kept.NOWHERE, ("grey", "settings"), lambda grey, settings: pattern.describe(grey, settings)),
    Feature("pattern", Kept.COLUMN, ("specimens", "settings"), lambda specimens, settings: specimens.pack(settings)),
    Feature("pattern_properties", Kept.PROPERTIES, ("specimens", "settings"), _properties, model=PROTOTYPES),
]
METHODS = [Method("pattern", "image", "Texture patterns", _comparison, {"coupling": ("all", "transport")})]
