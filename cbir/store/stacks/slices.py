"""Stored images that have a place in the patient, and which of them belong together."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from more_itertools import map_reduce

from cbir import images
from cbir.store import graph
from cbir.store.store import Store

FEWEST_WITHOUT_UID = 3
"""Two pictures in a folder may lie in line by chance."""
SIZES = "[size IN [i.spacing_x, i.spacing_y, i.slice_thickness] | coalesce(toFloatOrNull(size), 0.0)]"
_FIELDS = f"""[i.id, i.serial, i.path, i.file_checksum, i.file_frames, i.digest, i.pixel_hash, i.file_place, i.turn,
    i.grey_scale, i.left_path IS NOT NULL, i.in_volume, i.series, i.patient, i.study, {SIZES}]"""


@dataclass(frozen=True)
class Slice:
    id: str
    row: int
    path: str
    checksum: str
    frames: int
    digest: str
    pixel_hash: str
    file_place: str
    turn: str | None
    scale: str | None
    left: bool
    volume: str | None
    series: str | None
    patient: str | None
    study: str | None
    sizes: list[float]
    """Its pixels' width and height and its thickness, in mm, with 0 for what is unknown."""

    @cached_property
    def place(self) -> "images.Place":
        """A table may have given the sizes that the file lacks."""
        place = images.Place.from_json(self.file_place)
        if place.measured or not place.through or not all(self.sizes):
            return place
        steps = np.array([place.across, place.down, place.through])
        across, down, through = steps * (self.sizes / np.linalg.norm(steps, axis=1))[:, None]
        origin = place.origin + place.index * (through - place.through)
        across, down, through, origin = (tuple(each.tolist()) for each in (across, down, through, origin))
        return replace(place, measured=True, across=across, down=down, through=through, origin=origin)

    @property
    def folder(self) -> str:
        """With its last separator. The path may come from another system."""
        return re.sub(r"[^/\\]*$", "", self.path)


def _slices(run: Callable[..., list[Any]], condition: str, **parameters: Any) -> list[Slice]:
    query = f"MATCH (i:Image) WHERE {condition} AND i.file_place IS NOT NULL RETURN collect({_FIELDS})"
    return sorted((Slice(*row) for row in run(query, **parameters)[0][0]), key=lambda each: each.row)


def of_series(store: Store, series: str) -> list[Slice]:
    return _slices(store.connection.rows, "i.series = $series", series=series)


class Token(NamedTuple):
    volumes: int
    """How many the series has."""
    images: tuple[int | None, ...]
    """It changes whenever the series' images do."""


def token(run: Callable[..., list[Any]], series: str) -> Token:
    query = """MATCH (i:Image {series: $series}) WITH [count(i), max(i.serial), max(i.unsorted)] AS images
        RETURN COUNT { (:Volume {series: $series}) }, images"""
    volumes, held = run(query, series=series)[0]
    return Token(volumes, tuple(held))


def sort(slices: Sequence[Slice], blanks: Sequence["images.Place"]) -> list[tuple["images.Layout", list[Slice]]]:
    """One series' volumes, whose `slices` are rows or, at `blanks`, None. With each are its members in order.

    A file of many frames has volumes of its own. So have the slices whose places other pictures have since taken.
    """
    taken = {(each.path, each.place.origin) for each in slices if not each.left}
    all_left = 2 * sum(each.left for each in slices) >= len(slices)

    def apart(each: Slice) -> object:
        if each.frames > 1:
            return each.path, each.checksum
        return each.left and (all_left or (each.path, each.place.origin) in taken)

    found = []
    for key, group in map_reduce(slices, apart).items():
        filled = {(each.place.origin, each.place.kind, each.place.moment) for each in group}
        empty = [each for each in blanks if key is False and (each.origin, each.kind, each.moment) not in filled]
        places, digests = [each.place for each in group] + empty, [each.digest for each in group] + [""] * len(empty)
        for grid in images.find_volumes(places, digests):
            members = [group[n] if n is not None and n < len(group) else None for n in grid.slices]
            if any(members):
                rows = tuple(each.row if each else None for each in members)
                found.append((replace(grid, slices=rows, repeats={}), list(filter(None, members))))
    return found


def blanks_of(store: Store, series: str) -> list["images.Place"]:
    """Where the series has files that were skipped as blank."""
    noted = store.connection.value("MATCH (s:Series {id: $series}) RETURN s.blanks", series=series) or ()
    return [images.Place.from_json(text) for text in sorted({each.partition(" ")[2] for each in noted})]


def note_blanks(transaction: graph.Transaction, series: str | None, folder: str, places: Mapping[str, str]) -> None:
    """Have a series' volumes leave room for these blank files, each a path and its place. Only a hash of the path is
    kept. Where the series has no UID, it is the one that the folder's slices made."""
    match = "MATCH (s:Series {id: $series})"
    if not series:
        match = """MATCH (s:Series)-[:IMAGE]->(i:Image) WHERE i.path STARTS WITH $folder AND s.number IS NULL
            AND i.left_path IS NULL AND i.file_frames = 1
            AND NOT substring(i.path, size($folder)) CONTAINS $separator"""
    noted = {hashlib.sha256(path.encode()).hexdigest()[:8]: place for path, place in places.items()}
    transaction.run(
        f"""{match} WITH DISTINCT s WHERE NOT all(each IN $noted WHERE each IN coalesce(s.blanks, []))
        SET s.blanks = [each IN coalesce(s.blanks, []) WHERE NOT left(each, 8) IN $names] + $noted
        WITH s MATCH (s)-[:IMAGE]->(slice) WHERE slice.file_place IS NOT NULL SET slice.unsorted = $revision""",
        series=series,
        folder=folder,
        separator=folder[-1],
        names=list(noted),
        noted=[f"{name} {place}" for name, place in noted.items()],
        revision=transaction.state.revision,
    )


def any_unsorted(store: Store) -> bool:
    return bool(store.connection.value("MATCH (i:Image) WHERE i.unsorted IS NOT NULL RETURN true LIMIT 1"))


def sharing_a_scale(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The files of one frame among a series' slices, by their kind."""
    return list(
        map_reduce(
            (e for e in slices if e.frames == 1 and not e.left), lambda e: (e.place.kind, e.place.shape)
        ).values()
    )


def mixed_scales(slices: Sequence[Slice]) -> bool:
    return any(len({each.scale for each in alike}) > 1 for alike in sharing_a_scale(slices))


def with_mixed_scales(store: Store) -> list[str]:
    """The series whose slices came in several adds, each with a grey scale of its own."""
    query = "MATCH (v:Volume)-[:DATA]->(:VolumeData {mixed_scales: true}) RETURN collect(DISTINCT v.series)"
    return store.connection.value(query)


def give_series(store: Store) -> list[str]:
    """Make a series of the slices in a folder whose UIDs were emptied, and name those that gained any."""
    loose = _slices(store.connection.rows, "i.unsorted IS NOT NULL AND i.series IS NULL")
    gained = []
    for folder, new in map_reduce(loose, lambda each: each.folder).items():
        gained += graph.write(store.connection, partial(_join, folder=folder, new=[each.id for each in new]))
    graph.write(store.connection, _pass_over_placeless)
    return gained


def _pass_over_placeless(transaction: graph.Transaction) -> None:
    transaction.run("MATCH (i:Image) WHERE i.unsorted IS NOT NULL AND i.file_place IS NULL REMOVE i.unsorted")


def _join(transaction: graph.Transaction, folder: str, new: list[str]) -> list[str]:
    """They join the series that earlier slices of the folder made, unless other pictures have taken its paths."""
    condition = """i.path STARTS WITH $folder AND i.file_frames = 1 AND NOT EXISTS {
        (s:Series {id: i.series}) WHERE s.number IS NOT NULL }"""
    near = [each for each in _slices(transaction.run, condition, folder=folder) if each.folder == folder]
    closed = {each.series for each in near if each.left} - {None}
    gained = []
    groups = map_reduce((each for each in near if each.series not in closed), lambda e: (e.patient, e.study, e.left))
    for group in groups.values():
        for grid in images.find_volumes([each.place for each in group], [each.digest for each in group]):
            members = [group[n] for n in (*grid.slices, *grid.repeats) if n is not None]
            if len(grid.slices) >= FEWEST_WITHOUT_UID and (joining := [each for each in members if not each.series]):
                made_up = hashlib.sha256(f"series {members[0].id}".encode()).hexdigest()[:16]
                gained.append(next((each.series for each in members if each.series), made_up))
                _hang(transaction, gained[-1], joining)
    transaction.run("UNWIND $ids AS id MATCH (i:Image {id: id}) WHERE i.series IS NULL REMOVE i.unsorted", ids=new)
    return gained


def _hang(transaction: graph.Transaction, series: str, slices: list[Slice]) -> None:
    transaction.run(
        """MERGE (s:Series {id: $series}) WITH s UNWIND $ids AS id MATCH (i:Image {id: id})
        SET i.series = s.id, i.unsorted = $revision CREATE (s)-[:IMAGE]->(i)
        WITH s, i MATCH (owner:Patient|Study)-[old:IMAGE]->(i) DELETE old MERGE (owner)-[:SERIES]->(s)""",
        series=series,
        ids=[each.id for each in slices],
        revision=transaction.state.revision,
    )
    transaction.rewrote([each.row for each in slices])
