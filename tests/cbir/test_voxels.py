import itertools

import numpy as np
import pytest

from cbir import images, voxels
from cbir.images import Place, Turn

TURNS = [
    Turn(axes, flips)
    for axes in itertools.permutations(range(3))
    for flips in itertools.product([False, True], repeat=3)
]


def stack_of(heights, shape=(20, 24), tilt=0.0, down=(0, 1.5, 0), across=(2, 0, 0)):
    normal = np.cross(across, down) / np.linalg.norm(np.cross(across, down))
    origins = [tuple(height * (normal + tilt * np.array(down) / 1.5) + 7) for height in heights]
    (grid,) = images.find_volumes([Place(shape, origin, down, across, number=n) for n, origin in enumerate(origins)])
    return grid, np.array(origins)


@pytest.mark.parametrize("most", [10**6, 900])
@pytest.mark.parametrize(
    "lie", [{}, {"tilt": 0.3}, {"down": (0, 0, -1.5), "across": (0, 2, 0)}, {"down": (0, -1.5, 0), "across": (2, 0, 0)}]
)
def test_a_ramp_in_the_patient_is_that_ramp_at_every_voxel(lie, most):
    grid, origins = stack_of([0, 2, 4, 8, 10, 13, 15, 17], **lie)
    down, across = np.array(lie.get("down", (0, 1.5, 0))), np.array(lie.get("across", (2, 0, 0)))
    rows, columns = np.indices((20, 24))
    ramp = np.array([1.0, -2, 3])
    planes = [(origin + rows[..., None] * down + columns[..., None] * across) @ ramp for origin in origins]
    found = voxels.assemble(grid, planes).reduced(most)
    assert found.values.size <= most
    expected = (np.moveaxis(np.indices(found.shape), 0, -1) @ found.affine[:3, :3].T + found.affine[:3, 3]) @ ramp
    assert np.abs(found.values - expected)[1:-1, 1:-1, 1:-1].max() < 2
    assert np.abs(found.affine[:3, :3]).argmax(axis=0).tolist() == [2, 1, 0]
    assert (np.fliplr(found.affine[:3, :3]).diagonal() > 0).all()
    assert np.prod(found.spacing) == pytest.approx(abs(np.linalg.det(found.affine[:3, :3])))


@pytest.mark.parametrize("turn", TURNS[::5], ids=str)
def test_masks_and_points_go_to_the_file_and_back_in_any_order_of_its_axes(turn):
    places = [
        Place((6, 7), (0, 0, 3 * n), (0, 1, 0), (1, 0, 0), index=n, count=5, through=(0, 0, 3), turn=turn)
        for n in range(5)
    ]
    (grid,) = images.find_volumes(places)
    stack = np.random.default_rng(0).random((5, 6, 7), np.float32)
    found, own = voxels.assemble(grid, stack), turn.apply(stack)
    assert np.array_equal(found.values, stack)
    assert np.array_equal(found.from_file(own > 0.5), stack > 0.5)
    assert np.array_equal(found.to_file(stack), own >= 0.5)
    assert found.values[found.point((1, 2, 4))] == own[1, 2, 4]
    assert found.file_point(found.point((1, 2, 4))) == (1, 2, 4)
    assert [found.plane(found.level(plane)) for plane in range(5)] == list(range(5))
    assert voxels.millilitres(grid, own > 0.5) == pytest.approx((stack > 0.5).sum() * 3 / 1000)


def test_millilitres_allow_for_uneven_gaps_and_tilt():
    grid, _ = stack_of([0, 2, 4, 10, 16], tilt=0.4)
    mask = np.zeros(grid.shape, bool)
    mask[2, :10, :10] = True
    assert voxels.millilitres(grid, mask) == pytest.approx(100 * 3 * 4 / 1000)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_packed_values_keep_a_small_hot_spots_mean_and_the_backgrounds(scale):
    values = np.random.default_rng(0).normal(-50, 5, (256, 200)).astype(np.float32)
    values[100:106, 60:66] += 900
    packed = voxels.pack_values(values * np.float32(scale))
    found = voxels.unpack_values(packed) / scale
    assert found[100:106, 60:66].mean() == pytest.approx(values[100:106, 60:66].mean(), abs=0.5)
    assert found[:20, :20].mean() == pytest.approx(values[:20, :20].mean(), abs=0.2)
    assert (voxels.unpack_values(voxels.pack_values(np.full((1, 3), 7, np.float32))) == 7).all()
