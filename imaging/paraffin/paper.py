"""The three estimators of Meksiarun et al. (2017), doi:10.1038/srep44890."""

import warnings

import numpy as np
from numpy.typing import NDArray

from ...classifier.components import principal_axes
from ...spectra import InputError
from .bands import covered, inside

_LEAST_SPECTRA = 12
_MAX_RANK = 10


def estimate_paraffin(method: str, x: NDArray, rows: NDArray) -> list[NDArray]:
    """What `subtract` is to take out, from prepared spectra."""
    if len(rows) < _LEAST_SPECTRA:
        raise InputError(
            f"{method} needs {_LEAST_SPECTRA} spectra with a clear 1003 cm-1 band, and there are "
            f"{len(rows)}. Lower --min-snr, or use the default method."
        )
    return _ica(x, rows) if method == "ica" else _pls(x, rows, independent=method == "ic-pls")


def subtract(rows: NDArray, estimates: list[NDArray]) -> NDArray:
    """Each estimate in turn, by least squares that may not go negative.

    The paper centres the spectra first, which would leave all below-average paraffin in place.
    """
    for estimate in estimates:
        rows = rows - np.outer(np.maximum(rows @ estimate, 0) / (estimate @ estimate), estimate)
    return rows


def _ica(x: NDArray, rows: NDArray) -> list[NDArray]:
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


def _pls(x: NDArray, rows: NDArray, independent: bool) -> list[NDArray]:
    """For each band in turn, the vector that predicts its area.

    IC-PLS first turns the loading weights to be `independent` (Westad).
    """
    estimates = []
    for band in covered(x):
        area = rows[:, inside(x, band.core_cm1)].sum(axis=1)
        weights, vectors = _fit_pls(rows, area, _best_rank(rows, area))
        estimates.append(_fewest(rows, area, _independent(weights)) if independent else vectors[-1])
        rows = subtract(rows, estimates[-1:])
    return estimates


def _independent(columns: NDArray) -> NDArray:
    from sklearn.decomposition import FastICA  # takes a second to load
    from sklearn.exceptions import ConvergenceWarning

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


def _fit_pls(rows: NDArray, area: NDArray, rank: int) -> tuple[NDArray, NDArray]:
    """The loading weights as (points, rank), and the regression vector at each rank up to it."""
    rows, area = rows - rows.mean(axis=0), area - area.mean()
    weights, scores, vectors, left = rows.T[:, :0], rows[:, :0], [], area
    for _ in range(rank):
        weights = np.linalg.qr(np.column_stack([weights, left @ rows]))[0]
        scores = np.column_stack([scores, rows @ weights[:, -1]])
        slopes = np.linalg.lstsq(scores, area)[0]
        vectors.append(weights @ slopes)
        left = area - scores @ slopes
    return weights, np.array(vectors)


def _best_rank(rows: NDArray, area: NDArray) -> int:
    """The least that predicts held-out areas to within 1% of the variance of the best.

    An area is a sum of the predictors, so more components always predict it a little better.
    """
    most = min(_MAX_RANK, len(rows) // 2)
    errors = np.zeros(most)
    for fold in range(5):
        held = np.arange(len(rows)) % 5 == fold
        vectors = _fit_pls(rows[~held], area[~held], most)[1]
        predicted = vectors @ (rows[held] - rows[~held].mean(axis=0)).T + area[~held].mean()
        errors += np.sum((predicted - area[held]) ** 2, axis=1)
    return 1 + _enough(errors, area)
