"""Laying one picture over another, and saying how much then differs.

Pictures are resampled to squares, with coordinates from -0.5 to 0.5. A warp is the 2 x 3 matrix from the
first picture's coordinates to the second's. Grey levels are matched block by block, so tone curves do not matter.
"""

import numpy as np
from numpy.typing import NDArray

from hrag.compiled import vector_kernel

Floats = NDArray[np.float32]
Warp = NDArray[np.float64]

_BLOCK = 8
_NOISE = 3.0
"""The variance of grey levels that rounding and compression may add."""
_BLUR = 0.1
"""The share of a block's squared gradient that resampling may add."""
_GAIN = 2.5
"""A block's contrast may differ from the whole picture's by this factor."""
_STEPS = 8
_SETTLED = 0.1
"""A step of less than so many pixels is the last."""
_PROMISING = 0.7
"""The least correlation from which a start is followed."""
_STARTS_FOLLOWED = 2
_PLACED, _HOPELESS = 0.03, 0.25
"""The unexplained share below which no other start is followed, and above which this one is given up."""

TURNED = np.array([np.diag([x, y])[::order] for order in (1, -1) for x in (1, -1) for y in (1, -1)], float)
"""Starts for copies that were turned or mirrored."""
SHIFTED = np.array(
    [np.diag([x * zoom, zoom]) for x in (1, -1) for zoom in (1, 0.86, 1 / 0.86)]
    + [zoom * np.array([[1, tilt], [-tilt, 1]]) for tilt in (-0.1, 0.1) for zoom in (1, 0.88, 1 / 0.88)]
)
"""Starts for those that were cropped or tilted."""

# The entries of a fit.
UNEXPLAINED, WORST, COVERED = range(3)


@vector_kernel
def halved(picture: Floats) -> Floats:
    side = len(picture) // 2
    half = np.empty((side, side), np.float32)
    for y in range(side):
        for x in range(side):
            upper, lower = picture[2 * y], picture[2 * y + 1]
            half[y, x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4
    return half


@vector_kernel
def _warped(picture: Floats, warp: Warp, side: int, margin: float) -> Floats:
    """The picture at the warp of each pixel of a square. NaN where that is within `margin` pixels of either's edge."""
    out, size, skipped = np.empty((side, side), np.float32), len(picture), int(margin)
    out[:] = np.nan
    scale, corner = size / side, 0.5 / side - 0.5
    across, down = np.float32(warp[0, 0] * scale), np.float32(warp[1, 0] * scale)
    low, high, last = np.float32(margin - 0.5), np.float32(size - 0.5 - margin), np.float32(size - 1.001)
    for y in range(skipped, side - skipped):
        row = corner + y / side
        u0 = np.float32((warp[0, 0] * corner + warp[0, 1] * row + warp[0, 2] + 0.5) * size - 0.5)
        v0 = np.float32((warp[1, 0] * corner + warp[1, 1] * row + warp[1, 2] + 0.5) * size - 0.5)
        for x in range(skipped, side - skipped):
            u, v = u0 + across * np.float32(x), v0 + down * np.float32(x)
            if low <= u <= high and low <= v <= high:
                u, v = min(max(u, np.float32(0)), last), min(max(v, np.float32(0)), last)
                i, j, one = np.uint32(v), np.uint32(u), np.uint32(1)
                s, t = u - np.float32(j), v - np.float32(i)
                upper = picture[i, j] + s * (picture[i, j + one] - picture[i, j])
                lower = picture[i + one, j] + s * (picture[i + one, j + one] - picture[i + one, j])
                out[y, x] = upper + t * (lower - upper)
    return out


@vector_kernel
def _smoothed(picture: Floats) -> Floats:
    """By a binomial filter of 3 x 3. The outermost pixels stay as they are."""
    across, out = picture.copy(), picture.copy()
    for y in range(len(picture)):
        for x in range(len(picture) - 2):
            across[y, x + 1] = (picture[y, x] + picture[y, x + 2]) * np.float32(0.25) + picture[y, x + 1] * np.float32(
                0.5
            )
    for y in range(len(picture) - 2):
        for x in range(len(picture)):
            out[y + 1, x] = (across[y, x] + across[y + 2, x]) * np.float32(0.25) + across[y + 1, x] * np.float32(0.5)
    return out


@vector_kernel
def _moments(a: Floats, b: Floats, top: int, left: int, size: int) -> tuple[float, float, float, float, float, float]:
    """Where `b` is known in a square: the count, both means, both variances, and the covariance."""
    n, sa, sb, saa, sbb, sab, none = 0, 0.0, 0.0, 0.0, 0.0, 0.0, np.float32(0)
    for y in range(top, top + size):
        ours, theirs = a[y, left:], b[y, left:]
        for x in range(size):
            known = theirs[x] == theirs[x]
            p, q = ours[x] if known else none, theirs[x] if known else none
            n, sa, sb, saa, sbb, sab = n + known, sa + p, sb + q, saa + p * p, sbb + q * q, sab + p * q  # type: ignore[assignment]
    m = max(n, 1)
    sa, sb = sa / m, sb / m
    return n, sa, sb, saa / m - sa * sa, sbb / m - sb * sb, sab / m - sa * sb


@vector_kernel
def _compare(a: Floats, b: Floats, fit: NDArray[np.float64], stepping: bool) -> NDArray[np.float64]:
    """Fill in the fit of a warped picture, and give the normal equations of a better warp."""
    side, equations, zero = len(a), np.zeros((6, 7)), len(a) * 0
    count, _, _, va, vb, together = _moments(a, b, zero, zero, side)
    whole = np.sqrt((va + 1) / (vb + 1)) * (1 if together > 0 else -1)
    residual, variance, worst, size = 0.0, 0.0, 0.0, zero + _BLOCK
    terms, places, half = np.empty((7, _BLOCK * _BLOCK), np.float32), np.empty(side, np.float32), np.float32(0.5)
    for x in range(side):
        places[x] = (x + 0.5) / side - 0.5
    for top in range(0, side, size):
        for left in range(0, side, size):
            n, ma, mb, va, vb, together = _moments(a, b, top, left, size)
            if n < _BLOCK * _BLOCK / 4:
                continue
            gain = whole * min(max(np.sqrt((va + _NOISE) / (vb * whole**2 + _NOISE)), 1 / _GAIN), _GAIN)
            left_over, used, steep = max(va + gain * gain * vb - 2 * gain * together, 0.0), 0, np.float32(0)
            offset, factor = np.float32(ma - gain * mb), np.float32(gain)
            for y in range(top, top + size):
                above, under, v = a[max(y, 1) - 1], a[min(y + 1, side - 1)], places[y]
                for x in range(left, left + size):
                    if b[y, x] == b[y, x]:
                        gx, gy = (a[y, min(x + 1, side - 1)] - a[y, max(x, 1) - 1]) * half, (under[x] - above[x]) * half
                        steep += gx * gx + gy * gy
                        if stepping:
                            terms[0, used], terms[1, used], terms[2, used] = gx * places[x], gx * v, gx
                            terms[3, used], terms[4, used], terms[5, used] = gy * places[x], gy * v, gy
                            terms[6, used] = a[y, x] - offset - factor * b[y, x]
                            used += 1
            weight = 1 / (left_over + 0.05 * va + _NOISE)
            for i in range(6 if stepping else 0):
                for j in range(i, 7):
                    total = np.float32(0)
                    for k in range(used):
                        total += terms[i, k] * terms[j, k]
                    equations[i, j] += weight * total
            residual, variance = residual + n * left_over, variance + n * va
            worst = max(worst, left_over * n / size**2 / (_NOISE + _BLUR * steep / n))  # type: ignore[assignment]
    fit[UNEXPLAINED], fit[WORST], fit[COVERED] = (residual + 1) / (variance + 1), worst, count / side**2
    return equations


@vector_kernel
def _solve(equations: NDArray[np.float64]) -> NDArray[np.float64]:
    """By elimination, since Numba's own solver is slow to compile. Only the upper triangle is given."""
    for i in range(6):
        equations[i, i] = equations[i, i] * 1.001 + 1e-6
    for i in range(6):
        for j in range(i + 1, 6):
            for k in range(j, 7):
                equations[j, k] -= equations[i, j] * equations[i, k] / equations[i, i]
    step = np.zeros(6)
    for i in range(5, -1, -1):
        step[i] = equations[i, 6]
        for j in range(i + 1, 6):
            step[i] -= equations[i, j] * step[j]
        step[i] /= equations[i, i]
    return step


@vector_kernel
def refine(a: Floats, b: Floats, warp: Warp, margin: float) -> NDArray[np.float64]:
    """Improve a warp in place, by Gauss and Newton's steps, and give its fit.

    That is the share of the blocks' variance that is unexplained, the worst block's residual over what resampling and
    compression could leave, and the share of the first picture that the second covers.
    """
    side, fit, before = len(a), np.zeros(3), np.inf
    for _ in range(_STEPS):
        step = _solve(_compare(a, _warped(b, warp, side, margin), fit, side > 0))
        longest = 0.0
        for axis in range(2):
            longest = max(longest, (abs(step[3 * axis]) + abs(step[3 * axis + 1])) / 2 + abs(step[3 * axis + 2]))
        if not _SETTLED < longest < side or fit[UNEXPLAINED] > 0.97 * before:
            break
        before = fit[UNEXPLAINED]
        for row in range(2):
            first, second = warp[row, 0], warp[row, 1]
            for column in range(3):
                warp[row, column] += (first * step[column] + second * step[3 + column]) / side
    return fit


@vector_kernel
def judge(a: Floats, b: Floats, warp: Warp, margin: float) -> NDArray[np.float64]:
    """A warp's fit, as `refine` gives it, once the finest detail is smoothed away: resampling alone changes that."""
    fit = np.zeros(3)
    _compare(_smoothed(a), _smoothed(_warped(b, warp, len(a), margin)), fit, len(a) < 0)
    return fit


@vector_kernel
def _place(a: Floats, b: Floats, starts: Warp, warp: Warp, best: NDArray[np.float64]) -> None:
    small_a, small_b = halved(a), halved(b)
    tiny_a, tiny_b = halved(small_a), halved(small_b)
    merits, trials, side, zero = np.zeros(len(starts)), np.zeros((len(starts), 2, 3)), len(tiny_a), len(a) * 0
    for n in range(len(starts)):
        for i in range(4):
            trials[n, i // 2, i % 2] = starts[n, i // 2, i % 2]
        _, _, _, va, vb, together = _moments(tiny_a, _warped(tiny_b, trials[n], side, 1.0), zero, zero, side)
        merits[n] = abs(together) / np.sqrt(va * vb + 1)
    for _ in range(_STARTS_FOLLOWED):
        n = 0
        for other in range(len(merits)):
            n = other if merits[other] > merits[n] else n
        if merits[n] < _PROMISING or best[UNEXPLAINED] < _PLACED:
            break
        merits[n] = 0
        if refine(small_a, small_b, trials[n], 1.0)[UNEXPLAINED] < _HOPELESS:
            refine(a, b, trials[n], 1.0)
            fit = judge(a, b, trials[n], 1.0)
            if fit[UNEXPLAINED] < best[UNEXPLAINED] and fit[COVERED] > 0.25:
                for i in range(6):
                    warp[i // 3, i % 3], best[i % 3] = trials[n, i // 3, i % 3], fit[i % 3]


@vector_kernel
def place(thumbnails: NDArray[np.uint8], pairs: NDArray[np.intp], starts: Warp) -> tuple[NDArray[np.float64], Warp]:
    """For each pair of rows, the best fit between their thumbnails that one of the `starts` leads to, and its warp."""
    fits, warps = np.ones((len(pairs), 3)), np.zeros((len(pairs), 2, 3))
    for n in range(len(pairs)):
        a, b = thumbnails[pairs[n, 0]].astype(np.float32), thumbnails[pairs[n, 1]].astype(np.float32)
        _place(a, b, starts, warps[n], fits[n])
    return fits, warps
