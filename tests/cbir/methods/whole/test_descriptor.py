import numpy as np
import pytest
from scipy.stats import norm

import cbir.images
from cbir.methods import whole as signature
from cbir.methods.whole import descriptor, vocabulary, windows
from tests import phantoms


def phantom(kind, seed=0):
    return cbir.images.from_array(phantoms.draw(kind, seed)[0]).grey


@pytest.mark.parametrize("shape", [(1, 1), (1, 256), (256, 1), (2, 3), (17, 18), (9, 256), (256, 256)])
@pytest.mark.parametrize("levels", [1, 256])
def test_any_picture_has_a_unit_signature_and_a_fingerprint(shape, levels):
    grey = np.random.default_rng(0).integers(0, levels, shape, np.uint8)
    vector = signature.describe(grey)
    assert (vector.shape, vector.dtype) == ((128,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(vector, signature.describe(np.asfortranarray(grey)))
    assert signature.fingerprint(grey).shape == (384,)


def test_pictures_of_one_kind_are_nearer_than_any_of_another():
    vectors = np.stack([signature.describe(phantom(kind, seed)) for kind in phantoms.KINDS for seed in range(4)])
    same = np.kron(np.eye(3), np.ones((4, 4))) > 0
    assert (vectors @ vectors.T)[same].min() > (vectors @ vectors.T)[~same].max()


@pytest.mark.parametrize("change", [np.fliplr, lambda grey: np.pad(grey, ((30, 0), (5, 50)), constant_values=200)])
def test_mirroring_and_padding_hardly_change_it(change):
    grey = phantom("chest")
    assert signature.describe(grey) @ signature.describe(change(grey)) > 0.97


def test_parts_that_tile_the_picture_add_up_to_it():
    grey = phantom("head")
    parts = signature.describe_parts(grey, np.stack([grey < 60, (grey >= 60) & (grey < 150), grey >= 150]))
    assert parts.sum(0) == pytest.approx(signature.describe(grey), abs=1e-4)
    assert np.linalg.norm(parts, axis=1).min() > 0.05


@pytest.mark.parametrize("direction", range(8))
def test_a_slope_fills_its_own_direction_and_its_mirror_image_the_mirrored_one(direction):
    y, x = np.mgrid[:40, :40]
    slope = (x * np.cos(direction * np.pi / 4) + y * np.sin(direction * np.pi / 4)).astype(np.float32) * 6
    middle = np.array([[2, 2, 4]])
    [histogram], [weight] = windows._histograms(windows._integrate_directions(slope), middle)
    [mirrored], _ = windows._histograms(windows._integrate_directions(slope[:, ::-1].copy()), middle)
    total = 16 * 12
    assert weight == pytest.approx(total / (total + 96))
    assert histogram**2 == pytest.approx(np.tile(np.eye(8)[direction], 16) * weight / 16, abs=1e-6)
    assert mirrored == pytest.approx(histogram[windows.MIRRORED], abs=1e-3)


def test_residuals_agree_with_the_textbook():
    words, cut = descriptor.shipped().vocabulary, windows.cut(phantom("bone"))
    cut = windows.Windows(cut.histograms[::9], cut.weights[::9], cut.places[::9], cut.frame)
    points, deviations = vocabulary.embed(cut, words.axes)[:, None].astype(float), np.sqrt(words.variances)
    logs = norm.logpdf(points, words.means, deviations).sum(2) + np.log(words.priors)
    odds = np.exp(logs - logs.max(1, keepdims=True))
    odds[odds <= np.exp(-4)] = 0
    shares = odds / odds.sum(1, keepdims=True) * np.tile(cut.weights, 2)[:, None]
    scores = (points - words.means) / deviations
    expected = np.einsum("nk,nkod->kod", shares, np.stack([scores, (scores**2 - 1) / 2**0.5], axis=2))
    assert np.linalg.norm(words.residuals(cut)[0] - expected) < 0.005 * np.linalg.norm(expected)


def test_a_model_survives_saving_and_the_shipped_ones_are_small(tmp_path):
    descriptor.shipped().save(tmp_path / "model.npz")
    grey = phantom("head")
    assert descriptor.Model.load(tmp_path / "model.npz").describe(grey) @ signature.describe(grey) > 0.9999
    assert 0 < sum(path.stat().st_size for path in descriptor.MODEL.parent.glob("*.npz")) < 10e6
