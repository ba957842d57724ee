"""Leading principal components, in NumPy alone."""

import numpy as np
from numpy.typing import NDArray


def principal_axes(centred: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Up to `count` unit axes as (features, axes), largest first, and the variance along each.

    Axes that hold only rounding are left out.
    """
    rows, features = centred.shape
    wide = rows < features
    gram = centred @ centred.T if wide else centred.T @ centred
    if len(gram) > max(400, 8 * count):
        # Subspace iteration with a fixed start: repeatable, and far quicker than a full solve.
        span = np.random.default_rng(0).standard_normal((len(gram), 2 * count + 8))
        for _ in range(6):
            span = np.linalg.qr(gram @ span)[0]
        values, vectors = np.linalg.eigh(span.T @ gram @ span)
        vectors = span @ vectors
    else:
        values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-12 * values[-1])[::-1][:count]
    axes = centred.T @ vectors[:, kept] / np.sqrt(values[kept]) if wide else vectors[:, kept]
    return axes, values[kept] / max(rows - 1, 1)
