"""Many searches among one set of stored images, without a visit to the graph for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.search import vectors
from cbir.search.neighbours import Codes, Neighbours, Vectors
from cbir.store.caching.cache import Stale
from cbir.store.people import patients
from cbir.store.pictures import annotation, reading
from cbir.store.querying import filters
from cbir.store.querying.filters import Where
from cbir.store.stacks import volumes
from cbir.store.stacks.volumes import Volume
from cbir.store.store import Store


@dataclass(frozen=True)
class Item:
    """A picture, or a whole volume."""

    row: int
    """Its own, or its middle slice's."""
    rows: Sequence[int]
    volume: Volume | None = None


class Cohort:
    """The images that pass a filter and have a value for every key in `having`, in the order of their paths."""

    def __init__(self, store: Store, where: Where | None, having: Sequence[str] = ()) -> None:
        self.store, self.snapshot = store, store.cache.snapshot()
        count = len(self.snapshot.alive)
        rows = [row for row in reading.rows_where(store, where) if row < count and self.snapshot.alive[row]]
        listed = sorted(
            annotation.by_row(store.connection, rows, ["i.path", "i.frame", "i.id"]), key=lambda row: row[1:3]
        )
        self.rows = np.array([row[0] for row in listed], np.intp)
        self._values = {key: {row[0]: row[n] for row in listed} for n, key in enumerate(("path", "frame", "id"), 1)}
        for key in having:
            self.rows = np.array([row for row in self.rows.tolist() if row in self.values(key)], np.intp)
        self._fetched: dict[int, reading.Image] = {}
        self.members = np.zeros(count, bool)
        self.members[self.rows] = True

    def image(self, row: int) -> reading.Image:
        if row not in self._fetched:
            (self._fetched[row],) = reading.at_rows(self.store, [row])
        return self._fetched[row]

    @cached_property
    def images(self) -> dict[int, reading.Image]:
        return dict(zip(self.rows.tolist(), reading.at_rows(self.store, self.rows.tolist()), strict=True))

    def values(self, key: str) -> dict[int, Any]:
        """By row, for those that have one. A label that a model suggested counts as none."""
        if key not in self._values:
            value, parameters = filters.expression(self.store, key, "key")
            value = annotation.GIVEN_LABEL if key == "label" else value
            found = annotation.by_row(self.store.connection, self.rows.tolist(), [value], **parameters)
            if len(found) < len(self.rows):
                raise Stale
            self._values[key] = {row: value for row, value in found if value is not None}
        return self._values[key]

    def suggested(self) -> set[int]:
        """The rows whose labels a model suggested."""
        sources = annotation.by_row(self.store.connection, self.rows.tolist(), ["i.label_source"])
        return {row for row, source in sources if source == annotation.MODEL}

    def coded(self, values: Iterable[tuple[int, Any]]) -> NDArray[np.int32]:
        """For each row, a number from 1 that stands for its value, or 0 if it has none."""
        numbers: dict[str, int] = {}
        codes = np.zeros(len(self.members), np.int32)
        for row, value in values:
            if value is not None:
                codes[row] = numbers.setdefault(str(value), len(numbers) + 1)
        return codes

    @cached_property
    def volumes(self) -> list[Volume]:
        """Those with a slice here."""
        count = len(self.members)
        return [
            each for each in volumes.volumes(self.store) if max(each.rows) < count and self.members[each.rows].any()
        ]

    def items(self, uniform: str | None = None) -> list[Item]:
        """Each volume once, and every other image. One whose slices differ in the key `uniform` counts as those."""
        values = self.values(uniform) if uniform else {}
        whole: dict[Any, Any] = {}
        for volume in self.volumes:
            rows = [row for row in volume.rows if self.members[row]]
            if not uniform or (len(rows) == len(volume.rows) and len({str(values.get(row)) for row in rows}) == 1):
                whole |= dict.fromkeys(rows, Item(rows[len(rows) // 2], rows, volume))
        found = (whole.get(row) or Item(row, (row,)) for row in self.rows.tolist())
        return list({item.row: item for item in found}.values())

    def vectors(self, items: Sequence[Item]) -> Vectors:
        """A volume's is the direction of its slices' mean."""
        every = vectors.of_rows(self.snapshot)
        found = every[[item.row for item in items]]
        for n, item in enumerate(items):
            if item.volume:
                mean = every[item.rows].mean(axis=0)
                found[n] = mean / max(np.linalg.norm(mean), 1e-9)
        return found

    @cached_property
    def _kin(self) -> list[Codes]:
        """Images that share a code in any of these are what `other_patients` leaves out."""
        rows, *columns = [*zip(*patients.ties(self.store, self.rows.tolist()), strict=True)] or [()]
        kin: list[NDArray[Any]] = [self.coded(zip(rows, column, strict=True)) for column in columns]
        kin.append(self.snapshot.digests * self.members)
        return [codes for codes in kin if codes.any()]

    def relate(self, codes: Codes) -> None:
        """Count as kin, too, the rows that share a code."""
        self._kin.append(codes)

    def others(self, row: int) -> NDArray[np.bool_]:
        """Which rows a search with this one may return, if it leaves out its patient."""
        allowed = self.members.copy()
        allowed[row] = False
        for codes in self._kin:
            if codes[row]:
                allowed &= codes != codes[row]
        return allowed

    def apart(self, queries: Sequence[int], among: Sequence[int], kin: bool = True) -> list[tuple[Codes, Codes]]:
        """The codes by which `Neighbours.others` keeps rows from themselves, and from their kin."""
        ours, theirs = np.array(queries, np.intp), np.array(among, np.intp)
        return [(ours + 1, theirs + 1), *((codes[ours], codes[theirs]) for codes in (self._kin if kin else ()))]

    def nearest(
        self, queries: Sequence[Item], among: Sequence[Item], k: int, kin: bool = False
    ) -> tuple[NDArray[np.intp], Vectors]:
        """For each query, the places in `among` of its `k` nearest, one of a series, and their cosines.

        They are other patients' unless `kin` are allowed.
        """
        ours, theirs = ([item.row for item in items] for items in (queries, among))
        index = Neighbours(self.vectors(among))
        return index.others(self.vectors(queries), k, self.apart(ours, theirs, not kin), self.snapshot.series[theirs])

    def families(self) -> NDArray[np.int32]:
        """For each row, a number that it shares with its kin and with theirs."""
        from scipy.sparse import coo_array, csgraph

        ends = [np.zeros((2, 0), np.intp)]
        for codes in self._kin:
            rows = np.flatnonzero(codes)
            _, first, which = np.unique(codes[rows], return_index=True, return_inverse=True)
            ends.append(np.stack([rows, rows[first[which]]]))
        first, second = np.hstack(ends)
        ties = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(self.members),) * 2)
        return csgraph.connected_components(ties, directed=False)[1]
