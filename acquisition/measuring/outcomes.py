"""Gives every request exactly one stored outcome, and tells the world only after storing."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...protocol import (
    Check,
    Measurement,
    Message,
    NoResultError,
    Outcome,
    Reason,
    Started,
    Verdict,
)
from ...protocol.commands import Refused
from ...protocol.outcomes import action_for
from ...protocol.study import Annotate
from ...spectra import MargentError
from ..instrument.timekeeper import Stopwatch
from ..storage.archive import Archive
from ..storage.database import StorageError
from ..storage.entries import NOT_CONFIRMED, STORED_LATE, Kind, LateScore
from ..storage.journal import Draft, Journal
from ..transport.work_queue import log, log_failure


@dataclass
class Pending:
    """A stored request that awaits its outcome."""

    started: Started
    since_press: Stopwatch
    replies: list[Callable[[Message], None]]
    sample_id: str | None = None
    signal_share: float | None = None
    """Of the usual signal-to-noise ratio, if the limits on light cost the site some."""
    decided: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def elapsed_s(self) -> float:
        return self.since_press.elapsed_s

    def is_in_time(self) -> bool:
        return self.elapsed_s <= self.started.deadline_s

    def answer(self, body: Message) -> None:
        """The last reply, to all who are still waiting."""
        with self.lock:
            replies, self.replies = self.replies, []
        for reply in replies:
            reply(body)


def outcome_of(
    started: Started, verdict: Verdict, elapsed_s: float | None, sample_id: str | None = None
) -> Measurement:
    action = action_for(verdict.reason, verdict.detail) if verdict.reason else None
    return Measurement(
        **dict(started), **dict(verdict), action=action, elapsed_s=elapsed_s, sample_id=sample_id
    )


def _draft(kind: Kind, body: Started) -> Draft:
    return Draft(kind, body.id, body, scope=body.site and body.site.case, number=body.number)


def _void(measurement_id: str, why: dict[str, Any]) -> Draft:
    return Draft(Kind.ANNOTATION, measurement_id, Annotate(measurement=measurement_id, **why))


def recover(journal: Journal) -> None:
    """Voids the calls that a crash left unconfirmed, and closes the requests that it left open."""
    for number in journal.unconfirmed():
        for entry in journal.numbered(Kind.OUTCOME, after=number - 1, before=number + 1):
            notes = journal.find(Kind.ANNOTATION, subjects=[entry.subject])
            if not any(note.read(Annotate).by == STORED_LATE["by"] for note in notes):
                journal.append(_void(entry.subject, NOT_CONFIRMED))
        journal.settle(number)
    for entry in journal.numbered(Kind.REQUEST, after=Archive(journal).last_number):
        started = entry.read(Started)
        verdict = Verdict.no_result(Reason.INTERRUPTED, "The daemon ended during this measurement.")
        journal.append(_draft(Kind.OUTCOME, outcome_of(started, verdict, None)))
        log.warning("Measurement %s was closed as interrupted", started.id)


class Recorder:
    """What the disk refuses is held in memory and retried; nothing new starts until it is in."""

    def __init__(self, journal: Journal, on_outcome: Callable[[Measurement], None]) -> None:
        self._journal = journal
        self._archive = Archive(journal)
        self._backlog: deque[tuple[tuple[Draft, ...], Callable[[], None]]] = deque()
        self._lock = threading.RLock()
        self._trouble = ""
        self._on_outcome = on_outcome
        self.last_number = self._archive.last_number

    def check(self) -> Check:
        if trouble := self._journal.trouble or (self._trouble if self._backlog else ""):
            return Check(name="journal", ok=False, detail=trouble, reason=Reason.STORAGE)
        return Check(name="journal", ok=True, detail=f"Measurements: {self.last_number}")

    def outcome_for(self, request_id: str) -> Measurement | None:
        """None unless that request was stored. Ask only once it is decided."""
        if self._journal.get(Kind.REQUEST, request_id) is None:
            return None
        self.flush()
        return self._archive.measurement(request_id)

    def begin(self, started: Started, *with_it: Draft) -> None:
        self._journal.append(_draft(Kind.REQUEST, started), *with_it)

    def keep(self, *drafts: Draft, then: Callable[[], None] = lambda: None) -> None:
        """Store now, or raise and store as soon as the disk allows."""
        self._backlog.append((drafts, then))
        self.flush()

    def tend(self) -> None:
        """For pauses: stores what is waiting, and looks after the journal's files."""
        self._journal.tend()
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
                except Exception:
                    self._backlog.popleft()  # no disk will ever take it, and the rest must go in
                    raise
                self._backlog.popleft()
                self._trouble = ""
                then()

    def decide(self, pending: Pending, verdict: Verdict) -> None:
        """The first call wins, and the others wait until its outcome is stored or held."""
        with self._lock:
            if pending.decided:
                self.note_late(pending, verdict)
                return
            pending.decided = True
            try:
                self._store(pending, verdict)
            except StorageError as error:
                log.error("The outcome of %s could not be stored", pending.started.id)
                pending.answer(Refused(code=Reason.STORAGE, detail=error.detail))

    def note_late(self, pending: Pending, verdict: Verdict) -> None:
        """A late score is a note. It never replaces what the surgeon saw."""
        if verdict.score is not None:
            with suppress(StorageError):  # it waits in the backlog
                self.keep(Draft(Kind.LATE_SCORE, pending.started.id, LateScore(verdict=verdict)))

    def _store(self, pending: Pending, verdict: Verdict) -> None:
        started, elapsed_s = pending.started, pending.elapsed_s
        if elapsed_s > started.deadline_s and verdict.reason is None:
            self.note_late(pending, verdict)
            verdict = overdue(started)
        measurement = outcome_of(started, verdict, elapsed_s, pending.sample_id)
        # In a blind case, a void of negatives alone would give the call away.
        voidable = verdict.outcome is Outcome.NON_TUMOUR or (started.blind and not verdict.reason)
        draft, confirmed = _draft(Kind.OUTCOME, measurement), True
        try:
            self.flush()
            if voidable:
                confirmed = self._journal.append_in_time(draft, pending.is_in_time)
            else:
                self._journal.append(draft)
        except StorageError as error:
            if verdict.reason is None:
                verdict = Verdict.no_result(Reason.STORAGE, error.detail)
            failed = outcome_of(started, verdict, elapsed_s, pending.sample_id)
            self._trouble = error.detail
            self._backlog.append(
                ((_draft(Kind.OUTCOME, failed),), lambda: self._tell(pending, failed))
            )
            raise
        # If the disk stalled on this very commit, the probe may be somewhere else by now.
        if (late := voidable and not pending.is_in_time()) or not confirmed:
            void = _void(started.id, STORED_LATE if late else NOT_CONFIRMED)
            self.keep(void, then=lambda: self._tell_voided(pending))
        else:
            self._tell(pending, measurement)

    def _tell_voided(self, pending: Pending) -> None:
        with suppress(StorageError):  # it reads the same until the next start settles it
            self._journal.settle(pending.started.number)
        self._tell(pending, self._archive.measurement(pending.started.id))

    def _tell(self, pending: Pending, measurement: Measurement) -> None:
        self.last_number = measurement.number
        try:
            self._on_outcome(measurement)
        finally:
            pending.answer(measurement.shown())


def no_result_for(error: Exception) -> Verdict:
    if isinstance(error, NoResultError):
        return Verdict.no_result(error.reason, error.detail)
    if isinstance(error, MargentError):
        return Verdict.no_result(Reason.INTERNAL_ERROR, str(error))
    log_failure(error)
    return Verdict.no_result(Reason.INTERNAL_ERROR, "The daemon's log says where.")


def overdue(started: Started) -> Verdict:
    detail = f"No decision within {started.deadline_s:g} s. Repeat the measurement."
    return Verdict.no_result(Reason.DEADLINE, detail)
