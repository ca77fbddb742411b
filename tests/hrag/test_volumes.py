"""Voxels with their spacing: the same regions in all 48 orientations, measured as brute force measures them."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import hrag
from hrag import filters

TURNS = [
    (axes, lambda array, axes=axes, flips=flips: array.transpose(axes)[tuple(np.s_[::flip] for flip in flips)])
    for axes in itertools.permutations(range(3))
    for flips in itertools.product((1, -1), repeat=3)
]
SPACING = (2.4, 0.6, 1.2)


def clouds(shape, seed=0):
    """Smooth noise with a flat block."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    field[1:5, 2:6, 1:6] = 0.2
    return (255 * (field - field.min()) / np.ptp(field)).astype(np.uint8)


def names(tree, marks):
    """Random marks that travel with the voxels add up to a name for each region."""
    sums = tree.sums(marks)
    return set(zip(sums.tolist(), sums[tree.parent].tolist(), tree.iteration.tolist(), strict=True))


@pytest.fixture(scope="module")
def regions():
    return hrag.anatomy(clouds((9, 14, 11)), 40, spacing=SPACING)


@pytest.mark.parametrize("leaves", ["pixels", "basins"])
@pytest.mark.parametrize("criterion", ["mean", "ward", "boundary"])
@pytest.mark.parametrize("features", ["grey", "relief"])
def test_all_48_turns_of_a_cube_give_the_same_regions(features, criterion, leaves):
    cube, marks = clouds((9, 9, 9)), np.random.default_rng(1).integers(0, 2**40, (9, 9, 9))
    found = [
        names(hrag.build(turn(cube), features, criterion, leaves=leaves, spacing=(1, 1, 1)), turn(marks))
        for _, turn in TURNS
    ]
    assert len(found) == 48
    assert all(each == found[0] for each in found)


@pytest.mark.parametrize("spacing", [(0.7, 0.7, 0.7), (3.3, 0.7, 0.9)])
def test_stored_regions_keep_their_numbers_when_the_spacing_turns_too(spacing):
    voxels = clouds((14, 22, 19))
    regions = hrag.anatomy(voxels, 100, spacing=spacing)
    for axes, turn in TURNS:
        turned = hrag.anatomy(turn(voxels), 100, spacing=np.take(spacing, axes))
        assert turned.to_bytes() == regions.turned(turn).to_bytes()


def test_the_twins_of_a_symmetric_cube_are_kept_or_dropped_together():
    cube = np.max([turn(clouds((14, 14, 14))) // 2 for _, turn in TURNS], axis=0)
    marks = np.random.default_rng(1).integers(0, 2**40, cube.shape)
    regions = hrag.anatomy(cube, 40, spacing=(1, 1, 1))
    assert 1 < len(regions) <= 40
    assert all(names(regions, turn(marks)) == names(regions, marks) for _, turn in TURNS)


def test_a_turned_picture_keeps_its_numbers():
    grey = clouds((3, 30, 41))[1]
    assert hrag.anatomy(grey).turned(np.rot90).to_bytes() == hrag.anatomy(np.rot90(grey)).to_bytes()


def test_three_slices_are_not_three_colours():
    voxels = clouds((8, 9, 3))
    assert hrag.build(voxels).shape == (8, 9)
    assert hrag.build(voxels, spacing=(1, 1, 5)).shape == (8, 9, 3)


def test_a_volume_of_one_slice_is_merged_like_its_picture():
    grey = clouds((3, 20, 25))[1]
    flat = hrag.build(grey[None], criterion="boundary", spacing=(5, 1, 1))
    assert np.array_equal(flat.parent, hrag.build(grey, criterion="boundary").parent)


def test_every_measure_equals_brute_force(regions):
    values = np.random.default_rng(0).normal(size=regions.shape)
    described = regions.describe(values, {"peak": lambda mask, part: part[mask].max()})
    for region in range(len(regions)):
        mask = regions.mask(region)
        where = np.argwhere(mask)
        assert ndimage.label(mask)[1] == 1
        assert regions.boxes[region].tolist() == [*where.min(axis=0)[::-1], *where.max(axis=0)[::-1] + 1]
        assert regions.centroids[region] == pytest.approx(where.mean(axis=0))
        covariance = np.cov((where * SPACING).T, bias=True) + np.diag(np.square(SPACING)) / 12
        short, middle, long = np.sqrt(np.linalg.eigvalsh(covariance))
        faces = [np.count_nonzero(np.diff(mask, axis=axis, prepend=False, append=False)) for axis in range(3)]
        expected = {
            "volume_ml": mask.sum() * np.prod(SPACING) / 1000,
            "surface_mm2": np.sum(faces * np.prod(SPACING, keepdims=True) / SPACING),
            "z": (where[:, 0].mean() + 0.5) / len(mask),
            "back": (where[:, 0].max() + 1) / len(mask),
            "extent": mask.sum() / np.prod(np.ptp(where, axis=0) + 1),
            "elongation": long / short,
            "flatness": middle / short,
            "mean": values[mask].mean(),
            "std": values[mask].std(),
            "peak": values[mask].max(),
        }
        assert {name: described[name][region] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_neighbours_touch_by_a_face_and_exist_together(regions):
    masks, end = [regions.mask(region) for region in range(len(regions))], regions.iteration[regions.parent]
    expected = [
        [a, b]
        for a, b in itertools.combinations(range(len(regions)), 2)
        if not (masks[a] & masks[b]).any()
        and (ndimage.binary_dilation(masks[a]) & masks[b]).any()
        and max(regions.iteration[[a, b]]) < min(end[[a, b]])
    ]
    assert regions.neighbor_pairs().tolist() == expected
    lower = expected[0][0]
    assert regions.neighbors(lower).tolist() == [b for a, b in expected if a == lower]


def test_bytes_keep_the_grid_and_the_spacing(regions):
    read = hrag.Regions.from_bytes(regions.to_bytes())
    assert (read.spacing, read.labels.tolist()) == (SPACING, regions.labels.tolist())
    assert read.strongest(5)[0].spacing == SPACING
    with pytest.raises(ValueError, match="damaged"):
        hrag.Regions.from_bytes(regions.to_bytes()[:30])


def test_the_middle_slice_is_drawn(regions):
    assert hrag.draw_scales(regions, clouds(regions.shape), [5]).width > 2 * 11 * (256 // 14)


def test_a_ball_in_thick_slices_is_compact_and_is_what_a_click_on_it_means():
    places = np.moveaxis(np.indices((16, 60, 60)), 0, -1) * (4, 1, 1)
    ball = np.linalg.norm(places - (30, 25, 35), axis=-1) < 15
    grey = np.random.default_rng(0).normal(60 + 120 * ball, 8)
    regions = hrag.anatomy(grey, spacing=(4, 1, 1))
    region = hrag.region_at(regions, grey, (7, 22, 38))
    assert regions.overlaps(ball)[region] > 0.85
    assert regions.describe(grey)["compactness"][region] > 0.9
    with pytest.raises(ValueError, match="not inside"):
        hrag.region_at(regions, grey, (16, 0, 0))


@pytest.mark.parametrize("radii", [(0, 1, 2), (9, 0, 1)])
def test_box_is_the_mean_of_the_voxels_in_reach(radii):
    values = np.random.default_rng(0).integers(-1000, 2**20, (4, 5, 6), np.int32)
    means = [
        values[tuple(slice(max(at - r, 0), at + r + 1) for at, r in zip(place, radii, strict=True))].mean()
        for place in np.ndindex(values.shape)
    ]
    assert filters.box(values, radii).ravel().tolist() == np.rint(means).tolist()


def test_regions_fit_the_organs_of_the_abdomen(data):
    from benchmarks import volume_trees

    best = []
    for path in volume_trees.ten("abdomen")[:4]:
        grey, spacing, factor = volume_trees.read(data / "abdomen" / path)
        regions = hrag.anatomy(grey, spacing=spacing)
        assert len(regions) <= 512
        best.append(volume_trees.fits("abdomen", path, regions, factor).max(axis=0))
    assert np.mean(best) > 0.77
