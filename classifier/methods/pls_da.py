"""Partial least squares discriminant analysis: the field's usual baseline."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..method import Method
from ..model.scorer import LinearScorer
from .base import BinaryClassifier, best_count, class_weights
from .paper_steps import normalised

_TUNING_ROWS = 2000


class PlsDaFitter(BinaryClassifier):
    """PLS regression of the class, as 1 or -1, on centred features, with classes weighed alike.

    `components` is a number, or several to choose from in `folds` patient folds. After fitting,
    `components_` is the choice. The score is the fitted class.
    """

    def __init__(
        self, components: int | Sequence[int] = (1, 2, 3, 4, 6, 8, 10, 12, 15, 20), folds: int = 5
    ) -> None:
        self.components = components
        self.folds = folds

    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> LinearScorer:
        self.components_ = best_count(
            self.components,
            _scores,
            X,
            is_tumour,
            patients,
            folds=self.folds,
            most_rows=_TUNING_ROWS,
        )
        mean, betas = _regressions(X, is_tumour, self.components_)
        return LinearScorer(mean, np.ones(mean.size), betas[-1], 0.0)


def _scores(X: NDArray, is_tumour: NDArray, counts: NDArray, tried: NDArray) -> NDArray:
    mean, betas = _regressions(X, is_tumour, counts[-1])
    return betas[counts - 1] @ (tried - mean).T


def _regressions(X: NDArray, is_tumour: NDArray, most: int) -> tuple[NDArray, NDArray]:
    """The mean, and the coefficients for 1 to `most` components.

    This is the first kernel algorithm of Dayal and MacGregor (1997), which never deflates X. Unlike
    scikit-learn's, it takes weights and gives every number of components from one fit.
    """
    weights = class_weights(is_tumour)
    mean, root = weights @ X / len(X), np.sqrt(weights)
    rows = X - mean
    rows *= root[:, None]
    left = (np.where(is_tumour, 1, -1) * root) @ rows
    rotations, loadings, steps = np.zeros((3, most, X.shape[1]))
    least = 1e-10 * np.linalg.norm(left)
    for k in range(most):
        if not np.linalg.norm(left) > least:  # the class is explained as far as it can be
            break
        rotations[k] = left - (loadings[:k] @ left) @ rotations[:k]
        scores = rows @ rotations[k]
        loadings[k], slope = (
            scores @ rows / (scores @ scores),
            left @ rotations[k] / (scores @ scores),
        )
        steps[k] = slope * rotations[k]
        left = left - slope * (scores @ scores) * loadings[k]
    return mean, steps.cumsum(axis=0)


METHOD = Method("pls-da", normalised, lambda x, modality: PlsDaFitter())
