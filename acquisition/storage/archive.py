"""Reads the journal as measurements, spectra and calibrations, with or without a daemon."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json

from ...calibration import CalibrationHeader, CalibrationRecord, Technique, technique_for
from ...protocol import Arrays, Measurement, Outcome, Reason, RefusedError, Remedy, Spectrum, study
from ...protocol.commands import PAGE_SIZE, CalibrationSummary
from ...spectra import Spectra
from .chain import changed
from .database import StorageError
from .entries import NOT_CONFIRMED, STORED_LATE, Kind, LateScore, OriginalFile, RawFrames, Setup
from .journal import JOURNAL_FILE, Entry, Journal

_SUMMARY_KEYS = tuple(CalibrationSummary.model_fields)
_CASES_AT_ONCE = 20
_LATE_SCORE = "A score came after the deadline"


class Archive:
    """Measurements come with their notes, corrections and labels applied, and are not blinded."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        # Thousands of measurements in a row share these, and no entry ever changes.
        self._technique = lru_cache(4)(self._read_technique)
        self._calibration = lru_cache(16)(self._read_calibration)

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        return cls(Journal(data_dir / JOURNAL_FILE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.journal.close()

    @property
    def last_number(self) -> int:
        return self.journal.last_number(Kind.OUTCOME, Kind.ERASED)

    @cached_property
    def lost(self) -> list[int]:
        """The places of the entries that a salvage could not save."""
        return [entry.seq for entry in self.journal.find(Kind.LOST)]

    def since_last_loss(self, entries: Iterable[Entry]) -> list[Entry]:
        """What an earlier entry put in force, a lost one may have ended."""
        return [entry for entry in entries if not self.lost or entry.seq > self.lost[-1]]

    def named(self, kind: Kind, subject: str) -> Entry:
        """An entry that another one refers to."""
        for entry in self.journal.find(kind, subjects=[subject]):
            return entry
        raise _missing(kind, subject)

    def measurements(self, after: int = 0) -> Iterator[Measurement]:
        while page := self.page(after=after):
            yield from page
            after = page[-1].number

    def page(
        self,
        after: int = 0,
        before: int | None = None,
        newest_first: bool = False,
        limit: int = PAGE_SIZE,
    ) -> list[Measurement]:
        return self._amended(
            self.journal.numbered(
                Kind.OUTCOME, after=after, before=before, newest_first=newest_first, limit=limit
            )
        )

    def newest(self, count: int) -> Iterator[Measurement]:
        """Oldest first."""
        found = self.journal.numbered(Kind.OUTCOME, newest_first=True, limit=count)
        return self.measurements(found[-1].read(Measurement).number - 1 if found else 0)

    def of_case(self, case: str) -> list[Measurement]:
        return self._amended(self.journal.find(Kind.OUTCOME, scope=case))

    def of_cases(self, cases: Sequence[str]) -> Iterator[Measurement]:
        """Case by case, and oldest first within each."""
        for start in range(0, len(cases), _CASES_AT_ONCE):
            some = cases[start : start + _CASES_AT_ONCE]
            outcomes = self.journal.within(Kind.OUTCOME, some)
            yield from self._amended(sorted(outcomes, key=lambda entry: some.index(entry.scope)))

    def measurement(self, measurement_id: str) -> Measurement:
        return self._amended([self._entry(Kind.OUTCOME, measurement_id)])[0]

    def spectrum(self, measurement_id: str) -> tuple[Spectrum, Arrays]:
        entry = self._entry(Kind.SPECTRUM, measurement_id)
        return entry.read(Spectrum), self.journal.arrays(entry)

    def original_files(self, measurement_id: str) -> dict[str, bytes]:
        """By name, the files that it was read from, and those that were used to read them."""
        subjects = [self._entry(Kind.REQUEST, measurement_id).subject]
        if frames := self.journal.get(Kind.FRAMES, measurement_id):
            subjects.append(frames.read(RawFrames).setup)
        return {
            entry.read(OriginalFile).name: content.tobytes()
            for entry in self.journal.find(Kind.FILE, subjects=subjects)
            for content in self.journal.arrays(entry).values()
        }

    def calibrations(self) -> list[CalibrationRecord]:
        return [self.record(entry) for entry in self.journal.find(Kind.CALIBRATION)]

    def calibration_summaries(self) -> Iterator[dict[str, Any]]:
        """Each as the JSON of a `CalibrationSummary`. A tip check precedes every infrared site, so
        there may be too many to build as objects.
        """
        for entry in self.journal.each(Kind.CALIBRATION):
            try:
                header = from_json(entry.body)
                passed = all(finding["ok"] for finding in header["findings"])
                header |= {"id": entry.subject, "passed": passed}
                yield {name: header[name] for name in _SUMMARY_KEYS}
            except (ValueError, KeyError):
                raise changed(entry.seq) from None

    def calibration_entries(self, kind: str | None, newest: int) -> list[Entry]:
        """Oldest first. A record's scope is a JSON list that ends with its kind."""
        ending = kind and json.dumps([kind])[1:]
        return self.journal.find(Kind.CALIBRATION, scope_ending=ending, newest=newest)

    def record(self, entry: Entry) -> CalibrationRecord:
        return CalibrationRecord(entry.read(CalibrationHeader), self.journal.arrays(entry))

    def recompute(self, measurement: Measurement) -> Spectra | None:
        """The spectrum again, from raw frames, calibrations and settings as they were stored.

        None if the collection never finished. Raises `NoResultError` where a gate does.
        """
        entry = self.journal.get(Kind.FRAMES, measurement.id)
        if entry is None and measurement.reason is None:
            raise _missing(Kind.FRAMES, measurement.id)
        if entry is None or not (recording := entry.read(RawFrames)).complete:
            return None
        references = {
            kind: self._calibration(key) for kind, key in measurement.calibrations.items()
        }
        taken = recording.frames(self.journal.arrays(entry))
        return self._technique(recording.setup).spectrum(taken, references)

    def _read_technique(self, setup_id: str) -> Technique[Any]:
        setup = self.named(Kind.SETUP, setup_id).read(Setup)
        kind = technique_for(setup.instrument)
        return kind(kind.Settings.model_validate(setup.technique), setup.instrument)

    def _read_calibration(self, record_id: str) -> CalibrationRecord:
        return self.record(self.named(Kind.CALIBRATION, record_id))

    def _entry(self, kind: Kind, measurement_id: str) -> Entry:
        if entry := self.journal.get(kind, measurement_id):
            return entry
        raise RefusedError(
            "not-found",
            f"No {kind} is stored for measurement {measurement_id}.",
            Remedy.LIST_MEASUREMENTS,
        )

    def _amended(self, outcomes: Sequence[Entry]) -> list[Measurement]:
        found = {entry.subject: entry.read(Measurement) for entry in outcomes}

        def about(kind: Kind, subjects: Sequence[str]) -> list[Entry]:
            return self.journal.find(kind, subjects=subjects) if subjects else []

        def amend(key: str, **update: object) -> None:
            found[key] = found[key].model_copy(update=update)

        # In this order, since an outcome is settled only after its annotation is stored.
        unconfirmed = self.journal.unconfirmed()
        notes = [
            study.Annotate(measurement=key, **NOT_CONFIRMED)
            for key, measurement in found.items()
            if measurement.number in unconfirmed
        ]
        notes += [entry.read(study.Annotate) for entry in about(Kind.ANNOTATION, [*found])]
        withdrawals = dict[str, str]()
        for note in notes:
            key = note.measurement
            if any(each.items() <= dict(note).items() for each in (STORED_LATE, NOT_CONFIRMED)):
                withdrawals[key] = note.text
            if note.void:
                amend(key, void=f"{note.text} ({note.by})")
            else:
                amend(key, notes=(*found[key].notes, f"{note.text} ({note.by})"))
        for entry in about(Kind.NAME, [key for key, m in found.items() if not m.site]):
            amend(entry.subject, sample_id=entry.read(study.NameSample).name)
        for entry in about(Kind.LATE_SCORE, [key for key, m in found.items() if m.reason]):
            late = "" if found[entry.subject].blind else f": {entry.read(LateScore).verdict.score}"
            note = f"{_LATE_SCORE}{late}"
            amend(entry.subject, notes=(*found[entry.subject].notes, note))

        codes = [*{m.site.code for m in found.values() if m.site}]
        newest = {entry.subject: entry for entry in about(Kind.LABEL, codes)}
        # A few diagnoses label all the sites, so each is parsed once.
        distinct = {entry.body: entry for entry in newest.values()}
        labels = {body: entry.read(study.LabelEntry).label for body, entry in distinct.items()}
        moves = {e.subject: e.read(study.Correction).change for e in about(Kind.CORRECTION, codes)}
        cases = [*{m.site.case for m in found.values() if m.site}]
        patients = {
            entry.subject: entry.read(study.PatientCorrection).change.patient
            for entry in about(Kind.PATIENT_CORRECTION, cases)
        }
        for key, measurement in found.items():
            if (site := measurement.site) is None:
                continue
            update = {"patient": patients[site.case]} if site.case in patients else {}
            if move := moves.get(site.code):
                update |= {"specimen": move.specimen, "face": move.face}
            if update:
                amend(key, site=site.model_copy(update=update))
            if site.code in newest:
                amend(key, label=labels[newest[site.code].body])
        return [
            _withdrawn(m, withdrawals[key]) if key in withdrawals else m for key, m in found.items()
        ]


def _withdrawn(late: Measurement, why: str) -> Measurement:
    """A program that reads only the outcome must not clear a site by a late negative.

    While a blind case hides the call, a no-result for negatives alone would give it away.
    """
    if late.shown().outcome is not Outcome.NON_TUMOUR:
        return late
    lead = _LATE_SCORE if why == STORED_LATE["text"] else "The score was withdrawn"
    return late.model_copy(
        update={
            "outcome": Outcome.NO_RESULT,
            "reason": Reason.DEADLINE,
            "action": Reason.DEADLINE.action,
            "detail": f"The result was {why.lower()}. Repeat the measurement.",
            "score": None,
            "tissue": None,
            "notes": (*late.notes, f"{lead}: {late.score}"),
        }
    )


def _missing(kind: Kind, subject: str) -> StorageError:
    return StorageError(
        f"The journal lacks the {kind} entry {subject}. Run `margent salvage --with BACKUP`."
    )
