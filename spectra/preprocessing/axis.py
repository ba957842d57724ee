"""Facts about a wavenumber axis, and moving spectra from one axis to another."""

from itertools import pairwise

import numpy as np

from ..errors import InputError
from .base import Array, Region

SAME_CM1 = 0.1
"""Wavenumbers this close count as one, which forgives an axis rounded in a text file."""


def runs(x: Array) -> list[slice]:
    """The stretches of an axis between its gaps."""
    steps = np.diff(x)
    breaks = np.flatnonzero(steps > 4 * np.median(steps)) + 1 if steps.size else []
    return [slice(int(a), int(b)) for a, b in pairwise([0, *breaks, x.size])]


def is_dense(x: Array) -> bool:
    """Whether neighbouring points trace out bands, unlike a short list of chosen wavenumbers."""
    shortest = min(run.stop - run.start for run in runs(x))
    return bool(x.size >= 64 and shortest >= 16 and np.median(np.diff(x)) <= 8.5)


def is_even(x: Array) -> bool:
    """Even to within the rounding of a text file."""
    if x.size < 3:
        return True
    return bool(np.abs(x - np.linspace(x[0], x[-1], x.size)).max() <= 0.05 * (x[1] - x[0]))


def within(x: Array, region: Region) -> slice:
    return slice(int(np.searchsorted(x, region[0])), int(np.searchsorted(x, region[1], "right")))


class Interpolation:
    """Straight lines between neighbours. It never extrapolates, pads or spans a wide gap."""

    def __init__(self, source: Array, target: Array, widest_gap_cm1: float = np.inf) -> None:
        if target[0] < source[0] - SAME_CM1 or target[-1] > source[-1] + SAME_CM1:
            raise InputError(
                f"The spectra span {source[0]:g} to {source[-1]:g} cm-1, which does not cover "
                f"{target[0]:g} to {target[-1]:g} cm-1."
            )
        position = np.interp(target, source, np.arange(source.size))
        self._left = np.floor(position).astype(np.uint32)
        self._right = np.ceil(position).astype(np.uint32)
        self._weight = position - self._left
        below, above = target - source[self._left], source[self._right] - target
        missing = (below + above > widest_gap_cm1) & (np.minimum(below, above) > SAME_CM1)
        if missing.any():
            first = np.argmax(missing)
            raise InputError(
                f"The spectra have no point between {source[self._left[first]]:g} and "
                f"{source[self._right[first]]:g} cm-1, so they do not cover {target[first]:g} cm-1."
            )

    def __call__(self, block: Array) -> Array:
        from . import kernels

        return kernels.interpolate(block, self._left, self._right, self._weight)
