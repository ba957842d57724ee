"""Weighted ridge regressions of the label on one view: linear ones, and one with a kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, lapack

from ...components import principal_axes, squared_norms
from .scorer import View, ViewScorer, as_support, laplace_kernel

PENALTIES = np.array([3e-6, 3e-5, 3e-4, 3e-3, 3e-2, 3e-1])
"""Of the linear members, as shares of the total variance."""
_KERNEL_RIDGE = 0.25
_KERNEL_COMPONENTS = 40
_FACTOR_ROWS = 128
_LINEAR_COMPONENTS = 150
_BRIGHTNESS_WEIGHT = 0.4
_SHIFT_DISTANCE = 0.06
"""The farthest that 1 cm-1 moves a spectrum in any direction, where two are typically 1 apart."""


def fair_weights(is_tumour: NDArray, patients: NDArray) -> NDArray[np.float64]:
    """Each class sums to a half, and a patient counts as the root of their number of spectra."""
    group = 2 * patients + is_tumour
    weights = np.bincount(group)[group] ** -0.5
    return weights / (2 * np.bincount(is_tumour, weights)[is_tumour.astype(int)])


class Members:
    """Members 0 to 5 are linear, one for each penalty. The last has a Laplace kernel.

    `moves` shows how some rows' features change when the axis is 1 cm-1 off. All members discount
    that, since two sound calibrations differ by as much.
    """

    def __init__(self, view: View, features: NDArray, moves: NDArray) -> None:
        self.view = view
        self._mean = features.mean(axis=0)
        self._centred = centred = features - self._mean
        variance = centred.var(axis=0) + 1e-30
        shape = slice(-1) if view.brightness else slice(None)
        # Part of the way to equal variances: weak bands count, but empty regions stay quiet.
        scale = (variance + 0.25 * variance[shape].mean()) ** -0.5
        scale /= np.sqrt(variance[shape] @ scale[shape] ** 2)
        if view.brightness:
            scale[-1] = _BRIGHTNESS_WEIGHT / np.sqrt(variance[-1])
        self._axes = scale[:, None] * principal_axes(centred * scale, _LINEAR_COMPONENTS)[0]
        leading = self._axes[:, :_KERNEL_COMPONENTS]
        typical = np.sqrt(2 * np.median(squared_norms(centred @ leading)))
        projection = leading / (typical or 1)
        variances, ways = np.linalg.eigh(_second_moments(moves @ projection))
        self._projection = projection @ ways / np.sqrt(1 + variances / _SHIFT_DISTANCE**2)
        # As a penalty, this equals fitting to copies shifted either way.
        self._shift_cost = _second_moments(moves @ self._axes)

    def linear_held_out(
        self, sign: NDArray, weights: NDArray, folds: list[NDArray]
    ) -> NDArray[np.float64]:
        """(penalties, rows): each row's score from a fit without its fold. Other rows get 0."""
        design, scores = self._centred @ self._axes, np.zeros((PENALTIES.size, sign.size))
        total = _Sums.of(design, sign, weights)
        for held in folds:
            kept = total - _Sums.of(design[held], sign[held], weights[held])
            beta, bias = kept.ridge(self._shift_cost)
            scores[:, held] = (design[held] @ beta + bias).T
        return scores

    def kernel_held_out(
        self, sign: NDArray, weights: NDArray, folds: list[NDArray]
    ) -> NDArray[np.float64]:
        """One inverse gives every fold's fit exactly (An, Liu and Venkatesh, 2007)."""
        factor = _factor(self._centred @ self._projection, weights)
        root = np.tril(lapack.strtri(factor, lower=True, overwrite_c=True)[0])  # pyright: ignore[reportAttributeAccessIssue]
        dual, scores = (root @ sign.astype(np.float32)) @ root, np.zeros(sign.size)
        for held in folds:
            part = root[:, held].astype(np.float64)
            scores[held] = sign[held] - np.linalg.solve(part.T @ part, dual[held])
        return scores

    def fit(
        self, features: NDArray, sign: NDArray, weights: NDArray, mix: NDArray, share: float
    ) -> tuple[ViewScorer, float]:
        """The members, summed with the factors in `mix`, and their bias."""
        centred, linear, curved = (
            features - self._mean,
            mix[: PENALTIES.size],
            mix[PENALTIES.size :].sum(),
        )
        beta, biases = _Sums.of(centred @ self._axes, sign, weights).ridge(self._shift_cost)
        support, dual = centred[: len(centred) if curved else 0] @ self._projection, np.zeros(0)
        if curved:
            solved = cho_solve(
                (_factor(support, weights), True), sign.astype(np.float32), check_finite=False
            )
            dual = curved * solved.astype(np.float64)
        view = self.view
        scorer = ViewScorer(
            name=view.name,
            share=share,
            x=view.x,
            steps=view.steps,
            brightness=view.brightness,
            mean=self._mean,
            linear=self._axes @ beta @ linear,
            projection=self._projection,
            support=support,
            dual=dual,
        )
        return scorer, float(biases @ linear + dual.sum())


def _second_moments(rows: NDArray) -> NDArray:
    return rows.T @ rows / max(len(rows), 1)


@dataclass(frozen=True, eq=False)
class _Sums:
    """Weighted sums over each class's rows. A fold's are the total's less those of the rest."""

    weight: NDArray[np.float64]
    rows: NDArray[np.float64]
    products: NDArray[np.float64]

    @classmethod
    def of(cls, design: NDArray, sign: NDArray, weights: NDArray) -> Self:
        sides = [(design[side], weights[side]) for side in (sign < 0, sign > 0)]
        scaled = [rows * np.sqrt(own)[:, None] for rows, own in sides]
        return cls(
            np.array([own.sum() for _, own in sides]),
            np.array([own @ rows for rows, own in sides]),
            np.array([rows.T @ rows for rows in scaled]),
        )

    def __sub__(self, other: Self) -> "_Sums":
        return _Sums(
            self.weight - other.weight, self.rows - other.rows, self.products - other.products
        )

    def ridge(self, cost: NDArray) -> tuple[NDArray, NDArray]:
        """A column of coefficients and a bias for each penalty, with the classes weighed alike."""
        scale = 0.5 / self.weight
        centre, target = scale @ self.rows, (scale * (-1, 1)) @ self.rows
        gram = np.tensordot(scale, self.products, 1) - np.outer(centre, centre) + cost
        beta = np.zeros((target.size, PENALTIES.size))
        # Six factorisations cost far less than one set of eigenvectors.
        for column, penalty in enumerate(PENALTIES if target.size else ()):
            system = gram.copy()
            system.flat[:: target.size + 1] += penalty
            beta[:, column] = lapack.dposv(system.T, target, lower=True, overwrite_a=True)[1]  # pyright: ignore[reportAttributeAccessIssue]
        return beta, -centre @ beta


def _factor(points: NDArray, weights: NDArray) -> NDArray[np.float32]:
    """The lower Cholesky factor of the kernel's system, whose added 1 gives the fit a bias.

    The ridge is far above rounding, so single precision will do, at twice the speed. What lies
    above the diagonal means nothing.
    """
    single = points.astype(np.float32)
    support, matrix = as_support(single), np.zeros((len(points), len(points)), np.float32)
    for start in range(0, len(points), _FACTOR_ROWS):  # only one triangle is read
        rows = slice(start, start + _FACTOR_ROWS)
        np.add(laplace_kernel(single[rows], support[start:]), 1, out=matrix[rows, start:])
    matrix[np.diag_indices(len(points))] = 2 + _KERNEL_RIDGE * weights.mean() / weights
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)[0]
