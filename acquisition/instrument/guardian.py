"""The daemon's side of the guardian: a process that switches the laser off if the daemon cannot."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...protocol import Check, Reason, RefusedError
from ...spectra import MargentError, Record
from ..settings import Settings
from ..transport.work_queue import WorkQueue, log

COMMAND = (sys.executable, "-P", "-m", "margent.acquisition.instrument.guardian_process")
BEAT_S = 0.1
_LAST_TRY_S = 30
LIT, DARK, READY = b"1", b"0", b"ready"


class Orders(Record):
    """The first line that the guardian reads. Each byte after it is `LIT` or `DARK`."""

    daemon_pid: int
    data_dir: Path
    settings: Settings


class Guardian:
    """Tells the guardian process ten times a second whether the laser may be lit."""

    def __init__(self, settings: Settings, data_dir: Path) -> None:
        self._orders = Orders(daemon_pid=os.getpid(), data_dir=data_dir, settings=settings)
        self._lock = threading.Lock()
        self._may_be_lit: Callable[[], bool] = lambda: False
        self._arming = self._ready = False
        self._beats: WorkQueue | None = None
        self._process = self._start()

    def watch(self, may_be_lit: Callable[[], bool]) -> None:
        """Returns once the guardian can act. It starts up while the daemon does."""
        self._may_be_lit = may_be_lit
        self._beat()
        if not self._await_ready():
            raise MargentError(
                "The guardian process, which switches the laser off if the daemon dies, did not "
                "start. Mend the error above, or install margent again."
            )
        self._beats = WorkQueue("guardian", self._keep_up, idle_s=BEAT_S)

    def check(self) -> Check:
        if self._ready:
            return Check(name="guardian", ok=True, detail=f"Process {self._process.pid}")
        detail = "The guardian process is restarting. Wait a few seconds."
        return Check(name="guardian", ok=False, detail=detail, reason=Reason.INTERNAL_ERROR)

    @contextmanager
    def arming(self) -> Iterator[None]:
        """The guardian must hear of light before there can be any, not at the next beat."""
        if not self._ready:
            raise RefusedError(Reason.INTERNAL_ERROR, f"Cannot arm. {self.check().detail}")
        self._arming = True
        try:
            self._beat()
            yield
        finally:
            self._arming = False

    def close(self) -> None:
        """If darkness was not confirmed, the guardian now has a try of its own."""
        if self._beats is not None:
            self._beats.close()
        self._beat()
        with self._lock:
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_LAST_TRY_S)
            self._process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        # Apart from the terminal, whose Ctrl-C, Ctrl-Z or closing must not reach it.
        apart = subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0
        process = subprocess.Popen(
            COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
            creationflags=apart,
        )
        _send(process, self._orders.model_dump_json(exclude_none=True).encode() + b"\n")
        return process

    def _await_ready(self) -> bool:
        assert self._process.stdout is not None
        self._ready = any(line.strip() == READY for line in self._process.stdout)
        return self._ready

    def _beat(self) -> None:
        with self._lock:
            _send(self._process, LIT if self._arming or self._may_be_lit() else DARK)

    def _keep_up(self) -> None:
        if self._process.poll() is not None:
            log.warning("The guardian process died")
            self._ready = False
            with self._lock:
                self._process.communicate()
                self._process = self._start()
            self._beat()
            self._await_ready()
        self._beat()


def _send(process: subprocess.Popen[bytes], message: bytes) -> None:
    assert process.stdin is not None
    with suppress(OSError):  # it has died, which the next beat notices
        process.stdin.write(message)
