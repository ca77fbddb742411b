import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import hrag
from cbir.methods import subtree as subtrees
from cbir.methods.subtree import Tree, description, measuring, texture
from cbir.methods.subtree.model import shipped, unit


def clouds(shape, seed=0, grain=6):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return (255 * (field - field.min()) / max(np.ptp(field), 1e-9)).astype(np.uint8)


def described(grey, count=256):
    regions = hrag.anatomy(np.ascontiguousarray(grey), count)
    return regions, subtrees.describe(grey, regions)


@pytest.mark.parametrize("shape", [(256, 181), (75, 100)])
def test_turns_and_mirrorings_change_no_descriptor(shape):
    grey = clouds(shape)
    _, expected = described(grey)
    for turned in (np.rot90(side, turns) for side in (grey, grey.T) for turns in range(4)):
        _, found = described(turned)
        assert found.summary @ expected.summary > 0.999
        assert (np.sum(found.features * expected.features, axis=1) > 0.99).all()
    assert described(clouds(shape, seed=1, grain=3))[1].summary @ expected.summary < 0.9


@pytest.mark.parametrize("count", [1, 20, 256, 1000])
def test_the_packed_trees_are_the_strongest_regions(count):
    grey = clouds((200, 256), grain=2)
    regions, found = described(grey, count)
    assert len(found.packed) <= 10_000
    assert found.summary.nbytes <= 512
    assert (found.features.shape, found.features.dtype) == ((len(regions), description.FEATURES), np.float32)
    model = shipped()
    exact = unit(model.region(measuring.measure(grey, regions, model.texture, model.words)))
    for tree, most in ((Tree.fine(found.packed), description.FINE), (Tree.coarse(found.packed), description.COARSE)):
        pruned, numbers = regions.strongest(most)
        assert dict(zip(tree.numbers, tree.numbers[tree.parent], strict=True)) == dict(
            zip(numbers, numbers[pruned.parent], strict=True)
        )
        np.testing.assert_allclose(tree.area, regions.area[tree.numbers] / grey.size, rtol=0.03)
        np.testing.assert_allclose(tree.boxes, regions.boxes[tree.numbers] / [256, 200, 256, 200], atol=1 / 255)
        assert np.median(np.sum(tree.descriptors * exact[tree.numbers], axis=1)) > 0.98


@pytest.mark.parametrize(
    "grey",
    [np.zeros((1, 1), np.uint8), np.full((90, 256), 7, np.uint8), clouds((1, 256)), clouds((256, 2)), clouds((3, 3))],
)
def test_blank_and_tiny_pictures_match_themselves(grey):
    _, found = described(grey)
    tree = Tree.coarse(found.packed)
    np.testing.assert_allclose(np.linalg.norm(found.features, axis=1), 1, rtol=1e-5)
    assert subtrees.whole_score(tree, tree, found.summary @ found.summary) == pytest.approx(1, abs=1e-5)


def test_pooling_equals_a_sum_over_each_regions_pixels():
    grey, model = clouds((60, 96)), shipped()
    regions = hrag.anatomy(grey, 30)
    grid = texture.textures(grey)
    points = model.texture(grid.reshape(-1, grid.shape[-1]))
    departures = measuring._shares(points, model.words)[:, :, None] * (points[:, None] - model.words)
    down, across = (
        np.maximum(1 - np.abs(((np.arange(length)[:, None] - 1.5) / 4).clip(0, count - 1) - np.arange(count)), 0)
        for length, count in zip(grey.shape, grid.shape, strict=False)
    )
    measured = measuring.measure(grey, regions, model.texture, model.words)
    for region in range(len(regions)):
        total = (down.T @ regions.mask(region) @ across).ravel() @ departures.reshape(len(points), -1)
        expected = 2 * np.sign(total) * np.sqrt(np.abs(total) / np.abs(total).sum())
        np.testing.assert_allclose(measured[region, : model.words.size], expected, atol=2e-3)


def test_a_region_is_measured_with_its_neighbours():
    own = np.array([[1], [2], [4], [8]], np.float32)
    labels = np.array([[2, 1, 3, 3, 3, 3, 3, 3, 3, 3, 3]], np.uint16)
    regions = hrag.Regions(np.zeros(4, np.int32), np.array([1, 0, 0, 0], np.int32), labels, np.ones(4, np.float32))
    np.testing.assert_allclose(measuring.around(own, regions).ravel(), [1, (4 + 3 * 8) / 4, 2, 2], atol=0.01)
