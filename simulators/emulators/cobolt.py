"""A Cobolt 08-NLD laser's text commands."""

import math
from threading import RLock

from ...drivers import Clock
from ..bench import Fault
from ..timeline import Timeline
from .server import WIRE_FAULTS, Emulator

SETTLE_S = 0.05
"""Assumed: how long the power reading takes to reach the set-point."""
_RATED_MW = 500.0
_DRIFTED_SHARE = 0.7
_INTERLOCK_FAULT = 3


class CoboltEmulator(Emulator):
    """An open interlock cuts the light and leaves a fault that only `cf` clears."""

    FAULTS = (*WIRE_FAULTS, Fault.INTERLOCK_OPEN, Fault.OFF_IGNORED, Fault.DRIFT)

    def __init__(self, clock: Clock, serial_number: int = 18785) -> None:
        self.output_mw = Timeline(0.0)
        self.serial_number = serial_number
        self.autostart = False
        self.is_on = False
        self.set_point_mw = _RATED_MW  # the worst that a driver could inherit
        self._fault = 0
        self._changed_s = -math.inf
        self._lock = RLock()
        super().__init__(clock, baud=115200)

    def answer(self, request: bytes) -> bytes:
        with self._lock:
            reply = self._obey(request.decode("ascii", "replace").strip())
        return f"{reply}\r\n".encode()

    def faults_changed(self) -> None:
        with self._lock:
            if self.has(Fault.INTERLOCK_OPEN):
                self._fault = _INTERLOCK_FAULT
            self.switch(self.is_on)

    def switch(self, on: bool) -> None:
        """Light the laser or darken it, as its key would."""
        with self._lock:
            self.is_on = on and not self._fault
            share = _DRIFTED_SHARE if self.has(Fault.DRIFT) else 1
            now_s, output_mw = self.clock.now_s(), self.is_on * self.set_point_mw * share
            if output_mw != self.output_mw.at(now_s):
                self._changed_s = now_s
                self.output_mw.set(now_s, output_mw)

    def _obey(self, command: str) -> str | int:
        match command.split(" "):
            case [query] if query.endswith("?"):
                return self._readings().get(query, "Syntax error: illegal command")
            case ["l0" | "@cob0"]:
                self.switch(self.is_on and self.has(Fault.OFF_IGNORED))
            case ["l1"] if self.autostart:
                return "Syntax error: not allowed in autostart mode"
            case ["l1"]:
                self.switch(True)
            case ["@cob1"]:
                self.switch(self.autostart)
            case ["@cobas", "0" | "1" as enable]:
                self.autostart = enable == "1"
                self.switch(self.is_on and not self.autostart)
            case ["cf"]:
                self._fault = _INTERLOCK_FAULT if self.has(Fault.INTERLOCK_OPEN) else 0
            case ["p" | "@cobasp", watts] if watts.replace(".", "", 1).isdecimal():
                if float(watts) * 1000 > _RATED_MW:
                    return "Syntax error: Value is out of range."
                self.set_point_mw = float(watts) * 1000
                self.switch(self.is_on)
            case ["cp"] | ["@cobasdr", "0"]:
                pass
            case _:
                return "Syntax error: illegal command"
        return "OK"

    def _readings(self) -> dict[str, str | int]:
        now_s = self.clock.now_s()
        measured_mw = self.output_mw.at(now_s) * min((now_s - self._changed_s) / SETTLE_S, 1)
        return {
            "?": "OK",
            "sn?": self.serial_number,
            "gsn?": self.serial_number,
            "gfv?": "50070",
            "glm?": "0785-08-11-0500-200",
            "hrs?": "412.50",
            "l?": int(self.is_on),
            "p?": f"{self.set_point_mw / 1000:.4f}",
            "pa?": f"{measured_mw / 1000:.4f}",
            "gmlp?": f"{_RATED_MW:.6f}",
            "ilk?": int(self.has(Fault.INTERLOCK_OPEN)),
            "f?": self._fault,
            "@cobas?": int(self.autostart),
            "@cobasdr?": 0,
        }
