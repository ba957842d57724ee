"""The pixel-to-wavelength polynomial: its order, its outliers and its uncertainty."""

from dataclasses import dataclass

import numpy as np

from .identify import BENDS, powers
from .units import Floats, Mask

MIN_LINES = 5
_LINES_BY_ORDER = {2: MIN_LINES, 3: MIN_LINES, 4: 10, 5: 18}
_MAX_ORDER = max(_LINES_BY_ORDER)
_OUTLIER_SIGMAS = 3.5
_BOUND_SIGMAS = 2.5


@dataclass(frozen=True, eq=False)
class Polynomial:
    coefficients: Floats
    wavelength_nm: Floats
    uncertainty_nm: Floats
    kept: Mask
    held_out_nm: float


def fit_polynomial(
    pixel: Floats, nm: Floats, error_nm: Floats, pixels: int, floor_nm: float
) -> Polynomial:
    """Weighted least squares through at least MIN_LINES lines.

    `error_nm` is what noise and blends explain of each line's error. What they do not explain
    is estimated from the residuals, and taken to be at least `floor_nm`.
    """
    basis = powers(pixel, pixels, _MAX_ORDER + 1)
    half_span = abs(np.polyfit(basis[:, 1], nm, 1)[0])
    # A grating bends an axis only so far. Saying so lets few lines judge each other.
    stiffness = np.concatenate([[0, 0], (half_span * np.append(BENDS, BENDS[-1] / 3)) ** -2.0])
    kept = np.ones(len(pixel), dtype=bool)
    while kept.sum() > MIN_LINES:
        surprise = _surprise(basis[kept], nm[kept], np.hypot(error_nm[kept], floor_nm), stiffness)
        if surprise.max() < _OUTLIER_SIGMAS:
            break
        kept[np.flatnonzero(kept)[surprise.argmax()]] = False
    basis, nm, error_nm = basis[kept], nm[kept], error_nm[kept]

    scatter = floor_nm
    while True:
        sigma = np.hypot(error_nm, scatter)
        smooth, covariance, residual, leverage = _solve(basis, nm, sigma, stiffness)
        if ((residual / sigma) ** 2).sum() <= len(nm) - leverage.sum() or scatter > half_span:
            break
        scatter *= 1.25

    everywhere = powers(np.arange(pixels, dtype=np.float64), pixels, _MAX_ORDER + 1)
    spread = np.sqrt(np.einsum("pi,ij,pj->p", everywhere, covariance, everywhere))
    # Any one line may be a stray in disguise, so how far the axis moves without it counts too.
    leaning = residual / (sigma**2 * np.maximum(1 - leverage, 1e-9))
    sway = np.abs(everywhere @ covariance @ basis.T * leaning).max(axis=1)

    trials = []
    for terms in (order + 1 for order, needed in _LINES_BY_ORDER.items() if len(nm) >= needed):
        coefficients, _, residual, leverage = _solve(basis[:, :terms], nm, sigma, stiffness[:terms])
        held_out = residual / np.maximum(1 - leverage, 1e-9)
        # Orders above the third must earn their place: they swing widely beyond the lines.
        cost = np.linalg.norm(held_out / sigma) * 1.25 ** max(0, terms - 4)
        trials.append((cost, coefficients, held_out))
    between = slice(int(pixel[kept].min()), int(pixel[kept].max()) + 1)

    fits = []
    for _, coefficients, held_out in sorted(trials, key=lambda trial: trial[0]):
        axis = everywhere[:, : len(coefficients)] @ coefficients
        bias = axis - everywhere @ smooth
        uncertainty = np.hypot(np.maximum(_BOUND_SIGMAS * spread, sway), 1.5 * bias)
        fit = Polynomial(
            coefficients, axis, uncertainty, kept, float(np.sqrt(np.mean(held_out**2)))
        )
        # With few lines the held-out error is itself noisy, and can favour too low an order.
        misfits = bool((np.abs(bias) > 1.5 * spread)[between].any())
        fits.append((not is_monotonic(axis), misfits, fit))
    return min(fits, key=lambda entry: entry[:2])[2]


def is_monotonic(axis: Floats) -> bool:
    steps = np.diff(axis)
    return bool((steps > 0).all() or (steps < 0).all())


def _solve(
    basis: Floats, nm: Floats, sigma: Floats, stiffness: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Coefficients, their covariance, and each line's residual and leverage."""
    design = basis / sigma[:, None]
    inverse = np.linalg.pinv(np.vstack([design, np.diag(np.sqrt(stiffness))]))
    solver = inverse[:, : len(nm)]
    coefficients = solver @ (nm / sigma)
    leverage = np.einsum("li,il->l", design, solver)
    return coefficients, inverse @ inverse.T, basis @ coefficients - nm, leverage


def _surprise(basis: Floats, nm: Floats, sigma: Floats, stiffness: Floats) -> Floats:
    """How far each line lies from the fit through the others, in units of their scatter."""
    _, _, residual, leverage = _solve(basis, nm, sigma, stiffness)
    z = np.abs(residual) / (sigma * np.sqrt(np.maximum(1 - leverage, 1e-9)))
    others = ((residual / sigma) ** 2).sum() - z**2
    scale = np.sqrt(np.maximum(others, 0) / max(len(nm) - leverage.sum() - 1, 1))
    return z / np.maximum(1, np.minimum(scale, 1.8 * np.median(z)))
