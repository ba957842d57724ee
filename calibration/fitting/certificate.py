"""The certified curve of a standard lamp."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..record import CalibrationError
from .units import Floats, wavelength_from_shift

# The power of the wavelength that turns each unit into photons per cm-1.
UNITS = {"W/nm": 3, "photons/nm": 2, "W/cm-1": 1, "photons/cm-1": 0}


@dataclass(frozen=True, eq=False)
class Certificate:
    x: Floats
    values: Floats
    """Relative: a constant factor does not matter."""
    unit: str
    x_unit: str = "nm"

    def photons_per_cm1(self, shift_cm1: Floats, laser_nm: float) -> Floats:
        """NaN beyond the certified range."""
        nm = wavelength_from_shift(shift_cm1, laser_nm)
        order = np.argsort(self.x)
        curve = PchipInterpolator(self.x[order], np.log(self.values[order]), extrapolate=False)
        return np.exp(curve(nm if self.x_unit == "nm" else shift_cm1)) * nm ** UNITS[self.unit]
