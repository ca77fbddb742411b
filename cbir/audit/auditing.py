"""One audit: copies and leaks, outliers, labels, and a map."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir import workers
from cbir.audit import copies, duplicates, layout, outliers, suggestions
from cbir.audit.findings import Map, Outlier, SplitPatient, Suggestion
from cbir.audit.result import Audit
from cbir.evaluation import suspects
from cbir.evaluation.results import Suspect
from cbir.methods.whole import thumbnails
from cbir.search.cohort import Cohort, Item
from cbir.store.anatomy import structure_filters
from cbir.store.pictures import annotation, reading
from cbir.store.querying import filters
from cbir.store.querying.filters import Where
from cbir.store.store import Store
from cbir.threads import one_thread

AuditListener = Callable[[str, int, int], object]
"""It is given the stage that begins, how many are done, and how many there are."""

_STAGES = ("copies", "outliers", "labels", "map")
_SPLITS = ("split", "set", "subset", "partition", "fold", "data_split", "train_test")
_NEIGHBOURS = 10
_LEAST_LEAD = 0.3
"""A label is suspect if another leads it by this share of the neighbours' weight."""
_NO_COLOURS = {"id", "path", "digest", "in_volume"}
_MOST_MEASURED = 5000
"""A larger map is not coloured by structures, which take a look-up for each point."""
_WORKING_SIDE = 256


@one_thread()
def audit(store: Store, across: str | None, where: Where | None, progress: bool | AuditListener) -> Audit:
    keys = filters.used_keys(store)
    if across is None:
        across = next((key for key in _SPLITS if key in keys), None)
    else:
        filters.require_key(store, across)
    cohort = Cohort(store, where)
    if not len(cohort.rows):
        return Audit(0, 0, across, [], [], [], [], [], [], Map([], [], [], [], {}), store)
    dismissed = annotation.dismissed(store.connection)

    def stands(mark: str, ids: Iterable[str]) -> bool:
        return not all(mark in dismissed.get(each, ()) for each in ids)

    with workers.bar(progress is True, "Auditing", "steps") as show:

        def begin(stage: str) -> None:
            if callable(progress):
                progress(stage, _STAGES.index(stage), len(_STAGES))
            elif show:
                show(_STAGES.index(stage), len(_STAGES))

        begin("copies")
        groups = [group for group in duplicates.find(cohort) if stands("copy", group.ids)]
        cohort.relate(cohort.coded((image.row, n) for n, group in enumerate(groups) for image in group.images))
        patients = [each for each in _split_patients(cohort, across) if stands("patient", each.previews)]
        begin("outliers")
        items = cohort.items()
        odd = [each for each in _outliers(cohort, items) if stands("outlier", [each.id])]
        begin("labels")
        doubted, suggested = _labels(cohort)
        doubted = [each for each in doubted if stands(f"suspect:{each.suggested}", [each.id])]
        suggested = [each for each in suggested if stands(f"suggestion:{each.label}", [each.id])]
        begin("map")
        drawn = _map(cohort, items, keys)
    gathered = duplicates.gathered(groups, across)
    counts = len(cohort.rows), len(cohort.volumes)
    return Audit(*counts, across, groups, gathered, patients, odd, doubted, suggested, drawn, store)


def _split_patients(cohort: Cohort, across: str | None) -> Iterator[SplitPatient]:
    if across is None:
        return
    splits, ids, paths = (cohort.values(key) for key in (across, "id", "path"))
    held: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, patient in cohort.values("patient").items():
        for split in suspects.labels_of(splits.get(row)):
            held[patient][split].append(row)
    for patient, rows in held.items():
        if len(rows) > 1:
            shown = [each[len(each) // 2] for _, each in sorted(rows.items())]
            counts = {split: len(each) for split, each in sorted(rows.items())}
            yield SplitPatient(patient, counts, [ids[row] for row in shown], [paths[row] for row in shown])


def _outliers(cohort: Cohort, items: Sequence[Item]) -> list[Outlier]:
    """A volume is judged by its middle slice."""
    rows, column = np.array([item.row for item in items]), cohort.snapshot.column

    def greys(places: list[int]) -> list[NDArray[np.uint8]]:
        return list(map(_grey, reading.data(cohort.store, "preview", rows[places].tolist())))

    pictures = thumbnails.unpack(column("thumbnail")[rows]).whole
    with copies.threads() as executor:
        spans, families = column("value_span")[rows, 0], cohort.families()[rows] + 1
        found = outliers.find(column("signature")[rows], pictures, spans, families, greys, executor)
    modalities = cohort.values("modality")
    commonest = Counter(modalities.get(row) for row in rows.tolist()).most_common(1)[0][0]
    listed = []
    for place, kind, reason, score in found:
        own = modalities.get(items[place].row)
        note = (
            f" (it is {own}, and most are {commonest})"
            if kind == "other" and own and commonest not in (own, None)
            else ""
        )
        listed.append(Outlier(*suspects.named(cohort, items[place]), kind, reason + note, round(score, 3)))
    return listed


def _grey(preview: bytes) -> NDArray[np.uint8]:
    picture = Image.open(io.BytesIO(preview)).convert("L")
    picture.thumbnail((_WORKING_SIDE, _WORKING_SIDE), Image.Resampling.BILINEAR)
    return np.asarray(picture)


def _labels(cohort: Cohort) -> tuple[list[Suspect], list[Suggestion]]:
    items, stored, sources = cohort.items("label"), cohort.values("label"), cohort.suggested()
    labelled = [item for item in items if item.row in stored]
    bare = [item for item in items if item.row not in stored and item.row not in sources]
    if not labelled:
        return [], []
    tested, doubted = suspects.among_labelled(cohort, labelled, _NEIGHBOURS)
    doubted = [each for each in doubted if each.confidence >= _LEAST_LEAD]
    if not bare:
        return doubted, []
    labels = [suspects.labels_of(stored[item.row]) for item in labelled]
    votes = suspects.LabelVotes.of(*cohort.nearest(bare, labelled, _NEIGHBOURS, kin=True), labels)
    names, confidences = suggestions.suggest(votes, tested, labels)
    order = np.argsort(-confidences, kind="stable").tolist()
    return doubted, [
        Suggestion(*suspects.named(cohort, bare[n]), names[n], round(float(confidences[n]), 3)) for n in order
    ]


def _map(cohort: Cohort, items: Sequence[Item], keys: list[str]) -> Map:
    store, rows = cohort.store, [item.row for item in items]
    keys = [key for key in keys if key not in _NO_COLOURS]
    keys += [key for key in structure_filters.keys(store.connection) if key not in keys and len(rows) <= _MOST_MEASURED]
    expressions = [filters.expression(store, key, f"key{n}") for n, key in enumerate(keys)]
    parameters = {name: value for _, each in expressions for name, value in each.items()}
    found = {
        row[0]: row
        for row in annotation.by_row(store.connection, rows, [each for each, _ in expressions], **parameters)
    }
    values = {key: [_colour(found[row][n]) if row in found else None for row in rows] for n, key in enumerate(keys, 1)}
    x, y = layout.places(cohort.vectors(items)).T.tolist()
    ids, volumes = cohort.values("id"), [item.volume.id if item.volume else None for item in items]
    return Map(
        [ids[row] for row in rows], volumes, x, y, {key: each for key, each in values.items() if set(each) != {None}}
    )


def _colour(value: Any) -> str | float | bool | None:
    if isinstance(value, list):
        return _colour(value[0]) if len(value) == 1 else "|".join(map(str, value))
    return None if value != value else value if isinstance(value, str | int | float | None) else str(value)
