import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, rotate

from benchmarks.memory import HeldPool, best_first
from benchmarks.subtrees import held, load, score_marked
from cbir.boxes import overlap
from cbir.methods.contract import Example, Mark
from cbir.methods.subtree import ranking as subtree

SIDE = 160
Y, X = np.mgrid[:SIDE, :SIDE]


def scene(seed, at=None):
    """Clouds and, at (x, y), a bright disc with two dark holes."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(SIDE, SIDE)), 3 + seed % 4)
    grey = (70 + 20 * field / field.std()).clip(0, 255).astype(np.uint8)
    if at:
        grey[disc(at)] = 240
        grey[disc((at[0] - 9, at[1]), 6) | disc((at[0] + 10, at[1] + 4), 4)] = 170
    return grey


def disc(at, radius=22):
    return np.hypot(X - at[0], Y - at[1]) <= radius


def box_round(at):
    return tuple((np.array([*at, *at]) + np.array([-22, -22, 23, 23])) / SIDE)


@pytest.fixture(scope="module")
def images():
    """The disc at (40, 50); the disc elsewhere in a turned picture, at (100, 49); and six without it."""
    greys = [scene(0, (40, 50)), np.rot90(scene(1, (110, 100))).copy(), *map(scene, range(2, 8))]
    return [held(grey) for grey in greys]


def marks(image):
    region = int(image.regions.overlaps(disc((40, 50))).argmax())
    box = box_round((40, 50))
    return {"box": Mark(box), "mask": Mark(box, disc((40, 50))), "region": Mark(box, region=region)}


@pytest.mark.parametrize("turn", [np.rot90, np.fliplr, np.transpose])
def test_a_turned_copy_scores_one(images, turn):
    ranking = subtree.rank([Example(held(turn(images[3].grey).copy()))], [], HeldPool(images))
    assert best_first(ranking)[0] == 3
    assert 0.99 < ranking.scores.max() <= 1
    assert 0 <= ranking.scores.min() <= np.sort(ranking.scores)[-2] < 0.9


def test_a_copy_turned_by_any_angle_comes_first(images):
    query = held(rotate(images[4].grey, 35, reshape=False, mode="reflect"))
    assert best_first(subtree.rank([Example(query)], [], HeldPool(images)))[0] == 4


@pytest.mark.parametrize("kind", ["box", "mask", "region"])
def test_a_marked_structure_is_found_moved_and_turned(images, kind):
    ranking = subtree.rank([Example(images[0], marks(images[0])[kind])], [], HeldPool(images))
    boxes = dict(zip(ranking.rows, ranking.boxes, strict=True))
    assert best_first(ranking)[:2].tolist() == [0, 1]
    assert ranking.scores.max() == pytest.approx(1)
    for row, at in enumerate([(40, 50), (100, 49)]):
        assert overlap(box_round(at), boxes[row]) > 0.8


@pytest.mark.parametrize("kind", [None, "mask", "region"])
def test_the_explanation_pairs_stored_regions_and_adds_up(images, kind):
    query, found = Example(images[0], marks(images[0]).get(kind)), images[1]
    ranking = subtree.rank([query], [], HeldPool([found]))
    parts = subtree.explain(query, Example(found, Mark(tuple(ranking.boxes[0])) if kind else None))
    assert sum(part.weight for part in parts) == pytest.approx(ranking.scores[0], abs=1e-6)
    assert len({part.region for part in parts}) == len({part.query_region for part in parts}) == len(parts) > 2
    ours, theirs = images[0].regions, found.regions
    for a in parts:
        np.testing.assert_allclose(a.query_box, ours.boxes[a.query_region] / SIDE, atol=1 / 255)
        np.testing.assert_allclose(a.box, theirs.boxes[a.region] / SIDE, atol=1 / 255)
        for b in parts:
            inside = a.query_region <= b.query_region < ours.end[a.query_region]
            assert inside == (a.region <= b.region < theirs.end[a.region])


def test_results_are_among_the_regions_that_the_user_chose(images):
    query, pool = Example(images[0], marks(images[0])["mask"]), HeldPool(images[:3])
    the_disc = int(images[1].regions.overlaps(disc((100, 49))).argmax())
    pool.regions = {0: np.array([5, 200]), 1: np.array([0, 3, the_disc]), 2: np.array([999])}
    ranking = subtree.rank([query], [], pool)
    found = dict(zip(ranking.rows.tolist(), ranking.regions.tolist(), strict=True))
    assert found in ({0: 5, 1: the_disc}, {0: 200, 1: the_disc})
    for row, box, region, score in zip(ranking.rows, ranking.boxes, ranking.regions, ranking.scores, strict=True):
        np.testing.assert_allclose(box, images[row].regions.boxes[region] / SIDE, atol=1 / 255)
        parts = subtree.explain(query, Example(images[row], Mark(tuple(box), region=region)))
        assert sum(part.weight for part in parts) == pytest.approx(score, abs=1e-6)


def test_a_score_does_not_depend_on_the_rest_of_the_pool(images, monkeypatch):
    every = subtree.rank([Example(images[2])], [], HeldPool(images))
    monkeypatch.setattr(subtree, "SHORTLIST", 3)
    few = subtree.rank([Example(images[2])], [], HeldPool(images))
    assert few.rows.tolist() == every.rows[:3].tolist()
    np.testing.assert_allclose(few.scores, every.scores[:3])


def test_several_examples_make_one_query(images):
    def scores(like, unlike=()):
        ranking = subtree.rank(like, unlike, HeldPool(images))
        return ranking.scores[np.argsort(ranking.rows)], ranking

    marked, plain = Example(images[0], marks(images[0])["box"]), Example(images[5])
    (first, _), (second, _), (both, ranking) = scores([marked]), scores([plain]), scores([plain, marked])
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)
    np.testing.assert_allclose(ranking.boxes[ranking.rows == 0][0], marked.mark.box, atol=0.02)
    assert scores([Example(images[2])], [plain])[0][5] < scores([Example(images[2])])[0][5]


@pytest.mark.parametrize("mark", [None, Mark((0, 0, 1, 1)), Mark((0.5, 0.5, 0.501, 0.501))])
def test_blank_pictures_and_empty_shortlists(images, mark):
    class Filtered(HeldPool):
        def shortlist(self, scores, count):
            return np.empty(0, np.intp)

    blank = held(np.zeros((1, 1), np.uint8))
    for query in (blank, images[0]):
        ranking = subtree.rank([Example(query, mark)], [], HeldPool([blank, images[0]]))
        assert ranking.scores.max() == pytest.approx(1, abs=1e-5)
        assert len(subtree.rank([Example(query, mark)], [], Filtered(images)).scores) == 0


@pytest.mark.usefixtures("data")
def test_ventricles_are_found_in_other_patients():
    assert score_marked("heart", "anatomy", HeldPool(load("heart", "anatomy")[1]))["P@10 IoU>=0.5"] > 0.65
