"""The daemon's calibrations: stored, restored after a restart, and shown in the status."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from ...calibration import (
    Attempt,
    CalibrationHeader,
    CalibrationRecord,
    CalibrationsInForce,
    Procedure,
    ProcedureStep,
    Technique,
)
from ...protocol import Check
from ...protocol.commands import CalibrationSummary, ProcedureState, StepState
from ..storage.archive import Archive
from ..storage.entries import Kind, RawFrames, StepsSoFar, StoredAttempt
from ..storage.journal import Draft
from .timekeeper import Timekeeper


def summary(record_id: str, header: CalibrationHeader) -> CalibrationSummary:
    shared = {name: value for name, value in header if name in CalibrationSummary.model_fields}
    return CalibrationSummary(id=record_id, passed=header.passed, **shared)


class ActiveCalibrations(CalibrationsInForce):
    """Those in force, kept in the journal. The rig's queue changes it."""

    def __init__(
        self,
        archive: Archive,
        technique: Technique[Any],
        timekeeper: Timekeeper,
    ) -> None:
        super().__init__(technique)
        self._journal = archive.journal
        self._instrument = technique.instrument
        self._settings = technique.settings.model_dump(mode="json")
        self._timekeeper = timekeeper
        self._recording: tuple[str, str] | None = None
        self._set_back_before_s: dict[str, float] = {}
        self._expiries_stored: set[str] = set()
        self._unstored_failures: list[Draft] = []
        self._storing = threading.Lock()
        newest = (
            entry
            for kind in self.procedures
            for entry in self._journal.find(Kind.CALIBRATION, scope=self._scope(kind), newest=1)
        )
        for entry in archive.since_last_loss(sorted(newest)):
            self._activate(archive.record(entry), timekeeper.set_back_before_s(entry))
        for kind in self.procedures:
            self._restore_steps(kind)
        self.spend()  # nobody knows what touched the tip while the daemon was away

    @property
    def ids(self) -> dict[str, str]:
        return {kind: record.id for kind, record in self.records.items()}

    def add(self, record: CalibrationRecord) -> None:
        scope = self._scope(record.header.kind)
        draft = Draft(Kind.CALIBRATION, record.id, record.header, record.arrays, scope)
        set_back_s = self._timekeeper.set_back_s
        if record.header.passed:
            self.store_failures()
            self._timekeeper.store()
            self._journal.append(draft)
            self._activate(record, set_back_s)
        else:
            self._activate(record, set_back_s)  # a failure blocks even if the disk refuses it
            self._unstored_failures.append(draft)
            self.store_failures()

    def store_failures(self) -> None:
        """Also in pauses, or a restart would revive the record that a failure replaced."""
        with self._storing:
            while self._unstored_failures:
                self._timekeeper.store()
                self._journal.append(self._unstored_failures[0])
                del self._unstored_failures[0]

    @contextmanager
    def recording(self, procedure: Procedure, step: ProcedureStep) -> Iterator[None]:
        self._recording = procedure.kind, step.name
        try:
            yield
        finally:
            self._recording = None

    def store_expiries(self, now: datetime) -> None:
        """Journal the time once a record has expired, so that no restart can revive it."""
        expired = {
            record.id
            for kind, record in self.records.items()
            if now >= self._expires(record) and not self.procedures[kind].single_use
        }
        self._timekeeper.store(always=not expired <= self._expiries_stored)
        self._expiries_stored = expired

    def checks(self, now: datetime, *, in_case: bool) -> list[Check]:
        """For the readiness list. A tip check that is due is routine; a failed one is not."""
        due = {check.name for check in self.due(now, in_case=in_case)}
        return [
            check
            for kind, procedure in self.procedures.items()
            if ((check := self.check(procedure, now)).ok or kind in due)
            and (not procedure.single_use or self.has_failed(procedure))
        ]

    def states(self, now: datetime) -> tuple[ProcedureState, ...]:
        states = []
        for kind, procedure in self.procedures.items():
            record, attempts = self.records.get(kind), self.attempts(kind, now)
            steps = (self._state(kind, step, attempts.get(step.name)) for step in procedure.steps)
            states.append(
                ProcedureState(
                    kind=kind,
                    steps=tuple(steps),
                    cases_only=procedure.cases_only,
                    single_use=procedure.single_use,
                    record=record.id if record else None,
                    expires=self._expires(record) if record else None,
                    check=self.check(procedure, now),
                )
            )
        return tuple(states)

    def _state(self, kind: str, step: ProcedureStep, attempt: Attempt | None) -> StepState:
        return StepState(
            **vars(step),
            done=attempt is not None and not attempt.problem,
            recording=self._recording == (kind, step.name),
            problem=attempt.problem if attempt else None,
        )

    def _keep(self, kind: str, attempts: Mapping[str, Attempt]) -> None:
        before = self._under_way.get(kind, {})
        super()._keep(kind, attempts)
        if len(self.procedures[kind].steps) > 1 and (before or attempts):
            stored = {
                name: StoredAttempt(at=each.at, id=each.id, problem=each.problem)
                for name, each in attempts.items()
            }
            body = StepsSoFar(
                instrument=self._instrument, technique=self._settings, attempts=stored
            )
            self._journal.append(Draft(Kind.STEPS_SO_FAR, kind, body, scope=self._scope(kind)))

    def _restore_steps(self, kind: str) -> None:
        """Unless a device or a setting has changed, which the steps might not survive."""
        for entry in self._journal.find(Kind.STEPS_SO_FAR, scope=self._scope(kind), newest=1):
            body = entry.read(StepsSoFar)
            if (body.instrument, body.technique) != (self._instrument, self._settings):
                return
            self._under_way[kind] = {
                name: Attempt(
                    each.at,
                    each.id,
                    step.read(RawFrames).frames(self._journal.arrays(step)),
                    each.problem,
                )
                for name, each in body.attempts.items()
                for step in self._journal.find(Kind.STEP, subjects=[each.id])
            }

    def _expires(self, record: CalibrationRecord) -> datetime:
        """Earlier by as much as the clock was set back since the record was made."""
        since_s = self._timekeeper.set_back_s - self._set_back_before_s[record.header.kind]
        return record.header.expires - timedelta(seconds=since_s)

    def _activate(self, record: CalibrationRecord, set_back_before_s: float) -> None:
        self._set_back_before_s[record.header.kind] = set_back_before_s
        super().add(record)

    def _scope(self, kind: str) -> str:
        instrument = self._instrument
        return json.dumps([instrument.id, instrument.probe_id, instrument.simulated, kind])
