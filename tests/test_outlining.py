import pickle

import numpy as np
import pytest
from scipy import ndimage

from cbir.outlining import Guide, Scan, carry, kernels, learn
from cbir.outlining.examples import Example
from cbir.outlining.grafting import grafted
from cbir.outlining.grids import Field, Grid, affine_of, blur, depth, dice, turn
from tests.training import brief_training  # noqa: F401


def noise(random, shape, sigma=1.0):
    values = ndimage.gaussian_filter(random.normal(size=shape), sigma)
    return values / values.std()


def body(seed, angle=0.0, lesion=True):
    """A wall around a core, a pair of discs, a structure that overlaps both, and a small lesion anywhere."""
    random = np.random.default_rng(seed)
    y, x = (np.indices((128, 128)) - random.uniform(58, 70, (2, 1, 1))) / random.uniform(0.9, 1.1)
    y, x = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
    radius = np.hypot(y, (x + 12) * random.uniform(0.9, 1.1))
    masks = {"core": radius < 11, "wall": (radius >= 11) & (radius < 18), "whole": radius < 18}
    masks["pair"] = np.hypot(np.abs(y) - 12, x - 20) < 7
    way = 2.4 * seed
    spot = np.hypot(y - 41 * np.sin(way), x - 41 * np.cos(way)) < random.uniform(5, 7)
    masks["lesion"] = spot & lesion
    grey = 90.0 * (np.hypot(y, x) < 55) + 110 * masks["core"] - 50 * masks["wall"] + 60 * masks["pair"]
    return Scan(blur((grey + 140 * masks["lesion"])[None], 0.8)[0] + 5 * noise(random, y.shape)), masks


def organ(seed, spacing=(4.0, 1.5, 1.5)):
    random = np.random.default_rng(seed)
    shape = np.rint(np.array([64, 72, 72]) / spacing).astype(int)
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing - random.uniform(30, 38, 3)
    mask = np.linalg.norm(places / random.uniform(14, 19, 3), axis=-1) < 1
    grey = 60.0 * (np.linalg.norm(places[..., 1:], axis=-1) < 30) + 90 * mask
    return Scan(grey + 5 * noise(random, shape, 0.7), spacing), {"organ": mask}


def scores(outliner, scan, masks):
    found = outliner.outline(scan)
    return {name: dice(found[name].soft > 0.5, mask) if name in found else 0 for name, mask in masks.items()}


@pytest.fixture(scope="module")
def outliner():
    examples = [body(seed) for seed in range(4)] + [body(4, lesion=False)]
    del examples[1][1]["pair"], examples[2][1]["wall"]
    return learn(*zip(*examples, strict=True))


@pytest.mark.parametrize(("seed", "angle"), [(10, 0), (11, 0.4), (12, 1.6)])
def test_hollow_overlapping_paired_and_roaming_structures_are_found(outliner, seed, angle):
    assert min(scores(outliner, *body(seed, angle)).values()) > 0.85


def test_sizes_are_unbiased_and_neighbours_do_not_overlap(outliner):
    scan, masks = body(13)
    found = {name: soft > 0.5 for name, (soft, _) in outliner.outline(scan).items()}
    assert found["whole"].sum() == pytest.approx(masks["whole"].sum(), rel=0.04)
    for seed in range(13, 17):  # A file's grid may be far finer than the scan's.
        outlines = outliner.outline(body(seed)[0])
        core, wall = (ndimage.zoom(outlines[name].soft, 8, order=1) > 0.5 for name in ("core", "wall"))
        assert not (core & wall).any()


def test_a_structure_that_an_example_lacks_may_be_absent(outliner):
    assert set(outliner.outline(body(14, lesion=False)[0])) == {"core", "wall", "whole", "pair"}


def test_other_kinds_of_scan_get_no_outline(outliner):
    random = np.random.default_rng(0)
    for grey in (
        noise(random, (100, 140), 4),
        np.zeros((64, 64)),
        np.ones((1, 1)),
        noise(random, (3, 500)),
        organ(0)[0].grey,
    ):
        assert outliner.outline(Scan(grey)) == {}


def test_confidence_falls_when_a_structure_is_hidden(outliner):
    scan, masks = body(15)
    hidden = np.where(
        ndimage.binary_dilation(masks["pair"], iterations=3),
        90 + 5 * noise(np.random.default_rng(0), (128, 128)),
        scan.grey,
    )
    doubtful = outliner.outline(Scan(hidden)).get("pair", (None, 0))[1]
    assert doubtful < 0.8 < outliner.outline(scan)["pair"].confidence <= 1


def test_one_example_is_enough_and_learning_is_repeatable():
    scan, masks = body(0)
    first, second = (learn([scan], [{"whole": masks["whole"]}]) for _ in range(2))
    target, real = body(16)
    soft = first.outline(target)["whole"].soft
    assert dice(soft > 0.5, real["whole"]) > 0.9
    assert np.array_equal(soft, pickle.loads(pickle.dumps(second)).outline(target)["whole"].soft)


def test_sure_outlines_of_the_right_kind_join_the_examples():
    scan, masks = body(0)
    stranger, rest = Scan(noise(np.random.default_rng(0), (128, 128), 4)), [body(seed) for seed in (20, 21)]
    outliner = learn([scan], [{"whole": masks["whole"]}], [stranger, organ(0)[0], *(each for each, _ in rest)])
    assert len(outliner._groups[0]._atlas.members) == 1 + len(rest)
    assert outliner.outline(stranger) == {}
    for target, real in rest[0], body(22):
        assert scores(outliner, target, {"whole": real["whole"]})["whole"] > 0.9


def test_grafted_lesions_lie_under_their_outlines():
    examples = [Example(scan, {"lesion": masks["lesion"]}) for scan, masks in map(body, range(2))]
    for host, graft in zip(examples, grafted(examples, ["lesion"], 1), strict=False):
        grid = host.layout.grid
        added = graft.masks_on(grid, ["lesion"]) - host.masks_on(grid, ["lesion"]) > 0.5
        assert added.sum() * grid.step.prod() > host.sizes["lesion"]
        assert dice(graft.grey.on(grid) - host.grey.on(grid) > 0.2, added) > 0.7


def test_scattered_spots_are_found_wherever_they_lie():
    def spotted(seed):
        random = np.random.default_rng(seed)
        mask = noise(random, (128, 128), 3) > 1.7
        return Scan(100 + 50.0 * mask + 8 * noise(random, mask.shape)), {"spots": mask}

    assert scores(learn(*zip(*map(spotted, range(3)), strict=True)), *spotted(9))["spots"] > 0.8


def test_volumes_are_outlined_at_any_spacing():
    outliner = learn(*zip(*map(organ, range(2)), strict=True))
    for spacing in (4.0, 1.5, 1.5), (2.0, 2.0, 2.0), (1.5, 4.0, 1.5):
        assert scores(outliner, *organ(5, spacing))["organ"] > 0.85
    assert outliner.outline(Scan(organ(5)[0].grey, (80.0, 30.0, 30.0))) == {}


@pytest.mark.parametrize("side", [1, 2, 40])
def test_the_smallest_and_the_largest_masks_are_learned_from(side):
    grey, mask = noise(np.random.default_rng(0), (40, 40), 2), np.zeros((40, 40), bool)
    mask[:side, :side] = True
    assert learn([Scan(grey)], [{"a": mask, "b": mask & False}]).names == ["a"]
    soft = Guide(Scan(grey), mask).outline(Scan(grey), np.eye(3))
    assert dice(soft > 0.5, mask) > 0.6


@pytest.mark.parametrize("axis", range(3))
def test_a_slice_is_carried_to_the_ends_of_its_organ(axis):
    scan, masks = organ(1, (2.5, 1.5, 1.5))
    index = round(ndimage.center_of_mass(masks["organ"])[axis])
    drawn = masks["organ"].take(index, axis)
    soft = carry(scan, axis, index, drawn)
    assert dice(soft > 0.5, masks["organ"]) > 0.9
    assert np.array_equal(soft.take(index, axis), drawn)
    assert not carry(scan, axis, index, drawn & False).any()


def test_a_guide_follows_a_rough_mirrored_placement():
    (scan, masks), (target, real) = body(0), body(17)
    here, there = (ndimage.center_of_mass(each["whole"]) for each in (masks, real))
    placement = np.array([[1, 0, there[0] - here[0] + 3], [0, -1, 125 - there[1] + here[1]], [0, 0, 1]])
    soft = Guide(scan, masks["whole"]).outline(Scan(target.grey[:, ::-1]), placement)
    assert dice(soft > 0.5, real["whole"][:, ::-1]) > 0.93


def test_kernels_agree_with_scipy():
    random = np.random.default_rng(0)
    values = noise(random, (5, 12, 14)).astype(np.float32)
    pose = affine_of(0.8 * turn(0.3), (0.4, 1, -2))
    moved = Field(values[None], Grid(values.shape, np.eye(4))).on(Grid((6, 9, 20), pose))[0]
    assert np.allclose(
        moved, ndimage.affine_transform(values, pose, output_shape=(6, 9, 20), order=1, mode="nearest"), atol=1e-4
    )
    assert np.allclose(blur(values, 1.5), ndimage.gaussian_filter(values, 1.5, mode="nearest", truncate=2.5), atol=1e-5)
    mask, step = values > 0, np.array([2.0, 1, 1])
    assert np.allclose(depth(mask, step, 30)[mask], ndimage.distance_transform_edt(mask, step)[mask] - 0.5, atol=1e-4)
    padded = np.pad(values, 1)[None]
    costs = kernels.block_costs(values[None], padded, np.array([5, 4, 7]), np.array([1, 3, 2]))
    assert costs[0, 1, 1, 5] == pytest.approx(np.square(values - padded[0, :5, 1:13, 2:])[:, 4:8, 7:].mean(), rel=1e-4)
