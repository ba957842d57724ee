"""K-local hyperplane nearest neighbours: the colorectal paper's method, before its weights."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ....protocol import Modality
from ....spectra import InputError
from ....spectra.preprocessing import Crop, Snv, Step, is_dense
from ...components import squared_norms
from ...method import Method
from ...model.file import MAX_BYTES
from ..base import BinaryClassifier, at_most, merit, positive_values, unit_of
from ..paper_steps import smoothed
from .scorer import HyperplaneScorer, contrast, hyperplane_distance, neighbour_products

_REGIONS_CM1 = ((1000.0, 1800.0), (2800.0, 3800.0))
_RELATIVE_REGULARISATIONS = (10, 1, 0.1, 0.01)
_TUNING_QUERIES = 1000


class HknnFitter(BinaryClassifier):
    """Calls the class whose `neighbours` nearest spectra span the nearer hyperplane.

    `neighbours` (k) and `regularisation` (lambda) are each a number, or several to choose from by
    leaving one patient out. k is capped by the smaller class, and lambda defaults to multiples of
    the weighted variance. The larger class has nearer neighbours, so `balance` moves the zero to
    midway between the held-out class means, and scales by their RMS; without it, the call is the
    paper's.

    After fitting: `weights_`, `neighbours_` and `regularisation_`.
    """

    def __init__(
        self,
        neighbours: int | Sequence[int] = (20, 10, 5, 3),
        regularisation: float | Sequence[float] | None = None,
        balance: bool = True,
    ) -> None:
        self.neighbours = neighbours
        self.regularisation = regularisation
        self.balance = balance

    def _weights(self, X: NDArray) -> NDArray[np.float64]:
        return np.full(X.shape[1], 1 / X.shape[1])

    def _fit(self, X: NDArray, is_tumour: NDArray, patients: NDArray) -> HyperplaneScorer:
        if X.nbytes > 0.95 * MAX_BYTES:
            raise InputError(
                f"A nearest-neighbour model holds its training spectra, and {len(X):,} of these "
                "would not fit in a model file. Use linear-svm, or fewer spectra from each patient."
            )
        self.weights_, centre = self._weights(X), X.mean(axis=0)
        rows = (X - centre) * np.sqrt(self.weights_)
        counts = np.ceil(positive_values("neighbours", self.neighbours)).astype(int)
        if self.regularisation is None:
            penalties = np.multiply(_RELATIVE_REGULARISATIONS, squared_norms(rows).mean() or 1.0)
        else:
            penalties = positive_values("regularisation", self.regularisation)

        sizes = [np.bincount(patients[members]) for members in (is_tumour, ~is_tumour)]
        left = min(size.sum() - size.max() for size in sizes)  # once any one patient is held out
        count, penalty, offset, unit = counts[0], penalties[0], 0.0, 1.0
        if left:
            settings = list(product(counts, penalties))
            queries = at_most(_TUNING_QUERIES, is_tumour)
            scores = _held_out(rows, is_tumour, patients, queries, settings, left)
            tumour = is_tumour[queries]
            middles = (scores[:, tumour].mean(axis=1) + scores[:, ~tumour].mean(axis=1)) / 2
            offsets = middles * self.balance
            best = merit(scores - offsets[:, None], tumour).argmax()
            (count, penalty), offset = settings[best], offsets[best]
            unit = unit_of(scores[best] - offset) if self.balance else 1.0
        self.neighbours_ = int(min(count, *(size.sum() for size in sizes)))
        self.regularisation_ = float(penalty)
        return HyperplaneScorer(
            centre=centre,
            weights=self.weights_,
            tumour=rows[is_tumour],
            other=rows[~is_tumour],
            neighbours=self.neighbours_,
            regularisation=self.regularisation_,
            offset=float(offset),
            unit=unit,
        )


def _held_out(
    rows: NDArray,
    is_tumour: NDArray,
    patients: NDArray,
    queries: NDArray,
    settings: list[tuple[int, float]],
    available: int,
) -> NDArray[np.float64]:
    """(settings, queries): each query scored from other patients' spectra alone."""
    most = min(available, max(count for count, _ in settings))
    distances = []
    for members in (is_tumour, ~is_tumour):
        known, owners = rows[members], (patients[queries], patients[members])
        products = neighbour_products(rows[queries], known, squared_norms(known), most, owners)
        each = [hyperplane_distance(products[:, :k, :k], penalty) for k, penalty in settings]
        distances.append(np.array(each))
    return contrast(*distances)


def regional_steps(x: NDArray[np.float64], modality: Modality) -> tuple[Step, ...]:
    """5-point smoothing, then SNV on each of the paper's infrared regions that the axis holds."""
    regions = tuple(
        (low, high) for low, high in _REGIONS_CM1 if np.count_nonzero((x >= low) & (x <= high)) >= 5
    )
    smoothing = smoothed(x, modality, window=5)
    if modality == "raman" or not (regions and is_dense(x)):
        return (*smoothing, Snv())
    return (*smoothing, Crop(regions=regions), Snv(regions=regions))


METHOD = Method("hknn", regional_steps, lambda x, modality: HknnFitter())
