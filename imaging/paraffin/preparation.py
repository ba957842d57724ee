"""Spectra as Meksiarun et al. (2017), doi:10.1038/srep44890, prepare them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...spectra import InputError
from ...spectra.preprocessing import Baseline, Chain
from .bands import inside

MIN_SNR = 5.0
_PHENYLALANINE_CM1 = (997, 1009)


@dataclass(frozen=True, eq=False)
class Prepared:
    rows: NDArray
    """Less a 6th-order baseline, and with the 1003 cm-1 band at 1. NaN where set aside."""
    scale: NDArray
    """The height of that band before scaling."""

    @classmethod
    def of(cls, x: NDArray, y: NDArray, min_snr: float) -> Self:
        band = inside(x, _PHENYLALANINE_CM1)
        if not band.any():
            raise InputError(
                "The paper's methods scale spectra to the 1003 cm-1 band, which these lack. Use "
                "the default method."
            )
        rows = Chain([Baseline(algorithm="modpoly", options={"poly_order": 6})], x)(y)
        height = rows[:, band].max(axis=1)
        # Over 6 cm-1, so that noise still shows in spectra that were smoothed or interpolated.
        lag = max(1, round(6 / np.median(np.diff(x))))
        bends = rows[:, 2 * lag :] - 2 * rows[:, lag:-lag] + rows[:, : -2 * lag]
        noise = 1.4826 * np.median(np.abs(bends), axis=1) / np.sqrt(6)
        scale = np.where(height > min_snr * noise, height, np.nan)
        return cls(rows / scale[:, None], scale)

    @property
    def kept(self) -> NDArray[np.bool_]:
        return np.isfinite(self.scale)
