"""Pseudo-colour pictures of a hierarchy."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from hrag.features import checked, stretched
from hrag.regions import Hierarchy

_PANELS, _COLUMNS, _CAPTION, _GAP, _SIDE = 7, 4, 20, 4, 256
_BORDER_SHADE = 0.75
_GOLDEN = (math.sqrt(5) - 1) / 2


def draw_scales(
    regions: Hierarchy, pixels: ArrayLike | None = None, counts: Sequence[int] | None = None
) -> Image.Image:
    """An RGB sheet of partitions, from fine to coarse. A region passes its colour on to its largest part.

    A volume is shown by its middle slice along the first axis.

    Args:
        regions: a tree, or its pruned regions.
        pixels: the image. The sheet then starts with it, and it shines through the colours.
        counts: the most regions that each panel may have: by default seven, evenly spread in ratio from at most
            2,000 down to 3.

    >>> import hrag
    >>> draw_scales(hrag.build(np.eye(8)), counts=[3]).mode
    'RGB'
    """
    if counts is None:
        finest = min(int(regions.counts[0]), 2000)
        counts = np.geomspace(finest, min(finest, 3), _PANELS).round().astype(int).tolist()
    if len(counts) == 0:
        raise ValueError("counts must name at least one panel")
    grey = None if pixels is None else stretched(checked(pixels, "pixels", regions.spacing))
    if grey is not None and grey.shape != regions.shape:
        raise ValueError(f"pixels need the shape of the regions' image {regions.shape}, not {grey.shape}")
    shown = (regions.shape[0] // 2,) if regions.spacing else ()
    grey = None if grey is None else grey[shown][..., None]

    zoom = max(_SIDE // max(regions.shape[-2:]), 1)
    panels: list[tuple[str, np.ndarray]] = []
    shades = np.zeros(regions.shape[-2:], np.int64)
    for count in sorted(set(counts)):
        shades = _refine(shades, regions.partition(count=count)[shown])
        found = int(shades.max()) + 1
        colours = _palette(found)[shades]
        picture = _enlarge(colours if grey is None else colours * (0.45 + 0.55 * grey), zoom)
        picture[find_boundaries(_enlarge(shades, zoom))] *= _BORDER_SHADE
        panels.insert(0, (f"{found:,} region{'s' * (found > 1)}", picture))
    if grey is not None:
        panels.insert(0, ("picture", _enlarge(255 * grey.repeat(3, axis=2), zoom)))
    return _sheet(panels)


def _refine(shades: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Number a finer partition: the largest part of each coarser region keeps its number, the others get new ones."""
    _, first, parts, areas = np.unique(labels.ravel(), return_index=True, return_inverse=True, return_counts=True)
    by_size = np.argsort(-areas, kind="stable")
    old, heirs = np.unique(shades.ravel()[first[by_size]], return_index=True)
    numbers = np.full(len(areas), -1)
    numbers[by_size[heirs]] = old
    numbers[numbers < 0] = np.arange(len(old), len(areas))
    return numbers[parts].reshape(labels.shape)


def _palette(count: int) -> np.ndarray:
    """Light colours, each far in hue from those just before it."""
    number = np.arange(count)[:, None]
    waves = np.cos(2 * np.pi * (number * _GOLDEN + np.array([0.4, 0.73, 0.07])))
    return (165 + 90 * waves) * (1 - 0.12 * (number % 3))


def _enlarge(array: np.ndarray, zoom: int) -> np.ndarray:
    return array.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _sheet(panels: list[tuple[str, np.ndarray]]) -> Image.Image:
    height, width = panels[0][1].shape[:2]
    cell_width, cell_height = max(width, 90) + _GAP, height + _CAPTION + _GAP
    columns = min(len(panels), _COLUMNS)
    sheet = Image.new("RGB", (columns * cell_width + _GAP, math.ceil(len(panels) / columns) * cell_height), "white")
    pen = ImageDraw.Draw(sheet)
    for index, (caption, picture) in enumerate(panels):
        left, top = index % columns * cell_width + _GAP, index // columns * cell_height
        pen.text((left, top + _GAP), caption, "black", font_size=13)
        sheet.paste(Image.fromarray(picture.round().astype(np.uint8)), (left, top + _CAPTION))
    return sheet
