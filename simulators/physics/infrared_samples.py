"""What an ATR tip sees: water first, then the tissue's own bands, within a micrometre or two."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..samples import Sample, Tissue
from .bands import profile, variation

Array = NDArray[np.float64]

FIRST_CM1, STEP_CM1 = 720.0, 0.25
X_CM1 = np.arange(FIRST_CM1, 4080.0, STEP_CM1)
"""The true wavenumbers on which everything is computed, finer than any line."""

STANDARDS = ("air", "unwiped", "polystyrene")

# Zinc selenide (n = 2.4) at 45 degrees against tissue (n = 1.35).
_DEPTH_UM = 1e4 / X_CM1 / (2 * np.pi * np.sqrt(2.4**2 / 2 - 1.35**2))
_LOG_PER_AU = -np.log(10) * 1640 / X_CM1  # the depth grows with the wavelength
_WIDEST_GAP_UM = 0.5
_RESIDUE_SHARE = 0.03

# Centre and width in cm-1, and the absorbance that the depth at 1640 cm-1 would give. Positions
# are the usual assignments; heights are assumed.
# fmt: off
_BANDS = {
    "water": [
        (3390, 330, 0.82), (3240, 210, 0.38), (2125, 260, 0.025), (1638, 90, 0.21),
        (1300, 1100, 0.02), (650, 400, 0.2),
    ],
    "protein": [
        (3290, 150, 0.08), (2960, 30, 0.012), (2932, 35, 0.012), (2874, 25, 0.006),
        (1682, 25, 0.015), (1652, 42, 0.1), (1632, 28, 0.03), (1548, 45, 0.085),
        (1515, 14, 0.006), (1453, 28, 0.013), (1400, 36, 0.018), (1310, 40, 0.007),
        (1245, 50, 0.01), (1170, 20, 0.002),
    ],
    "lipid": [
        (3008, 16, 0.005), (2958, 20, 0.016), (2924, 26, 0.075), (2854, 17, 0.045),
        (1743, 22, 0.02), (1464, 22, 0.008), (1378, 14, 0.003), (1236, 30, 0.003),
        (1162, 45, 0.008), (1097, 28, 0.003),
    ],
    "nucleic acid": [
        (1715, 22, 0.003), (1240, 45, 0.011), (1121, 18, 0.003), (1083, 36, 0.014),
        (1053, 25, 0.004), (970, 16, 0.003),
    ],
    "glycogen": [(1152, 22, 0.005), (1081, 22, 0.005), (1045, 20, 0.003), (1025, 30, 0.009)],
    "collagen": [
        (1660, 40, 0.012), (1553, 40, 0.009), (1338, 14, 0.003), (1282, 16, 0.003),
        (1236, 26, 0.005), (1204, 14, 0.003), (1033, 24, 0.002),
    ],
    "haemoglobin": [
        (3295, 130, 0.13), (2960, 28, 0.03), (2872, 22, 0.012), (1654, 34, 0.19),
        (1544, 38, 0.14), (1452, 26, 0.02), (1392, 34, 0.026), (1302, 44, 0.017),
        (1170, 18, 0.005), (1106, 20, 0.007),
    ],
    "char": [(2600, 6000, 0.3), (1705, 70, 0.05), (1595, 90, 0.1), (1250, 260, 0.05)],
    # Marking ink's acrylic binder. Injected dyes are too dilute to show in the infrared.
    "ink": [
        (2955, 45, 0.13), (1730, 26, 0.27), (1450, 32, 0.06), (1385, 20, 0.03),
        (1240, 42, 0.09), (1160, 48, 0.15), (1065, 26, 0.03), (990, 22, 0.025),
    ],
    "polystyrene": [
        (3082.2, 11, 0.04), (3060.0, 12, 0.065), (3026.0, 12, 0.15), (3001.2, 10, 0.025),
        (2921, 34, 0.17), (2849.5, 18, 0.06), (1942.9, 20, 0.01), (1870, 22, 0.008),
        (1802, 22, 0.008), (1601.2, 8, 0.085), (1583.0, 7, 0.024), (1492.8, 8, 0.2),
        (1452, 11, 0.18), (1372, 22, 0.02), (1181, 11, 0.014), (1154.5, 8, 0.017),
        (1069.2, 14, 0.025), (1028.3, 9, 0.045), (906.6, 13, 0.025), (841.8, 14, 0.008),
        (754, 22, 0.12),
    ],
}
# fmt: on

# Non-tumour, tumour. Tumour has less lipid and glycogen, and more nucleic acid and collagen.
_AMOUNTS = {
    "water": (0.72, 0.77),
    "protein": (1.0, 1.08),
    "lipid": (1.0, 0.5),
    "nucleic acid": (0.75, 1.25),
    "glycogen": (1.0, 0.55),
    "collagen": (1.0, 1.15),
}
_VARIABILITY = np.array([0.2, 0.5, 1.3, 1.0, 1.3, 1.3])


class Tip(NamedTuple):
    sample: Sample
    residue: Tissue | None = None
    """The tissue that it last touched, unless it has been wiped since."""

    @property
    def ambient_light(self) -> float:
        return self.sample.ambient_light if isinstance(self.sample, Tissue) else 0.0


def _shapes(name: str) -> Array:
    """(bands, points)."""
    wings = 0.1 if name == "water" else 0.4
    return np.array([profile(X_CM1, [band], wings) for band in _BANDS[name]])


@cache
def _substance(name: str) -> Array:
    return _shapes(name).sum(axis=0)


@cache
def _tissue_shapes() -> NDArray[np.float32]:
    """Single precision halves what each site reads, and rounds far below any detector's noise."""
    shapes = np.vstack([_shapes(name) for name in _AMOUNTS])
    return np.where(shapes > 1e-20, shapes, 0).astype(np.float32)


def _tissue(tissue: Tissue) -> NDArray[np.floating]:
    shares = 1 - tissue.tumour_fraction, tissue.tumour_fraction
    factors = variation(tissue, "infrared", len(_AMOUNTS), patient_sd=0.11, site_sd=0.08)
    amounts = np.array(list(_AMOUNTS.values())) @ shares * factors**_VARIABILITY
    counts = [len(_BANDS[name]) for name in _AMOUNTS]
    # No two people's proteins or fats are quite alike, so each band also varies on its own.
    heights = variation(tissue, "infrared bands", sum(counts), patient_sd=0.04, site_sd=0.03)
    heights[: counts[0]] = 1  # water is water
    total = (heights * np.repeat(amounts, counts)).astype(np.float32) @ _tissue_shapes()
    for share, cover, beside, amount in (
        (tissue.char, "char", "protein", 0.3),
        (tissue.blood, "haemoglobin", "water", 0.78),
        (tissue.dye, "ink", "water", 0.3),
    ):
        if share:
            total = (1 - share) * total + share * (_substance(cover) + amount * _substance(beside))
    return total


def _contact(tissue: Tissue) -> Array:
    """The evanescent field dies across a gap, soonest at high wavenumbers."""
    pressure = variation(tissue, "infrared pressure", 1, patient_sd=0.0, site_sd=0.04)
    reach = np.exp(-2 * _WIDEST_GAP_UM * tissue.air_gap / _DEPTH_UM) if tissue.air_gap else 1
    return pressure * (1 - tissue.air_gap) * reach


@lru_cache(maxsize=16)
def transmittance(tip: Tip) -> NDArray[np.float32]:
    """On `X_CM1`."""
    sample, residue = tip
    if isinstance(sample, Tissue):
        absorbance = _tissue(sample) * _contact(sample)
    else:
        absorbance = _substance(sample) if sample == "polystyrene" else np.zeros_like(X_CM1)
    if residue is not None:
        absorbance = (1 - _RESIDUE_SHARE) * absorbance + _RESIDUE_SHARE * _tissue(residue)
    return np.exp(absorbance * _LOG_PER_AU, dtype=np.float32)
