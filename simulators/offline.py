"""Calibrate and measure on a simulated bench with no daemon, for training sets and tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np

from ..calibration import CalibrationError, CalibrationRecord, Recipe, technique_type
from ..drivers import Spectrometer
from ..protocol import Estimate, Exposure, Frames, NoResultError, Reason
from ..spectra import Spectra
from ..spectra.progress import Progress, no_progress
from .bench import Bench, open_bench
from .samples import Sample, Tissue


class BenchProbe:
    """A `Probe` over any connected spectrometer. Time is counted by the rig's own estimates."""

    def __init__(
        self,
        spectrometer: Spectrometer[Any, Any],
        *,
        power_ceiling_mw: float | None = None,
        time_s: float = math.inf,
    ) -> None:
        source = spectrometer.describe().source
        if power_ceiling_mw is None:
            power_ceiling_mw = source.max_power_mw if source else 0.0
        self.spectrometer = spectrometer
        self.power_ceiling_mw = power_ceiling_mw
        self.time_s = time_s
        self.spent_s = 0.0
        self.taken: list[Frames] = []

    def estimate(self, exposure: Exposure) -> Estimate:
        return self.spectrometer.estimate(exposure)

    def allows(self, *exposures: Exposure) -> bool:
        return self._refusal(exposures) is None

    def expose(self, exposure: Exposure) -> Frames:
        if refusal := self._refusal([exposure]):
            raise refusal
        self.spent_s += self.estimate(exposure).duration_s
        self.taken.append(self.spectrometer.acquire(exposure, Event()))
        return self.taken[-1]

    def _refusal(self, exposures: Sequence[Exposure]) -> NoResultError | None:
        estimates = [self.estimate(exposure) for exposure in exposures]
        if any(estimate.power_mw > self.power_ceiling_mw for estimate in estimates):
            return NoResultError(
                Reason.DOSE_LIMIT, f"The power is over {self.power_ceiling_mw:g} mW. Lower it."
            )
        if self.spent_s + sum(estimate.duration_s for estimate in estimates) > self.time_s:
            return NoResultError(
                Reason.DEADLINE, f"The exposure would end after {self.time_s:g} s. Shorten it."
            )
        return None


class PacedProbe(BenchProbe):
    """Lets each in-process exposure's time pass, so that `place(after_s=)` comes when it says."""

    def expose(self, exposure: Exposure) -> Frames:
        frames = super().expose(exposure)
        self.spectrometer.clock.skip(self.estimate(exposure).duration_s)
        return frames


class OfflineRig:
    """A bench, its technique and its calibrations, worked as an operator would work them.

    `settings` is a `[technique]` table. `spectrometer` replaces the bench's in-process one, to go
    through the real drivers; whoever passes it closes it.
    """

    def __init__(
        self,
        bench: Bench,
        settings: Mapping[str, Any] | None = None,
        *,
        spectrometer: Spectrometer[Any, Any] | None = None,
    ) -> None:
        self.bench = bench
        self.spectrometer = spectrometer or bench.in_process()
        self.spectrometer.connect()
        instrument = self.spectrometer.describe()
        kind = technique_type(instrument.modality)
        self.technique = kind(kind.Settings.model_validate(settings or {}), instrument)
        self.references: dict[str, CalibrationRecord] = {}

    def run(self, kind: str, instead: Mapping[str, Sample] | None = None) -> CalibrationRecord:
        """Run one procedure and keep its record. `instead` swaps the samples of named steps."""
        procedure = {each.kind: each for each in self.technique.procedures()}[kind]
        taken = {}
        for step in procedure.steps:
            self.bench.place((instead or {}).get(step.name, step.sample))
            probe = BenchProbe(self.spectrometer)
            self.technique.collect_step(probe, kind, step, self.references)
            taken[step.name] = probe.taken
        record = self.technique.conclude(kind, taken, self.references, self.bench.clock.utc())
        if kind == "calibration":
            self.references.clear()
        self.references[kind] = record
        return record

    def prepare(self) -> None:
        """Run each procedure whose record is missing, spent or old."""
        for procedure in self.technique.procedures():
            record = self.references.get(procedure.kind)
            if record is None or record.header.expires <= self.bench.clock.utc():
                record = self.run(procedure.kind)
            if not record.header.passed:
                failed = [finding.detail for finding in record.header.findings if not finding.ok]
                raise CalibrationError(" ".join(failed))

    def collect(
        self,
        sample: Sample,
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        *,
        power_ceiling_mw: float | None = None,
        time_s: float = math.inf,
    ) -> BenchProbe:
        """Expose one site. The probe returned holds the raw frames and the time they took."""
        self.prepare()
        self.bench.place(sample)
        probe = BenchProbe(self.spectrometer, power_ceiling_mw=power_ceiling_mw, time_s=time_s)
        self.technique.collect(probe, recipe, wavenumbers_cm1, self.references)
        return probe

    def measure(
        self,
        sample: Sample,
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        **limits: float,
    ) -> Spectra:
        """One calibrated spectrum. Raises `NoResultError` at a gate."""
        taken = self.collect(sample, recipe, wavenumbers_cm1, **limits).taken
        try:
            return self.technique.spectrum(taken, self.references)
        finally:
            for procedure in self.technique.procedures():
                if procedure.single_use:
                    del self.references[procedure.kind]

    def measure_all(
        self,
        tissues: Sequence[Tissue],
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        progress: Progress = no_progress,
    ) -> Spectra:
        """Spectra labelled with the truth. `meta["refused"]` gives each gated site's reason."""
        measured: list[tuple[str, Tissue, Spectra]] = []
        refused = {}
        for done, tissue in enumerate(tissues, start=1):
            if done > 1 and tissue.patient != tissues[done - 2].patient:
                # As in real use. A model trained on one background would learn its noise.
                self.references.pop("background", None)
            site = f"sim-{tissue.patient}-{tissue.site}"
            try:
                measured.append((site, tissue, self.measure(tissue, recipe, wavenumbers_cm1)))
            except NoResultError as error:
                refused[site] = error.reason.value
                if len(refused) == len(tissues):
                    raise
            progress("Measuring", done, len(tissues))
        return replace(
            measured[0][2],
            y=np.vstack([spectrum.y for _, _, spectrum in measured]),
            sample_ids=tuple(site for site, _, _ in measured),
            patients=tuple(f"sim-{tissue.patient}" for _, tissue, _ in measured),
            labels=tuple(tissue.truth for _, tissue, _ in measured),
            meta={"refused": refused},
        )


def cohort(patients: int, sites: int = 6, *, first_patient: int = 0) -> list[Tissue]:
    """Clean sites of each patient, non-tumour and tumour in turn."""
    return [
        Tissue(patient=patient, site=site, tumour_fraction=site % 2)
        for patient in range(first_patient, first_patient + patients)
        for site in range(sites)
    ]


def simulate(
    rig: str, tissues: Sequence[Tissue], *, seed: int = 0, progress: Progress = no_progress
) -> Spectra:
    """Calibrate a new "raman", "ftir" or "qcl" bench with default settings and measure on it."""
    with open_bench(rig, seed=seed) as bench:
        return OfflineRig(bench).measure_all(tissues, progress=progress)
