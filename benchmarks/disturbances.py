"""Disturbed copies of a picture. A model learns without labels by keeping each picture's copies together."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

import cbir.images

_MARGIN = 64
_CELLS = 4


@dataclass(frozen=True)
class Warp:
    """A turn, a change of scale and aspect, a shift, and an elastic bend."""

    size: tuple[int, int]
    mesh: list[tuple[tuple[int, ...], tuple[float, ...]]]

    @classmethod
    def draw(cls, shape: tuple[int, ...], random: np.random.Generator) -> "Warp":
        source = np.array(shape[::-1])
        frame = source * np.exp(random.uniform(-0.15, 0.15) * np.array([1, -1]))
        zoom = source.max() / frame.max()
        size = np.rint(frame * zoom).astype(int).clip(_CELLS)
        angle = random.uniform(-0.2, 0.2)
        matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix *= np.exp(random.uniform(-0.25, 0.15) + random.uniform(-0.1, 0.1, 2)) / zoom
        knots = np.stack(np.meshgrid(*(np.linspace(0, side, _CELLS + 1).round() for side in size)), axis=-1)
        shifts = random.uniform(-0.08, 0.08, 2) + random.normal(0, 0.018, knots.shape)
        origins = (knots - size / 2) @ matrix.T + source * (0.5 + shifts) + _MARGIN
        mesh = [
            (
                tuple(map(int, (*knots[i, j], *knots[i + 1, j + 1]))),
                tuple(origins[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]].ravel()),
            )
            for i, j in np.ndindex(_CELLS, _CELLS)
        ]
        return cls(tuple(size.tolist()), mesh)

    def __call__(self, array: np.ndarray, resampling: Image.Resampling = Image.Resampling.BILINEAR) -> np.ndarray:
        padded = Image.fromarray(np.pad(array, _MARGIN, mode="edge"))
        return np.asarray(padded.transform(self.size, Image.Transform.MESH, self.mesh, resampling))


def degrade(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another tone curve, and by chance blur, noise and a blot; then stretched as any picture is."""
    if random.random() < 0.5:
        grey = np.asarray(Image.fromarray(grey).filter(ImageFilter.GaussianBlur(random.uniform(0, 1.1))))
    values = (grey / np.float32(255)) ** float(np.exp(random.uniform(-0.5, 0.5)))
    if random.random() < 0.5:
        values += random.standard_normal(values.shape, np.float32) * random.uniform(0, 0.02)
    if random.random() < 0.5:
        (top, left), (height, width) = random.integers(values.shape), random.integers(5, 35, 2)
        values[top : top + height, left : left + width] = random.random()
    return cbir.images.from_array((values.clip(0, 1) * 255).astype(np.uint8)).grey
