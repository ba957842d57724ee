"""Cosmic-ray removal. A band is in every frame and a spike in one, so no band is ever trimmed."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, median_filter

from ..gates import Array

Mask = NDArray[np.bool_]

_SPIKE_SIGMAS = 5.5
_SKIRT_SIGMAS = 2.0
_WINDOW = 21
_LEAST_TALL = 9  # pixels, so that one spike cannot carry their median
_MOST_SPIKED = 0.04  # of one frame's pixels; more is a change of spectrum, for the gates to see


def remove_spikes(rows: Array, noise: Array) -> tuple[Array, Mask]:
    """Repair dark-subtracted frames from each other. Returns them, and the pixels changed."""
    if len(rows) < 2:
        return rows, np.zeros(rows.shape, dtype=bool)
    typical = np.median(rows, axis=0)
    # Bleaching changes a frame smoothly, and the laser's flicker scales its bands. Take both out.
    change = rows - typical
    slow = running_median(change)
    peaks = typical - running_median(typical)
    tall = peaks > 20 * noise
    if tall.sum() >= _LEAST_TALL:
        flicker = np.median((change - slow)[:, tall] / peaks[tall], axis=1)[:, None] * typical
        slow = flicker + running_median(change - flicker)
    level = rows - slow
    lower_median = np.sort(level, axis=0)[(len(rows) - 1) // 2]
    spikes = _outliers((level - lower_median) / (noise * np.sqrt(1 + 1.5 / len(rows))))
    spikes[spikes.mean(axis=1) > _MOST_SPIKED] = False
    others = np.where(spikes, 0, level).sum(axis=0) / (~spikes).sum(axis=0)
    return np.where(spikes, others + slow, rows), spikes


def remove_dark_spikes(dark: Array, lit: Array, noise: Array) -> tuple[Array, Mask]:
    """Repair one dark frame, whose spikes would become dips when it is subtracted.

    A hot pixel or a lamp line is in `lit` too, and stays so that it cancels. Both arrays have had
    the calibration's dark taken off.
    """
    smooth = running_median(dark)
    spikes = _outliers(((dark - smooth) / noise)[None])[0]
    edges = np.flatnonzero(np.diff(spikes, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges:
        near = slice(max(start - 2, 0), stop + 2)
        repaired = np.where(spikes[near], smooth[near], dark[near])
        if _roughness(lit[near] - dark[near]) <= _roughness(lit[near] - repaired):
            spikes[start:stop] = False
    return np.where(spikes, smooth, dark), spikes


def running_median(rows: Array, window: int = _WINDOW) -> Array:
    if rows.ndim == 1:
        return median_filter(rows, window, mode="mirror")
    return np.array([running_median(row, window) for row in rows])  # the 1-D filter is far quicker


def _outliers(sigmas: Array) -> Mask:
    """Pixels far too high, with the raised ones on either side of them."""
    cores = sigmas > _SPIKE_SIGMAS
    if not cores.any():
        return cores
    return binary_dilation(cores, np.ones((1, 3)), 2, mask=sigmas > _SKIRT_SIGMAS).astype(bool)


def _roughness(values: Array) -> float:
    return float((np.diff(values, 2) ** 2).sum())
