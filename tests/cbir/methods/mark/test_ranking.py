from functools import cache

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import hrag
from benchmarks.memory import HeldPool, best_first
from benchmarks.structure_sets import hold
from cbir.boxes import overlap
from cbir.methods import mark
from cbir.methods.contract import Example, Mark
from cbir.methods.mark import candidates, proposing, ranking
from cbir.methods.mark.outlines import rectangle
from cbir.methods.mark.seeking import Seeker

SIDE = 160
Y, X = np.indices((SIDE, SIDE)) + 0.5


def ring(x, y, radius=14, height=1.0):
    down = (Y - y) / height
    return (np.hypot(X - x, down) < radius) & (np.hypot(X - x - 3, down) > radius / 2.5)


def cross(x, y, radius=14):
    across, down = np.abs(X - x), np.abs(Y - y)
    return (np.maximum(across, down) < radius) & (np.minimum(across, down) < radius / 3)


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return tuple(np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / (mask.shape[::-1] * 2))


def scene(seed, *shapes, roughness=1.0):
    """Bright shapes on a cloudy ground."""
    clouds = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(SIDE, SIDE)), 3)
    return (80 + 120 * roughness * clouds + 120 * sum(shapes)).clip(0, 255).astype(np.uint8)


def marked(held, mask, outlined=False):
    return Example(held, Mark(box_of(mask), mask if outlined else None))


@cache
def strangers():
    return [hold(scene(100 + seed, roughness=3)) for seed in range(8)]


def search(like, *images, unlike=()):
    """The score and the box of each of `images`, then of the strangers."""
    ranked = ranking.rank(like, unlike, HeldPool([*images, *strangers()]))
    order = np.argsort(-ranked.scores)
    order = order[np.unique(ranked.rows[order], return_index=True)[1]]
    return ranked.scores[order], ranked.boxes[order]


@pytest.fixture(scope="module")
def query():
    return marked(hold(scene(0, ring(70, 80))), ring(70, 80), outlined=True)


def test_the_query_comes_first_at_its_own_box(query):
    scores, boxes = search([query], query.features, hold(scene(1, ring(70, 80))))
    assert scores[0] == 1 > scores[1:].max()
    assert boxes[0] == pytest.approx(query.mark.box)


@pytest.mark.parametrize("seed", range(6))
def test_a_moved_and_rescaled_structure_is_found_and_outlined(query, seed):
    random = np.random.default_rng(seed)
    truth = ring(*random.uniform(45, 115, 2), radius=random.uniform(10, 20))
    other = hold(scene(seed + 1, truth))
    scores, boxes = search([query], other)
    assert scores[0] > scores[1:].max() + 0.1
    assert overlap(boxes[0], box_of(truth)) > 0.8
    boxed = Example(query.features, Mark(query.mark.box))
    for example, meant in ((query, truth), (boxed, ndimage.binary_fill_holes(truth))):
        mask = ranking.outline(example, Example(other, Mark(tuple(boxes[0])))) > 0.5
        assert (mask & meant).sum() / (mask | meant).sum() > 0.75
        assert mask.sum() == pytest.approx(meant.sum(), rel=0.2)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("side", [1, -1])
def test_a_turned_or_mirrored_copy_is_found(turns, side):
    grey, spot = scene(3, roughness=3)[:, :128], ((abs(X - 45) < 12) & (abs(Y - 60) < 20))[:, :128]
    laid, truth = (np.rot90(each[:, ::side], turns).copy() for each in (grey // 2 + 9, spot))
    scores, boxes = search([marked(hold(grey.copy()), spot)], hold(laid))
    assert scores.argmax() == 0
    assert overlap(boxes[0], box_of(truth)) > 0.8


def thing(seed, side):
    """A detailed disc, and its mask."""
    texture = Image.fromarray(scene(seed, roughness=6)[:48, :48]).resize((side, side), Image.Resampling.BICUBIC)
    return np.asarray(texture), np.hypot(*(np.indices((side, side)) + 0.5 - side / 2)) < side / 2


def planted(host, *places, seed=50):
    """A host with the same thing at each (left, top, side), and their boxes."""
    grey = scene(host, roughness=2)
    for left, top, side in places:
        texture, disc = thing(seed, side)
        np.copyto(grey[top : top + side, left : left + side], texture, where=disc)
    return hold(grey), [np.array([left, top, left + side, top + side]) / SIDE for left, top, side in places]


@pytest.fixture(scope="module")
def implant():
    held, (box,) = planted(20, (10, 15, 48))
    return Example(held, Mark(tuple(box)))


def test_regions_find_a_thing_in_images_that_no_shortlist_holds(implant, monkeypatch):
    monkeypatch.setattr(candidates, "USUAL", candidates.Effort(1, 1, 1))
    hosts = [planted(21 + n, place) for n, place in enumerate([(100, 95, 40), (90, 10, 60), (20, 100, 52)])]
    ranked = ranking.rank([implant], [], HeldPool([*strangers(), implant.features, *(held for held, _ in hosts)]))
    sure = ranked.confidences >= 0.5
    found = dict(zip(ranked.rows[sure] - len(strangers()) - 1, ranked.boxes[sure], strict=True))
    assert sorted(found) == [-1, 0, 1, 2]
    assert all(overlap(found[n], boxes[0]) > 0.8 for n, (_, boxes) in enumerate(hosts))
    moved = Example(hosts[0][0], Mark(tuple(found[0])))
    assert min(part.weight for part in ranking.explain(implant, moved)) > 0.3


def test_a_faint_copy_is_told_from_another_thing_whatever_its_ground():
    def faint(seed, ground, left, top, side):
        grey, (texture, disc) = scene(ground, roughness=3) // 2 + np.uint8(ground), thing(seed, side)
        np.copyto(grey[top : top + side, left : left + side], 70 + texture // 6, where=disc)
        return hold(grey), np.array([left, top, left + side, top + side])

    held, box = faint(50, 35, 10, 15, 48)
    seeker = Seeker(Example(held, Mark(tuple(box / SIDE))))
    for seed, ground in (50, 0), (50, 120), (51, 35):
        host, truth = faint(seed, ground, 100, 95, 42)
        start = seeker.marked.itself.fitted(seeker.marked.sides, truth + np.array([-4, 0, 0, 4]))
        copy = seeker.copy_at(mark.FineMap(host.blob("fine_map")), start)
        assert (copy is not None) == (seed == 50)
        assert copy is None or overlap(copy.box(seeker.marked.sides), truth) > 0.95


def test_every_instance_is_listed_once(implant):
    host, boxes = planted(30, (5, 5, 44), (100, 20, 52), (50, 100, 48))
    ranked = ranking.rank([implant], [], HeldPool([host, *strangers()]))
    found = ranked.boxes[ranked.rows == 0]
    assert len(found) == len(boxes)
    assert all(overlap(box, found).max() > 0.8 for box in boxes)


@pytest.mark.parametrize("examples", [1, 3])
def test_confidence_tells_a_structure_from_its_absence(examples):
    like = [marked(hold(scene(n, ring(70 + 5 * n, 80))), ring(70 + 5 * n, 80)) for n in range(examples)]
    ranked = ranking.rank(like, [], HeldPool([hold(scene(9, ring(80, 75, 16))), *strangers()]))
    assert set(ranked.rows[ranked.confidences >= 0.5]) == {0}


def test_the_regions_are_not_asked_about_clear_anatomy(query, monkeypatch):
    monkeypatch.delattr(proposing, "Votes")
    kin = [hold(scene(seed, ring(66 + seed, 80, height=1.15 ** (-1) ** seed))) for seed in range(1, 10)]  # No copies.
    assert search([query], *kin)[0][:9].min() > 0.5


def test_one_of_a_row_is_not_taken_for_the_next():
    def teeth(shift):
        return [(np.abs(X - x - shift) < 4) & (np.abs(Y - 80) < 18) for x in range(20, 150, 12)]

    _, boxes = search([marked(hold(scene(0, *teeth(0))), teeth(0)[4])], hold(scene(1, *teeth(3))))
    assert overlap(boxes[0], box_of(teeth(3)[4])) > 0.7


def test_left_is_not_taken_for_right():
    left, right = ring(45, 80), ring(45, 80)[:, ::-1]
    smaller = ring(45, 80, 11)
    _, boxes = search([marked(hold(scene(0, left, right)), left)], hold(scene(1, smaller, right)))
    assert overlap(boxes[0], box_of(smaller)) > 0.7


def test_a_score_does_not_depend_on_the_pool(query):
    other = hold(scene(1, ring(90, 60)))
    alone = ranking.rank([query], [], HeldPool([other]))
    scores, boxes = search([query], other)
    assert (alone.scores[0], alone.boxes[0].tolist()) == (scores[0], boxes[0].tolist())


def test_a_counter_example_counts_only_at_the_place_found(query):
    bad = marked(hold(scene(5, cross(80, 80))), cross(80, 80))
    images = hold(scene(6, ring(60, 70), cross(120, 120))), hold(scene(7, cross(70, 80)))
    before, after = search([query], *images)[0], search([query], *images, unlike=[bad])[0]
    assert after[0] == before[0]
    assert after[1] < before[1] - 0.1


def test_a_second_example_lifts_what_resembles_it(query):
    second, image = marked(hold(scene(5, cross(80, 80))), cross(80, 80)), hold(scene(7, cross(100, 60)))
    scores, boxes = search([query, second], image)
    assert scores[0] > search([query], image)[0][0]
    assert overlap(boxes[0], box_of(cross(100, 60))) > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_a_piece_finds_its_source_and_place(seed):
    random = np.random.default_rng(seed)
    corner = random.integers(0, 50, 2)
    box = np.r_[corner, corner + random.integers(60, 110, 2)]
    piece = Image.fromarray(strangers()[seed].grey).crop(box.tolist())
    piece = np.asarray(piece.resize((piece.width * 3 // 2, piece.height * 3 // 2)))
    scores, boxes = search([Example(hold((255 * (piece / 255) ** 1.3).astype(np.uint8)), Mark((0, 0, 1, 1)))])
    assert scores.argmax() == seed
    assert overlap(boxes[seed], box / SIDE) > 0.85


def test_parts_land_where_the_structure_went(query):
    other = hold(scene(1, ring(100, 60)))
    parts = ranking.explain(query, Example(other, Mark(tuple(search([query], other)[1][0]))))
    assert len(parts) == 4
    for part in parts:
        assert np.subtract(part.box, part.query_box) * SIDE == pytest.approx([30, -20, 30, -20], abs=3)
        assert part.weight > 0.5


def test_a_mask_in_its_own_picture_is_unchanged(query):
    assert np.array_equal(ranking.outline(query, query), query.mark.mask)


def test_a_thin_outline_stays_thin():
    here, there = ((np.abs(X - Y - shift) < 2) & (np.abs(Y - 80) < 25) for shift in (0, 1))
    other = hold(scene(1, there))
    query = marked(hold(scene(0, here)), here, outlined=True)
    mask = ranking.outline(query, marked(other, there)) > 0.5
    assert (mask & there).sum() / (mask | there).sum() > 0.6


def test_a_click_means_the_lesion_and_not_the_organ_around_it():
    organ, lesion = np.hypot(X - 80, Y - 80) < 60, np.hypot(X - 95, Y - 90) < 10
    grey = scene(0, 0.5 * organ, 0.6 * lesion, roughness=0.3)
    regions = hrag.anatomy(grey)
    for (x, y), meant in (((96, 88), lesion), ((65, 70), organ)):
        mask = regions.mask(ranking.region_at(regions, grey, x / SIDE, y / SIDE))
        assert (mask & meant).sum() / (mask | meant).sum() > 0.85


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0, 0, 0.02, 0.02), (0.98, 0, 1, 1), (0.1, 0.1, 0.9, 0.9)])
def test_odd_pictures_give_valid_results(box):
    random = np.random.default_rng(0)
    shapes = (1, 1), (1, 256), (256, 2), (5, 7), (256, 256)
    greys = [random.integers(0, 2, shape).astype(np.uint8) * 255 for shape in shapes] + [np.zeros((64, 99), np.uint8)]
    pool = HeldPool([hold(grey) for grey in greys])
    for row, held in enumerate(pool.images):
        query = Example(held, Mark(box, rectangle(np.array(box), held.grey.shape)))
        ranked = ranking.rank([query], [], pool)
        assert best_first(ranked)[0] == row
        assert ((ranked.scores >= 0) & (ranked.scores <= 1)).all()
        assert ((ranked.boxes >= 0) & (ranked.boxes <= 1)).all()
        assert (ranked.boxes[:, 2:] > ranked.boxes[:, :2]).all()
        for other, place in zip(ranked.rows, ranked.boxes, strict=True):
            found = Example(pool.images[other], Mark(tuple(place)))
            for each in query, Example(held, Mark(box)):
                assert ranking.outline(each, found).shape == found.features.grey.shape
            assert all(part.weight > 0 for part in ranking.explain(query, found))
        assert 0 <= ranking.region_at(held.regions, held.grey, 1, 1) < len(held.regions)


def test_a_record_keeps_to_its_size_even_for_noise():
    grey = np.random.default_rng(0).integers(0, 2, (256, 256)).astype(np.uint8) * 255
    record = mark.describe(grey, hrag.anatomy(grey, 1000))
    assert record.coarse_map.nbytes <= 4096
    assert sum(part.nbytes for part in vars(mark.describe_regions(grey, hrag.anatomy(grey))).values()) <= 2560
    assert len(record.fine_map) <= 16384
    assert mark.FineMap(record.fine_map).grey.shape == grey.shape


def test_lungs_are_found_in_other_patients(data):
    from benchmarks.structure_sets import Outlined

    assert Outlined("chest").score()["P@10 IoU>=0.5"] > 0.95
