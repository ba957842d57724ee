"""Water vapour and CO2 in an FTIR beam: a nuisance to remove, and a ruler that is always there.

The lines are taken from the instrument's own empty beam, so they have its resolution and line
shape, and no library spectrum is needed.
"""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..gates import Array

VAPOUR_CM1 = ((1300.0, 2000.0), (3500.0, 3950.0))
CO2_CM1 = (2280.0, 2400.0)

# Strong lines where tissue is smooth, so that its bands are not taken for vapour.
_CLEAR_CM1 = ((1690.0, 1725.0), (1765.0, 1950.0), (3700.0, 3910.0))
_LINE_SCALE_CM1 = 10.0
_ENVELOPE_CM1 = 40.0
_MAX_SHIFT_CM1 = 20.0
_UPSAMPLING = 4
_MIN_LINES_AU = 3e-4
_MIN_CORRELATION = 0.6


class Lines:
    """A spectrum's narrow structure in the clear regions. That of a stored beam is kept."""

    def __init__(self, x: Array, y: Array) -> None:
        for _ in range(2):  # the second pass also takes out a band's curvature
            y = y - _smooth(x, y, _LINE_SCALE_CM1)
        clear = _within(x, _CLEAR_CM1)
        self.values = np.where(clear, y, 0.0)
        self.length = float(np.sqrt(self.values @ self.values))
        self.rms_au = self.length / max(np.count_nonzero(clear), 1) ** 0.5

    @cached_property
    def transform(self) -> NDArray[np.complex128]:
        return np.fft.rfft(self.values, 1 << (self.values.size + 64).bit_length())


def vapour_spectrum(x: Array, empty_au: Array) -> Array:
    """The vapour in an empty beam, given as -log10 of its energy."""
    level = empty_au - _smooth(x, empty_au, 4 * _ENVELOPE_CM1)
    padded, _ = _padded(x, level, _ENVELOPE_CM1)
    floor = sliding_window_view(padded, x.size).min(axis=0)
    lines = level - _smooth(x, floor, _ENVELOPE_CM1)
    return np.where(_within(x, VAPOUR_CM1), lines, 0.0)


def remove_vapour(
    x: Array, absorbance: Array, vapour: Array, pattern: Lines
) -> tuple[Array, float]:
    """Each row without the vapour that came or went, and the mean's strongest such line.

    `pattern` is the `Lines` of `vapour`.
    """
    if pattern.rms_au < _MIN_LINES_AU:
        # A purged background gives no pattern to subtract, so whatever is there stays.
        return absorbance, 0.0
    amounts = np.array([Lines(x, row).values for row in absorbance]) @ pattern.values
    amounts /= pattern.length**2
    return absorbance - np.outer(amounts, vapour), float(amounts.mean() * vapour.max())


def bridge_co2(x: Array, absorbance: Array) -> Array:
    """Tissue has no band under CO2's, so a straight line loses nothing."""
    hidden = _within(x, (CO2_CM1,))
    return np.where(hidden, np.interp(x, x[~hidden], absorbance[~hidden]), absorbance)


def line_shift_cm1(x: Array, seen: Lines, known: Lines) -> float | None:
    """How far the vapour lines of one beam lie from another's; None if either shows none."""
    if min(seen.rms_au, known.rms_au) < _MIN_LINES_AU:
        return None
    size = 2 * (seen.transform.size - 1)
    cross = seen.transform * known.transform.conj()
    correlation = np.fft.irfft(cross, size * _UPSAMPLING) * _UPSAMPLING
    step_cm1 = float(x[1] - x[0]) / _UPSAMPLING
    lags = np.arange(-int(_MAX_SHIFT_CM1 / step_cm1), int(_MAX_SHIFT_CM1 / step_cm1) + 1)
    best = lags[correlation[lags].argmax()]
    if correlation[best] < _MIN_CORRELATION * seen.length * known.length:
        return None
    left, top, right = correlation[best + np.arange(-1, 2)]
    return float(best + np.clip((left - right) / (2 * (left - 2 * top + right)), -1, 1)) * step_cm1


def _within(x: Array, regions: tuple[tuple[float, float], ...]) -> NDArray[np.bool_]:
    inside = np.zeros(x.size, dtype=bool)
    for low, high in regions:
        inside[x.searchsorted(low) : x.searchsorted(high, "right")] = True
    return inside


def _padded(x: Array, y: Array, width_cm1: float) -> tuple[Array, int]:
    """`y` with room for a centred window of that width, and the window's count of points."""
    half = max(1, round(width_cm1 / 2 / (x.item(1) - x.item(0))))
    return np.concatenate([y[:1].repeat(half), y, y[-1:].repeat(half)]), 2 * half + 1


def _smooth(x: Array, y: Array, width_cm1: float) -> Array:
    padded, count = _padded(x, y, width_cm1)
    return np.correlate(padded, np.full(count, 1 / count))
