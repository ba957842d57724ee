"""The four outcomes, and the reasons why there may be no result."""

import re
from enum import StrEnum
from typing import Self

from pydantic import model_validator

from ..spectra import MargentError, Record


class Outcome(StrEnum):
    TUMOUR = "tumour"
    NON_TUMOUR = "non-tumour"
    UNCERTAIN = "uncertain"
    NO_RESULT = "no-result"


class ActionCode(StrEnum):
    """A stable code for programs; `action` is the one thing the operator should do."""

    action: str

    def __new__(cls, code: str, action: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.action = action
        return member


class Reason(ActionCode):
    """Why there is no result."""

    # The instrument
    DEVICE_UNREACHABLE = "device-unreachable", "Check the instrument's cables and power"
    DEVICE_TIMEOUT = "device-timeout", "Check the instrument's cables and power"
    DEVICE_GARBLED = "device-garbled", "Check the instrument's cables"
    DEVICE_FAULT = "device-fault", "Call the technician"
    SHORT_FRAME = "short-frame", "Check the instrument's cables"
    REPEATED_FRAME = "repeated-frame", "Call the technician"
    INTERLOCK_OPEN = "interlock-open", "Close the interlock"
    LIGHT_NOT_OFF = "light-not-off", "Turn the laser off at its key"
    WARMING_UP = "warming-up", "Wait for the laser to warm up"
    SOURCE_POWER = "source-power", "Call the technician"
    DETECTOR_WARM = "detector-warm", "Wait for the detector to cool"
    REFERENCE_UNLOCKED = "reference-unlocked", "Check the lock-in's reference cable"
    MODE_HOP = "mode-hop", "Repeat the measurement"
    # The raw frames
    SATURATED = "saturated", "Repeat the measurement"
    LOW_SIGNAL = "low-signal", "Press the probe to the tissue and repeat"
    AMBIENT_LIGHT = "ambient-light", "Shield the light and repeat"
    PROBE_MOVED = "probe-moved", "Hold the probe still and repeat"
    ATMOSPHERE = "atmosphere", "Take a new background"
    DIRTY_TIP = "dirty-tip", "Clean the probe tip"
    # A watched folder
    FOLDER_UNREACHABLE = "folder-unreachable", "Check the watched folder and the network"
    UNREADABLE_FILE = "unreadable-file", "Save the spectrum again"
    REPEATED_FILE = "repeated-file", "Measure this site and save it"
    UNKNOWN_SITE = "unknown-site", "Measure this site again and save one file"
    # Calibration
    NOT_CALIBRATED = "not-calibrated", "Calibrate the instrument"
    CALIBRATION_EXPIRED = "calibration-expired", "Calibrate the instrument"
    BACKGROUND_DUE = "background-due", "Take a new background"
    CHECK_DUE = "check-due", "Run the daily check"
    CHECK_FAILED = "check-failed", "Call the technician"
    DRIFT = "drift", "Calibrate the instrument"
    # The spectrum and the model
    NO_MODEL = "no-model", "Load a model"
    MODEL_MISMATCH = "model-mismatch", "Load a model made for this instrument"
    NOT_FINITE = "not-finite", "Repeat the measurement"
    FLAT_SPECTRUM = "flat-spectrum", "Press the probe to the tissue and repeat"
    UNLIKE_TISSUE = "unlike-tissue", "Rinse the site and repeat"
    BLOOD = "blood", "Rinse off the blood and repeat"
    CHAR = "char", "Move off the charred tissue and repeat"
    DYE = "dye", "Move off the dye and repeat"
    # The service
    STOPPED = "stopped", "Repeat the measurement"
    DEADLINE = "deadline", "Repeat the measurement"
    DOSE_LIMIT = "dose-limit", "Wait, then repeat"
    SCORER_UNAVAILABLE = "scorer-unavailable", "Repeat the measurement"
    STORAGE = "storage", "Call the technician"
    INTERRUPTED = "interrupted", "Repeat the measurement"
    REPLAY_FINISHED = "replay-finished", "Restart the replay"
    INTERNAL_ERROR = "internal-error", "Call the technician"


_OWN_ADVICE = (Reason.DOSE_LIMIT, Reason.UNREADABLE_FILE)
"""What helps depends on the cause, so the detail's last sentence says it."""


def sentences(detail: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z])", detail)


def action_for(reason: Reason, detail: str) -> str:
    """The one thing that the operator should do."""
    *seen, last = sentences(detail)
    return last.removesuffix(".") if seen and reason in _OWN_ADVICE else reason.action


class NoResultError(MargentError):
    """Ends a measurement as `no-result`. The text says what was seen and the remedy."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Verdict(Record):
    """What was decided about one spectrum."""

    outcome: Outcome
    score: float | None = None
    reason: Reason | None = None
    detail: str = ""
    tissue: str | None = None

    @model_validator(mode="after")
    def _has_its_evidence(self) -> Self:
        if (self.outcome is Outcome.NO_RESULT) != (self.reason is not None):
            raise ValueError("a no-result has a reason, and no other outcome does")
        if self.outcome is not Outcome.NO_RESULT and self.score is None:
            raise ValueError("a tissue call needs a score")
        return self

    @classmethod
    def no_result(cls, reason: Reason, detail: str = "", score: float | None = None) -> Self:
        return cls(outcome=Outcome.NO_RESULT, reason=reason, detail=detail, score=score)
