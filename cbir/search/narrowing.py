"""Which images or volumes a search may return: its filters, its Cypher query, and whose patients are left out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir import images
from cbir.errors import InputError
from cbir.search import sources
from cbir.search.options import Options
from cbir.search.pool import ArchivePool, ArchiveVolumePool, NoneAllowed, catalogue
from cbir.search.query import ResolvedQuery
from cbir.store.caching.cache import Snapshot
from cbir.store.people import patients
from cbir.store.pictures import reading
from cbir.store.querying import filters, within
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store

_IDENTIFYING_SLICES = 16
"""So many slices of a volume from outside the archive are looked for among the stored ones."""


def pool(
    store: Store, snapshot: Snapshot, like: Sequence[ResolvedQuery], chosen: within.Chosen | None, options: Options
) -> ArchivePool:
    """Raises NoneAllowed if nothing is left."""
    sieve = reading.sieve(store, options.where) if filters.conditions(options.where) else None
    allowed, barred = snapshot.alive, []
    if options.other_patients:
        barred = related(store, snapshot, like[:1] if options.other_patients == "first" else like)
    if names := options.unwanted_ids:
        pictures, slices = within.rows_of(store, names)
        barred += [*pictures.values(), *(row for rows in slices.values() for row in rows)]
    if chosen:
        allowed = allowed & _flags(snapshot, chosen.rows)
    if not like[0].volume:
        regions = None
        if chosen and chosen.of_regions:
            if not chosen.picture_regions:
                raise InputError("within= returns the 3-D regions of volumes. Search with a volume or a slice of one.")
            regions = {row: np.array(numbers, np.intp) for row, numbers in chosen.picture_regions.items()}
            allowed &= _flags(snapshot, list(regions))
        allowed = allowed & ~_flags(snapshot, barred) if barred else allowed
        return ArchivePool(store, snapshot, _required(allowed), options.k, options.per_series, sieve, regions)
    listed = catalogue(store, snapshot)
    passing = listed.any_slice(allowed & _flags(snapshot, sieve(None)) if sieve else allowed)
    passing &= ~listed.any_slice(_flags(snapshot, barred))
    regions = None
    if chosen and chosen.of_regions:
        if not chosen.volume_regions:
            raise InputError("within= returns the regions of pictures, and the query is a volume. Give it a frame.")
        numbers = chosen.volume_regions
        regions = {row: np.array(numbers[name], np.intp) for row, name in enumerate(listed.ids) if name in numbers}
        passing &= np.isin(np.arange(len(passing)), list(regions))
    return ArchiveVolumePool(store, snapshot, _required(passing), options.k, options.per_series, regions)


def _flags(snapshot: Snapshot, rows: Sequence[int]) -> NDArray[np.bool_]:
    """Rows that were added after the snapshot are passed over."""
    flags, listed = np.zeros(len(snapshot.alive), bool), np.array(rows, np.intp)
    flags[listed[listed < len(flags)]] = True
    return flags


def _required(allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if not allowed.any():
        raise NoneAllowed
    return allowed


def related(store: Store, snapshot: Snapshot, examples: Sequence[ResolvedQuery]) -> list[int]:
    """The examples' own images and their copies, and the images of their patients, studies, series and cases."""
    copies, selves, identities = [], [], []
    for example in examples:
        source = example.source
        if isinstance(source, Volume):
            selves += source.rows
            copies += np.flatnonzero(
                np.isin(snapshot.digests, snapshot.digests[_flags(snapshot, source.rows)])
            ).tolist()
        elif isinstance(source, reading.Image):
            selves.append(source.row)
            copies += sources.twins(snapshot, [source.digest]).tolist()
        else:
            if isinstance(source, images.Picture):
                digests, identity = {source.digest}, source.identity
            else:
                source.sections(source.axis, _IDENTIFYING_SLICES)
                digests, identity = source.digests, source.slices[0].header.identity
            # An array or a copy says nothing of its patient, so it is taken for the stored images that have its pixels.
            selves += sources.twins(snapshot, digests).tolist()
            identities.append(identity)
    return copies + selves + patients.related_rows(store, selves, identities)
