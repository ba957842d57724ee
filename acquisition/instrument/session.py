"""The daemon's hold on one rig: its connection, its health and what is known about it."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from ...calibration import Technique, technique_for
from ...drivers import InstrumentError, Spectrometer
from ...protocol import (
    Check,
    Estimate,
    Exposure,
    Frames,
    Health,
    Instrument,
    Interlock,
    NoResultError,
    Reason,
    RefusedError,
    Remedy,
)
from ...spectra import MargentError
from ..settings import Settings
from ..storage.archive import Archive
from ..storage.entries import Kind, Setup
from ..storage.journal import Draft
from ..transport.work_queue import log
from .calibrations import ActiveCalibrations
from .dose import KNEE_S, Ledger, Limit
from .light import LightControl, LivingTissue
from .timekeeper import Timekeeper


@dataclass(frozen=True)
class ConnectedInstrument:
    """All that depends on which instrument answered. Swapping a device makes a new one."""

    instrument: Instrument
    technique: Technique[Any]
    calibrations: ActiveCalibrations
    setup: Setup
    ledger: Ledger | None


class RigSession:
    """Takes a connected spectrometer. Only the rig's queue calls the methods that talk to it."""

    def __init__(
        self,
        spectrometer: Spectrometer[Any, Any],
        settings: Settings,
        archive: Archive,
        timekeeper: Timekeeper,
        in_cavity: Callable[[], bool],
    ) -> None:
        self.spectrometer = spectrometer
        self.clock = spectrometer.clock
        self.settings = settings
        self.archive = archive
        self.timekeeper = timekeeper
        self.light = LightControl(
            spectrometer, settings.safety, timekeeper, settings.service.time_scale
        )
        self._needs_reconnect = False
        self._unit = self._identify()
        self._health = spectrometer.check()
        has_laser = self._unit.instrument.source is not None
        self.tissue = LivingTissue(archive, in_cavity, has_laser=has_laser)

    @property
    def unit(self) -> ConnectedInstrument:
        return self._unit

    @property
    def health(self) -> Health:
        return self._health

    @property
    def needs_arming(self) -> bool:
        has_laser = self._unit.instrument.source is not None
        return self.light.fault is not None or (has_laser and not self.light.armed_for_s)

    def may_be_lit(self) -> bool:
        has_laser = self._unit.instrument.source is not None
        in_use = self.light.armed_for_s > 0 or self.light.state != "off"
        rig = self.spectrometer
        return (has_laser and in_use) or rig.may_be_lit or rig.is_warming_up

    @property
    def max_power_mw(self) -> float:
        source = self._unit.instrument.source
        return min(self.settings.safety.max_power_mw, source.max_power_mw if source else math.inf)

    @property
    def power_ceiling_mw(self) -> float:
        """Lower on living tissue, where a usual exposure must fit within the dose."""
        ledger = self._unit.ledger if self.tissue.applies else None
        return min(self.max_power_mw, ledger.limit.typical_power_mw if ledger else math.inf)

    def stand_by(self) -> None:
        """While armed, have the rig ready for the next site."""
        exposure = self._unit.technique.first_exposure(self.power_ceiling_mw)
        if exposure is None or not self.light.armed_for_s or self._needs_reconnect:
            return
        try:
            self.spectrometer.stand_by(exposure, lambda: self.light.armed_for_s > 0)
        except InstrumentError as error:
            self.light.latch(error)
            self._needs_reconnect = True
            raise

    def poll(self) -> None:
        """Notice a fault between measurements, and reconnect after one: dark and disarmed."""
        if not self._needs_reconnect:
            self._health = self.spectrometer.check()
        if self._troubles and self.light.armed_for_s:
            trouble = self._troubles[0]
            self.light.latch(NoResultError(trouble.reason or Reason.DEVICE_FAULT, trouble.detail))
        if self._troubles or self._needs_reconnect or self.light.state == "unknown":
            self._reconnect()
        with suppress(NoResultError):  # latched, or a stop came meanwhile
            self.stand_by()

    def require_sound(self) -> None:
        """A rig with no laser needs no arming, so nothing else holds it to its last check."""
        if self._troubles or self._needs_reconnect:
            self.poll()
        for trouble in self._troubles:
            raise NoResultError(trouble.reason or Reason.DEVICE_FAULT, trouble.detail)

    def arm(self, requested_s: float) -> None:
        self._needs_reconnect |= self.light.fault is not None
        self.poll()
        if self._troubles:
            reason = self._troubles[0].reason or Reason.DEVICE_FAULT
            details = " ".join(f"{check.name}: {check.detail}" for check in self._troubles)
            lead = "Cannot arm" if self._unit.instrument.source else "The fault remains"
            raise RefusedError(reason, f"{lead}. {details}")
        if self.tissue.declared:
            self._require_fit_for_patients()
        self.light.arm(requested_s)
        log.info("Armed for %s tissue", "living" if self.tissue.applies else "excised")
        try:
            self.stand_by()
        except NoResultError as error:
            raise RefusedError(error.reason, f"Cannot arm. {error.detail}") from error

    def require_light_allowed(self) -> None:
        if fault := self.light.fault:
            raise RefusedError(fault.reason, fault.detail, Remedy.CLEAR_FAULT)
        if self.needs_arming:
            raise RefusedError("not-armed", "The laser is not armed.", Remedy.ARM)
        if self.tissue.applies:
            self._require_fit_for_patients()

    def expect_job(self, *, renew_arming: bool) -> None:
        if renew_arming:
            self.light.renew()
        self.spectrometer.give_way()

    def store_reservation(self, subject: str, estimate: Estimate) -> None:
        """Before light falls on living tissue, so that the next run knows of it."""
        self.archive.journal.append(Draft(Kind.LIGHT, subject, estimate))

    def acquire(self, exposure: Exposure, stop: threading.Event, *, lit: bool) -> Frames:
        """Only for the `ExposureGuard`. It ends dark or with the fault latched."""
        if lit:
            self.light.note_lit()
        try:
            frames = self.spectrometer.acquire(exposure, stop)
        except Exception as error:
            if isinstance(error, InstrumentError):
                self.light.latch(error)
            elif not isinstance(error, MargentError):
                detail = "The driver failed; the daemon's log says where."
                self.light.latch(NoResultError(Reason.INTERNAL_ERROR, detail))
            with suppress(NoResultError):  # latched; the first cause is the one to report
                self.light.darken()
            self._needs_reconnect |= self.light.fault is not None
            raise
        self.light.note_dark()
        return frames

    @property
    def _troubles(self) -> list[Check]:
        return [check for check in self._health.checks if not check.ok]

    def _require_fit_for_patients(self) -> None:
        if (source := self._unit.instrument.source) is None:
            return
        remedy = Remedy.END_LIVING if self.tissue.declared else None
        if not source.device_timed:
            problem = "Living tissue needs a shutter that closes on its own timer. Fit one."
            raise RefusedError("unsafe", problem, remedy)
        if (interlock := self._health.interlock) is not Interlock.CLOSED:
            problem = f"Living tissue needs a closed interlock; this one is {interlock}."
            raise RefusedError("unsafe", problem, remedy)

    def _reconnect(self) -> None:
        self._needs_reconnect = True  # until it is known, and stored, which instrument answers
        try:
            self.spectrometer.connect()
        except NoResultError as error:
            failure = Check(name="connection", ok=False, detail=error.detail, reason=error.reason)
            self._health = Health(interlock=Interlock.UNKNOWN, checks=(failure,))
            if self.spectrometer.may_be_lit and self.light.state != "unknown":
                with suppress(NoResultError):  # latched, and the status shows it
                    self.light.darken()
            return
        self.light.note_dark()  # connecting switches off and reads that back
        if self.spectrometer.describe() != self._unit.instrument:
            log.warning("Another instrument answered; earlier calibrations may not apply")
            self._unit = self._identify()
        self._health = self.spectrometer.check()
        self._needs_reconnect = False

    def _identify(self) -> ConnectedInstrument:
        instrument, journal = self.spectrometer.describe(), self.archive.journal
        kind = technique_for(instrument)
        technique = kind(self.settings.technique_as(kind.Settings), instrument)
        setup = Setup(
            software=version("margent"),
            instrument=instrument,
            technique=technique.settings.model_dump(mode="json"),
            settings=self.settings.model_dump(mode="json", exclude={"technique"}),
        )
        journal.append(Draft(Kind.SETUP, setup.id, setup))
        calibrations = ActiveCalibrations(self.archive, technique, self.timekeeper)
        return ConnectedInstrument(
            instrument, technique, calibrations, setup, self._ledger(instrument)
        )

    def _ledger(self, instrument: Instrument) -> Ledger | None:
        if instrument.source is None:
            return None
        limit = Limit(instrument.source, self.settings.safety)
        if last := self.archive.journal.find(Kind.LIGHT, newest=1):
            # No clock spans a restart safely. Assume that the last reservation starts now and
            # uses the whole limit: the pause that follows clears it.
            light_s = last[0].read(Estimate).light_s
            return Ledger(limit, closed_until_s=self.clock.now_s() + light_s + KNEE_S)
        return Ledger(limit)
