"""The air, fibre, sources and detector of the infrared rigs. Every size here is assumed."""

import math
from bisect import bisect_left
from functools import cache, lru_cache

import numpy as np

from .bands import generator, profile
from .infrared_samples import X_CM1, Array

# Strong lines of water vapour, with heights relative to the strongest of the bending band.
# fmt: off
_VAPOUR_LINES = {
    1340.0: 0.15, 1362.6: 0.2, 1374.0: 0.25, 1387.5: 0.25, 1395.0: 0.35, 1419.3: 0.45,
    1436.8: 0.4, 1457.0: 0.7, 1473.0: 0.45, 1489.8: 0.45, 1496.5: 0.45, 1507.0: 0.95,
    1521.3: 0.7, 1533.5: 0.45, 1540.0: 0.9, 1558.7: 1.0, 1569.8: 0.35, 1576.2: 0.4,
    1616.7: 0.5, 1623.6: 0.35, 1635.7: 0.55, 1646.5: 0.6, 1653.0: 1.0, 1662.8: 0.4,
    1669.5: 0.5, 1675.2: 0.35, 1684.5: 0.8, 1696.0: 0.65, 1700.2: 0.85, 1717.4: 0.6,
    1734.0: 0.7, 1739.8: 0.35, 1751.4: 0.35, 1761.8: 0.25, 1772.2: 0.5, 1792.6: 0.4,
    1799.6: 0.2, 1810.6: 0.15, 1830.1: 0.25, 1844.2: 0.45, 1869.0: 0.3, 1889.6: 0.15,
    1918.0: 0.2, 1923.2: 0.15, 1942.6: 0.12, 3566.8: 0.5, 3587.5: 0.4, 3609.0: 0.4,
    3619.4: 0.5, 3628.8: 0.7, 3649.0: 0.85, 3670.0: 0.6, 3675.8: 0.9, 3689.5: 0.7,
    3711.5: 0.65, 3735.0: 0.85, 3744.5: 1.1, 3750.8: 1.0, 3801.5: 0.65, 3807.0: 0.55,
    3816.1: 0.65, 3821.0: 0.7, 3838.0: 0.85, 3853.8: 1.2, 3870.5: 0.6, 3885.8: 0.45,
    3902.0: 0.6,
}
# fmt: on
_CO2_BANDS = [(2361, 20, 0.3), (2338, 26, 0.22), (3715, 30, 0.004), (3612, 30, 0.003)]
_VAPOUR_AU = 0.12

TUNERS_CM1 = ((780.0, 1021.0), (1021.0, 1291.0), (1291.0, 1561.0), (1561.0, 1880.0))
_HANDOVERS_CM1 = [high for _, high in TUNERS_CM1[:-1]]
_MODE_SPACING_CM1 = 0.43


@cache
def vapour_au() -> Array:
    """In ordinary room air, with lines as wide as a pulsed QCL sees them."""
    lines = [(centre, 2.0, height * _VAPOUR_AU) for centre, height in _VAPOUR_LINES.items()]
    return profile(X_CM1, lines, lorentzian=0.3)


@cache
def co2_au() -> Array:
    return profile(X_CM1, _CO2_BANDS, lorentzian=0.1)


def fibre_transmission(seed: int) -> Array:
    """Falls away at both ends, with a slow ripple that differs from probe to probe."""
    phase, period_cm1 = generator("infrared fibre", seed).uniform((0, 500), (6.3, 800))
    edges = 1 / (1 + np.exp((800 - X_CM1) / 45)) / (1 + np.exp((X_CM1 - 4200) / 450))
    return edges * (0.95 + 0.05 * np.sin(2 * np.pi * X_CM1 / period_cm1 + phase))


def glowbar() -> Array:
    """A black body at 1400 K as a photon detector sees it, peaking at 1."""
    photons = X_CM1**2 / np.expm1(1.4388 * X_CM1 / 1400)
    return photons / photons.max()


@lru_cache(maxsize=2048)
def qcl_output(wavenumber_cm1: float) -> tuple[float, float]:
    """The true wavenumber and the share of full power, when asked for `wavenumber_cm1`.

    Each tuner is strongest in the middle of its range. Within it the light hops from one cavity
    mode to the next, which makes a small sawtooth in both.
    """
    tuner = bisect_left(_HANDOVERS_CM1, wavenumber_cm1)
    low, high = TUNERS_CM1[tuner]
    across = (2 * wavenumber_cm1 - low - high) / (high - low)
    tooth = wavenumber_cm1 / _MODE_SPACING_CM1 % 1 - 0.5
    power = (0.8, 0.95, 0.9, 0.85)[tuner] * (1 - 0.45 * across**2) * (1 + 0.02 * tooth)
    return wavenumber_cm1 - 0.5 * _MODE_SPACING_CM1 * tooth, power


def detector_gain(warmth: float) -> float:
    """A cooled detector's response, from 0 (cold) to 1 (out of liquid nitrogen)."""
    return math.exp(-2.5 * warmth)


def detector_noise(warmth: float, ambient_light: float) -> float:
    """Relative to a cold, shielded detector. A lamp is not modulated, so it adds only noise."""
    return math.hypot(1 + 4 * warmth, 25 * ambient_light)
