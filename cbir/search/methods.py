"""The search methods by name. Each is imported on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cbir.errors import InputError
from cbir.methods.contract import Correspondence, Example, Pool, Ranking
from cbir.settings import Settings

NAMES = ("default", "pattern", "subtree")
COUPLINGS = ("all", "transport")


@dataclass(frozen=True)
class Method:
    rank: Callable[[Sequence[Example], Sequence[Example], Pool], Ranking]
    explain: Callable[[Example, Example], list[Correspondence]]
    outline: Callable[[Example, Example], NDArray[np.bool_]] | None = None
    """The structure that a marked query found, on the working grid of the result."""
    identical_first: bool = False
    """Whether a picture with the query's very pixels scores 1."""


def choose(name: str | None, marked: bool, coupling: str | None, settings: Settings) -> Method:
    if name not in (None, *NAMES):
        raise InputError(f"There is no method {name!r}. Leave it out for the best one, or give pattern or subtree.")
    if coupling not in (None, *COUPLINGS) or (coupling and name != "pattern"):
        raise InputError(f'coupling is "all" or "transport", and only for method="pattern"; it cannot be {coupling!r}.')
    if name == "pattern":
        from cbir.methods.pattern import Coupling
        from cbir.methods.pattern import ranking as pattern

        chosen: Coupling = "transport" if coupling == "transport" else "all"
        return Method(
            partial(pattern.rank, coupling=chosen), partial(pattern.explain, settings=settings, coupling=chosen)
        )
    if name == "subtree":
        from cbir.methods.subtree import ranking as subtree

        return Method(subtree.rank, subtree.explain, partial(_matched_regions, subtree.explain))
    if marked:
        from cbir.methods.mark import ranking as structure

        return Method(structure.rank, structure.explain, structure.outline)
    from cbir.methods.whole import explanation as pairing
    from cbir.methods.whole import ranking as whole

    return Method(partial(whole.rank, deep=bool(settings.deep)), pairing.explain, identical_first=True)


def _matched_regions(
    explain: Callable[[Example, Example], list[Correspondence]], query: Example, found: Example
) -> NDArray[np.bool_]:
    regions = found.features.regions
    mask = np.zeros(regions.shape, bool)
    for pair in explain(query, found):
        if pair.region is not None:
            mask |= regions.mask(pair.region)
    return mask
