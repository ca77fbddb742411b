import numpy as np
import pytest
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import pdist
from sklearn.mixture import GaussianMixture

from cbir.methods import pattern as patterns
from cbir.methods.pattern import drawing, mixture, windows
from cbir.settings import Settings

NOISE = np.random.default_rng(0).integers(0, 256, (200, 256), np.uint8)


def half_textured():
    """Black on the left, noise on the right."""
    grey = NOISE.copy()
    grey[:, :128] = 0
    return grey


def blobs(count, features=5):
    random = np.random.default_rng(count)
    sizes = 100 + 30 * np.arange(count)
    return np.concatenate(
        [random.normal(4 * i, random.uniform(0.5, 2, features), (n, features)) for i, n in enumerate(sizes)]
    )


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings(wavelet="db2"),
        Settings(wavelet="bior3.5", window=27, step=11, levels=2),
        Settings(wavelet="dmey", window=16, step=50, levels=4),
        Settings(window=5, step=3, levels=1),
        Settings(window=224, levels=7),
    ],
)
def test_energies_equal_pywavelets(settings):
    cut = sliding_window_view(windows.square(NOISE).astype(float), (settings.window,) * 2)
    cut = cut[:: settings.step, :: settings.step]
    approximation, *details = pywt.wavedec2(cut, settings.wavelet, "periodization", settings.levels)
    bands = [approximation, *(band for level in details for band in level)]
    expected = np.stack([np.sqrt(np.square(band).mean(axis=(2, 3))) for band in bands], axis=-1)
    np.testing.assert_allclose(windows.energies(NOISE, settings), expected, rtol=1e-4, atol=1e-3)
    assert len(patterns.pattern_type(settings)["structure"]) == len(bands)


def test_the_defaults_give_the_papers_windows():
    assert windows.energies(NOISE, Settings()).shape == (25, 25, 10)


@pytest.mark.parametrize("clusters", [1, 2, 4, 6])
def test_em_equals_scikit_learn_from_the_same_start(clusters):
    points = blobs(4)
    parts = [points[belongs > 0] for belongs in mixture.start(points[:, 0], clusters)]
    expected = GaussianMixture(
        clusters,
        covariance_type="diag",
        reg_covar=mixture.VARIANCE_FLOOR,
        weights_init=[len(part) / len(points) for part in parts],
        means_init=[part.mean(axis=0) for part in parts],
        precisions_init=[1 / (part.var(axis=0) + mixture.VARIANCE_FLOOR) for part in parts],
    ).fit(points)
    order = np.argsort(-expected.weights_)
    fitted = mixture.fit(points, clusters)
    np.testing.assert_allclose(fitted.prior, expected.weights_[order], rtol=1e-7)
    np.testing.assert_allclose(fitted.mean, expected.means_[order], rtol=1e-7)
    np.testing.assert_allclose(fitted.variance, expected.covariances_[order], rtol=1e-7)
    assert fitted.likelihood == pytest.approx(expected.lower_bound_)
    assert (order[mixture.classify(points, *fitted[:3])] == expected.predict(points)).all()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_auto_finds_the_number_of_clusters(count):
    points = blobs(count)
    assert len(mixture.choose(points, 8, independent=len(points)).prior) == count


@pytest.mark.parametrize("settings", [Settings(), Settings(clusters="auto"), Settings(window=224, clusters=16)])
@pytest.mark.parametrize(
    "grey",
    [NOISE, half_textured(), NOISE[:1], NOISE[:1, :1], np.zeros((9, 9), np.uint8), np.full((9, 9), 255, np.uint8)],
)
def test_any_picture_has_one_well_formed_pattern(grey, settings):
    pattern = patterns.describe(grey, settings)
    packed = pattern.pack(settings)
    assert packed.shape == (patterns.capacity(settings), 21)
    assert np.isfinite(packed).all()
    assert (pattern.std > 0).all()
    assert (np.diff(pattern.prior) <= 0).all()
    assert pattern.prior.sum() == pytest.approx(1)
    assert np.array_equal(packed, patterns.describe(grey.copy(), settings).pack(settings))
    assert patterns.similarity(packed, packed[None], "transport")[0] == pytest.approx(1)


def test_a_blank_picture_is_one_specimen():
    blank = np.full((50, 50), 100, np.uint8)
    assert patterns.describe(blank, Settings()).prior.tolist() == [1, 0, 0, 0]
    assert patterns.describe(blank, Settings(clusters="auto")).prior.tolist() == [1]


def test_boxes_hold_the_windows_of_their_specimens():
    grey, settings = half_textured(), Settings(clusters=2)
    pattern = patterns.describe(grey, settings)
    black, textured = patterns.specimen_boxes(grey, pattern, settings)[np.argsort(pattern.mean[:, 0])]
    np.testing.assert_allclose(black, [0, 0, 0.5, 1], atol=0.04)
    np.testing.assert_allclose(textured, [0.5, 0, 1, 1], atol=settings.window / windows.SIDE)


def test_prototypes_name_like_specimens_alike():
    def names(grey, settings):
        return patterns.prototypes(patterns.describe(grey, settings), settings)

    (black,), (white,) = (names(np.full((9, 9), value, np.uint8), Settings(clusters=1)) for value in (0, 255))
    assert black < white
    assert black in names(half_textured(), Settings())
    assert black not in names(NOISE, Settings())
    assert names(NOISE, Settings(wavelet="db2")) == names(NOISE, Settings(levels=2)) == []


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_projection_keeps_the_distances_between_means(count):
    points = blobs(4, features=10)
    means = mixture.fit(points, count).mean
    places = drawing.project(np.vstack([means, points]), means)
    np.testing.assert_allclose(pdist(places[:count]), pdist(means))
    assert np.linalg.matrix_rank(places) == 3
    assert (pdist(places[:50]) <= pdist(np.vstack([means, points])[:50]) + 1e-9).all()


@pytest.mark.parametrize(("grey", "specimens"), [(NOISE, 4), (np.zeros((1, 1), np.uint8), 1)])
def test_drawing_shows_every_window(grey, specimens, tmp_path):
    figure = patterns.draw(grey, Settings())
    figure.savefig(tmp_path / "pattern.png", dpi=30)
    clouds = figure.axes[2].collections
    assert len(clouds) == specimens
    assert sum(len(cloud.get_offsets()) for cloud in clouds) == 625
