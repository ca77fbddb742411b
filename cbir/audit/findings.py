"""What an audit finds. Each finding has a `key`, by which it can be accepted or dismissed."""

from dataclasses import dataclass, field
from typing import Any

from cbir.evaluation.results import Identified
from cbir.store.pictures.reading import Image


@dataclass(frozen=True)
class DuplicateGroup:
    """The copies of one picture or slice."""

    images: list[Image]
    """In the order of adding."""
    exact: bool
    """Whether all have the very same pixels."""
    volumes: list[str] = field(default_factory=list)
    """The ids of their volumes, if these are copies of each other as a whole."""

    def __str__(self) -> str:
        return f"{len(self.images)} {'exact' if self.exact else 'near'} copies: {', '.join(self.ids)}"

    @property
    def ids(self) -> list[str]:
        """The images' ids."""
        return [image.id for image in self.images]

    @property
    def key(self) -> str:
        """What `Archive.accept_findings` and `Archive.dismiss_findings` know it by."""
        return f"copy:{','.join(self.ids)}"


@dataclass(frozen=True)
class Copies:
    """Pictures that are copies of each other, or whole volumes that are."""

    ids: list[str]
    """Of the images or the volumes, in the order of adding."""
    paths: list[str]
    previews: list[str]
    """For each, the id of an image that shows it."""
    exact: bool
    volumes: bool
    values: list[str | None]
    """Each one's split, or whichever key was audited across."""

    @property
    def splits(self) -> list[str]:
        """The different values. More than one is a leak."""
        return sorted({value for value in self.values if value is not None})

    @property
    def key(self) -> str:
        """What `Archive.accept_findings` and `Archive.dismiss_findings` know it by."""
        return f"copy:{','.join(self.ids)}"


@dataclass(frozen=True)
class SplitPatient:
    """A patient with images in more than one split."""

    patient: str
    """The pseudonym."""
    splits: dict[str, int]
    """How many images lie in each."""
    previews: list[str]
    """The id of an image in each."""
    paths: list[str]
    """Those images' files."""

    @property
    def key(self) -> str:
        """What `Archive.dismiss_findings` knows it by."""
        return f"patient:{self.patient}"


@dataclass(frozen=True)
class Outlier(Identified):
    """An image or a volume that does not belong with the others as it is."""

    kind: str
    """One of "blank", "turned", "inverted" and "other"."""
    reason: str
    score: float
    """The higher, the worse."""

    @property
    def key(self) -> str:
        """What `Archive.dismiss_findings` knows it by."""
        return f"outlier:{self.volume or self.id}"


@dataclass(frozen=True)
class Suggestion(Identified):
    """A label for an image or a volume that has none."""

    label: str
    confidence: float
    """How often such a vote was right among the labelled images."""

    @property
    def suggested(self) -> str:
        """The same as `label`, under the name that it has in a `Suspect`."""
        return self.label

    @property
    def key(self) -> str:
        """What `Archive.accept_findings` and `Archive.dismiss_findings` know it by."""
        return f"suggestion:{self.volume or self.id}:{self.label}"


@dataclass(frozen=True)
class Map:
    """A point for each picture and volume, near those that look like it. Distances between clusters mean little."""

    ids: list[str] = field(repr=False)
    """Each image's, or that of a volume's middle slice."""
    volumes: list[str | None] = field(repr=False)
    x: list[float] = field(repr=False)
    y: list[float] = field(repr=False)
    """Both from 0 to 1."""
    values: dict[str, list[Any]] = field(repr=False)
    """For each key that it can be coloured by, each point's value."""
