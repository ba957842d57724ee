"""An ATR probe in a room: what is on its tip, the air in its beam, and its detector's state."""

import math
from collections import deque
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..drivers import Clock
from ..spectra import InputError
from .physics import infrared_optics as optics
from .physics.bands import generator
from .physics.infrared_samples import (
    FIRST_CM1,
    STANDARDS,
    STEP_CM1,
    X_CM1,
    Array,
    Tip,
    transmittance,
)
from .samples import Sample, Tissue
from .timeline import Timeline

# The grid of a real OPUS file at 4 cm-1 with twofold zero filling.
_FTIR_STEP_CM1 = 1.928
_FTIR_RANGE_CM1 = (880.0, 4020.0)
_FTIR_NOISE = 4e-4
_BLOCK = 32  # divides the size of X_CM1
_QCL_FULL_V = 0.08
_QCL_REFERENCE_V = 6.0
_QCL_NOISE_V = 6e-6
_UNBALANCED_AIR = 0.02


class InfraredScene:
    """A test may set the four plain attributes to any size of trouble."""

    def __init__(self, seed: int, clock: Clock) -> None:
        self.clock = clock
        self.tip = Timeline(Tip("air"))
        self.drift_cm1 = 0.0
        """How much too high the instrument reports every wavenumber."""
        self.warmth = 0.0
        """From 0, cold, to 1."""
        self.humidity = 1.0
        """Relative to the usual room air; 0 is a purged beam."""
        self.gain = 1.0
        """Of the whole optical path."""
        self.reseed_noise(seed)
        self._fibre = optics.fibre_transmission(seed)
        self._weather = [0.0, 0.0, 0.0]

    def reseed_noise(self, *numbers: int) -> None:
        self._random = generator("infrared noise", *numbers)

    def place(self, sample: Sample, after_s: float = 0) -> None:
        """Any standard but "unwiped" is met with a clean tip."""
        if isinstance(sample, str) and sample not in STANDARDS:
            raise InputError(f"There is no standard {sample!r}. Use: {', '.join(STANDARDS)}.")
        when_s = self.clock.now_s() + after_s
        last, residue = self.tip.at(when_s)
        if isinstance(last, Tissue) and last.air_gap < 1 and last != sample:
            residue = last
        self.tip.set(when_s, Tip(sample, None if sample in ("air", "polystyrene") else residue))

    def _normal(self) -> float:
        return self._random.standard_normal()

    def _wander(self, share: float) -> tuple[float, float, float]:
        """Vapour, CO2 and source level. They move on with each use, so that a seed repeats."""
        size, kept, draw = math.sqrt(share * (2 - share)), 1 - share, self._normal
        vapour, co2, source = self._weather = [kept * old + size * draw() for old in self._weather]
        return self.humidity * (1 + 0.04 * vapour), 1 + 0.1 * co2, 1 + 0.002 * source


class FtirScene(InfraredScene):
    def __init__(self, seed: int, clock: Clock) -> None:
        super().__init__(seed, clock)
        self._empty = (optics.glowbar() * self._fibre).astype(np.float32)

    def single_channel(
        self, start_s: float, end_s: float, scans: int, resolution_cm1: float
    ) -> tuple[Array, Array]:
        """The descending axis and the energy, averaged over whatever touched the tip meanwhile."""
        spans = [
            ((until_s - from_s) / (end_s - start_s), tip)
            for from_s, until_s, tip in self.tip.spans(start_s, end_s)
        ]
        through = sum(share * transmittance(tip) for share, tip in spans)
        vapour, co2, source = self._wander(0.02)
        air = np.exp(np.array([vapour, co2], np.float32) @ _log_of_air())
        level = source * self.gain * optics.detector_gain(self.warmth)
        blurred = _blurred(self._empty * air * through, resolution_cm1)
        x, below, part, kernel = _sampling(resolution_cm1, self.drift_cm1)
        energy = level * ((1 - part) * blurred[below] + part * blurred[below + 1])
        # Zero filling interpolates, so neighbouring points share their noise.
        white = self._random.standard_normal(x.size + kernel.size - 1)
        noise = np.convolve(white, kernel, "valid")
        ambient = sum(share * tip.ambient_light for share, tip in spans)
        size = _FTIR_NOISE * optics.detector_noise(self.warmth, ambient)
        size *= np.sqrt(4 / resolution_cm1 / scans)
        return x, energy + size * noise


class TunedLight(NamedTuple):
    """What the laser gives at one step."""

    true_cm1: float
    power: float
    """A share of full power, after the air that both detectors look through."""


class QclScene(InfraredScene):
    def __init__(self, seed: int, clock: Clock) -> None:
        super().__init__(seed, clock)
        self._fibre_at = lru_cache(maxsize=2048)(lambda cm1: _at(cm1, self._fibre))
        self.hopping = False
        """Whether every seventh step lands on a distant cavity mode."""
        self._steps = 0

    def reseed_noise(self, *numbers: int) -> None:
        super().reseed_noise(*numbers)
        self._drawn: deque[float] = deque()

    def _normal(self) -> float:
        """A step takes seven, and one call to NumPy costs as much as fifty from a list."""
        if len(self._drawn) < 64:  # never so few that another thread could take the last
            self._drawn.extend(self._random.standard_normal(1024).tolist())
        return self._drawn.popleft()

    def tune(self, wavenumber_cm1: float) -> TunedLight:
        true_cm1, power = optics.qcl_output(wavenumber_cm1)
        true_cm1 -= self.drift_cm1
        self._steps += 1
        if self.hopping and self._steps % 7 == 0:
            true_cm1, power = true_cm1 + 1.5, 0.6 * power
        vapour, _, source = self._wander(0.001)
        air = 10 ** -(vapour * _vapour_au(true_cm1))
        return TunedLight(true_cm1, power * source * air * (1 + 0.004 * self._normal()))

    def signal_v(self, light: TunedLight, time_s: float) -> float:
        """At the detector behind the probe, with the shutter open."""
        true_cm1 = light.true_cm1
        through = self._fibre_at(true_cm1) * _at(true_cm1, transmittance(self.tip.at(time_s)))
        air = 10 ** -(_UNBALANCED_AIR * self.humidity * _vapour_au(true_cm1))
        gain = self.gain * optics.detector_gain(self.warmth)
        return _QCL_FULL_V * light.power * through * air * gain

    def reference_v(self, light: TunedLight | None) -> float:
        """At the detector that samples the beam before the shutter."""
        return _QCL_REFERENCE_V * (light.power if light else 0) + 4e-4 * self._normal()

    def noise_v(self, time_s: float, time_constant_s: float) -> complex:
        size = optics.detector_noise(self.warmth, self.tip.at(time_s).ambient_light)
        size *= _QCL_NOISE_V * (0.001 / time_constant_s) ** 0.5
        return complex(size * self._normal(), size * self._normal())

    def overloads_input(self, time_s: float) -> bool:
        """A lamp's flicker can fill the lock-in's input, though it never passes the filter."""
        return self.tip.at(time_s).ambient_light > 0.7


def _at(wavenumber_cm1: float, spectrum: NDArray) -> float:
    """`np.interp` for one point within `X_CM1`, at a tenth of its cost."""
    index, part = divmod((wavenumber_cm1 - FIRST_CM1) / STEP_CM1, 1)
    return (1 - part) * spectrum.item(int(index)) + part * spectrum.item(int(index) + 1)


@lru_cache(maxsize=2048)
def _vapour_au(wavenumber_cm1: float) -> float:
    return _at(wavenumber_cm1, optics.vapour_au())


@cache
def _log_of_air() -> NDArray[np.float32]:
    """The logarithm of what the usual vapour lets through, and then of what CO2 does."""
    return (-np.log(10) * np.array([optics.vapour_au(), optics.co2_au()])).astype(np.float32)


@lru_cache(maxsize=8)
def _sampling(resolution_cm1: float, drift_cm1: float) -> tuple[Array, NDArray, Array, Array]:
    """An FTIR's axis, where on `X_CM1` its points lie, and the shape that its noise has."""
    step_cm1 = _FTIR_STEP_CM1 * resolution_cm1 / 4
    low, high = (round(edge / step_cm1) for edge in _FTIR_RANGE_CM1)
    x = np.linspace(round(high * step_cm1, 4), round(low * step_cm1, 4), high - low + 1)
    x.flags.writeable = False
    place = np.interp(x - drift_cm1, X_CM1, np.arange(X_CM1.size))
    below = np.minimum(place.astype(np.intp), X_CM1.size - 2)
    kernel = _line_shape(resolution_cm1, step_cm1)
    return x, below, place - below, kernel / np.linalg.norm(kernel)


def _blurred(light: NDArray, resolution_cm1: float) -> NDArray[np.float32]:
    """A convolution, done in blocks as a matrix product, which is several times as quick."""
    matrix = _blurring(resolution_cm1)
    margin = np.zeros((len(matrix) - _BLOCK) // 2, np.float32)
    padded = np.concatenate([margin, light, margin], dtype=np.float32)
    blocks = as_strided(padded, (light.size // _BLOCK, len(matrix)), (4 * _BLOCK, 4))
    return (np.ascontiguousarray(blocks) @ matrix).ravel()


@cache
def _blurring(resolution_cm1: float) -> NDArray[np.float32]:
    shape = _line_shape(resolution_cm1, STEP_CM1).astype(np.float32)
    return np.column_stack([np.pad(shape, (at, _BLOCK - 1 - at)) for at in range(_BLOCK)])


@cache
def _line_shape(resolution_cm1: float, step_cm1: float) -> Array:
    half = round(1.5 * resolution_cm1 / step_cm1)
    shape = np.exp2(-((2 * np.arange(-half, half + 1) * step_cm1 / resolution_cm1) ** 2))
    return shape / shape.sum()
