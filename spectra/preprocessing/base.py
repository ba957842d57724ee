"""What every step is: stored settings that bind to an axis."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..record import Record

Array = NDArray[np.float64]
Operation = Callable[[Array], Array]
"""Takes a C-ordered (spectra, points) block, which it may overwrite, and returns the result."""

Region = tuple[float, float]
"""Lowest and highest wavenumber, both included."""


class BaseStep(Record):
    """A step treats each spectrum by itself and learns nothing, so it cannot leak across folds."""

    @abstractmethod
    def bind(self, x: Array) -> tuple[Array, Operation]:
        """The axis after this step, and the operation with all that depends on `x` worked out."""


def unchanged(block: Array) -> Array:
    return block
