"""The one object that users hold. It only delegates, and imports each part when it is first needed."""

from __future__ import annotations

import os
import threading
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cbir.database.local import IDLE_SECONDS
from cbir.database.location import Location, locate
from cbir.settings import Settings
from cbir.store import graph, links, queries, reading
from cbir.store.store import Store

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from concurrent.futures import Executor

    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    import hrag
    from cbir.audit.duplicates import DuplicateGroup
    from cbir.database.local import Address
    from cbir.evaluation.images import Evaluation, RegionEvaluation
    from cbir.ingest.adding import Listener
    from cbir.ingest.report import Report
    from cbir.ingest.selection import Sources
    from cbir.ingest.workers import Workers
    from cbir.labels.attaching import LabelReport
    from cbir.search.hits import Hits
    from cbir.search.stored import Region
    from cbir.store.filters import Where

File = str | os.PathLike[str]


def open(location: Location = None, settings: Settings | None = None, *, idle: float = IDLE_SECONDS) -> Archive:
    """Open the archive in a folder or at a Neo4j URI, making it if it is new.

    A folder's server is started if need be, and stops `idle` seconds after its last client has left. `settings` shape a
    new archive, and are refused if an existing one has others; only `deep` can be switched on later.
    """
    archive = Archive(Store(locate(location), settings, idle))
    if settings and settings.deep:
        try:
            archive.use_deep(settings.deep)
        except BaseException:
            archive.close()
            raise
    return archive


class Archive:
    """Images that can be searched. Threads may share one, and any number of processes may each open their own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._workers: Workers | None = None
        self._adding = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return graph.state(self._store.connection).images

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Archive {self.folder or self.address.uri}>"

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        self._store.close()

    @property
    def settings(self) -> Settings:
        return self._store.settings

    @property
    def folder(self) -> Path | None:
        """None for an archive on an outside server."""
        return self._store.folder.root if self._store.folder else None

    @property
    def address(self) -> Address:
        """The `uri`, `username`, `password` and `database` for any other Bolt client."""
        return self._store.connection.address

    def add(
        self,
        sources: Sources,
        labels: File | None = None,
        *,
        on: str | None = None,
        where: Where | None = None,
        exclude: str | Sequence[str] = (),
        slices: int | None = None,
        executor: Executor | None = None,
        progress: bool | Listener = True,
    ) -> Report:
        """Store every image in a file, a folder or a list of them. What is stored already is passed over.

        `labels` and `on` are as for `label`. `where` chooses files by their headers, `exclude` leaves out those that
        match a glob, and `slices` takes only so many of each series. `executor` analyses the images in place of this
        machine's cores. `progress` is whether to show a bar, or a function that is given each `Progress`.
        """
        from cbir.ingest import adding, selection, workers
        from cbir.labels import attaching as labelling
        from cbir.labels import table

        chosen = selection.Selection(sources, exclude, where, slices)
        rows = None if labels is None else table.read_table(labels)
        if rows:
            labelling.key_column(rows, on, None)  # A table that cannot be joined is refused before hours of work.
        with self._adding, adding.listening(progress) as listener:
            self._workers = self._workers or workers.Workers()
            report = adding.Adding(self._store, chosen, listener).run(self._workers, executor)
        if rows:
            report.labels = labelling.attach(self._store, rows, on, None)
        return report

    def label(self, table: File, on: str | None = None, *, column: str | None = None) -> LabelReport:
        """Give images the `label`, `group` and other columns of a CSV table.

        Rows are joined on their path, file name or id, or on the key that `on` names, such as "patient". `column` says
        which column holds that key, if its header is unusual.
        """
        from cbir.labels import attaching as labels
        from cbir.labels.table import read_table

        return labels.attach(self._store, read_table(table), on, column)

    def use_deep(self, model: str | None = "facebook/dinov2-small") -> None:
        """Join a Hugging Face image model, by name or folder, to the default search. None switches it off."""
        from cbir.ingest import deepening

        deepening.use_deep(self._store, model)

    def search(
        self,
        query: Any = None,
        k: int = 10,
        *,
        method: str | None = None,
        frame: int | None = None,
        box: ArrayLike | None = None,
        point: ArrayLike | None = None,
        mask: ArrayLike | File | None = None,
        region: str | int | Region | None = None,
        unlike: Any = (),
        where: Where | None = None,
        other_patients: bool = False,
        per_series: int | None = 1,
        min_score: float = 0.0,
        coupling: str | None = None,
    ) -> Hits:
        """The `k` images most like a path, an array, an image's id, or a list of such examples; best first.

        With a `box`, `point`, `mask` or `region`, each hit says where that structure is. These and `frame` belong to
        the first example; wrap any other in a `Query` to give it its own. `unlike` lists counter-examples.
        `method` is None for the best search, "pattern" (with a `coupling` of "all" or "transport") or "subtree".
        `where` keeps images whose properties have a value, one of a list, or one in a range `(low, high)`.
        `other_patients` leaves out the examples' patients and groups, and `per_series` limits each series' hits.
        """
        from cbir.search import engine
        from cbir.search.query import examples

        options = engine.Options(k, method, coupling, where, other_patients, per_series, min_score)
        like = examples(query, frame=frame, box=box, point=point, mask=mask, region=region)
        return engine.search(self._store, like, examples(() if unlike is None else unlike), options)

    def images(self, where: Where | None = None, *, offset: int = 0, limit: int | None = None) -> list[reading.Image]:
        """The stored images, in the order of adding."""
        return list(reading.images(self._store, where, offset, limit))

    def image(self, image_id: str) -> reading.Image:
        return reading.require(self._store, image_id)

    def count(self, where: Where | None = None) -> int:
        return len(reading.rows_where(self._store, where)) if where else len(self)

    def keys(self) -> list[str]:
        """The keys that `where` takes."""
        from cbir.store import filters

        return filters.known_keys(self._store)

    def values(self, key: str, where: Where | None = None, limit: int = 100) -> list[tuple[Any, int]]:
        """A key's commonest values, each with its number of images."""
        return reading.value_counts(self._store, key, where, limit)

    def preview(self, image_id: str) -> bytes:
        """A JPEG of an image, at most 512 pixels a side. It needs no original."""
        return reading.data(self._store, "preview", [self.image(image_id).row])[0]

    def regions(self, image_id: str) -> list[Region]:
        """An image's stored regions in preorder, the root first."""
        from cbir.search import stored

        return stored.regions(self._store, image_id)

    def hierarchy(self, image_id: str) -> hrag.Regions:
        """The same regions as arrays, on a grid of at most 256 pixels a side."""
        from cbir.search import stored

        return stored.Stored(self._store, self.image(image_id)).regions

    def cypher(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float | None = None,
    ) -> queries.Rows:
        """A query's rows, each a dict by column name. It may write only if `write` is true."""
        stream = self.stream(query, parameters, write=write, timeout=timeout)
        return queries.Rows(stream, stream.columns)

    def stream(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float | None = None,
    ) -> queries.Stream:
        """As `cypher`, but rows are fetched as they are read."""
        return queries.Stream(self._store.connection, query, parameters, write, timeout)

    def vectors(self, where: Where | None = None) -> tuple[NDArray[np.str_], NDArray[np.float32]]:
        """The images' ids, and the unit vectors by which the default search compares them."""
        from cbir.search import vectors

        return vectors.vectors(self._store, where)

    def link(self, k: int = 10, *, other_patients: bool = False) -> int:
        """Store each image's `k` nearest as SIMILAR relationships, in place of earlier ones, and say how many."""
        from cbir.search import linking

        return linking.link(self._store, k, other_patients)

    def evaluate(
        self,
        regions: File | None = None,
        *,
        methods: Sequence[str] | None = None,
        k: int = 10,
        queries: int | None = None,
        where: Where | None = None,
    ) -> Evaluation | RegionEvaluation:
        """Score whole-image search on the stored labels or, given a table of `regions`, search by box on those."""
        from cbir.evaluation import images as evaluation

        return evaluation.evaluate(self._store, regions, methods, k, queries, where)

    def duplicates(self, across: str | None = None, *, where: Where | None = None) -> list[DuplicateGroup]:
        """Groups of exact and near copies. With `across`, only those whose images differ in that key."""
        from cbir.audit import duplicates

        return duplicates.duplicates(self._store, across, where)

    def export(
        self,
        target: File,
        format: str | None = None,
        *,
        where: Where | None = None,
        paths: bool = False,
        overwrite: bool = False,
    ) -> int:
        """Write images and regions as "graphml", "csv" or "masks", and count the images. Ids stand in for paths."""
        from cbir.export import regions as export

        return export.export(self._store, target, format, where, paths, overwrite)

    def remove(
        self,
        image_id: str | Sequence[str] = (),
        *,
        path: File | None = None,
        patient: str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Remove images by id, by file or folder, or by a patient's id or pseudonym, and say how many.

        Their regions, previews and cached features go too. Users' own files are never touched.
        """
        from cbir.store import removal

        ids = removal.choose(self._store, image_id, path, patient)
        return len(ids) if dry_run else removal.remove(self._store, ids)

    def status(self) -> dict[str, Any]:
        """What the archive holds, and how to reach it."""
        state, address = graph.state(self._store.connection), self.address
        return {
            "folder": self.folder and str(self.folder),
            **graph.census(self._store.connection),
            "revision": state.revision,
            "links": links.freshness(self._store.connection),
            "settings": asdict(state.settings),
            "uri": address.uri,
            "username": address.username,
            "password_file": self._store.folder and str(self._store.folder.password),
            "key_file": str(self._store.pseudonyms.key_file),
        }
