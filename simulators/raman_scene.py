"""The light path that joins the Raman bench's emulators to its physics."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..drivers import Clock
from .emulators.sc10 import Sc10Emulator
from .physics.raman_optics import Ccd, RamanOptics, SixteenBitCcd
from .samples import Sample
from .timeline import Timeline

TIP_TRANSMISSION = 0.5


class RamanScene:
    """A frame holds what the laser, the shutter and the sample did while it was exposed."""

    def __init__(
        self,
        seed: int,
        clock: Clock,
        laser_mw: Timeline[float],
        shutter: Sc10Emulator | None,
        pixels: int | None = None,
    ) -> None:
        """With `pixels` the detector is a plain one of 16 bits, and otherwise a QE Pro."""
        self.optics = RamanOptics(seed)
        self.ccd = SixteenBitCcd(seed, pixels) if pixels else Ccd(seed)
        self.sample: Timeline[Sample] = Timeline("air")
        self.wavelength_coefficients: Sequence[float] = self.optics.factory_coefficients
        if isinstance(self.ccd, SixteenBitCcd):
            self.wavelength_coefficients = self.ccd.factory_coefficients(self.optics)
        self.nonlinearity_coefficients = self.ccd.nonlinearity
        self._clock, self._laser_mw, self._shutter = clock, laser_mw, shutter
        self._is_open = shutter.is_open if shutter else Timeline(True)

    def reseed_noise(self, *numbers: int) -> None:
        self.ccd.reseed_noise(*numbers)

    def run_start_s(self, asked_s: float, set_up_s: float) -> float:
        """When a detector told to start at `asked_s` does so; in real time, just then.

        At speed 200, one millisecond between opening the shutter and starting the detector would
        count as 0.2 s. So on a fast clock that gap lasts as long as it really did.
        """
        if self._shutter is None or (fired_s := self._shutter.fired_s) < set_up_s:
            return asked_s
        gap_s = max((asked_s - fired_s) / self._clock.speed, self._shutter.travel_s)
        return min(asked_s, math.nextafter(fired_s + gap_s, math.inf))

    def take_frame(self, seconds: float) -> NDArray[np.uint32]:
        """For the emulator of a detector that exposes on request: its 1024 pixels, once done."""
        start_s = self._clock.now_s()
        self._clock.wait(seconds)
        return self.expose(start_s, seconds, -10)[10:1034]

    def expose(self, start_s: float, seconds: float, temperature_c: float) -> NDArray[np.uint32]:
        light = sum(
            self.light(from_s, to_s, head_mw * is_open * TIP_TRANSMISSION)
            for *opening, is_open in self._is_open.spans(start_s, start_s + seconds)
            for from_s, to_s, head_mw in self._laser_mw.spans(*opening)
        )
        return self.ccd.read(np.asarray(light), seconds, temperature_c)

    def light(self, start_s: float, end_s: float, power_mw: float) -> NDArray[np.float64]:
        parts = [
            self.optics.collect(sample, to_s - from_s, power_mw)
            for from_s, to_s, sample in self.sample.spans(start_s, end_s)
        ]
        return sum(parts[1:], parts[0])
