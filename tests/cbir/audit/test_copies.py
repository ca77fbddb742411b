import numpy as np

from cbir.audit.copies import groups

RANDOM = np.random.default_rng(0)


def picture():
    """The bits of one view."""
    return RANDOM.random((4, 1, 256)) < 0.5


def changed(bits, start, stop):
    """With those of every 64 bits negated."""
    return bits ^ np.isin(np.arange(256) % 64, range(start, stop))


def grouped(pictures, series=None, digests=None):
    column = np.stack([np.packbits(np.repeat(bits, 3, axis=1)).view(np.int8) for bits in pictures])
    found = groups(column, np.array(series or [0] * len(column)), np.array(digests or range(len(column))))
    return [group.tolist() for group in found]


def test_near_and_inverted_copies_are_grouped_and_strangers_are_not():
    one, two = picture(), picture()
    assert grouped([one, two, picture(), ~two, changed(one, 0, 3), one]) == [[0, 4, 5], [1, 3]]


def test_nothing_gives_no_groups():
    assert groups(np.zeros((0, 384), np.int8), np.zeros(0, int), np.zeros(0, int)) == []


def test_the_same_pixels_are_grouped_even_when_blank_or_in_one_series():
    blank = np.zeros((4, 1, 256), bool)
    assert grouped([blank] * 3, series=[1, 1, 0], digests=[7, 7, 2]) == [[0, 1]]


def test_the_slices_of_a_series_stay_apart_and_each_meets_its_own_copy():
    first = picture()
    slices = [changed(first, 0, 2 * step) for step in range(5)]
    assert grouped(slices, series=[1] * 5) == []
    assert grouped(slices * 2, series=[1] * 5 + [2] * 5) == [[row, row + 5] for row in range(5)]
    assert grouped([*slices, slices[2]], series=[1] * 5 + [0]) == [[2, 5]]


def test_a_chain_of_likenesses_is_no_group():
    first = picture()
    found = grouped([changed(first, 0, 4 * step) for step in range(8)])
    assert found
    assert all(group[-1] - group[0] <= 2 for group in found)


def test_many_copies_of_one_picture_make_one_group():
    first = picture()
    assert grouped([first ^ (RANDOM.random(first.shape) < 0.02) for _ in range(100)]) == [list(range(100))]
