"""What an instrument read, before any calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .instrument import Exposure


@dataclass(frozen=True, eq=False, kw_only=True)
class Frames:
    """The readings of one exposure. The journal stores every field, so replay sees the same."""

    exposure: Exposure
    x: NDArray[np.float64]
    """(points,), ascending: pixel numbers for Raman, cm-1 otherwise."""
    signal: NDArray[np.float64]
    """(frames, points): linearised counts, single-channel energy or lock-in volts."""
    dark: NDArray[np.float64]
    """(dark frames, points): the same with the source off. May have no rows."""
    saturated: NDArray[np.bool_]
    """(frames, points): where the reading was clipped, judged before any correction."""
    arrays: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """Other readings along x, such as the factory's wavelengths or a reference detector."""
    readings: Mapping[str, float | str] = field(default_factory=dict)
    """Single values, such as measured power and detector temperature."""
