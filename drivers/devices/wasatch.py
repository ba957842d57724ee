"""Wasatch WP-785X and XS: a laser and a spectrometer on one USB cable.

Every setting is read back. A failed transfer never keeps a later "off" from being sent.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...protocol import RamanExposure, Reason
from ..background import Halt
from ..clock import Clock
from ..links.usb import UsbSettings, close_usb, milliseconds, open_usb, read_bulk, usb_trouble
from ..roles.detectors import Array, DetectorLimits, DetectorTiming, FrameDetector, Illumination
from ..roles.device import Identity
from ..roles.light import Laser
from .wasatch_eeprom import PAGE_BYTES, PAGES, Eeprom


class _Register(NamedTuple):
    label: str
    setter: int
    getter: int
    size: int


_ENABLE = _Register("laser", 0xBE, 0xE2, 1)
_INTEGRATION_MS = _Register("integration time", 0xB2, 0xBF, 3)
_MODULATED = _Register("modulation", 0xBD, 0xE3, 1)
_PERIOD_US = _Register("modulation period", 0xC7, 0xCB, 5)
_WIDTH_US = _Register("modulation width", 0xDB, 0xDC, 5)
_COOLER = _Register("cooler", 0xD6, 0xDA, 1)
_FIRMWARE, _ACQUIRE, _INTERLOCK_CLOSED, _WARNING_DELAY = 0xC0, 0xAD, 0xEF, 0x8B
_SET_GAIN, _SET_OFFSET, _SET_TRIGGER, _SET_COOLER_DAC, _TEMPERATURE = 0xB7, 0xB6, 0xD2, 0xD8, 0xD7
_SECOND_TIER, _EEPROM_PAGE, _EMITTING, _WATCHDOG, _SET_WATCHDOG = 0xFF, 0x01, 0x0D, 0x17, 0x18

_XS = 0x4000
_PULSE_PERIOD_US = 1000
_LONGEST_FRAME_S = 10.0
"""A frame cannot be aborted, so the one after a stop may have to wait this long."""
_BACKSTOP_S = 30.0
"""The watchdog of an XS whose light is ended by other means."""
_WAKE_S, _USUAL_WARNING_S = 2.0, 3
_SETTLE_S, _DIE_AWAY_S, _READOUT_S = 0.5, 0.2, 0.03
"""Assumed."""


class WasatchSettings(UsbSettings):
    USB_IDS = ((0x24AA, 0x1000), (0x24AA, _XS))
    type: str = "wasatch"
    settle_s: float | None = Field(default=None, gt=0, le=60)
    """From switching on to steady light. Left out, it is the stored warm-up, or at least 0.5 s."""
    cooler_c: float | None = None
    """Left out, it is the temperature that the factory stored."""
    cooler_tolerance_c: float = Field(default=2, gt=0)
    """Frames are accepted this near to `cooler_c`."""
    watchdog: Literal["unproven", "plain", "swapped"] = "unproven"
    """The byte order in which an XS's watchdog has been seen to end the light on time."""


class Wasatch(Laser[WasatchSettings], FrameDetector[WasatchSettings]):
    Settings = WasatchSettings
    name = "spectrometer"
    set_s, stop_s, prepare_s, readout_s = 0.04, 0.03, 0.02, _READOUT_S
    _eeprom: Eeprom

    def __init__(self, settings: WasatchSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._usb: Any = None
        self._is_set_up = self._is_xs = self._has_feedback = False
        self._width_us, self._backstop_s = 0, _BACKSTOP_S
        self._frame_due_s = -math.inf
        """When a frame that was asked for and not read will have come."""

    def connect(self) -> Identity:
        self.close()
        self._usb = open_usb(self.name, self.settings)
        self._is_xs, self._has_feedback = self._usb.idProduct == _XS, False
        self.switch_off()
        firmware = tuple(reversed(self._get(_FIRMWARE, 4)))
        pages = [self._get(_SECOND_TIER, PAGE_BYTES, _EEPROM_PAGE, at) for at in range(PAGES)]
        warning_s = _USUAL_WARNING_S * self._is_xs
        if self._is_xs and firmware >= (1, 0, 27, 1) and firmware != (11, 3, 0, 37):
            warning_s = self._get(_WARNING_DELAY, 1)[0]
        try:
            self.adopt_factory_data(Eeprom(pages), firmware, warning_s, is_xs=self._is_xs)
        except ValueError as error:
            what = f"has a memory that {error}. Ask Wasatch to restore it"
            raise self.error(Reason.DEVICE_FAULT, what) from error
        self.switch_off()  # now that it is known whether emission can be read back
        self._set_up_detector()
        self._is_set_up = True
        eeprom, version = self._eeprom, ".".join(map(str, firmware))
        described = f"Wasatch {eeprom.model} {eeprom.serial_number}, firmware {version}"
        return Identity(eeprom.serial_number, described, bool(self.settings.emulator))

    def adopt_factory_data(
        self, eeprom: Eeprom, firmware: tuple[int, ...], warning_s: float, *, is_xs: bool
    ) -> None:
        self._is_xs = is_xs
        self._eeprom, self.factory_nm = eeprom, eeprom.factory_nm
        self._has_feedback = self._is_xs or (eeprom.has_feedback and firmware >= (10, 0, 0, 11))
        self.stale_frames = int(self._is_xs)
        shortest_s = min(max(eeprom.shortest_ms / 1000, 0.01), 1)  # ten pulses at least
        self.limits = DetectorLimits(65535, shortest_s, _LONGEST_FRAME_S)
        powers_mw = np.linspace(max(eeprom.min_mw, 1), eeprom.max_mw, 1000)
        self.min_power_mw = float(next((mw for mw in powers_mw if eeprom.duty(mw) > 0.01), 1))
        self.start_s = warning_s + (self.settings.settle_s or max(eeprom.warm_up_s, _SETTLE_S))
        self.runs_while_armed = not self._is_xs

    @property
    def is_open(self) -> bool:
        """Switching off is tried for as long as there is a link, even if connecting failed."""
        return self._is_set_up

    def close(self) -> None:
        device, self._usb, self._is_set_up = self._usb, None, False
        if device is not None:
            close_usb(device)

    def check(self) -> None:
        if self._cooler_c is not None:
            raw = int.from_bytes(self._get(_TEMPERATURE, 2), "big")
            found_c = float(polyval(raw, self._eeprom.adc_to_c))
            if not abs(found_c) < 100:
                what = f"sent an unreadable reply ({raw}) for its temperature. Restart it"
                raise self.error(Reason.DEVICE_GARBLED, what)
            self.require_cooled(found_c, self._cooler_c, self.settings.cooler_tolerance_c)
        else:
            self._flag(_ENABLE)

    def interlock_open(self) -> bool | None:
        if not self._has_feedback or self._eeprom.lacks_interlock:
            return None
        return not self._get(_INTERLOCK_CLOSED, 1)[0]

    def timer_s(self, lit_s: float) -> float | None:
        is_proven = self._is_xs and self.settings.watchdog != "unproven"
        return math.ceil(lit_s) if is_proven else None

    def set_power(self, power_mw: float) -> None:
        self._width_us = 0
        if not self.min_power_mw * (1 - 1e-9) <= power_mw <= self._eeprom.max_mw:
            raise self.error(
                Reason.SOURCE_POWER,
                f"cannot give {power_mw:g} mW, only {self.min_power_mw:g} to "
                f"{self._eeprom.max_mw:g} mW. Lower `max_power_mw` in the settings file",
            )
        width_us = math.floor(round(min(self._eeprom.duty(power_mw), 1) * _PULSE_PERIOD_US, 3))
        for register, value in self._modulation(width_us):
            self._set(register, value)
        self._width_us = width_us

    def switch_on(self, timer_s: float | None) -> None:
        self._require_power_as_set()  # with no modulation it would give all that it has
        if self._is_xs:
            self._set_watchdog(math.ceil(timer_s or self._backstop_s))
        self._send(_ENABLE.setter, 1)

    def verified_power_mw(self) -> None:
        """It has no meter, so this only proves that it is lit and that its duty is unchanged."""
        self._require_power_as_set()
        if not (self._flag(_ENABLE) and self._is_emitting() is not False):
            self.require_interlock()
            raise self.error(
                Reason.SOURCE_POWER,
                "gives no light. Check its key and interlock, or raise `settle_s` if it is slow",
            )

    def switch_off(self) -> None:
        def goes_dark() -> bool:
            self._send(_ENABLE.setter, 0)
            return not (self._flag(_ENABLE) or self._is_emitting())

        if not self.clock.wait_for(goes_dark, _DIE_AWAY_S):
            what = 'ignored "off" and is still lit. Turn it off at its key'
            raise self.error(Reason.LIGHT_NOT_OFF, what)

    def timing(self, exposure: RamanExposure) -> DetectorTiming:
        timing, left_s = super().timing(exposure), self._frame_due_s - self.clock.now_s()
        return timing._replace(before_s=timing.before_s + max(left_s, 0))

    def record(self, exposure: RamanExposure, light: Illumination, halt: Halt) -> ArrayLike:
        self.clock.wait(self._frame_due_s - self.clock.now_s(), halt)
        halt.raise_if_set()
        self._backstop_s = max(self.start_s + self.timing(exposure).lit_s + 2, _BACKSTOP_S)
        return super().record(exposure, light, halt)

    def prepare(self, integration_s: float) -> None:
        self.check()
        with self._transfer() as device:
            for endpoint in self._endpoints:
                for _ in range(8):
                    if not read_bulk(device, endpoint, 8192, 0.001):
                        break
        self._set(_INTEGRATION_MS, round(integration_s * 1000))

    def read_frame(self, integration_s: float, halt: Halt) -> ArrayLike:
        asked_s, allowed_s = self.clock.now_s(), self._longest_frame_s(integration_s)
        self._frame_due_s = asked_s + allowed_s
        self._send(_ACQUIRE)
        give_up = time.monotonic() + allowed_s / self.clock.speed + self.settings.timeout_s
        size = 2 * self._eeprom.pixels // len(self._endpoints)
        frame = b"".join(self._read(each, size, give_up, halt) for each in self._endpoints)
        if not self._is_xs and self.clock.now_s() < asked_s + 0.9 * integration_s:
            what = "sent a stale or repeated frame, sooner than it could expose one. Restart it"
            raise self.error(Reason.REPEATED_FRAME, what)
        self._frame_due_s = -math.inf
        return np.frombuffer(frame, "<u2")

    def linearise(self, raw: Array) -> tuple[Array, NDArray[np.bool_]]:
        eeprom = self._eeprom
        counts = raw[:, ::-1] if eeprom.is_reversed else raw
        every = np.arange(eeprom.pixels)
        sound = np.setdiff1d(every, eeprom.bad_pixels)
        counts = np.array([np.interp(every, sound, row[sound]) for row in counts])
        counts, clipped = super().linearise(counts)
        if eeprom.bins_pairs:  # neighbouring pixels of a colour sensor differ in response
            following = np.minimum(every + 1, every[-1])
            return (counts + counts[:, following]) / 2, clipped | clipped[:, following]
        return counts, clipped

    @property
    def _endpoints(self) -> tuple[int, ...]:
        return (0x82, 0x86) if self._eeprom.pixels == 2048 and not self._is_xs else (0x82,)

    @property
    def _cooler_c(self) -> float | None:
        if self._is_xs or not self._eeprom.is_cooled:
            return None
        return self._eeprom.usual_c if self.settings.cooler_c is None else self.settings.cooler_c

    def _longest_frame_s(self, integration_s: float) -> float:
        return 2 * integration_s + _WAKE_S if self._is_xs else integration_s + 2 * _READOUT_S

    def _set_up_detector(self) -> None:
        eeprom = self._eeprom
        self._send(_SET_GAIN, int(eeprom.gain * 256))
        self._send(_SET_OFFSET, eeprom.offset % 2**16)
        if not self._is_xs:
            self._send(_SET_TRIGGER, 0)
            # A program that has died may have asked for a frame.
            left_s = min(self._value(_INTEGRATION_MS) / 1000, _LONGEST_FRAME_S)
            self._frame_due_s = self.clock.now_s() + self._longest_frame_s(left_s)
        if (wanted_c := self._cooler_c) is None:
            return
        if not eeprom.coldest_c <= wanted_c <= eeprom.warmest_c:
            raise self.error(
                Reason.DEVICE_FAULT,
                f"cannot be cooled to {wanted_c:g} C. Set `cooler_c` from {eeprom.coldest_c} to "
                f"{eeprom.warmest_c} in the settings file",
            )
        dac = np.nan_to_num(polyval(wanted_c, eeprom.c_to_dac))
        self._send(_SET_COOLER_DAC, round(float(np.clip(dac, 0, 4095))))
        self._set(_COOLER, 1)

    def _set_watchdog(self, seconds: int) -> None:
        """Sources differ on its byte order, so reading it back cannot prove that it is right."""
        plain = seconds.to_bytes(2, "little")
        sent = plain[::-1] if self.settings.watchdog == "swapped" else plain
        self._send(_SECOND_TIER, _SET_WATCHDOG, int.from_bytes(sent, "little"))
        if self._get(_SECOND_TIER, 2, _WATCHDOG) not in (plain, plain[::-1]):
            raise self.error(Reason.DEVICE_FAULT, "did not set its watchdog. Restart it")

    @staticmethod
    def _modulation(width_us: int) -> list[tuple[_Register, int]]:
        return [(_PERIOD_US, _PULSE_PERIOD_US), (_WIDTH_US, width_us), (_MODULATED, 1)]

    def _require_power_as_set(self) -> None:
        wanted = self._modulation(self._width_us)
        if not self._width_us or any(self._value(each) != value for each, value in wanted):
            what = "has not kept the power that was set: its modulation has drifted. Restart it"
            raise self.error(Reason.SOURCE_POWER, what)

    def _is_emitting(self) -> bool | None:
        return bool(self._get(_SECOND_TIER, 1, _EMITTING)[0]) if self._has_feedback else None

    def _read(self, endpoint: int, size: int, give_up: float, halt: Halt) -> bytes:
        received = b""
        while len(received) < size:
            halt.raise_if_set()
            overdue = time.monotonic() > give_up
            with self._transfer() as device:
                received += (part := read_bulk(device, endpoint, size - len(received), 0.05))
            if overdue and not part:
                if received:
                    what = f"sent a short frame: {len(received)} of {size} bytes. Check its cable"
                    raise self.error(Reason.SHORT_FRAME, what)
                raise self.error(Reason.DEVICE_TIMEOUT, "did not send a frame in time. Restart it")
        return received

    def _set(self, register: _Register, value: int) -> None:
        self._send(register.setter, value % 2**16, value >> 16, padded=register.size == 5)
        if (found := self._value(register)) != value:
            what = f"kept its {register.label} at {found} when set to {value}. Restart it"
            raise self.error(Reason.DEVICE_FAULT, what)

    def _flag(self, register: _Register) -> bool:
        if (value := self._value(register)) > 1:
            what = f"sent an unreadable reply ({value}) for its {register.label}. Restart it"
            raise self.error(Reason.DEVICE_GARBLED, what)
        return value == 1

    def _value(self, register: _Register) -> int:
        return int.from_bytes(self._get(register.getter, register.size), "little")

    def _send(self, request: int, value: int = 0, index: int = 0, *, padded: bool = False) -> None:
        data = bytes(8 * (padded or self._is_xs or request == _SET_TRIGGER))
        self._control(0x40, request, value, index, data)

    def _get(self, request: int, size: int, value: int = 0, index: int = 0) -> bytes:
        asked = size if request == _TEMPERATURE else 64  # as the vendor's own code asks
        if len(reply := self._control(0xC0, request, value, index, asked).tobytes()) < size:
            what = f"sent a short frame: {len(reply)} of {size} bytes. Check its cable"
            raise self.error(Reason.SHORT_FRAME, what)
        return reply[:size]

    def _control(self, *request: Any) -> Any:
        with self._transfer() as device:
            return device.ctrl_transfer(*request, milliseconds(self.settings.timeout_s))

    @contextmanager
    def _transfer(self) -> Iterator[Any]:
        """Takes no lock, so that "off" never waits behind the reading of a frame."""
        if (device := self._usb) is None:
            what = "is unplugged or not connected. Check its cable and power"
            raise self.error(Reason.DEVICE_UNREACHABLE, what)
        try:
            yield device
        except OSError as error:
            raise self.error(*usb_trouble(error, self.settings.timeout_s)) from error
