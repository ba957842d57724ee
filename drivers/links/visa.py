"""A VISA instrument that answers queries in lines of text."""

import socket
from contextlib import suppress
from typing import Any

import pyvisa
from pydantic import Field
from pyvisa.constants import StatusCode

from ...protocol import Reason
from ..roles.device import DeviceSettings
from ..spectrometer import InstrumentError


class VisaSettings(DeviceSettings):
    resource: str = Field(min_length=1)
    """Such as "GPIB0::8::INSTR", "ASRL3::INSTR" or "TCPIP::10.0.0.5::1234::SOCKET"."""
    library: str = "@py"
    """"@py" for pyvisa-py, or "@ivi" for an installed VISA library."""
    baud: int = Field(default=9600, gt=0)
    """For an ASRL resource."""
    timeout_s: float = Field(default=1, gt=0)
    """In real time, whatever the clock's speed."""

    @property
    def address(self) -> str:
        return self.resource


class _HangUpRaises(socket.socket):
    """pyvisa-py takes a hang-up for "nothing yet", and spins until its timeout."""

    def recv(self, *arguments: int) -> bytes:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not (received := super().recv(*arguments)):
            raise ConnectionResetError("it hung up")
        return received


class VisaLink:
    """Closes at any failure, since a late reply would otherwise answer the next query."""

    def __init__(self, device: str, settings: VisaSettings, reply_end: str) -> None:
        self.device = device
        self.settings = settings
        self._reply_end = reply_end
        self._resource: Any = None

    @property
    def is_open(self) -> bool:
        return self._resource is not None

    def open(self) -> None:
        """Open or reopen. A socket opens even with nothing listening, so follow with a query."""
        settings = self.settings
        self.close()
        serial = settings.resource.upper().startswith("ASRL")
        options: dict[str, Any] = {"baud_rate": settings.baud} if serial else {}
        try:
            self._resource = pyvisa.ResourceManager(settings.library).open_resource(
                settings.resource,
                open_timeout=round(1000 * settings.timeout_s),
                timeout=1000 * settings.timeout_s,
                write_termination="\n",
                read_termination=self._reply_end,
                **options,
            )
        except Exception as error:  # pyvisa-py raises a bare Exception for a host it cannot reach
            cause = str(error).strip().partition("\n")[0].rstrip(":")
            raise self.fail(
                Reason.DEVICE_UNREACHABLE,
                f"cannot be opened ({cause}). Check its cable and "
                "power, and `resource` and `library` in the settings file",
            ) from error
        session = getattr(self._resource.visalib, "sessions", {}).get(self._resource.session)
        if session and isinstance(session.interface, socket.socket):
            session.interface = _HangUpRaises(fileno=session.interface.detach())

    def close(self) -> None:
        resource, self._resource = self._resource, None
        if resource is not None:
            with suppress(OSError, pyvisa.Error):
                resource.close()

    def query(self, request: str) -> str:
        if self._resource is None:
            raise self._unplugged("not connected")
        try:
            self._resource.write(request)
        except (OSError, pyvisa.Error) as error:
            raise self._unplugged(error) from error
        return self.read_line()

    def read_line(self) -> str:
        # VISA drops what it had read at a timeout, so only a first byte tells short from mute.
        line = b""
        try:
            line = self._resource.read_bytes(1)
            if line != self._reply_end.encode():
                line += self._resource.read_raw()
        except (OSError, pyvisa.Error) as error:
            if getattr(error, "error_code", None) != StatusCode.error_timeout:
                raise self._unplugged(error) from error
            raise self._timed_out(started=bool(line)) from error
        if not line.isascii():
            raise self.garbled(line)
        return line.decode().strip()

    def fail(self, reason: Reason, what: str) -> InstrumentError:
        self.close()
        return InstrumentError(reason, f"The {self.device} on {self.settings.resource} {what}.")

    def garbled(self, reply: bytes | str) -> InstrumentError:
        return self.fail(
            Reason.DEVICE_GARBLED,
            f"sent an unreadable reply ({reply[:32]!r}). Check its cable, and that `resource` "
            "and `baud` in the settings file are this device's",
        )

    def _unplugged(self, cause: object) -> InstrumentError:
        return self.fail(
            Reason.DEVICE_UNREACHABLE,
            f"is unplugged or switched off ({cause}). Check its cable and power, and `resource` "
            "in the settings file",
        )

    def _timed_out(self, *, started: bool) -> InstrumentError:
        if started:
            return self.fail(
                Reason.SHORT_FRAME,
                "sent a short frame, with no line end. Check its cable, and `interface` in the "
                "settings file",
            )
        return self.fail(
            Reason.DEVICE_TIMEOUT,
            f"did not answer within {self.settings.timeout_s:g} s. Check its cable and "
            "power, and `resource` and `interface` in the settings file",
        )
