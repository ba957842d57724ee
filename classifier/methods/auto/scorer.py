"""A fitted `auto` model: a sum of linear and kernel terms over several views of a spectrum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....spectra.jit import kernel
from ....spectra.preprocessing import Chain, Step, map_blocks
from ...components import squared_norms
from ...model.scorer import Scorer

_LEAST_SQUARE = 1e-6
_KERNEL_ROWS = 64  # so that their kernel stays in the processor's cache
BRIGHTNESS_SAY = 0.6
"""The most, in deviations, by which brightness may lower the score that shape alone gives."""


def as_support(points: NDArray) -> NDArray:
    """With two more columns, by which one product gives squared distances to the points."""
    return np.column_stack([-2 * points, squared_norms(points), np.ones(len(points), points.dtype)])


def laplace_kernel(rows: NDArray, support: NDArray) -> NDArray:
    """(rows, points), for points that `as_support` has extended."""
    # The root is so steep at 0 that it would magnify rounding.
    norms = squared_norms(rows) + rows.dtype.type(_LEAST_SQUARE)
    squares = np.column_stack([rows, np.ones_like(norms), norms]) @ support.T
    _decay(squares.reshape(-1))
    return squares


@kernel
def _decay(squares: NDArray) -> None:
    """exp(-sqrt(squares)) in place and to within 1e-15, several times as quickly as NumPy's."""
    for j in range(squares.size):
        distance = np.sqrt(abs(squares[j]))
        r = (40.0 if distance > 40 else distance) / -64
        tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
        change = r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
        for _ in range(6):  # squaring 1 + change itself would magnify its rounding
            change *= change + 2
        squares[j] = 1 + change


class View:
    """One way to look at spectra. With `brightness`, a last column holds the log of their size."""

    def __init__(self, name: str, steps: tuple[Step, ...], x: NDArray, brightness: bool) -> None:
        self.name, self.steps, self.x, self.brightness = name, steps, x, brightness
        self._chain = Chain(steps[:-1] if brightness else steps, x)
        self._scaling = Chain(steps[-1:], self._chain.x) if brightness else None

    def __call__(self, rows: NDArray) -> NDArray:
        shapes = self._chain(rows) if self.steps else rows
        if self._scaling is None:
            return shapes
        return np.column_stack([self._scaling(shapes), np.log(squared_norms(shapes)) / 2])


@dataclass(frozen=True, eq=False)
class ViewScorer(Scorer):
    name: str
    share: float
    """This view's part in the ensemble. It is already inside `linear` and `dual`."""
    x: NDArray[np.float64]
    steps: tuple[Step, ...]
    brightness: bool
    mean: NDArray[np.float64]
    linear: NDArray[np.float64]
    projection: NDArray[np.float64]
    """(features, components), into the space in which the kernel measures distance."""
    support: NDArray[np.float64]
    dual: NDArray[np.float64]

    @cached_property
    def _view(self) -> View:
        return View(self.name, self.steps, self.x, self.brightness)

    @cached_property
    def _support(self) -> NDArray:
        return np.asfortranarray(as_support(self.support))

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        centred = self._view(features) - self.mean
        scores = centred @ self.linear
        if self.dual.size:
            points = centred @ self.projection
            for start in range(0, len(points), _KERNEL_ROWS):
                part = slice(start, start + _KERNEL_ROWS)
                scores[part] += laplace_kernel(points[part], self._support) @ self.dual
        return scores


@dataclass(frozen=True, eq=False)
class EnsembleScorer(Scorer):
    views: tuple[ViewScorer, ...]
    bias: float
    floor: "EnsembleScorer | None" = None
    """Where a view uses brightness: a score from shape alone, below which none may fall."""

    @property
    def by_shape(self) -> Scorer:
        return replace(self.floor, bias=self.floor.bias + BRIGHTNESS_SAY) if self.floor else self

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        def total(block: NDArray) -> NDArray:
            return sum((view(block) for view in self.views), np.full(len(block), self.bias))

        scores = map_blocks(features, total)
        return scores if self.floor is None else np.maximum(scores, self.floor(features))
