"""An archive's exact and near copies, and those that leak from one split into another."""

from dataclasses import dataclass

import numpy as np

from cbir.audit import copies
from cbir.search.cohort import Cohort
from cbir.store import filters
from cbir.store.filters import Where
from cbir.store.reading import Image
from cbir.store.store import Store


@dataclass(frozen=True)
class DuplicateGroup:
    images: list[Image]
    """In the order of adding."""
    exact: bool
    """Whether all have the very same pixels."""

    def __str__(self) -> str:
        return f"{len(self.images)} {'exact' if self.exact else 'near'} copies: {', '.join(self.ids)}"

    @property
    def ids(self) -> list[str]:
        return [image.id for image in self.images]


def duplicates(store: Store, across: str | None, where: Where | None) -> list[DuplicateGroup]:
    """The largest groups first. With `across`, images that lack that key are not looked at."""
    if across is not None:
        filters.require_key(store, across)
    cohort = Cohort(store, where, having=[] if across is None else [across])
    rows, snapshot = np.sort(cohort.rows), cohort.snapshot
    if not len(rows):
        return []
    found = copies.groups(snapshot.column("fingerprint")[rows], snapshot.series[rows], snapshot.digests[rows])
    groups = [[cohort.images[row] for row in rows[places].tolist()] for places in found]
    if across is not None:
        groups = [images for images in groups if len({str(image.properties[across]) for image in images}) > 1]
    groups.sort(key=len, reverse=True)
    return [DuplicateGroup(images, exact=len({image.digest for image in images}) == 1) for images in groups]
