"""Each image's nearest neighbours, as SIMILAR relationships."""

from numbers import Integral

from more_itertools import chunked

from cbir.errors import InputError
from cbir.search import vectors
from cbir.search.cohort import Cohort
from cbir.store import links
from cbir.store.store import Store

MAX_K = 100
_LINKS = 10_000
"""The most that one transaction makes."""


def link(store: Store, k: int, other_patients: bool) -> int:
    if not isinstance(k, Integral) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K}, not {k!r}")
    cohort = Cohort(store, None)
    links.begin(store.connection)
    if cohort.images:
        found = cohort.nearest(vectors.of_rows(cohort.snapshot), k, other_patients, per_series=None)
        # The links that are replaced may be many more than the new ones.
        for batch in chunked(found, min(_LINKS // k, 500)):
            rows, nearest, cosines = zip(*batch, strict=True)
            scores = [vectors.score(each).tolist() for each in cosines]
            links.replace(store.connection, rows, [each.tolist() for each in nearest], scores)
    return links.finish(store.connection, cohort.snapshot.state, by_group=other_patients)
