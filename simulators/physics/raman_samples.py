"""The light that lamps, standards and tissue send into a Raman probe.

Spectra are photons per cm-1, scaled so that one gives one count in a pixel at 1000 cm-1. These
tables are kept apart from the calibration's, so that one typo cannot pass on both sides.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..samples import Tissue
from .bands import band_shapes, profile, variation

Array = NDArray[np.float64]

# fmt: off
LAMP_LINES = {  # nm in air, and NIST's relative strength
    "neon": (
        (794.3181, 7900), (808.2458, 5700), (811.8550, 3800), (813.6406, 17000), (826.6077, 7200),
        (830.0325, 29000), (836.5746, 4600), (837.7607, 76000), (841.8427, 26000),
        (846.3357, 3700), (849.5359, 69000), (859.1258, 41000), (863.4647, 35000),
        (865.4383, 64000), (867.9494, 13000), (868.1922, 15000), (877.1658, 10000),
        (878.0622, 57000), (878.3754, 43000), (885.3867, 27000), (886.5756, 15000),
        (891.9501, 6400), (914.8672, 12000), (920.1759, 8900), (922.0060, 6000), (930.0853, 7700),
        (932.6507, 6900), (942.5380, 4800), (945.9211, 2800), (948.6683, 5000),
    ),
    "argon": (
        (794.8176, 20000), (800.6157, 20000), (801.4786, 25000), (810.3693, 20000),
        (811.5311, 35000), (826.4522, 10000), (840.8210, 15000), (842.4648, 20000),
        (852.1442, 15000), (866.7944, 4500), (912.2967, 35000), (922.4499, 15000),
        (935.4220, 1600),
    ),
}

# ASTM E1840 positions, with a few bands that it leaves out. Widths and most heights are assumed.
_SHIFT_STANDARDS = {  # name: (strongest band per mJ, bands)
    "polystyrene": (25_000, (
        (620.9, 6, .16), (795.8, 16, .07), (1001.4, 4, 1), (1031.8, 7, .22), (1155.3, 10, .08),
        (1182, 12, .05), (1200, 12, .06), (1450.5, 16, .05), (1583.1, 8, .08), (1602.3, 8, .22),
    )),
    "acetaminophen": (45_000, (
        (329.2, 8, .25), (390.9, 8, .45), (465.1, 7, .18), (504.0, 7, .2), (651.6, 6, .5),
        (710.8, 7, .2), (797.2, 6, .65), (834.5, 8, .25), (857.9, 7, 1), (968.7, 7, .15),
        (1105.5, 8, .08), (1168.5, 7, .6), (1236.8, 8, .7), (1256, 8, .12), (1278.5, 8, .3),
        (1323.9, 9, .95), (1371.5, 9, .3), (1515.1, 9, .1), (1561.6, 9, .45), (1609.5, 9, .7),
        (1618.5, 8, .6), (1648.4, 9, .7),
    )),
    "cyclohexane": (30_000, (
        (384.1, 7, .03), (426.3, 8, .04), (801.3, 4, 1), (1028.3, 11, .25), (1157.6, 6, .07),
        (1266.4, 11, .2), (1444.4, 11, .22),
    )),
    "naphthalene": (50_000, (
        (513.8, 5, .35), (763.8, 5, .6), (1021.6, 5, .3), (1147.2, 6, .08), (1382.2, 5, 1),
        (1464.5, 5, .25), (1576.6, 5, .18),
    )),
    "silicon": (12_000, ((302, 25, .03), (520.7, 4, 1), (960, 50, .04))),
}

# The last column is tumour over normal, from Table 1 of Teh 2008 (doi:10.1117/1.2939406).
_TISSUE = np.array([  # cm-1, width, height, ratio
    (540, 30, .12, 1), (622, 12, .08, 1), (645, 12, .09, 1), (720, 16, .14, 1), (758, 14, .2, 1),
    (828, 16, .2, 1), (853, 18, .4, 1), (875, 20, .5, 9 / 11), (937, 26, .45, 1),
    (1004, 8, .85, 10 / 11), (1032, 14, .25, 1), (1065, 20, .25, 1), (1100, 34, .5, 8 / 11),
    (1127, 16, .22, 1), (1157, 14, .12, 1), (1175, 14, .1, 1), (1208, 14, .15, 1),
    (1240, 28, .25, 1), (1265, 30, .3, 5 / 3), (1302, 26, .45, 1), (1335, 30, .5, 1),
    (1400, 30, .12, 1), (1450, 34, 1, 13 / 11), (1552, 20, .12, 1), (1585, 16, .08, 1),
    (1612, 20, .16, 1), (1655, 38, .8, 8 / 7), (1745, 22, .25, 4 / 5),
])
_BLOOD = (
    (677, 14, .3), (754, 12, .9), (1003, 9, .5), (1127, 16, .45), (1224, 24, .9), (1340, 26, .45),
    (1375, 20, .45), (1450, 28, .5), (1548, 18, .8), (1565, 18, .9), (1620, 22, 1),
)
_CARBON = ((1335, 190, 1), (1592, 95, .95))
_SILICA = ((430, 170, 1), (490, 25, .4), (605, 30, .2), (805, 60, .25), (1060, 70, .1))
_SRM_2241 = (9.71937e-02, 2.28325e-04, -5.86762e-08, 2.16023e-10, -9.77171e-14, 1.15596e-17)
# fmt: on

STANDARDS = ("dark", "air", *LAMP_LINES, *_SHIFT_STANDARDS, "srm2241", "halogen")

# Levels are those of raw pork muscle frames from a 785 nm probe (ORPL, mr-sheg/orpl).
_CH2_BAND_PER_MJ = 80
_FLUORESCENCE_PER_MJ = 980


class SampleLight(NamedTuple):
    steady_per_s: Array | float = 0.0
    """What arrives with or without the laser."""
    lasting_per_mj: Array | float = 0.0
    bleaching_per_mj: Array | float = 0.0
    """The part of the fluorescence that fades with the dose."""


def unbleached(dose_mj: float) -> float:
    return float(np.exp(-dose_mj / 450))


def halogen_power_per_nm(wavelength_nm: Array) -> Array:
    """A 3000 K filament, relative to 850 nm."""
    kelvin_nm = 1.438777e7 / 3000
    return (
        (850 / wavelength_nm) ** 5 * np.expm1(kelvin_nm / 850) / np.expm1(kelvin_nm / wavelength_nm)
    )


def standard_light(name: str, shift_cm1: Array, wavelength_nm: Array) -> SampleLight:
    """Any standard but a line lamp, whose look depends on the spectrograph alone."""
    fibre, _ = _fixed_shapes(shift_cm1.astype(np.float64).tobytes())
    if name == "halogen":
        return SampleLight(400_000 * _halogen_photons(wavelength_nm), fibre)
    if name == "srm2241":
        return SampleLight(
            0.0, fibre + 14_000 * np.polynomial.polynomial.polyval(shift_cm1, _SRM_2241)
        )
    if name in _SHIFT_STANDARDS:
        level, bands = _SHIFT_STANDARDS[name]
        glow = 0.01 * np.exp(-shift_cm1 / 1200)
        return SampleLight(0.0, fibre + level * (profile(shift_cm1, bands, 0.7) + glow))
    return SampleLight(0.0, fibre)


def tissue_light(tissue: Tissue, shift_cm1: Array, wavelength_nm: Array) -> SampleLight:
    fibre, bands = _fixed_shapes(shift_cm1.astype(np.float64).tobytes())
    _, _, heights, ratios = _TISSUE.T
    heights = heights * (1 + tissue.tumour_fraction * (ratios - 1))
    heights *= variation(tissue, "raman bands", len(heights), patient_sd=0.1, site_sd=0.06)
    (coupling,) = variation(tissue, "raman coupling", 1, patient_sd=0.08, site_sd=0.1)
    (glow,) = variation(tissue, "fluorescence", 1, patient_sd=0.2, site_sd=0.12)
    peak, reach = variation(tissue, "fluorescence shape", 2, patient_sd=0.06, site_sd=0.03)

    raman = _CH2_BAND_PER_MJ * (heights @ bands)
    fluorescence = _FLUORESCENCE_PER_MJ * glow * _hump(shift_cm1, 450 * peak, 2500 * reach)
    # A film of blood or char hides the tissue below it, and shows its own spectrum instead.
    through_blood, through_char = np.exp(-4 * tissue.blood), np.exp(-5 * tissue.char)
    covers = 0.0
    if tissue.blood or tissue.char or tissue.dye:
        blood = 130 * profile(shift_cm1, _BLOOD) + 1200 * _hump(shift_cm1, 300, 2800)
        char = 900 * profile(shift_cm1, _CARBON) + 5000 * _hump(shift_cm1, 1300, 3000)
        dye = 120_000 * tissue.dye * _hump(wavelength_nm, 822, 55)  # indocyanine green
        covers = (1 - through_blood) * blood + through_blood * (1 - through_char) * char + dye
    contact = coupling * (1 - tissue.air_gap) ** 2
    seen = contact * through_blood * through_char
    return SampleLight(
        tissue.ambient_light and tissue.ambient_light * _theatre_light(wavelength_nm),
        fibre + seen * (raman + 0.55 * fluorescence) + contact * covers,
        seen * 0.45 * fluorescence,
    )


@lru_cache(maxsize=4)
def _fixed_shapes(axis: bytes) -> tuple[Array, Array]:
    """The fibre's own light and each band of tissue, which are the same at every site."""
    shift_cm1 = np.frombuffer(axis)
    return 6 * profile(shift_cm1, _SILICA), band_shapes(shift_cm1, _TISSUE[:, 0], _TISSUE[:, 1])


def _theatre_light(wavelength_nm: Array) -> Array:
    tracker = 0.5 * _hump(wavelength_nm, 850, 30)  # a navigation camera's infrared diodes
    return 250_000 * (_halogen_photons(wavelength_nm) + tracker)


def _halogen_photons(wavelength_nm: Array) -> Array:
    # One factor for the photon's energy, and two for the width of 1 cm-1 in nm.
    return halogen_power_per_nm(wavelength_nm) * (wavelength_nm / 850) ** 3


def _hump(x: Array, centre: float, width: float) -> Array:
    return profile(x, [(centre, width, 1)], lorentzian=0)
