"""An Ocean QE Pro's binary protocol, with its free-running buffer and its cooler."""

import hashlib
import struct
from collections import deque
from collections.abc import Sequence
from threading import RLock
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...drivers import Clock
from ..bench import Fault
from .server import WIRE_FAULTS, Emulator

_START, _END = bytes.fromhex("c1c0"), bytes.fromhex("c5c4c3c2")
_REPLY, _ACKNOWLEDGED, _ACKNOWLEDGE_WANTED, _REFUSED = 1, 2, 4, 8
_UNKNOWN_TYPE, _BAD_CHECKSUM, _BAD_LENGTH, _BAD_VALUE, _NOT_READY, _NO_SUCH_ITEM = 2, 3, 5, 6, 7, 12
_LARGEST_BUFFER = 15_000
"""Assumed, as is that a full buffer drops its oldest spectrum."""
_ROOM_C = 22.0


class Scene(Protocol):
    """What the spectrometer looks at, and what its factory stored about it."""

    wavelength_coefficients: Sequence[float]
    nonlinearity_coefficients: Sequence[float]

    def run_start_s(self, asked_s: float, set_up_s: float, /) -> float:
        """`set_up_s` is when the last run started, or the integration time was set."""
        ...

    def expose(
        self, start_s: float, seconds: float, temperature_c: float
    ) -> NDArray[np.uint32]: ...


class _RefusedError(Exception):
    """Carries the protocol's error number."""


class QeProEmulator(Emulator):
    """Starts cold and already acquiring, so a careless driver gets stale spectra.

    The buffer holds times, and a spectrum is computed from the scene's history when it is read.
    """

    FAULTS = (*WIRE_FAULTS, Fault.REPEATED_FRAME, Fault.WARM_DETECTOR, Fault.DRIFT)

    def __init__(self, clock: Clock, scene: Scene, serial_number: str = "QEP00001") -> None:
        self.serial_number = serial_number
        self._scene = scene
        self._cooler_on, self._set_point_c = True, -10.0
        self._integration_us = 100_000
        self._buffer: deque[tuple[int, float, int]] = deque(maxlen=_LARGEST_BUFFER)
        self._counter = 0
        self._set_up_s = clock.now_s()
        self._exposing_since_s: float | None = self._set_up_s
        self._last_spectrum = b""
        self._lock = RLock()
        super().__init__(clock, baud=230400)

    @property
    def temperature_c(self) -> float:
        cooled = self._cooler_on and not self.has(Fault.WARM_DETECTOR)
        return self._set_point_c if cooled else _ROOM_C

    def take_request(self, received: bytearray) -> bytes | None:
        while (at := received.find(_START)) >= 0 and len(received) >= at + 44:
            del received[:at]
            size = 44 + int.from_bytes(received[40:44], "little")
            if 64 <= size <= 4096 and len(received) < size:
                break
            request = bytes(received[:size])
            if 64 <= size <= 4096 and request.endswith(_END):
                del received[:size]
                return request
            del received[:2]
        return None

    def garble(self, reply: bytes) -> bytes:
        """One wrong bit in the data, which only the checksum shows."""
        damaged = bytearray(reply)
        damaged[24 if len(reply) == 64 else len(reply) // 2] ^= 0x10
        return bytes(damaged)

    def answer(self, request: bytes) -> bytes:
        flags, _, kind = struct.unpack_from("<HHI", request, 4)
        signed = request[22] == 1
        data = request[24 : 24 + request[23]] or request[44:-20]
        try:
            if signed and hashlib.md5(request[:-20]).digest() != request[-20:-4]:
                raise _RefusedError(_BAD_CHECKSUM)
            with self._lock:
                self._catch_up()
                result = self._obey(kind, data)
        except struct.error:
            return _frame(request, _REFUSED, _BAD_LENGTH)
        except _RefusedError as refusal:
            return _frame(request, _REFUSED, refusal.args[0])
        if flags & _ACKNOWLEDGE_WANTED:
            return _frame(request, _ACKNOWLEDGED, data=result or b"")
        return b"" if result is None else _frame(request, 0, data=result)

    def _obey(self, kind: int, data: bytes) -> bytes | None:
        match kind:
            case 0x00100000:
                self._exposing_since_s = None
            case 0x00100830:
                self._buffer.clear()
            case 0x00100832:
                self._buffer = deque(maxlen=_within(data, "<I", 1, _LARGEST_BUFFER))
            case 0x00100902:
                now_s = self.clock.now_s()
                self._exposing_since_s = self._scene.run_start_s(now_s, self._set_up_s)
                self._set_up_s = now_s
            case 0x00100928:
                return self._spectrum()
            case 0x00110010:
                self._integration_us = _within(data, "<I", 8000, 1_600_000_000)
                self._set_up_s = self.clock.now_s()
                if self._exposing_since_s is not None:
                    self._exposing_since_s = self._set_up_s
            case 0x00110110:
                _within(data, "B", 0, 0)  # nothing is wired to the trigger input
            case 0x00180101:
                return _item(self._scene.wavelength_coefficients, data)
            case 0x00181101:
                return _item(self._scene.nonlinearity_coefficients, data)
            case 0x00420010:
                self._cooler_on = bool(_within(data, "B", 0, 1))
            case 0x00420011:
                (self._set_point_c,) = struct.unpack("<f", data)
            case _:
                return self._reading(kind)
        return None

    def _reading(self, kind: int) -> bytes:
        readings = {
            0x00000080: ("B", 2),
            0x00000090: ("<H", 0x0200),
            0x00000100: (f"{len(self.serial_number)}s", self.serial_number.encode()),
            0x00000101: ("B", len(self.serial_number)),
            0x00000800: ("<I", self.baud),
            0x00100820: ("<I", _LARGEST_BUFFER),
            0x00100822: ("<I", self._buffer.maxlen),
            0x00100900: ("<I", len(self._buffer)),
            0x00100908: ("B", self._exposing_since_s is None),
            0x00110000: ("<I", self._integration_us),
            0x00180100: ("B", len(self._scene.wavelength_coefficients)),
            0x00181100: ("B", len(self._scene.nonlinearity_coefficients)),
            0x00420000: ("B", self._cooler_on),
            0x00420001: ("<f", self._set_point_c),
            0x00420003: ("B", self.temperature_c == self._set_point_c),
            0x00420004: ("<f", self.temperature_c),
        }
        if kind not in readings:
            raise _RefusedError(_UNKNOWN_TYPE)
        return struct.pack(*readings[kind])

    def _catch_up(self) -> None:
        if (since_s := self._exposing_since_s) is None:
            return
        period_s = self._integration_us / 1e6
        done = int((self.clock.now_s() - since_s) / period_s)
        self._buffer.extend(
            (self._counter + index, since_s + index * period_s, self._integration_us)
            for index in range(max(done - _LARGEST_BUFFER, 0), done)
        )
        self._counter += done
        self._exposing_since_s = since_s + done * period_s

    def _spectrum(self) -> bytes:
        while not self._buffer:
            if self._exposing_since_s is None:
                raise _RefusedError(_NOT_READY)
            due_s = self._exposing_since_s + self._integration_us / 1e6
            if self.clock.wait(due_s - self.clock.now_s(), self.closing):
                raise _RefusedError(_NOT_READY)
            self._catch_up()
        counter, start_s, integration_us = self._buffer.popleft()
        self._busy_until_s = start_s + integration_us / 1e6
        if not (self.has(Fault.REPEATED_FRAME) and self._last_spectrum):
            pixels = self._scene.expose(start_s, integration_us / 1e6, self.temperature_c)
            header = struct.pack("<IQI16x", counter % 2**32, round(start_s * 1e6), integration_us)
            self._last_spectrum = header + pixels.astype("<u4").tobytes()
        return self._last_spectrum


def _within(data: bytes, layout: str, lowest: int, highest: int) -> int:
    (value,) = struct.unpack(layout, data)
    if not lowest <= value <= highest:
        raise _RefusedError(_BAD_VALUE)
    return value


def _item(values: Sequence[float], data: bytes) -> bytes:
    (index,) = struct.unpack("B", data)
    if index >= len(values):
        raise _RefusedError(_NO_SUCH_ITEM)
    return struct.pack("<f", values[index])


def _frame(request: bytes, flags: int, error: int = 0, data: bytes = b"") -> bytes:
    """A reply carries a checksum if the request did, which is an assumption."""
    immediate, payload = (data, b"") if len(data) <= 16 else (b"", data)
    signed = request[22] == 1
    body = request[:4] + struct.pack("<HH", _REPLY | flags, error) + request[8:16] + bytes(6)
    body += bytes([signed, len(immediate)]) + immediate.ljust(16, b"\0")
    body += (len(payload) + 20).to_bytes(4, "little") + payload
    return body + (hashlib.md5(body).digest() if signed else bytes(16)) + _END
