"""Accuracy figures, with intervals that come from resampling patients and not spectra."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..model.decision import NON_TUMOUR, TUMOUR

DRAWS = 1000
TAIL = 0.025


class Figure(NamedTuple):
    """A share and its 95% interval; all NaN when nothing falls in its denominator."""

    value: float
    low: float
    high: float


def auc(scores: ArrayLike, is_tumour: ArrayLike) -> float:
    """The area under the ROC curve. Ties count a half."""
    scores = np.asarray(scores)
    area = _area_by_patient(scores, np.asarray(is_tumour, bool), np.zeros(scores.size, np.intp))
    return float(area(np.ones((1, 1)))[0])


def roc_curve(scores: NDArray, is_tumour: NDArray) -> tuple[NDArray, NDArray]:
    """The shares of false alarms and of tumour found, as the threshold falls past each score."""
    level = np.unique(-scores, return_inverse=True)[1] + 1
    alarms, hits = (np.bincount(level, side).cumsum() for side in (~is_tumour, is_tumour))
    with np.errstate(invalid="ignore"):
        return alarms / alarms[-1], hits / hits[-1]


def _area_by_patient(
    scores: NDArray, is_tumour: NDArray, patient: NDArray
) -> Callable[[NDArray], NDArray]:
    """The AUC for each row of (draws, patients), which says how often each patient counts."""
    order = np.argsort(scores)
    tumours, others = order[is_tumour[order]], order[~is_tumour[order]]
    below, up_to = (scores[others].searchsorted(scores[tumours], end) for end in ("left", "right"))

    def area(draws: NDArray) -> NDArray:
        counts, beaten = draws.T.copy(), np.zeros((others.size + 1, len(draws)))
        counts[patient[others]].cumsum(axis=0, out=beaten[1:])
        weights = counts[patient[tumours]]
        twice = np.einsum("ij,ij->j", weights, beaten[below] + beaten[up_to])
        with np.errstate(invalid="ignore"):
            return twice / (2 * weights.sum(axis=0) * beaten[-1])

    return area


def resamplings(patients: int) -> Iterator[NDArray]:
    """Batches of (draws, patients): how often each is drawn. The first row takes each once."""
    rng, batch = np.random.default_rng(0), 50 if patients <= 2000 else 5
    yield np.ones((1, patients))
    for _ in range(DRAWS // batch):
        drawn = rng.integers(patients, size=(batch, patients))
        drawn += patients * np.arange(batch)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def resampled_auc(scores: NDArray, is_tumour: NDArray, patient: NDArray) -> NDArray[np.float64]:
    """For each of `resamplings`, so that two sets of scores meet the same patients."""
    area = _area_by_patient(scores, is_tumour, patient)
    return np.concatenate([area(draws) for draws in resamplings(patient.max() + 1)])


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
    with np.errstate(invalid="ignore"):
        values = np.hstack([(parts @ w.T) / (wholes @ w.T) for w in resamplings(parts.shape[1])])
    patients = np.count_nonzero(wholes, axis=1).tolist()
    columns = zip(
        [resampled_auc(scores, is_tumour, patient), values[:2].mean(axis=0), *values],
        [min(patients[:2])] * 2 + patients,
        [0.5] * 2 + [0.0] * len(shares),
        strict=True,
    )
    names = ("auc", "balanced_accuracy", *shares)
    return {name: with_interval(*column) for name, column in zip(names, columns, strict=True)}


def patient_auc(scores: NDArray, is_tumour: NDArray, patient: NDArray) -> Figure:
    """Of the mean score of each patient's spectra of a class."""
    units, unit = np.unique(2 * patient + is_tumour, return_inverse=True)
    means, tumour = np.bincount(unit, scores) / np.bincount(unit), units % 2 == 1
    fewest = min(tumour.sum(), (~tumour).sum())
    return with_interval(resampled_auc(means, tumour, units // 2), fewest, 0.5)


def with_interval(values: NDArray, patients: float, worst: float = 0.0) -> Figure:
    """The first of `values` is the study's own, and the rest come from resampling it."""
    value, drawn = values[0], values[1:]
    if np.isnan(drawn).all():
        return Figure(float(value), np.nan, np.nan)
    low, high = np.nanquantile(drawn, [TAIL, 1 - TAIL])
    # Resampling cannot show a kind of patient that the study never met. At least this share of
    # patients is like those it did; with no errors, that is the exact binomial bound.
    like = TAIL ** (1 / patients)
    low, high = min(low, worst + (value - worst) * like), max(high, 1 - (1 - value) * like)
    return Figure(float(value), float(low), float(high))
