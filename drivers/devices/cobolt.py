"""Cobolt 08-NLD laser. "OK" is never taken for light or for darkness: both are read back."""

import math
import re
from collections.abc import Callable

from pydantic import Field

from ...protocol import Reason
from ..background import Halt
from ..clock import Clock
from ..links.serial import PortSettings, SerialLink
from ..roles.device import Identity
from ..roles.light import Laser

_STEP_MW = 0.1
"""The resolution of the set-point and of the power reading."""
_FAULTS = {1: "a temperature fault", 4: "a constant-power fault"}
_INTERLOCK_FAULT = 3
_WARMING_UP, _NOT_RUNNING = "3", ("0", "1", "5", "6")
"""Answers to `gom?`. The second are off, waiting for the key, fault and aborted on every model."""
_ZERO_CURRENT = ("slc 0", "ci")
_REFUSAL = r"Syntax error.*"
_FLAG, _INTEGER, _DECIMAL, _TEXT = r"[01]", r"\d+", r"-?\d+\.\d+", r"[ -~]+"


class CoboltSettings(PortSettings):
    type: str = "cobolt"
    baud: int = Field(default=115200, gt=0)
    settle_s: float = Field(default=0.1, gt=0)
    """The longest that the power may take to reach its set-point, or to die away."""
    power_tolerance: float = Field(default=0.05, gt=0, le=0.2)
    """The share by which the measured power may differ from the set-point."""


class Cobolt(Laser[CoboltSettings]):
    """A unit as shipped, with autostart on, keeps running and is darkened by zero current.

    `l0` would end its start-up, which only its key or its power supply can begin again. So that
    is the last resort, except on an OEM unit whose autostart is off.
    """

    Settings = CoboltSettings
    min_power_mw = 5 * _STEP_MW  # below this its own reading could not tell light from darkness

    def __init__(self, settings: CoboltSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.link = SerialLink(self.name, settings, self._resync)
        self.set_s = settings.wire_s(100, 7) + settings.settle_s
        self.start_s = settings.wire_s(10)
        self.stop_s = settings.wire_s(70, 5)
        self.starts_by_itself = self.runs_while_armed = True
        self._refuses_current = self._current_is_zero = False
        self._set_point_mw = 0.0

    def connect(self) -> Identity:
        """Also clears a past fault."""
        self.link.open()
        self._current_is_zero = False
        has_autostart = self._ask("@cobas?", _FLAG, urgent=True) == "1"
        self.starts_by_itself = self.runs_while_armed = has_autostart
        self.rest()
        if self._fault() and not self.interlock_open():
            self._ask("cf")
            self.rest()
        serial_number = self._ask("sn?", _INTEGER)
        firmware = self._ask("gfv?", _TEXT)
        return Identity(serial_number, f"Cobolt {serial_number}, firmware {firmware}")

    @property
    def is_open(self) -> bool:
        return self.link.is_open

    def close(self) -> None:
        self.link.close()

    def interlock_open(self) -> bool:
        return self._ask("ilk?", _FLAG) == "1"

    def check(self) -> None:
        if (fault := self._fault()) == _INTERLOCK_FAULT:
            raise self.error(
                Reason.INTERLOCK_OPEN, "had its interlock open. Acknowledge the fault to reconnect"
            )
        if fault:
            name = _FAULTS.get(fault, f"fault {fault}")
            raise self.error(Reason.DEVICE_FAULT, f"reports {name}. Let it cool, and restart it")
        if not self.starts_by_itself:
            return
        if (state := self._ask("gom?", _INTEGER)) in _NOT_RUNNING:
            raise self.error(
                Reason.SOURCE_POWER,
                "is not running. Turn its key off and on, or its power if it has no key, and let "
                "it warm up",
            )
        if state == _WARMING_UP or self._refuses_current:
            raise self.error(
                Reason.WARMING_UP, "is warming up behind its shutter. Wait up to 5 minutes"
            )

    def set_power(self, power_mw: float) -> None:
        self._set_point_mw = math.floor(round(power_mw / _STEP_MW, 6)) * _STEP_MW
        self._ask(f"p {self._set_point_mw / 1000:.4f}")
        if abs((found_mw := self._milliwatts("p?")) - self._set_point_mw) > _STEP_MW / 2:
            raise self.error(
                Reason.SOURCE_POWER,
                f"kept {found_mw:g} mW when set to {self._set_point_mw:g} mW. Restart it",
            )

    def switch_on(self, timer_s: float | None) -> None:
        self._ask("cp", f"OK|{_REFUSAL}")  # the power that is read back decides
        if not self.starts_by_itself:
            self._ask("l1")

    def await_power(self, halt: Halt, *, from_dark: bool) -> None:
        if not self._settles(lambda: halt.is_set() or self._on_target(self._milliwatts("pa?"))):
            self.verified_power_mw()

    def verified_power_mw(self) -> float:
        if self._on_target(measured_mw := self._milliwatts("pa?")):
            return measured_mw
        self.require_interlock()
        self.check()
        raise self.error(
            Reason.SOURCE_POWER,
            f"gives {measured_mw:g} mW when set to {self._set_point_mw:g} mW: its power has "
            "drifted or not settled. Check its key, or raise `settle_s` if it is slow",
        )

    def rest(self) -> None:
        self._go_off(spare_warm_up=True)

    def switch_off(self) -> None:
        self._go_off(spare_warm_up=False)

    def _go_off(self, *, spare_warm_up: bool) -> None:
        def is_dark() -> bool:
            return self._milliwatts("pa?") < self.min_power_mw

        with self.link.lock:
            if self.starts_by_itself:
                # Once the current is set to zero, the change of mode alone darkens it, and sooner.
                requests = _ZERO_CURRENT[::-1] if self._current_is_zero else _ZERO_CURRENT
                replies = [self._ask(each, f"OK|{_REFUSAL}", urgent=True) for each in requests]
                self._current_is_zero = set(replies) == {"OK"}
                self._refuses_current = any("Completed" in reply for reply in replies)
                warming = self._refuses_current or self._ask("gom?", _INTEGER) == _WARMING_UP
                # One that is warming up may be dark now and light by itself later.
                self.is_warming_up |= warming
                if spare_warm_up if warming else self._settles(is_dark):
                    self.is_warming_up = warming
                    return
            self._ask("l0", urgent=True)
            if not self._settles(lambda: self._ask("l?", _FLAG) == "0" and is_dark()):
                raise self.error(
                    Reason.LIGHT_NOT_OFF, 'ignored "off" and is still lit. Turn it off at its key'
                )
            self.is_warming_up = False

    def _on_target(self, measured_mw: float) -> bool:
        allowed_mw = max(self.settings.power_tolerance * self._set_point_mw, 1.5 * _STEP_MW)
        return abs(measured_mw - self._set_point_mw) <= allowed_mw

    def _settles(self, settled: Callable[[], bool]) -> bool:
        return self.clock.wait_for(settled, self.settings.settle_s)

    def _fault(self) -> int:
        return int(self._ask("f?", _INTEGER))

    def _milliwatts(self, query: str) -> float:
        return round(float(self._ask(query, _DECIMAL)) * 1000, 4)

    def _ask(self, request: str, expected: str = "OK", *, urgent: bool = False) -> str:
        line, reply = f"{request}\r".encode(), ""
        off = "\r".join([*(_ZERO_CURRENT if self.starts_by_itself else ["l0"]), ""]).encode()
        with self.link.exchange(off if urgent else b""):
            for _ in range(3):  # real ones sometimes answer a query with nothing, or `pa?` with 1
                self.link.write(line, reply_bytes=80)
                if (reply := self.link.read_line()) == request:  # some echo the request first
                    reply = self.link.read_line()
                if re.fullmatch(expected, reply) or reply not in ("", "1") or "?" not in request:
                    break
            refused = re.fullmatch(_REFUSAL, reply)
            if not refused and not re.fullmatch(expected, reply):
                raise self.link.garbled(reply)
        if refused and not re.fullmatch(expected, reply):
            raise self.error(
                Reason.DEVICE_FAULT,
                f"refused {request!r} ({reply}). Check its key, and that it is rated for "
                "`max_power_mw` / `tip_transmission`",
            )
        return reply

    def _resync(self) -> None:
        # Replies do not name their request, so ask for two that nothing else gives in this order.
        for request, expected in ((b"?\r", "OK"), (b"hrs?\r", _DECIMAL)):
            self.link.write(request, reply_bytes=80)
            while not re.fullmatch(expected, self.link.read_line()):
                pass
