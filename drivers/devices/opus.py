"""Bruker OPUS's command interface: one command per TCP connection, answered in bare text."""

import math
import re
import socket
import time
from contextlib import suppress
from pathlib import PureWindowsPath

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from ...protocol import Reason
from ..background import Halt
from ..clock import Clock
from ..roles.detectors import Interferometer, SingleChannel
from ..roles.device import DeviceSettings, Identity
from ..spectrometer import InstrumentError

_POLL_S = 0.02
_MAX_REPLY_BYTES = 8_000_000
_CHARSET = "cp1252"
ADC_FULL_SCALE = 32767
_LONGEST_CALL_S = 5.0
"""Twice the only figure reported. It is allowed for until a call has been timed."""


class OpusSettings(DeviceSettings):
    type: str = "opus"
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=80, gt=0, lt=65536)
    experiment: str
    """The full path of the experiment file on the OPUS computer."""
    serial_number: str = Field(min_length=1, coerce_numbers_to_str=True)
    """The bench's. Calibrations belong to it, and it is compared with each file's."""
    scan_s: float = Field(default=0.85, gt=0)
    """One scan at 4 cm-1."""
    batch_s: float = Field(default=0.15, ge=0)
    """The least that a batch costs beyond its scans. Connecting measures what it does cost."""
    check_files: bool = True
    """False for an OPUS that cannot give a file's serial number and interferogram peak."""
    timeout_s: float = Field(default=2, gt=0)
    """How long a reply may be overdue, in real time whatever the clock's speed."""

    @field_validator("experiment")
    @classmethod
    def _stays_one_parameter(cls, path: str) -> str:
        # Quotes, braces and the like would end the parameter that the path is sent in.
        if not (PureWindowsPath(path).is_absolute() and re.fullmatch(r"[\w :.()+\\/-]+", path)):
            raise ValueError(
                r"give the full path, as in 'C:\OPUS\XPM\probe.xpm', with no signs but _ . ( ) + -"
            )
        return path

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


class Opus(Interferometer[OpusSettings]):
    """OPUS has no proven abort, so a stop leaves its batch running and returns at once.

    The next command first waits that batch out and throws it away.
    """

    Settings = OpusSettings
    name = "opus"

    def __init__(self, settings: OpusSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.setup = PureWindowsPath(settings.experiment).name
        self.scan_s, self.call_s = settings.scan_s, settings.batch_s
        self._is_timed = False
        self._reference_cm1 = 4.0
        self._abandoned: tuple[socket.socket, float] | None = None

    def connect(self) -> Identity:
        self.check()
        began_s = time.monotonic()
        self._measure_reference(self._reference_cm1, Halt())
        if not self._is_timed:  # only once, so that the rig stays the same instrument
            call_s = time.monotonic() - began_s - self.scan_s * 4 / self._reference_cm1
            self.call_s, self._is_timed = max(round(call_s, 2), self.call_s), True
        version = self._request("GET_VERSION_EXTENDED")[0]
        return Identity(f"bruker-{self.settings.serial_number}", f"OPUS {version}")

    def check(self) -> None:
        if (echo := self._request("COMMAND_SAY margent")) != ["margent"]:
            raise self._garbled(echo)
        # The meaning of these numbers is weakly sourced, so no answer is not a fault.
        if self._request("DIAG_STATUS") in (["OK", "-1"], ["OK", "2"]):
            raise self.error(
                Reason.DEVICE_FAULT,
                "reports no instrument, or one with errors. See Instrument Status in OPUS",
            )
        self._ask("REQUEST_MODE")
        self._ask(
            f"LOAD_EXPERIMENT {self.settings.experiment}",
            remedy="Correct `experiment` in the settings file",
        )

    def duration_s(self, scans: int, resolution_cm1: float, calls: int = 1) -> float:
        reference_s = super().duration_s(1, resolution_cm1, resolution_cm1 != self._reference_cm1)
        return reference_s + super().duration_s(scans, resolution_cm1, calls)

    def measure(self, scans: int, resolution_cm1: float, halt: Halt) -> SingleChannel:
        if resolution_cm1 != self._reference_cm1:
            self._measure_reference(resolution_cm1, halt)
        file = self._measure("MeasureSample", "NSS", scans, resolution_cm1, halt, lines=3)[1]
        self._ask(f"READ_FROM_FILE {file}")
        self._ask(
            "READ_FROM_BLOCK ScSm",
            remedy="Tick Single Channel among the experiment's data blocks to be saved",
        )
        x_cm1, energy = self._read_data()
        self._ask("FILE_PARAMETERS")
        serial_number, peak = self._parameter("SRN"), self._parameter("PKA")
        self._ask(f"UNLOAD_FILE {file}")
        if self.settings.check_files and None in (serial_number, peak):
            raise self.error(
                Reason.DEVICE_FAULT,
                "does not give a file's SRN and PKA, so another bench or a clipped scan would go "
                "unseen. If its version cannot, watch for both yourself and set "
                "`check_files = false`",
            )
        if serial_number not in (None, self.settings.serial_number):
            raise self.error(
                Reason.DEVICE_FAULT,
                f"drives bench {serial_number}, not {self.settings.serial_number}. Correct "
                "`serial_number` in the settings file, then calibrate",
            )
        clipped = peak is not None and abs(self._numbers([peak])[0]) >= ADC_FULL_SCALE
        return SingleChannel(x_cm1, energy, bool(clipped))

    def close(self) -> None:
        if self._abandoned:
            self._abandoned[0].close()
        self._abandoned = None

    def error(self, reason: Reason, what: str) -> InstrumentError:
        return InstrumentError(reason, f"OPUS at {self.settings.address} {what}.")

    def _measure_reference(self, resolution_cm1: float, halt: Halt) -> None:
        """Never used, but what OPUS does with a sample and no reference of its own is unknown."""
        self._measure("MeasureReference", "NSR", 1, resolution_cm1, halt, lines=0)
        self._reference_cm1 = resolution_cm1

    def _measure(
        self,
        function: str,
        scans_key: str,
        scans: int,
        resolution_cm1: float,
        halt: Halt,
        lines: int,
    ) -> list[str]:
        path = PureWindowsPath(self.settings.experiment)
        command = (
            f"{function}(0, {{EXP='{path.name}', XPP='{path.parent}', {scans_key}={scans}, "
            f"RES={resolution_cm1:g}, SNM='margent', MDM=0}})"
        )
        busy_s = 1.25 * super().duration_s(scans, resolution_cm1)
        busy_s += 0 if self._is_timed else _LONGEST_CALL_S
        return self._checked(command, self._request(command, busy_s, halt), lines)

    def _read_data(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        reply = self._ask("READ_DATA", lines=4)
        count, first_cm1, last_cm1, scale = self._numbers(reply[:4])
        values = reply[4:-1] if reply[-1] == "OK" else reply[4:]
        if len(values) < count or count < 2:
            raise self._short(f"{len(values)} of {count:g} points")
        if len(values) > count:
            raise self._garbled(values[int(count) :])
        return np.linspace(first_cm1, last_cm1, len(values)), scale * self._numbers(values)

    def _parameter(self, name: str) -> str | None:
        reply = self._request(f"READ_PARAMETER {name}")
        return reply[1] if len(reply) > 1 and reply[0] == "OK" else None

    def _numbers(self, lines: list[str]) -> NDArray[np.float64]:
        try:  # how OPUS writes numbers under a decimal-comma Windows is unknown
            numbers = np.array([float(line.replace(",", ".")) for line in lines])
        except ValueError as error:
            raise self._garbled([str(error).rpartition(": ")[2]]) from error
        if not np.isfinite(numbers).all():
            raise self._garbled(["values that are not finite"])
        return numbers

    def _ask(self, command: str, lines: int = 0, remedy: str | None = None) -> list[str]:
        return self._checked(command, self._request(command), lines, remedy)

    def _checked(
        self, command: str, reply: list[str], lines: int, remedy: str | None = None
    ) -> list[str]:
        """The lines after "OK". Most of OPUS's refusals do not say "Error"."""
        if not reply[0].isascii():
            raise self._garbled(reply)
        if reply[0] != "OK":
            raise self.error(
                Reason.DEVICE_FAULT,
                f"refused {command.split()[0].partition('(')[0]}: {reply[0][:80]}. "
                + (remedy or "Close any dialog in OPUS and try a measurement there"),
            )
        if len(reply) <= lines:
            raise self._short(f"{len(reply) - 1} of {lines} lines")
        return reply[1:]

    def _request(self, command: str, busy_s: float = 0, halt: Halt | None = None) -> list[str]:
        settings, halt = self.settings, halt or Halt()
        try:
            self._finish_abandoned(halt)
            connection = socket.create_connection(
                (settings.host, settings.port), settings.timeout_s
            )
            request = f"GET /OpusCommand.htm?{command.replace(' ', '%20')}\r\n\r\n"
            due_s = self.clock.now_s() + busy_s
            return self._receive(connection, request.encode(_CHARSET, "replace"), due_s, halt)
        except OSError as error:
            raise self.error(
                Reason.DEVICE_UNREACHABLE,
                f"is unplugged or not running ({error}). Start OPUS with /HTTPSERVER=ON, and check "
                "`host` and `port` in the settings file",
            ) from error

    def _finish_abandoned(self, halt: Halt) -> None:
        if self._abandoned is None:
            return
        (connection, due_s), self._abandoned = self._abandoned, None
        with suppress(InstrumentError, OSError):  # the command that follows finds any real fault
            reply = self._receive(connection, b"", due_s, halt)
            if reply[0] == "OK" and len(reply) > 3:
                self._ask(f"UNLOAD_FILE {reply[2]}")

    def _receive(
        self, connection: socket.socket, request: bytes, due_s: float, halt: Halt
    ) -> list[str]:
        received, deadline = bytearray(), math.inf
        try:
            connection.sendall(request)
            connection.settimeout(_POLL_S)
            while len(received) < _MAX_REPLY_BYTES:
                if self.clock.now_s() >= due_s:
                    deadline = min(deadline, time.monotonic() + self.settings.timeout_s)
                # Judged before reading, so that a stall of this computer is not blamed on OPUS.
                overdue = time.monotonic() > deadline
                with suppress(TimeoutError):
                    if not (chunk := connection.recv(1 << 16)):
                        return self._lines(received)
                    received += chunk
                    continue
                if halt.is_set():
                    self._abandoned = connection, due_s
                    halt.raise_if_set()
                if overdue:
                    raise self.error(
                        Reason.DEVICE_TIMEOUT,
                        f"did not answer within {self.settings.timeout_s:g} s of the expected "
                        "time. Close any dialog in OPUS, and check `scan_s` in the settings file",
                    )
            raise self._garbled(["a reply with no end"])
        finally:
            if self._abandoned is None:
                connection.close()

    def _lines(self, received: bytearray) -> list[str]:
        text = received.decode(_CHARSET, "replace")
        lines = [line for raw in text.split("\n") if (line := raw.strip())]
        if not lines:
            raise ConnectionResetError("it hung up")
        return lines

    def _short(self, what: str) -> InstrumentError:
        return self.error(Reason.SHORT_FRAME, f"sent a short frame: {what}. Check the network")

    def _garbled(self, reply: list[str]) -> InstrumentError:
        return self.error(
            Reason.DEVICE_GARBLED,
            f"sent an unreadable reply ({reply[0][:32]!a}). Check that `host` and `port` in "
            "the settings file lead to OPUS",
        )
