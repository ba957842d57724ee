"""Linear SVMs that see only some wavenumbers, as a QCL probe would."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...protocol import Modality
from ...spectra import InputError, Progress, no_progress
from ...spectra.preprocessing import Chain
from ..methods.svm.linear import METHOD, LinearSvmFitter
from ..model.decision import Ceilings
from ..model.model import Model
from ..model.scorer import LinearScorer, Scorer
from ..training.learner import Fit, PreparedStudy, ShiftedTumours
from ..training.study import Study
from ..training.validator import validated_model
from .wavenumber_choice import rank_wavenumbers

MIN_POINTS = 5
_CLOSEST_CM1 = 4
"""Tissue bands are far wider, so nearer points add time and nothing else."""
_BENCH_ONLY = "it was trained on FTIR spectra, and its weights need not carry over to a QCL probe"


@dataclass(frozen=True, eq=False)
class ProbeStudy:
    """Points are always taken before any preparation, since a probe never sees the others."""

    study: Study
    reach: NDArray[np.intp]
    """The columns within the laser's range."""
    tunable: NDArray[np.intp]
    """Those of them that a scan list is chosen from."""
    _rankings: dict[bytes, NDArray] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, laser_cm1: tuple[float, float]) -> Self:
        x, (low, high) = study.spectra.x, sorted(laser_cm1)
        reach = np.flatnonzero((x >= low) & (x <= high))
        stride = round(_CLOSEST_CM1 / np.median(np.diff(x[reach]))) if reach.size > 1 else 1
        tunable = reach[:: max(1, stride)]
        if tunable.size < MIN_POINTS:
            raise InputError(
                f"The spectra span {x[0]:g} to {x[-1]:g} cm-1 and have too few points in the "
                f"laser's {low:g} to {high:g} cm-1. Give a --laser range that they cover."
            )
        return cls(study, reach, tunable)

    def best(self, rows: NDArray, count: int) -> NDArray[np.intp]:
        """The best `count` columns, as far as `rows` show."""
        if (key := rows.tobytes()) not in self._rankings:
            study, x = self.study, self.study.spectra.x[self.tunable]
            y = study.spectra.y[np.ix_(rows, self.tunable)]
            order = rank_wavenumbers(x, y, study.is_tumour[rows], study.patient[rows])
            self._rankings[key] = self.tunable[order]
        return np.sort(self._rankings[key][:count])

    def held_out(
        self, folds: list[tuple[NDArray, NDArray]], choose: Callable[[NDArray], NDArray]
    ) -> NDArray[np.float64]:
        """Scores from models whose columns `choose` picks from each fold's training rows."""
        scores = np.full(len(self.study.spectra), np.nan)
        prepared = features = np.empty(0)
        for train, held in folds:
            if not np.array_equal(columns := choose(train), prepared):
                seen = self.at(columns)
                x = seen.spectra.x
                prepared, features = columns, seen.prepare(Chain(METHOD.steps(x, Modality.QCL), x))
            # A spectrum that is flat at these points is no evidence either way.
            scores[held] = np.nan_to_num(_fitted(self.study, features, train)(features[held]))
        return scores

    def model(
        self, points: int, progress: Progress = no_progress, *, jobs: int = -1, **ceilings: float
    ) -> Model:
        """A QCL model on the best `points`, validated with that choice inside every fold."""
        return validated_model(
            _ScanLearner(self, points, ShiftedTumours.of(self.study)),
            Ceilings(**ceilings),
            bench_only="" if self.study.modality == Modality.QCL else _BENCH_ONLY,
            jobs=jobs,
            progress=progress,
        )

    def at(self, columns: NDArray) -> Study:
        """The study as a probe that steps through `columns` would have measured it."""
        source = self.study.spectra
        spectra = replace(
            source,
            x=source.x[columns].round(2),
            y=source.y.take(columns, axis=1),
            modality=Modality.QCL,
            # A QCL rig has corrections of its own.
            corrections=source.corrections if self.study.modality == Modality.QCL else None,
        )
        return replace(self.study, spectra=spectra, modality=Modality.QCL)


@dataclass(frozen=True, eq=False)
class _ScanLearner:
    probe: ProbeStudy
    points: int
    shifted: ShiftedTumours
    name = METHOD.name

    @property
    def study(self) -> Study:
        return self.probe.study

    def fit(self, rows: NDArray[np.bool_]) -> Fit:
        columns = self.probe.best(np.flatnonzero(rows), self.points)
        seen, shifted = (
            self.probe.at(columns),
            self.shifted._replace(y=self.shifted.y[..., columns]),
        )
        prepared = PreparedStudy.of(seen, METHOD.steps(seen.spectra.x, Modality.QCL), shifted)
        return Fit(prepared, rows, _fitted(seen, prepared.features, np.flatnonzero(rows)))


def _fitted(study: Study, features: NDArray, rows: NDArray) -> Scorer:
    rows = rows[~np.isnan(features[rows, 0])]
    is_tumour = study.is_tumour[rows]
    if is_tumour.all() or not is_tumour.any():  # a stretch that was blanked, such as CO2
        zeros = np.zeros(features.shape[1])
        return LinearScorer(zeros, zeros + 1, zeros, 0.0)
    return LinearSvmFitter().fit(features[rows], is_tumour, study.patient[rows]).export()
