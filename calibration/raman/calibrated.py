"""A calibration made ready to apply: which pixels count, and what each of them means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.interpolate import BSpline, make_interp_spline
from scipy.sparse.linalg import splu

from ...protocol import NoResultError, Reason
from ..fitting import RamanCalibration
from ..gates import Array, remainder
from ..record import CalibrationError, CalibrationRecord
from .detector import Detector

CELL_CM1 = 8.0  # about one resolution element, so that figures do not depend on the pixel pitch
_CM1_PER_BASELINE_TERM = 240  # fifth order over the usual range, as a model's baseline is


@dataclass(frozen=True, eq=False)
class Bands:
    """Spectra averaged in cells, with the smooth fluorescence taken out."""

    rows: Array
    noise: Array
    baseline: Array

    @cached_property
    def snr(self) -> float:
        """Of the first row: the RMS of its bands, without what noise adds, over a cell's noise."""
        freedom = self.noise.size - len(self.baseline)
        power = float(((self.rows[0] / self.noise) ** 2).sum()) - freedom
        return float(np.sqrt(np.maximum(power, 0) / self.noise.size))

    @property
    def size(self) -> float:
        """The same RMS in the units of the rows."""
        return self.snr / float(np.sqrt((self.noise**-2).mean()))


class Calibrated:
    """Raises `CalibrationError` unless the calibration supports the whole of `range_cm1`."""

    def __init__(
        self, shift_cm1: Array, response: Array, detector: Detector, range_cm1: tuple[float, float]
    ) -> None:
        """`response` is NaN at each pixel where the axis or the response is not supported."""
        low, high = range_cm1
        usable = np.flatnonzero(np.isfinite(response) & (response > 0))
        usable = usable[np.argsort(shift_cm1[usable])]
        first = np.searchsorted(shift_cm1[usable], low, side="right") - 1
        last = np.searchsorted(shift_cm1[usable], high)
        if first < 0 or last == usable.size:
            span = (
                "{:.0f} to {:.0f} cm-1".format(*shift_cm1[usable[[0, -1]]]) if usable.size else ""
            )
            raise CalibrationError(
                f"The calibration supports {span or 'no range'}, but range_cm1 asks for {low:g} to "
                f"{high:g}. Narrow range_cm1, or calibrate with standards that cover it."
            )
        self.pixels = usable[first : last + 1]
        if np.abs(np.diff(self.pixels)).max() > 3:
            raise CalibrationError(
                "The response is unknown over a stretch inside range_cm1. Repeat the calibration."
            )
        self.detector = detector
        self.shift_cm1 = shift_cm1[self.pixels]
        self.response = response[self.pixels]
        self.shares = np.bincount(self.pixels, minlength=shift_cm1.size) / self.pixels.size
        """Each pixel's part in a mean over those that count."""

    def corrected(self, counts: Array) -> Array:
        """From net counts at every pixel to photons per wavenumber at `shift_cm1`."""
        return counts.take(self.pixels, axis=-1) / self.response

    def on_grid(self, counts: Array, grid_cm1: Array) -> Array:
        return _spline(self, grid_cm1.tobytes())(self.corrected(counts))

    def bands(
        self, counts: Array, noise: Array, span_cm1: tuple[float, float], cell_cm1: float = CELL_CM1
    ) -> Bands:
        """`counts` is one row or several, and `noise` is that of one row."""
        cells = _cells(self, span_cm1, cell_cm1)
        rows = cells.mean(np.atleast_2d(self.corrected(counts)))
        cell_noise = np.sqrt(cells.mean(self.corrected(noise) ** 2) / cells.sizes)
        return Bands(remainder(rows, cells.baseline, cell_noise), cell_noise, cells.baseline)


class _Cells:
    """The pixels of a span in groups of one width, and the smooth shapes over those groups."""

    def __init__(
        self, calibrated: Calibrated, span_cm1: tuple[float, float], cell_cm1: float
    ) -> None:
        shift = calibrated.shift_cm1
        self._inside = slice(*np.searchsorted(shift, span_cm1))
        _, self._starts, self.sizes = np.unique(
            shift[self._inside] // cell_cm1, return_index=True, return_counts=True
        )
        position = np.interp(self.mean(shift), span_cm1, (-1, 1))
        order = max(round((span_cm1[1] - span_cm1[0]) / _CM1_PER_BASELINE_TERM), 3)
        self.baseline = legvander(position, order).T.astype(np.float64)

    def mean(self, values: Array) -> Array:
        return np.add.reduceat(values[..., self._inside], self._starts, axis=-1) / self.sizes


_cells = lru_cache(maxsize=16)(_Cells)


@lru_cache(maxsize=4)
def _spline(calibrated: Calibrated, grid_cm1: bytes) -> Callable[[Array], Array]:
    """Cubic interpolation onto a grid. Straight lines would take the top off narrow bands."""
    shift = calibrated.shift_cm1
    knots = make_interp_spline(shift, shift).t
    fit = splu(BSpline.design_matrix(shift, knots, 3).tocsc(), permc_spec="NATURAL")
    on_grid = BSpline.design_matrix(np.frombuffer(grid_cm1), knots, 3, extrapolate=True)
    return lambda values: on_grid @ fit.solve(values)


def supported_response(fit: RamanCalibration) -> Array:
    """The response where nothing is extrapolated, and NaN elsewhere."""
    if fit.response is None:
        raise CalibrationError("The calibration has no response. Calibrate the instrument.")
    return np.where(fit.usable & fit.axis.supported, fit.response.response, np.nan)


def detector_fields(detector: Detector) -> tuple[dict[str, Any], dict[str, Array]]:
    """The values and arrays under which a record keeps its detector."""
    return (
        {"read_noise_counts": detector.read_noise, "gain_counts": detector.gain},
        {"dark_offset_counts": detector.offset, "dark_counts_per_s": detector.dark_per_s},
    )


@lru_cache(maxsize=4)
def opened(record: CalibrationRecord, range_cm1: tuple[float, float]) -> Calibrated:
    values: dict[str, Any] = record.header.values
    fit = RamanCalibration.from_record(values, record.arrays)
    detector = Detector(
        record.arrays["dark_offset_counts"],
        record.arrays["dark_counts_per_s"],
        values["read_noise_counts"],
        values["gain_counts"],
    )
    try:
        return Calibrated(fit.shift_cm1, supported_response(fit), detector, range_cm1)
    except CalibrationError as error:  # range_cm1 was widened after the calibration
        raise NoResultError(Reason.NOT_CALIBRATED, str(error)) from error
