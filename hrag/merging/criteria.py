"""What it costs to merge two regions: quickly in floats, and exactly where floats cannot tell two costs apart.

Row `r` of `sums` holds a region's AREA and then its integer sum of each feature. For areas a and b, the means of a
feature differ by `gap / (a b)`, with the integer `gap = sum_a b - sum_b a`. So every cost is a ratio of integers:

    (the sum of gap² over the features) * evidence⁴ / (u * v * length⁶)

No cost falls when a region grows and keeps its mean, which the kernel's lazy bounds rely on.
"""

import numpy as np

from hrag.merging.inline import signed, step
from hrag.merging.layout import AREA

NAMES = ("mean", "ward", "boundary")
MEAN, WARD, BOUNDARY = range(3)
LENGTH, EVIDENCE = range(2)
"""The columns of `borders`, which has a row for each edge under the boundary criterion."""
ROUNDING = 1e-11
"""More than the relative error of any cost in floats, with up to MAX_CHANNELS features."""
MAX_CHANNELS = 4096
DIGITS = 40
"""Enough digits for the exact product of one cost's numerator and another's denominator."""
_BITS = 21
_MASK = (1 << _BITS) - 1

Pair = tuple[int, int, int]
"""Two regions and the edge between them."""


@step
def _factors(criterion: int, sums: np.ndarray, borders: np.ndarray, pair: Pair) -> tuple[int, int, int, int]:
    """The u, v, evidence and length of the formula above."""
    a, b, edge = pair
    product, total = sums[a, AREA] * sums[b, AREA], sums[a, AREA] + sums[b, AREA]
    if criterion == BOUNDARY:
        return total, total, borders[edge, EVIDENCE], borders[edge, LENGTH]
    return product, total if criterion == WARD else product, 1, 1


@step
def _gap(sums: np.ndarray, a: int, b: int, column: int) -> int:
    """The products may wrap round: their difference is right as long as it fits in 63 bits itself."""
    return signed(
        np.uint64(sums[a, column]) * np.uint64(sums[b, AREA]) - np.uint64(sums[b, column]) * np.uint64(sums[a, AREA])
    )


@step
def squared_gaps(sums: np.ndarray, a: int, b: int) -> float:
    """The squared distance between two regions' means, times the square of both areas."""
    total = 0.0
    for column in range(AREA + 1, sums.shape[1]):
        gap = float(_gap(sums, a, b, column))
        total += gap * gap
    return total


@step
def ratio(criterion: int, sums: np.ndarray, borders: np.ndarray, pair: Pair, gaps: float) -> tuple[float, float]:
    """The numerator and denominator of a cost, given `squared_gaps`. Either is exact if it is below 2**53."""
    u, v, evidence, length = _factors(criterion, sums, borders, pair)
    if criterion != BOUNDARY:
        return gaps, float(u) * v
    evidence2, length2 = float(evidence) * evidence, float(length) * length
    return gaps * evidence2 * evidence2, float(u) * v * length2 * length2 * length2


@step
def compare(criterion: int, sums: np.ndarray, borders: np.ndarray, digits: np.ndarray, one: Pair, other: Pair) -> float:
    """A number with exactly the sign of the first cost less the second. `digits` is room for two long integers."""
    top, bottom = ratio(criterion, sums, borders, one, squared_gaps(sums, one[0], one[1]))
    other_top, other_bottom = ratio(criterion, sums, borders, other, squared_gaps(sums, other[0], other[1]))
    left, right = top * other_bottom, other_top * bottom
    if max(left, right) < 2.0**53:
        return left - right
    for side in range(2):
        _cross_product(criterion, sums, borders, digits[side], one, other)
        one, other = other, one
    for place in range(DIGITS - 1, -1, -1):
        if digits[0, place] != digits[1, place]:
            return float(digits[0, place] - digits[1, place])
    return 0.0


@step
def _cross_product(
    criterion: int, sums: np.ndarray, borders: np.ndarray, number: np.ndarray, one: Pair, other: Pair
) -> None:
    """Write the first cost's numerator times the second's denominator, lowest digit first."""
    for place in range(DIGITS):
        number[place] = 0
    for column in range(AREA + 1, sums.shape[1]):
        gap = abs(_gap(sums, one[0], one[1], column))
        for i in range(3):
            for j in range(3):
                number[i + j] += _digit(gap, i) * _digit(gap, j)
    used = _carry(number, signed(7))
    evidence = _factors(criterion, sums, borders, one)[2]
    u, v, _, length = _factors(criterion, sums, borders, other)
    for factor, power in (u, 1), (v, 1), (evidence, 4), (length, 6):
        for _ in range(power if factor != 1 else 0):
            for place in range(used - 1, -1, -1):
                for digit in range(2, 0, -1):
                    number[place + digit] += number[place] * _digit(factor, digit)
                number[place] *= factor & _MASK
            used = _carry(number, used + 3)


@step
def _digit(value: int, place: int) -> int:
    return (value >> _BITS * place) & _MASK


@step
def _carry(number: np.ndarray, room: int) -> int:
    """Bring every digit into range, and count the digits up to the highest that is not zero."""
    used = 0
    for place in range(room):
        number[place + 1] += number[place] >> _BITS
        number[place] &= _MASK
        if number[place]:
            used = place + 1
    return used
