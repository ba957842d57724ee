"""The band patterns by which the gate knows blood, char and dye."""

import numpy as np
from numpy.typing import NDArray

from ..protocol import Modality, Reason

# Centre and full width in cm-1, and relative height.
_RAMAN = (
    # Haemoglobin
    (Reason.BLOOD, ((677, 16, 0.4), (754, 14, 1.0), (1003, 10, 0.4), (1127, 18, 0.4),
                    (1224, 24, 0.8), (1375, 24, 0.5), (1550, 24, 0.8), (1580, 22, 0.7),
                    (1620, 26, 0.9))),
    # The D and G bands of disordered carbon
    (Reason.CHAR, ((1340, 180, 1.0), (1590, 90, 0.9))),
    # Methylene blue
    (Reason.DYE, ((448, 14, 0.7), (502, 14, 0.4), (772, 14, 0.25), (1182, 16, 0.2),
                  (1396, 20, 0.5), (1624, 16, 1.0))),
)  # fmt: skip
_INFRARED = (
    # Aromatic and carbonyl bands of burnt protein
    (Reason.CHAR, ((1250, 250, 0.6), (1595, 90, 1.0), (1705, 60, 0.5))),
    (Reason.DYE, ((885, 20, 0.5), (1140, 25, 0.5), (1335, 30, 0.8), (1392, 22, 0.7),
                  (1598, 20, 1.0))),
)  # fmt: skip


def patterns(x: NDArray[np.float64], modality: Modality) -> tuple[list[Reason], NDArray]:
    """The contaminants that have a band on this axis, and the spectrum of each."""
    reasons, shapes = [], []
    for reason, bands in _RAMAN if modality == Modality.RAMAN else _INFRARED:
        centres, widths, heights = np.array(bands).T
        shape = (1 / (1 + (2 * (x[:, None] - centres) / widths) ** 2)) @ heights
        if np.ptp(shape) > 0.3:
            reasons.append(reason)
            shapes.append(shape)
    return reasons, np.reshape(shapes, (-1, x.size))
