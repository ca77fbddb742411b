"""Structures as users receive them."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field, fields
from functools import cached_property
from numbers import Integral
from typing import Any, SupportsIndex, overload

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from cbir.dataframes import DataFrame
from cbir.errors import InputError, OutdatedError
from cbir.store import schema
from cbir.store.anatomy import concepts, structure_filters, structure_lists
from cbir.store.anatomy.structures import MEASURES, Source, version
from cbir.store.querying import filters
from cbir.store.store import Store
from cbir.structures import anatomy, drafts, owners

_PAGE = 2000
_FIRST = ("id", "name", "path", "frame", "image", "volume", "source", "confidence", "model_labelled", "version")


@dataclass(frozen=True)
class Structure:
    """One named outline on one picture or volume. Its other measures, such as `width_mm`, are attributes too."""

    id: str
    name: str
    path: str
    """Its picture's or volume's file; for a series, that of the first slice."""
    frame: int | None
    image: str | None
    """Its picture's id, or None if it lies in a volume."""
    volume: str | None
    source: Source
    """ "drawn", "found" or "accepted". An absence may also be "rejected"."""
    confidence: float | None
    """The Dice coefficient that a found outline is expected to have with the right one."""
    model_labelled: bool
    """Whether the outliner made any of it: it was found, or carried through a volume."""
    version: str
    """It changes with the pixels and the source. Give it with a request, and an outdated request is refused."""
    area_mm2: float | None
    perimeter_mm: float | None
    volume_ml: float | None
    mean: float | None
    """Its mean value in the file's own units, such as Hounsfield."""
    measures: dict[str, float | None] = field(repr=False, compare=False)
    labels: dict[str, Any] = field(repr=False, compare=False)
    """The patient, label, group and table columns of its picture or volume."""
    store: InitVar[Store]

    def __post_init__(self, store: Store) -> None:
        # It holds a connection, so it is no field: `asdict` and pandas copy those.
        vars(self)["_store"] = store

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __getattr__(self, name: str) -> Any:
        if name in MEASURES and "measures" in vars(self):
            return self.measures[name]
        raise AttributeError(f"a structure has no {name!r}")

    def mask(self) -> NDArray[np.bool_]:
        """Its pixels, on the grid of the user's own file."""
        kind, owner = ("Volume", self.volume) if self.volume else ("Image", self.image)
        for _, draft in drafts.drafts(self._store, kind, [owner], self.id):  # type: ignore[arg-type, list-item]
            entry = draft.entries.get(self.name)
            if entry and version(self.source, entry.checksum) == self.version:
                return draft.mask(self.name).array()
        raise OutdatedError(f"The outline of {self.name!r} was changed or deleted after it was listed. List it again.")

    @property
    def covers(self) -> dict[str, float]:
        """By id, the largest stored regions that it covers, each with the share of that region which it does."""
        return structure_lists.covers(self._store, self.id)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, measures and labels as plain values."""
        own = {key: getattr(self, key) for key in _FIRST} | self.measures
        return own | {f"image_{key}" if key in own else key: value for key, value in self.labels.items()}

    @cached_property
    def _store(self) -> Store:
        raise InputError("A structure that was pickled or copied keeps only its measures. List it again.")


class Structures(list[Structure]):
    """A list of structures."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Structure: ...
    @overload
    def __getitem__(self, index: slice) -> "Structures": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Structure | Structures":
        found = super().__getitem__(index)
        return Structures(found) if isinstance(found, list) else found

    def to_dataframe(self) -> DataFrame:
        """A row for each structure, with its measures and the labels of its image. Needs pandas."""
        import pandas

        rows = [each.to_dict() for each in self]
        table = pandas.DataFrame(rows, columns=None if rows else [*_FIRST, *MEASURES])
        return table.astype(dict.fromkeys(("confidence", *MEASURES), float))


def with_ids(store: Store, ids: Sequence[str]) -> Structures:
    """Those that exist, in the same order."""
    listed = Structures()
    for page in chunked(ids, _PAGE):
        described = structure_lists.described(store, page)
        listed.extend(_structure(store, *described[each]) for each in page if each in described)
    return listed


def _structure(store: Store, node: dict[str, Any], kind: str, owner: str, image: dict[str, Any]) -> Structure:
    measures, picture = {key: node.get(key) for key in MEASURES}, kind == "Image"
    labels = {key: image.get(key) for key in ("patient", "label", "group")}
    return Structure(
        id=node["id"],
        name=node["name"],
        path=image["path"],
        frame=image["frame"] if picture else None,
        image=owner if picture else None,
        volume=None if picture else owner,
        source=node["source"],
        confidence=node.get("confidence"),
        model_labelled=node["model_labelled"],
        version=version(node["source"], node["checksum"]),
        **{key: measures[key] for key in ("area_mm2", "perimeter_mm", "volume_ml", "mean")},
        measures=measures,
        labels=labels | {key: image[key] for key in sorted(image) if key not in schema.BUILT_IN},
        store=store,
    )


def require(store: Store, structure_id: str) -> Structure:
    for found in with_ids(store, [str(structure_id)]):
        return found
    raise InputError(f"No structure in the archive has the id {structure_id!r}.")


def structures(
    store: Store,
    names: str | Sequence[str] | None = None,
    where: filters.Where | None = None,
    of: Any = None,
    absent: bool = False,
    order: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> Structures:
    if not all(isinstance(number, Integral) and number >= 0 for number in (offset, limit or 0)):
        raise InputError("offset and limit are whole numbers from 0 up.")
    by = order.removeprefix("-") if order else "name"
    rows = _chosen(store, names, where, of, absent, by)
    if order:
        known = sorted((row for row in rows if row[-1] is not None), key=lambda row: row[-1], reverse=order != by)
        rows = known + [row for row in rows if row[-1] is None]
    return with_ids(store, [row[0] for row in rows[offset : None if limit is None else offset + limit]])


def values(store: Store, key: str, names: str | Sequence[str] | None, where: filters.Where | None) -> list[Any]:
    return [row[-1] for row in _chosen(store, names, where, None, False, key)]


def _chosen(
    store: Store, names: str | Sequence[str] | None, where: filters.Where | None, of: Any, absent: bool, by: str
) -> list[list[Any]]:
    """Each row starts with a structure's id, and ends with its value of the key `by`."""
    if by not in ("name", *structure_filters.OWN):
        raise InputError(f"A structure has no {by!r}. Give one of: name, {', '.join(structure_filters.OWN)}.")
    drafts.refresh(store)
    own = {key: each for key, each in filters.conditions(where).items() if key in structure_filters.OWN}
    others = {key: wanted for key, wanted in (where or {}).items() if key not in own}
    if names is not None:
        names = [
            part for parts in concepts.with_parts(store.connection, anatomy.listed(names)).values() for part in parts
        ]
    owner = None if of is None else owners.named(store, of).id
    rows = structure_lists.chosen(store, names, owner, others, absent, [*own, by])
    return [row for row in rows if all(each.holds(value) for each, value in zip(own.values(), row[1:], strict=False))]
