import numpy as np
import pytest
from scipy.optimize import linprog

from cbir.errors import InputError
from cbir.methods import pattern as patterns


def packed(*specimens):
    """Specimens of one feature, each (mean, std, prior)."""
    return np.array(specimens, np.float32)


def random_patterns(count, specimens, seed=0):
    random = np.random.default_rng(seed)
    priors = random.dirichlet(np.ones(specimens), count)[..., None]
    means, stds = random.uniform(0, 2, (count, specimens, 3)), random.uniform(0.5, 2, (count, specimens, 3))
    return np.concatenate([means, stds, priors], axis=2).astype(np.float32)


def literal(a, b):
    """Eq. 4-8, and Eq. 9 before its priors."""
    total = 0
    for m1, m2, s1, s2 in zip(a[:3], b[:3], a[3:6], b[3:6], strict=True):
        s1, s2 = sorted([s1, s2])
        total += max(0, 1 - abs(m1 - m2) / s1 * (s2 / s1))
    return (total / 3 + 1 - abs(a[6] - b[6])) / 2


@pytest.mark.parametrize(
    ("first", "second", "structure"),
    [
        ((0, 2), (0.5, 4), 0.5),  # 1 - 0.5 / 2 * 4 / 2
        ((0, 1), (5, 1), 0),
        ((3, 1), (3, 9), 1),
        ((3, 0), (3, 0), 1),
        ((3, 0), (3, 1), 1),
        ((3, 0), (4, 0), 0),
        ((3, 0), (4, 1), 0),
    ],
)
def test_one_specimen_worked_by_hand(first, second, structure):
    a, b = packed((*first, 1)), packed((*second, 1))
    assert patterns.similarity(a, b[None]) == patterns.similarity(b, a[None]) == (structure + 1) / 2


def test_another_pattern_can_outscore_the_query_but_not_by_transport():
    query = packed((0, 1, 0.4), (10, 1, 0.3), (20, 1, 0.2), (30, 1, 0.1))
    both = np.stack([query, packed((0, 1, 0.35), (0.01, 1, 0.35), (0.02, 1, 0.29), (30, 1, 0.01))])
    np.testing.assert_allclose(patterns.similarity(query, both), [0.0373, 0.0407], atol=1e-4)
    itself, other = patterns.similarity(query, both, "transport")
    assert other < itself == pytest.approx(1)


def test_equation_ten_equals_a_literal_reading():
    stored = random_patterns(300, 4)
    query = stored[0].tolist()
    expected = [sum(literal(a, b) * a[6] * b[6] for a in query for b in row) / 16 for row in stored.tolist()]
    np.testing.assert_allclose(patterns.similarity(stored[0], stored), expected, atol=1e-12)
    np.testing.assert_allclose(patterns.contributions(stored[0], stored).sum(axis=(1, 2)), expected, atol=1e-12)


@pytest.mark.parametrize("specimens", [1, 2, 4, 8])
def test_transport_equals_a_linear_programme(specimens):
    stored = random_patterns(25, specimens)
    stored[:5, :, 6] = 1 / specimens
    stored[5] = stored[5, 0] * np.eye(specimens, 1)
    stored[5, 0, 6] = 1
    sums = np.vstack([np.kron(np.eye(specimens), np.ones(specimens)), np.tile(np.eye(specimens), specimens)])
    for query in stored[[0, -1]]:
        scores = patterns.similarity(query, stored, "transport")
        assert (scores <= patterns.transport_bound(query, stored) + 1e-12).all()
        for row, score in zip(stored, scores, strict=True):
            gains = np.array([literal(a, b) if b[3] else 0 for a in query.tolist() for b in row.tolist()])
            assert score == pytest.approx(-linprog(-gains, sums, np.r_[query[:, 6], row[:, 6]]).fun, abs=1e-6)


@pytest.mark.parametrize("coupling", ["all", "transport"])
def test_an_empty_row_scores_nothing(coupling):
    assert patterns.similarity(random_patterns(1, 4)[0], np.zeros((1, 4, 7)), coupling).tolist() == [0]


def test_bad_input_is_refused():
    stored = random_patterns(2, 4)
    with pytest.raises(InputError, match="'all' or 'transport'"):
        patterns.similarity(stored[0], stored, "best")
    with pytest.raises(InputError, match="different settings"):
        patterns.similarity(stored[0, :3], stored)
