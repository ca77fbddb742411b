"""Volumes are described and ranked by their trees of 3-D regions."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, zoom

from benchmarks.memory import HeldPool, best_first
from benchmarks.volume_trees import held
from cbir.methods.contract import Example, Mark
from cbir.methods.subtree import Tree, ranking

SPACING = (6.0, 3.0, 3.0)
SHAPE = (20, 48, 56)
PLACES = np.moveaxis(np.indices(SHAPE), 0, -1) * SPACING


def ball(centre, radius=20):
    return np.linalg.norm(PLACES - centre, axis=-1) < radius


def kidneys(seed):
    return [ball((54 + 3 * seed, 80 - 2 * seed, x + seed)) for x in (45, 120)]


def body(seed, organs=True):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), (1, 2, 2))
    grey = (90 + 14 * field / field.std()) * (
        np.hypot(PLACES[..., 1] - 70, (PLACES[..., 2] - 82) / 1.2) < (64 if organs else 48)
    )
    return np.where(np.any(kidneys(seed), axis=0) & organs, 220, grey).astype(np.uint8)


@pytest.fixture(scope="module")
def volumes():
    """Three with a pair of bright balls, and two thinner ones without."""
    return [held(body(seed, seed < 3), SPACING) for seed in range(5)]


def test_the_packed_tree_holds_every_region(volumes):
    regions, tree = volumes[0].regions, Tree.fine(volumes[0].blob("tree"))
    assert len(regions) > 256
    assert tree.parent.tolist() == regions.parent.tolist()
    np.testing.assert_allclose(tree.boxes, regions.boxes / np.tile(SHAPE[::-1], 2), atol=1 / 255)


def test_a_volume_finds_itself_and_then_those_like_it(volumes):
    ranked = ranking.rank([Example(volumes[1])], [], HeldPool(volumes))
    assert best_first(ranked)[0] == 1
    assert set(best_first(ranked)[:3]) == {0, 1, 2}
    assert ranked.scores.max() == pytest.approx(1, abs=1e-5)


def test_a_resampled_and_dimmer_copy_finds_its_source(volumes):
    copy = zoom(volumes[2].grey * 0.7, (1, 0.75, 0.75), order=1, grid_mode=True, mode="nearest").astype(np.uint8)
    assert best_first(ranking.rank([Example(held(copy, (6, 4, 4)))], [], HeldPool(volumes)))[0] == 2


@pytest.mark.parametrize("side", [0, 1])
def test_a_marked_region_is_found_on_its_own_side_and_explained(volumes, side):
    regions = volumes[0].regions
    marked = int(regions.overlaps(kidneys(0)[side]).argmax())
    query = Example(volumes[0], Mark(tuple(regions.boxes[marked] / np.tile(SHAPE[::-1], 2)), region=marked))
    ranked = ranking.rank([query], [], HeldPool(volumes))
    assert set(best_first(ranked)[:3]) == {0, 1, 2}
    for row, score, box, region in zip(ranked.rows, ranked.scores, ranked.boxes, ranked.regions, strict=True):
        assert row > 2 or volumes[row].regions.overlaps(kidneys(row)[side])[region] > 0.6
        parts = ranking.explain(query, Example(volumes[row], Mark(tuple(box), region=region)))
        assert (parts[0].query_region, parts[0].region, parts[0].box) == (marked, region, tuple(box))
        assert sum(part.weight for part in parts) == pytest.approx(score, abs=1e-6)


def test_the_explanation_of_whole_volumes_adds_up(volumes):
    score = ranking.rank([Example(volumes[0])], [], HeldPool(volumes[1:2])).scores[0]
    parts = ranking.explain(Example(volumes[0]), Example(volumes[1]))
    assert sum(part.weight for part in parts) == pytest.approx(score, abs=1e-6)
    assert len(parts) > 10


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 9, 9)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_volume_can_be_compared(volumes, shape, level):
    blank = held(np.full(shape, level, np.uint8), SPACING)
    ranked = ranking.rank([Example(blank)], [], HeldPool([volumes[0], blank]))
    assert best_first(ranked).tolist() == [1, 0]
    assert np.isfinite(ranked.scores).all()
