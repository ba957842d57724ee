"""The preparation and the three estimators of Meksiarun et al. (2017), doi:10.1038/srep44890."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from ...classifier.components import principal_axes
from ...spectra import InputError
from ...spectra.preprocessing import Baseline, Chain
from .bands import covered, inside

LEAST_SPECTRA = 12
_MAX_RANK = 10
_PHENYLALANINE_CM1 = (997, 1009)


@dataclass(frozen=True, eq=False)
class Prepared:
    rows: NDArray
    """Less a 6th-order baseline, and with the 1003 cm-1 band at 1. NaN where set aside."""
    scale: NDArray
    """The height of that band before scaling."""

    @classmethod
    def of(cls, x: NDArray, y: NDArray, min_snr: float) -> Self:
        band = inside(x, _PHENYLALANINE_CM1)
        if not band.any():
            raise InputError(
                "The paper's methods scale spectra to the 1003 cm-1 band, which these lack. Use "
                "the default method."
            )
        rows = Chain([Baseline(algorithm="modpoly", options={"poly_order": 6})], x)(y)
        height = rows[:, band].max(axis=1)
        # Over 6 cm-1, so that noise still shows in spectra that were smoothed or interpolated.
        lag = max(1, round(6 / np.median(np.diff(x))))
        bends = rows[:, 2 * lag :] - 2 * rows[:, lag:-lag] + rows[:, : -2 * lag]
        noise = 1.4826 * np.median(np.abs(bends), axis=1) / np.sqrt(6)
        scale = np.where(height > min_snr * noise, height, np.nan)
        return cls(rows / scale[:, None], scale)

    @property
    def kept(self) -> NDArray[np.bool_]:
        return np.isfinite(self.scale)


def subtract(rows: NDArray, estimates: list[NDArray]) -> NDArray:
    """Each estimate in turn, by least squares that may not go negative.

    The paper centres the spectra first, which would leave all below-average paraffin in place.
    """
    for estimate in estimates:
        rows = rows - np.outer(np.maximum(rows @ estimate, 0) / (estimate @ estimate), estimate)
    return rows


def ica(x: NDArray, rows: NDArray) -> list[NDArray]:
    """Takes out the most wax-like independent component, until none is mostly wax."""
    waxy = inside(x, *((b.core_cm1[0] - 5, b.core_cm1[1] + 5) for b in covered(x)))
    estimates = []
    for _ in range(_MAX_RANK):
        loadings = principal_axes(rows - rows.mean(axis=0), _MAX_RANK)[0]
        sources = _independent(loadings)
        shares = np.sum(sources[waxy] ** 2, axis=0) / np.sum(sources**2, axis=0)
        if shares.max() < 0.6:
            break
        source = sources[:, shares.argmax()]
        estimates.append(source * np.sign(np.sum(source[waxy] ** 3)))
        rows = subtract(rows, estimates[-1:])
    return estimates


def pls(x: NDArray, rows: NDArray, independent: bool = False) -> list[NDArray]:
    """For each band in turn, the vector that predicts its area."""
    estimates = []
    for band in covered(x):
        area = rows[:, inside(x, band.core_cm1)].sum(axis=1)
        fitted = _fit_pls(rows, area, _best_rank(rows, area))
        if independent:
            estimates.append(_fewest(rows, area, _independent(fitted.x_weights_)))
        else:
            estimates.append(fitted.coef_.ravel())
        rows = subtract(rows, estimates[-1:])
    return estimates


def ic_pls(x: NDArray, rows: NDArray) -> list[NDArray]:
    """As `pls`, with the loading weights turned to be independent (Westad)."""
    return pls(x, rows, independent=True)


ESTIMATORS = {"ica": ica, "pls": pls, "ic-pls": ic_pls}


def _independent(columns: NDArray) -> NDArray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # noise has no best rotation
        return columns @ FastICA(random_state=0).fit(columns).components_.T


def _fewest(rows: NDArray, area: NDArray, weights: NDArray) -> NDArray:
    """The regression vector from as few of the weights as will do. All would only repeat PLS."""
    scores, area = (rows - rows.mean(axis=0)) @ weights, area - area.mean()
    order = np.argsort(-np.abs(area @ scores) / np.linalg.norm(scores, axis=0))
    kept = [order[:count] for count in range(1, order.size + 1)]
    slopes = [np.linalg.lstsq(scores[:, k], area)[0] for k in kept]
    errors = [np.sum((scores[:, k] @ s - area) ** 2) for k, s in zip(kept, slopes, strict=True)]
    best = _enough(np.array(errors), area)
    return weights[:, kept[best]] @ slopes[best]


def _enough(errors: NDArray, area: NDArray) -> int:
    return int(np.argmax(errors <= errors.min() + 0.01 * area.size * area.var()))


def _fit_pls(rows: NDArray, area: NDArray, rank: int) -> PLSRegression:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")
        return PLSRegression(rank, scale=False).fit(rows, area)


def _best_rank(rows: NDArray, area: NDArray) -> int:
    """The least that predicts held-out areas to within 1% of the variance of the best.

    An area is a sum of the predictors, so more components always predict it a little better.
    """
    most = min(_MAX_RANK, len(rows) // 2)
    errors = np.zeros(most)
    for fold in range(5):
        held = np.arange(len(rows)) % 5 == fold
        fitted = _fit_pls(rows[~held], area[~held], most)
        steps = fitted.transform(rows[held]) * fitted.y_loadings_[0]
        errors += np.sum((steps.cumsum(axis=1).T + area[~held].mean() - area[held]) ** 2, axis=1)
    return 1 + _enough(errors, area)
