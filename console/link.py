"""Commands to the daemon, from any thread."""

from contextlib import suppress
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any

from ..protocol import Arrays, Client, Message, commands

ANSWER_S = 150  # loading a model may first have to start the worker and compile its kernels


class Link:
    """Each command in flight has a client to itself, so none waits behind another."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._idle = LifoQueue[Client]()
        self._closed = False

    def ask(
        self, command: commands.Command, arrays: Arrays | None = None, **options: Any
    ) -> tuple[Message, Arrays]:
        """`options` are those of `Client.request`."""
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = Client(self._data_dir, ANSWER_S)
        try:
            reply = client.request(command, arrays, **options)
            return reply.body, reply.arrays
        finally:
            self._idle.put(client)
            if self._closed:
                self.close()

    def close(self) -> None:
        self._closed = True
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()
