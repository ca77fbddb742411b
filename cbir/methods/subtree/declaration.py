"""The search by trees of regions, and the trees as they are stored."""

from operator import attrgetter
from typing import TYPE_CHECKING

from cbir.methods import subtree
from cbir.methods.declarations import Feature, Kept, Method
from cbir.methods.subtree.files import MODEL

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _comparison(_: "Settings") -> "Comparison":
    from cbir.methods.contract import Comparison
    from cbir.methods.subtree import outline, ranking

    return Comparison(ranking.rank, ranking.explain, outline.outline)


FEATURES = [
    Feature("described", Kept.NOWHERE, ("grey", "hierarchy"), lambda *parts: subtree.describe(*parts), model=MODEL),
    Feature("tree_summary", Kept.COLUMN, ("described",), attrgetter("summary")),
    Feature("tree", Kept.BLOB, ("described",), attrgetter("packed")),
    Feature("region_features", Kept.REGION_PROPERTIES, ("described",), lambda tree: {"features": tree.features}),
]
METHODS = [Method("subtree", query, "Region trees", _comparison) for query in ("image", "mark", "volume")]
