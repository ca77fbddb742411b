"""The unit vectors by which the default search compares images."""

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole import ranking as whole
from cbir.store.caching.cache import Snapshot
from cbir.store.pictures import reading
from cbir.store.querying.filters import Where
from cbir.store.store import Store


def vectors(store: Store, where: Where | None) -> tuple[NDArray[np.str_], NDArray[np.float32]]:
    """Ids and vectors, in the order of adding."""
    snapshot = store.cache.snapshot()
    ids = {image.row: image.id for image in reading.images(store, where) if image.row < len(snapshot.alive)}
    if not snapshot.alive.any():
        return np.array([], str), np.zeros((0, 0), np.float32)
    return np.array(list(ids.values()), str), of_rows(snapshot)[list(ids)]


def of_rows(snapshot: Snapshot) -> NDArray[np.float32]:
    return whole.vectors(snapshot.column, snapshot.settings)


def score(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.clip((1 + cosines) / 2, 0, 1)
