"""The spline of `scipy.interpolate.CubicSpline`, whose import would double a daemon's start."""

import numpy as np

from .gates import Array


def cubic_spline(x: Array, y: Array, at: Array) -> Array:
    """Not-a-knot, through four or more points with `x` ascending."""
    widths = np.diff(x)
    chords = np.diff(y) / widths
    slopes = _slopes(widths, chords)
    piece = np.searchsorted(x[1:-1], at, side="right")
    width, chord, slope = widths[piece], chords[piece], slopes[piece]
    bend = slope + slopes[piece + 1] - 2 * chord
    t = (at - x[piece]) / width
    return y[piece] + t * width * (slope + t * (chord - slope + (t - 1) * bend))


def _slopes(widths: Array, chords: Array) -> Array:
    """At each knot, from the tridiagonal system that makes the curvature continuous."""

    def end(outer: int, inner: int) -> tuple[float, float, float]:
        a, b = widths[outer], widths[inner]
        return b, a + b, ((3 * a + 2 * b) * b * chords[outer] + a**2 * chords[inner]) / (a + b)

    before, after = widths[:-1], widths[1:]
    inside = after, 2 * (before + after), before, 3 * (after * chords[:-1] + before * chords[1:])
    first, last = end(0, 1), end(-1, -2)
    rows = np.vstack([(0, *first), np.column_stack(inside), (last[1], last[0], 0, last[2])])

    ratio = slope = 0.0
    eliminated = []
    for below, diagonal, above, target in rows.tolist():
        pivot = diagonal - below * ratio
        ratio, slope = above / pivot, (target - below * slope) / pivot
        eliminated.append((ratio, slope))
    return np.array([slope := part - ratio * slope for ratio, part in eliminated[::-1]])[::-1]
