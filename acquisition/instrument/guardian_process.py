"""The guardian process: switches the laser off when the daemon dies or freezes."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

from ...drivers import Spectrometer
from ...protocol import NoResultError
from ..storage.data_dir import InUseError, holding_devices, logging_to
from ..transport.work_queue import log
from .guardian import LIT, READY, Orders

FROZEN_S = 3.75
"""Leaves over a second, of the five that are promised, to reach the laser."""
_TICK_S = 0.05
_TRIES = 3


class Heartbeat:
    def __init__(self, pipe: BinaryIO) -> None:
        self.may_be_lit = False
        self._silent_s = 0.0
        self._ended = threading.Event()
        threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    def wait_for_its_end(self, daemon_pid: int) -> str:
        """What became of the daemon. A frozen one is killed, since it holds the laser's port."""
        fate, last_s = "ended", time.perf_counter()
        while not self._ended.wait(_TICK_S):
            # A sleep or a stall of the whole computer held us up too, and is not the daemon's.
            now_s = time.perf_counter()
            self._silent_s += min(now_s - last_s, 5 * _TICK_S)
            last_s = now_s
            if self.may_be_lit and self._silent_s > FROZEN_S:
                fate = "froze and was killed"
                with suppress(OSError):  # it has ended meanwhile
                    os.kill(daemon_pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        return fate

    def _listen(self, pipe: BinaryIO) -> None:
        while beat := pipe.read(1):  # the pipe closes however the daemon ends
            self._silent_s, self.may_be_lit = 0.0, beat == LIT
        self._ended.set()


def switch_off(rig: Spectrometer[Any, Any]) -> str:
    """Says how that went."""
    trouble = None
    try:
        with holding_devices(rig.settings.addresses(), briefly=True):
            for _ in range(_TRIES):
                try:
                    rig.go_dark()
                    return "The guardian switched the laser off."
                except NoResultError as error:
                    trouble = error.detail
                    time.sleep(0.3)
    except InUseError:
        return "Another daemon has the rig now, and began by switching the laser off."
    return f"The laser may still be lit: turn it off at its key. {trouble}"


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # a service manager sends these to every process
        signal.signal(stop, signal.SIG_IGN)
    orders = Orders.model_validate_json(sys.stdin.buffer.readline())
    rig = orders.settings.new_rig()
    with suppress(OSError):  # the daemon may be dead already
        os.write(sys.stdout.fileno(), b"\n" + READY + b"\n")
    heartbeat = Heartbeat(sys.stdin.buffer)
    fate = heartbeat.wait_for_its_end(orders.daemon_pid)
    if heartbeat.may_be_lit:
        news = f"The daemon {fate} while the laser may have been lit. {switch_off(rig)}"
        with suppress(OSError), logging_to(orders.data_dir):
            log.warning(news)
        with suppress(OSError):  # its terminal may be gone
            print(news, file=sys.stderr)


if __name__ == "__main__":
    main()
