"""Who may make light, and on what: arming, living tissue, latched faults and darkness."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from ...drivers import Spectrometer
from ...protocol import NoResultError, Reason, RefusedError
from ...protocol.commands import LatchedFault
from ...spectra import Record
from ..settings import SafetySettings
from ..storage.archive import Archive
from ..storage.entries import Kind
from ..storage.journal import Draft
from ..transport.work_queue import log, log_failure
from .timekeeper import Timekeeper


def end_warm_up(spectrometer: Spectrometer[Any, Any]) -> None:
    """As the daemon ends, since nobody would darken the laser once it is warm."""
    if spectrometer.is_warming_up:
        with suppress(NoResultError):  # the guardian has a try of its own
            spectrometer.make_safe()


class _Declaration(Record):
    living: bool


class LivingTissue:
    """Whether the dose limits apply. A declaration holds until the opposite one, in any run."""

    def __init__(self, archive: Archive, in_cavity: Callable[[], bool], *, has_laser: bool) -> None:
        self._journal = archive.journal
        self._in_cavity = in_cavity
        newest = archive.journal.find(Kind.TISSUE, newest=1)
        # An entry that a salvage lost may have declared living tissue.
        in_doubt = has_laser and bool(archive.lost) and not archive.since_last_loss(newest)
        living = in_doubt or (bool(newest) and newest[0].read(_Declaration).living)
        self._declared = self._stored = living

    @property
    def declared(self) -> bool:
        return self._declared

    @property
    def applies(self) -> bool:
        return self._declared or self._in_cavity()

    def declare(self, *, living: bool) -> None:
        self._declared |= living  # the limits begin even if the disk refuses
        if living != self._stored:
            self._journal.append(Draft(Kind.TISSUE, "tissue", _Declaration(living=living)))
        self._declared = self._stored = living


class LightControl:
    """Starts disarmed. Any thread may call it; only `darken` waits on a device."""

    def __init__(
        self,
        spectrometer: Spectrometer[Any, Any],
        safety: SafetySettings,
        timekeeper: Timekeeper,
        time_scale: float = 1,
    ) -> None:
        self._spectrometer = spectrometer
        self._time_scale = time_scale  # a simulated rig may be faster, but its operator is not
        self._arm_s = safety.arm_s * time_scale
        self._timekeeper = timekeeper
        self._lock = threading.Lock()
        self._armed_until_s = -math.inf
        self._sleeps_when_armed = 0
        self._halted_s = -math.inf
        self._watched: threading.Event | None = None
        self._fault: LatchedFault | None = None
        self._state: Literal["off", "on", "unknown"] = "off"

    @property
    def state(self) -> Literal["off", "on", "unknown"]:
        return self._state

    @property
    def fault(self) -> LatchedFault | None:
        return self._fault

    @property
    def armed_for_s(self) -> float:
        if self._timekeeper.sleeps != self._sleeps_when_armed:
            return 0
        return max(self._armed_until_s - self._spectrometer.clock.now_s(), 0) / self._time_scale

    def arm(self, requested_s: float) -> None:
        with self._lock:
            if requested_s <= self._halted_s:  # the stop overtook this command, and must win
                raise RefusedError("stopped", "A stop came after this command. Arm again.")
            if self._state == "unknown":
                raise RefusedError(
                    Reason.LIGHT_NOT_OFF, "The laser may still be on. Check it, then arm."
                )
            self._armed_until_s = self._spectrometer.clock.now_s() + self._arm_s
            self._sleeps_when_armed, self._fault = self._timekeeper.sleeps, None

    def renew(self) -> None:
        with self._lock:
            if self.armed_for_s:
                self._armed_until_s = self._spectrometer.clock.now_s() + self._arm_s

    def watch(self, stop: threading.Event, requested_s: float) -> None:
        """Set `stop` at the next halt, or now if one came since the monotonic `requested_s`."""
        with self._lock:
            self._watched = stop
            if requested_s <= self._halted_s:
                stop.set()

    def halt(self, *, for_good: bool = False) -> None:
        """Disarm and end the running exposure. Follow it with `darken`."""
        with self._lock:
            self._halted_s = math.inf if for_good else max(self._halted_s, time.perf_counter())
            self._disarm()

    def latch(self, error: NoResultError) -> None:
        """Disarm until an operator acknowledges. The first cause stays, unless light is on."""
        with self._lock:
            self._disarm()
            if self._fault is None or error.reason is Reason.LIGHT_NOT_OFF:
                self._fault = LatchedFault(reason=error.reason, detail=error.detail)
        log.warning("Fault latched: %s: %s", error.reason, error.detail)

    def note_lit(self) -> None:
        self._state = "on"

    def note_dark(self) -> None:
        """The driver has read "off" back."""
        self._state = "off"

    def darken(self) -> None:
        """Raises unless the probe is confirmed dark. Unknown counts as on."""
        try:
            self._spectrometer.make_safe()
        except Exception as error:
            self._state = "unknown"
            if not isinstance(error, NoResultError):
                log_failure(error)
                detail = "The driver failed while switching off. Turn the laser off at its key."
                error = NoResultError(Reason.LIGHT_NOT_OFF, detail)
            self.latch(error)
            raise error from None
        self.note_dark()

    def _disarm(self) -> None:
        self._armed_until_s = -math.inf
        if self._watched is not None:
            self._watched.set()
