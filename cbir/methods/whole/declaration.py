"""The default search for a whole image, and the features that it compares."""

from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from cbir.methods import whole
from cbir.methods.declarations import Feature, Kept, Method
from cbir.methods.whole.files import DEEP_HEAD, MODEL

if TYPE_CHECKING:
    from cbir.methods.contract import Comparison
    from cbir.settings import Settings


def _deep_vector(preview: bytes, regions: Any, settings: Any) -> Any:
    """Made from the preview, so that an archive can gain a deep model with its originals offline."""
    from cbir import images

    return whole.deep.describe(images.grey_of(preview, regions.shape), settings.deep)


def _comparison(settings: "Settings") -> "Comparison":
    from cbir.methods.contract import Chance, Comparison
    from cbir.methods.whole import explanation, ranking

    rank = partial(ranking.rank, settings=settings)
    return Comparison(rank, explanation.explain, identical_first=True, chance=Chance(0.676, 0.022))


FEATURES = [
    Feature("signature", Kept.COLUMN, ("grey",), lambda grey: whole.describe(grey), model=MODEL),
    Feature("vector", Kept.LIST, ("signature",), methodcaller("tolist")),
    Feature("fingerprint", Kept.COLUMN, ("grey",), lambda grey: whole.fingerprint(grey)),
    Feature("thumbnail", Kept.COLUMN, ("grey",), lambda grey: whole.thumbnail(grey), revision=2),
    Feature("value_span", Kept.COLUMN, ("measured",), lambda values: whole.value_span(values)),
    Feature("deep", Kept.COLUMN, ("preview", "hierarchy", "settings"), _deep_vector, model=DEEP_HEAD, switch="deep"),
]
METHODS = [Method("default", "image", "Best available", _comparison)]
