"""The relative response of each pixel, in counts per photon per wavenumber."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ...spectra.wording import counted
from ..record import CalibrationError
from .certificate import Certificate
from .peaks import without_hot_pixels
from .readout import Readout, noise_of, saturation_error
from .results import FINGERPRINT_CM1, ResponseFit
from .units import Floats, Mask


class _Glass(NamedTuple):
    """A NIST luminescent glass, and its certified relative photons per cm-1 of Raman shift."""

    name: str
    laser_nm: float
    range_cm1: tuple[float, float]
    photons: Callable[[Floats], Floats]


def _srm_2241(shift: Floats) -> Floats:
    powers = (9.71937e-02, 2.28325e-04, -5.86762e-08, 2.16023e-10, -9.77171e-14, 1.15596e-17)
    return np.asarray(np.polynomial.polynomial.polyval(shift, powers), np.float64)


def _srm_2242a(shift: Floats) -> Floats:
    """A log-normal band on a straight line."""
    height, width, skew, centre = 0.99747, 3100.6, 1.1573, 2972.1
    distance = np.log((shift - centre) * (skew**2 - 1) / (width * skew) + 1) / np.log(skew)
    return height * 0.5 ** (distance**2) - 3.7168e-06 * shift + 1.2864e-02


_GLASSES = {
    "srm2241": _Glass("SRM 2241", 785, (200, 3500), _srm_2241),
    **dict.fromkeys(("srm2242", "srm2242a"), _Glass("SRM 2242a", 532, (150, 4000), _srm_2242a)),
}

_UNITY_CM1 = 1000.0
_MIN_SNR = 20.0
_TARGET_NOISE = 0.002
_MAX_SMOOTHING_CM1 = 30.0  # etalon fringes are wider than this, and belong in the response


def fit_response(
    readout: Readout,
    source: str | Certificate,
    shift_cm1: ArrayLike,
    *,
    laser_nm: float,
    required_cm1: tuple[float, float] = FINGERPRINT_CM1,
) -> ResponseFit:
    """`source` names a glass or is a lamp's certificate; `laser_nm` is the line behind the shifts.

    Dividing counts per pixel by photons per cm-1 also absorbs the uneven width of the pixels.
    """
    shift = np.asarray(shift_cm1, dtype=np.float64)
    name = "standard lamp" if isinstance(source, Certificate) else _glass(source).name
    readout.require_on(shift, name)
    low, high = required_cm1
    required = (shift >= low) & (shift <= high)
    if required.sum() < 10:
        raise CalibrationError(
            f"The detector covers {shift.min():.0f} to {shift.max():.0f} cm-1, not {low:g} to "
            f"{high:g}. Ask for a range that it covers."
        )
    photons = _photons(source, shift, laser_nm)
    certified = np.isfinite(photons)
    if not certified[required].all():
        covers = (
            f"only {max(shift[certified].min(), 0):.0f} to {shift[certified].max():.0f} cm-1"
            if certified.any()
            else "none"
        )
        raise CalibrationError(
            f"The certificate does not cover the range {low:g} to {high:g} cm-1: it covers "
            f"{covers} of this detector, and is never extrapolated. Use a source certified over "
            "the whole range, or ask for a narrower one."
        )
    clipped = readout.clipped
    if clipped[required].any():
        how_many = counted(clipped[required].sum(), "clipped pixel")
        raise saturation_error(name, f"the range has {how_many}")

    noise = noise_of(readout.signal[required])
    signal = without_hot_pixels(readout.signal, noise)
    step_cm1 = float(np.abs(np.gradient(shift))[required].mean())
    level = ndimage.median_filter(signal, max(9, int(100 / step_cm1)) | 1, mode="nearest")
    signal = _require_continuum(signal, level, noise, required, name)

    window = min(
        2.25 * (noise / level[required].min() / _TARGET_NOISE) ** 2, _MAX_SMOOTHING_CM1 / step_cm1
    )
    window = int(window) | 1
    if window >= 5:
        parabola = np.linalg.pinv(np.vander(np.arange(window) - window // 2, 3))[-1]
        padded = np.pad(signal, window // 2, mode="reflect", reflect_type="odd")
        signal = np.convolve(padded, parabola, mode="valid")
    known = certified & np.logical_not(ndimage.binary_dilation(clipped, iterations=window))
    known &= (signal > 5 * noise_of(readout.signal)) & (level > 0)
    response = np.where(known | required, signal / photons, np.nan)
    unity = np.clip(_UNITY_CM1, shift[required].min(), shift[required].max())
    around = required & (np.abs(shift - unity) <= max(15, step_cm1))
    return ResponseFit(name, response / response[around].mean())


def _photons(source: str | Certificate, shift: Floats, laser_nm: float) -> Floats:
    if isinstance(source, Certificate):
        return source.photons_per_cm1(shift, laser_nm)
    glass = _glass(source)
    if abs(laser_nm - glass.laser_nm) > 5:
        raise CalibrationError(
            f"{glass.name} is certified for a {glass.laser_nm} nm laser, not {laser_nm:.0f} nm. "
            "Use a source certified for this laser, with its certificate file."
        )
    certified = np.clip(shift, *glass.range_cm1)
    return np.where(certified == shift, glass.photons(certified), np.nan)


def _glass(name: str) -> _Glass:
    if not (glass := _GLASSES.get(re.sub(r"[\W_]|nist", "", name.lower()))):
        raise CalibrationError(
            f"No curve is built in for {name!r}. Give its certificate file, or use srm2241 or "
            "srm2242."
        )
    return glass


def _require_continuum(
    signal: Floats, level: Floats, noise: float, required: Mask, name: str
) -> Floats:
    """Refuse a weak or banded recording; return the signal without its cosmic rays."""
    narrow = ndimage.median_filter(signal, 7, mode="nearest")
    ray = np.abs(signal - narrow) > 6 * noise + 0.05 * np.abs(narrow)
    banded = np.abs(signal - level) > 6 * noise + 0.2 * np.abs(level)
    if (banded & ~ray)[required].sum() > 2 or ray[required].sum() > 6 + 0.02 * required.sum():
        raise CalibrationError(
            f"The recording is not {name}: it has sharp bands or lines, and that source is smooth. "
            "Check the sample, shield the probe from room light and record it again."
        )
    snr = level[required].min() / noise
    if snr < _MIN_SNR:
        raise CalibrationError(
            f"The {name} recording has too little signal: {max(snr, 0):.0f} times the noise at its "
            f"weakest, and {_MIN_SNR:.0f} is needed. Check the source and lengthen the exposure."
        )
    return np.where(ray & required, narrow, signal)
