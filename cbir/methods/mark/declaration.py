"""The default search for a marked structure, and the maps that it aligns."""

from operator import attrgetter
from typing import TYPE_CHECKING

from cbir.methods import mark
from cbir.methods.declarations import Feature, Kept, Method

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _comparison(_: "Settings") -> "Comparison":
    from cbir.methods.contract import Chance, Comparison
    from cbir.methods.mark import ranking

    return Comparison(ranking.rank, ranking.explain, ranking.outline, chance=Chance(0.47, 0.04))


FEATURES = [
    Feature("maps", Kept.NOWHERE, ("grey", "hierarchy"), lambda grey, regions: mark.describe(grey, regions)),
    Feature("coarse_map", Kept.COLUMN, ("maps",), attrgetter("coarse_map")),
    Feature("fine_map", Kept.BLOB, ("maps",), attrgetter("fine_map")),
]
METHODS = [Method("default", "mark", "Best available", _comparison)]
