"""What every kind of file with outlines gives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cbir.errors import InputError
from cbir.images.masks.grids import Grid, Target

Names = Mapping[int, str] | Mapping[str, str] | Mapping[int | str, str]
Code = tuple[str, str, str]
MODEL_LABELLED = "model-labelled"
_LISTED = 12


@dataclass(frozen=True)
class Label:
    """What a file says of one of its structures."""

    value: int
    name: str = ""
    code: Code | None = None
    model_labelled: bool = False
    layer: int = 0


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure's mask, on its image's own grid."""

    name: str
    mask: np.ndarray = field(repr=False)
    code: Code | None = None
    """The scheme, value and meaning of its concept."""
    model_labelled: bool = False
    value: int | None = None
    """Its number in a label map."""


Painter = Callable[[Label], np.ndarray]
"""Gives a structure's mask as (slice, row, column)."""


class Outlines:
    """A file of outlines."""

    kind: str
    series: Sequence[str] = ()
    """The raw UIDs of the series that it was drawn on, if it names them."""
    instances: Sequence[str] = ()
    """Likewise those of the images."""
    file_names: Sequence[str] = ()
    """The pictures that it has outlines for, if it names files."""

    def segments(self, target: Target, names: Names | None = None, source: str | None = None) -> Iterator[Segment]:
        """Each structure on the target's grid, one at a time. Raises InputError if one does not fit.

        `names` takes only those values or names of the file, and names them anew. Those that get one name are joined.
        `source` is the one of `file_names` or `instances` that the target is, where geometry cannot tell.
        """
        grid = Grid.of(target)
        labels, paint = self._prepare(grid, source, names is not None)
        if names is None and len(labels) > 1 and not all(label.name for label in labels):
            example = f"names={{{labels[0].value}: 'liver'}} or --name {labels[0].value}=liver"
            raise InputError(f"the {self.kind} has the values {_listed(labels)}; give their names, as in {example}")
        named = defaultdict(list)
        for label in labels if names is None else self._chosen(labels, names):
            named[label.name].append(label)
        for name, (first, *others) in named.items():
            mask = paint(first)
            for other in others:
                mask |= paint(other)
            by_model = any(label.model_labelled for label in (first, *others))
            yield Segment(name, grid.unstack(mask), first.code, by_model, first.value)

    def union(self, target: Target, source: str | None = None) -> Segment:
        """All that the file marks, without a name."""
        grid = Grid.of(target)
        labels, paint = self._prepare(grid, source, False)
        mask = np.zeros(grid.shape, bool)
        for label in labels:
            mask |= paint(label)
        code = labels[0].code if len(labels) == 1 else None
        return Segment("", grid.unstack(mask), code, any(label.model_labelled for label in labels))

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        raise NotImplementedError

    def _chosen(self, labels: list[Label], names: Names) -> Iterator[Label]:
        for key, name in names.items():
            found = [label for label in labels if label.name.casefold() == str(key).casefold()]
            found = found or [label for label in labels if str(label.value) == str(key)]
            if not found and str(key).isdigit() and not any(label.name for label in labels):
                found = [Label(int(key))]  # A value that a label map lacks is a structure that is absent.
            if not found:
                raise InputError(f"the {self.kind} has no structure {key!r}; it has {_listed(labels) or 'none'}")
            yield from (replace(label, name=name) for label in found)


def _listed(labels: list[Label]) -> str:
    words = [f"{label.value} ({label.name})" if label.name else str(label.value) for label in labels[:_LISTED]]
    return ", ".join(words) + (" ..." if len(labels) > _LISTED else "")
