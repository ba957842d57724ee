"""Removes a patient from the journal for good.

It knows no list of personal entries. Whatever is filed under one of the patient's cases,
measurements or sites goes, so a new kind of entry is erased without being named here.
"""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ...protocol import RefusedError, study
from ..storage.archive import Archive
from ..storage.backup import backups_of
from ..storage.chain import SEAL, JournalRow
from ..storage.data_dir import remove_leftovers
from ..storage.entries import Kind
from ..storage.journal import Draft
from ..storage.writer import rescued_files
from .case import case_headers
from .meanings import worded

_ERASED = "[erased]"
# These describe the rig and the models, and may share a name with a case only by chance.
_NOBODYS = {
    SEAL,
    Kind.SETUP,
    Kind.STEP,
    Kind.STEPS_SO_FAR,
    Kind.CALIBRATION,
    Kind.ERASED,
    Kind.LOST,
    Kind.ERASURE,
}
# In free text, a code such as 7 cannot be told from 7 mm.
_DISTINCTIVE = re.compile(r".{6}|^(?=.*\d)(?=.*\D).{3}")
_PATIENT_KEYS = {"patient", "was"}
_FREE_TEXT_KEYS = {"text", "reason", "notes", "name", "sample_id", "detail", "warnings"}


@dataclass(frozen=True)
class _Patient:
    code: str
    cases: set[str]
    subjects: set[str]
    """Measurement ids and site codes."""
    wordings: set[str]
    """Diagnoses that nobody else has."""

    def owns(self, row: JournalRow) -> bool:
        if row.kind == Kind.CASE:  # its scope is the patient that it was opened under
            return any(row.subject == case.casefold() for case in self.cases)
        if row.kind == Kind.MEANING:
            return row.subject in self.wordings
        return row.kind not in _NOBODYS and (
            row.scope in self.cases
            or row.subject in self.subjects
            or any(map(row.body.__contains__, self._case_fields))
        )

    @cached_property
    def _case_fields(self) -> list[str]:
        return [f'"case":{_quoted(case)}' for case in self.cases]


class _Redactor:
    """Takes the patient's codes out of other people's entries, and out of model reports."""

    def __init__(self, patient: _Patient) -> None:
        self._code = patient.code.casefold()
        codes = [patient.code, *patient.cases, *patient.subjects]
        distinctive = [code for code in codes if _DISTINCTIVE.search(code)]
        either = "|".join(map(re.escape, distinctive)) or "(?!)"
        self._mention = re.compile(rf"(?<![^\W_])(?<!-)({either})(?![^\W_]|-)", re.IGNORECASE)
        self._clues = [_quoted(c)[1:-1].casefold() for c in (patient.code, *distinctive)]

    def may_change(self, row: JournalRow) -> bool:
        body = row.body.casefold()
        return row.kind == Kind.MODEL_REPORT or any(map(body.__contains__, self._clues))

    def row(self, row: JournalRow) -> JournalRow:
        if (body := self._json(found := json.loads(row.body))) != found:
            row = row._replace(body=json.dumps(body, ensure_ascii=False, separators=(",", ":")))
        if row.kind == Kind.CASE and row.scope == self._code:
            row = row._replace(scope=None)
        if row.kind == Kind.MODEL_REPORT:
            page = re.sub(
                r"(<tr><td)?>([^<]+)", self._html_text, row.data.decode("utf-8", "replace")
            )
            if page != row.data.decode("utf-8", "replace"):
                row = row.holding({"report": np.frombuffer(page.encode(), np.uint8)})
        return row

    def text(self, text: str) -> str:
        return self._mention.sub(_ERASED, text)

    def _json(self, value: Any, key: str = "") -> Any:
        match value:
            case dict():
                return {name: self._json(each, name) for name, each in value.items()}
            case list():
                return [self._json(each, key) for each in value]
            case str() if key in _PATIENT_KEYS and value.casefold() == self._code:
                return _ERASED
            case str() if key in _FREE_TEXT_KEYS:
                # No longer than it was, or it might pass its field's limit.
                return self.text(value)[: max(len(value), 80)]
        return value

    def _html_text(self, found: re.Match[str]) -> str:
        """A report's table of patients has each one's code in the first cell of a row."""
        text = html.unescape(found[2])
        new = _ERASED if found[1] and text.casefold() == self._code else self.text(text)
        return found[0] if new == text else f"{found[1] or ''}>{html.escape(new)}"


def erase(archive: Archive, command: study.ErasePatient) -> study.Erased:
    journal = archive.journal
    journal.scrub()  # of an erasure that was cut short
    patient, measurements = _find(archive, command.patient)
    redactor = _Redactor(patient)
    changes = [*_changes(archive, patient, redactor)]
    if not changes:
        raise RefusedError(
            "not-found",
            f"The journal holds nothing of patient {command.patient!r}. See `margent case list`.",
        )
    first = changes[0].seq
    backups = [each.file for each in backups_of(journal.path.parent) if each.entries >= first]
    erased = study.Erased(
        erasure=study.Erasure(
            time=datetime.now(UTC),
            by=command.by,
            reason=redactor.text(command.reason),
            cases=len(patient.cases),
            measurements=measurements,
        ),
        models=tuple(
            entry.read(study.ModelEntry)
            for entry in journal.find(Kind.MODEL)
            if measurements and entry.seq > first
        ),
        backups=tuple(dict.fromkeys([*backups, *map(str, rescued_files(journal.path))])),
        bench=_on_the_bench(archive, changes),
        done=not command.dry_run,
    )
    if erased.done:
        journal.rewrite(changes, Draft(Kind.ERASURE, "", erased.erasure))
        journal.scrub()
        remove_leftovers(journal.path.parent)
    return erased


def erasures(archive: Archive) -> list[study.Erasure]:
    return [entry.read(study.Erasure) for entry in archive.journal.find(Kind.ERASURE)]


def _find(archive: Archive, code: str) -> tuple[_Patient, int]:
    """The patient, and the number of their measurements."""
    openings = (header.opening for header in case_headers(archive))
    cases = {each.case for each in openings if each.patient.casefold() == code.casefold()}
    made = [measurement for case in cases for measurement in archive.of_case(case)]
    sites = {measurement.site.code for measurement in made if measurement.site}
    own, others = set[str](), set[str]()
    for wording, entry in worded(archive.journal.find(Kind.LABEL)):
        (own if entry.subject in sites else others).add(wording)
    return _Patient(code, cases, sites | {each.id for each in made}, own - others), len(made)


def _changes(archive: Archive, patient: _Patient, redactor: _Redactor) -> Iterator[JournalRow]:
    for row in archive.journal.rows():
        if patient.owns(row):
            # An outcome's number stays taken, or a later measurement could be given it.
            number = row.number if row.kind == Kind.OUTCOME else None
            yield JournalRow(row.seq, "", Kind.ERASED, str(row.seq), number=number, hash=row.hash)
        elif row.kind not in _NOBODYS - {Kind.ERASURE} and redactor.may_change(row):
            whole = archive.journal.row(row.seq)
            if (redacted := redactor.row(whole)) != whole:
                yield redacted


def _on_the_bench(archive: Archive, changes: list[JournalRow]) -> tuple[int, ...]:
    """A mention does not show whose spectrum it is, so these are named and not erased."""
    subjects = {row.subject for row in changes if row.kind != Kind.ERASED}
    made = (archive.measurement(id_) for id_ in subjects if archive.journal.get(Kind.OUTCOME, id_))
    return tuple(sorted(each.number for each in made if each.site is None))


def _quoted(code: str) -> str:
    return json.dumps(code, ensure_ascii=False)
