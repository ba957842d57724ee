"""The gates on a site of tissue, in the order that names the true cause first."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...protocol import NoResultError, Reason
from .. import gates
from .calibrated import CELL_CM1, Calibrated
from .settings import Gates, RamanSettings
from .site import SiteFrames
from .spikes import remove_spikes

_WANDER = 2  # a detector's offset moves by up to this many times its noise, and that is not light
_PHENYLALANINE_CM1 = 1003.0  # the one narrow band that all protein has
_SEARCH_CM1 = 18.0  # stops short of the weaker band at 1032
_NARROW_SIGMA_CM1 = 4.5
_TRIALS_CM1 = np.arange(-_SEARCH_CM1, _SEARCH_CM1 + 0.1, 0.25)


def judge(earlier: Sequence[SiteFrames], site: SiteFrames, settings: RamanSettings) -> float | None:
    """Raise `NoResultError` at the first gate that fails. Returns the drift, if it shows."""
    limits = settings.gates
    _require_shielded(site, limits)
    gates.require_unsaturated(site.saturated.take(site.calibrated.pixels, axis=1))
    _require_steady(earlier, site, limits)
    what = f"At {site.exposure.power_mw:.3g} mW the signal-to-noise ratio"
    gates.require_signal(what, site.bands.snr, limits.min_snr)
    drift = _require_aligned(site, limits)
    compared = [(site.rows, site.frame_noise)]
    compared += [_then_and_now(look, site) for look in earlier if not look.is_clipped]
    for rows, noise in compared:
        change = _band_change(site.calibrated, rows, noise, settings.range_cm1)
        gates.require_agreement(change, limits.max_band_change)
    return drift


def _ambient_share(site: SiteFrames) -> float:
    """Light in the dark frames, against what the laser adds: overall, or in narrow features."""
    pixels = site.calibrated.pixels
    wander = _WANDER * gates.median(site.dark_noise[pixels])
    overall = (site.level(site.ambient) - wander) / max(float(site.level(site.mean)), wander)
    span = site.calibrated.shift_cm1[0], site.calibrated.shift_cm1[-1]
    lines = site.calibrated.bands(site.ambient, site.dark_noise, span)
    if lines.snr < 2:
        return float(overall)
    return max(float(overall), lines.size / max(site.bands.size, lines.size))


def _require_shielded(site: SiteFrames, limits: Gates) -> None:
    share = _ambient_share(site)
    if not share <= limits.max_ambient:
        raise NoResultError(
            Reason.AMBIENT_LIGHT,
            f"With the laser off the probe sees {min(share, 1):.0%} of the signal, over the limit "
            f"of {limits.max_ambient:.0%}. Shield the light and repeat.",
        )


def _require_steady(earlier: Sequence[SiteFrames], site: SiteFrames, limits: Gates) -> None:
    """No frame may be brighter than an earlier one, nor dimmer than bleaching explains."""
    ambient_per_s = site.ambient / site.exposure.integration_s
    looks = (*earlier, site)
    counts = [len(look.rows) for look in looks]
    per_mj = np.vstack([look.per_mj(ambient_per_s) for look in looks])
    energy_mj = np.repeat([look.frame_mj for look in looks], counts)
    level = site.level(per_mj)
    wander = _WANDER * site.calibrated.detector.read_noise / energy_mj
    low, high = np.maximum(level - wander, 0), np.maximum(level + wander, wander)
    high[np.repeat([look.is_clipped for look in looks], counts)] = np.inf
    delivered_j = (np.cumsum(energy_mj) - energy_mj / 2) / 1000
    # Rows are the brighter frame and columns the dimmer, which may have bleached if it came later.
    since_j = np.maximum(delivered_j - delivered_j[:, None], 0)
    ratios = low[:, None] / high * np.exp(-limits.max_bleaching_per_j * since_j)
    if ratios.max() <= 1 + limits.max_brightness_change:
        return
    pair = list(np.unravel_index(ratios.argmax(), ratios.shape))
    factor = low[pair[0]] / high[pair[1]]
    seen = f"The signal changed by a factor of {factor:.2f} between frames"
    if _is_added_light(site, per_mj[pair], factor):
        raise NoResultError(
            Reason.AMBIENT_LIGHT,
            f"{seen} while its bands did not, as room light does. Shield the light and repeat.",
        )
    raise NoResultError(Reason.PROBE_MOVED, f"{seen}. Hold the probe still and repeat.")


def _is_added_light(site: SiteFrames, pair: gates.Array, factor: float) -> bool:
    """A change of contact scales the bands with the rest. Light from outside leaves them be."""
    bright, dim = site.calibrated.bands(pair, site.frame_noise, site.bands_cm1).rows
    return factor > 1.5 and 0.5 * (dim @ dim) < bright @ dim < np.sqrt(factor) * (dim @ dim)


def _then_and_now(look: SiteFrames, site: SiteFrames) -> tuple[gates.Array, gates.Array]:
    """An earlier exposure and the last as two frames of one brightness, and the noise of each.

    The last one's first frame is left out: a move within it would blur the difference.
    """
    ambient_per_s = site.ambient / site.exposure.integration_s
    then, now = look.per_mj(ambient_per_s), site.per_mj(ambient_per_s)[1:]
    then_noise = look.frame_noise * max(site.noisiness / look.noisiness, 1) / look.frame_mj
    variance = then_noise**2 / len(then) + (site.frame_noise / site.frame_mj) ** 2 / len(now)
    noise = np.sqrt(variance / 2)
    return remove_spikes(np.array([then.mean(axis=0), now.mean(axis=0)]), noise)[0], noise


def _band_change(
    calibrated: Calibrated, rows: gates.Array, noise: gates.Array, span_cm1: tuple[float, float]
) -> float:
    """How far the frames' bands differ in shape. Bleaching changes only what lies under them."""
    changes = []
    for cell_cm1 in (CELL_CM1, 4 * CELL_CM1):  # broad bands stand out of the noise in wide cells
        bands = calibrated.bands(rows, noise, span_cm1, cell_cm1)
        mean = bands.rows.mean(axis=0)
        weights = 1 / bands.noise**2
        size = np.sqrt(mean**2 @ weights / weights.sum())
        allowed = np.concatenate([bands.baseline, mean[None]])
        changes.append(gates.disagreement(bands.rows, bands.noise, allowed) / size)
    return float(np.max(changes))


@lru_cache(maxsize=4)
def _trial_bands(
    calibrated: Calibrated,
) -> tuple[NDArray[np.bool_], gates.Array, gates.Array] | None:
    """The points near phenylalanine's band, the band at each trial drift, and its baselines."""
    shift = calibrated.shift_cm1
    reach = _SEARCH_CM1 + 3 * _NARROW_SIGMA_CM1
    near = np.abs(shift - _PHENYLALANINE_CM1) <= reach
    if shift[0] > _PHENYLALANINE_CM1 - reach or near.sum() < 12:
        return None
    offset = shift[near] - _PHENYLALANINE_CM1
    peaks = np.exp(-0.5 * ((offset - _TRIALS_CM1[:, None]) / _NARROW_SIGMA_CM1) ** 2)
    return near, peaks, np.vander(offset / reach, 3).T


def _drift_cm1(site: SiteFrames) -> tuple[float, float] | None:
    """How far phenylalanine's band is from its place, and the standard error; None if unclear."""
    if (trials := _trial_bands(site.calibrated)) is None:
        return None
    near, peaks, baselines = trials
    noise = site.calibrated.corrected(site.noise)[near]
    shapes = gates.remainder(peaks, baselines, noise) / noise
    seen = site.calibrated.corrected(site.mean)[near] / noise
    sigmas = shapes @ seen / np.linalg.norm(shapes, axis=1)
    best = int(sigmas.argmax())
    height = sigmas[best] / np.linalg.norm(shapes[best])
    # In protein the band stands out among the rest. A much smaller one is something else.
    is_protein = height >= 0.5 * site.bands.size
    if not (sigmas[best] >= gates.SIGNIFICANT and is_protein and 0 < best < _TRIALS_CM1.size - 1):
        return None
    return float(_TRIALS_CM1[best]), float(np.sqrt(2) * _NARROW_SIGMA_CM1 / sigmas[best])


def _require_aligned(site: SiteFrames, limits: Gates) -> float | None:
    found = _drift_cm1(site)
    if found is None:
        return None
    drift, error = found
    if abs(drift) - 2 * error > limits.max_drift_cm1:
        raise NoResultError(
            Reason.DRIFT,
            f"The protein band at {_PHENYLALANINE_CM1:.0f} cm-1 is {drift:+.1f} cm-1 from its "
            "place, so the axis has moved. Calibrate the instrument.",
        )
    return drift
