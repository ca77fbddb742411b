"""The picture that `cbir show` makes of an image or a volume, stored or not."""

import os
from typing import Any

from PIL import Image

import hrag
from cbir import images
from cbir.analysis import Extraction
from cbir.errors import InputError
from cbir.search import figure, regions, sources
from cbir.search.volumes import Sliced
from cbir.settings import Settings
from cbir.store.store import Store


def stored(store: Store, owner_id: Any, frame: int | None, patterns: bool, **tree: str | None) -> Image.Image:
    return _drawn(regions.named(store, owner_id, frame), store.settings, patterns, tree)


def file(path: str | os.PathLike[str], frame: int | None, patterns: bool, **tree: str | None) -> Image.Image:
    source = sources.read(sources.real_path(path), settings := Settings(), frame)
    features = Extraction(source, settings) if isinstance(source, images.Picture) else source
    return _drawn(features, settings, patterns, tree)


def _drawn(features: Any, settings: Settings, patterns: bool, tree: dict[str, Any]) -> Image.Image:
    tree = {key: value for key, value in tree.items() if value}
    if isinstance(features, Sliced):
        if patterns or tree:
            raise InputError("Patterns and full trees are drawn for one picture. Give the volume a frame.")
        return figure.rendered(figure.of_volume(features))
    if patterns:
        from cbir.methods.pattern import draw

        return figure.rendered(draw(features.grey, settings))
    return hrag.draw_scales(hrag.build(features.grey, **tree) if tree else features.regions, features.grey)
