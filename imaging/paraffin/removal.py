"""Taking paraffin out of a table or a map, by any of the methods."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...spectra import InputError, Progress, Spectra, for_modality, no_progress
from ...spectra.clipping import clipped_points, saturated_spans, with_spans
from ...spectra.preprocessing.axis import within
from ...spectra.wording import counted
from ..tiles import sample_rows, tile_slices
from .adaptive import learn_wax
from .bands import covered
from .paper import estimate_paraffin, subtract
from .preparation import MIN_SNR, Prepared
from .tissue import clear_points

METHODS = ("adaptive", "ica", "pls", "ic-pls")

_RANGE_CM1 = (600, 1800)
_SAMPLE_ROWS = 1500
_IN_MEMORY_VALUES = 50_000_000
_REMARKS = {
    "none": "No paraffin was found, so none was taken out.",
    "trace": "The bands of paraffin vary, but so faintly that they may be the tissue's own lipid. "
    "They were left in. To take them out, give --traces.",
    "steady": "There are too few spectra, or the paraffin varies too little, to learn its bands. "
    "Their usual shapes were fitted, which is less exact.",
}


@dataclass(frozen=True, eq=False)
class Dewaxed:
    spectra: Spectra
    """Every row and column that came in, with baseline and scale kept, unless `prepared`."""
    method: str
    found: str
    """How the paraffin showed: "varying", "steady", "trace" or "none"."""
    set_aside: NDArray[np.intp]
    """The rows that were too noisy or incomplete to treat."""
    removed_share: float
    """The norm of what was taken out, over that of the treated spectra."""
    warnings: tuple[str, ...]


def dewax(
    spectra: Spectra,
    method: str = "adaptive",
    *,
    prepared: bool = False,
    min_snr: float = MIN_SNR,
    traces: bool = False,
    progress: Progress = no_progress,
) -> Dewaxed:
    """`prepared` gives the paper's baseline-free, scaled spectra, without those it sets aside."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    spectra = for_modality(spectra, "raman")
    columns, sample = learning_sample(spectra)
    x = spectra.x[columns]
    progress("Learning the paraffin", 0, 1)
    wax = learn_wax(x, sample, traces)
    signal = _by_paper(method, x, sample, min_snr) if wax.present and method != "adaptive" else wax
    progress("Learning the paraffin", 1, 1)

    out, treated, squares = _blank_like(spectra.y), np.zeros(len(spectra), bool), np.zeros(2)
    for part in tile_slices(*spectra.y.shape):
        out[part] = spectra.y[part]
        rows = _bridged(x, out[part][:, columns])
        removed = signal(rows)
        treated[part] = done = np.isfinite(removed).all(axis=1)
        out[part][np.ix_(done, columns)] -= removed[done]
        squares += np.sum(removed[done] ** 2), np.sum(rows[done] ** 2)
        progress("Subtracting", part.stop, len(spectra))
    # A plateau does not outlast the subtraction, so its place is noted.
    spectra = with_spans(spectra, saturated_spans(spectra))
    result = replace(spectra, y=out)
    if prepared:
        ready = Prepared.of(x, _bridged(x, out[:, columns]), min_snr)
        treated &= ready.kept
        result = replace(spectra, x=x, y=ready.rows).take(treated)

    warnings = list(spectra.meta.get("warnings", ()))
    if wax.basis in _REMARKS and (method == "adaptive" or not wax.present):
        warnings.append(_REMARKS[wax.basis])
    if left := int(np.count_nonzero(~treated)):
        warnings.append(
            f"Found {counted(left, 'spectrum')} too noisy or incomplete to "
            f"treat. Such spectra {'are left out' if prepared else 'keep their paraffin'}."
        )
    share = float(np.sqrt(squares[0] / max(squares[1], 1e-300)))
    return Dewaxed(result, method, wax.basis, np.flatnonzero(~treated), share, tuple(warnings))


def learning_sample(spectra: Spectra) -> tuple[NDArray[np.intp], NDArray]:
    """The columns to work on, and the spectra to learn from."""
    part = within(spectra.x, _RANGE_CM1)
    y = spectra.y[sample_rows(len(spectra), _SAMPLE_ROWS), part]
    finite = np.isfinite(y)
    good = 2 * finite.sum(axis=0) > finite.any(axis=1).sum()
    x = spectra.x[part][good]
    if x.size < 40 or len(covered(x)) < 2 or clear_points(x).sum() < 30:
        raise InputError(
            f"The spectra span {spectra.x[0]:g} to {spectra.x[-1]:g} cm-1, with {x.size} usable "
            "points from 600 to 1800. That is too little of paraffin's bands and the tissue around "
            "them. Give Raman spectra that cover about 900 to 1550 cm-1 or more."
        )
    y = _bridged(x, y[:, good])
    y = y[np.ptp(y[:, clear_points(x)], axis=1) > 0]
    if not (clipped := clipped_points(y).any(axis=1)).all():
        y = y[~clipped]
    if not len(y):
        raise InputError("Every spectrum is flat or mostly blank. Check the file.")
    return np.flatnonzero(good) + part.start, y


def _bridged(x: NDArray, y: NDArray) -> NDArray[np.float64]:
    """A copy with a few blank points filled in. A spectrum with more is all NaN."""
    y = np.array(y, dtype=np.float64)
    known = np.abs(y) < 1e100
    for row in np.flatnonzero(~known.all(axis=1)):
        enough = known[row].mean() >= 0.9
        y[row] = np.interp(x, x[known[row]], y[row, known[row]]) if enough else np.nan
    return y


def _blank_like(y: NDArray) -> NDArray:
    if y.size <= _IN_MEMORY_VALUES:
        return np.empty(y.shape, y.dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, y.dtype, "w+", shape=y.shape)


def _by_paper(method: str, x: NDArray, sample: NDArray, min_snr: float) -> Callable:
    ready = Prepared.of(x, sample, min_snr)
    estimates = estimate_paraffin(method, x, ready.rows[ready.kept])

    def signal(y: NDArray) -> NDArray:
        tile = ready if np.array_equal(y, sample) else Prepared.of(x, y, min_snr)
        return (tile.rows - subtract(tile.rows, estimates)) * tile.scale[:, None]

    return signal
