"""One seeded Raman instrument: its true axis, laser line and response, and its detector's noise."""

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from numpy.typing import NDArray

from ..samples import Sample, Tissue
from .bands import generator
from .raman_samples import LAMP_LINES, Array, standard_light, tissue_light, unbleached

_ALL_PIXELS = 1044
_ACTIVE = slice(10, 1034)
_PIXEL = np.arange(_ALL_PIXELS, dtype=float)[_ACTIVE]
_SLIT_FWHM_PX = 3.8
_FULL_SCALE = 200_000
_ELECTRONS_PER_COUNT = 2.5
_READ_NOISE_COUNTS = 6.0
_DARK_COUNTS_PER_S = 40.0
"""At -10 C; it doubles every 6 C."""
_COSMIC_RAYS_PER_S = 0.04


@dataclass(frozen=True)
class RamanTruth:
    """What a calibration should find, by active pixel. For tests only."""

    wavelength_nm: Array
    laser_nm: float
    """Both in air."""
    shift_cm1: Array
    response: Array
    """Counts per pixel over photons per cm-1; about 1 at 1000 cm-1."""


def _vacuum_cm1(air_nm: Array | float) -> Array:
    s = (1000 / np.asarray(air_nm)) ** 2
    return 1e7 / (air_nm * (1 + 0.05792105 / (238.0185 - s) + 0.00167918 / (57.362 - s)))


def _slit(offset_px: Array) -> Array:
    return np.exp2(-((2 * offset_px / _SLIT_FWHM_PX) ** 2))


_SLIT = _slit(np.arange(-8.0, 9)) / _slit(np.arange(-8.0, 9)).sum()
_BLURRED = np.arange(-8, _PIXEL.size + 8)


class RamanOptics:
    """From the sample to the mean counts in each pixel."""

    def __init__(self, seed: int) -> None:
        draw = generator("raman optics", seed)
        self._seed = seed
        self._axis = np.array([799.0, 0.1505, -1.05e-5, -1.2e-9])
        self._axis += draw.uniform(-1, 1, 4) * (1, 1e-3, 5e-7, 2e-10)
        wrong_by = draw.choice([-1, 1]) * draw.uniform(0.25, 0.5), draw.uniform(-2e-4, 2e-4), 0, 0
        self.factory_coefficients = (self._axis + wrong_by).astype(np.float32).tolist()
        self._laser_nm = 785 + draw.choice([-1, 1]) * draw.uniform(0.1, 0.35)
        self._best_nm, self._fringe_phase = draw.uniform(842, 852), draw.uniform(0, 2 * np.pi)
        self._pixel_gain = draw.normal(1, 0.002, _PIXEL.size)
        self._site: tuple[int, int] | None = None
        self._dose_mj = 0.0
        self.drift()

    def drift(self, *, axis_px: float = 0.0, laser_nm: float = 0.0) -> None:
        """Move the spectrum across the detector, or the laser's line, from where they began."""
        wavelength_nm = np.asarray(polyval(_PIXEL + axis_px, self._axis), dtype=float)
        line_nm = float(self._laser_nm + laser_nm)
        shift_cm1 = _vacuum_cm1(line_nm) - _vacuum_cm1(wavelength_nm)
        edge_filter = 1 / (1 + np.exp((803 - wavelength_nm) / 0.8))
        efficiency = np.exp2(-(((wavelength_nm - self._best_nm) / 72) ** 2))
        etalon = 1 + 0.006 * np.sin(wavelength_nm * 2 * np.pi / 9 + self._fringe_phase)
        response = edge_filter * efficiency * etalon * np.gradient(shift_cm1)
        response *= self._pixel_gain / np.interp(1000, shift_cm1, response)
        self.truth = RamanTruth(wavelength_nm, line_nm, shift_cm1, response)
        self._counts = lru_cache(maxsize=8)(self._count_rates)

    def collect(self, sample: Sample, seconds: float, power_mw: float) -> Array:
        """Mean counts. Tissue bleaches for as long as the probe stays on one site."""
        site = (sample.patient, sample.site) if isinstance(sample, Tissue) else None
        if site != self._site:
            self._site, self._dose_mj = site, 0.0
        steady, lasting, bleaching = self._counts(sample)  # type: ignore[arg-type]
        energy_mj = power_mw * seconds
        left = unbleached(self._dose_mj + energy_mj / 2)
        self._dose_mj += energy_mj
        return steady * seconds + (lasting + left * bleaching) * energy_mj

    def _count_rates(self, sample: Sample) -> list[Array]:
        truth = self.truth
        if isinstance(sample, Tissue):
            light = tissue_light(sample, truth.shift_cm1, truth.wavelength_nm)
        else:
            light = standard_light(sample, truth.shift_cm1, truth.wavelength_nm)
        steady, *excited = (self._blur(part) for part in light)
        if isinstance(sample, str) and sample in LAMP_LINES:
            steady = self._lines(sample)
        return [part * truth.response for part in (steady, *excited)]

    @staticmethod
    def _blur(spectrum: Array | float) -> NDArray | float:
        if not isinstance(spectrum, np.ndarray):
            return spectrum
        return np.convolve(spectrum.take(_BLURRED, mode="clip"), _SLIT, mode="valid")

    def _lines(self, lamp: str) -> Array:
        line_nm, strength = np.array(LAMP_LINES[lamp]).T
        strength *= generator(lamp, self._seed).lognormal(0, 0.25, strength.size)  # lamps differ
        axis_nm = self.truth.wavelength_nm
        offset_px = (axis_nm[:, None] - line_nm) / np.gradient(axis_nm)[:, None]
        return _slit(offset_px) @ (1e6 * strength / strength.max())


class Ccd:
    """From mean counts to the raw numbers of all 1044 pixels of a QE Pro."""

    def __init__(self, seed: int, pixels: int = _PIXEL.size) -> None:
        self._noise = draw = generator("ccd", seed)
        self._lock = Lock()
        self._offset = draw.uniform(1400, 1600)
        self._dark_per_s = _DARK_COUNTS_PER_S * draw.lognormal(0, 0.15, pixels)
        self._dark_per_s[draw.choice(pixels, 4)] *= 12  # hot pixels
        sag = -draw.uniform(1, 2) * 1e-7, -draw.uniform(2, 5) * 1e-13
        self.nonlinearity = np.array([1, *sag], np.float32).tolist()
        self._read = np.linspace(0, _FULL_SCALE * 1.05, 512)
        self._linear = self._read / polyval(self._read, self.nonlinearity)

    def reseed_noise(self, *numbers: int) -> None:
        self._noise = generator("ccd noise", *numbers)

    def read(self, light: Array, seconds: float, temperature_c: float) -> NDArray[np.uint32]:
        with self._lock:
            counts, noise = self._collected(light, seconds, temperature_c), self._noise
            raw = noise.normal(self._offset + noise.normal(0, 2), _READ_NOISE_COUNTS, _ALL_PIXELS)
        raw[_ACTIVE] += np.interp(counts, self._linear, self._read)
        return np.rint(raw.clip(0, _FULL_SCALE)).astype(np.uint32)

    def _collected(self, light: Array, seconds: float, temperature_c: float) -> Array:
        mean = light + self._dark_per_s * seconds * 2 ** ((temperature_c + 10) / 6)
        electrons, noise = np.minimum(mean, 2 * _FULL_SCALE) * _ELECTRONS_PER_COUNT, self._noise
        counts = noise.poisson(electrons) / _ELECTRONS_PER_COUNT
        for _ in range(noise.poisson(_COSMIC_RAYS_PER_S * seconds)):
            at = noise.integers(counts.size - 2)
            spread = noise.uniform(0, 0.4), 1, noise.uniform(0, 0.4)
            counts[at : at + 3] += noise.lognormal(7.6, 0.7) * np.array(spread)
        return counts


class SixteenBitCcd(Ccd):
    """A linear detector with any number of pixels across the same spectrum.

    Assumed: it catches the same photons as the QE Pro, with the same read noise in electrons.
    """

    def __init__(self, seed: int, pixels: int) -> None:
        super().__init__(seed, pixels)
        self._at = np.linspace(_PIXEL[0], _PIXEL[-1], pixels)

    def factory_coefficients(self, optics: RamanOptics) -> list[float]:
        axis_nm = polyval(self._at, optics.factory_coefficients)
        return polyfit(np.arange(self._at.size), axis_nm, 3).tolist()

    def read(self, light: Array, seconds: float, temperature_c: float) -> NDArray[np.uint32]:
        spread = np.interp(self._at, _PIXEL, light) * (self._at[1] - self._at[0])
        with self._lock:
            counts = self._collected(spread, seconds, temperature_c)
            counts = self._noise.normal(counts + self._offset, _READ_NOISE_COUNTS)
        return np.rint(np.clip(counts * 2**16 / _FULL_SCALE, 0, 2**16 - 1)).astype(np.uint32)
