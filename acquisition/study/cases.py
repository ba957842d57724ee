"""Opens, changes and closes cases, and freezes a site's identity at the trigger."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from ...protocol import Measurement, Place, RefusedError, Remedy, Site, study
from ...protocol.commands import CaseStatus, Done, Measure
from ..storage.archive import Archive
from ..storage.entries import Kind
from ..storage.journal import Draft
from ..transport.handlers import handles
from .case import Case, case_headers, header_of, specimen_name
from .cursor import Cursor, cursor_draft, stored_cursor
from .labels import amendments
from .site_codes import new_site_code


class CaseBook:
    """At most one case is open. It survives a restart, but must then be confirmed."""

    def __init__(
        self,
        archive: Archive,
        idle_s: float = math.inf,
        now_s: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._archive = archive
        self._journal = archive.journal
        self._idle_s = idle_s
        self._now_s = now_s
        self._lock = threading.RLock()
        self._active_s = -math.inf
        self._status: CaseStatus | None = None
        self._revision = 0
        self.amendments = 0
        self._cursor = Cursor(at=study.FaceRef(specimen="A", face="none"))
        self.current: Case | None = None
        self.last_closed: str | None = None
        for entry in self._journal.find(Kind.CASE, newest=1):
            if (case := Case.load(archive, entry.subject)).header.closed is None:
                self._move(case, stored_cursor(self._journal, case))
        self.note_last_closed()

    def note_last_closed(self) -> None:
        newest = [] if self.current else self._journal.find(Kind.CASE_CLOSED, newest=1)
        self.last_closed = newest[0].subject if newest else None

    @property
    def specimen(self) -> str:
        """The one being worked through, whichever a repeated site lies on."""
        return self._cursor.at.specimen

    def in_cavity(self) -> bool:
        status = self._status
        return status is not None and status.cavity

    def status(self) -> CaseStatus | None:
        """Takes no lock, since the socket thread calls it."""
        status = self._status
        return status and status.model_copy(update={"confirmed": self._confirmed})

    def notice(self, *, living: bool) -> str:
        return case.notice(living=living) if (case := self.current) else ""

    def open(self, header: study.CaseHeader) -> Done:
        with self._lock:
            command = header.opening
            self.require_between_cases()
            if self._journal.find(Kind.CASE, subjects=[command.case.casefold()]):
                raise RefusedError("exists", f"Case {command.case!r} exists. Use a new code.")
            plan = self._checked(command.plan, None)
            command = command.model_copy(update={"patient": self._spelling(command.patient)})
            header = header.model_copy(update={"opening": command})
            self._journal.append(
                Draft(Kind.CASE, command.case.casefold(), header, scope=command.patient.casefold()),
                Draft(Kind.SPECIMEN, "A", plan, scope=command.case),
            )
            self._active_s = self._now_s()
            case = Case.load(self._archive, command.case)
            self._move(case, Cursor.at_newest_specimen(case))
            return Done()

    @handles(study.ConfirmCase)
    def confirm(self, command: study.ConfirmCase) -> Done:
        with self._lock:
            case = self._named(command.case)
            if command.patient.casefold() != case.header.opening.patient.casefold():
                raise RefusedError(
                    "wrong-patient",
                    "That is not the code of this case's patient. Check it, and type it again.",
                )
            self._active_s = self._now_s()
            return Done()

    @handles(study.CloseCase)
    def close(self, command: study.CloseCase) -> Done:
        with self._lock:
            case = self._named(command.case)
            self._journal.append(Draft(Kind.CASE_CLOSED, case.code, command, scope=case.code))
            self.current, self._status, self.last_closed = None, None, case.code
            return Done()

    @handles(study.AddSpecimen)
    def add_specimen(self, command: study.AddSpecimen) -> Done:
        with self._lock:
            case = self._named(command.case)
            name, plan = specimen_name(len(case.specimens)), self._checked(command.plan, case)
            case = replace(case, specimens={**case.specimens, name: plan})
            added = Draft(Kind.SPECIMEN, name, plan, scope=case.code)
            return self._choose(case, Cursor.at_newest_specimen(case), added)

    @handles(study.SelectFace)
    def select_face(self, command: study.SelectFace) -> Done:
        with self._lock:
            case = self._named(command.case)
            return self._choose(case, Cursor(at=case.face(command.specimen, command.face)))

    @handles(study.RepeatSite)
    def repeat_site(self, command: study.RepeatSite) -> Done:
        with self._lock:
            case = self._named(command.case)
            if command.number is not None:
                case.place_of(command.number)
            return self._choose(case, Cursor(at=self._cursor.at, repeat=command.number))

    @handles(study.CorrectSite)
    def correct(self, command: study.CorrectSite) -> Done:
        case = Case.load(self._archive, command.case)
        was = case.place_of(command.number)
        correction = study.Correction(
            time=datetime.now(UTC),
            was=study.FaceRef(specimen=was.specimen, face=was.face),
            change=command.model_copy(update=dict(case.face(command.specimen, command.face))),
        )
        site = case.sites()[command.number][0].site
        assert site is not None
        return self._amend(Draft(Kind.CORRECTION, site.code, correction, scope=case.code))

    @handles(study.CorrectPatient)
    def correct_patient(self, command: study.CorrectPatient) -> Done:
        opening = Case.load(self._archive, command.case).header.opening
        if command.patient.casefold() == opening.patient.casefold():
            raise RefusedError("invalid", f"The case belongs to {opening.patient} already.")
        right = {"case": opening.case, "patient": self._spelling(command.patient)}
        correction = study.PatientCorrection(
            time=datetime.now(UTC), was=opening.patient, change=command.model_copy(update=right)
        )
        return self._amend(
            Draft(Kind.PATIENT_CORRECTION, opening.case, correction, scope=opening.case)
        )

    @handles(study.Annotate)
    def annotate(self, command: study.Annotate) -> Done:
        self._archive.measurement(command.measurement)
        return self._amend(Draft(Kind.ANNOTATION, command.measurement, command))

    @handles(study.NameSample)
    def name_sample(self, command: study.NameSample) -> Done:
        if site := self._archive.measurement(command.measurement).site:
            raise RefusedError(
                "invalid", f"This is site {site.code} of a case. Add a note instead."
            )
        # The open case is not read again: a site may be between its commit and `enter`.
        self._journal.append(Draft(Kind.NAME, command.measurement, command))
        self.amendments += 1
        return Done()

    @handles(study.GetCase)
    def summary(self, query: study.GetCase) -> study.CaseSummary:
        case, status = Case.load(self._archive, query.case), self._status
        summary = case.summary(status.next_place if status and status.case == case.code else None)
        return summary.model_copy(
            update={"amendments": tuple(amendments(self._archive, case.code))}
        )

    @handles(study.ListCases)
    def cases(self, query: study.ListCases) -> study.Cases:
        if part := query.search.casefold():
            by_site = self._journal.scopes_with(Kind.OUTCOME, "site.code", part.upper())
            found = [
                header
                for header in case_headers(self._archive)
                if header.opening.case in by_site
                or any(
                    part in code.casefold()
                    for code in (header.opening.case, header.opening.patient)
                )
            ]
        else:
            newest = self._journal.find(Kind.CASE, newest=query.offset + query.limit)
            found = [entry.read(study.CaseHeader) for entry in newest]
        listed = (header_of(self._archive, h) for h in found[::-1][query.offset :][: query.limit])
        return study.Cases(cases=tuple(h.model_copy(update={"scan_lists": {}}) for h in listed))

    def site_for(self, command: Measure, number: int) -> Site | None:
        """The identity of the measurement that will have this number; None on the bench."""
        with self._lock:
            case, place = self.current, command.place
            if case is None and place is None:
                return None
            if case is None or place is None:
                raise _stale(
                    "No case is open." if place else "A case is open, so say which site to measure."
                )
            if not self._confirmed:
                raise RefusedError(
                    "unconfirmed",
                    "The case was left for a while, or margent restarted.",
                    Remedy.CONFIRM_CASE,
                )
            tries = case.sites().get(place.number)
            site = tries[0].site if tries else None
            expected = self._cursor.place(case)
            if command.repeat and site is not None and site.specimen == expected.specimen:
                expected = site.place
            if place != expected:
                raise _stale("The next site has changed.")
            return self.site_at(case, place, number)

    def site_at(self, case: Case, place: Place, number: int) -> Site:
        """The site that was shown as `place`, even if the case has moved on since."""
        if self._confirmed:
            self._active_s = self._now_s()
        sites, opening = case.sites(), case.header.opening
        if tries := sites.get(place.number):
            if tries[0].site and tries[0].site.place == place:
                return tries[0].site
            place = place.model_copy(update={"number": max(sites) + 1})  # another face took it
        code = new_site_code(number)
        return Site(**dict(place), patient=opening.patient, operator=opening.operator, code=code)

    def enter(self, measurement: Measurement) -> None:
        """Count a stored outcome, and move on when it completes its face."""
        with self._lock:
            case = self.current
            if case is None or measurement.site is None or measurement.site.case != case.code:
                return
            counted = replace(case, measurements=[*case.measurements, measurement])
            self._move(counted, self._cursor.after(case, measurement))

    def reload(self) -> None:
        with self._lock:
            if self.current is not None:
                self._move(Case.load(self._archive, self.current.code), self._cursor)

    def require_between_cases(self) -> None:
        if self.current is not None:
            raise RefusedError("case-open", f"A case is open: {self.current.code}. Close it first.")

    @property
    def _confirmed(self) -> bool:
        return self._now_s() - self._active_s < self._idle_s

    def _choose(self, case: Case, cursor: Cursor, *drafts: Draft) -> Done:
        self._journal.append(*drafts, cursor_draft(case, cursor))
        self._move(case, cursor)
        return Done()

    def _amend(self, draft: Draft) -> Done:
        """The cursor goes with it, since the outcomes alone would now lead somewhere else."""
        with self._lock:
            cursors = [cursor_draft(self.current, self._cursor)] if self.current else []
            self._journal.append(draft, *cursors)
            self.amendments += 1
            self.reload()
            return Done()

    def _move(self, case: Case, cursor: Cursor) -> None:
        self.current, self._cursor = case, cursor
        self._revision += 1
        place = cursor.place(case)
        last = case.measurements[-1].site if case.measurements else None
        self._status = CaseStatus(
            case=case.code,
            patient=case.header.opening.patient,
            blind=case.header.opening.blind,
            confirmed=False,
            next_place=place,
            repeating=cursor.repeat is not None,
            cavity=case.specimens[place.specimen].kind == "cavity",
            last_place=last and last.place,
            revision=self._revision,
        )

    def _spelling(self, patient: str) -> str:
        """A returning patient keeps one identity, or folds by patient would leak."""
        opened = self._journal.find(Kind.CASE, scope=patient.casefold(), newest=1)
        known = [entry.read(study.CaseHeader).opening.patient for entry in opened] + [
            entry.read(study.PatientCorrection).change.patient
            for entry in self._journal.find(Kind.PATIENT_CORRECTION)
        ]
        return next((code for code in known if code.casefold() == patient.casefold()), patient)

    def _named(self, code: str) -> Case:
        if self.current is None or self.current.code.casefold() != code.casefold():
            instead = f"The open case is {self.current.code}" if self.current else "No case is"
            raise RefusedError("stale-place", f"Case {code!r} is not open. {instead}.")
        return self.current

    @staticmethod
    def _checked(plan: study.SpecimenPlan, case: Case | None) -> study.SpecimenPlan:
        if len({face.casefold() for face in plan.faces}) < len(plan.faces):
            raise RefusedError("invalid", "Two faces have one name. Name each face once.")
        if plan.reexcises is None:
            return plan
        if case is None:
            raise RefusedError("invalid", "A case's first specimen cannot be a re-excision.")
        return plan.model_copy(update={"reexcises": case.face(**dict(plan.reexcises))})


def _stale(what: str) -> RefusedError:
    return RefusedError("stale-place", what, Remedy.CHECK_PLACE)
