"""From boxes and clicks to outlines."""

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir.alignment.geometry import Floats, Placement

Mask = NDArray[np.bool_]
SMALLEST = 4


def within(box: Floats, shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    start, end = box.reshape(2, 2) * shape[::-1]
    left, top = np.minimum(np.rint(start).astype(int), np.array(shape[::-1]) - 1)
    right, bottom = np.maximum(np.rint(end).astype(int), (left + 1, top + 1))
    mask[top:bottom, left:right] = True
    return mask


def carry(mask: Mask, centre: Floats, placement: Placement, shape: tuple[int, ...]) -> Mask:
    points = np.stack(np.indices(shape)[::-1], -1) + 0.5
    x, y = np.moveaxis(
        np.floor((points - placement.centre) @ np.linalg.inv(placement.linear).T + centre).astype(int), -1, 0
    )
    return np.pad(mask, 1)[y.clip(-1, mask.shape[0]) + 1, x.clip(-1, mask.shape[1]) + 1]


def region_at(regions: hrag.Regions, grey: NDArray[np.uint8], x: float, y: float) -> int:
    height, width = regions.shape
    chain = [int(regions.labels[min(int(y * height), height - 1), min(int(x * width), width - 1)])]
    while chain[-1]:
        chain.append(int(regions.parent[chain[-1]]))
    sides = regions.boxes[chain, 2:] - regions.boxes[chain, :2]
    fits = (sides.min(1) >= SMALLEST) & (regions.area[chain] < 0.4 * height * width)
    return chain[int(np.argmax(regions.strength[chain] * fits))] if fits.any() else 0
