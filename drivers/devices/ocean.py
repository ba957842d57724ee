"""Ocean spectrometers other than the QE Pro, through the `seabreeze` package.

Its own search resets every Ocean unit attached and sends a multicast, so it is handed one device.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...protocol import RamanExposure, Reason
from ..background import Halt
from ..clock import Clock
from ..links.blocking import BlockingCalls
from ..links.usb import UsbSettings, close_usb, milliseconds, open_usb, read_bulk, usb_trouble
from ..roles.detectors import Array, DetectorLimits, DetectorTiming, FrameDetector, Illumination
from ..roles.device import Identity

_REAL_PIXELS = {"QE65000": 1044, "MAYA2000PRO": 2068}
"""These send padding after their pixels."""
_LONGEST_FRAME_S = 10.0
"""A frame cannot be aborted, so the one after a stop may have to wait this long."""


class OceanSettings(UsbSettings):
    USB_IDS = (
        *((0x2457, product) for product in (0x1018, 0x102A, 0x2003, 0x5000)),
        *((0x0999, product) for product in range(0x1001, 0x1007)),
    )
    type: str = "ocean"
    stale_frames: int = Field(default=2, ge=1, le=10)
    """How many frames are thrown away after each change of the light or of the exposure."""


class Ocean(FrameDetector[OceanSettings]):
    Settings = OceanSettings
    prepare_s = 0.01
    readout_s = 0.02

    def __init__(self, settings: OceanSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.stale_frames = settings.stale_frames
        self._usb: Any = None
        self._unit: Any = None
        self._calls = BlockingCalls()
        self._dark: list[int] = []
        self._active = np.arange(0)
        self._unfinished_s = 0.0
        """The integration time of the frame that it may be exposing unasked."""

    def connect(self) -> Identity:
        try:
            from seabreeze.pyseabreeze.devices import SeaBreezeDevice
            from seabreeze.pyseabreeze.transport import USBTransportHandle
        except ImportError as error:
            what = 'needs the seabreeze package. Install margent with `pip install ".[ocean]"`'
            raise self.error(Reason.DEVICE_UNREACHABLE, what) from error
        self.close()
        self._usb = device = open_usb(self.name, self.settings)
        with self._talking():
            self._drain()
            self._unit = unit = SeaBreezeDevice(USBTransportHandle(device))
            unit.open()
            spectrometer = unit.f.spectrometer
            spectrometer.set_trigger_mode(0)
            self.adopt_factory_data(
                spectrometer.get_maximum_intensity(),
                spectrometer.get_integration_time_micros_limits(),
                spectrometer.get_wavelengths()[: _REAL_PIXELS.get(unit.model)],
                spectrometer.get_electric_dark_pixel_indices(),
            )
        described = f"Ocean {unit.model} {unit.serial_number}"
        return Identity(unit.serial_number, described, bool(self.settings.emulator))

    def adopt_factory_data(
        self, full_counts: float, range_us: tuple[float, float], axis_nm: Array, dark: list[int]
    ) -> None:
        shortest_s = max(math.ceil(range_us[0] / 1000) / 1000, 0.01)
        longest_s = min(range_us[1] / 1e6 - 0.001, _LONGEST_FRAME_S)  # its own limit is refused
        self.limits = DetectorLimits(full_counts, shortest_s, longest_s)
        self._dark, self._active = dark, np.setdiff1d(np.arange(axis_nm.size), dark)
        self.factory_nm = axis_nm[self._active] if (np.diff(axis_nm) > 0).all() else None

    @property
    def is_open(self) -> bool:
        return self._usb is not None

    def close(self) -> None:
        with suppress(TimeoutError):
            self._calls.finish()
        device, unit, self._usb, self._unit = self._usb, self._unit, None, None
        if unit is not None:
            unit.close()
        if device is not None:
            close_usb(device)

    def check(self) -> None:
        if not self._calls.is_busy:
            with self._talking():
                self._unit.get_serial_number()

    def timing(self, exposure: RamanExposure) -> DetectorTiming:
        timing = super().timing(exposure)
        unfinished_s = self._unfinished_s * (1 + self._calls.is_busy)
        return timing._replace(before_s=timing.before_s + unfinished_s)

    def record(self, exposure: RamanExposure, light: Illumination, halt: Halt) -> ArrayLike:
        with self._talking():
            self._calls.finish(halt)
        rows = super().record(exposure, light, halt)
        self._unfinished_s = exposure.integration_s
        return rows

    def prepare(self, integration_s: float) -> None:
        self.check()
        self._unfinished_s = max(self._unfinished_s, integration_s)
        with self._talking():
            self._unit.f.spectrometer.set_integration_time_micros(round(integration_s * 1e6))

    def read_frame(self, integration_s: float, halt: Halt) -> ArrayLike:
        with self._talking():
            allowed_s = integration_s + 2 * self._timeout_s + 1  # seabreeze gives up first
            return self._calls.run(self._unit.f.spectrometer.get_intensities, allowed_s, halt)

    def linearise(self, raw: Array) -> tuple[Array, NDArray[np.bool_]]:
        counts, clipped = super().linearise(raw[:, self._active])
        offset = raw[:, self._dark].mean(axis=1, keepdims=True) if self._dark else 0
        return counts - offset, clipped

    @property
    def _timeout_s(self) -> float:
        """seabreeze adds the present integration time, but an earlier one may still be running."""
        return self._unfinished_s / self.clock.speed + self.settings.timeout_s

    def _drain(self) -> None:
        """A reply that came too late would answer the next question."""
        for endpoint in self._usb.get_active_configuration()[(0, 0)]:
            for _ in range(64 if endpoint.bEndpointAddress & 0x80 else 0):
                if not read_bulk(self._usb, endpoint.bEndpointAddress, 512, 0.005):
                    break

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """After a failure replies may be out of step, so it is closed, and then opened anew."""
        from seabreeze.pyseabreeze.exceptions import SeaBreezeError
        from seabreeze.pyseabreeze.transport import USBTransportDeviceInUse, USBTransportError

        if not self.is_open:
            what = "is unplugged or not connected. Check its cable and power"
            raise self.error(Reason.DEVICE_UNREACHABLE, what)
        self._usb.default_timeout = milliseconds(self._timeout_s)
        try:
            yield
        except (USBTransportDeviceInUse, USBTransportError) as error:
            self.close()
            what = f"cannot be opened ({error}). Close any other program that uses it"
            raise self.error(Reason.DEVICE_UNREACHABLE, what) from error
        except OSError as error:
            self.close()
            raise self.error(*usb_trouble(error, self.settings.timeout_s)) from error
        except (SeaBreezeError, ValueError, IndexError, AssertionError, struct.error) as error:
            self.close()
            what = f"sent an unreadable or short frame ({error}). Check its cable"
            raise self.error(Reason.DEVICE_GARBLED, what) from error
