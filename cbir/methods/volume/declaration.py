"""The default search for a whole volume. It compares the signatures of slices, and so stores nothing of its own."""

from typing import TYPE_CHECKING

from cbir.methods.declarations import Feature, Method

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _comparison(_: "Settings") -> "Comparison":
    from cbir.methods.contract import Chance, Comparison
    from cbir.methods.volume import ranking

    return Comparison(ranking.rank, ranking.explain, chance=Chance(0.66, 0.022))  # type: ignore[arg-type]


def _by_trees(settings: "Settings") -> "Comparison":
    """A 3-D region is sought among the regions of other volumes."""
    from cbir.methods import registry

    return registry.choose("subtree", "mark", settings)


FEATURES: list[Feature] = []
METHODS = [
    Method("default", "volume", "Best available", _comparison),
    Method("default", "volume mark", "Best available", _by_trees),
    Method("subtree", "volume mark", "Region trees", _by_trees),
]
