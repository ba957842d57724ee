"""What a detector reads in the dark, and how noisy its readings are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...protocol import Frames, RamanExposure
from ..gates import Array, robust_sigma

_LAG = 3  # far enough apart that charge shared between neighbouring pixels does not hide noise


def exposure_of(frames: Frames) -> RamanExposure:
    if not isinstance(frames.exposure, RamanExposure):
        raise TypeError(f"Frames of a {frames.exposure.kind} exposure are not Raman frames.")
    return frames.exposure


def scatter(rows: Array) -> Array:
    """(frames - 1, pixels): values with one frame's noise and almost none of its signal."""
    steps = np.diff(rows, axis=0)
    return (steps - np.roll(steps, _LAG, axis=1)) / 2


@dataclass(frozen=True, eq=False)
class Detector:
    """All of it is measured, so no gain or offset is assumed."""

    offset: Array
    dark_per_s: Array
    read_noise: float
    gain: float
    """The variance that each count of light adds."""

    @classmethod
    def from_darks(cls, short: Frames, long: Frames) -> Self:
        """The gain stays 0 until `with_gain` has seen light."""
        short_s, long_s = exposure_of(short).integration_s, exposure_of(long).integration_s
        low, high = np.median(short.signal, axis=0), np.median(long.signal, axis=0)
        dark_per_s = (high - low) / (long_s - short_s)
        # Counts are whole numbers, so no reading is quieter than their rounding.
        read_noise = max(robust_sigma(scatter(short.signal)), 12**-0.5)
        return cls(low - dark_per_s * short_s, dark_per_s, read_noise, 0.0)

    def with_gain(self, rows: Array) -> Self:
        """`rows` are frames of a bright, smooth source."""
        level = np.median(rows, axis=0) - self.offset
        bright = level > max(float(np.median(level)), self.read_noise)
        if not bright.any():
            return self
        total = robust_sigma(scatter(rows)[:, bright] / np.sqrt(level[bright])) ** 2
        gain = max(total - self.read_noise**2 / float(np.median(level[bright])), 0)
        return type(self)(self.offset, self.dark_per_s, self.read_noise, gain)

    def dark(self, integration_s: float) -> Array:
        return self.offset + self.dark_per_s * integration_s

    def noise(self, counts: Array) -> Array:
        """The standard deviation of a reading of `counts`."""
        return np.sqrt(self.read_noise**2 + self.gain * np.maximum(counts - self.offset, 0))
