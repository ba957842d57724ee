"""Gives every peak its line, and decides which peaks are fit to carry the axis."""

import numpy as np
from scipy import ndimage

from .identify import Match, powers
from .peaks import Peaks
from .polynomial import MIN_LINES, Polynomial, fit_polynomial
from .results import Line, Status
from .tables import Table
from .units import Floats


def assign_and_fit(
    peaks: Peaks, pixels: int, table: Table, match: Match, limit_nm: float, *, lamp: bool
) -> tuple[tuple[Line, ...], Polynomial | None]:
    """The fit is None when too few peaks are clean. Lamp lines share one width; bands do not."""
    index = np.arange(pixels, dtype=np.float64)
    basis = powers(index, pixels)
    axis = basis @ match.coefficients
    doubt = 3 * np.sqrt(np.abs(np.einsum("pi,ij,pj->p", basis, match.covariance, basis)))
    usual_px = peaks.usual_fwhm_px()
    broadening = peaks.fwhm_px / usual_px - 1
    width_noise = 3 * peaks.error_px / usual_px

    # The second pass picks up faint and outlying lines with the sharper axis of the first.
    for _ in range(2):
        nm = np.interp(peaks.pixel, index, axis)
        nm_per_px = np.interp(peaks.pixel, index, np.abs(np.gradient(axis)))
        fwhm_nm = usual_px * nm_per_px
        reach = 0.3 * fwhm_nm + 2 * peaks.error_px * nm_per_px
        line, found = _nearest(table, nm, fwhm_nm, reach + np.interp(peaks.pixel, index, doubt))
        reference = table.position[line]
        # A neighbour with a peak of its own was fitted alongside, and hardly pulls.
        pulls = table.pulls(reference, fwhm_nm)
        pulls[:, line[found]] *= 0.15
        pull_nm = np.linalg.norm(pulls, axis=1)
        noise_nm = peaks.error_px * nm_per_px
        if lamp:
            # A line wider than its known neighbours make it may hide one that no table lists.
            excess = np.maximum(np.abs(broadening) - 0.04 - width_noise, 0)
            pull_nm = np.hypot(pull_nm, 0.5 * excess * fwhm_nm)

        status = np.full(len(peaks), Status.USED, dtype=object)
        status[noise_nm > 0.4 * limit_nm] = Status.FAINT
        status[pull_nm > 0.5 * limit_nm] = Status.BLEND
        status[~table.certified[line]] = Status.UNCERTIFIED
        status[~found] = Status.UNIDENTIFIED
        status[broadening < -0.45 - width_noise] = Status.SPIKE
        status[peaks.clipped] = Status.CLIPPED

        clean = peaks.pixel[status == Status.USED]
        fit = None
        if len(clean) < MIN_LINES:
            break
        # Beyond the clean lines even a rough position holds the axis better than none.
        rough = (status == Status.FAINT) | (status == Status.BLEND) | (status == Status.CLIPPED)
        rough &= found & table.certified[line]
        rough &= (peaks.pixel < clean[0]) | (peaks.pixel > clean[-1])
        chosen = np.flatnonzero((status == Status.USED) | rough)
        centre_nm = reference + pulls.sum(axis=1) * np.where(rough, 1, 0.5)
        error_nm = np.hypot(noise_nm, 0.7 * pull_nm) + 0.1 * peaks.clipped * fwhm_nm
        floor_nm = float(np.median(np.maximum(0.008 * fwhm_nm, 0.025 * nm_per_px)))
        floor_nm *= 1 if lamp else 2.5
        fit = fit_polynomial(
            peaks.pixel[chosen], centre_nm[chosen], error_nm[chosen], pixels, floor_nm
        )
        status[chosen[~fit.kept & ~rough[chosen]]] = Status.OUTLIER
        axis, doubt = fit.wavelength_nm, fit.uncertainty_nm

    # A lone line far from the rest steers the extrapolation, but cannot vouch for the gap.
    used = status == Status.USED
    stretch = ndimage.label(doubt < 0.9 * limit_nm)[0][np.rint(peaks.pixel).astype(int)]
    firm = used & (stretch > 0) & (stretch == np.bincount(stretch[used], minlength=1).argmax())
    if firm.sum() >= max(MIN_LINES, 0.7 * used.sum()):
        status[used & ~firm] = Status.ISOLATED

    residual = np.interp(peaks.pixel, index, axis) - reference
    lines = tuple(
        Line(
            pixel=peaks.pixel[peak],
            height=peaks.height[peak],
            fwhm_px=peaks.fwhm_px[peak],
            status=status[peak],
            reference=reference[peak] if found[peak] else None,
            residual=residual[peak] if found[peak] else None,
        )
        for peak in range(len(peaks))
    )
    return lines, fit


def _nearest(table: Table, nm: Floats, fwhm_nm: Floats, reach_nm: Floats) -> tuple[np.ndarray, ...]:
    """Each peak's likeliest line, and whether it is within reach and no other peak's."""
    order = np.argsort(nm)
    distinct = table.distinct(np.interp(table.position, nm[order], fwhm_nm[order]))
    miss = np.abs(table.position - nm[:, None]) / reach_nm[:, None]
    cost = np.where(distinct, 4.5 * miss**2 - 0.5 * np.log(table.strength), np.inf)
    line = cost.argmin(axis=1)
    peak = np.arange(len(nm))
    return line, (miss[peak, line] < 1) & (miss.argmin(axis=0)[line] == peak)
