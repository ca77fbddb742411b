"""Each image's nearest neighbours, as SIMILAR relationships."""

from numbers import Integral

import numpy as np
from more_itertools import chunked

from cbir.errors import InputError
from cbir.search import vectors
from cbir.search.cohort import Cohort
from cbir.search.neighbours import Neighbours
from cbir.store.pictures import links
from cbir.store.store import Store

MAX_K = 100
_LINKS = 10_000
"""The most that one transaction makes."""


def link(store: Store, k: int, other_patients: bool) -> int:
    if not isinstance(k, Integral) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K}, not {k!r}")
    cohort = Cohort(store, None)
    links.begin(store.connection)
    if len(rows := np.sort(cohort.rows)):
        every = vectors.of_rows(cohort.snapshot)[rows]
        places, cosines = Neighbours(every).others(every, k, cohort.apart(rows.tolist(), rows.tolist(), other_patients))
        # The links that are replaced may be many more than the new ones.
        for batch in chunked(range(len(rows)), min(_LINKS // k, 500)):
            nearest = [rows[places[n][places[n] >= 0]].tolist() for n in batch]
            links.replace(store.connection, rows[batch].tolist(), nearest, vectors.score(cosines[batch]).tolist())
    return links.finish(store.connection, cohort.snapshot.state, by_group=other_patients)
