"""The default search for a marked structure, the maps that it aligns, and the codes by which regions propose places."""

from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from cbir.methods import mark
from cbir.methods.declarations import Feature, Kept, Method

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings

MODEL = Path(__file__).with_name("model.npz")


def _comparison(_: "Settings") -> "Comparison":
    from cbir.methods.contract import Comparison
    from cbir.methods.mark import ranking

    return Comparison(ranking.rank, ranking.explain, ranking.outline)


FEATURES = [
    Feature("maps", Kept.NOWHERE, ("grey", "hierarchy"), lambda grey, regions: mark.describe(grey, regions)),
    Feature("coarse_map", Kept.COLUMN, ("maps",), attrgetter("coarse_map")),
    Feature("fine_map", Kept.BLOB, ("maps",), attrgetter("fine_map")),
    Feature("coded", Kept.NOWHERE, ("grey", "hierarchy"), lambda *parts: mark.describe_regions(*parts), model=MODEL),
    Feature("region_codes", Kept.COLUMN, ("coded",), attrgetter("codes")),
    Feature("region_windows", Kept.COLUMN, ("coded",), attrgetter("windows")),
]
METHODS = [Method("default", "mark", "Best available", _comparison)]
