"""Distances from a spectrum to the local hyperplane of each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...components import squared_norms
from ...model.scorer import Scorer
from ..svm.kernel_scorer import squared_distances

_BLOCK_ROWS = 64


def neighbour_products(
    queries: NDArray,
    members: NDArray,
    norms: NDArray,
    count: int,
    patients: tuple[NDArray, NDArray] | None = None,
) -> NDArray[np.float64]:
    """(queries, count, count): products of the vectors to each query's nearest members.

    The nearest comes first. With the `patients` of queries and members, no query sees its own.
    """
    products = np.empty((len(queries), count, count))
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        distances = squared_distances(queries[block], members, norms)
        if patients is not None:
            distances[patients[0][block, None] == patients[1]] = np.inf
        nearest = np.argpartition(distances, count - 1)[:, :count]
        order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1)
        for row, chosen in enumerate(np.take_along_axis(nearest, order, axis=1), start):
            offsets = members[chosen] - queries[row]
            products[row] = offsets @ offsets.T
    return products


def hyperplane_distance(products: NDArray, regularisation: float) -> NDArray[np.float64]:
    """J = min over a of |V a + m - q|^2 + regularisation * |a|^2, for each query q.

    With d = neighbours - q, m - q is the mean of d, and V is d less that mean.
    """
    means = products.mean(axis=2)
    to_centre = means.mean(axis=1)
    pull = means - to_centre[:, None]
    spread = products - pull[:, :, None] - means[:, None, :]
    spread += regularisation * np.eye(products.shape[1])
    alpha = np.linalg.solve(spread, pull[:, :, None])[:, :, 0]
    return np.maximum(to_centre - (alpha * pull).sum(axis=1), 0)


def contrast(to_tumour: NDArray, to_other: NDArray) -> NDArray[np.float64]:
    """From -1 to 1, and positive where the tumour hyperplane is the nearer."""
    return (to_other - to_tumour) / np.maximum(to_other + to_tumour, np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class HyperplaneScorer(Scorer):
    """The training spectra of each class, stored as (x - centre) * sqrt(weights)."""

    centre: NDArray[np.float64]
    weights: NDArray[np.float64]
    tumour: NDArray[np.float64]
    other: NDArray[np.float64]
    neighbours: int
    regularisation: float
    offset: float
    unit: float

    @cached_property
    def _classes(self) -> list[tuple[NDArray, NDArray]]:
        return [(members, squared_norms(members)) for members in (self.tumour, self.other)]

    def distances(self, features: NDArray[np.floating]) -> list[NDArray[np.float64]]:
        """The paper's J for the tumour class, then for the other."""
        queries = (features - self.centre) * np.sqrt(self.weights)
        return [
            hyperplane_distance(
                neighbour_products(queries, members, norms, self.neighbours), self.regularisation
            )
            for members, norms in self._classes
        ]

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        return (contrast(*self.distances(features)) - self.offset) / self.unit
