"""A picture in, one frozen record out. A pure function, so any worker can run it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.methods import registry
from cbir.methods.declarations import Kept, Subject
from cbir.settings import Settings


def columns(settings: Settings) -> list[str]:
    """The small arrays of one shape that searches scan."""
    return registry.stored(settings, Kept.COLUMN)


def models() -> list[str]:
    """The versions of the features that this code computes."""
    return registry.versions(Settings())


@dataclass(frozen=True, eq=False)
class Computed:
    """Features, sorted by where they are stored."""

    versions: list[str]
    properties: dict[str, Any] = field(default_factory=dict)
    """Those of the Image or Volume node."""
    regions: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Each property of the Region nodes, in preorder."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    """The data node's other properties."""


class Extraction:
    """Features, each computed and imported on first use, so that a query pays for its method alone.

    `given` are the values that need no computing, by name: stored features, or a volume's `voxels`.
    """

    def __init__(self, picture: "images.Picture | None", settings: Settings, **given: Any) -> None:
        self.settings = settings
        self._values: dict[str, Any] = {"picture": picture, "settings": settings} | given

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            feature = registry.FEATURES[name]
            self._values[name] = feature.compute(*(self[need] for need in feature.needs))
        return self._values[name]

    column = blob = __getitem__

    @property
    def grey(self) -> NDArray[np.uint8]:
        return self["grey"]

    @property
    def regions(self) -> "hrag.Regions":
        return self["hierarchy"]

    def computed(self, names: Iterable[str] | None = None, of: Subject = "image") -> Computed:
        """These features, or all that the archive stores."""
        computed = Computed(registry.versions(self.settings, of))
        for name in registry.stored(self.settings, of=of) if names is None else names:
            match registry.FEATURES[name].kept:
                case Kept.PROPERTIES:
                    computed.properties.update(self[name])
                case Kept.REGION_PROPERTIES:
                    computed.regions.update(self[name])
                case Kept.COLUMN:
                    computed.columns[name] = self[name]
                case _:
                    computed.data[name] = self[name]
        return computed


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that is stored of one picture."""

    properties: dict[str, Any]
    """Those of the Image node."""
    identity: "images.Identity"
    regions: dict[str, NDArray[Any]]
    """Each property of the Region nodes, in preorder."""
    parent: NDArray[np.int32]
    neighbors: NDArray[np.int32]
    columns: dict[str, NDArray[Any]]
    blobs: dict[str, Any]
    """The other properties of the ImageData node."""


def properties_of(picture: "images.Picture") -> dict[str, Any]:
    """What an Image node says of its file."""
    properties = {
        **picture.metadata,
        "frame": picture.frame,
        "digest": picture.digest,
        "width": picture.width,
        "height": picture.height,
    }
    if picture.spacing:
        properties["spacing_x"], properties["spacing_y"] = picture.spacing
    return properties


def analyse(picture: "images.Picture", settings: Settings) -> Analysis:
    features = Extraction(picture, settings)
    computed = features.computed()
    return Analysis(
        properties=properties_of(picture) | computed.properties,
        identity=picture.identity,
        regions=computed.regions,
        parent=features.regions.parent,
        neighbors=features.regions.neighbor_pairs(),
        columns=computed.columns,
        blobs=computed.data | {"versions": computed.versions},
    )
