"""What the archive itself holds of a picture or a volume: enough to outline it and to measure it, in any process."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import hrag
from cbir.images import Turn
from cbir.search.covering import covered
from cbir.store.pictures import reading
from cbir.store.stacks import volumes
from cbir.store.store import Store
from cbir.structures import measuring
from cbir.structures.masks import Mask
from cbir.structures.owners import Stored
from cbir.voxels import REGION_VOXELS, Voxels, millilitres, unpack_values

if TYPE_CHECKING:
    from cbir.outlining import Scan

Soft = NDArray[np.float32]
Measures = dict[str, Any]


def _upright_box(mask: Mask, turn: Turn) -> list[float]:
    """As search methods take one: fractions, with x first."""
    edges = np.array([[side.start, side.stop] for side in mask.box]).T / mask.shape
    return list(turn.box(edges[:, ::-1].ravel().tolist()))


def _covers(owner: str, regions: "hrag.Regions", shares: Soft) -> dict[str, float]:
    return {f"{owner}:{number}": share for number, share in covered(regions, shares).items()}


@dataclass(frozen=True)
class PicturePixels:
    id: str
    shape: tuple[int, int]
    spacing: tuple[float, float] | None
    """Between the file's rows, and between its columns."""
    turn: Turn
    preview: bytes
    packed_regions: bytes
    packed_values: bytes

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        picture = Image.open(io.BytesIO(self.preview), formats=["JPEG"])
        picture.draft("L", picture.size)
        return np.asarray(picture)

    @cached_property
    def _regions(self) -> "hrag.Regions":
        return hrag.Regions.from_bytes(self.packed_regions)

    @cached_property
    def _values(self) -> NDArray[np.float32]:
        return unpack_values(self.packed_values)

    def scan(self) -> "Scan":
        from cbir.outlining import Scan

        sides = self.spacing and self.turn.order(np.multiply(self.shape, self.spacing).tolist())
        return Scan(self.grey, sides and tuple(np.divide(sides, self.grey.shape).tolist()))

    def from_file(self, mask: Mask) -> Soft:
        whole = Image.fromarray(mask.array().view(np.uint8) * np.uint8(255))
        shares = whole.resize(self.turn.inverse.order(self.grey.shape)[::-1], Image.Resampling.BOX)  # type: ignore[arg-type]
        return self.turn.apply(np.asarray(shares, np.float32) / 255).copy()

    def to_file(self, soft: Soft) -> Mask:
        """Only the structure's surroundings are interpolated, since a radiograph has ten million pixels."""
        soft = np.ascontiguousarray(self.turn.inverse.apply(soft), np.float32)
        if not (rough := Mask.of(soft > 0.5)):
            return Mask.none(self.shape)
        scale = np.divide(self.shape, soft.shape)
        edges = np.array([[side.start - 1, side.stop + 1] for side in rough.box]).T * scale
        start, stop = np.array([np.floor(edges[0]), np.ceil(edges[1])]).clip(0, self.shape).astype(int)
        (top, left), (bottom, right) = (start / scale).tolist(), np.minimum(stop / scale, soft.shape).tolist()
        fine = Image.fromarray(soft).resize(
            (stop - start)[::-1].tolist(), Image.Resampling.BILINEAR, (left, top, right, bottom)
        )
        return Mask.of(np.asarray(fine) > 0.5).moved(start.tolist(), self.shape)

    def measure(self, mask: Mask) -> tuple[Measures, dict[str, float]]:
        """A mask's measures, and the regions that it covers."""
        fine = self.from_file(mask)
        shares = np.asarray(Image.fromarray(fine).resize(self._regions.shape[::-1], Image.Resampling.BOX))  # type: ignore[arg-type]
        (rows, columns), (height, width), (y, x) = mask.box, self.shape, measuring.centre(mask)
        measures: Measures = {
            **measuring.form(mask, self.spacing or (1, 1)),
            "mean": measuring.mean(self._values, shares),
            "brightness": measuring.mean(self.grey / 255, fine),
            "x": x / width,
            "y": y / height,
            "left": columns.start / width,
            "top": rows.start / height,
            "right": columns.stop / width,
            "bottom": rows.stop / height,
            "upright_box": _upright_box(mask, self.turn),
        }
        if self.spacing:
            high, wide = self.turn.order(np.multiply(mask.pixels.shape, self.spacing).tolist())
            measures |= {
                "area_mm2": np.count_nonzero(mask.pixels) * math.prod(self.spacing),
                "perimeter_mm": measuring.perimeter(mask.pixels, self.spacing),
                "width_mm": wide,
                "height_mm": high,
            }
        return measures, _covers(self.id, self._regions, shares)


@dataclass(frozen=True)
class VolumePixels:
    id: str
    packed: volumes.Packed
    packed_regions: bytes

    @cached_property
    def voxels(self) -> Voxels:
        return self.packed.voxels()

    def scan(self) -> "Scan":
        from cbir.outlining import Scan

        return Scan(self.voxels.grey, self.voxels.grid.spacing and tuple(self.voxels.spacing))

    def from_file(self, mask: Mask) -> Soft:
        return self.voxels.from_file(mask.array())

    def to_file(self, soft: Soft) -> Mask:
        return Mask.of(self.voxels.to_file(soft))

    def measure(self, mask: Mask) -> tuple[Measures, dict[str, float]]:
        grid, whole = self.voxels.grid, mask.array()
        shares = self.voxels.from_file(whole)
        coarse = replace(self.voxels, values=shares).reduced(REGION_VOXELS).values
        measures: Measures = {
            **measuring.form(mask, grid.spacing or (1, 1, 1)),
            "mean": measuring.mean(self.voxels.values, shares),
            "brightness": (measuring.mean(self.voxels.grey, shares) or 0) / 255,
            "upright_box": _upright_box(mask, grid.upright),
        }
        if grid.spacing:
            high, deep, wide = grid.upright.order(np.multiply(mask.pixels.shape, grid.spacing).tolist())
            measures |= {"volume_ml": millilitres(grid, whole), "width_mm": wide, "height_mm": high, "depth_mm": deep}
        return measures, _covers(self.id, hrag.Regions.from_bytes(self.packed_regions), coarse)


Pixels = PicturePixels | VolumePixels


def of_volume(store: Store, volume: volumes.Volume) -> VolumePixels:
    return VolumePixels(volume.id, volumes.packed(store, volume), volumes.data(store, "regions", [volume.id])[0])


def fetch(store: Store, stored: Sequence[Stored]) -> list[Pixels]:
    """All of one kind."""
    pictures = [each for each in stored if isinstance(each, reading.Image)]
    if not pictures:
        return [of_volume(store, each) for each in stored if isinstance(each, volumes.Volume)]
    blobs = (reading.data(store, name, [each.row for each in pictures]) for name in ("preview", "regions", "values"))
    return [
        PicturePixels(
            each.id,
            (each.height, each.width),
            (each.spacing_y, each.spacing_x) if each.spacing_x and each.spacing_y else None,
            Turn.parse(each.properties.get("turn")),
            *packed,
        )
        for each, *packed in zip(pictures, *blobs, strict=True)
    ]
