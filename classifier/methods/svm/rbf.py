"""The gastric FTIR paper's method: half-means outlier scores, then a Gaussian-kernel SVM."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ....protocol import Modality
from ....spectra import InputError
from ....spectra.preprocessing import Bridge, Snv, Step, is_dense
from ...components import squared_norms
from ...method import Method
from ..base import (
    BinaryClassifier,
    at_most,
    class_weights,
    inner_folds,
    merit,
    positive_values,
    unit_of,
)
from ..paper_steps import smoothed
from . import smo
from .kernel_scorer import KernelScorer, squared_distances

MAX_ROWS = 15_000
"""The kernel matrix of this many rows takes 0.9 GB."""
_TUNING_ROWS = 1500
_LEAVE_ONE_OUT_ROWS = 120
_FAR_SHARE = 0.05


def half_means_scores(rows: NDArray, draws: int = 500) -> NDArray[np.int64]:
    """In how many draws each row is among the farthest 5%, once scaled by a random half."""
    count, half = len(rows), len(rows) // 2
    far = int(_FAR_SHARE * count)
    if not (far and draws):
        return np.zeros(count, dtype=np.int64)
    spread = rows.std(axis=0)
    varying = spread > 1e-9 * spread.max()
    z = ((rows - rows.mean(axis=0))[:, varying] / spread[varying]).astype(np.float32)
    squares = z * z
    chosen = np.tile((np.arange(count) < half) / np.float32(half), (draws, 1))
    chosen = np.random.default_rng(0).permuted(chosen, axis=1)
    mean = chosen @ z
    precision = 1 / np.maximum(chosen @ squares - mean**2, 1e-6)
    # A draw's own term, sum(mean^2 * precision), is the same for every row and is left out.
    lengths = precision @ squares.T - 2 * (mean * precision) @ z.T
    return np.bincount(np.argpartition(-lengths, far - 1)[:, :far].ravel(), minlength=count)


class RbfSvmFitter(BinaryClassifier):
    """An SVM with the kernel exp(-|x - x'|^2 / sigma), tuned on held-out patients.

    `c` and `width` are each a number, or several to choose from. `width` is sigma over the mean
    squared distance between training rows. `folds` defaults to leaving one patient out up to 120
    rows, and to 5 beyond. Rows that lie far from their class in more than `outlier_share` of the
    half-means `draws` are left out of the fit; 1 keeps every row.

    After fitting: `c_`, `sigma_`, `outlier_scores_`; `held_out_`, the tuning scores as
    (widths, cs, rows); and `unit_`, by which tuning has divided the SVM's decision values.
    """

    def __init__(
        self,
        c: float | Sequence[float] = (1, 10, 100, 1000),
        width: float | Sequence[float] = (16, 4, 1, 0.25),
        folds: int | None = None,
        draws: int = 500,
        outlier_share: float = 0.5,
    ) -> None:
        self.c = c
        self.width = width
        self.folds = folds
        self.draws = draws
        self.outlier_share = outlier_share

    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> KernelScorer:
        if len(X) > MAX_ROWS:
            raise InputError(
                f"rbf-svm trains on at most {MAX_ROWS:,} spectra, and there are {len(X):,}. "
                "Use linear-svm, or fewer spectra from each patient."
            )
        costs, widths = positive_values("c", self.c), positive_values("width", self.width)
        self.outlier_scores_ = np.empty(len(X), dtype=np.int64)
        # Class by class: pooled, the paper's three outliers were all cancers.
        for members in (is_tumour, ~is_tumour):
            self.outlier_scores_[members] = half_means_scores(X[members], self.draws)
        limit = int(self.outlier_share * self.draws)
        kept = self.outlier_scores_ <= limit
        rows, is_tumour, patients = X[kept], is_tumour[kept], patients[kept]
        centre = rows.mean(axis=0)
        rows -= centre
        sigmas = widths * (2 * squared_norms(rows).mean() or 1.0)

        best, self.unit_ = (0, 0), 1.0
        if sigmas.size * costs.size > 1:
            sample = at_most(_TUNING_ROWS, is_tumour)
            count = self.folds or (sample.size if sample.size <= _LEAVE_ONE_OUT_ROWS else 5)
            folds = inner_folds(is_tumour[sample], patients[sample], count)
            self.held_out_ = _grid(rows[sample], is_tumour[sample], folds, sigmas, costs)
            merits = merit(self.held_out_, is_tumour[sample])
            best = np.unravel_index(merits.argmax(), merits.shape)
            self.unit_ = unit_of(self.held_out_[best])
        self.sigma_, self.c_ = float(sigmas[best[0]]), float(costs[best[1]])

        kernel = _distances(rows)
        np.exp(np.divide(kernel, -self.sigma_, out=kernel), out=kernel)
        sign, alpha = np.where(is_tumour, 1.0, -1.0), np.zeros(len(rows))
        bias = smo.solve(kernel, sign, self.c_ * class_weights(is_tumour), alpha)
        support = alpha > 0
        return KernelScorer(
            centre=centre,
            support=rows[support],
            dual=(alpha * sign)[support] / self.unit_,
            bias=bias / self.unit_,
            sigma=self.sigma_,
            c=self.c_,
            outlier_scores=self.outlier_scores_,
            outlier_limit=limit,
        )


def _distances(rows: NDArray) -> NDArray[np.float32]:
    """Between all rows, kept in single precision as LIBSVM keeps its kernel."""
    norms, distances = squared_norms(rows), np.empty((len(rows), len(rows)), dtype=np.float32)
    for start in range(0, len(rows), 1024):
        distances[start : start + 1024] = squared_distances(rows[start : start + 1024], rows, norms)
    return distances


def _grid(
    rows: NDArray,
    is_tumour: NDArray,
    folds: list[tuple[NDArray, NDArray]],
    sigmas: NDArray,
    costs: NDArray,
) -> NDArray[np.float64]:
    scores = np.full((sigmas.size, costs.size, len(rows)), np.nan)
    distances, sign = _distances(rows), np.where(is_tumour, 1.0, -1.0)
    weights = class_weights(is_tumour)
    for across, sigma in enumerate(sigmas):
        kernel = np.exp(distances / np.float32(-sigma))
        for down, cost in enumerate(costs):
            alpha = np.zeros(len(rows))  # each fold starts from the one before
            for _, held in folds:
                upper = cost * weights
                upper[held] = 0
                bias = smo.solve(kernel, sign, upper, alpha)
                scores[across, down, held] = kernel[held] @ (alpha * sign) + bias
    return scores


def _steps(x: NDArray[np.float64], modality: Modality) -> tuple[Step, ...]:
    bridge = Bridge()
    spans_co2 = modality != "raman" and x[0] < bridge.low_cm1 and bridge.high_cm1 < x[-1]
    return (
        *smoothed(x, modality, window=9),
        *([bridge] if spans_co2 and is_dense(x) else []),
        Snv(),
    )


METHOD = Method("rbf-svm", _steps, lambda x, modality: RbfSvmFitter())
