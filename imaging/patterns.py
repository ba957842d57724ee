"""A map's principal components and k-means clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..classifier.components import principal_axes
from ..spectra import InputError

_CLUSTER_COMPONENTS = 10
_STARTS = 6
_STEPS = 30


@dataclass(frozen=True, eq=False)
class Patterns:
    x: NDArray[np.float64]
    offset: NDArray
    """The mean spectrum along each axis."""
    axes: NDArray
    """(points, components): the loadings, each with its largest value positive."""
    explained: NDArray
    """Each component's share of the variance."""
    centres: NDArray
    """(clusters, components), the largest cluster first."""
    cluster_means: NDArray

    @classmethod
    def fit(cls, x: NDArray, prepared: NDArray, components: int, clusters: int) -> Self:
        rows = prepared[np.isfinite(prepared[:, 0])]
        if len(rows) < 2 or not np.ptp(rows, axis=0).any():
            raise InputError(
                "The map's spectra are all blank or all alike, so there is nothing to draw. Check "
                "that the right file or variable was read."
            )
        mean = rows.mean(axis=0)
        centred = rows - mean
        axes, variances = principal_axes(centred, max(components, _CLUSTER_COMPONENTS))
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        explained = variances * (len(rows) - 1) / np.vdot(centred, centred)
        scores = centred @ axes
        centres, members = min(
            (_k_means(scores, clusters, np.random.default_rng(seed)) for seed in range(_STARTS)),
            key=lambda found: np.sum((scores - found[0][found[1]]) ** 2),
        )
        sizes = np.bincount(members)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        means = np.array([rows[members == k].mean(axis=0) for k in order])
        return cls(x, mean @ axes, axes, explained, centres[order], means)

    def scores(self, rows: NDArray) -> NDArray:
        return rows @ self.axes - self.offset

    def nearest(self, scores: NDArray) -> NDArray[np.intp]:
        return _nearest(self.centres, scores)


def _nearest(centres: NDArray, scores: NDArray) -> NDArray[np.intp]:
    return np.argmin(np.sum(centres**2, axis=1) - 2 * scores @ centres.T, axis=1)


def _k_means(scores: NDArray, count: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Lloyd's steps from a k-means++ start. Loading SciPy's takes longer than drawing a map."""
    centres = scores[[rng.integers(len(scores))]]
    members = np.zeros(len(scores), np.intp)
    while len(centres) < count:
        gaps = np.sum((scores - centres[members]) ** 2, axis=1)
        if gaps.max() <= 1e-18 * np.max(scores**2):  # fewer distinct spectra than clusters
            break
        centres = np.vstack([centres, rng.choice(scores, p=gaps / gaps.sum())])
        members = _nearest(centres, scores)
    for _ in range(_STEPS):
        belongs = members == np.unique(members)[:, None]
        centres = belongs @ scores / belongs.sum(axis=1, keepdims=True)
        before, members = members, _nearest(centres, scores)
        if (before == members).all():
            break
    return centres, members
