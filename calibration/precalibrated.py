"""The technique of a replay: its rows are spectra already, so they pass through unchanged."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..protocol import Exposure, Frames, NoResultError, Reason, ReplayExposure
from ..spectra import Record, Spectra
from ..spectra.clipping import covering
from .budget import ExposureBudget
from .gates import require_unsaturated
from .record import CalibrationError, CalibrationRecord, References
from .technique import Procedure, ProcedureStep, Recipe, Technique

_NOTHING_TO_CALIBRATE = "A replay's rows are calibrated already. Measure them as they are."
_ABOUT = ("x_unit", "y_quantity", "modality", "corrections", "simulated")


def recorded_frames(spectra: Spectra, row: int, clipped_span: ArrayLike) -> Frames:
    """One row as frames. The span is the first and last clipped x, or NaN twice."""
    signal, (first, last) = spectra.y[row : row + 1].astype(np.float64), np.asarray(clipped_span)
    return Frames(
        exposure=ReplayExposure(),
        x=spectra.x,
        signal=signal,
        dark=signal[:0],
        saturated=((spectra.x > first - 1e-3) & (spectra.x < last + 1e-3))[np.newaxis],
        readings={
            "sample_id": spectra.sample_ids[row] if spectra.sample_ids else str(row + 1),
            "about": json.dumps({name: getattr(spectra, name) for name in _ABOUT}),
        },
    )


class NoSettings(Record):
    """There is nothing to set."""


class Precalibrated(Technique[Any]):
    """A frame's readings hold the row's `sample_id`, and as `about` its units in JSON."""

    Settings: ClassVar[type[Record]] = NoSettings

    def procedures(self) -> Sequence[Procedure]:
        return ()

    def plan(self, recipe: Recipe, wavenumbers_cm1: Sequence[float] | None) -> Sequence[Exposure]:
        return (ReplayExposure(),)

    def collect(
        self,
        budget: ExposureBudget,
        recipe: Recipe,
        wavenumbers_cm1: Sequence[float] | None,
        references: References,
    ) -> None:
        # The model finds a plateau for itself, but not clipping that only the file has noted.
        frames = budget.expose(ReplayExposure())
        if frames.saturated.any():
            in_cm1 = json.loads(str(frames.readings["about"]))["x_unit"] == "cm-1"
            read = covering(frames.x, wavenumbers_cm1 if in_cm1 else None)
            require_unsaturated(frames.saturated[:, read])

    def preview(self, budget: ExposureBudget, references: References) -> Spectra:
        raise NoResultError(Reason.LOW_SIGNAL, "A replay has no probe to align.")

    def spectrum(self, taken: Sequence[Frames], references: References) -> Spectra:
        [frames] = taken
        about = json.loads(str(frames.readings["about"]))
        if about["corrections"] is not None:
            about["corrections"] = tuple(about["corrections"])
        sample_ids = [str(frames.readings["sample_id"])]
        return Spectra(frames.x, frames.signal, sample_ids=sample_ids, **about)

    def collect_step(
        self, budget: ExposureBudget, kind: str, step: ProcedureStep, references: References
    ) -> None:
        raise CalibrationError(_NOTHING_TO_CALIBRATE)

    def conclude(
        self,
        kind: str,
        taken: Mapping[str, Sequence[Frames]],
        references: References,
        now: datetime,
    ) -> CalibrationRecord:
        raise CalibrationError(_NOTHING_TO_CALIBRATE)
