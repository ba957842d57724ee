"""An emulator whose clients open a connection for each request, or at least after each failure."""

import socket
from typing import ClassVar

from ..bench import Fault
from .server import Emulator


class WebEmulator(Emulator):
    """A late reply comes on the connection that asked for it, once the fault is cleared."""

    REQUEST_END = b"\r\n\r\n"
    REPLY_END = b""
    KEEP_ALIVE: ClassVar[bool]

    def _handle(self, request: bytes, connection: socket.socket) -> None:
        if self.has(Fault.MUTE):
            return
        reply = self.answer(request)
        while self.has(Fault.LATE_REPLY) and not self.closing.wait(0.01):
            pass
        if self.has(Fault.MUTE):
            return
        if self.has(Fault.GARBAGE):
            reply = self.garble(reply)
        cut = self.has(Fault.SHORT_FRAME)
        connection.sendall(self.shorten(reply) if cut else reply)
        if cut or not self.KEEP_ALIVE:
            connection.shutdown(socket.SHUT_RDWR)

    def shorten(self, reply: bytes) -> bytes:
        return reply[: len(reply) * 3 // 4]
