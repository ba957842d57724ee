"""Calibrate and measure on a simulated bench with no daemon, for training sets and tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from threading import Event
from typing import Any

import numpy as np

from ..calibration import (
    CalibrationError,
    CalibrationRecord,
    CalibrationsInForce,
    ExposureBudget,
    Recipe,
    technique_type,
)
from ..drivers import Spectrometer
from ..protocol import Estimate, Exposure, Frames, NoResultError
from ..spectra import Spectra
from ..spectra.progress import Progress, no_progress
from .bench import Bench, open_bench
from .samples import Sample, Tissue

_SITES_A_BENCH = 750
"""Enough to repay starting a process and calibrating in it."""


class OfflineBudget(ExposureBudget):
    """Over any connected spectrometer. Time is counted by the rig's own estimates."""

    def __init__(
        self,
        spectrometer: Spectrometer[Any, Any],
        *,
        power_ceiling_mw: float = math.inf,
        time_s: float = math.inf,
    ) -> None:
        super().__init__(power_ceiling_mw, time_s)
        self.spectrometer = spectrometer
        self._estimates: dict[Exposure, Estimate] = {}

    def estimate(self, exposure: Exposure) -> Estimate:
        if (known := self._estimates.get(exposure)) is None:
            known = self._estimates[exposure] = self.spectrometer.estimate(exposure)
        return known

    def expose(self, exposure: Exposure) -> Frames:
        self._spend(self.estimate(exposure))
        self._estimates.clear()  # they depend on the state that an exposure leaves
        self.taken.append(self.spectrometer.acquire(exposure, Event()))
        return self.taken[-1]


class OfflineRig:
    """A bench, its technique and its calibrations, worked as an operator would work them.

    `settings` is a `[technique]` table. `spectrometer` replaces the bench's in-process one, to go
    through the real drivers; whoever passes it closes it. `calibration` is one already made.
    """

    def __init__(
        self,
        bench: Bench,
        settings: Mapping[str, Any] | None = None,
        *,
        spectrometer: Spectrometer[Any, Any] | None = None,
        calibration: CalibrationRecord | None = None,
    ) -> None:
        self.bench = bench
        self.spectrometer = spectrometer or bench.in_process()
        self.spectrometer.connect()
        instrument = self.spectrometer.describe()
        kind = technique_type(instrument.modality)
        self.technique = kind(kind.Settings.model_validate(settings or {}), instrument)
        self._calibrations = CalibrationsInForce(self.technique)
        if calibration:
            self._calibrations.add(calibration)

    @property
    def references(self) -> dict[str, CalibrationRecord]:
        return self._calibrations.records

    def run(self, kind: str, instead: Mapping[str, Sample] | None = None) -> CalibrationRecord:
        """Run one procedure and keep its record. `instead` swaps the samples of named steps."""
        calibrations, clock = self._calibrations, self.bench.clock
        for step in (procedure := calibrations.procedures[kind]).steps:
            self.bench.place((instead or {}).get(step.name, step.sample))
            calibrations.begin_step(procedure, step, clock.utc())
            budget = OfflineBudget(self.spectrometer)
            self.technique.collect_step(budget, kind, step, self.references)
            calibrations.finish_step(procedure, step, budget.taken, clock.utc())
        return self.references[kind]

    def prepare(self) -> None:
        """Run each procedure whose record is missing, spent or old."""
        calibrations, clock = self._calibrations, self.bench.clock
        for procedure in calibrations.procedures.values():
            if not (
                calibrations.check(procedure, clock.utc()).ok or calibrations.has_failed(procedure)
            ):
                self.run(procedure.kind)
            if calibrations.has_failed(procedure):
                raise CalibrationError(calibrations.check(procedure, clock.utc()).detail)

    def collect(
        self,
        sample: Sample,
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        **limits: float,
    ) -> OfflineBudget:
        """Expose one site. What is returned holds the raw frames and the time they took."""
        self.prepare()
        self.bench.place(sample)
        budget = OfflineBudget(self.spectrometer, **limits)
        self.technique.collect(budget, recipe, wavenumbers_cm1, self.references)
        return budget

    def measure(
        self,
        sample: Sample,
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        **limits: float,
    ) -> Spectra:
        """One calibrated spectrum. Raises `NoResultError` at a gate."""
        taken = self.collect(sample, recipe, wavenumbers_cm1, **limits).taken
        self._calibrations.spend()
        return self.technique.spectrum(taken, self.references)

    def measure_all(
        self,
        tissues: Sequence[Tissue],
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        progress: Progress = no_progress,
    ) -> Spectra:
        """Spectra labelled with the truth. `meta["refused"]` gives each gated site's reason."""
        return _table(tissues, self.measure_each(tissues, recipe, wavenumbers_cm1, progress))

    def measure_each(
        self,
        tissues: Sequence[Tissue],
        recipe: Recipe = "margin",
        wavenumbers_cm1: Sequence[float] | None = None,
        progress: Progress = no_progress,
    ) -> list[Spectra | NoResultError]:
        results: list[Spectra | NoResultError] = []
        for done, tissue in enumerate(tissues, start=1):
            if done > 1 and tissue.patient != tissues[done - 2].patient:
                # As in real use. A model trained on one background would learn its noise.
                self.references.pop("background", None)
            try:
                results.append(self.measure(tissue, recipe, wavenumbers_cm1))
            except NoResultError as error:
                results.append(error.with_traceback(None))
            progress("Measuring", done, len(tissues))
        return results


def _table(tissues: Sequence[Tissue], results: Sequence[Spectra | NoResultError]) -> Spectra:
    sites = list(zip((f"sim-{t.patient}-{t.site}" for t in tissues), tissues, results, strict=True))
    measured = [(site, tissue, one) for site, tissue, one in sites if isinstance(one, Spectra)]
    refused = {site: one for site, _, one in sites if isinstance(one, NoResultError)}
    if refused and not measured:
        raise refused[sites[-1][0]]
    return replace(
        measured[0][2],
        y=np.vstack([spectrum.y for _, _, spectrum in measured]),
        sample_ids=tuple(site for site, _, _ in measured),
        patients=tuple(f"sim-{tissue.patient}" for _, tissue, _ in measured),
        labels=tuple(tissue.truth for _, tissue, _ in measured),
        meta={"refused": {site: error.reason.value for site, error in refused.items()}},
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
    """Calibrate a new bench, such as "raman", with default settings and measure on it.

    A large cohort is shared among copies of that bench, on all cores. Their number has no say in
    the result.
    """
    if len(tissues) < 2 * _SITES_A_BENCH:
        with open_bench(rig, seed=seed) as bench:
            return OfflineRig(bench).measure_all(tissues, progress=progress)
    from joblib import Parallel, delayed

    shares = np.array_split(np.arange(len(tissues)), len(tissues) // _SITES_A_BENCH)
    tasks = (
        delayed(_measure_share)(rig, seed, stream, tissues[share[0] : share[-1] + 1])
        for stream, share in enumerate(shares)
    )
    results: list[Spectra | NoResultError] = []
    progress("Measuring", 0, len(tissues))
    for part in Parallel(-1, return_as="generator")(tasks):
        results += part or []
        progress("Measuring", len(results), len(tissues))
    return _table(tissues, results)


@lru_cache(maxsize=1)
def _calibration(rig: str, seed: int) -> CalibrationRecord:
    """It is the same in every process, and each makes it only once."""
    with open_bench(rig, seed=seed) as bench:
        return OfflineRig(bench).run("calibration")


def _measure_share(
    rig: str, seed: int, stream: int, tissues: Sequence[Tissue]
) -> list[Spectra | NoResultError]:
    with open_bench(rig, seed=seed) as bench:
        offline = OfflineRig(bench, calibration=_calibration(rig, seed))
        offline.prepare()  # before the noise differs, so that every share starts alike
        bench.reseed_noise(stream)
        return offline.measure_each(tissues)
