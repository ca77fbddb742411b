"""The search by structures. It has no features of its own, since measures change whenever outlines do."""

from typing import TYPE_CHECKING

from cbir.methods.declarations import Feature, Method

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _comparison(_: "Settings") -> "Comparison":
    from cbir.methods.contract import Comparison
    from cbir.methods.structures import ranking

    return Comparison(ranking.rank, ranking.explain, chance=ranking.CHANCE)


FEATURES: list[Feature] = []
METHODS = [Method("structures", query, "Measured structures", _comparison) for query in ("image", "volume")]
