"""The gates on a site of tissue, in the order that names the true cause first."""

from collections.abc import Sequence

import numpy as np

from ...protocol import NoResultError, Reason
from .. import gates
from .settings import Gates, RamanSettings
from .site import Site

_PHENYLALANINE_CM1 = 1003.0  # the one narrow band that all protein has
_SEARCH_CM1 = 18.0  # stops short of the weaker band at 1032
_NARROW_SIGMA_CM1 = 4.5


def judge(earlier: Sequence[Site], site: Site, settings: RamanSettings) -> float | None:
    """Raise `NoResultError` at the first gate that fails. Returns the drift, if it shows."""
    limits = settings.gates
    _require_shielded(site, limits)
    gates.require_unsaturated(site.saturated[:, site.calibrated.pixels])
    _require_steady(earlier, site, limits)
    gates.require_signal("The signal-to-noise ratio", site.bands.snr, limits.min_snr)
    gates.require_agreement(band_change(site, settings.range_cm1), limits.max_band_change)
    return _require_aligned(site, limits)


def ambient_share(site: Site) -> float:
    """Light in the dark frames, against what the laser adds: overall, or in narrow features."""
    pixels = site.calibrated.pixels
    # A detector's offset wanders by about its noise, and that is not light.
    wander = 2 * float(np.median(site.dark_noise[pixels]))
    overall = (site.level(site.ambient) - wander) / max(float(site.level(site.mean)), wander)
    span = site.calibrated.shift_cm1[0], site.calibrated.shift_cm1[-1]
    lines = site.calibrated.bands(site.ambient, site.dark_noise, span)
    if lines.snr < 2:
        return float(overall)
    return max(float(overall), lines.size / max(site.bands.size, lines.size))


def _require_shielded(site: Site, limits: Gates) -> None:
    share = ambient_share(site)
    if not share <= limits.max_ambient:
        raise NoResultError(
            Reason.AMBIENT_LIGHT,
            f"With the laser off the probe sees {min(share, 1):.0%} of the signal, over the limit "
            f"of {limits.max_ambient:.0%}. Shield the light and repeat.",
        )


def brightness_change(earlier: Sequence[Site], site: Site, bleaching_per_j: float) -> float:
    """The largest rise between any two frames, or as a negative, fall that is not bleaching."""
    ambient_per_s = site.level(site.ambient) / site.exposure.integration_s
    rates, slack, joules = [], [], []
    for each in (*earlier, site):
        if each.saturated[:, site.calibrated.pixels].any():
            continue
        seconds = each.exposure.integration_s
        energy_j = seconds * each.exposure.power_mw / 1000
        levels = each.level(each.rows if len(each.rows) > 1 else each.mean[None])
        if not each.exposure.dark_frames:
            levels = levels - ambient_per_s * seconds
        rates += list(levels / energy_j)
        slack += [2 * site.calibrated.detector.read_noise / energy_j] * len(levels)
        joules += [energy_j] * len(levels)
    low = np.maximum(np.subtract(rates, slack), 0)
    high = np.maximum(np.add(rates, slack), slack)
    delivered_j = np.cumsum(joules) - np.divide(joules, 2)
    before, after = np.triu_indices(len(rates), 1)
    rise = (low[after] / high[before]).max(initial=0) - 1
    bleached = np.exp(-bleaching_per_j * (delivered_j[after] - delivered_j[before]))
    fall = (low[before] * bleached / high[after]).max(initial=0) - 1
    return float(max(rise, 0) if rise >= fall else -max(fall, 0))


def _require_steady(earlier: Sequence[Site], site: Site, limits: Gates) -> None:
    change = brightness_change(earlier, site, limits.max_bleaching_per_j)
    if abs(change) <= limits.max_brightness_change:
        return
    seen = f"The signal {'rose' if change > 0 else 'fell'} by a factor of {1 + abs(change):.2f}"
    raise NoResultError(
        Reason.PROBE_MOVED,
        f"{seen} during the exposure: the probe moved, or the room light changed. "
        "Hold the probe still and repeat.",
    )


def band_change(site: Site, span_cm1: tuple[float, float]) -> float:
    """How far the frames' bands differ in shape. Bleaching changes only what lies under them."""
    bands = site.calibrated.bands(site.rows, site.frame_noise, span_cm1)
    mean = bands.rows.mean(axis=0)
    size = np.sqrt(np.average(mean**2, weights=bands.noise**-2))
    allowed = np.vstack([bands.baseline, mean])
    return gates.disagreement(bands.rows, bands.noise, allowed) / float(size)


def drift_cm1(site: Site) -> tuple[float, float] | None:
    """How far phenylalanine's band is from its place, and the standard error; None if unclear."""
    shift = site.calibrated.shift_cm1
    reach = _SEARCH_CM1 + 3 * _NARROW_SIGMA_CM1
    near = np.abs(shift - _PHENYLALANINE_CM1) <= reach
    if shift[0] > _PHENYLALANINE_CM1 - reach or near.sum() < 12:
        return None
    offset = shift[near] - _PHENYLALANINE_CM1
    noise = site.calibrated.corrected(site.noise)[near]
    trials = np.arange(-_SEARCH_CM1, _SEARCH_CM1 + 0.1, 0.25)
    peaks = np.exp(-0.5 * ((offset - trials[:, None]) / _NARROW_SIGMA_CM1) ** 2)
    shapes = gates.remainder(peaks, np.vander(offset / reach, 3).T, noise) / noise
    seen = site.calibrated.corrected(site.mean)[near] / noise
    sigmas = shapes @ seen / np.linalg.norm(shapes, axis=1)
    best = int(sigmas.argmax())
    height = sigmas[best] / np.linalg.norm(shapes[best])
    # In protein the band stands out among the rest. A much smaller one is something else.
    is_protein = height >= 0.5 * site.bands.size
    if not (sigmas[best] >= gates.SIGNIFICANT and is_protein and 0 < best < trials.size - 1):
        return None
    return float(trials[best]), float(np.sqrt(2) * _NARROW_SIGMA_CM1 / sigmas[best])


def _require_aligned(site: Site, limits: Gates) -> float | None:
    found = drift_cm1(site)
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
