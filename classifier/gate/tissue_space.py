"""A description of tissue spectra, and how far a new spectrum lies from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...spectra.jit import kernel
from ..components import Components, squared_norms

T2, Q, STRUCTURE, FILTERS = 0, 1, 2, slice(3, None)
"""The columns of `TissueSpace.statistics`."""


def roughness(rows: NDArray) -> NDArray:
    """Noise has much of it, and bands have little."""
    return squared_norms(np.diff(rows, 2))


@dataclass(frozen=True, eq=False)
class TissueSpace:
    """A mean, a few principal axes, and an even remainder in all other directions."""

    mean: NDArray[np.float64]
    axes: NDArray[np.float64]
    variances: NDArray[np.float64]
    remainder: float
    """The mean of Q, the squared length of what the axes leave unexplained."""
    noise_per_roughness: float
    """The Q that noise of unit roughness brings; 0 on an axis too sparse to tell."""
    smooth_remainder: float
    """The usual Q that noise does not account for."""
    moves: NDArray[np.float64]
    """(features, contaminants): what each does to a prepared spectrum."""
    filters: NDArray[np.float64]
    """The matched filter of each move, whose output is in deviations."""

    @classmethod
    def fit(
        cls,
        mean: NDArray,
        components: Components,
        sample: NDArray,
        moves: NDArray,
        noise_per_roughness: float,
    ) -> Self:
        """`sample` is some of the rows that gave the mean and the components."""
        (axes, variances), centred = components, sample - mean
        residuals = centred - centred @ axes @ axes.T
        q = squared_norms(residuals) + 1e-12 * mean @ mean
        smooth = max(np.median(q - noise_per_roughness * roughness(residuals)), 0.1 * np.median(q))
        along = axes.T @ moves
        filters = (moves - axes @ along) * mean.size / q.mean() + axes @ (along.T / variances).T
        filters /= np.sqrt((filters * moves).sum(axis=0) + 1e-30)
        return cls(mean, axes, variances, q.mean(), noise_per_roughness, smooth, moves, filters)

    @cached_property
    def _directions(self) -> tuple[NDArray, NDArray]:
        """The axes, what they add to roughness, and the filters; and the axes' own roughness."""
        bends = np.diff(self.axes, 2, axis=0)
        back = np.diff(np.pad(bends, ((2, 2), (0, 0))), 2, axis=0)[: self.mean.size]
        return np.hstack([self.axes, back, self.filters]), bends.T @ bends

    def statistics(self, rows: NDArray) -> NDArray[np.float64]:
        """The roots of Hotelling's T2, of Q, and of Q over what the row's own noise explains.

        The third stops a clean foreign spectrum where the tissue is so noisy that Q cannot. Each
        contaminant's filter follows.
        """
        # Both sums of squares are expanded, which spares forming what the axes leave over.
        centred, squares, rough = _centre(np.ascontiguousarray(rows, np.float64), self.mean)
        (directions, bends), count = self._directions, self.variances.size
        along = centred @ directions
        scores = along[:, :count]
        result = np.empty((len(rows), 3 + self.filters.shape[1]))
        result[:, T2] = scores**2 @ (1 / self.variances)
        result[:, Q] = np.maximum(squares - squared_norms(scores), 0)
        rough += np.einsum("ij,ij->i", scores @ bends - 2 * along[:, count : 2 * count], scores)
        noise = self.noise_per_roughness * np.maximum(rough, 0)
        result[:, STRUCTURE] = result[:, Q] / (self.smooth_remainder + noise)
        np.sqrt(result[:, :3], out=result[:, :3])
        result[:, FILTERS] = along[:, 2 * count :]
        return result

    def explained(self, rows: NDArray, statistics: NDArray) -> NDArray:
        """For each contaminant, the share of a row's departure from tissue that it accounts for.

        It is 0 unless the row also looks like tissue with that contaminant on it.
        """
        excess = np.maximum(statistics[:, Q] ** 2 / self.remainder - 1, 0) * self.mean.size
        departure = statistics[:, T2] ** 2 + excess + 1e-30
        covered = self.mean + self.moves.T
        alike = rows @ covered.T > 0.6 * np.sqrt(
            np.outer(squared_norms(rows), squared_norms(covered))
        )
        return alike * np.maximum(statistics[:, FILTERS], 0) ** 2 / departure[:, None]


@kernel
def _centre(rows: NDArray, mean: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The rows less the mean, with the squared norm and the roughness of each."""
    centred, squares, rough = np.empty_like(rows), np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        source, row, total, bent = rows[i], centred[i], 0.0, 0.0
        for j in range(mean.size):
            row[j] = source[j] - mean[j]
            total += row[j] * row[j]
        middle, last = row[1:], row[2:]
        for j in range(last.size):
            bent += (row[j] - 2 * middle[j] + last[j]) ** 2
        squares[i], rough[i] = total, bent
    return centred, squares, rough
