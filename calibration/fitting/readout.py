"""One spectrum of raw counts by pixel, and the faults that show before any fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..gates import robust_sigma
from ..record import CalibrationError
from .units import Floats, Mask

PIXEL_LIMITS = (128, 65_536)
_CONVERTER_CEILINGS = (4095, 16_383, 32_767, 65_535, 262_143)


@dataclass(frozen=True, eq=False)
class Readout:
    counts: Floats
    """(pixels,), before the dark is taken off."""
    dark: Floats | None = None
    saturated: Mask | None = None
    """From the raw frames. Without it, clipping is recognised from the counts."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", np.asarray(self.counts, dtype=np.float64))
        low, high = PIXEL_LIMITS
        if self.counts.ndim != 1 or not low <= self.counts.size <= high:
            raise CalibrationError(
                f"The recording has {self.counts.size} points. Give one spectrum of {low} to "
                f"{high} pixels."
            )
        for name, values in (("dark", self.dark), ("saturation mask", self.saturated)):
            if values is not None and np.shape(values) != self.counts.shape:
                raise CalibrationError(
                    f"The {name} has {np.size(values)} pixels and the recording "
                    f"{self.counts.size}. Record both with the same detector settings."
                )
        if not np.isfinite(self.signal).all():
            raise CalibrationError(
                f"Point {np.isfinite(self.signal).argmin() + 1} has no finite count. "
                "Export the raw counts of every pixel."
            )

    @property
    def signal(self) -> Floats:
        return self.counts if self.dark is None else self.counts - self.dark

    @property
    def clipped(self) -> Mask:
        return find_clipped(self.counts) if self.saturated is None else np.asarray(self.saturated)

    @property
    def is_saturated(self) -> bool:
        return bool(self.clipped.mean() > 0.15)

    @cached_property
    def has_lit_dark(self) -> bool:
        return self.dark is not None and _is_lit(self.dark, self.counts)

    def require_on(self, axis: Floats, what: str) -> None:
        """Refuse an unsound recording, or one from another detector than `axis`."""
        self.require_sound(what)
        if axis.shape != self.counts.shape:
            raise CalibrationError(
                f"The {what} recording has {self.counts.size} pixels and the axis {axis.size}. "
                "Record both with the same detector settings."
            )

    def require_sound(self, what: str) -> None:
        if self.is_saturated:
            evidence = f"{self.clipped.sum()} of {self.counts.size} pixels are clipped"
            raise saturation_error(what, evidence)
        if self.has_lit_dark:
            raise CalibrationError(
                f"The dark of the {what} recording was taken with the light on: it holds a "
                "spectrum of its own. Switch off or block the light and record the dark again."
            )


def saturation_error(what: str, evidence: str) -> CalibrationError:
    return CalibrationError(
        f"The {what} recording is saturated: {evidence}. Shorten the exposure and record it again."
    )


def find_clipped(counts: Floats, ceiling: float | None = None) -> Mask:
    """Pixels at `ceiling`, at a converter's full scale, or piled up on the highest value."""
    top = counts.max()
    at_top = counts == top
    just_below = np.count_nonzero(counts >= top - 5e-5 * np.ptp(counts) - 3 * (top > 1000))
    piled_up = at_top.sum() >= 3 and at_top.sum() > 0.75 * just_below and np.ptp(counts) > 0
    clipped = at_top & (piled_up or top in _CONVERTER_CEILINGS)
    return clipped if ceiling is None else clipped | (counts >= ceiling)


def noise_of(signal: Floats) -> float:
    """The scatter of one pixel. A step of two pixels allows for exports that were smoothed."""
    curvature = signal[4:] - 2 * signal[2:-2] + signal[:-4]
    return max(float(robust_sigma(curvature)) / 6**0.5, 2e-5 * float(np.ptp(signal)), 1e-300)


def _is_lit(dark: Floats, counts: Floats) -> bool:
    """Hot pixels and a thermal slope are a dark's own. Lines, or the source's shape, are not."""
    noise = noise_of(dark)
    dark, counts = (ndimage.median_filter(each, 3, mode="mirror") for each in (dark, counts))
    relief = np.ptp(dark[8:-8])
    signal = counts - dark
    if relief > max(30 * noise, 0.02 * np.ptp(counts), 0.25 * np.median(dark)) and np.ptp(counts):
        # A dark with the source in it cancels the recording, or leaves a copy of its own shape.
        cancels = np.ptp(signal) < 0.15 * relief
        if cancels or min(abs(np.corrcoef(dark, each)[0, 1]) for each in (counts, signal)) > 0.9:
            return True
    # Lines that only the dark holds, such as room light, would be left behind as dips.
    span = max(31, dark.size // 30)
    lines = dark - ndimage.median_filter(dark, span)
    dips = ndimage.median_filter(signal, span) - signal
    stray = (lines > 30 * noise) & (dips > 0.5 * lines) & (lines > 0.02 * np.ptp(signal))
    return ndimage.label(ndimage.binary_erosion(stray, np.ones(3)))[1] >= 2  # pyright: ignore
