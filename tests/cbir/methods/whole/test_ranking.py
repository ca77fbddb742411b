import numpy as np
import pytest
from PIL import Image

import cbir.images
from benchmarks.memory import HeldPool, best_first
from benchmarks.signature_copies import CHANGES, described, held
from cbir.methods.contract import Example
from cbir.methods.whole import ranking as whole
from tests import phantoms


@pytest.fixture(scope="module")
def images():
    """Four of each kind, and a blank."""
    drawn = [phantoms.draw(kind, seed)[0] for kind in phantoms.KINDS for seed in range(4)]
    return [held(cbir.images.from_array(pixels).grey) for pixels in [*drawn, np.zeros((20, 20))]]


def scores(images, like, unlike=(), **options):
    ranking = whole.rank([*map(Example, like)], [*map(Example, unlike)], HeldPool(images), **options)
    return ranking.scores[np.argsort(ranking.rows)]


def test_a_picture_scores_one_against_itself_and_less_against_any_other(images):
    table = np.stack([scores(images, [image]) for image in images])
    assert np.array_equal(table == 1, np.eye(len(images)))
    assert 0 <= table.min() <= table.max() <= 1
    assert table == pytest.approx(table.T, abs=1e-5)


def test_a_score_does_not_depend_on_what_else_is_stored(images):
    assert scores(images[5:7], images[:1]) == pytest.approx(scores(images, images[:1])[5:7])


def test_examples_are_averaged_and_a_counter_example_lowers_what_resembles_it(images):
    chest, bone = scores(images, images[:1]), scores(images, images[4:5])
    assert scores(images, [images[0], images[4]]) == pytest.approx((chest + bone) / 2)
    against = scores(images, images[:1], images[4:5])
    assert (against[4:8] < chest[4:8]).all()
    assert against[:4] == pytest.approx(chest[:4])


@pytest.mark.parametrize("deep", [False, True])
def test_the_vectors_give_the_scores(images, deep):
    axes = np.eye(3, dtype=np.float32)
    images = [held(image.grey, deep=axis) for image, axis in zip(images[:12:4], axes, strict=True)]
    settings = cbir.Settings(deep="any" if deep else None)
    vectors = whole.vectors(HeldPool(images).column, settings)
    assert (vectors.shape, vectors.dtype) == ((3, 128 + 3 * deep), np.float32)
    assert scores(images, images[:1], settings=settings) == pytest.approx((1 + vectors @ vectors[0]) / 2, abs=1e-5)


def test_real_copies_find_their_originals_first(data):
    paths = [path for name in ("radiographs", "mixed") for path in sorted((data / name / "images").iterdir())[:30]]
    files = [Image.open(path).convert("L") for path in paths]
    pool, random = HeldPool([described(file) for file in files]), np.random.default_rng(0)
    for name in [name for name in CHANGES if name != "all at once"]:
        for row in range(3, len(files), 10):
            query = Example(described(CHANGES[name](files[row], random)))
            assert best_first(whole.rank([query], [], pool))[0] == row, name
