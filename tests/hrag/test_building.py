"""`build` against a slow, literal reading of the method in exact fractions."""

from fractions import Fraction

import networkx
import numpy as np
import pytest

import hrag
from hrag import building, features
from hrag.merging import loop

CRITERIA = ["mean", "ward", "boundary"]


def cost(criterion, values, a, b, border):
    distance = sum(
        (Fraction(sum(values[p][c] for p in a), len(a)) - Fraction(sum(values[p][c] for p in b), len(b))) ** 2
        for c in range(len(values[0]))
    )
    size = Fraction(len(a) * len(b), len(a) + len(b))
    if criterion == "boundary":
        length = sum(face for face, _ in border)
        return distance * (size * Fraction(sum(face * steep for face, steep in border), length) ** 2 / length) ** 2
    return distance * size if criterion == "ward" else distance


def oracle(image, criterion, threshold=0, leaves=None, spacing=None):
    """Every region as a set of pixels, with the iteration that made it."""
    image = features.checked(image, "image", spacing)
    values = [[Fraction(value) for value in pixel] for pixel in image.reshape(-1, image.shape[-1]).tolist()]
    evidence = building._evidence(features.quantise(image), spacing).ravel().tolist()
    number = {place: p for p, place in enumerate(np.ndindex(image.shape[:-1]))}
    sides = [
        (p, number[after], 1 / Fraction(step))
        for place, p in number.items()
        for axis, step in enumerate(spacing or (1, 1))
        if (after := (*place[:axis], place[axis] + 1, *place[axis + 1 :])) in number
    ]
    leaves = np.arange(len(number)) if leaves is None else leaves.ravel()
    owner = [frozenset(np.flatnonzero(leaves == leaf).tolist()) for leaf in leaves]
    made, step = dict.fromkeys(owner, 0), 0
    while len(set(owner)) > 1:
        borders = {}
        for p, q, face in sides:
            if owner[p] != owner[q]:
                borders.setdefault(frozenset([owner[p], owner[q]]), []).append((face, evidence[p] + evidence[q]))
        close = [pair for pair in borders if threshold and not step and cost("mean", values, *pair, []) <= threshold**2]
        if not close:
            costs = {pair: cost(criterion, values, *pair, border) for pair, border in borders.items()}
            least = min(costs.values())
            close = [pair for pair in costs if costs[pair] == least]
        step += 1
        for group in networkx.connected_components(networkx.Graph(map(tuple, close))):
            father = frozenset().union(*group)
            made[father] = step
            for p in father:
                owner[p] = father
    return made


def regions_of(tree):
    made = {frozenset(np.flatnonzero(tree.mask(r)).tolist()): tree.iteration[r] for r in range(len(tree))}
    assert len(made) == len(tree)
    return made


def random_image(seed, longest=7):
    random = np.random.default_rng(seed)
    shape = (*random.integers(1, longest + 1, 2), random.choice([1, 1, 2, 4]))
    return random.integers(0, random.choice([2, 3, 6, 40]), shape) * random.choice([1, 257, 2**24 + 1])


def test_worked_example():
    # Three flat zones; then 4 and 5; then 0 and 4.33; then 2.6 and 9; then the 20.
    tree = hrag.build([[0, 0, 9], [4, 5, 9], [4, 20, 9]])
    assert tree.parent.tolist() == [9, 9, 10, 11, 12, 10, 11, 15, 10, 13, 14, 12, 13, 14, 15, 15]
    assert tree.iteration.tolist() == [0] * 9 + [1, 1, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_equals_the_oracle_on_images_full_of_ties(criterion):
    for seed in range(80):
        image = random_image(seed)
        assert regions_of(hrag.build(image, image, criterion)) == oracle(image, criterion), seed


@pytest.mark.parametrize("criterion", CRITERIA)
def test_equals_the_oracle_when_every_region_is_crowded(criterion, monkeypatch):
    monkeypatch.setattr(loop, "MANY", 1)
    for seed in range(100, 130):
        image = random_image(seed, 9)
        assert regions_of(hrag.build(image, image, criterion)) == oracle(image, criterion), seed


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("share", [0.1, 0.4, 1])
def test_lazy_pricing_never_changes_the_tree(criterion, channels, share, monkeypatch):
    random = np.random.default_rng(channels)
    image = random.integers(-300, 900, (90, 80, channels)) * (random.random((90, 80, 1)) < share)
    image[:, 40:] += 100
    found = []
    for crowd in 2, loop.MANY, 10**9:
        monkeypatch.setattr(loop, "MANY", crowd)
        tree = hrag.build(image, image, criterion)
        found.append(sorted(np.c_[tree.iteration, tree.moments, tree.area[tree.parent]].tolist()))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_costs_that_floats_confuse_are_told_apart(criterion):
    for seed in range(30):
        random = np.random.default_rng(seed)
        # Steps of 2**29 in one channel hide the small steps of the other below the precision of a float.
        image = np.dstack([np.indices((4, 5)).sum(axis=0) % 2 * 2**29, random.integers(0, 4, (4, 5))])
        assert regions_of(hrag.build(image, image, criterion)) == oracle(image, criterion), seed


def test_equal_costs_that_floats_split_stay_tied():
    split = 0
    for scale in range(10**8 + 1, 10**8 + 60):
        split += float(3 * scale) ** 2 + float(4 * scale) ** 2 != float(5 * scale) ** 2
        row = np.array([[[0, 0], [3, 4], [8, 4]]]) * scale
        assert hrag.build(row, row).parent.tolist() == [3, 3, 3, 3]
    assert split


@pytest.mark.parametrize("criterion", CRITERIA)
def test_threshold_merges_close_pixels_at_once(criterion):
    for seed in range(20):
        image = np.random.default_rng(seed).integers(0, 12, (5, 6, 1 + seed % 2))
        assert regions_of(hrag.build(image, image, criterion, threshold=2.5)) == oracle(image, criterion, 2.5)
        assert regions_of(hrag.build(image, image / 8, criterion, threshold=0.25)) == oracle(image, criterion, 2)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_basins_merge_by_the_same_rule(criterion):
    for seed in range(10):
        image = np.random.default_rng(seed).integers(0, 4 + 20 * seed, (11, 12))
        tree = hrag.build(image, criterion=criterion, leaves="basins")
        assert 1 < tree.labels.max() < image.size - 1
        assert regions_of(tree) == oracle(image, criterion, leaves=tree.labels)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 1, 0.5)])
def test_a_volume_equals_the_oracle(criterion, spacing, monkeypatch):
    for seed in range(16):
        random = np.random.default_rng(seed)
        monkeypatch.setattr(loop, "MANY", 2 if seed % 2 else 64)
        voxels = random.integers(0, random.choice([2, 5, 40]), (*random.integers(1, 5, 3), random.choice([1, 2])))
        tree = hrag.build(voxels, voxels, criterion, spacing=spacing)
        assert regions_of(tree) == oracle(voxels, criterion, spacing=spacing), seed
    voxels = random.integers(0, 50, (5, 6, 6))
    tree = hrag.build(voxels, criterion=criterion, leaves="basins", spacing=spacing)
    assert 5 < tree.labels.max() < voxels.size / 2
    assert regions_of(tree) == oracle(voxels, criterion, leaves=tree.labels, spacing=spacing)


def test_floats_equal_the_oracle():
    for seed in range(10):
        image = np.random.default_rng(seed).normal(size=(6, 6)) * 10.0 ** (60 * seed - 300)
        assert regions_of(hrag.build(image)) == oracle(image, "mean")


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_the_type_of_the_pixels_does_not_matter(dtype):
    image = np.random.default_rng(0).integers(0, 256, (12, 9))
    kind = np.dtype(dtype).kind
    shifted = image.astype(dtype) + (np.iinfo(dtype).max - 255) if kind == "u" else (image - 128).astype(dtype)
    assert np.array_equal(hrag.build(shifted).parent, hrag.build(image).parent)


def test_pixels_come_first_and_fathers_follow_their_sons():
    tree = hrag.build(np.random.default_rng(0).integers(0, 9, (20, 30)))
    assert np.array_equal(tree.labels, np.arange(600).reshape(20, 30))
    assert np.array_equal(tree.iteration == 0, np.arange(len(tree)) < 600)
    assert (tree.parent[:-1] > np.arange(len(tree) - 1)).all()
    assert tree.parent[-1] == tree.root == len(tree) - 1
    assert set(np.diff(tree.iteration)) == {0, 1}


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"pixels": [1, 2]}, ValueError, "shape"),
        ({"pixels": np.zeros((0, 3))}, ValueError, "shape"),
        ({"pixels": "knee.png"}, TypeError, "real numbers"),
        ({"pixels": [[1j]]}, TypeError, "real numbers"),
        ({"pixels": [[np.nan, 1]]}, ValueError, "NaN"),
        ({"pixels": np.broadcast_to(0, (10**5, 10**5))}, ValueError, "shrink"),
        ({"pixels": np.arange(16).reshape(2, 2, 4)}, ValueError, "features=pixels"),
        ({"features": "colour"}, ValueError, "not RGB"),
        ({"features": "gray"}, ValueError, "one of grey"),
        ({"features": np.zeros((3, 3))}, ValueError, "height and width"),
        ({"criterion": "median"}, ValueError, "one of mean"),
        ({"pixels": np.arange(20).reshape(2, 2, 5)}, ValueError, "give its spacing="),
        ({"spacing": (1, 1, 1)}, ValueError, "depth, height, width"),
        ({"spacing": (1, 1)}, ValueError, "three positive"),
        ({"spacing": (1, 0, 1)}, ValueError, "three positive"),
        ({"spacing": (1, np.nan, 1)}, ValueError, "three positive"),
        ({"pixels": [[[1, 2]]], "spacing": (1, 1, 1), "features": "blobworld"}, ValueError, "describes pictures"),
        ({"leaves": "tiles"}, ValueError, "one of pixels"),
        ({"threshold": np.nan}, ValueError, "distance"),
        ({"threshold": 1, "leaves": "basins"}, ValueError, "leaves='pixels'"),
    ],
)
def test_bad_input_is_explained(arguments, error, words):
    with pytest.raises(error, match=words):
        hrag.build(**{"pixels": [[1, 2]]} | arguments)
