"""Wavelengths are in standard air; Raman shifts are differences of vacuum wavenumbers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def _air_index(nm: Floats) -> Floats:
    """Peck and Reeder's refractive index, held constant below the range where it is valid."""
    s = (1000 / np.maximum(nm, 185.0)) ** 2
    return 1 + 0.05792105 / (238.0185 - s) + 0.00167918 / (57.362 - s)


def air_to_vacuum(air_nm: ArrayLike) -> Floats:
    nm = np.asarray(air_nm, dtype=np.float64)
    return nm * _air_index(nm)


def vacuum_to_air(vacuum_nm: ArrayLike) -> Floats:
    nm = np.asarray(vacuum_nm, dtype=np.float64)
    return nm / _air_index(nm / _air_index(nm))


def shift_from_wavelength(air_nm: ArrayLike, laser_air_nm: float) -> Floats:
    return 1e7 / air_to_vacuum(laser_air_nm) - 1e7 / air_to_vacuum(air_nm)


def wavelength_from_shift(shift_cm1: ArrayLike, laser_air_nm: float) -> Floats:
    return vacuum_to_air(1e7 / (1e7 / air_to_vacuum(laser_air_nm) - np.asarray(shift_cm1)))
