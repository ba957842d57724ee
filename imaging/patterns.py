"""A map's principal components and k-means clusters."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from ..classifier.components import principal_axes
from ..spectra import InputError

_CLUSTER_COMPONENTS = 10
_STARTS = 6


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
        centres, members = _k_means(centred @ axes, clusters)
        sizes = np.bincount(members)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        means = np.array([rows[members == k].mean(axis=0) for k in order])
        return cls(x, mean @ axes, axes, explained, centres[order], means)

    def scores(self, rows: NDArray) -> NDArray:
        return rows @ self.axes - self.offset

    def nearest(self, scores: NDArray) -> NDArray[np.intp]:
        return np.argmin(np.sum(self.centres**2, axis=1) - 2 * scores @ self.centres.T, axis=1)


def _k_means(scores: NDArray, count: int) -> tuple[NDArray, NDArray]:
    count = min(count, len(np.unique(scores.round(9), axis=0)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an empty cluster is dropped by the caller
        tries = [kmeans2(scores, count, 20, minit="++", seed=seed) for seed in range(_STARTS)]  # pyright: ignore
    return min(tries, key=lambda found: np.sum((scores - found[0][found[1]]) ** 2))
