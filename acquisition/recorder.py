"""Gives every request exactly one stored outcome, and tells the world only after storing."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ..protocol import Check, Measurement, Message, Outcome, Reason, Started, Verdict
from ..protocol.commands import Refused
from .archive import Archive
from .entries import Kind
from .journal import Draft, Journal, StorageError
from .lane import log


@dataclass
class Pending:
    """A stored request that awaits its outcome."""

    started: Started
    requested_s: float
    replies: list[Callable[[Message], None]]
    sample_id: str | None = None
    decided: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def scope(self) -> str | None:
        return self.started.site.case if self.started.site else None


def outcome_of(
    started: Started, verdict: Verdict, elapsed_s: float | None, sample_id: str | None = None
) -> Measurement:
    action = verdict.reason.action if verdict.reason else None
    return Measurement(
        **dict(started), **dict(verdict), action=action, elapsed_s=elapsed_s, sample_id=sample_id
    )


def _draft(kind: Kind, body: Started) -> Draft:
    return Draft(kind, body.id, body, scope=body.site and body.site.case, number=body.number)


class Recorder:
    """What the disk refuses is held in memory and retried; nothing new starts until it is in."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._backlog: deque[tuple[tuple[Draft, ...], Callable[[], None]]] = deque()
        self._lock = threading.Lock()
        self._trouble = ""
        self.on_outcome: Callable[[Measurement], None] = lambda measurement: None
        self.last_number = Archive(journal).last_number
        for entry in journal.numbered(Kind.REQUEST, after=self.last_number):
            started = entry.read(Started)
            verdict = Verdict.no_result(Reason.INTERRUPTED, "The daemon ended mid-measurement.")
            journal.append(_draft(Kind.OUTCOME, outcome_of(started, verdict, None)))
            self.last_number = started.number
            log.warning("Measurement %s was closed as interrupted", started.id)

    def check(self) -> Check:
        if self._backlog and self._trouble:
            return Check(name="journal", ok=False, detail=self._trouble, reason=Reason.STORAGE)
        return Check(name="journal", ok=True, detail=f"{self.last_number} measurements")

    def begin(self, started: Started) -> None:
        self._journal.append(_draft(Kind.REQUEST, started))

    def keep(self, *drafts: Draft, then: Callable[[], None] = lambda: None) -> None:
        """Store now, or raise and store as soon as the disk allows."""
        self._backlog.append((drafts, then))
        self.flush()

    def flush(self) -> None:
        with self._lock:
            while self._backlog:
                drafts, then = self._backlog[0]
                try:
                    self._journal.append(*drafts)
                except StorageError as error:
                    self._trouble = error.detail
                    raise
                self._backlog.popleft()
                self._trouble = ""
                then()

    def decide(self, pending: Pending, verdict: Verdict) -> bool:
        """The first call wins. False if this verdict is not the outcome."""
        with pending.lock:
            if pending.decided:
                return False
            pending.decided = True
        started, elapsed_s = pending.started, time.monotonic() - pending.requested_s
        on_time = elapsed_s <= started.deadline_s
        if not on_time and (verdict.reason in (None, Reason.STOPPED)):
            verdict = overdue(started)
        measurement = outcome_of(started, verdict, elapsed_s, pending.sample_id)

        def tell(measurement: Measurement) -> None:
            self.last_number = measurement.number
            self.on_outcome(measurement)
            with pending.lock:
                replies, pending.replies = pending.replies, []
            for reply in replies:
                reply(measurement.shown())

        try:
            self.flush()
            self._journal.append(_draft(Kind.OUTCOME, measurement))
        except StorageError as error:
            log.error("The outcome of %s could not be stored", started.id)
            if measurement.outcome is not Outcome.NO_RESULT:
                verdict = Verdict.no_result(Reason.STORAGE, error.detail)
            failed = outcome_of(started, verdict, elapsed_s, pending.sample_id)
            with pending.lock:
                replies, pending.replies = pending.replies, []
            self._trouble = error.detail
            self._backlog.append(((_draft(Kind.OUTCOME, failed),), lambda: tell(failed)))
            for reply in replies:
                reply(Refused(code=Reason.STORAGE, detail=error.detail))
            return False
        tell(measurement)
        return on_time


def overdue(started: Started) -> Verdict:
    detail = f"No decision within {started.deadline_s:g} s. Repeat the measurement."
    return Verdict.no_result(Reason.DEADLINE, detail)
