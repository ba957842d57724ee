"""Compiled loops over C-ordered float64 blocks. Most work in place.

Steps import this when they are bound, so that merely naming a step does not load numba.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit import kernel
from .base import Array

ROUNDING = 1e-6
"""Variation below this share of a spectrum's size is single-precision rounding, not signal."""


@kernel
def blank_unusable(block: Array, check_flat: bool) -> int:
    """Fill with NaN each row that is not finite or is flat, and count them."""
    count = 0
    for i in range(len(block)):  # iterating over `block` itself would not vectorise
        row, first = block[i], block[i, 0]
        size = change = 0.0
        for j in range(row.size):
            size += abs(row[j])
            change += abs(row[j] - first)
        if not size < 1e150 or (check_flat and change <= 0.1 * ROUNDING * size):
            _blank(row)
            count += 1
    return count


@kernel
def _blank(row: Array) -> None:
    for j in range(row.size):
        row[j] = np.nan


@kernel
def interpolate(block: Array, left: NDArray, right: NDArray, weight: Array) -> Array:
    out = np.empty((len(block), weight.size))
    for i in range(len(block)):
        row, result = block[i], out[i]
        for j in range(weight.size):
            result[j] = row[left[j]] + weight[j] * (row[right[j]] - row[left[j]])
    return out


@kernel
def despike(block: Array, threshold: float) -> Array:
    points = block.shape[1]
    bend = np.empty(max(points - 2, 0))
    for i in range(len(block)):
        row = block[i]
        for j in range(bend.size):
            bend[j] = abs(row[j] - 2 * row[j + 1] + row[j + 2])
        # A mean clipped twice resists spikes as a median would, at a tenth of the cost.
        typical = np.inf
        for _ in range(3):
            total = 0.0
            for j in range(bend.size):
                total += bend[j] if bend[j] < 4 * typical else 4 * typical
            typical = total / bend.size
        least = threshold * typical * 0.72  # in deviations of one step, if the noise is normal
        for j in range(2, points - 2):
            rise = row[j] - row[j - 1]
            if rise > least and row[j - 1] - row[j - 2] < 0.2 * rise:
                for end in range(j + 1, min(j + 3, points - 1)):
                    fall = row[end - 1] - row[end]
                    level = abs(row[end] - row[j - 1]) < 0.3 * max(rise, fall)
                    if level and fall > least and row[end] - row[end + 1] < 0.2 * fall:
                        slope = (row[end] - row[j - 1]) / (end - j + 1)
                        for k in range(j, end):
                            row[k] = row[k - 1] + slope
                        break
    return block


@kernel
def savitzky_golay(block: Array, start: int, stop: int, weights: Array) -> None:
    """Row k of the square `weights` gives the fitted value at point k of a window."""
    window, size = len(weights), stop - start
    half = window // 2
    source, taps = np.zeros(size + 8), np.zeros(window + 8)
    for k in range(window):
        taps[k] = weights[half, k]
    for i in range(len(block)):
        row = block[i, start:stop]
        for j in range(size):
            source[j] = row[j]
            row[j] = 0.0
        inner = row[half : size - half]
        for k in range(0, window, 6):  # several taps a pass, since storing costs more than adding
            a, b, c, d, e, f = (
                taps[k],
                taps[k + 1],
                taps[k + 2],
                taps[k + 3],
                taps[k + 4],
                taps[k + 5],
            )
            s0, s1, s2 = source[k:], source[k + 1 :], source[k + 2 :]
            s3, s4, s5 = source[k + 3 :], source[k + 4 :], source[k + 5 :]
            for j in range(inner.size):
                inner[j] += a * s0[j] + b * s1[j] + c * s2[j] + d * s3[j] + e * s4[j] + f * s5[j]
        tail = source[size - window :]
        for j in range(half):
            first, last, low, high = weights[j], weights[window - 1 - j], 0.0, 0.0
            for k in range(window):
                low += first[k] * source[k]
                high += last[k] * tail[k]
            row[j], row[size - 1 - j] = low, high


@kernel
def modpoly(block: Array, t: Array, inverse: Array, tolerance: float, rounds: int) -> Array:
    """`t` spans -1 to 1; `inverse` is that of the Gram matrix of its powers, padded to 6 x 6."""
    clipped = np.empty(t.size)
    c, moments, previous = np.empty(6), np.empty(6), np.empty(6)
    for i in range(len(block)):
        row = block[i]
        for j in range(t.size):
            clipped[j] = row[j]
        for k in range(6):
            c[k] = previous[k] = 0.0
        c[0] = np.inf  # so that the first round clips nothing
        for done in range(rounds + 1):
            c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
            m0 = m1 = m2 = m3 = m4 = m5 = 0.0
            for j in range(t.size):
                u = t[j]
                fitted = c0 + u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * c5))))
                value = fitted if fitted < clipped[j] else clipped[j]
                clipped[j] = value
                square = u * u
                m0 += value
                m1 += value * u
                m2 += value * square
                m3 += value * u * square
                m4 += value * square * square
                m5 += value * u * square * square
            moments[0], moments[1], moments[2] = m0, m1, m2
            moments[3], moments[4], moments[5] = m3, m4, m5
            change = size = 0.0  # squared lengths of the baseline's move and of the last baseline
            for k in range(6):
                new = 0.0
                for m in range(6):
                    new += inverse[k, m] * moments[m]
                change += (new - c[k]) * (moments[k] - previous[k])
                size += c[k] * previous[k]
                c[k], previous[k] = new, moments[k]
            if done and not change >= tolerance * tolerance * size:
                break
        c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
        before = after = 0.0
        for j in range(t.size):
            u = t[j]
            before += abs(row[j])
            row[j] -= c0 + u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * c5))))
            after += abs(row[j])
        if after <= ROUNDING * before:
            _blank(row)
    return block


@kernel
def _lower_hull(x: Array, y: Array, points: NDArray, count: int | np.intp) -> int:
    """Andrew's monotone chain over the first `count` indices of `points`, in place."""
    top = 0
    for k in range(count):
        c = points[k]
        while top >= 2:
            a, b = points[top - 2], points[top - 1]
            if (y[b] - y[a]) * (x[c] - x[a]) < (y[c] - y[a]) * (x[b] - x[a]):
                break
            top -= 1
        points[top] = c
        top += 1
    return top


@kernel
def _height_above(x: Array, y: Array, corners: NDArray, count: int, out: Array) -> None:
    for k in range(count - 1):
        a, b = corners[k], corners[k + 1]
        x0, y0, slope = x[a], y[a], (y[b] - y[a]) / (x[b] - x[a])
        xs, ys, heights = x[a:b], y[a:b], out[a:b]
        for j in range(heights.size):
            heights[j] = (ys[j] - y0) - slope * (xs[j] - x0)
    out[x.size - 1] = 0.0


@kernel
def rubber_band(block: Array, x: Array) -> Array:
    points = np.empty(x.size + 1, np.uint32)
    height = np.empty(x.size)
    for i in range(len(block)):
        row = block[i]
        # The hull of a few points lies above the true one, and rules most of the rest out cheaply.
        points[0], count = 0, 1
        for start in range(32, x.size - 5, 32):
            lowest, level = start, row[start]
            for j in range(start + 1, start + 4):  # the lowest of four is near the noise's floor
                lowest, level = (j, row[j]) if row[j] < level else (lowest, level)
            points[count] = lowest
            count += 1
        points[count] = x.size - 1
        _height_above(x, row, points, _lower_hull(x, row, points, count + 1), height)
        count = np.intp(0)  # a literal would compile the hull twice
        for j in range(x.size):
            points[count] = j
            count += not height[j] > 0
        _height_above(x, row, points, _lower_hull(x, row, points, count), height)
        before = after = 0.0
        for j in range(x.size):
            before += abs(row[j])
            after += height[j]
            row[j] = height[j]
        if after <= ROUNDING * before:
            _blank(row)
    return block


@kernel
def rescale(block: Array, start: int, stop: int, centre: bool, divisor: float) -> Array:
    """Divide by the root of (sum of squares / `divisor`), after centring if asked."""
    for i in range(len(block)):
        row = block[i, start:stop]
        mean = squares = 0.0
        if centre:
            for j in range(row.size):
                mean += row[j]
            mean /= row.size
        for j in range(row.size):
            squares += (row[j] - mean) * (row[j] - mean)
        flat = squares <= row.size * (ROUNDING * mean) ** 2
        factor = np.nan if flat else np.sqrt(divisor / squares)
        for j in range(row.size):
            row[j] = (row[j] - mean) * factor
    return block
