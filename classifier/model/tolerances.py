"""What a `non-tumour` call must survive: an axis that is a little off, and any gain."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...spectra.preprocessing import Interpolation, map_blocks
from ..components import squared_norms

SHIFTS_CM1 = (-2.25, -2, -1.5, -1, 1, 1.5, 2, 2.25)  # beyond, the gate's shift check takes over


def shifted_copies(
    y: NDArray, x: NDArray[np.float64], shifts_cm1: Iterable[float] = SHIFTS_CM1
) -> NDArray[np.floating]:
    """All of `y` at the first shift, then at the next, and so on.

    A scan list is followed along the lines between its points.
    """
    moves = (Interpolation(x, np.clip(x + shift, x[0], x[-1])) for shift in shifts_cm1)
    return np.vstack([map_blocks(y, move) for move in moves])


def sizes_of(y: NDArray) -> NDArray[np.float64]:
    return map_blocks(y, lambda block: np.sqrt(squared_norms(block)))


def at_size(y: NDArray, size: float) -> NDArray[np.float64]:
    return y * (size / sizes_of(y))[:, None]


@dataclass(frozen=True)
class GainCheck:
    """Where scores depend on brightness, a spectrum must also be cleared without its help."""

    size: float
    """The median length of an unprepared training spectrum."""
    low: float
    """Scaled to that size, a `non-tumour` spectrum is below this for `Scorer.by_shape`."""
