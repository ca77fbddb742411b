"""Filters and Blobworld against SciPy and the formulas, written out."""

import numpy as np
import pytest
from scipy import ndimage

import hrag
from hrag import blobworld, filters


def gaussian(values, sigma):
    return ndimage.gaussian_filter(values, sigma, mode="nearest", radius=int(np.ceil(2 * sigma)))


def literal_texture(grey):
    padded = np.pad(grey, 1, "edge")
    slope = np.stack([axis[1:-1, 1:-1] for axis in np.gradient(padded)], axis=-1)
    measures, smoothed = [], []
    for scale in np.arange(8) / 2:
        tensor = np.array([[gaussian(slope[..., i] * slope[..., j], scale) for i in (0, 1)] for j in (0, 1)])
        sizes, directions = np.linalg.eigh(tensor.transpose(2, 3, 0, 1))
        polarity = np.zeros_like(grey)
        for pixel in np.ndindex(grey.shape):
            along = slope @ directions[pixel][:, 1]
            plus, minus = (gaussian(np.maximum(part, 0), scale)[pixel] for part in (along, -along))
            polarity[pixel] = abs(plus - minus) / (plus + minus)
        measures.append(np.dstack([2 * np.sqrt(sizes.sum(axis=-1)), polarity, 1 - sizes[..., 0] / sizes[..., 1]]))
        smoothed.append(gaussian(polarity, 2 * scale))
    settled = np.abs(np.diff(smoothed, axis=0)) <= 0.02
    chosen = np.where(settled.any(axis=0), settled.argmax(axis=0) + 1, 7)
    return np.take_along_axis(np.array(measures), chosen[None, ..., None], axis=0)[0], chosen


def test_blobworld_follows_its_formulas():
    grey = gaussian(np.random.default_rng(0).random((18, 23)), 0.7) + np.linspace(0, 1, 23) ** 4
    expected, scales = literal_texture(grey)
    assert len(np.unique(scales)) > 3
    assert np.allclose(blobworld.texture(grey), expected, atol=1e-4)


def test_blobworld_tells_flat_from_edge_from_stripes():
    x = np.indices((40, 40))[1]
    assert not blobworld.texture(np.ones((5, 5))).any()
    assert blobworld.texture(1.0 * (x >= 20))[20, 20, 1:] == pytest.approx([1, 1])
    assert blobworld.texture(1.0 * (x % 4 < 2))[20, 20, 1:] == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize("radius", [1, 4, 50])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (12, 7)])
def test_box_is_the_mean_of_the_pixels_in_reach(shape, radius):
    values = np.random.default_rng(0).integers(-1000, 2**20, shape, np.int32)
    means = [
        values[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1].mean()
        for y, x in np.ndindex(shape)
    ]
    assert filters.box(values, radius).ravel().tolist() == np.rint(means).tolist()


def test_colour_tells_apart_what_grey_cannot():
    image = np.zeros((4, 6, 4), np.uint8)
    image[:, :3, 0], image[:, 3:, 2], image[..., 3] = 38, 100, 255
    image[2:, :, :3] += 20
    by_grey, by_colour = (hrag.build(image, features).partition(count=2) for features in ("grey", "colour"))
    assert (by_grey == by_grey[:, :1]).all() and by_grey[0, 0] != by_grey[3, 0]
    assert (by_colour == by_colour[:1]).all() and by_colour[0, 0] != by_colour[0, 5]


def test_grey_stored_as_rgb_keeps_its_ties():
    grey = np.random.default_rng(0).integers(0, 9, (15, 15), np.uint8)
    assert np.array_equal(hrag.build(np.dstack([grey] * 3)).iteration, hrag.build(grey).iteration)


@pytest.mark.parametrize("features", ["grey", "blobworld", "relief"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2)])
def test_tiny_and_blank_images(features, shape):
    for image in np.zeros(shape), np.random.default_rng(0).random(shape):
        tree = hrag.build(image, features, "boundary")
        assert tree.area[tree.root] == image.size
        assert np.isfinite([*hrag.anatomy(image).describe(image).values()]).all()
