"""Stops spectra that are unlike the training tissue, and names the contaminant where it can."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..protocol import Modality, Reason
from ..spectra.preprocessing import Chain, Step
from .components import principal_axes
from .contaminants import patterns
from .decision import REASONS
from .folds import patient_folds, splits
from .preparations import preparation_steps

_MAX_ROWS = 4000
_MAX_COMPONENTS = 12


@dataclass(frozen=True, eq=False)
class TissueSpace:
    """Tissue as a mean, a few principal axes, and even noise in all other directions."""

    mean: NDArray[np.float64]
    axes: NDArray[np.float64]
    variances: NDArray[np.float64]
    filters: NDArray[np.float64]
    """(features, contaminants): matched filters, whose outputs are in deviations."""

    @classmethod
    def fit(cls, rows: NDArray, shapes: NDArray, components: int) -> Self:
        mean = rows.mean(axis=0)
        centred = rows - mean
        axes, variances = principal_axes(centred, components)
        left = centred.var(axis=0).sum() - variances.sum()
        noise = max(left, 1e-9 * mean @ mean) / max(mean.size - variances.size, 1)
        # On normalised spectra a contaminant displaces tissue as well as adding its own bands.
        moves = (shapes - np.outer(shapes @ mean, mean) / (mean @ mean)).T
        along = axes.T @ moves
        filters = (moves - axes @ along) / noise + axes @ (along / variances[:, None])
        return cls(mean, axes, variances, filters / np.sqrt((filters * moves).sum(axis=0)))

    @cached_property
    def _directions(self) -> NDArray:
        return np.hstack([self.axes, self.filters])

    def statistics(self, rows: NDArray) -> NDArray[np.float64]:
        """Columns: the roots of Hotelling's T2 and of Q, then each contaminant's filter."""
        centred = rows - self.mean
        along = centred @ self._directions
        count = self.variances.size
        squares = along[:, :count] ** 2
        result = np.empty((len(rows), 2 + self.filters.shape[1]))
        result[:, 0] = squares @ (1 / self.variances)
        result[:, 1] = np.abs(np.einsum("ij,ij->i", centred, centred) - squares.sum(axis=1))
        np.sqrt(result[:, :2], out=result[:, :2])
        result[:, 2:] = along[:, count:]
        return result


@dataclass(frozen=True, eq=False)
class Gate:
    space: TissueSpace
    reasons: tuple[str, ...]
    """The reason that each statistic stands for."""
    usual: NDArray[np.float64]
    """Above this, a statistic bars a `non-tumour` call."""
    limits: NDArray[np.float64]
    """Above this, it bars any call."""

    @staticmethod
    def steps(x: NDArray[np.float64], modality: Modality) -> tuple[Step, ...]:
        """The gate's own preparation, so that it sees what a method's features may leave out."""
        return preparation_steps("normalised", x, modality)

    @classmethod
    def fit(cls, rows: NDArray, patients: NDArray, chain: Chain, modality: Modality) -> Self:
        """`rows` come from `chain`. Limits are set on patients that the space has not seen."""
        chosen = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]
        rows, patients = rows[chosen].astype(np.float64), patients[chosen]
        names, shapes = patterns(chain.x, modality)
        components = max(1, min(_MAX_COMPONENTS, rows.shape[1] // 3, len(rows) // 5))
        held_out = np.empty((len(rows), 2 + len(names)))
        for train, held in splits(patient_folds(np.zeros(len(rows)), patients)):
            held_out[held] = TissueSpace.fit(rows[train], shapes, components).statistics(rows[held])
        middle, usual, top = np.quantile(held_out, [0.5, 0.99, 0.995], axis=0)
        limits = top + 0.5 * (top - middle)
        reasons = (Reason.UNLIKE_TISSUE, Reason.UNLIKE_TISSUE, *names)
        return cls(
            TissueSpace.fit(rows, shapes, components), tuple(map(str, reasons)), usual, limits
        )

    @cached_property
    def _codes(self) -> NDArray:
        return np.array([REASONS.index(Reason(name)) for name in self.reasons], dtype=np.uint8)

    def check(self, rows: NDArray) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """A reason code for each row, 0 where it passes, and whether it is near the edge."""
        statistics = self.space.statistics(rows)
        excess = statistics / self.limits
        codes = np.where((excess <= 1).all(axis=1), 0, self._codes[excess.argmax(axis=1)])
        return codes.astype(np.uint8), ~(statistics <= self.usual).all(axis=1)
