"""Learning each band's shape from how it varies between spectra."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from .bands import WaxBand, inside, line
from .tissue import Process

_NUDGE = 1e-7


class Shapes:
    """A row of height 1 for each band: fitted lines, plus whatever clearly departs from them."""

    def __init__(self, x: NDArray, bands: list[WaxBand], rows: NDArray, noise: Process) -> None:
        self.x, self.bands, self.rows, self.noise = x, bands, rows, noise
        self._step = float(np.median(np.diff(x)))
        # One spectrometer gives all lines much the same shift, width, Lorentzian share and taper.
        self._usual = np.array([0.0, np.log(1.3), 0.5, 0.02])
        self._room = np.array([5.0, 1.0, 2.0, 0.2])

    def refine(self, y: NDArray, amounts: NDArray, explained: NDArray, lines_only: bool) -> None:
        """Whatever follows the columns of `explained` is tissue, and says nothing of shape."""
        basis = np.linalg.qr(explained)[0]
        y, amounts = (values - basis @ (basis.T @ values) for values in (y, amounts))
        left, rows, traits, weights = y - amounts @ self.rows, [], [], []
        freedom = max(len(y) - basis.shape[1] - 1, 1)
        for band, old, amount in zip(self.bands, self.rows, amounts.T, strict=True):
            power = amount @ amount + 1e-30
            seen = old + amount @ left / power
            left -= np.outer(amount, seen - old)
            variance = np.einsum("ij,ij->j", left, left) / freedom / power
            lines, trait, weight = self._fit_lines(band, seen, variance)
            departure = 0 if lines_only else self._departure(band, seen - lines, variance)
            new = np.maximum(lines + departure, 0)
            left += np.outer(amount, seen - new)
            rows.append(new / new.max() if new.max() > 0 else old)
            traits.append(trait)
            weights.append(weight if len(band.lines) == 1 else 1e-30)
        self.rows, self._usual = np.array(rows), np.average(traits, axis=0, weights=weights)
        self._room = np.array([2.5, 0.25, 0.15, 0.05])

    def _departure(self, band: WaxBand, gap: NDArray, variance: NDArray) -> NDArray:
        power, noise = gaussian_filter1d([gap**2, variance], 6 / self._step, axis=1)
        trust = np.clip(1 - 4 * noise / (power + 1e-300), 0, 1)
        return trust * np.where(inside(self.x, band.reach_cm1), gap, np.minimum(gap, 0))

    def _fit_lines(
        self, band: WaxBand, seen: NDArray, variance: NDArray
    ) -> tuple[NDArray, NDArray, float]:
        """The curve, the traits of its first line, and how clearly it was seen."""
        near = inside(self.x, (band.reach_cm1[0] - 40, band.reach_cm1[1] + 40))
        top = max(float(seen[inside(self.x, band.reach_cm1)].max()), 1e-9)
        error = self.noise.covariance[np.ix_(near, near)]
        error = error * variance[near].sum() / np.trace(error)
        whiten = np.linalg.inv(np.linalg.cholesky(error + (0.003 * top) ** 2 * np.eye(near.sum())))
        target = whiten @ seen[near]
        centres, widths, heights = np.transpose(band.lines)
        count = centres.size
        # The values: each line's shift, log of relative width and height; then two for the tails.
        play, widest = (9, 32) if count == 1 else (12, 60)
        narrowest = np.log(min(max(3.0, self._step), 20) / widths)
        low = np.r_[np.full(count, -play), narrowest, np.zeros(count), 0, 0]
        high = np.r_[np.full(count, play), np.log(widest / widths), np.full(count, 3.0), 1, 0.5]
        start = np.r_[self._usual[:2].repeat(count), heights / heights[0], self._usual[2:]]
        slack = 1 if count == 1 else 3
        room = np.r_[slack * self._room[:2].repeat(count), np.ones(count), self._room[2:]]

        def curve(values: NDArray, at: NDArray) -> NDArray:
            """A column for each column of `values`."""
            shift, stretch, height = values[:-2].reshape(3, count, -1)
            places, breadths = centres[:, None] + shift, widths[:, None] * np.exp(stretch)
            lines = line(at[:, None, None], places, breadths, *values[-2:])
            return top * np.sum(lines * height, axis=1)

        def misfit(values: NDArray) -> NDArray:
            gap = whiten @ curve(values, self.x[near])[:, 0] - target
            return np.concatenate([gap, (values - start) / room])

        def slopes(values: NDArray) -> NDArray:
            nudges = _NUDGE * np.eye(values.size, values.size + 1, 1)
            curves = curve(values[:, None] + nudges, self.x[near])
            return np.vstack([whiten @ (curves[:, 1:] - curves[:, :1]) / _NUDGE, np.diag(1 / room)])

        inner = np.clip(start, low + 1e-3, high - 1e-3)
        options = {"jac": slopes, "bounds": (low, high), "x_scale": high - low, "ftol": 1e-4}
        best = least_squares(misfit, inner, **options).x
        return curve(best, self.x)[:, 0], best[[0, count, -2, -1]], float(target @ target) + 1e-30
