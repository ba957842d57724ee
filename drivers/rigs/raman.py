"""The Raman rig: a laser, an array detector and, if there is one, a shutter."""

from collections.abc import Callable
from threading import Event
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from ...protocol import (
    Estimate,
    Frames,
    Instrument,
    Limits,
    Modality,
    RamanExposure,
    Reason,
    Source,
)
from ...spectra import InputError
from ..background import Halt, together
from ..clock import Clock
from ..roles.detectors import ArrayDetector
from ..roles.device import device_type, table_for
from ..roles.light import Laser, Shutter
from .device_rig import DeviceRig, DeviceRigSettings, Table
from .light import Light, LightPlan

_MAX_FRAMES = 1000
_PROMPT_S = 0.06


class RamanRigSettings(DeviceRigSettings):
    type: Literal["raman"] = "raman"  # pyright: ignore[reportIncompatibleVariableOverride]
    laser: Annotated[Table | None, table_for(Laser)] = None
    """Left out where the detector has a laser of its own."""
    shutter: Annotated[Table | None, table_for(Shutter)] = None
    detector: Annotated[Table, table_for(ArrayDetector)]
    wavelength_nm: float = Field(default=785, gt=0)
    """Nominal; calibration finds the true line."""
    spot_diameter_mm: float = Field(gt=0)
    """Of the beam on the tissue. The dose limits rest on it."""
    tip_transmission: float = Field(gt=0, le=1)
    """Power at the probe's tip over power at the laser, as measured with a power meter."""
    max_power_mw: float = Field(gt=0, le=500)
    """The highest power at the tip. Nothing may ask for more."""
    shutter_margin_s: float = Field(default=0.1, gt=0, le=1)
    """The light may last this much longer than the frames, which start a little after it."""

    @model_validator(mode="after")
    def _has_one_laser(self) -> Self:
        built_in = issubclass(device_type(self.detector.type), Laser)
        if self.laser is None and not built_in:
            raise ValueError("this detector has no laser of its own; add a [rig.laser] table")
        if self.laser is not None and built_in:
            raise ValueError("this detector has a laser of its own; remove the [rig.laser] table")
        return self


class _Unlit:
    """The `Illumination` of a lamp or of the dark."""

    def begin(self) -> None: ...

    def end_after(self, seconds: float) -> None: ...


class RamanRig(DeviceRig[RamanRigSettings, RamanExposure]):
    Settings = RamanRigSettings
    _light: Light[Laser[Any]]  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, settings: RamanRigSettings, clock: Clock | None = None) -> None:
        super().__init__(settings, clock)
        laser = settings.laser and self._add(settings.laser)
        shutter = settings.shutter and self._add(settings.shutter)
        self._detector: ArrayDetector[Any] = self._add(settings.detector)
        self._light = Light(laser or self._detector, shutter)  # pyright: ignore

    def estimate(self, exposure: RamanExposure) -> Estimate:
        self._require_possible(exposure)
        exposure, then_dark = self._in_order(exposure)
        timing, light_s = self._detector.timing(exposure), 0.0
        needed_s = timing.before_s + timing.after_s + self._light.source.stop_s
        if exposure.power_mw:
            plan = self._plan(exposure)
            light_s, ready_s = plan.light_s, max(timing.before_s, plan.before_s)
            lit_s = plan.begin_s + timing.lit_s
            if self._light.shutter:
                lit_s = lit_s if self._detector.reads_quickly else light_s
            else:
                ready_s = timing.before_s + plan.before_s
            needed_s = ready_s + max(plan.begin_s + timing.after_s, lit_s + plan.after_s)
        if then_dark:
            timing = self._detector.timing(then_dark)
            ready_s = self._light.shutter.prepare_s if self._light.shutter else 0
            needed_s += max(timing.before_s + timing.after_s, ready_s)
        # The allowance is for this computer's own delays.
        duration_s = needed_s * 1.02 + 0.02
        return Estimate(duration_s=duration_s, light_s=light_s, power_mw=exposure.power_mw)

    def stand_by(self, exposure: RamanExposure, is_armed: Callable[[], bool]) -> None:
        timer_s = self.estimate(exposure).light_s
        if not self._exposure_waits:
            self._light.stand_by(self._head_mw(exposure), timer_s, is_armed, self._begin(Event()))

    def acquire(self, exposure: RamanExposure, stop: Event) -> Frames:
        timer_s = self.estimate(exposure).light_s
        halt = self._begin(stop)
        if exposure.power_mw == 0:
            return self.to_frames(exposure, self._record_unlit(exposure, halt), 0.0)
        first, then_dark = self._in_order(exposure)
        with self._light.laser_exposure(self._head_mw(exposure), timer_s, halt) as lit:
            raw = self._detector.record(first, lit, halt)
        if then_dark:
            with self._light.dark_on_failure(halt):
                dark, _ = together(
                    lambda: self._detector.record(then_dark, _Unlit(), halt),
                    lambda: self._light.get_ready_again(timer_s),
                )
                halt.raise_if_set()
            raw = np.vstack([dark, raw])
        tip_mw = lit.power_mw and lit.power_mw * self.settings.tip_transmission
        return self.to_frames(exposure, raw, tip_mw)

    def to_frames(self, exposure: RamanExposure, raw: ArrayLike, power_mw: float | None) -> Frames:
        """`raw` has the dark frames first."""
        detector, darks = self._detector, exposure.dark_frames
        counts, saturated = detector.linearise(np.asarray(raw, dtype=float))
        if counts.ndim != 2 or len(counts) != darks + exposure.frames:
            raise detector.error(
                Reason.SHORT_FRAME,
                f"gave counts of shape {counts.shape} for {darks + exposure.frames} frames. Its "
                "driver must return one row for each",
            )
        return Frames(
            exposure=exposure,
            x=np.arange(counts.shape[1], dtype=float),
            signal=counts[darks:],
            dark=counts[:darks],
            saturated=saturated[darks:],
            factory_nm=detector.factory_nm,
            power_mw=power_mw,
            detector_c=detector.temperature_c,
        )

    def _in_order(self, exposure: RamanExposure) -> tuple[RamanExposure, RamanExposure | None]:
        """Where only they would keep the light from starting at once, the dark frames come last.

        A probe that moves before the light starts has measured other tissue, and no gate can tell.
        """
        if not (exposure.power_mw and exposure.dark_frames and self._light.shutter):
            return exposure, None
        lit = exposure.model_copy(update={"dark_frames": 0})
        if not self._detector.reads_quickly or self._detector.timing(lit).before_s > _PROMPT_S:
            return exposure, None
        return lit, lit.model_copy(update={"power_mw": 0.0, "frames": exposure.dark_frames})

    def _record_unlit(self, exposure: RamanExposure, halt: Halt) -> ArrayLike:
        with self._light.dark_on_failure(halt):
            self._light.rest()
            raw = self._detector.record(exposure, _Unlit(), halt)
            halt.raise_if_set()
        return raw

    def _plan(self, exposure: RamanExposure) -> LightPlan:
        lit_s = self._detector.timing(exposure).lit_s
        return self._light.plan(lit_s, self.settings.shutter_margin_s)

    def _head_mw(self, exposure: RamanExposure) -> float:
        return exposure.power_mw / self.settings.tip_transmission

    def _require_possible(self, exposure: RamanExposure) -> None:
        if not isinstance(exposure, RamanExposure):
            raise InputError("A Raman rig takes only Raman exposures.")
        _, shortest_s, longest_s = self._detector.limits
        if not shortest_s <= exposure.integration_s <= longest_s:
            raise InputError(
                f"The detector cannot integrate for {exposure.integration_s:g} s. Use "
                f"{shortest_s:g} to {longest_s:g} s."
            )
        if exposure.frames + exposure.dark_frames > _MAX_FRAMES:
            raise InputError(f"One exposure holds at most {_MAX_FRAMES} frames. Take fewer.")
        lowest_mw, highest_mw = self._min_power_mw, self.settings.max_power_mw
        if exposure.power_mw and not lowest_mw <= exposure.power_mw <= highest_mw:
            raise InputError(
                f"This rig cannot give {exposure.power_mw:g} mW. Use {lowest_mw:g} to "
                f"{highest_mw:g} mW, or 0 for no laser."
            )

    @property
    def _min_power_mw(self) -> float:
        return self._light.source.min_power_mw * self.settings.tip_transmission

    def _describe(self) -> Instrument:
        settings = self.settings
        self._detector.require("limits")
        if self._light.source.starts_by_itself and not self._light.shutter:
            raise self._light.source.error(
                Reason.DEVICE_FAULT,
                "lights by itself to warm up, so it needs a shutter. Fit one, and add a "
                "[rig.shutter] table to the settings file",
            )
        return self._instrument_of(
            Modality.RAMAN,
            *dict.fromkeys((self._detector, self._light.source)),
            prefix="raman-",
            source=Source(
                wavelength_nm=settings.wavelength_nm,
                max_power_mw=settings.max_power_mw,
                spot_diameter_mm=settings.spot_diameter_mm,
                device_timed=self._light.is_device_timed,
            ),
            limits=Limits(
                **self._detector.limits._asdict(),
                min_power_mw=self._min_power_mw,
                reads_quickly=self._detector.reads_quickly,
            ),
        )
