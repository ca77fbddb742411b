import numpy as np
import pytest
from scipy import ndimage

from cbir.boxes import overlap
from cbir.methods.mark import detail, maps
from cbir.methods.mark.geometry import Placement, lattice, turn
from cbir.methods.mark.templates import Templates, Window


def texture(seed, shape=(96, 128)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(np.uint8)


def slow_map(grey, axes, centre, columns, rows, samples):
    """The definition, in SciPy, for a grid that lies inside the picture."""
    y, x = np.indices(((rows + 1) * samples + 2, (columns + 1) * samples + 2))
    points = np.stack([x - x.mean(), y - y.mean()], -1) @ axes.T / samples + centre - 0.5
    patch = ndimage.map_coordinates(grey.astype(float), [points[..., 1], points[..., 0]], order=1)
    gradient = (ndimage.sobel(patch, 1) + 1j * ndimage.sobel(patch, 0))[1:-1, 1:-1] / 8
    strength = np.abs(gradient) / np.sqrt(np.abs(gradient) + maps._KNEE)
    waves = [strength * wave(n * np.angle(gradient)) for n in (1, 2, 3) for wave in (np.cos, np.sin)]
    planes = np.stack([strength, *waves, maps._BRIGHTNESS * np.sqrt(patch[1:-1, 1:-1] + 10)])
    tent = samples - np.abs(np.arange(2 * samples) + 0.5 - samples)
    windows = np.lib.stride_tricks.sliding_window_view(planes, (2 * samples,) * 2, (1, 2))[:, ::samples, ::samples]
    cells = np.einsum("cyxij,i,j->yxc", windows, tent, tent) / tent.sum() ** 2
    wide = np.bartlett(2 * maps._SURROUND + 3)
    around = ndimage.correlate(cells, np.outer(wide, wide)[..., None] / wide.sum() ** 2, mode="nearest")
    cells[..., [0, 7]] -= around[..., [0, 7]]
    floor = maps._SATURATION * (around[..., :1] + maps._FLOOR)
    return cells / np.sqrt((cells**2).sum(2, keepdims=True) + floor**2)


@pytest.mark.parametrize("seed", range(5))
def test_a_map_equals_its_definition(seed):
    random = np.random.default_rng(seed)
    samples, columns, rows = random.integers(2, 5), *random.integers(1, 9, 2)
    axes = turn(random.uniform(0, 360)) @ np.diag(random.uniform(0.6, 1.5, 2)) * samples
    grid = axes, np.array([64.3, 47.8]), int(columns), int(rows), int(samples)
    np.testing.assert_allclose(maps.Pyramid(texture(seed)).map(*grid), slow_map(texture(seed), *grid), atol=2e-3)


def test_a_coarse_map_is_read_from_the_halved_picture():
    small = texture(0)
    doubled = maps.Pyramid(small.repeat(2, 0).repeat(2, 1)).map(np.eye(2) * 6, np.array([120.0, 90]), 5, 4, 3)
    np.testing.assert_allclose(doubled, slow_map(small, np.eye(2) * 3, np.array([60, 45]), 5, 4, 3), atol=2e-3)


def test_the_edge_of_a_picture_is_no_edge():
    flat = maps.Pyramid(np.full((21, 33), 200, np.uint8))
    assert np.abs(flat.map(turn(30) * 9, np.zeros(2), 9, 9, 3)).max() < 1e-3


def test_a_template_peaks_at_its_own_place_and_pose():
    picture, centre = maps.Pyramid(texture(1)), np.array([68.0, 40])
    axes = [turn(angle) * 4 for angle in (-30, 0, 30)]
    templates = Templates(Window(picture, centre, np.array([20.0, 16])), axes, axes, 3)
    places = lattice(25, 21)
    likeness = templates.correlate(picture.map(axes[1], np.array([64.0, 48]), 25, 21, 3), places)
    place, pose = np.unravel_index(likeness.argmax(), likeness.shape)
    assert (places[place].tolist(), pose) == ([13, 8], 1)
    assert 0.97 < likeness.max() <= 1


def test_a_break_in_a_bar_stands_out_and_its_edges_do_not():
    bar = np.zeros((128, 128), np.uint8)
    bar[:, 58:70] = 200
    bar[39:42] = 0
    standout = detail.standout(detail.measure(bar).astype(np.int8), 0.08)
    at_break, on_edge = detail.read(standout, np.array([[0.5, 40.5 / 128], [58 / 128, 0.8]]))
    assert at_break > 1
    assert abs(on_edge) < 0.01


def test_overlap_by_hand():
    assert overlap((0, 0, 2, 2), [(0, 0, 2, 2), (1, 0, 3, 2), (3, 3, 4, 4)]).tolist() == [1, 1 / 3, 0]


def test_a_fitted_placement_has_the_box_asked_for():
    sides, box = np.array([10.0, 30]), np.array([5.0, 6, 40, 20])
    assert Placement(1, turn(25) * 1.3, np.zeros(2)).fitted(sides, box).box(sides) == pytest.approx(box)
