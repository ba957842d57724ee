"""What every method shares: the way to fit it, class weights and inner folds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...spectra import InputError
from ..model.scorer import Scorer
from ..training import metrics
from ..training.folds import patient_folds, splits
from .table import FeatureTable


class BinaryClassifier(ABC):
    """Fits a `Scorer` to finite features."""

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """`y` is 1 for tumour. `groups` names each row's patient, whom tuning keeps whole."""
        is_tumour = np.asarray(y, dtype=bool)
        if is_tumour.all() or not is_tumour.any():
            raise InputError("The labels hold only one class. Give spectra of both.")
        ids = np.arange(is_tumour.size) if groups is None else np.asarray(groups)
        patients = np.unique(ids, return_inverse=True)[1]
        self.scorer_ = self._fit(np.ascontiguousarray(X, np.float64), is_tumour, patients)
        return self

    def fit_rows(self, table: FeatureTable, rows: NDArray[np.bool_]) -> Scorer:
        """As `fit` to those rows. A method that can do without a copy of them replaces this."""
        return self.fit(table.features[rows], table.is_tumour[rows], table.patient[rows]).export()

    @abstractmethod
    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> Scorer: ...

    def export(self) -> Scorer:
        return self.scorer_


def class_weights(is_tumour: NDArray) -> NDArray[np.float64]:
    """One weight per row, averaging 1, that gives both classes the same total."""
    share = np.mean(is_tumour)
    return np.where(is_tumour, 0.5 / share, 0.5 / (1 - share))


def inner_folds(is_tumour: NDArray, patients: NDArray, count: int) -> list[tuple[NDArray, NDArray]]:
    """Patient splits for tuning, less any that would leave one class to train on."""
    return [
        (train, held)
        for train, held in splits(patient_folds(is_tumour, patients, count))
        if 0 < is_tumour[train].sum() < train.size
    ]


def at_most(count: int, is_tumour: NDArray) -> NDArray[np.intp]:
    """A fixed random choice of rows that bounds the cost of tuning and spares a rare class."""
    order = np.random.default_rng(0).permutation(is_tumour.size)
    turn = np.where(is_tumour[order], np.cumsum(is_tumour[order]), np.cumsum(~is_tumour[order]))
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def merit(scores: NDArray, is_tumour: NDArray) -> NDArray[np.float64]:
    """The mean of AUC and balanced accuracy for held-out `scores` of shape (..., rows).

    AUC is the steadier guide, and balanced accuracy sees a misplaced zero. Rows that no fold
    scored are NaN; if that leaves one class, all settings tie.
    """
    scored = np.isfinite(scores).all(axis=tuple(range(scores.ndim - 1)))
    scores, tumour = scores[..., scored], is_tumour[scored]
    if tumour.all() or not tumour.any():
        return np.full(scores.shape[:-1], 0.5)
    auc = np.apply_along_axis(metrics.auc, -1, scores, tumour)
    accuracy = ((scores > 0) == tumour) @ class_weights(tumour) / tumour.size
    # Where several settings make no error, the one that parts the classes most cleanly wins.
    gap = scores[..., tumour].mean(axis=-1) - scores[..., ~tumour].mean(axis=-1)
    return (auc + accuracy) / 2 + 1e-6 * gap / np.maximum(scores.std(axis=-1), 1e-300)


def best_count(
    components: ArrayLike,
    scores_of: Callable[[NDArray, NDArray, NDArray, NDArray], ArrayLike],
    X: NDArray,
    is_tumour: NDArray,
    patients: NDArray,
    *,
    folds: int,
    most_rows: int,
) -> int:
    """The number of components that does best on held-out patients.

    `scores_of(rows, is_tumour, counts, tried)` fits to `rows`, and scores `tried` for each count.
    """
    counts = np.unique(np.ceil(positive_values("components", components)).astype(int))
    if counts.size == 1:
        return int(counts[0])
    sample = at_most(most_rows, is_tumour)
    rows, tumour = X[sample], is_tumour[sample]
    scores = np.full((counts.size, sample.size), np.nan)
    for train, held in inner_folds(tumour, patients[sample], folds):
        scores[:, held] = scores_of(rows[train], tumour[train], counts, rows[held])
    return int(counts[merit(scores, tumour).argmax()])


def unit_of(scores: NDArray) -> float:
    """The RMS of held-out `scores`, by which a tuned estimator divides its own.

    Each setting gives scores of another size, and folds may choose different settings. Without a
    common unit, thresholds from the folds would not suit the final model.
    """
    scored = scores[np.isfinite(scores)]
    return float(np.sqrt(np.mean(scored**2))) if scored.any() else 1.0


def positive_values(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """A setting given as one number, or as several to choose from."""
    choices = np.atleast_1d(np.asarray(values, dtype=np.float64))
    if not (choices.size and np.isfinite(choices).all() and (choices > 0).all()):
        raise InputError(f"{name} is {values}. Give one or more numbers above 0.")
    return choices
