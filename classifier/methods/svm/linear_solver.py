"""A linear SVM solver that reads its rows in place, so a library may stay on disk.

It minimises LinearSVC's default objective on standardised channels z:

    (|beta|^2 + bias^2) / 2 + c * sum of weight * max(0, 1 - sign * (beta . z + bias))^2

by Newton steps with an exact line search. Only rows inside the margin shape a step. Spectra are
so collinear that plain conjugate gradients crawl, so in a large problem the Hessian of a sample
preconditions them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg.lapack import dpotrf, dpotrs  # pyright: ignore[reportAttributeAccessIssue]

from ....spectra.errors import InputError, MargentError
from ....spectra.jit import kernel
from ....spectra.progress import Progress, no_progress
from ...model.scorer import LinearScorer

_STAGE = "Fitting the linear SVM"
_TOO_HARD = "The linear SVM did not converge. Use a smaller c."
_BLOCK_ROWS = 1024
_MAX_STEPS = 500
_MAX_REFINEMENTS = 12
_SAMPLE_PER_CHANNEL = 3
_EXACT_WORK = 2e9
"""Up to so many multiplications, the Hessian is formed from all the rows and kept up to date."""
_TOLERANCE = 1e-9
"""Stop when a step promises less than this share of the objective."""

_Solve = Callable[[NDArray], NDArray]


def fit_linear_svm(
    rows: NDArray,
    is_tumour: ArrayLike,
    *,
    c: float = 0.01,
    weights: ArrayLike | None = None,
    start: LinearScorer | None = None,
    progress: Progress = no_progress,
) -> LinearScorer:
    """`rows` is (spectra, points), float32 or float64. A row of weight 0 is never read.

    `start` is a solution to a similar problem, which saves steps and leaves the answer alone.
    """
    return next(fit_linear_svms(rows, is_tumour, [c], weights, start, progress))


def fit_linear_svms(
    rows: NDArray,
    is_tumour: ArrayLike,
    costs: Sequence[float],
    weights: ArrayLike | None = None,
    start: LinearScorer | None = None,
    progress: Progress = no_progress,
) -> Iterator[LinearScorer]:
    """One for each c in `costs`. Each goes on from the work of the last."""
    positive = np.asarray(is_tumour, dtype=bool)
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=np.float64)
    if positive.shape != (len(rows),) or weights.shape != positive.shape:
        raise InputError(f"There are {len(rows)} spectra. Give one label and one weight for each.")
    if not (all(0 < c < np.inf for c in costs) and ((weights >= 0) & (weights < np.inf)).all()):
        raise InputError("Give a positive c, and weights that are finite and not negative.")
    used = np.flatnonzero(weights)
    if positive[used].all() or not positive[used].any():
        raise InputError("The spectra hold only one class. Give spectra of both.")
    design = _Design.standardising(np.asarray(rows), used, weights[used])
    w = np.zeros(rows.shape[1] + 1)
    if start is not None:
        w[:-1] = start.beta / start.deviation * design.deviation
        w[-1] = start(design.mean[None])[0]
    sign, hessian = np.where(positive[used], 1.0, -1.0), _Hessian(design, used, 2 * weights[used])
    slack = 1 - sign * design.times(used, w)
    for c in costs:
        w, slack = _minimise(hessian, sign, c, w, slack, progress)
        progress(_STAGE, 100, 100)
        yield LinearScorer(design.mean, design.deviation, w[:-1], float(w[-1]))


@dataclass(frozen=True)
class _Design:
    """The standardised rows with a column of ones, never formed in full."""

    rows: NDArray
    mean: NDArray
    deviation: NDArray

    @classmethod
    def standardising(cls, rows: NDArray, used: NDArray, weights: NDArray) -> "_Design":
        origin = rows[used[0]].astype(np.float64)
        shift, square = _moments(rows, used, weights / weights.sum(), origin)
        if not np.isfinite(square).all():
            raise InputError("Some spectra hold NaN or infinity. Give them weight 0.")
        mean, deviation = origin + shift, np.sqrt(np.maximum(square - shift**2, 0))
        # A channel that varies only by rounding, as a baseline's anchors do, must not be magnified.
        rounding = 100 * np.finfo(rows.dtype).eps * (np.abs(mean) + deviation.max())
        return cls(rows, mean, np.where(deviation > rounding, deviation, 1.0))

    def times(self, index: NDArray, vector: NDArray) -> NDArray:
        return _project(self.rows, index, self.mean, vector[:-1] / self.deviation, vector[-1])

    def pull(self, index: NDArray, cost: NDArray, vector: NDArray, target: NDArray) -> NDArray:
        """Z' cost (Z vector - target), with each row read once."""
        slope = vector[:-1] / self.deviation
        total = _pull(self.rows, index, self.mean, slope, vector[-1], cost, target)
        total[:-1] /= self.deviation
        return total

    def formed(self, index: NDArray, cost: NDArray, dtype: type = np.float64) -> NDArray:
        """Some of the rows, each times the root of its cost."""
        z = np.empty((index.size, self.mean.size + 1), dtype)
        _gather(self.rows, index, self.mean, 1 / self.deviation, np.sqrt(cost), z)
        return z


class _Hessian:
    """I + c Z' weight Z, over whichever of the rows `used` are inside the margin."""

    def __init__(self, design: _Design, used: NDArray, weight: NDArray) -> None:
        self.design, self.used, self.weight = design, used, weight
        self._size = design.mean.size + 1
        self._summed, self._products = np.zeros(used.size, bool), np.zeros((0, 0))

    def inverse(self, inside: NDArray, c: float) -> tuple[_Solve, bool]:
        """What solves a system with it; and whether that is exact, or only a preconditioner."""
        size, index, cost = self._size, self.used[inside], c * self.weight[inside]
        if index.size <= size:  # few rows: Woodbury's identity gives a smaller system
            z = self.design.formed(index, cost)
            small = _solver(z @ z.T, 1.0)
            return lambda b: b - small(z @ b) @ z, True
        if self.used.size * size * max(size, 100) <= _EXACT_WORK:
            return _solver(c * self._products_of(inside), 1.0), True
        if index.size > (limit := max(_SAMPLE_PER_CHANNEL * size, 2000)):
            chosen = np.sort(np.random.default_rng(0).choice(index.size, limit, replace=False))
            index, cost = index[chosen], cost[chosen] * (index.size / limit)
        z = self.design.formed(index, cost, np.float32)
        products = (z.T @ z).astype(np.float64)
        # The ridge must outweigh rounding in the product, or the factor may not exist.
        rounding = 8 * float(np.finfo(z.dtype).eps * np.trace(products) / np.sqrt(size))
        return _solver(products, max(1.0, rounding)), False

    def _products_of(self, inside: NDArray) -> NDArray:
        """Few rows cross the margin at a step, so only those are added or taken away."""
        if np.count_nonzero(inside != self._summed) >= np.count_nonzero(inside):
            self._summed, self._products = np.zeros_like(inside), np.zeros((self._size,) * 2)
        for crossed, sign in ((inside & ~self._summed, 1), (self._summed & ~inside, -1)):
            rows = np.flatnonzero(crossed)
            for start in range(0, rows.size, _BLOCK_ROWS):
                block = rows[start : start + _BLOCK_ROWS]
                z = self.design.formed(self.used[block], self.weight[block])
                self._products += sign * (z.T @ z)
        self._summed = inside
        return self._products


def _solver(products: NDArray, ridge: float) -> _Solve:
    """For symmetric `products`, which is overwritten, with `ridge` added to its diagonal."""
    if not products.size:
        return lambda b: b
    products.reshape(-1)[:: len(products) + 1] += ridge
    # SciPy's own wrappers cost more than a small system does.
    factor, failed = dpotrf(products.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise MargentError(_TOO_HARD)
    return lambda b: dpotrs(factor, b, lower=True)[0]


def _minimise(
    hessian: _Hessian, sign: NDArray, c: float, w: NDArray, slack: NDArray, progress: Progress
) -> tuple[NDArray, NDArray]:
    """The solution, and how far inside the margin each row then is; from the same of a start."""
    design, used, cost = hessian.design, hessian.used, c * hessian.weight
    solve: _Solve | None = None
    built_on = 0
    for _ in range(_MAX_STEPS):
        inside = slack > 0
        index, weight = used[inside], cost[inside]
        gradient = w + design.pull(index, weight, w, sign[inside])
        exact = False
        if solve is None or index.size < 0.5 * built_on or index.size <= w.size:
            (solve, exact), built_on = hessian.inverse(inside, c), index.size
        if exact:
            step, stale = -solve(gradient), True
        else:
            step, stale = _newton_step(design, index, weight, gradient, solve)
        if stale:
            solve = None
        promised = float(-(gradient @ step) / (w @ w + weight @ slack[inside] ** 2))
        gain = sign * design.times(used, step)
        # While no row crosses the margin the objective is a parabola, which one step solves.
        if promised < _TOLERANCE or (exact and ((slack > gain) == inside).all()):
            return w + step, slack - gain
        progress(_STAGE, max(0, int(100 * math.log(promised, _TOLERANCE))), 100)
        length = _best_length(float(w @ step), float(step @ step), slack, gain, cost)
        w, slack = w + length * step, slack - length * gain
    raise MargentError(_TOO_HARD)


def _newton_step(
    design: _Design, index: NDArray, cost: NDArray, gradient: NDArray, solve: _Solve
) -> tuple[NDArray, bool]:
    """A few preconditioned conjugate gradients, and whether the preconditioner has gone stale."""
    step, residual, zeros = np.zeros_like(gradient), -gradient, np.zeros(index.size)
    direction = solve(residual)
    first = size = residual @ direction
    for _ in range(_MAX_REFINEMENTS):
        if size <= 0.05 * first:
            return step, False
        curved = direction + design.pull(index, cost, direction, zeros)
        length = size / (direction @ curved)
        step += length * direction
        residual = residual - length * curved
        shaped = solve(residual)
        size, before = residual @ shaped, size
        direction = shaped + size / before * direction
    return step, True


@kernel
def _best_length(along: float, norm: float, slack: NDArray, gain: NDArray, cost: NDArray) -> float:
    """Where the objective is least along a step. Its slope is piecewise linear and rising."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(50):
        slope, bend = along + length * norm, norm
        for i in range(slack.size):
            left = slack[i] - length * gain[i]
            push = cost[i] * gain[i] * (left > 0)
            slope -= push * left
            bend += push * gain[i]
        if slope < 0:
            low = length
        else:
            high = length
        better = length - slope / bend
        if abs(better - length) <= 1e-6 * length:
            break
        length = better if low < better < high else (low + high) / 2
    return length


@kernel
def _moments(rows: NDArray, index: NDArray, share: NDArray, origin: NDArray) -> tuple:
    first, second = np.zeros(origin.size), np.zeros(origin.size)
    for i in range(index.size):
        row, part = rows[index[i]], share[i]
        for j in range(origin.size):
            value = row[j] - origin[j]
            first[j] += part * value
            second[j] += part * value * value
    return first, second


@kernel
def _project(rows: NDArray, index: NDArray, mean: NDArray, slope: NDArray, bias: float) -> NDArray:
    values = np.empty(index.size)
    for i in range(index.size):
        row, value = rows[index[i]], bias
        for j in range(mean.size):
            value += (row[j] - mean[j]) * slope[j]
        values[i] = value
    return values


@kernel
def _pull(
    rows: NDArray,
    index: NDArray,
    mean: NDArray,
    slope: NDArray,
    bias: float,
    cost: NDArray,
    target: NDArray,
) -> NDArray:
    total, centred = np.zeros(mean.size + 1), np.empty(mean.size)
    for i in range(index.size):
        row, value = rows[index[i]], bias
        for j in range(mean.size):
            centred[j] = row[j] - mean[j]
            value += centred[j] * slope[j]
        force = cost[i] * (value - target[i])
        for j in range(mean.size):
            total[j] += force * centred[j]
        total[-1] += force
    return total


@kernel
def _gather(
    rows: NDArray, index: NDArray, mean: NDArray, scale: NDArray, root: NDArray, out: NDArray
) -> None:
    for i in range(index.size):
        row, factor = rows[index[i]], root[i]
        for j in range(mean.size):
            out[i, j] = (row[j] - mean[j]) * scale[j] * factor
        out[i, -1] = factor
