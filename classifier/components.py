"""Leading principal components, in NumPy alone."""

import numpy as np
from numpy.typing import NDArray


def principal_axes(centred: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Up to `count` unit axes as (features, axes), largest first, and the variance along each.

    Axes that hold only rounding are left out.
    """
    rows, features = centred.shape
    wide = rows < features
    tall = centred.T if wide else centred
    if tall.shape[1] > max(400, 8 * count):
        span = _leading_span(tall, 2 * count + 8)
        scores = tall @ span.astype(tall.dtype)
        values, vectors = np.linalg.eigh(scores.T @ scores.astype(np.float64))
        vectors = span @ vectors
    else:
        values, vectors = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(values > 1e-12 * values[-1])[::-1][:count]
    axes = centred.T @ vectors[:, kept] / np.sqrt(values[kept]) if wide else vectors[:, kept]
    return axes, values[kept] / max(rows - 1, 1)


def _leading_span(tall: NDArray, size: int) -> NDArray[np.float64]:
    """Subspace iteration from a fixed start: repeatable, and far quicker than a full solve.

    Single precision will do for finding the span, and is twice as fast.
    """
    scale = max(tall.max(), -tall.min()) or 1
    coarse = np.divide(tall, scale, out=np.empty_like(tall, np.float32), casting="same_kind")
    span = np.random.default_rng(0).standard_normal((tall.shape[1], size))
    for _ in range(6):
        span = np.linalg.qr((coarse.T @ (coarse @ span.astype(np.float32))).astype(np.float64))[0]
    return span
