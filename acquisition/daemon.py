"""The headless service: wires the rig, journal, worker and sockets together."""

import threading
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..drivers import Spectrometer
from ..drivers.rigs.folder import FolderRig
from ..protocol import Check, Measurement, Message, Reason, RefusedError, Status, commands, study
from ..protocol.connection import CONNECTION_FILE
from ..protocol.wire import MAX_FRAME_BYTES
from ..spectra import MargentError, read_whole
from ..spectra.files import despite_readers
from .instrument.arming import Arming
from .instrument.guardian import Guardian
from .instrument.jobs import JobRunner
from .instrument.light import end_warm_up
from .instrument.session import RigSession
from .instrument.stop import StopSwitch
from .instrument.timekeeper import Timekeeper
from .measuring.measure import MeasurementLoop
from .measuring.outcomes import Recorder, recover
from .measuring.outlets import Outlets, Stage
from .measuring.presses import LastPress
from .measuring.preview import Previewer
from .measuring.procedures import Procedures
from .measuring.scoring import Scoring
from .measuring.worker_supervisor import WorkerSupervisor
from .settings import Settings
from .storage.archive import Archive
from .storage.data_dir import Keys, check_disk, holding, logging_to
from .storage.database import StorageError
from .storage.journal import JOURNAL_FILE, Journal
from .storage.owner_only import write_private
from .study.cases import CaseBook
from .study.commands import StudyCommands
from .study.models import ModelRegistry, brief
from .study.scope import wrong_organ
from .transport.auth import CurveAuth
from .transport.handlers import handlers_of, handles
from .transport.server import Handler, Request, Server
from .transport.status_publisher import StatusPublisher
from .transport.work_queue import WorkQueue, log

if TYPE_CHECKING:
    from .watching.receiver import FileReceiver


class Daemon:
    """Serves from construction until `close`, on threads of its own. Starts dark and disarmed.

    `spectrometer` replaces the rig that the settings name with one that ends with this process,
    as a replay or a simulation does, and so needs no guardian. With a `connection_file` of its
    own, ordinary clients do not find this daemon.
    """

    def __init__(
        self,
        settings: Settings,
        data_dir: Path,
        *,
        model: Path | None = None,
        spectrometer: Spectrometer[Any, Any] | None = None,
        stage: Stage | None = None,
        connection_file: Path | None = None,
    ) -> None:
        self.data_dir = data_dir
        self.connection_file = connection_file or data_dir / CONNECTION_FILE
        self.shutdown_requested = threading.Event()
        self._settings = settings
        self._check_disk = partial(check_disk, data_dir, settings.service.min_free_mb)
        self._guardian: Guardian | None = None
        self._receiver: FileReceiver | None = None
        with ExitStack() as parts:
            if spectrometer is None:
                spectrometer = settings.new_rig()
                if not isinstance(spectrometer, FolderRig):
                    # It closes last, so that the devices are free if it has to try them.
                    self._guardian = parts.enter_context(closing(Guardian(settings, data_dir)))
            self._assemble(parts, spectrometer, model, stage)
            self._parts = parts.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._parts.close()

    def status(self) -> Status:
        """From memory alone, so that it answers whatever the devices and the disk are doing."""
        rig, job, card = self._rig, self._jobs.job, self._scorer.card
        light, calibrations, now = rig.light, rig.unit.calibrations, rig.clock.utc()
        press = self._last_press.status()  # first, so that the rest is at least as new
        if case := self._cases.status():
            case = case.model_copy(update={"notice": self._cases.notice(living=rig.tissue.applies)})
        checks = [*rig.health.checks, self._disk, self._recorder.check(), self._scorer.check()]
        checks += [part.check() for part in (self._guardian, self._receiver) if part]
        checks += calibrations.checks(now, in_case=case is not None)
        if light.state == "unknown":
            detail = "The laser may still be on. Turn it off at its key."
            checks.append(Check(name="light", ok=False, detail=detail))
        return Status(
            ready=all(check.ok for check in checks),
            checks=tuple(checks),
            instrument=rig.unit.instrument,
            interlock=rig.health.interlock,
            armed=light.armed_for_s > 0,
            armed_for_s=light.armed_for_s,
            living=rig.tissue.applies,
            light=light.state,
            fault=light.fault,
            activity=job.activity if job else "idle",
            procedures=calibrations.states(now),
            model=card and brief(card),
            case=case,
            last_closed_case=self._cases.last_closed,
            press=press,
            last_number=self._recorder.last_number,
            revision=self._cases.amendments,
        )

    def _assemble(
        self,
        parts: ExitStack,
        spectrometer: Spectrometer[Any, Any],
        model: Path | None,
        stage: Stage | None,
    ) -> None:
        """Parts close in reverse: the light goes off and outcomes are stored before sockets go."""
        settings, data_dir = self._settings, self.data_dir
        parts.enter_context(holding(data_dir, spectrometer.settings.addresses()))
        self.connection_file.unlink(missing_ok=True)  # left by a crash
        parts.callback(despite_readers, lambda: self.connection_file.unlink(missing_ok=True))
        parts.enter_context(logging_to(data_dir))
        parts.callback(log.info, "Shut down")
        parts.callback(spectrometer.close)
        parts.callback(end_warm_up, spectrometer)
        spectrometer.connect()  # first, so that a laser left lit goes off whatever the disk does
        journal = parts.enter_context(Journal(data_dir / JOURNAL_FILE, writable=True))
        recover(journal)
        archive, timekeeper = Archive(journal), Timekeeper(spectrometer.clock, journal)
        self._recorder = Recorder(journal, self._announce)
        self._cases = CaseBook(archive, settings.service.case_idle_s, timekeeper.now_s)
        rig = self._rig = RigSession(
            spectrometer, settings, archive, timekeeper, self._cases.in_cavity
        )
        parts.callback(self._keep_house)
        auth = parts.enter_context(closing(CurveAuth()))
        server = self._server = Server(auth, Keys.of(data_dir), settings.service)
        parts.callback(server.close)
        self._publisher = StatusPublisher(lambda: server.publish(self.status()), server.wake)
        self._last_press = LastPress(rig, self._cases, self._publisher.note_change)
        # On a queue of its own, which a client that keeps asking cannot keep from being idle.
        parts.callback(WorkQueue("housekeeping", self._keep_house).close)
        queues = {
            name: parts.enter_context(closing(WorkQueue(name)))
            for name in ("queries", "slow-queries")
        }
        stop = parts.enter_context(closing(StopSwitch(rig.light, self.shutdown_requested)))
        jobs = self._jobs = parts.enter_context(closing(JobRunner(rig, stop)))
        queues["commands"] = parts.enter_context(closing(WorkQueue("commands")))
        self._scorer = parts.enter_context(closing(WorkerSupervisor(auth)))
        parts.callback(jobs.halt)
        self._models = ModelRegistry(archive, self._scorer, rig.unit.instrument)
        self._load_model(model)
        self._keep_house()
        outlets = Outlets(server.publish, self._last_press, stage or (lambda sample: None))
        self._study = StudyCommands(archive, self._cases, self._models)
        self._procedures = Procedures(rig, jobs, journal, outlets)
        scoring = Scoring(self._scorer, self._recorder, self._cases, jobs.later)
        shared = self._recorder, scoring, self._cases, outlets, self._check_disk
        self._handlers: dict[type[commands.Command], Handler] = handlers_of(
            self,
            stop,
            Arming(rig, jobs, self._guardian),
            MeasurementLoop(rig, jobs, *shared),
            self._procedures,
            Previewer(rig, jobs, outlets),
        )
        if isinstance(spectrometer, FolderRig):
            from .watching.filing import Filing  # with every reader, which other rigs do without
            from .watching.receiver import FileReceiver

            filing = Filing(rig, *shared)
            self._receiver = FileReceiver(
                spectrometer.settings, filing, queues["commands"], data_dir
            )
            self._handlers |= handlers_of(parts.enter_context(closing(self._receiver)))
        if self._guardian is not None:
            self._guardian.watch(rig.may_be_lit)
        known = dict.fromkeys((*self._handlers, *self._study.handlers), self._answer)
        server.start(known, queues, self._tick, self._show_refusal)
        write_private(self.connection_file, server.connection)
        log.info("Run %s serves %s", server.run_id, self._rig.unit.instrument.id)

    def _load_model(self, path: Path | None) -> None:
        key = self._models.active()
        if path is not None:
            try:
                key = self._models.add(
                    path.name[:80], read_whole(path, MAX_FRAME_BYTES, "a model")
                ).card.hash
            except RefusedError as error:
                raise MargentError(f"{path}: {error}") from None
        if (case := self._cases.current) and case.header.model not in (None, key):
            if path is not None:
                raise MargentError(
                    "The open case began with another model, and keeps it. Start without "
                    "--model, or close the case first."
                )
            key = case.header.model
        self._models.load(key)

    def _answer(self, command: commands.Command, request: Request) -> Message | None:
        if command.needs_idle:
            self._jobs.require_idle()
            self._recorder.flush()
        if handler := self._handlers.get(type(command)):
            return handler(command, request)
        reply = self._study.answer(command, request.packet.arrays)
        if not command.read_only:
            self._last_press.review(confirmed=isinstance(command, study.ConfirmCase))
        return request.reply(*reply)

    @handles(commands.GetStatus)
    def _get_status(self, query: commands.GetStatus, request: Request) -> Message:
        return self.status()

    @handles(study.OpenCase)
    def _open_case(self, command: study.OpenCase, request: Request) -> Message:
        unit, card = self._rig.unit, self._scorer.card if command.use_model else None
        scope = self._models.require_approved(card.hash) if card else study.ModelScope()
        if wrong_organ(scope, command.organ):
            card = None
        header = study.CaseHeader(
            opening=command,
            opened=datetime.now(UTC),
            model=card and card.hash,
            simulated=unit.instrument.simulated,
            scope=scope,
            validated_sites=card and card.validated_sites,
            scan_lists=unit.technique.scan_lists(card and card.wavenumbers_cm1),
        )
        return self._cases.open(header)

    def _announce(self, measurement: Measurement) -> None:
        self._cases.enter(measurement)
        self._server.publish(measurement.shown())
        self._last_press.finish(measurement)
        if measurement.reason not in (None, Reason.NO_MODEL):
            log.info("Measurement %s gave no result: %s", measurement.number, measurement.reason)

    def _show_refusal(self, request: Request, refusal: commands.Refused) -> None:
        command = request.packet.body
        if refusal.code == "busy":  # every screen says so already
            return
        if isinstance(command, commands.Measure):
            self._last_press.refuse(request.id, refusal, command.place)
        elif isinstance(command, commands.RunStep) and self._procedures.is_press(command):
            self._last_press.refuse(request.id, refusal)

    def _tick(self) -> None:
        self._jobs.watch()
        self._publisher.tick()

    def _keep_house(self) -> None:
        self._disk = self._check_disk()
        with suppress(StorageError):  # the status shows it, and the next pause tries again
            self._recorder.tend()
            self._rig.unit.calibrations.store_failures()
            self._rig.unit.calibrations.store_expiries(self._rig.clock.utc())
