"""Principal components, then a linear discriminant: the field's usual first model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..components import Scatter, principal_axes
from ..method import Method
from ..model.scorer import LinearScorer, Scorer
from .base import BinaryClassifier, best_count, positive_values
from .paper_steps import normalised
from .table import FeatureTable

_TUNING_ROWS = 2500


class PcaLdaFitter(BinaryClassifier):
    """LDA with equal priors on the leading components, folded into one weight per feature.

    `components` is a number, or several to choose from in `folds` patient folds. After fitting,
    `components_` is the choice. The score is the log of the odds under the Gaussian model.
    """

    def __init__(
        self, components: int | Sequence[int] = (2, 5, 10, 15, 20, 30), folds: int = 5
    ) -> None:
        self.components = components
        self.folds = folds

    def fit_rows(self, table: FeatureTable, rows: NDArray[np.bool_]) -> Scorer:
        """With more spectra than features, one decomposition serves the tuning folds as well."""
        if not Scatter.pays(int(rows.sum()), table.features.shape[1]):
            return super().fit_rows(table, rows)
        most = int(np.ceil(positive_values("components", self.components).max()))
        scatter, is_tumour = table.scatter(rows), table.is_tumour[rows]
        axes = scatter.components(most).axes
        reduced = np.vstack([block @ axes for block in table.blocks(rows)])
        beta = axes @ self._fit(reduced, is_tumour, table.patient[rows]).beta
        tumour, share = table.mean(rows & table.is_tumour), is_tumour.mean()
        other = (scatter.mean - share * tumour) / (1 - share)
        return LinearScorer((tumour + other) / 2, np.ones(beta.size), beta, 0.0)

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
        return _discriminants(X, is_tumour, np.array([self.components_]))[0]


def _scores(X: NDArray, is_tumour: NDArray, counts: NDArray, tried: NDArray) -> list[NDArray]:
    return [scorer(tried) for scorer in _discriminants(X, is_tumour, counts)]


def _discriminants(X: NDArray, is_tumour: NDArray, counts: NDArray) -> list[LinearScorer]:
    """One scorer for each number of components, from one decomposition."""
    centred = X - X.mean(axis=0)
    # More components than this would leave the classes no spread to estimate.
    axes, _ = principal_axes(centred, max(1, min(counts.max(), (len(X) - 2) // 2)))
    tumour, other = X[is_tumour].mean(axis=0), X[~is_tumour].mean(axis=0)
    gap = (tumour - other) @ axes
    within = centred @ axes - np.outer(is_tumour - is_tumour.mean(), gap)
    covariance = within.T @ within / len(X) + 1e-12 * (gap @ gap) * np.eye(gap.size)
    return [
        LinearScorer(
            mean=(tumour + other) / 2,
            deviation=np.ones(X.shape[1]),
            beta=axes[:, :k] @ np.linalg.lstsq(covariance[:k, :k], gap[:k])[0],
            bias=0.0,
        )
        for k in counts
    ]


METHOD = Method("pca-lda", normalised, lambda x, modality: PcaLdaFitter())
