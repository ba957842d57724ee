"""Leading principal components, in NumPy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_EXACT_UP_TO = 400
"""Features, or rows if they are fewer. Beyond, iteration is far quicker than a full solve."""
_WIDEST_SCATTER = 2048


class Components(NamedTuple):
    axes: NDArray[np.float64]
    """(features, axes), of unit length and largest first. Those of mere rounding are left out."""
    variances: NDArray[np.float64]


def squared_norms(rows: NDArray) -> NDArray:
    return np.vecdot(rows, rows)


def principal_axes(centred: NDArray, count: int) -> Components:
    """Up to `count` components of rows whose mean has been taken off."""
    rows, features = centred.shape
    wide = rows < features
    tall = centred.T if wide else centred
    if tall.shape[1] > max(_EXACT_UP_TO, 8 * count):
        coarse = _single(tall)
        span = _leading_span(
            lambda block: coarse.T @ (coarse @ block), tall.shape[1], 2 * count + 8, 6
        )
        scores = tall @ span.astype(tall.dtype)
        values, vectors = _largest(scores.T @ scores.astype(np.float64), count)
        vectors = span @ vectors
    else:
        values, vectors = _largest(tall.T @ tall, count)
    axes = centred.T @ vectors / np.sqrt(values) if wide else vectors
    return Components(axes, values / max(rows - 1, 1))


@dataclass(frozen=True, eq=False)
class Scatter:
    """All that components need to know of some rows. Folds share the work by pooling these."""

    rows: int
    mean: NDArray[np.float64]
    products: NDArray[np.floating]
    """Summed over the rows, about their mean."""

    @staticmethod
    def pays(rows: int, features: int) -> bool:
        """Whether it is smaller than the rows that it stands for, and small enough to keep."""
        return features <= min(rows, _WIDEST_SCATTER)

    @classmethod
    def of(cls, rows: NDArray) -> Self:
        mean = rows.mean(axis=0, dtype=np.float64)
        kind = np.float32 if mean.size > _EXACT_UP_TO else np.float64  # as for finding a span
        centred = np.subtract(rows, mean, out=np.empty(rows.shape, kind), casting="same_kind")
        return cls(len(rows), mean, centred.T @ centred)

    @classmethod
    def pooled(cls, parts: Sequence["Scatter"]) -> Self:
        sizes, means = np.array([p.rows for p in parts]), np.array([p.mean for p in parts])
        mean = sizes @ means / sizes.sum()
        offsets = ((means - mean) * np.sqrt(sizes)[:, None]).astype(parts[0].products.dtype)
        products = offsets.T @ offsets.copy()  # of one array, NumPy mirrors a triangle, slowly
        for part in parts:
            products += part.products
        return cls(int(sizes.sum()), mean, products)

    def components(self, count: int) -> Components:
        if self.mean.size > max(_EXACT_UP_TO, 8 * count):
            span = _leading_span(lambda block: self.products @ block, self.mean.size, count + 12, 4)
            values, vectors = _largest(span.T @ (self.products @ span.astype(np.float32)), count)
            vectors = span @ vectors
        else:
            values, vectors = _largest(self.products.astype(np.float64), count)
        return Components(vectors, values / max(self.rows - 1, 1))


def _largest(symmetric: NDArray, count: int) -> tuple[NDArray, NDArray]:
    values, vectors = np.linalg.eigh(symmetric)
    kept = np.flatnonzero(values > 1e-12 * values[-1])[::-1][:count]
    return values[kept], vectors[:, kept]


def _single(values: NDArray) -> NDArray[np.float32]:
    """Single precision will do for finding a span, and is twice as fast."""
    scale = max(values.max(), -values.min()) or 1
    return np.divide(values, scale, out=np.empty_like(values, np.float32), casting="same_kind")


def _leading_span(
    times: Callable[[NDArray], NDArray], size: int, width: int, rounds: int
) -> NDArray:
    """Subspace iteration from a fixed start, so that it is repeatable."""
    span = np.random.default_rng(0).standard_normal((size, width))
    for _ in range(rounds):
        span = np.linalg.qr(times(span.astype(np.float32)).astype(np.float64))[0]
    return span
