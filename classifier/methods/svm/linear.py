"""The liver paper's method: a linear SVM on standardised channels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...method import Method
from ...model.scorer import LinearScorer
from ..base import (
    BinaryClassifier,
    at_most,
    class_weights,
    inner_folds,
    merit,
    positive_values,
    unit_of,
)
from ..paper_steps import normalised
from ..table import FeatureTable
from .linear_solver import fit_linear_svm, fit_linear_svms

_TUNING_ROWS = 5000


class LinearSvmFitter(BinaryClassifier):
    """LinearSVC's squared-hinge objective on standardised channels, with classes weighed alike.

    `c` is a number, or several to choose from in `folds` patient folds. After fitting, `c_` is
    the choice and `export()` the decision equation, which tuning has divided by `unit_`.
    """

    def __init__(
        self, c: float | Sequence[float] = (1e-4, 1e-3, 1e-2, 1e-1, 1), folds: int = 5
    ) -> None:
        self.c = c
        self.folds = folds

    def fit_rows(self, table: FeatureTable, rows: NDArray[np.bool_]) -> LinearScorer:
        return self._fit_among(table.features, table.is_tumour, table.patient, np.flatnonzero(rows))

    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> LinearScorer:
        return self._fit_among(X, is_tumour, patients, np.arange(len(X)))

    def _fit_among(
        self, X: NDArray, is_tumour: NDArray, patients: NDArray, rows: NDArray[np.intp]
    ) -> LinearScorer:
        costs = np.sort(positive_values("c", self.c))
        self.c_, self.unit_, start = float(costs[0]), 1.0, None
        if costs.size > 1:
            sample = rows[at_most(_TUNING_ROWS, is_tumour[rows])]
            scores, equations = self._held_out(
                X[sample], is_tumour[sample], patients[sample], costs
            )
            best = int(merit(scores, is_tumour[sample]).argmax())
            # The loss is a sum over rows, so the same balance needs less c when there are more.
            self.c_ = float(costs[best]) * sample.size / rows.size
            self.unit_, start = unit_of(scores[best]), equations[best]
        weights = np.zeros(len(X))
        weights[rows] = class_weights(is_tumour[rows])
        fitted = fit_linear_svm(X, is_tumour, c=self.c_, weights=weights, start=start)
        return replace(fitted, beta=fitted.beta / self.unit_, bias=fitted.bias / self.unit_)

    def _held_out(
        self, X: NDArray, is_tumour: NDArray, patients: NDArray, costs: NDArray
    ) -> tuple[NDArray[np.float64], Sequence[LinearScorer | None]]:
        """For each cost, the scores and the last fold's equation, from which a fit may start."""
        scores, equations = np.full((costs.size, len(X)), np.nan), [None] * costs.size
        for train, held in inner_folds(is_tumour, patients, self.folds):
            weights, tried = np.zeros(len(X)), X[held]
            weights[train] = class_weights(is_tumour[train])
            equations = [*fit_linear_svms(X, is_tumour, costs.tolist(), weights, equations[0])]
            scores[:, held] = [equation(tried) for equation in equations]
        return scores, equations


METHOD = Method("linear-svm", normalised, lambda x, modality: LinearSvmFitter())
