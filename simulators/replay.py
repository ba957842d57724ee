"""A Spectrometer that hands out recorded spectra in order."""

from threading import Event

import numpy as np

from ..calibration.precalibrated import recorded_frames
from ..drivers import RigSettings, Spectrometer
from ..protocol import (
    Check,
    Estimate,
    Frames,
    Health,
    Instrument,
    Interlock,
    NoResultError,
    Reason,
    ReplayExposure,
)
from ..spectra import Spectra
from ..spectra.clipping import noted_spans
from ..spectra.wording import counted


class Replay(Spectrometer[RigSettings, ReplayExposure]):
    """It counts as simulated, since no tissue is under any probe."""

    def __init__(self, spectra: Spectra) -> None:
        super().__init__(RigSettings(type="replay", probe_id="replay", simulated=True))
        self._spectra = spectra
        self._next_row = 0
        self._clipped = noted_spans(spectra)

    def connect(self) -> None:
        """There is nothing to open."""

    def describe(self) -> Instrument:
        return Instrument(id="replay", probe_id="replay", modality=None, simulated=True)

    def check(self) -> Health:
        rows = Check(
            name="replay", ok=True, detail=counted(len(self._spectra), "recorded spectrum")
        )
        return Health(interlock=Interlock.UNKNOWN, checks=(rows,))

    def estimate(self, exposure: ReplayExposure) -> Estimate:
        return Estimate(duration_s=0)

    def acquire(self, exposure: ReplayExposure, stop: Event) -> Frames:
        spectra, row = self._spectra, self._next_row
        if row == len(spectra):
            raise NoResultError(
                Reason.REPLAY_FINISHED, "Every row has been used. Restart to replay them again."
            )
        self._next_row += 1
        return recorded_frames(spectra, row, self._clipped.get(row, (np.nan, np.nan)))

    def make_safe(self) -> None:
        """There is no light."""

    def close(self) -> None:
        """There is nothing to release."""
