"""The loops that NumPy cannot do quickly. Every array is (channel, slice, row, column): a picture has one slice."""

import numpy as np
from numpy.typing import NDArray

from hrag.compiled import vector_kernel

Map = NDArray[np.floating]
"""Always float32, which NumPy's type hints lose in arithmetic."""
Floats = NDArray[np.floating]
Ints = NDArray[np.int64]

_FAR = np.float32(1e9)


@vector_kernel
def interpolate(source: Map, affine: Floats, shifts: Map, out: Map) -> None:
    """Fill `out` from `source` at affine @ (index + shift), linearly, repeating the edges. `shifts` may be empty."""
    channels, depth, height, width = source.shape
    flat, bent, count = source.reshape(channels, -1), shifts.size > 0, out.shape[3]
    a = affine.astype(np.float32)
    shares, corners = np.empty((3, count), np.float32), np.empty((3, count), np.int32)
    down, below = np.uint64(width * (height > 1)), np.uint64(width * height * (depth > 1))
    right = np.uint64(width > 1)
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            for axis in range(3):
                size, share, corner = source.shape[axis + 1], shares[axis], corners[axis]
                start, last = np.float32(a[axis, 0] * z + a[axis, 1] * y + a[axis, 3]), np.float32(size - 1)
                for x in range(count):
                    share[x] = start + a[axis, 2] * np.float32(x)
                if bent:
                    for other in range(3):
                        shift, gain = shifts[other, z, y], a[axis, other]
                        for x in range(count):
                            share[x] += gain * shift[x]
                for x in range(count):
                    place = min(max(share[x], np.float32(0)), last)
                    corner[x] = min(np.int32(place), np.int32(max(size - 2, 0)))
                    share[x] = place - np.float32(corner[x])
            for channel in range(channels):
                values, row = flat[channel], out[channel, z, y]
                for x in range(count):
                    i = np.uint64((corners[0, x] * height + corners[1, x]) * width + corners[2, x])
                    fz, fy, fx = shares[0, x], shares[1, x], shares[2, x]
                    top = values[i] + fx * (values[i + right] - values[i])
                    low = values[i + down] + fx * (values[i + down + right] - values[i + down])
                    value = top + fy * (low - top)
                    if fz > 0:
                        i += below
                        top = values[i] + fx * (values[i + right] - values[i])
                        low = values[i + down] + fx * (values[i + down + right] - values[i + down])
                        value += fz * (top + fy * (low - top) - value)
                    row[x] = value


@vector_kernel
def slide(source: Map, taps: Map, least: bool) -> Map:
    """Slide `taps` along the middle of three axes, repeating the edges: the sum of products, or the least of sums."""
    outer, length, inner = source.shape
    reach, size = len(taps) // 2, length * inner
    out, padded = np.empty((outer, size), np.float32), np.empty(size + 2 * reach * inner, np.float32)
    for n in range(outer):
        line, result, middle = source[n].ravel(), out[n], padded[reach * inner :]
        for i in range(size):
            middle[i] = line[i]
            result[i] = _FAR if least else 0
        for k in range(reach):
            for i in range(inner):
                padded[k * inner + i] = line[i]
                middle[size + k * inner + i] = line[size - inner + i]
        for k in range(len(taps)):
            tap, moved = taps[k], padded[k * inner :]
            if least:
                for i in range(size):
                    value = moved[i] + tap
                    result[i] = value if value < result[i] else result[i]
            else:
                for i in range(size):
                    result[i] += tap * moved[i]
    return out.reshape(source.shape)


@vector_kernel
def block_costs(fixed: Map, padded: Map, block: Ints, nodes: Ints) -> Map:
    """The mean squared difference in each block of `fixed`, for each shift within `padded`: (z, y, x, shift)."""
    channels, depth, height, width = fixed.shape
    nz, ny, nx = padded.shape[1] - depth + 1, padded.shape[2] - height + 1, padded.shape[3] - width + 1
    costs = np.zeros((nodes[0], nodes[1], nodes[2], nz * ny * nx), np.float32)
    stride = padded.shape[3]
    own = np.zeros((channels, depth, height, stride), np.float32)  # Rows as long as `padded`'s make one long loop.
    for channel in range(channels):
        for z in range(depth):
            for y in range(height):
                for x in range(width):
                    own[channel, z, y, x] = fixed[channel, z, y, x]
    here, there = own.ravel(), padded.ravel()
    sums, share = np.empty(block[1] * stride, np.float32), np.float32(1 / (block[0] * block[1] * block[2]))
    for k in range(nodes[0]):
        for j in range(nodes[1]):
            top = j * block[1]
            rows = min(block[1], height - top)
            count = np.uint64((rows - 1) * stride + width)
            for shift in range(nz * ny * nx):
                dz, dy, dx = shift // (ny * nx), shift // nx % ny, shift % nx
                for i in range(count):
                    sums[i] = 0
                for channel in range(channels):
                    for z in range(k * block[0], min((k + 1) * block[0], depth)):
                        a = np.uint64(((channel * depth + z) * height + top) * stride)
                        b = np.uint64(((channel * padded.shape[1] + z + dz) * padded.shape[2] + top + dy) * stride + dx)
                        for i in range(count):
                            difference = here[a + i] - there[b + i]
                            sums[i] += difference * difference
                for y in range(1, rows):
                    a = np.uint64(y * stride)
                    for i in range(np.uint64(width)):
                        sums[i] += sums[a + i]
                for n in range(nodes[2]):
                    total = np.float32(0)
                    for i in range(np.uint64(n * block[2]), np.uint64(min((n + 1) * block[2], width))):
                        total += sums[i]
                    costs[k, j, n, shift] = total * share
    return costs


@vector_kernel
def pass_messages(costs: Map, strides: Ints, prices: Map) -> Map:
    """Each shift's least total cost along chains of nodes. `costs` is (chain, node, chain, shift).

    Neighbours differ by at most one move for each of `strides`, at `prices[move, 0 or 1, shift]`, back or forth.
    """
    outer, length, inner, count = costs.shape
    out, margin, shifts = costs.copy(), np.uint64(strides.max()), np.uint64(count)
    message, spare = np.full(count + 2 * int(margin), _FAR), np.empty(count, np.float32)
    for a in range(outer):
        for b in range(inner):
            for backwards in range(2):
                for i in range(shifts):
                    message[margin + i] = 0
                for step in range(length - 1):
                    node = length - 1 - step if backwards else step
                    own, following = costs[a, node, b], out[a, node + 1 - 2 * backwards, b]
                    for i in range(shifts):
                        message[margin + i] += own[i]
                    for move in range(len(strides)):
                        before, after = margin - np.uint64(strides[move]), margin + np.uint64(strides[move])
                        back, forth = prices[move, 0], prices[move, 1]
                        for i in range(shifts):
                            one, other = message[before + i] + back[i], message[after + i] + forth[i]
                            one = one if one < other else other
                            spare[i] = one if one < message[margin + i] else message[margin + i]
                        for i in range(shifts):
                            message[margin + i] = spare[i]
                    level = spare[count // 2]
                    for i in range(shifts):
                        message[margin + i] -= level
                        following[i] += message[margin + i]
    return out


@vector_kernel
def gather(maps: Map, points: Ints, frames: Map, taps: Map, out: Map) -> None:
    """Read `maps` around each point. A tap is (channel, slices, along, across), in the point's own frame.

    A frame is (slice step, along's row and column, across's row and column). `out` is (point, tap).
    """
    _, depth, height, width = maps.shape
    values, count = maps.ravel(), taps.shape[1]
    corners, fy, fx = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.float32)
    zero, one, down = np.float32(0), np.uint64(1), np.uint64(width)
    deepest, lowest, last = np.float32(depth - 1), np.float32(height - 1.001), np.float32(width - 1.001)
    channel, slices, along, across = taps[0], taps[1], taps[2], taps[3]
    for n in range(len(points)):
        z, y, x = np.float32(points[n, 0] + 0.5), np.float32(points[n, 1]), np.float32(points[n, 2])
        up, ay, ax, by, bx = frames[n, 0], frames[n, 1], frames[n, 2], frames[n, 3], frames[n, 4]
        for t in range(count):
            k = np.int32(min(max(z + up * slices[t], zero), deepest))
            row = min(max(y + ay * along[t] + by * across[t], zero), lowest)
            column = min(max(x + ax * along[t] + bx * across[t], zero), last)
            j, i = np.int32(row), np.int32(column)
            fy[t], fx[t] = row - np.float32(j), column - np.float32(i)
            corners[t] = ((np.int32(channel[t]) * depth + k) * height + j) * width + i
        for t in range(count):
            c = np.uint64(corners[t])
            top = values[c] + fx[t] * (values[c + one] - values[c])
            low = values[c + down] + fx[t] * (values[c + down + one] - values[c + down])
            out[n, t] = top + fy[t] * (low - top)


@vector_kernel
def activate(values: Map, bias: Map, floor: np.float32) -> None:
    """Add `bias` to each row, and raise what is under `floor` to it."""
    for row in range(len(values)):
        for i in range(len(bias)):
            value = values[row, i] + bias[i]
            values[row, i] = value if value > floor else floor


@vector_kernel
def descend(values: Map, slopes: Map, speed: Map, power: Map, rate: float, decay: float) -> None:
    """One step of AdamW. The tiny terms keep denormal numbers, which are slow, out of unused weights."""
    step, kept, tiny = np.float32(rate), np.float32(1 - decay), np.float32(1e-14)
    for i in range(len(values)):
        speed[i] += np.float32(0.1) * (slopes[i] + tiny - speed[i])
        power[i] += np.float32(0.01) * (slopes[i] * slopes[i] + tiny - power[i])
        values[i] = kept * values[i] - step * speed[i] / np.sqrt(power[i])
