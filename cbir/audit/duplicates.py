"""An archive's exact and near copies, and those that leak from one split into another."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from more_itertools import chunked

from cbir.audit import copies
from cbir.audit.findings import Copies, DuplicateGroup
from cbir.methods.whole import thumbnails
from cbir.search.cohort import Cohort
from cbir.store.pictures import reading
from cbir.store.querying import filters
from cbir.store.querying.filters import Where
from cbir.store.store import Store

_PAGE = 5000


def duplicates(store: Store, across: str | None, where: Where | None) -> list[DuplicateGroup]:
    """The largest groups first. With `across`, images that lack that key are not looked at."""
    if across is not None:
        filters.require_key(store, across)
    found = find(Cohort(store, where, having=[] if across is None else [across]))
    return [group for group in found if across is None or leaks([each.properties.get(across) for each in group.images])]


def leaks(values: Sequence[Any]) -> bool:
    return len({str(value) for value in values if value is not None}) > 1


def find(cohort: Cohort) -> list[DuplicateGroup]:
    rows, snapshot = np.sort(cohort.rows), cohort.snapshot
    if not len(rows):
        return []
    owners = {row: volume.id for volume in cohort.volumes for row in volume.rows}
    pictures = copies.Pictures(
        snapshot.column("signature")[rows],
        thumbnails.unpack(snapshot.column("thumbnail")[rows]),
        snapshot.digests[rows],
        snapshot.series[rows],
        cohort.coded(owners.items())[rows],
        lambda places: reading.data(cohort.store, "preview", rows[places].tolist()),
    )
    found = sorted((rows[places].tolist() for places in copies.groups(pictures)), key=len, reverse=True)
    wanted = chunked((row for group in found for row in group), _PAGE)
    images = {image.row: image for page in wanted for image in reading.at_rows(cohort.store, page)}

    def volumes_of(group: list[int]) -> tuple[str, ...]:
        ids = tuple(dict.fromkeys(owners.get(row, "") for row in group))
        return ids if all(ids) and len(ids) > 1 else ()

    sizes = Counter(owners.values())
    shared = Counter((ids[0], other) for group in found if (ids := volumes_of(group)) for other in ids[1:])
    groups = []
    for group in found:
        ids, members = volumes_of(group), [images[row] for row in group]
        whole = all(shared[ids[0], other] >= copies.SHARED * min(sizes[ids[0]], sizes[other]) for other in ids[1:])
        groups.append(DuplicateGroup(members, len({each.digest for each in members}) == 1, list(ids) if whole else []))
    return groups


def gathered(groups: Sequence[DuplicateGroup], across: str | None) -> list[Copies]:
    """The groups, with all those of the same volumes as one. Leaks come first."""
    alike: dict[tuple[str, ...], list[DuplicateGroup]] = {}
    fullest: dict[str, tuple[str, ...]] = {}
    for group in sorted(groups, key=lambda group: -len(group.volumes)):
        ids = tuple(group.volumes or group.ids)
        known = fullest.get(ids[0], ())
        ids = known if set(ids) <= set(known) else ids  # A third copy may lack some of the slices.
        fullest |= dict.fromkeys(group.volumes, ids)
        alike.setdefault(ids, []).append(group)
    found = []
    for ids, each in alike.items():
        complete = [group for group in each if len(group.volumes) == len(each[0].volumes)]
        shown = complete[len(complete) // 2]
        images = list({image.in_volume if shown.volumes else image.id: image for image in shown.images}.values())
        values = (image.properties.get(across or "") for image in images)
        texts = [None if value is None else "|".join(map(str, np.ravel(value))) for value in values]
        paths, previews = [image.path for image in images], [image.id for image in images]
        found.append(Copies(list(ids), paths, previews, all(group.exact for group in each), bool(shown.volumes), texts))
    return sorted(found, key=lambda each: len(each.splits) < 2)
