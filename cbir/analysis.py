"""A picture or a volume in, one frozen record out. A pure function, so any worker can run it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.methods import registry
from cbir.methods.declarations import Kept, Subject
from cbir.settings import Settings
from cbir.voxels import REGION_VOXELS, Voxels

_OF_VOLUMES_TOO = ("regions", "tree", "tree_summary", "region_features")
"""The features of a picture that are computed in the same way from voxels."""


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
        self._values: dict[str, Any] = {"picture": picture, "settings": settings, "voxels": None} | given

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

    def measures(self) -> dict[str, Any]:
        """What is not stored has no structures."""
        return {}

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
class Nodes:
    """A hierarchy as the graph has it."""

    properties: dict[str, NDArray[Any]]
    """Each property of the Region nodes, in preorder."""
    parent: NDArray[np.int32]
    neighbors: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that is stored of one picture or volume."""

    properties: dict[str, Any]
    """Those of the Image or Volume node."""
    columns: dict[str, NDArray[Any]]
    blobs: dict[str, Any]
    """The other properties of the data node."""
    nodes: Nodes | None
    """None for a slice, which gets no Region nodes."""
    identity: "images.Identity" = field(default_factory=lambda: images.Identity())


def properties_of(picture: "images.Picture") -> dict[str, Any]:
    """What an Image node says of its file."""
    properties = {
        **picture.metadata,
        "frame": picture.frame,
        "digest": picture.digest,
        "pixel_hash": picture.pixel_hash,
        "width": picture.width,
        "height": picture.height,
    }
    if picture.spacing:
        properties["spacing_x"], properties["spacing_y"] = picture.spacing
    if picture.turn:
        properties["turn"] = str(picture.turn)
    if picture.place:
        properties["file_place"] = picture.place.to_json()
    if picture.scale:
        properties["grey_scale"] = picture.scale.to_json()
    return properties


def analyse(
    picture: "images.Picture", settings: Settings, *, nodes: bool = True, regions: "hrag.Regions | None" = None
) -> Analysis:
    """`nodes` is whether to describe the Region nodes. `regions` stand in for those that would be found."""
    features = Extraction(picture, settings, **({} if regions is None else {"hierarchy": regions}))
    unwanted = () if nodes else registry.stored(settings, Kept.REGION_PROPERTIES)
    computed = features.computed(name for name in registry.stored(settings) if name not in unwanted)
    return replace(
        _analysis(features, computed),
        properties=properties_of(picture) | computed.properties,
        identity=picture.identity,
    )


def nodes_of(features: Extraction) -> Nodes:
    """A picture's Region nodes."""
    return _nodes(features, features.computed(registry.stored(features.settings, Kept.REGION_PROPERTIES)))


def kept_regions(regions: "hrag.Regions", turn: "images.Turn", shape: tuple[int, ...]) -> "hrag.Regions":
    """The same regions, with the same numbers, turned and then fitted to a grid of this shape."""
    regions = regions.turned(turn.apply)
    old, new = np.array(regions.shape), np.array(shape)
    if (old == new).all():
        return regions
    labels = regions.labels[np.ix_(*((2 * np.arange(n) + 1) * o // (2 * n) for o, n in zip(old, new, strict=True)))]
    counts = np.bincount(labels.ravel(), minlength=len(regions))
    for lost in np.setdiff1d(regions.labels, labels):  # Each takes the nearest pixel that can be spared.
        place = np.argwhere(regions.labels == lost)[0] * new / old
        distances = sum(np.abs(axis - at) for axis, at in zip(np.indices(shape, sparse=True), place, strict=True))
        pixel = np.where(counts[labels] > 1, distances, np.inf).argmin()
        counts[labels.flat[pixel]] -= 1
        labels.flat[pixel], counts[lost] = lost, 1
    return replace(regions, labels=labels)


def of_volume(voxels: Voxels, settings: Settings) -> Extraction:
    """A volume's features, on the grid of its regions."""
    reduced = voxels.reduced(REGION_VOXELS)
    return Extraction(None, settings, voxels=reduced, grey=reduced.grey)


def volume_versions(settings: Settings) -> list[str]:
    """`name:version` for each stored feature of a volume."""
    return [f"{name}:{registry.version(name, settings)}" for name in _volume_features(settings)]


def analyse_volume(voxels: Voxels, settings: Settings, former: "tuple[bytes, images.Turn] | None" = None) -> Analysis:
    """`former` are regions to keep, and the turn from the stacked slices to the grid on which they lie."""
    features = of_volume(voxels, settings)
    if former:
        small: Voxels = features["voxels"]
        kept = kept_regions(hrag.Regions.from_bytes(former[0]), former[1].inverse.then(small.turn), small.shape)
        features = Extraction(
            None, settings, voxels=small, grey=small.grey, hierarchy=replace(kept, spacing=small.spacing)
        )
    computed = features.computed(_volume_features(settings))
    return _analysis(features, replace(computed, versions=volume_versions(settings)))


def _volume_features(settings: Settings) -> list[str]:
    return [*_OF_VOLUMES_TOO, *registry.stored(settings, of="volume")]


def _analysis(features: Extraction, computed: Computed) -> Analysis:
    nodes = _nodes(features, computed) if computed.regions else None
    return Analysis(computed.properties, computed.columns, computed.data | {"versions": computed.versions}, nodes)


def _nodes(features: Extraction, computed: Computed) -> Nodes:
    return Nodes(computed.regions, features.regions.parent, features.regions.neighbor_pairs())
