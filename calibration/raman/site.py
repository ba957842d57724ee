"""One exposure, cleaned and measured but not yet judged."""

from functools import cached_property, lru_cache

import numpy as np

from ...protocol import Frames, NoResultError, Reason
from ..gates import Array, robust_sigma
from .calibrated import Bands, Calibrated
from .detector import Detector, exposure_of, scatter
from .spikes import median_row, remove_dark_spikes, remove_spikes, running_median


class Cleaned:
    """Frames without their dark or their spikes, in counts at every pixel."""

    def __init__(self, frames: Frames, detector: Detector) -> None:
        if frames.x.size != detector.offset.size:
            raise NoResultError(
                Reason.NOT_CALIBRATED,
                f"The detector has {frames.x.size} pixels and the calibration "
                f"{detector.offset.size}. Calibrate the instrument.",
            )
        self.exposure = exposure_of(frames)
        expected = detector.dark(self.exposure.integration_s)
        predicted = detector.noise(median_row(frames.signal))
        self.noisiness = 1.0
        """How many times noisier than predicted these frames are."""
        if len(frames.signal) > 1:
            self.noisiness = max(robust_sigma(scatter(frames.signal) / predicted), 1)
        self.frame_noise = predicted * self.noisiness
        lit, spikes = remove_spikes(frames.signal - expected, self.frame_noise)
        self.saturated = frames.saturated & ~spikes
        self.spiked_pixels = int(np.count_nonzero(spikes))

        self.ambient = np.zeros_like(expected)
        """What the dark frames hold that the calibration's dark did not."""
        self.dark_noise = detector.noise(expected)
        if len(frames.dark):
            darks = frames.dark - expected
            smooth = running_median(darks.mean(axis=0))
            self.dark_noise = detector.noise(expected + smooth)
            darks, spikes = remove_spikes(darks, self.dark_noise)
            self.dark_noise = self.dark_noise / np.sqrt(len(darks))
            dark = darks.mean(axis=0)
            smooth = running_median(dark) if spikes.any() else smooth
            self.ambient, more = remove_dark_spikes(dark, smooth, lit.mean(axis=0), self.dark_noise)
            self.spiked_pixels += int(np.count_nonzero(spikes) + np.count_nonzero(more))
        self.rows = lit - self.ambient
        self.mean: Array = self.rows.mean(axis=0)
        self.noise = np.sqrt(self.frame_noise**2 / len(lit) + self.dark_noise**2)


class SiteFrames(Cleaned):
    """A cleaned exposure seen through a calibration."""

    def __init__(
        self, frames: Frames, calibrated: Calibrated, bands_cm1: tuple[float, float]
    ) -> None:
        super().__init__(frames, calibrated.detector)
        self.calibrated = calibrated
        self.bands_cm1 = bands_cm1
        self.frame_mj = self.exposure.integration_s * self.exposure.power_mw
        if len(self.rows) == 1:
            self.mean = _without_tall_spikes(self.mean, self.noise)

    @cached_property
    def bands(self) -> Bands:
        return self.calibrated.bands(self.mean, self.noise, self.bands_cm1)

    @cached_property
    def is_clipped(self) -> bool:
        """In more pixels than a spike clips."""
        return bool(np.count_nonzero(self.saturated.any(axis=0).take(self.calibrated.pixels)) > 3)

    def per_mj(self, ambient_per_s: Array) -> Array:
        """The frames for each millijoule. Without a dark of their own they lose `ambient_per_s`."""
        seconds = self.exposure.integration_s
        rows = self.rows if self.exposure.dark_frames else self.rows - ambient_per_s * seconds
        return rows / self.frame_mj

    def level(self, counts: Array) -> Array:
        """The mean counts over the pixels in use."""
        return counts @ self.calibrated.shares


@lru_cache(maxsize=8)
def site_of(frames: Frames, calibrated: Calibrated, bands_cm1: tuple[float, float]) -> SiteFrames:
    """Exposing and judging look at the same frames, which are cleaned only once."""
    return SiteFrames(frames, calibrated, bands_cm1)


def _without_tall_spikes(row: Array, noise: Array) -> Array:
    """Good enough for a scouting frame, which no spectrum is made from."""
    smooth = running_median(row, 7)
    return np.where(row - smooth > 5 * noise, smooth, row)
