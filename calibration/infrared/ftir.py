"""Measuring with an FTIR and an ATR fibre probe."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from pydantic import Field

from ...protocol import Frames, FtirExposure, NoResultError, Reason
from ...spectra import Record, Spectra
from .. import gates
from ..budget import ExposureBudget
from ..gates import Array
from ..record import References
from ..technique import ProcedureStep, Recipe
from . import atmosphere
from .base import InfraredSettings, InfraredTechnique
from .beam import Beam, Region, level

_FINGERPRINT_CM1 = (1000.0, 1800.0)
# Wider than the resolution, so that the noise of one bin is independent of the next.
_BIN_CM1 = 16.0
_CORRECTIONS = ("background", "water-vapour", "co2")
_CALLS_SHARE = 0.15
"""What the calls may add to the time of the scans, as long as there are two batches."""
# What tissue, fat or ink leaves on a tip, each with a transparent region beside it.
_RESIDUES_CM1 = (
    ((1530.0, 1565.0), (1790.0, 1900.0)),
    ((1615.0, 1665.0), (1790.0, 1900.0)),
    ((1715.0, 1755.0), (1790.0, 1900.0)),
    ((2845.0, 2965.0), (2690.0, 2790.0)),
)


class FtirRecipe(Record):
    scans: int = Field(default=4, ge=2, le=512)


class FtirSettings(InfraredSettings):
    resolution_cm1: float = Field(default=4, ge=1, le=4)
    margin: FtirRecipe = FtirRecipe()
    bench: FtirRecipe = FtirRecipe(scans=32)
    background: FtirRecipe = FtirRecipe(scans=32)
    standard: FtirRecipe = FtirRecipe(scans=8)
    """Each step of a calibration or daily check."""
    clean_tip: FtirRecipe = FtirRecipe(scans=2)
    max_disagreement: float = Field(default=0.001, gt=0)
    """A move early in the first scan changes only a part of that scan."""
    max_vapour_change_au: float = Field(default=0.05, gt=0)
    """At the strongest line. Unresolved lines do not scale, so only so much can be subtracted."""
    max_vapour_left_au: float = Field(default=0.001, gt=0)


class FtirTechnique(InfraredTechnique[FtirSettings]):
    Settings = FtirSettings

    @property
    def _contact_cm1(self) -> Region:
        return 1625.0, 1655.0

    @property
    def _baseline_cm1(self) -> Region:
        return 2500.0, 2650.0

    def plan(
        self, recipe: Recipe, wavenumbers_cm1: Sequence[float] | None
    ) -> Sequence[FtirExposure]:
        return [self._exposure(getattr(self.settings, recipe))]

    def collect(
        self,
        budget: ExposureBudget,
        recipe: Recipe,
        wavenumbers_cm1: Sequence[float] | None,
        references: References,
    ) -> None:
        budget.expose(*self.plan(recipe, wavenumbers_cm1))

    def collect_step(
        self, budget: ExposureBudget, kind: str, step: ProcedureStep, references: References
    ) -> None:
        recipes = {"background": self.settings.background, "clean-tip": self.settings.clean_tip}
        budget.expose(self._exposure(recipes.get(kind, self.settings.standard)))

    def preview(self, budget: ExposureBudget, references: References) -> Spectra:
        frames = budget.expose(FtirExposure(scans=1, resolution_cm1=self.settings.resolution_cm1))
        return self._preview(_as_beam(frames, noise=0.0), references)

    def spectrum(self, taken: Sequence[Frames], references: References) -> Spectra:
        beam = self._beam(taken)
        try:
            self._gate_site(beam, references)
        except NoResultError as error:
            if error.reason is Reason.AMBIENT_LIGHT:  # between two batches, a lift looks like noise
                empty = self._reference(references, "background", beam)
                self._require_still(beam, beam.absorbance(empty))
            raise
        empty = self._reference(references, "background", beam)
        rows, change_au = _dry_absorbance(beam, empty)
        absorbance = rows.mean(axis=0)
        self._require_still(beam, rows)
        left_au = atmosphere.Lines(beam.x, absorbance).rms_au
        settings = self.settings
        if abs(change_au) > settings.max_vapour_change_au or left_au > settings.max_vapour_left_au:
            raise NoResultError(
                Reason.ATMOSPHERE,
                "The water vapour in the beam has changed too much to be subtracted. "
                "Take a new background.",
            )
        return self._spectra(beam.x, atmosphere.bridge_co2(beam.x, absorbance), _CORRECTIONS)

    def _exposure(self, recipe: FtirRecipe) -> FtirExposure:
        """As many batches as their calls leave time for: a move shows only between batches."""
        limits, scans = self.instrument.limits, recipe.scans
        resolution_cm1 = self.settings.resolution_cm1
        scan_s = (limits.scan_s or math.inf) * 4 / resolution_cm1
        least = max((limits.call_s or 0) / (_CALLS_SHARE * scan_s), 2 if scans >= 8 else 1)
        largest = min(scans // 2, int(limits.max_scans or scans))
        sizes = [size for size in range(1, largest + 1) if scans % size == 0]
        batch = next((size for size in sizes if size >= least), sizes[-1])
        return FtirExposure(scans=batch, frames=scans // batch, resolution_cm1=resolution_cm1)

    def _beam(self, taken: Sequence[Frames]) -> Beam:
        gates.require_whole(taken)
        gates.require_fresh(taken)
        (frames,) = taken
        gates.require_unsaturated(frames.saturated)
        assert isinstance(frames.exposure, FtirExposure)
        noise = _bin_noise(_binned(frames.x, frames.signal)) * np.sqrt(frames.exposure.scans)
        return _as_beam(frames, float(noise))

    def _drift_cm1(self, beam: Beam, calibration: Beam) -> float | None:
        seen = atmosphere.Lines(beam.x, beam.mean_loss_au)
        return atmosphere.line_shift_cm1(beam.x, seen, _stored_lines(calibration))

    def _absorbance(self, beam: Beam, empty: Beam) -> Array:
        return _dry_absorbance(beam, empty)[0]

    def _residue_au(self, x: Array, absorbance: Array) -> float:
        heights = [
            level(x, absorbance, band) - level(x, absorbance, beside)
            for band, beside in _RESIDUES_CM1
        ]
        return max(heights, key=abs)

    def _require_still(self, beam: Beam, rows: Array) -> None:
        centres, energy = _binned(beam.x, beam.x[None])[0], _binned(beam.x, beam.signal)
        noise_au = _bin_noise(energy) / (np.log(10) * energy.mean(axis=0))
        used = (centres >= _FINGERPRINT_CM1[0]) & (centres <= _FINGERPRINT_CM1[1])
        binned = _binned(beam.x, rows)[:, used]
        # The source flickers and the hand presses unevenly; neither changes the shape.
        allowed = np.vstack([np.ones(used.sum()), binned.mean(axis=0)])
        change = gates.disagreement(binned, noise_au[used], allowed)
        size = self._contact_au(beam.x, rows)
        # In fewer than four batches, a move that comes as early is a smaller share of the first.
        limit = self.settings.max_disagreement * min(len(rows) / 4, 1)
        gates.require_agreement(change / size, limit)


def _as_beam(frames: Frames, noise: float) -> Beam:
    x = frames.x
    # The axis belongs to the set-up: another range or zero filling changes it.
    setup = f"{frames.setup or 'an axis'} ({x.size} points from {x[0]:.2f} to {x[-1]:.2f} cm-1)"
    return Beam(x, frames.signal, np.ones_like(frames.signal), noise, setup)


def _dry_absorbance(beam: Beam, empty: Beam) -> tuple[Array, float]:
    return atmosphere.remove_vapour(beam.x, beam.absorbance(empty), *_vapour(empty))


@lru_cache(maxsize=4)
def _vapour(empty: Beam) -> tuple[Array, atmosphere.Lines]:
    vapour = atmosphere.vapour_spectrum(empty.x, empty.mean_loss_au)
    return vapour, atmosphere.Lines(empty.x, vapour)


@lru_cache(maxsize=4)
def _stored_lines(empty: Beam) -> atmosphere.Lines:
    return atmosphere.Lines(empty.x, empty.loss_au[0])


def _binned(x: Array, rows: Array) -> Array:
    width = max(1, round(_BIN_CM1 / (x[1] - x[0])))
    bins = rows[:, : x.size // width * width].reshape(len(rows), -1, width)
    return bins @ np.full(width, 1 / width)


def _bin_noise(binned: Array) -> float:
    """Of one frame. Differences along both axes leave out the spectrum and its slow changes."""
    return gates.robust_sigma(np.diff(np.diff(binned, axis=0), n=2, axis=1)) / np.sqrt(12)
