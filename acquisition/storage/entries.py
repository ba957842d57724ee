"""What the journal's entries hold, beyond the protocol's own messages."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from pydantic import AwareDatetime, JsonValue

from ...protocol import Arrays, Exposure, Frames, Instrument, Verdict
from ...spectra import Record


class Kind(StrEnum):
    SETUP = "setup"
    REQUEST = "request"
    FILE = "file"
    FRAMES = "frames"
    SPECTRUM = "spectrum"
    OUTCOME = "outcome"
    LATE_SCORE = "late-score"
    ANNOTATION = "annotation"
    NAME = "name"
    STEP = "step"
    STEPS_SO_FAR = "steps-so-far"
    CALIBRATION = "calibration"
    LIGHT = "light"
    TISSUE = "tissue"
    CLOCK = "clock"
    CASE = "case"
    CASE_CLOSED = "case-closed"
    SPECIMEN = "specimen"
    CURSOR = "cursor"
    CORRECTION = "correction"
    PATIENT_CORRECTION = "patient-correction"
    LABEL = "label"
    MEANING = "meaning"
    MODEL = "model"
    MODEL_REPORT = "model-report"
    MODEL_APPROVED = "model-approved"
    MODEL_ACTIVATED = "model-activated"
    MODEL_RETIRED = "model-retired"
    ERASURE = "erasure"
    # Each of these stands where another entry was.
    ERASED = "erased"
    LOST = "lost"


class Setup(Record):
    """The instrument and every setting in force, so that a decision can be replayed."""

    software: str
    instrument: Instrument
    technique: dict[str, JsonValue]
    settings: dict[str, JsonValue]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


class OriginalFile(Record):
    """Goes with the array `file`. Its subject is a measurement or a set-up, its scope a SHA-256."""

    name: str


STORED_LATE: dict[str, Any] = {"by": "margent", "text": "Stored after the deadline", "void": True}
"""The annotation of a call whose own commit outlasted the deadline."""
NOT_CONFIRMED: dict[str, Any] = STORED_LATE | {"text": "Not known to have been stored in time"}
"""That of a call whose commit was followed at once by a crash or a failure of the disk."""


class LateScore(Record):
    verdict: Verdict


class StoredAttempt(Record):
    at: AwareDatetime
    id: str
    """The subject of the step's entry, which holds its frames."""
    problem: str | None


class StepsSoFar(Record):
    """Where a procedure stands, for the next run of the daemon."""

    instrument: Instrument
    technique: dict[str, JsonValue]
    attempts: dict[str, StoredAttempt]


class _Taken(Record):
    exposure: Exposure
    arrays: tuple[str, ...]
    readings: dict[str, str]
    """Numbers as `repr` writes them, so that NaN and infinity survive JSON."""
    texts: dict[str, str]


class RawFrames(Record):
    """The raw frames of a measurement or a step. Array names start with the exposure's index."""

    setup: str
    complete: bool
    """False when a fault, a stop or a gate ended the collection early."""
    taken: tuple[_Taken, ...]

    @classmethod
    def of(cls, taken: Sequence[Frames], setup: Setup, complete: bool) -> tuple[Self, Arrays]:
        arrays, headers = {}, []
        for index, frames in enumerate(taken):
            own = {name: getattr(frames, name) for name in ("x", "signal", "dark", "saturated")}
            extra = {f"arrays/{name}": array for name, array in frames.arrays.items()}
            arrays |= {f"{index}/{name}": array for name, array in (own | extra).items()}
            texts = {k: v for k, v in frames.readings.items() if isinstance(v, str)}
            numbers = {k: repr(float(v)) for k, v in frames.readings.items() if k not in texts}
            headers.append(
                _Taken(
                    exposure=frames.exposure,
                    arrays=tuple(frames.arrays),
                    readings=numbers,
                    texts=texts,
                )
            )
        return cls(setup=setup.id, complete=complete, taken=tuple(headers)), arrays

    def frames(self, arrays: Arrays) -> list[Frames]:
        return [
            Frames(
                exposure=taken.exposure,
                x=arrays[f"{index}/x"],
                signal=arrays[f"{index}/signal"],
                dark=arrays[f"{index}/dark"],
                saturated=arrays[f"{index}/saturated"].astype(bool),
                arrays={name: arrays[f"{index}/arrays/{name}"] for name in taken.arrays},
                readings={k: float(v) for k, v in taken.readings.items()} | taken.texts,
            )
            for index, taken in enumerate(self.taken)
        ]
