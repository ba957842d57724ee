"""What every estimator shares: scikit-learn's conventions, class weights and inner folds."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ...spectra import InputError
from ..folds import patient_folds, splits
from ..scorer import Scorer


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Fits a `Scorer`. As in scikit-learn, scores rise for the class that sorts last."""

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """`groups` names each row's patient, whom tuning keeps whole; by default, one per row."""
        features, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("The labels hold only one class. Give spectra of both.")
        if len(self.classes_) > 2:
            raise InputError("Only binary classification is supported. Merge the labels into two.")
        ids = np.arange(codes.size) if groups is None else np.asarray(groups)
        check_consistent_length(codes, ids)
        patients = np.unique(ids, return_inverse=True)[1]
        self.scorer_ = self._fit(np.asarray(features), codes == 1, patients)
        return self

    @abstractmethod
    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> Scorer: ...

    def decision_function(self, X: Any) -> NDArray:
        scorer = self.export()
        return scorer(np.asarray(validate_data(self, X, dtype=np.float64, reset=False)))

    def predict(self, X: Any) -> NDArray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def export(self) -> Scorer:
        check_is_fitted(self, "scorer_")
        return self.scorer_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = False
        return tags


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
    positives, negatives = tumour.sum(), (~tumour).sum()
    if not (positives and negatives):
        return np.full(scores.shape[:-1], 0.5)
    ranks = rankdata(scores, axis=-1)[..., tumour].mean(axis=-1)
    auc = (ranks - (positives + 1) / 2) / negatives
    accuracy = ((scores > 0) == tumour) @ class_weights(tumour) / tumour.size
    # Where several settings make no error, the one that parts the classes most cleanly wins.
    gap = scores[..., tumour].mean(axis=-1) - scores[..., ~tumour].mean(axis=-1)
    return (auc + accuracy) / 2 + 1e-6 * gap / np.maximum(scores.std(axis=-1), 1e-300)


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
