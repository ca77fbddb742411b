"""The search by trees of regions, and the trees as they are stored."""

from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from cbir.methods import subtree
from cbir.methods.declarations import Feature, Kept, Method, QueryKind
from cbir.methods.subtree.files import MODEL

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


_CHANCE: dict[QueryKind, tuple[float, float]] = {"image": (0.29, 0.035), "mark": (0.56, 0.058), "volume": (0.42, 0.03)}


def _comparison(query: QueryKind, _: "Settings") -> "Comparison":
    from cbir.methods.contract import Chance, Comparison
    from cbir.methods.subtree import outline, ranking

    return Comparison(ranking.rank, ranking.explain, outline.outline, chance=Chance(*_CHANCE[query]))


FEATURES = [
    Feature("described", Kept.NOWHERE, ("grey", "hierarchy"), lambda *parts: subtree.describe(*parts), model=MODEL),
    Feature("tree_summary", Kept.COLUMN, ("described",), attrgetter("summary")),
    Feature("tree", Kept.BLOB, ("described",), attrgetter("packed")),
    Feature("region_features", Kept.REGION_PROPERTIES, ("described",), lambda tree: {"features": tree.features}),
]
METHODS = [Method("subtree", query, "Region trees", partial(_comparison, query)) for query in _CHANCE]
