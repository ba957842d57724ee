"""From a file's own units to those that a model works in."""

from dataclasses import replace

import numpy as np

from .clipping import on_new_axis
from .errors import InputError
from .spectra import Spectra
from .wording import counted

_FULL_SCALE = {"transmittance": 1.0, "percent-transmittance": 100.0}
_MOST_ABSORBANCE = 8.0  # no instrument measures so little light
_RAMAN_QUANTITIES = ("counts", "intensity", "unknown")


def for_modality(spectra: Spectra, modality: str) -> Spectra:
    """Raman shift and intensity for "raman"; wavenumber and absorbance for "ftir" and "qcl".

    Spectra already in those units come back untouched. Where the file does not say enough, the
    InputError names the option that would.
    """
    if doubt := spectra.meta.get("doubt"):
        raise InputError(doubt)
    done = spectra.corrections or ()
    if twice := sorted({name for name in done if done.count(name) > 1}):
        raise InputError(
            f"The spectra were corrected for {' and '.join(twice)} more than once "
            f"({'+'.join(done)}), which distorts them. Correct the raw recordings once."
        )
    raman = modality == "raman"
    if spectra.modality and (spectra.modality == "raman") != raman:
        raise InputError(
            f"These are {spectra.modality} spectra, not {modality}. Check that the file suits the "
            "command, its model and --modality."
        )
    if raman:
        if spectra.y_quantity not in _RAMAN_QUANTITIES:
            raise InputError(
                f"The file holds {spectra.y_quantity}, which is not a Raman signal. If its "
                "header is wrong, give --y-quantity intensity."
            )
        return to_raman_shift(spectra)
    spectra = to_wavenumber(spectra)
    if spectra.y_quantity == "unknown" and not _looks_like_transmittance(spectra):
        return spectra
    return to_absorbance(spectra)


def to_absorbance(spectra: Spectra) -> Spectra:
    """A = -log10 T. Where T is zero or less there is no absorbance: NaN, and a warning."""
    if spectra.y_quantity == "absorbance":
        return spectra
    if spectra.y_quantity == "unknown":
        raise InputError(
            "The file does not say what its values are, and they may be transmittance. Give "
            "--y-quantity transmittance or --y-quantity absorbance."
        )
    if spectra.y_quantity not in _FULL_SCALE:
        remedy = (
            "If the light passed through the sample and back, give --y-quantity transmittance"
            if "reflectance" in spectra.y_quantity
            else "Export absorbance or, if the header is wrong, give --y-quantity absorbance"
        )
        raise InputError(f"The file holds {spectra.y_quantity}, not absorbance. {remedy}.")
    opaque = spectra.y <= 0
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        absorbance = np.divide(_FULL_SCALE[spectra.y_quantity], np.asarray(spectra.y))
        np.log10(absorbance, out=absorbance)
    if opaque.any():
        absorbance[opaque] = np.nan
        where = spectra.x[opaque.any(axis=0)]
        spectra = spectra.with_warning(
            f"Transmittance is zero or less at {counted(opaque.sum(), 'point')} in "
            f"{opaque.any(axis=1).sum()} of {counted(len(spectra), 'spectrum')}, from "
            f"{where[0]:g} to {where[-1]:g} {spectra.x_unit}. The absorbance is left blank there."
        )
    return replace(spectra, y=absorbance, y_quantity="absorbance")


def to_raman_shift(spectra: Spectra) -> Spectra:
    """Shift from the laser line, whose wavelength is `meta["laser_nm"]`. Values are unchanged."""
    if spectra.x_unit == "cm-1":
        return spectra
    absolute_cm1 = _absolute_cm1(spectra)
    if not (laser_nm := spectra.meta.get("laser_nm")):
        raise InputError(
            f"The axis is in {spectra.x_unit} and the file does not give the laser's wavelength. "
            "Give --laser-nm."
        )
    return on_new_axis(spectra, 1e7 / laser_nm - absolute_cm1, "cm-1")


def to_wavenumber(spectra: Spectra) -> Spectra:
    if spectra.x_unit == "cm-1":
        return spectra
    return on_new_axis(spectra, _absolute_cm1(spectra), "cm-1")


def _absolute_cm1(spectra: Spectra) -> np.ndarray:
    if spectra.x_unit == "pixel":
        raise InputError(
            "The file has point numbers but no spectral axis. Give --axis FILE or --axis "
            "FIRST:LAST, or export it again once the instrument is calibrated."
        )
    if spectra.x_unit not in ("nm", "um") or spectra.x[0] <= 0:
        raise InputError(
            f"The file does not show what unit its axis ({spectra.x[0]:g} to {spectra.x[-1]:g}) "
            "is in. Give --x-unit cm-1, nm or um."
        )
    return (1e7 if spectra.x_unit == "nm" else 1e4) / spectra.x


def _looks_like_transmittance(spectra: Spectra) -> bool:
    """Whether bands hang from a ceiling near 1 or 100, or stand higher than absorbance can."""
    sample = np.asarray(spectra.y[:: max(1, len(spectra) // 50)])
    if 2 * np.count_nonzero(sample > _MOST_ABSORBANCE) > np.count_nonzero(np.isfinite(sample)):
        return True
    if spectra.x.size < 50 or not len(sample):
        return False
    # Live scoring passes here, so ordinary absorbance is let through at the least cost.
    top_heavy = 2 * sample.sum(axis=1) > spectra.x.size * (sample.min(axis=1) + sample.max(axis=1))
    if not top_heavy.any() and not np.isnan(sample[0]).any():
        return False
    sample = sample[:, np.isfinite(sample).any(axis=0)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not sample.size:
        return False
    low, middle, high = np.percentile(sample, [1, 50, 99], axis=1)
    ceiling = ((high > 0.3) & (high < 1.2)) | ((high > 30) & (high < 120))
    hanging = (middle - low > 0.66 * (high - low)) & (low > -0.02 * high) & (low < 0.9 * high)
    return bool((ceiling & hanging).mean() > 0.5)
