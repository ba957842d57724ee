"""A serial port that never lets a late reply answer the next question."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any, ClassVar, Protocol

import serial
from pydantic import Field
from serial.urlhandler import protocol_socket

from ...protocol import Reason
from ..roles.device import DeviceSettings
from ..spectrometer import InstrumentError

_POLL_S = 0.02
_BITS_PER_BYTE = 10  # 8N1


class Port(Protocol):
    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes:
        """Waits only briefly, and may give fewer bytes or more."""
        ...

    def write(self, data: bytes, /) -> Any: ...

    def close(self) -> None: ...


class Wire(Protocol):
    """The settings of a serial port, or of the USB endpoints that take its place."""

    CHECK: ClassVar[str]
    """What to check when it gives no sense."""

    @property
    def address(self) -> str: ...

    @property
    def timeout_s(self) -> float: ...

    def wire_s(self, byte_count: int, replies: int = 1) -> float: ...

    def open_port(self, device: str) -> Port: ...


class PortSettings(DeviceSettings):
    CHECK: ClassVar[str] = "its cable and power, and `port` and `baud` in the settings file"
    port: str = Field(min_length=1)
    """A pyserial address, such as "COM3", "/dev/ttyUSB0" or "socket://127.0.0.1:4001"."""
    baud: int = Field(default=9600, gt=0)
    timeout_s: float = Field(default=1, gt=0)
    """How long a reply may be overdue, in real time whatever the clock's speed."""
    latency_s: float = Field(default=0.016, ge=0, le=0.1)
    """How long a USB serial adapter may hold each reply back."""

    @property
    def address(self) -> str:
        return self.port

    def wire_s(self, byte_count: int, replies: int = 1) -> float:
        return byte_count * _BITS_PER_BYTE / self.baud + replies * self.latency_s

    def open_port(self, device: str) -> Port:
        opener = _SocketPort if self.port.lower().startswith("socket://") else serial.serial_for_url
        try:
            return opener(
                self.port,
                baudrate=self.baud,
                timeout=_POLL_S,
                write_timeout=self.timeout_s,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error.__context__, "strerror", None) or error  # without the port
            raise InstrumentError(
                Reason.DEVICE_UNREACHABLE,
                f"Cannot open the {device}'s port {self.port} ({cause}). Check its cable and "
                "power, close any other program that uses it, or correct `port` in the settings "
                "file.",
            ) from error


def serial_ports() -> dict[str, str]:
    """This computer's ports and what the system calls them. None is opened."""
    from serial.tools.list_ports import comports

    return {port.device: port.description.replace("n/a", "") for port in sorted(comports())}


class _SocketPort(protocol_socket.Serial):
    """pyserial's own holds small writes back, counts one waiting byte and sleeps on closing."""

    _socket: socket.socket

    def open(self) -> None:
        super().open()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def in_waiting(self) -> int:
        try:
            return len(self._socket.recv(65536, socket.MSG_PEEK))
        except BlockingIOError:
            return 0

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._socket.close()


class SerialLink:
    """All traffic goes inside `exchange`. After any failure there, the link is out of step.

    The next exchange then drains it and calls `resync`, which must ask the device questions whose
    answers it can tell from any earlier reply, and read until it has them.
    """

    def __init__(self, device: str, settings: Wire, resync: Callable[[], None]) -> None:
        self.device = device
        self.settings = settings
        self.lock = RLock()
        self._resync = resync
        self._port: Port | None = None
        self._unread = bytearray()
        self._in_step = False
        self._deadline = 0.0

    def open(self) -> None:
        """Open or reopen the port. Sends nothing."""
        with self.lock:
            self.close()
            self._port = self.settings.open_port(self.device)

    def close(self) -> None:
        with self.lock:
            if self._port is not None:
                with suppress(OSError):
                    self._port.close()
            self._port, self._in_step = None, False

    @property
    def is_open(self) -> bool:
        return self._port is not None

    @contextmanager
    def exchange(self, urgent: bytes = b"") -> Iterator[None]:
        """Hold the link for a request and its reply.

        On a link that is out of step `urgent` is sent first: a device that cannot be heard may
        still obey "off".
        """
        with self.lock:
            try:
                if not self._in_step or self._unread or self._open_port().in_waiting:
                    self._regain_step(urgent)
                self._in_step = False
                yield
                self._in_step = True
            except OSError as error:
                self.close()
                raise self.error(
                    Reason.DEVICE_UNREACHABLE,
                    f"is unplugged or switched off ({error}). Check its cable and power",
                ) from error

    def write(self, request: bytes, reply_bytes: int = 0, busy_s: float = 0) -> None:
        """Send, and start the time allowed for a reply, which the device needs `busy_s` to make."""
        self._open_port().write(request)
        wire_s = self.settings.wire_s(len(request) + reply_bytes)
        self._deadline = time.monotonic() + busy_s + wire_s + self.settings.timeout_s

    def read_until(self, end: bytes) -> bytes:
        """The bytes before `end`. Half a line is an error: "12" may be half of "125"."""
        while (at := self._unread.find(end)) < 0:
            self._receive()
        return self.read(at + len(end))[:at]

    def read_line(self) -> str:
        if not (line := self.read_until(b"\r\n")).isascii():
            raise self.garbled(line)
        return line.decode().strip()

    def read(self, count: int) -> bytes:
        while len(self._unread) < count:
            self._receive()
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def error(self, reason: Reason, what: str) -> InstrumentError:
        return InstrumentError(reason, f"The {self.device} on {self.settings.address} {what}.")

    def garbled(self, reply: bytes | str) -> InstrumentError:
        return self.error(
            Reason.DEVICE_GARBLED,
            f"sent an unreadable reply ({reply[:32]!r}). Check {self.settings.CHECK}",
        )

    def _open_port(self) -> Port:
        if self._port is None:
            raise self.error(
                Reason.DEVICE_UNREACHABLE,
                "is unplugged or not connected. Check its cable and power",
            )
        return self._port

    def _regain_step(self, urgent: bytes) -> None:
        self._in_step = False
        self.write(urgent)
        self._drain()
        self._resync()
        self._drain()

    def _drain(self) -> None:
        port = self._open_port()
        give_up = time.monotonic() + self.settings.timeout_s
        while stray := port.read(max(port.in_waiting, 1)):
            if time.monotonic() > give_up + self.settings.wire_s(8192):
                raise self.garbled(stray)
        self._unread.clear()

    def _receive(self) -> None:
        port = self._open_port()
        # Judged before reading, so that a stall of this computer is not blamed on the device.
        overdue = time.monotonic() > self._deadline
        received = port.read(max(port.in_waiting, 1))
        self._unread += received
        if len(self._unread) > 65536:
            raise self.garbled(bytes(self._unread))
        if not overdue or (received and time.monotonic() < self._deadline + 1):
            return
        if self._unread:
            raise self.error(
                Reason.SHORT_FRAME,
                f"sent a short frame, which broke off after {len(self._unread)} bytes. "
                f"Check {self.settings.CHECK}",
            )
        raise self.error(
            Reason.DEVICE_TIMEOUT,
            f"did not answer within {self.settings.timeout_s:g} s. Check {self.settings.CHECK}",
        )
