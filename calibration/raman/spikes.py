"""Cosmic-ray removal. A band is in every frame and a spike in one, so no band is ever trimmed."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, median_filter

from ..gates import Array, median

Mask = NDArray[np.bool_]

_SPIKE_SIGMAS = 5.5
_SKIRT_SIGMAS = 2.0
_WINDOW = 21
_LEAST_TALL = 9  # pixels, so that one spike cannot carry their median
_MOST_SPIKED = 0.04  # of one frame's pixels; more is a change of spectrum, for the gates to see
_FEW_ROWS = 7  # up to here, comparing whole rows is quicker than sorting each column


def remove_spikes(rows: Array, noise: Array) -> tuple[Array, Mask]:
    """Repair dark-subtracted frames from each other. Returns them, and the pixels changed."""
    if len(rows) < 2:
        return rows, np.zeros(rows.shape, dtype=bool)
    typical = median_row(rows)
    # Bleaching changes a frame smoothly, and the laser's flicker scales its bands. Take both out.
    change = rows - typical
    smooth = running_median(np.concatenate([change, typical[None]]))
    slow, peaks = smooth[:-1], typical - smooth[-1]
    tall = peaks > 20 * noise
    if np.count_nonzero(tall) >= _LEAST_TALL:
        flicker = np.outer([*map(median, (change - slow)[:, tall] / peaks[tall])], typical)
        slow = flicker + running_median(change - flicker)
    level = rows - slow
    lower_median = _rising(level)[(len(rows) - 1) // 2]
    spikes = _outliers((level - lower_median) / (noise * np.sqrt(1 + 1.5 / len(rows))))
    if not spikes.any():
        return rows, spikes
    spikes[spikes.mean(axis=1) > _MOST_SPIKED] = False
    others = np.where(spikes, 0, level).sum(axis=0) / (~spikes).sum(axis=0)
    return np.where(spikes, others + slow, rows), spikes


def remove_dark_spikes(dark: Array, smooth: Array, lit: Array, noise: Array) -> tuple[Array, Mask]:
    """Repair one dark frame, whose spikes would become dips when it is subtracted.

    A hot pixel or a lamp line is in `lit` too, and stays so that it cancels. Both arrays have had
    the calibration's dark taken off. `smooth` is the `running_median` of `dark`.
    """
    spikes = _outliers(((dark - smooth) / noise)[None])[0]
    if not spikes.any():
        return dark, spikes
    edges = np.flatnonzero(np.diff(spikes, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges:
        near = slice(max(start - 2, 0), stop + 2)
        repaired = np.where(spikes[near], smooth[near], dark[near])
        if _roughness(lit[near] - dark[near]) <= _roughness(lit[near] - repaired):
            spikes[start:stop] = False
    return np.where(spikes, smooth, dark), spikes


def median_row(rows: Array | list[Array]) -> Array:
    """The median of each column."""
    rising = _rising(rows)
    return (rising[(len(rows) - 1) // 2] + rising[len(rows) // 2]) / 2


def running_median(rows: Array, window: int = _WINDOW) -> Array:
    """Along each row, which is mirrored at its ends."""
    half, points = window // 2, rows.shape[-1]
    padded = np.concatenate([rows[..., half:0:-1], rows, rows[..., -2 : -half - 2 : -1]], axis=-1)
    if window <= _FEW_ROWS:
        return median_row([padded[..., at : at + points] for at in range(window)])
    # Laid end to end, all the rows take one call of the 1-D filter, which is far the quickest.
    return median_filter(padded.ravel(), window).reshape(padded.shape)[..., half:-half]


def _rising(rows: Array | list[Array]) -> Array | list[Array]:
    """With each column sorted."""
    if len(rows) > _FEW_ROWS:
        return np.sort(rows, axis=0)
    rows = list(rows)
    for turn in range(len(rows)):
        for at in range(turn % 2, len(rows) - 1, 2):
            pair = rows[at : at + 2]
            rows[at : at + 2] = np.minimum(*pair), np.maximum(*pair)
    return rows


def _outliers(sigmas: Array) -> Mask:
    """Pixels far too high, with the raised ones on either side of them."""
    cores = sigmas > _SPIKE_SIGMAS
    if not cores.any():
        return cores
    return binary_dilation(cores, np.ones((1, 3)), 2, mask=sigmas > _SKIRT_SIGMAS).astype(bool)


def _roughness(values: Array) -> float:
    return float((np.diff(values, 2) ** 2).sum())
