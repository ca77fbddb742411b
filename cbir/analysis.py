"""A picture in, one frozen record out. A pure function, so any worker can run it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import images
from cbir.settings import Settings

if TYPE_CHECKING:
    from cbir.methods.mark import Record as AlignmentRecord
    from cbir.methods.pattern import Pattern
    from cbir.methods.subtree import Record as TreeRecord

BLOBS = ("preview", "regions", "tree", "sketch")
"""The bulky bytes that searches fetch for a few images."""

_SHAPE = ("area", "x", "y", "left", "top", "right", "bottom", "compactness", "elongation")


def columns(settings: Settings) -> list[str]:
    """The small arrays of one shape that searches scan."""
    return ["signature", "fingerprint", "pattern", "tree_summary", "places", *(["deep"] if settings.deep else [])]


def models() -> list[str]:
    """The versions of the shipped models. Features of different versions cannot be compared."""
    from cbir.methods import pattern as patterns
    from cbir.methods import subtree as subtrees
    from cbir.methods import whole as signature

    return [signature.MODEL, subtrees.MODEL, patterns.MODEL]


def deep_vector(preview: bytes, shape: tuple[int, int], model: str) -> NDArray[np.float32]:
    """Made from the preview, so that an archive can gain a deep model with its originals offline."""
    from cbir.methods.whole import deep

    return deep.describe(images.grey_of(preview, shape), model)


class Extraction:
    """A picture's features, each computed and imported on first use, so that a query pays for its method alone."""

    def __init__(self, picture: "images.Picture", settings: Settings) -> None:
        self.picture, self.settings, self.grey = picture, settings, picture.grey
        self._columns: dict[str, NDArray[Any]] = {}

    @cached_property
    def regions(self) -> "hrag.Regions":
        return hrag.anatomy(self.grey, self.settings.regions)

    @cached_property
    def pattern(self) -> "Pattern":
        from cbir.methods import pattern as patterns

        return patterns.describe(self.grey, self.settings)

    @cached_property
    def tree(self) -> "TreeRecord":
        from cbir.methods import subtree as subtrees

        return subtrees.describe(self.grey, self.regions)

    @cached_property
    def _alignment(self) -> "AlignmentRecord":
        from cbir.methods import mark as alignment

        return alignment.describe(self.grey, self.regions)

    @cached_property
    def _preview(self) -> bytes:
        return self.picture.preview()

    def column(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            self._columns[name] = self._compute(name)
        return self._columns[name]

    def _compute(self, name: str) -> NDArray[Any]:
        match name:
            case "signature" | "fingerprint":
                from cbir.methods import whole as signature

                return (signature.describe if name == "signature" else signature.fingerprint)(self.grey)
            case "pattern":
                return self.pattern.pack(self.settings)
            case "tree_summary":
                return self.tree.summary
            case "places":
                return self._alignment.places
            case "deep" if self.settings.deep:
                return deep_vector(self._preview, self.grey.shape, self.settings.deep)
        raise KeyError(name)

    def blob(self, name: str) -> bytes:
        match name:
            case "preview":
                return self._preview
            case "regions":
                return self.regions.to_bytes()
            case "tree":
                return self.tree.packed
            case "sketch":
                return self._alignment.sketch
        raise KeyError(name)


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
    blobs: dict[str, bytes]


def analyse(picture: "images.Picture", settings: Settings) -> Analysis:
    from cbir.methods import pattern as patterns

    features = Extraction(picture, settings)
    pattern, regions = features.pattern, features.regions
    properties = {
        **picture.metadata,
        "frame": picture.frame,
        "digest": picture.digest,
        "width": picture.width,
        "height": picture.height,
        "pattern_mean": pattern.mean.ravel().tolist(),
        "pattern_std": pattern.std.ravel().tolist(),
        "pattern_prior": pattern.prior.tolist(),
        "pattern_prototype": list(patterns.prototypes(pattern, settings)),
    }
    if picture.spacing:
        properties["spacing_x"], properties["spacing_y"] = picture.spacing
    return Analysis(
        properties=properties,
        identity=picture.identity,
        regions=_describe_regions(picture, regions) | {"features": features.tree.features},
        parent=regions.parent,
        neighbors=regions.neighbor_pairs(),
        columns={name: features.column(name) for name in columns(settings)},
        blobs={name: features.blob(name) for name in BLOBS},
    )


def _describe_regions(picture: "images.Picture", regions: "hrag.Regions") -> dict[str, NDArray[Any]]:
    shown = regions.describe(picture.grey)
    described = {name: shown[name] for name in _SHAPE} | {
        "mean": regions.sums(picture.values) / regions.area,
        "brightness": shown["mean"] / 255,
        "contrast": shown["contrast"] / 255,
        "depth": regions.depth,
        "iteration": regions.iteration,
    }
    if picture.spacing:
        whole = picture.width * picture.height * math.prod(picture.spacing)
        described["diameter_mm"] = 2 * np.sqrt(shown["area"] * whole / np.pi)
    return described
