"""How a method's folder declares its features and its searches. It imports nothing heavy."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal

Subject = Literal["image", "volume"]
"""What a feature describes."""
QueryKind = Literal["image", "mark", "volume", "volume mark"]
"""What a search is asked with: a whole image, a mark on one, a whole volume, or a 3-D region of one."""


class Kept(Enum):
    """Where a feature is stored."""

    NOWHERE = "a step towards other features"
    COLUMN = "a small array of one shape, on the data node and in the cache, which searches scan"
    BLOB = "bytes on the data node, which searches fetch for a shortlist; None stores nothing"
    LIST = "a list on the data node, for Cypher"
    PROPERTIES = "a dict of properties of the Image or Volume node"
    REGION_PROPERTIES = "a dict of properties of the Region nodes, each an array in preorder"


@dataclass(frozen=True)
class Feature:
    """Something that is computed from a picture or a volume."""

    name: str
    kept: Kept
    needs: tuple[str, ...]
    """The arguments of `compute`: other features, "settings", or what is read from the file ("picture", "voxels")."""
    compute: Callable[..., Any]
    _: KW_ONLY
    of: Subject = "image"
    revision: int = 1
    """Raise it when a change to the code changes the feature. Pinned reference values tell when that is."""
    model: Path | None = None
    """The shipped file that it is computed with. Its hash is part of the version."""
    switch: str | None = None
    """The setting that an archive must have for it, and whose value is part of the version."""


@dataclass(frozen=True)
class Method:
    """One way to rank for one kind of query. Several may share a name."""

    name: str
    query: QueryKind
    title: str
    """What the explorer calls it."""
    prepare: Callable[..., Any]
    """From the archive's settings and the options to the comparison that `contract.py` describes."""
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that each option of its own can have, the default first."""
