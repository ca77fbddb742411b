"""What can be asked of a tree, full or pruned, against the same question asked of its masks."""

from itertools import combinations

import networkx
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

import hrag

IMAGE = np.random.default_rng(0).integers(0, 7, (9, 11)) + np.arange(11) // 4 * 5


@pytest.fixture(scope="module", params=["full", "pruned"])
def tree(request):
    full = hrag.build(IMAGE)
    return full if request.param == "full" else full.strongest(25)[0]


@pytest.fixture(scope="module")
def masks(tree):
    found = np.zeros((len(tree), *IMAGE.shape), bool)
    for pixel, region in np.ndenumerate(tree.labels):
        while not found[region][pixel]:
            found[region][pixel] = True
            region = tree.parent[region]
    return found


def test_masks_sons_and_depths(tree, masks):
    assert masks[tree.root].all()
    for region in range(len(tree)):
        assert np.array_equal(tree.mask(region), masks[region])
        assert ndimage.label(masks[region])[1] == 1
        assert tree.sons(region).tolist() == [r for r in range(len(tree)) if tree.father(r) == region != r]
        assert tree.depth[region] == masks[:, masks[region]].all(axis=1).sum() - 1


def test_neighbours_touch_while_both_exist(tree, masks):
    lives = [set(range(tree.iteration[r], tree.iteration[tree.parent[r]])) for r in range(len(tree))]
    grown = [ndimage.binary_dilation(mask) for mask in masks]
    pairs = [
        [a, b] for a, b in combinations(range(len(tree)), 2) if lives[a] & lives[b] and (grown[a] & masks[b]).any()
    ]
    assert tree.neighbor_pairs().tolist() == pairs
    for region in range(len(tree)):
        assert tree.neighbors(region).tolist() == sorted(sum(pair) - region for pair in pairs if region in pair)


def test_partitions(tree, masks):
    for step, count in enumerate(tree.counts):
        labels = tree.partition(iteration=step)
        assert len(np.unique(labels)) == count
        for region in np.flatnonzero((tree.iteration <= step) & (tree.iteration[tree.parent] > step)):
            assert np.array_equal(labels == region, masks[region])
    for count in 1, 2, 12, 10**6:
        assert len(np.unique(tree.partition(count=count))) == tree.counts[tree.counts <= count].max()
    assert (tree.partition(iteration=10**6) == tree.root).all()


def test_descriptors(tree, masks):
    values = IMAGE * 1.5 - 1000
    described = tree.describe(values, {"median": lambda mask, cut: np.median(cut[mask])})
    for region, mask in enumerate(masks):
        shape, padded = regionprops(mask.astype(int))[0], np.pad(mask, 1)
        top, left, bottom, right = shape.bbox
        rest = masks[tree.parent[region]] & ~mask
        covariance = np.cov(np.nonzero(mask), bias=True) + np.eye(2) / 12
        least, most = np.linalg.eigvalsh(covariance)
        expected = {
            "area": mask.mean(),
            "x": (shape.centroid[1] + 0.5) / 11,
            "y": (shape.centroid[0] + 0.5) / 9,
            "left": left / 11,
            "top": top / 9,
            "right": right / 11,
            "bottom": bottom / 9,
            "moment_xx": covariance[1, 1],
            "moment_xy": covariance[0, 1],
            "moment_yy": covariance[0, 0],
            "elongation": np.sqrt(most / least),
            "compactness": mask.sum() / (2 * np.pi * (most + least)),
            "extent": shape.extent,
            "perimeter": np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum(),
            "mean": values[mask].mean(),
            "variance": values[mask].var(),
            "std": values[mask].std(),
            "contrast": values[mask].mean() - values[rest].mean() if rest.any() else 0,
            "median": np.median(values[mask]),
        }
        assert {name: described[name][region] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_orientation_runs_from_x_towards_y():
    bar = np.eye(8) + np.eye(8, k=1)
    tree = hrag.build(bar)
    assert tree.describe(bar)["orientation"][tree.parent[0]] == pytest.approx(45)


def test_each_channel_is_described(tree):
    both, one = tree.describe(np.dstack([IMAGE, -IMAGE])), tree.describe(IMAGE)
    assert np.allclose(both["contrast"], np.c_[one["contrast"], -one["contrast"]])
    assert np.allclose(both["std"], one["std"][:, None], atol=1e-6)


def test_selection_keeps_masks_and_nearest_ancestors_in_preorder(tree, masks):
    keep = tree.area % 2 == 0
    chosen, numbers = tree.select(keep)
    assert set(numbers) == {tree.root, *np.flatnonzero(keep)}
    assert np.array_equal(chosen.iteration, tree.iteration[numbers])
    for region, number in enumerate(numbers):
        assert np.array_equal(chosen.mask(region), masks[number])
        inside = [r for r, n in enumerate(numbers) if not (masks[n] & ~masks[number]).any()]
        assert inside == list(range(region, chosen.end[region]))


def test_strongest_keeps_the_root_and_the_budget(tree):
    for count in 1, 5, 20, 10**6:
        chosen, numbers = tree.strongest(count)
        assert numbers[0] == tree.root
        assert min(count, len(tree)) - 3 <= len(chosen) <= count
        assert np.delete(tree.strength, numbers).max(initial=-1) < tree.strength[numbers[1:]].min(initial=np.inf)


def test_strength_is_the_squared_error_saved():
    tree = hrag.build(IMAGE)
    for region in range(len(tree) - 1):
        own, whole = tree.mask(region), tree.mask(tree.father(region))
        errors = [IMAGE[mask].var() * mask.sum() for mask in (whole, own, whole & ~own)]
        assert tree.strength[region] == pytest.approx(errors[0] - errors[1] - errors[2], abs=1e-9)


def test_networkx(tree):
    sons = tree.to_networkx(tree.describe(IMAGE))
    assert networkx.is_arborescence(sons)
    assert sorted(sons.successors(tree.root)) == tree.sons(tree.root).tolist()
    assert sons.nodes[tree.root]["mean"] == pytest.approx(IMAGE.mean())
    edges = tree.to_networkx(neighbors=True).edges(data="kind")
    assert sorted([a, b] for a, b, kind in edges if kind == "neighbor") == tree.neighbor_pairs().tolist()


@pytest.mark.parametrize(("side", "count"), [(1, 1), (30, 256), (30, 257), (200, 70_000)])
def test_bytes_round_trip(side, count):
    regions = hrag.build(np.random.default_rng(0).random((side, side))).strongest(count)[0]
    copy = hrag.Regions.from_bytes(regions.to_bytes())
    for name in "parent", "iteration", "labels", "strength":
        assert np.array_equal(getattr(copy, name), getattr(regions, name))
    for damaged in b"", regions.to_bytes()[:-3], b"x" + regions.to_bytes()[1:]:
        with pytest.raises(ValueError, match="damaged"):
            hrag.Regions.from_bytes(damaged)


def test_the_sheet_has_a_panel_for_each_scale(tree):
    assert hrag.draw_scales(tree, IMAGE).mode == "RGB"
    sheet = np.asarray(hrag.draw_scales(tree, counts=[1, 3]))
    fine, coarse = (panel[30:200, 10:240].reshape(-1, 3) for panel in np.array_split(sheet, 2, axis=1))
    assert len(np.unique(coarse, axis=0)) == 1 < len(np.unique(fine, axis=0))
    assert (fine == coarse[0]).all(axis=1).any()


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda tree: tree.mask(-1), ValueError, "no region -1"),
        (lambda tree: tree.neighbors(len(tree)), ValueError, "no region"),
        (lambda tree: tree.sons(1.5), TypeError, "integer"),
        (lambda tree: tree.partition(), TypeError, "either"),
        (lambda tree: tree.partition(count=0), ValueError, "at least one"),
        (lambda tree: tree.partition(iteration=-1), ValueError, "from 0"),
        (lambda tree: tree.strongest(0), ValueError, "root"),
        (lambda tree: tree.select([1, 2]), ValueError, "one boolean"),
        (lambda tree: tree.describe(IMAGE.T), ValueError, "shape"),
        (lambda tree: hrag.draw_scales(tree, IMAGE.T), ValueError, "shape"),
    ],
)
def test_bad_questions_are_explained(tree, ask, error, words):
    with pytest.raises(error, match=words):
        ask(tree)
