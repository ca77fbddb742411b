"""The one object that users hold. It only delegates, and imports each part when it is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cbir
import hrag
from cbir import upkeep, workers
from cbir.database.local import IDLE_SECONDS, Address
from cbir.database.location import Location, locate
from cbir.settings import Settings
from cbir.store import graph
from cbir.store.pictures import links, reading
from cbir.store.querying import queries
from cbir.store.store import Store
from cbir.store.upgrading import versions

File = str | os.PathLike[str]


def open(location: Location = None, settings: Settings | None = None, *, idle: float = IDLE_SECONDS) -> Archive:
    """Open an archive, making it if it is new, and upgrading it if an earlier version wrote it.

    Args:
        location: A folder, or the URI of a Neo4j server. By default, the one that CBIR_ARCHIVE names, or else the one
            in your data directory.
        settings: They shape a new archive. An existing one refuses others, though `deep` can be switched on later.
        idle: A folder's server is started if need be, and stops so many seconds after its last client has left.

    Example:
        >>> with cbir.open("teaching-file") as opened:
        ...     len(opened)
        24
    """
    store = Store(locate(location), settings, idle)
    archive = Archive(store)
    try:
        upkeep.prepare(store)
        if settings and settings.deep:
            archive.use_deep(settings.deep)
    except BaseException:
        archive.close()
        raise
    return archive


class Archive:
    """Images that can be searched. Threads may share one, and any number of processes may each open their own."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return graph.state(self._store.connection).images

    def __iter__(self) -> Iterator[cbir.Image]:
        """The stored images in the order of adding, fetched a page at a time."""
        return reading.images(self._store, None)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Archive {self.folder or self.address.uri}>"

    def close(self) -> None:
        """Let go of the server. A `with` block does so at its end.

        Example:
            >>> cbir.open("teaching-file").close()
        """
        workers.release()
        self._store.close()

    @property
    def settings(self) -> Settings:
        """Those with which the archive was made."""
        return self._store.settings

    @property
    def revision(self) -> int:
        """A number that changes with every write."""
        return graph.state(self._store.connection).revision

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
        sources: cbir.Sources,
        labels: File | None = None,
        *,
        on: str | None = None,
        column: str | None = None,
        keep: str | Sequence[str] = (),
        patient: str | None = None,
        delimiter: str | None = None,
        sheet: str | None = None,
        folders: str | None = None,
        where: cbir.Where | None = None,
        exclude: str | Sequence[str] = (),
        slices: int | None = None,
        executor: Executor | None = None,
        progress: bool | cbir.Listener = True,
    ) -> cbir.Report:
        """Store every image in some files. What is stored already is passed over, and nothing is ever deleted.

        Args:
            sources: A file, a folder, or a list of them.
            labels: A table that labels these files and no others. All of it is checked before anything is added.
            on: As for `label`.
            column: As for `label`.
            keep: As for `label`.
            patient: As for `label`.
            delimiter: As for `label`.
            sheet: As for `label`.
            folders: As for `label`.
            where: Takes only files whose headers meet these conditions.
            exclude: Leaves out files that match a glob, or one of a list.
            slices: Takes only so many of each series.
            executor: Analyses the images in place of this machine's cores.
            progress: Whether to show a bar, or a function that is given each `Progress`.

        Example:
            >>> archive.add("scans", labels="labels.csv").unchanged
            24
        """
        from cbir.ingest import adding, selection
        from cbir.labels.attaching import TableOptions

        chosen = selection.Selection(sources, exclude, where, slices)
        options = TableOptions(labels, on, column, keep, patient, delimiter, sheet, folders)
        report = adding.add(self._store, chosen, options, executor, progress)
        upkeep.remeasure(self._store)
        return report

    def label(
        self,
        table: File | None = None,
        on: str | None = None,
        *,
        column: str | None = None,
        keep: str | Sequence[str] = (),
        patient: str | None = None,
        delimiter: str | None = None,
        sheet: str | None = None,
        folders: str | None = None,
    ) -> cbir.LabelReport:
        """Give stored images the labels, patients and other columns of a table. One that matches none is an error.

        Args:
            table: A CSV or .xlsx file. Its key column is found by what its cells match.
            on: The kind of key to join on, such as "patient", or any key that images have.
            column: The column that holds the key, if two could.
            keep: Columns to store although they look like names, dates, long codes or free text.
            patient: The column that says who the patient is, or "" for none. By default it is found by its header.
            delimiter: What parts the cells, if it is no comma, semicolon, tab or bar, or is in doubt.
            sheet: The sheet of an .xlsx file, if not its first.
            folders: Takes folders' names for labels, with or without a table: "split/label" names the levels below
                the added folder, `*` passes over one level, and `**` over any number.

        Example:
            >>> archive.label("labels.csv").labelled
            24
        """
        from cbir.labels.attaching import TableOptions, attach

        report = attach(self._store, TableOptions(table, on, column, keep, patient, delimiter, sheet, folders))
        upkeep.remeasure(self._store)
        return report

    def use_deep(self, model: str | None = "facebook/dinov2-small") -> None:
        """Join a deep model to the default search. It needs the `deep` extra, but no originals.

        Args:
            model: A Hugging Face image model, by name or folder. None switches it off.

        Example:
            >>> archive.use_deep(None)
        """
        from cbir.ingest import upgrading

        upgrading.change_settings(self._store, deep=model)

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
        region: str | int | cbir.Region | None = None,
        unlike: Any = (),
        where: cbir.Where | None = None,
        within: str | None = None,
        without: Any = (),
        other_patients: bool | Literal["first"] = False,
        per_series: int | None = 1,
        min_confidence: float = 0.0,
        min_score: float = 0.0,
        coupling: str | None = None,
    ) -> cbir.Hits:
        """Find the images or volumes most like an example, best first. With a mark, find where that structure is.

        Args:
            query: A path, an array, an id, or a list of such examples. `frame` and the mark belong to the first: wrap
                any other in a `Query` to give it its own. A volume's file, folder or id finds whole volumes.
            k: The number of hits.
            method: None for the best search, or the name of another, such as "pattern" or "subtree".
            frame: One frame of a file, or one slice of a volume, to search with as a picture.
            box: A mark as (left, top, right, bottom), in the file's pixels.
            point: A mark as (x, y): the region under it.
            mask: A mark as an array or a picture file.
            region: A mark as a stored region, its id or its number.
            unlike: Counter-examples.
            where: Keeps images whose properties have a value, one of a list, or one in a range `(low, high)`.
            within: A Cypher query. Only the images, volumes or regions that it returns are ranked.
            without: Images or volumes, or their ids, that are never returned.
            other_patients: Leaves out the examples' patients and groups or, if "first", only the first example's.
            per_series: The most hits from one series, or None for no limit.
            min_confidence: Drops hits that are less sure. Below 0.5, a hit may well be chance.
            min_score: Drops hits that score less.
            coupling: For the pattern method, "all" or "transport".

        Example:
            >>> [hit.label for hit in archive.search("knee.dcm", k=3)]
            ['knee', 'knee', 'knee']
        """
        from cbir.search import engine
        from cbir.search.options import Options
        from cbir.search.query import examples

        options = Options(
            k, method, coupling, where, other_patients, per_series, min_score, within, min_confidence, without
        )
        like = examples(query, frame=frame, box=box, point=point, mask=mask, region=region)
        return engine.search(self._store, like, examples(() if unlike is None else unlike), options)

    def images(self, where: cbir.Where | None = None, *, offset: int = 0, limit: int | None = None) -> list[cbir.Image]:
        """List the stored images, in the order of adding.

        Args:
            where: Conditions, as for `search`.
            offset: Passes over so many.
            limit: Gives at most so many.

        Example:
            >>> len(archive.images({"label": "head"}))
            8
        """
        return list(reading.images(self._store, where, offset, limit))

    def volumes(self, where: cbir.Where | None = None) -> list[cbir.Volume]:
        """List the volumes, in the order of adding.

        Args:
            where: Keeps those of which any slice meets these conditions.

        Example:
            >>> shapes = [volume.shape for volume in archive.volumes(where={"modality": "CT"})]
        """
        from cbir.store.stacks import volumes

        return volumes.volumes(self._store, where)

    def volume(self, volume_id: str) -> cbir.Volume:
        """Look up one volume.

        Args:
            volume_id: Its id.

        Example:
            >>> same = [archive.volume(volume.id) for volume in archive.volumes()]
        """
        from cbir.store.stacks import volumes

        return volumes.require(self._store, volume_id)

    def image(self, image_id: str) -> cbir.Image:
        """Look up one stored image.

        Args:
            image_id: Its id.

        Example:
            >>> archive.image(image_id).width
            300
        """
        return reading.require(self._store, image_id)

    def count(self, where: cbir.Where | None = None) -> int:
        """Count the stored images.

        Args:
            where: Conditions, as for `search`.

        Example:
            >>> archive.count({"modality": "CT"})
            8
        """
        return len(reading.rows_where(self._store, where)) if where else len(self)

    def keys(self) -> list[str]:
        """List the keys that `where` takes.

        Example:
            >>> "age" in archive.keys()
            True
        """
        from cbir.store.querying import filters

        return filters.known_keys(self._store)

    def values(self, key: str, where: cbir.Where | None = None, limit: int = 100) -> list[tuple[Any, int]]:
        """List a key's commonest values, each with its number of images.

        Args:
            key: One of `keys()`.
            where: Conditions, as for `search`.
            limit: Gives at most so many.

        Example:
            >>> archive.values("split")
            [('train', 18), ('test', 6)]
        """
        return reading.value_counts(self._store, key, where, limit)

    def preview(self, image_id: str) -> bytes:
        """Give a JPEG of an image, upright and at most 512 pixels a side. It needs no original.

        Args:
            image_id: The image's id.

        Example:
            >>> jpeg = archive.preview(image_id)
        """
        return reading.data(self._store, "preview", [self.image(image_id).row])[0]

    def regions(self, image_id: str) -> list[cbir.Region]:
        """List an image's regions, or a volume's 3-D regions, in preorder, the root first.

        Args:
            image_id: The id of an image or a volume.

        Example:
            >>> archive.regions(image_id)[0].box
            (0, 0, 300, 240)
        """
        from cbir.search import regions

        return regions.regions(self._store, image_id)

    def region_at(self, image_id: str, point: ArrayLike, *, frame: int | None = None) -> cbir.Region:
        """Give the region that a click most likely means. In a volume, it is a 3-D region.

        Args:
            image_id: The id of an image or a volume.
            point: (x, y) in a picture or a slice, or three indices into a volume's array.
            frame: The slice of a volume on which (x, y) lies.

        Example:
            >>> bool(archive.region_at(image_id, (150, 120)).mask()[120, 150])
            True
        """
        from cbir.search import regions

        return regions.region_at(self._store, image_id, point, frame)

    def click_map(self, image_id: str) -> NDArray[np.int32]:
        """Give the number of the region that `region_at` picks, for every pixel on the grid of `hierarchy`.

        Args:
            image_id: The id of an image or a volume.

        Example:
            >>> archive.click_map(image_id).shape
            (205, 256)
        """
        from cbir.search import regions

        features = regions.named(self._store, image_id)
        return hrag.click_map(features.regions, features.grey)

    def hierarchy(self, image_id: str) -> hrag.Regions:
        """Give the same regions as arrays, on the upright working grid: for a picture, at most 256 pixels a side.

        Args:
            image_id: The id of an image or a volume.

        Example:
            >>> archive.hierarchy(image_id).shape
            (205, 256)
        """
        from cbir.search import regions

        return regions.named(self._store, image_id).regions

    def draw(
        self,
        image_id: str,
        *,
        frame: int | None = None,
        patterns: bool = False,
        criterion: str | None = None,
        features: str | None = None,
    ) -> Any:
        """Draw an image's regions at several scales, or a volume in three planes and as a sheet, as a Pillow image.

        Args:
            image_id: The id of an image or a volume.
            frame: One slice of a volume, to draw as an image.
            patterns: Draws the image's specimens and their 3-D projection instead.
            criterion: Draws a full tree that is merged so, as by `hrag.build`.
            features: Draws a full tree on these, as by `hrag.build`.

        Example:
            >>> archive.draw(image_id).save("regions.png")
        """
        from cbir.search import showing

        return showing.stored(self._store, image_id, frame, patterns, criterion=criterion, features=features)

    def annotate(
        self,
        target: Any,
        masks: Any = None,
        *,
        names: Mapping[int, str] | str | None = None,
        frame: int | None = None,
        overwrite: bool = False,
        model_labelled: bool = False,
    ) -> cbir.AnnotationReport:
        """Store outlines that a person drew, as examples for `segment`. If any is refused, none is stored.

        Args:
            target: A stored image or volume, by path or id. Or, with no masks, something that names its own images: a
                table such as regions.csv, a COCO file, a DICOM SEG or RTSTRUCT, or a folder of masks.
            masks: By name: an array on the grid of the file, a mask file, a region, a hit, a list of such parts, or
                None if the structure is not there. Or a label map, as an array or a file; a DICOM SEG or RTSTRUCT; or
                a folder.
            names: The name of each value of a label map, or one name for all of it.
            frame: The masks are of this slice, and are carried through its volume.
            overwrite: Whether they may replace outlines that were drawn before.
            model_labelled: Whether a model made any of them, so that they stay marked so.

        Example:
            >>> archive.annotate("regions.csv", overwrite=True).ids
            ['s...', 's...', 's...', 's...']
        """
        from cbir.structures import annotating

        return annotating.annotate(self._store, target, masks, names, frame, overwrite, model_labelled)

    def carry(self, volume: Any, masks: Mapping[int, Any]) -> NDArray[np.bool_]:
        """The mask of a whole volume, from outlines on a few of its slices. Nothing is stored.

        Args:
            volume: A stored one, by path or id.
            masks: By index along the axis `volume.grid.axis` of its array, the mask of that slice of the array.

        Example:
            >>> masks = [archive.carry(each, {0: None}) for each in archive.volumes()]
        """
        from cbir.structures import carrying

        return carrying.carry(self._store, volume, masks)

    def segment(
        self,
        names: str | Sequence[str] | None = None,
        where: cbir.Where | None = None,
        *,
        executor: Executor | None = None,
        progress: bool | Callable[[int, int], object] = True,
        stop: threading.Event | None = None,
    ) -> cbir.SegmentReport:
        """Learn from the drawn and accepted outlines, and find those structures everywhere else.

        It never changes what a person drew or judged, and redoes only what was found with other examples.

        Args:
            names: The structures to find, with their parts. By default, all.
            where: Looks only in the pictures and volumes that meet these conditions.
            executor: Outlines the images in place of this machine's cores.
            progress: Whether to show a bar, or a function that is told how many are done, and of how many.
            stop: Set it from another thread to end early. What was found is kept.

        Example:
            >>> _ = archive.annotate("regions.csv", overwrite=True)
            >>> archive.segment("disc", where={"label": "head"}).stopped
            False
        """
        from cbir.structures import segmenting

        return segmenting.segment(self._store, names, where, executor, progress, stop)

    def structures(
        self,
        names: str | Sequence[str] | None = None,
        where: cbir.Where | None = None,
        *,
        of: Any = None,
        absent: bool = False,
        order: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> cbir.Structures:
        """The outlined structures with their measures, in the order in which their images were added.

        Args:
            names: Only these, and their parts: "heart" finds its ventricles. By default, all.
            where: Conditions on their images, and on their own `source`, `confidence` and measures.
            of: Only those of one image or volume, by path or id.
            absent: Lists instead what is known not to be there, and what was rejected.
            order: A measure, "confidence" or "name" to sort by; with "-" before it, the largest first.
            offset: Passes over so many.
            limit: Gives at most so many.

        Example:
            >>> archive.structures("lung", where={"source": "found"}, order="confidence", limit=5)
            []
        """
        from cbir.structures import listing

        return listing.structures(self._store, names, where, of, absent, order, offset, limit)

    def structure_values(
        self, key: str, names: str | Sequence[str] | None = None, where: cbir.Where | None = None
    ) -> list[Any]:
        """One value, or None, for each structure that `structures` would list. It is much quicker.

        Args:
            key: A measure, "confidence", "source" or "name".
            names: As for `structures`.
            where: Likewise.

        Example:
            >>> archive.structure_values("area_mm2", "lung")
            []
        """
        from cbir.structures import listing

        return listing.values(self._store, key, names, where)

    def structure(self, structure_id: str) -> cbir.Structure:
        """The structure, or the absence, that has this `structure_id`.

        Example:
            >>> archive.structure(archive.annotate("regions.csv", overwrite=True).ids[0]).name
            'disc'
        """
        from cbir.structures import listing

        return listing.require(self._store, structure_id)

    def accept(self, structure: cbir.Structure | str, *, version: str | None = None) -> cbir.Structure:
        """Make a found outline an example, which `segment` never changes. Doing so twice is harmless.

        Args:
            structure: One that the archive gave, or its id.
            version: With an id, the version that was looked at. If it has changed since, `OutdatedError` is raised.

        Example:
            >>> accepted = [archive.accept(each) for each in archive.structures(where={"confidence": (0.99, None)})]
        """
        from cbir.structures import reviewing

        return reviewing.accept(self._store, structure, version)

    def reject(self, structure: cbir.Structure | str, *, version: str | None = None) -> cbir.Structure:
        """Take a found outline out of the results, and have `segment` leave that name alone there. `accept` undoes it.

        Args:
            structure: One that the archive gave, or its id.
            version: As for `accept`.

        Example:
            >>> rejected = [archive.reject(each) for each in archive.structures(where={"confidence": (None, 0.3)})]
        """
        from cbir.structures import reviewing

        return reviewing.reject(self._store, structure, version)

    def correct(
        self, structure: cbir.Structure | str, mask: Any, *, version: str | None = None, model_labelled: bool = False
    ) -> cbir.Structure:
        """Replace an outline with one that a person drew, which makes it an example.

        Args:
            structure: One that the archive gave, or its id.
            mask: As for one name in `annotate`. None says that the structure is not there.
            version: As for `accept`.
            model_labelled: As for `annotate`.

        Example:
            >>> disc = archive.structure(archive.annotate("regions.csv", overwrite=True).ids[0])
            >>> archive.correct(disc, [disc.mask(), archive.regions(disc.image)[-1]]).source
            'drawn'
        """
        from cbir.structures import reviewing

        return reviewing.correct(self._store, structure, mask, version, model_labelled)

    def delete_structure(self, structure: cbir.Structure | str, *, version: str | None = None) -> bool:
        """Forget an outline, an absence or a rejection, and say whether it was there. `segment` may find it again.

        Args:
            structure: One that the archive gave, or its id.
            version: As for `accept`.

        Example:
            >>> archive.delete_structure(archive.annotate("regions.csv", overwrite=True).ids[0])
            True
        """
        from cbir.structures import reviewing

        return reviewing.delete(self._store, structure, version)

    def define(
        self,
        name: str,
        *,
        code: str | int | None = None,
        scheme: str = "SCT",
        part_of: str | Sequence[str] | None = None,
    ) -> cbir.Concept:
        """Say what a structure's name stands for. Common anatomy is recognised without this.

        Args:
            name: The structure's.
            code: A SNOMED CT code, or a term that pydicom knows. "" takes the code away.
            scheme: The code's scheme, if it is not SNOMED CT.
            part_of: The name or names of which it is a part, in place of those that it had.

        Example:
            >>> archive.define("lv", code="left ventricle", part_of="heart")
            Concept(name='lv', scheme='SCT', code='87878005', part_of=('heart',))
        """
        from cbir.structures import anatomy

        return anatomy.define(self._store, name, code, scheme, part_of)

    def concepts(self) -> list[cbir.Concept]:
        """Every name that a structure has had or is part of, with its code.

        Example:
            >>> names = [concept.name for concept in archive.concepts()]
        """
        from cbir.store.anatomy import concepts

        return concepts.concepts(self._store.connection)

    def evaluate_structures(
        self, names: str | Sequence[str] | None = None, *, progress: bool = True
    ) -> cbir.StructureEvaluation:
        """Find each drawn outline again from the other patients', to tell what Dice to expect of `segment`.

        Args:
            names: Only these, and their parts. By default, all.
            progress: Whether to show a bar.

        Example:
            >>> _ = archive.annotate("regions.csv", overwrite=True)
            >>> archive.evaluate_structures("disc").dice
            {'disc': ...}
        """
        from cbir.evaluation import structures

        return structures.evaluate(self._store, names, progress)

    def export_structures(
        self,
        target: File,
        structures: Sequence[cbir.Structure] | Sequence[str] | str | None = None,
        *,
        format: str | None = None,
        paths: bool = False,
        overwrite: bool = False,
    ) -> int:
        """Write outlines on their sources' own grids, with a table of their measures, and count them.

        Args:
            target: A folder; or NAME.csv for the measures alone, or NAME.json for COCO.
            structures: Some that the archive gave, or their names. By default, all.
            format: "nifti", "png", "coco", "seg" or "csv". By default, PNG for pictures and NIfTI for volumes. A DICOM
                SEG repeats its source's patient header, name and birth date included.
            paths: Whether to name the outlines after their files, which often hold names, and not by ids.
            overwrite: Whether to replace files of the same names.

        Example:
            >>> archive.export_structures("drawn.csv", archive.structures(where={"source": "drawn"})) >= 0
            True
        """
        from cbir.export import structures as exporting

        return exporting.export(self._store, target, structures, format, paths, overwrite)

    def cypher(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float | None = None,
    ) -> cbir.Rows:
        """Run a Cypher query, and give its rows, each a dict by column name.

        Args:
            query: Its text.
            parameters: The values of its `$names`.
            write: Whether it may change the graph.
            timeout: Ends it after so many seconds.

        Example:
            >>> archive.cypher("MATCH (i:Image {label: $label}) RETURN count(*) AS n", {"label": "head"})[0]
            {'n': 8}
        """
        stream = self._run(query, parameters, write, timeout, whole=True)
        return queries.Rows(stream, stream.columns)

    def stream(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float | None = None,
    ) -> cbir.Stream:
        """As `cypher`, with the same `query`, `parameters`, `write` and `timeout`, but fetch rows as they are read.

        Example:
            >>> sum(row["n"] for row in archive.stream("UNWIND range(1, 4) AS n RETURN n"))
            10
        """
        return self._run(query, parameters, write, timeout, whole=False)

    def _run(
        self, query: str, parameters: Mapping[str, Any] | None, write: bool, timeout: float | None, whole: bool
    ) -> cbir.Stream:
        stream = queries.Stream(self._store.connection, query, parameters, write, timeout, whole=whole)
        if write:
            upkeep.follow_query(self._store)
        return stream

    def vectors(self, where: cbir.Where | None = None) -> tuple[NDArray[np.str_], NDArray[np.float32]]:
        """Give the images' ids, and the unit vectors by which the default search compares them.

        Args:
            where: Conditions, as for `search`.

        Example:
            >>> ids, vectors = archive.vectors()
            >>> vectors.shape
            (24, 128)
        """
        from cbir.search import vectors

        return vectors.vectors(self._store, where)

    def link(self, k: int = 10, *, other_patients: bool = False) -> int:
        """Store each image's nearest as SIMILAR relationships, in place of earlier ones, and say how many.

        Args:
            k: The number for each image.
            other_patients: Links no image to its own patient or group.

        Example:
            >>> archive.link(3)
            72
        """
        from cbir.search import linking

        return linking.link(self._store, k, other_patients)

    def evaluate(
        self,
        regions: File | None = None,
        *,
        methods: Sequence[str] | None = None,
        k: int = 10,
        queries: int | None = None,
        where: cbir.Where | None = None,
    ) -> cbir.Evaluation | cbir.RegionEvaluation:
        """Score whole-image search on the stored labels, or search by box on your outlines.

        Args:
            regions: A table of outlined structures. With it, search by box is scored.
            methods: The names of those to score. By default, all.
            k: The number of hits that precision counts.
            queries: Samples at most so many.
            where: Conditions, as for `search`.

        Example:
            >>> list(archive.evaluate(methods=["default"], k=3).methods)
            ['default', 'thumbnail', 'chance']
        """
        from cbir.evaluation import images as evaluation

        return evaluation.evaluate(self._store, regions, methods, k, queries, where)

    def duplicates(self, across: str | None = None, *, where: cbir.Where | None = None) -> list[cbir.DuplicateGroup]:
        """Find groups of exact and near copies.

        Args:
            across: Keeps only groups whose images differ in this key, such as "split".
            where: Conditions, as for `search`.

        Example:
            >>> leaks = archive.duplicates("split")
        """
        from cbir.audit import duplicates

        return duplicates.duplicates(self._store, across, where)

    def audit(
        self, across: str | None = None, *, where: cbir.Where | None = None, progress: bool | cbir.AuditListener = True
    ) -> cbir.Audit:
        """Find copies, leaks between splits, outliers and wrong labels, suggest labels, and draw a map.

        Args:
            across: The key whose values are the splits. By default `split`, `set`, `fold` or the like.
            where: Conditions, as for `search`.
            progress: Whether to show a bar, or a function that is given each stage, the number done and their total.

        Example:
            >>> report = archive.audit()
            >>> worst = [(each.path, each.reason) for each in report.outliers[:5]]
        """
        from cbir.audit import auditing

        return auditing.audit(self._store, across, where, progress)

    def accept_findings(self, findings: cbir.Finding | Iterable[cbir.Finding]) -> int:
        """Store what an audit proposes, and count the findings. Nothing is removed.

        A suggested label is stored with `label_source` "model", as is a suspect's, whose own is kept as `former_label`.
        All copies but the first get its id as `copy_of`.

        Args:
            findings: One of an audit's suggestions, suspects or copies, its `key`, or a list of them.

        Example:
            >>> stored = archive.accept_findings(archive.audit().suggestions[:10])
        """
        from cbir.audit import decisions

        return decisions.accept(self._store, findings)

    def dismiss_findings(self, findings: cbir.Finding | Iterable[cbir.Finding], *, undo: bool = False) -> int:
        """Have later audits leave out findings that are no faults, and count them.

        Args:
            findings: One finding, its `key`, or a list of them.
            undo: Has them listed again.

        Example:
            >>> dismissed = archive.dismiss_findings(archive.audit().outliers[:1])
        """
        from cbir.audit import decisions

        return decisions.dismiss(self._store, findings, undo)

    def set_value(self, ids: str | Sequence[str], key: str, value: str | float | bool | Sequence[str] | None) -> int:
        """Give some images your own value for a key, as a table's cell would, and count the images.

        Args:
            ids: Of images, or of volumes or patients for all their images.
            key: `label`, or any other that is not built in.
            value: A list stands for several findings, and None removes the value.

        Example:
            >>> archive.set_value(archive.images()[0].id, "quality", "blurred")
            1
        """
        from cbir.labels import setting

        return setting.set_value(self._store, ids, key, value)

    def export(
        self,
        target: File,
        format: str | None = None,
        *,
        where: cbir.Where | None = None,
        paths: bool = False,
        overwrite: bool = False,
    ) -> int:
        """Write images and their regions for other programs, and count the images.

        Args:
            target: A file or, for masks, a folder.
            format: "graphml", "csv" or "masks". By default, the target's suffix decides.
            where: Conditions, as for `search`.
            paths: Writes the files' paths too. They often hold names, so by default ids stand in for them.
            overwrite: Replaces what is there.

        Example:
            >>> archive.export("heads.graphml", where={"label": "head"})
            8
        """
        from cbir.export import regions as export

        return export.export(self._store, target, format, where, paths, overwrite)

    def remove(
        self,
        image_id: str | Sequence[str] = (),
        *,
        path: File | None = None,
        patient: str | None = None,
        left: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Remove images, with all that was made from them, and say how many. Your own files are never touched.

        A folder's server restarts to erase them from its files, so remove many in one call.

        Args:
            image_id: The id of an image or a volume, or a list of them.
            path: Or a file or folder.
            patient: Or a patient's id or pseudonym.
            left: Takes only those whose path now holds another picture.
            dry_run: Only counts them.

        Example:
            >>> archive.remove(patient="MRN-0001", dry_run=True)
            2
        """
        from cbir.store.removing import removal

        ids = removal.choose(self._store, image_id, path, patient, left)
        if not dry_run:
            removal.remove(self._store, ids)
            upkeep.remeasure(self._store)
        return len(ids)

    def status(self) -> dict[str, Any]:
        """Say what the archive holds, and how to reach it.

        Example:
            >>> archive.status()["images"]
            24
        """
        state, address = graph.state(self._store.connection), self.address
        return {
            "folder": self.folder and str(self.folder),
            **graph.census(self._store.connection),
            "revision": state.revision,
            "features": dict(each.split(":") for each in versions.all_versions(state.settings)),
            "links": links.freshness(self._store.connection),
            "settings": asdict(state.settings),
            "uri": address.uri,
            "username": address.username,
            "password_file": self._store.folder and str(self._store.folder.password),
            "key_file": str(self._store.pseudonyms.key_file),
        }
