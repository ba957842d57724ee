"""The commands that need the journal but no probe. They work with or without a daemon."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ...calibration import CalibrationHeader
from ...protocol import Arrays, Message, RefusedError, commands, study
from ..instrument.calibrations import summary
from ..measuring.outcomes import recover
from ..measuring.worker_supervisor import WorkerSupervisor
from ..storage.archive import Archive
from ..storage.data_dir import holding
from ..storage.journal import JOURNAL_FILE, Journal
from ..transport.auth import CurveAuth
from ..transport.handlers import handlers_of, handles
from . import labels, meanings
from .cases import CaseBook
from .compare import compare
from .erasure import erase
from .models import ModelRegistry
from .worklist import worklist

Reply = tuple[Message, Arrays]


class StudyCommands:
    """A handler takes the command, and its arrays too if the command has any."""

    def __init__(self, archive: Archive, cases: CaseBook, models: ModelRegistry) -> None:
        self._archive = archive
        self._cases = cases
        self._models = models
        self.handlers = handlers_of(self, cases, models)

    def answer(self, command: commands.Command, arrays: Arrays) -> Reply:
        if command.between_cases:
            self._cases.require_between_cases()
        handler = self.handlers[type(command)]
        reply = handler(command, arrays) if command.has_arrays else handler(command)
        return (reply, {}) if isinstance(reply, Message) else reply

    @handles(commands.GetSpectrum)
    def _spectrum(self, query: commands.GetSpectrum) -> Reply:
        return self._archive.spectrum(query.measurement)

    @handles(commands.ListMeasurements)
    def _measurements(self, query: commands.ListMeasurements) -> Message:
        page = self._archive.page(**dict(query))
        return commands.Measurements(measurements=tuple(each.shown() for each in page))

    @handles(commands.ListCalibrations)
    def _calibrations(self, query: commands.ListCalibrations) -> Message:
        entries = self._archive.calibration_entries(query.kind, query.limit)
        found = (summary(entry.subject, entry.read(CalibrationHeader)) for entry in entries)
        return commands.Calibrations(calibrations=tuple(found))

    @handles(study.GetWorklist)
    def _worklist(self, query: study.GetWorklist) -> Message:
        return worklist(self._archive, query)

    @handles(study.ImportLabels)
    def _import_labels(self, command: study.ImportLabels) -> Message:
        return self._relabelled(labels.import_labels(self._archive, command))

    @handles(study.WithdrawLabel)
    def _withdraw_label(self, command: study.WithdrawLabel) -> Message:
        return self._relabelled(labels.withdraw(self._archive, command))

    @handles(study.CorrectMeaning)
    def _correct_meaning(self, command: study.CorrectMeaning) -> Message:
        return self._relabelled(labels.correct_meaning(self._archive, command))

    @handles(study.ListMeanings)
    def _meanings(self, query: study.ListMeanings) -> Message:
        return meanings.listing(self._archive)

    def _relabelled(self, report: study.LabelReport) -> Message:
        self._cases.reload()
        return report

    @handles(study.ErasePatient)
    def _erase(self, command: study.ErasePatient) -> Message:
        try:
            return erase(self._archive, command)
        finally:
            self._cases.note_last_closed()

    @handles(study.AddModel)
    def _add_model(self, command: study.AddModel, arrays: Arrays) -> Message:
        if "file" not in arrays:
            raise RefusedError("malformed", "Send the model's bytes as the array `file`.")
        report = arrays["report"].tobytes() if "report" in arrays else None
        return self._models.add(command.name, arrays["file"].tobytes(), report)

    @handles(study.ListModels)
    def _list_models(self, query: study.ListModels) -> Message:
        return self._models.listing()

    @handles(study.GetModel)
    def _model(self, query: study.GetModel) -> Reply:
        entry = self._models.find(query.model)
        return entry, self._models.files(entry.card.hash)

    @handles(study.CompareModel)
    def _compare(self, query: study.CompareModel) -> Message:
        return compare(self._archive, self._models.find(query.model).card.hash)


@contextmanager
def study_without_daemon(data_dir: Path, *, may_create: bool = False) -> Iterator[StudyCommands]:
    """Raises `InUseError` if a daemon holds the folder; send it the command then."""
    path = data_dir / JOURNAL_FILE
    if not may_create:  # a mistyped folder must not read as an empty study
        Journal(path).close()
    writable = not path.exists() or all(os.access(each, os.W_OK) for each in (data_dir, path))
    with ExitStack() as held:
        if writable:
            held.enter_context(holding(data_dir))
        archive = held.enter_context(Archive(Journal(path, writable=writable)))
        if writable:
            recover(archive.journal)
        auth = held.enter_context(closing(CurveAuth()))
        models = ModelRegistry(archive, held.enter_context(closing(WorkerSupervisor(auth))), None)
        yield StudyCommands(archive, CaseBook(archive), models)
