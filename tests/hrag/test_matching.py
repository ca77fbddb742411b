import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hrag.matching import match, match_gains


def random_tree(random, size):
    return [0, *(int(random.integers(node)) for node in range(1, size))]


def line(parent, node):
    """A node and its ancestors."""
    return [node] if node == 0 else [node, *line(parent, parent[node])]


def shape(parent, a, b, c):
    """What Zhang's constraint keeps: whether a is above b, and whether c is under the fork of a and b."""
    fork = next(node for node in line(parent, a) if node in line(parent, b))
    return a == b, a in line(parent, b), fork in line(parent, c)[1:]


def allowed(first, second, pairs):
    return all(
        shape(first, a[0], b[0], c[0]) == shape(second, a[1], b[1], c[1])
        for a, b, c in itertools.product(pairs, repeat=3)
    )


def brute_force(first, second, gains, pairs=(), node=0):
    if node == len(first):
        return sum(gains[pair] for pair in pairs)
    longer = [(*pairs, (node, partner)) for partner in range(len(second))]
    options = [pairs, *(each for each in longer if allowed(first, second, each))]
    return max(brute_force(first, second, gains, each, node + 1) for each in options)


@pytest.mark.parametrize("ties", [False, True])
def test_equals_brute_force(ties):
    random = np.random.default_rng(ties)
    for _ in range(60):
        first, second = (random_tree(random, size) for size in random.integers(1, 7, 2))
        size = len(first), len(second)
        gains = random.integers(-1, 3, size) if ties else random.uniform(-0.3, 1, size)
        found = match(first, second, gains)
        assert found.gain == pytest.approx(brute_force(first, second, gains))


def test_pairs_are_allowed_and_earn_the_gain():
    random = np.random.default_rng(2)
    for _ in range(40):
        first, second = (random_tree(random, size) for size in random.integers(5, 25, 2))
        gains = random.integers(-2, 4, (len(first), len(second)))
        found = match(first, second, gains)
        assert allowed(first, second, found.pairs.tolist())
        assert gains[*found.pairs.T].sum() == found.gain == match(second, first, gains.T).gain
        assert (gains[*found.pairs.T] > 0).all()


@pytest.mark.parametrize("sons", [(2, 2), (2, 9), (12, 5), (30, 30)])
def test_sons_are_paired_optimally(sons):
    gains = np.pad(np.random.default_rng(3).random(sons), (1, 0))
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert match([0] * (sons[0] + 1), [0] * (sons[1] + 1), gains).gain == pytest.approx(best)


def test_levels_are_skipped():
    fork, fork_on_a_stalk = [0, 0, 0], [0, 0, 1, 2, 2]
    gains = np.zeros((3, 5))
    gains[0, 0] = gains[1, 4] = gains[2, 3] = 1
    assert match(fork, fork_on_a_stalk, gains).pairs.tolist() == [[0, 0], [1, 4], [2, 3]]


def test_tables_hold_every_pair_of_subtrees():
    random = np.random.default_rng(4)
    first, second, gains = random_tree(random, 9), random_tree(random, 8), random.random((9, 8))
    trees, forests = match_gains(first, second, gains)
    for i, j in np.ndindex(9, 8):
        inside = np.outer([i in line(first, a) for a in range(9)], [j in line(second, b) for b in range(8)])
        assert trees[i, j] == pytest.approx(match(first, second, gains * inside).gain)
        assert gains[*match(first, second, gains, at=(i, j)).pairs.T].sum() == pytest.approx(trees[i, j])
        inside[i] = inside[:, j] = False
        assert forests[i, j] == pytest.approx(match(first, second, gains * inside).gain)


@pytest.mark.parametrize(
    ("first", "gains", "at", "message"),
    [
        ([0, 2, 0], np.ones((3, 1)), (0, 0), "follows its father"),
        ([0, -1], np.ones((2, 1)), (0, 0), "follows its father"),
        ([1, 0], np.ones((2, 1)), (0, 0), "is the root"),
        ([0, 0], np.ones((1, 2)), (0, 0), "2 x 1"),
        ([0, 0], [[1], [np.nan]], (0, 0), "finite"),
        ([0, 0], np.ones((2, 1)), (0, 1), "a node of each tree"),
    ],
)
def test_bad_input_is_refused(first, gains, at, message):
    with pytest.raises(ValueError, match=message):
        match(first, [0], gains, at)
