"""The certified curve of a standard lamp, and its file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...spectra import read_sheet
from ..record import CalibrationError
from .units import Floats, wavelength_from_shift

# The power of the wavelength that turns each unit into photons per cm-1.
UNITS = {"W/nm": 3, "photons/nm": 2, "W/cm-1": 1, "photons/cm-1": 0}

_X_COLUMN = re.compile(r"^(wave|lambda|λ|raman|shift|nm$|wl)")
_PHOTONS = re.compile(r"photon|quant|\b[uµμ]?mol\b")
_POWER = re.compile(r"radiance|energy|power|watt|\b[munµμ]?w\b")
_PER_LENGTH = r"(nm|[uµμ]m|nanomet\w+)\b"
_PER_WAVENUMBER = r"(cm ?[-\u2212]? ?1|wavenumber)\b"


@dataclass(frozen=True, eq=False)
class Certificate:
    x: Floats
    """Air wavelengths in nm, or Raman shifts when `x_unit` is "cm-1"."""
    values: Floats
    """Relative: a constant factor does not matter."""
    unit: str
    x_unit: str = "nm"

    def __post_init__(self) -> None:
        if self.unit not in UNITS or self.x_unit not in ("nm", "cm-1"):
            raise CalibrationError(
                f"The certificate gives {self.unit} against {self.x_unit}. Give one of "
                f"{', '.join(UNITS)} against nm or cm-1."
            )
        if len(self.x) < 4 or len(self.x) != len(self.values):
            raise CalibrationError("The certificate needs at least 4 rows, each with a value.")
        bad = ~(np.isfinite(self.x) & np.isfinite(self.values) & (self.values > 0))
        if bad.any():
            raise CalibrationError(
                f"The certificate gives {self.values[bad][0]:g} at {self.x[bad][0]:g} "
                f"{self.x_unit}. Every row needs a position and a value above zero."
            )
        x, times = np.unique(self.x, return_counts=True)
        if times.max() > 1:
            raise CalibrationError(
                f"The certificate lists {x[times.argmax()]:g} {self.x_unit} twice. Keep one row."
            )

    def photons_per_cm1(self, shift_cm1: Floats, laser_nm: float) -> Floats:
        """NaN beyond the certified range."""
        from scipy.interpolate import PchipInterpolator  # slow to import, and rarely needed

        nm = wavelength_from_shift(shift_cm1, laser_nm)
        order = np.argsort(self.x)
        curve = PchipInterpolator(self.x[order], np.log(self.values[order]), extrapolate=False)
        return np.exp(curve(nm if self.x_unit == "nm" else shift_cm1)) * nm ** UNITS[self.unit]


def read_certificate(path: str | Path, unit: str | None = None) -> Certificate:
    """A sheet of position and value. Its header or title states the unit, or `unit` does."""
    sheet = read_sheet(path)
    names = sheet.header or ("", "")
    x_column = next((at for at, name in enumerate(names) if _X_COLUMN.match(name)), 0)
    others = [at for at, name in enumerate(names) if at != x_column and "uncert" not in name]
    if not others:
        raise CalibrationError(f"{path} has one column. Give the wavelength and the lamp's output.")
    title = " ".join(" ".join(row.cells) for row in sheet.preamble).lower()
    stated = _stated_unit(names[others[0]].replace("_", " "), title)
    if unit and stated and unit != stated:
        raise CalibrationError(f"{path} states {stated}, not {unit}. Correct one of the two.")
    if not (unit := unit or stated):
        raise CalibrationError(
            f"{path} does not state its unit, and the wrong one tilts the response by up to a "
            f"third. Head its value column with one of {', '.join(UNITS)}, or give the unit."
        )
    x_name = names[x_column].replace("_", " ")
    nm_per_x = 1000 if re.search(r"\b([uµμ]m|micro\w+)\b", x_name) else 1
    x_unit = "cm-1" if re.search(rf"shift|{_PER_WAVENUMBER}", x_name) else "nm"
    if x_unit == "nm" and unit.endswith("cm-1") and not re.search(r"nm|wavel|lambda|λ", x_name):
        raise CalibrationError(
            f"{path} does not say whether its positions are wavelengths or Raman shifts. Head "
            "that column wavelength_nm or raman_shift_cm1."
        )
    return Certificate(nm_per_x * sheet.numbers(x_column), sheet.numbers(others[0]), unit, x_unit)


def _stated_unit(column: str, title: str) -> str | None:
    """The column's name comes first. In a title, "nm" counts only as "per nm", "/nm" or "nm-1"."""
    quantities = [
        "photons" if _PHOTONS.search(text) else "W"
        for text in (column, title)
        if _PHOTONS.search(text) or _POWER.search(text)
    ]
    intervals = [
        interval
        for text, lead in ((column, r"\b"), (title, r"(per |/ ?\(?)"))
        for interval, pattern in (("nm", _PER_LENGTH), ("cm-1", _PER_WAVENUMBER))
        if re.search(lead + pattern, text)
    ] + ["nm"] * bool(re.search(r"\bnm\^?-1\b", title))
    return f"{quantities[0]}/{intervals[0]}" if quantities and intervals else None
