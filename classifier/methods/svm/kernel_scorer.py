"""A fitted Gaussian-kernel SVM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...components import squared_norms
from ...model.scorer import Scorer

_BLOCK_ROWS = 512


def squared_distances(rows: NDArray, others: NDArray, other_norms: NDArray) -> NDArray:
    """(rows, others). Centre both first, or rounding swamps the distances."""
    distances = rows @ others.T
    distances *= -2
    distances += other_norms
    distances += squared_norms(rows)[:, None]
    return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True, eq=False)
class KernelScorer(Scorer):
    """bias + sum of dual * exp(-|x - support|^2 / sigma), with both taken from `centre`."""

    centre: NDArray[np.float64]
    support: NDArray[np.float64]
    dual: NDArray[np.float64]
    bias: float
    sigma: float
    c: float
    outlier_scores: NDArray[np.int64]
    """For each training row, the half-means draws in which it lay far out."""
    outlier_limit: int
    """Rows that scored above this took no part in the fit."""

    @cached_property
    def _norms(self) -> NDArray:
        return squared_norms(self.support)

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        scores = np.empty(len(features))
        for start in range(0, len(features), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            distances = squared_distances(features[block] - self.centre, self.support, self._norms)
            scores[block] = np.exp(distances / -self.sigma) @ self.dual + self.bias
        return scores
