"""Accuracy figures, with intervals that come from resampling patients and not spectra."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .decision import NON_TUMOUR, TUMOUR

_DRAWS = 1000
_TAIL = 0.025


class Figure(NamedTuple):
    """A share and its 95% interval; all NaN when nothing falls in its denominator."""

    value: float
    low: float
    high: float


def rates(tp: int, fn: int, tn: int, fp: int) -> dict[str, float]:
    """The usual shares of a confusion table. Count an abstention in `fn` or `fp`."""
    shares = {
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "ppv": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "accuracy": (tp + tn, tp + fn + tn + fp),
    }
    return {name: part / whole if whole else np.nan for name, (part, whole) in shares.items()}


def auc(scores: ArrayLike, is_tumour: ArrayLike) -> float:
    """The area under the ROC curve. Ties count a half."""
    level = np.unique(np.asarray(scores), return_inverse=True)[1]
    return _weighted_auc(level, np.asarray(is_tumour, dtype=bool), np.ones(level.size))


def _weighted_auc(level: NDArray, is_tumour: NDArray, weights: NDArray) -> float:
    tumours, others = (np.bincount(level, weights * members) for members in (is_tumour, ~is_tumour))
    pairs = tumours.sum() * others.sum()
    return float(tumours @ (others.cumsum() - others / 2) / pairs) if pairs else np.nan


def figures(
    scores: NDArray, outcomes: NDArray, is_tumour: NDArray, patient: NDArray
) -> dict[str, Figure]:
    """Up to `specificity`, every spectrum is called by the sign of its score.

    The rest follow the four outcomes, and abstentions stay in their denominators.
    """
    positive, negative = outcomes == TUMOUR, outcomes == NON_TUMOUR
    shares = {
        "sensitivity": (scores > 0, is_tumour),
        "specificity": (scores <= 0, ~is_tumour),
        "tumour_called": (positive, is_tumour),
        "non_tumour_called": (negative, ~is_tumour),
        "missed": (negative, is_tumour),
        "false_alarms": (positive, ~is_tumour),
        "ppv": (is_tumour, positive),
        "npv": (~is_tumour, negative),
        "decided": (positive | negative, np.ones_like(is_tumour)),
    }
    parts = np.array([np.bincount(patient, hit & among) for hit, among in shares.values()])
    wholes = np.array([np.bincount(patient, among) for _, among in shares.values()])
    level = np.unique(scores, return_inverse=True)[1]

    def measure(weights: NDArray) -> list[float]:
        with np.errstate(invalid="ignore"):
            values = (parts @ weights) / (wholes @ weights)
        return [_weighted_auc(level, is_tumour, weights[patient]), values[:2].mean(), *values]

    count, rng = parts.shape[1], np.random.default_rng(0)
    draws = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_DRAWS)]
    patients = np.count_nonzero(wholes, axis=1).tolist()
    columns = zip(
        measure(np.ones(count)),
        np.transpose([measure(weights) for weights in draws]),
        [min(patients[:2])] * 2 + patients,
        [0.5] * 2 + [0.0] * len(shares),
        strict=True,
    )
    names = ("auc", "balanced_accuracy", *shares)
    return {name: _figure(*column) for name, column in zip(names, columns, strict=True)}


def _figure(value: float, drawn: NDArray, patients: int, worst: float) -> Figure:
    if np.isnan(value):
        return Figure(np.nan, np.nan, np.nan)
    low, high = np.nanquantile(drawn, [_TAIL, 1 - _TAIL])
    # Resampling cannot show a kind of patient that the study never met. At least this share of
    # patients is like those it did; with no errors, that is the exact binomial bound.
    like = _TAIL ** (1 / patients)
    low, high = min(low, worst + (value - worst) * like), max(high, 1 - (1 - value) * like)
    return Figure(float(value), float(low), float(high))
