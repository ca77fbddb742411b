"""What ImageJ and OME say of the planes of a TIFF file: their order and their size."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cbir.images.geometry import Place
from cbir.images.header import MILLIMETRES, Spacing, plausible


@dataclass(frozen=True)
class TiffStack:
    sizes: dict[str, int]
    """The number of slices (Z), channels (C) and time points (T), the fastest first."""
    spacing: Spacing | None = None
    step: float | None = None
    """Between slices, in mm."""
    unit: float | None = None
    """The length of the resolution's unit, in mm."""

    def place(self, plane: int, sample: int, shape: tuple[int, int], spacing: Spacing | None) -> Place | None:
        if self.sizes["Z"] * self.sizes.get("T", 1) == 1:
            return None
        at = dict(zip(self.sizes, map(int, np.unravel_index(plane, tuple(self.sizes.values()), "F")), strict=True))
        width, height = spacing or (1.0, 1.0)
        step = self.step if spacing and self.step else width
        return Place(
            shape=shape,
            origin=(0.0, 0.0, at["Z"] * step),
            down=(0.0, height, 0.0),
            across=(width, 0.0, 0.0),
            measured=bool(spacing and self.step),
            oriented=False,
            kind=f"channel {at.get('C', 0):04}.{sample}",
            number=at.get("T", 0),
            index=at["Z"],
            count=self.sizes["Z"],
            through=(0.0, 0.0, step),
        )


def describe_stack(tiff: Any, planes: int) -> TiffStack:
    """Planes are slices, unless a description that fits them says otherwise."""
    with suppress(Exception):  # A damaged description costs only what it would have told.
        if imagej := tiff.imagej_metadata:
            sizes = {
                axis: int(imagej.get(key, 1)) for axis, key in zip("CZT", ("channels", "slices", "frames"), strict=True)
            }
            unit = MILLIMETRES.get(imagej.get("unit", ""))
            step = abs(float(imagej.get("spacing", 0))) * (unit or 0)
            return TiffStack(_fitting(sizes, planes), step=step if 0 < step < math.inf else None, unit=unit)
        if tiff.pages.first.is_ome:
            images = ElementTree.fromstring(tiff.pages.first.description).findall("{*}Image/{*}Pixels")
            pixels = images[0].attrib
            sizes = {axis: int(pixels[f"Size{axis}"]) for axis in pixels["DimensionOrder"][2:]}
            if math.prod(sizes.values()) > planes:  # Samples of one plane count as channels.
                sizes["C"] = max(1, sizes["C"] // tiff.pages.first.samplesperpixel)
            lengths = [[_length(image.attrib, axis) for axis in "XYZ"] for image in images]
            across, down, step = lengths[0] if planes == 1 or lengths.count(lengths[0]) == len(lengths) else (0, 0, 0)
            return TiffStack(_fitting(sizes, planes), plausible(across, down), step if 0 < step < math.inf else None)
    return TiffStack({"Z": planes})


def _fitting(sizes: dict[str, int], planes: int) -> dict[str, int]:
    return sizes if math.prod(sizes.values()) == planes and min(sizes.values()) > 0 else {"Z": planes}


def _length(pixels: dict[str, str], axis: str) -> float:
    return float(pixels.get(f"PhysicalSize{axis}", 0)) * MILLIMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "um"), 0)
