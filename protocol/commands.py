"""The commands that run the probe, and their replies."""

from typing import ClassVar, Literal

from pydantic import AwareDatetime, Field

from ..spectra import Record
from .instrument import Check, Instrument, Interlock
from .measurement import Code, Measurement, Place, RecipeName
from .model_card import ModelCard
from .outcomes import Reason
from .wire import Id, Message

PAGE_SIZE = 2000


class Command(Message):
    """Changes something, so it needs a control key, the daemon's run id and an expiry."""

    read_only: ClassVar[bool] = False


class Query(Command):
    read_only: ClassVar[bool] = True


class Done(Message):
    """The command took effect."""


class Accepted(Message):
    """The work has begun; a second reply follows within `deadline_s`."""

    deadline_s: float


class Refused(Message):
    code: str
    detail: str


class GetStatus(Query):
    """Answered with `status`."""


class Arm(Command):
    """Allow light, and acknowledge a latched fault."""

    living: bool = False
    """The probe will touch a patient, so the dose limits apply."""


class Stop(Command):
    """Light off and disarm. Needs no run id or expiry: a late stop does no harm."""


class Shutdown(Command):
    """Stop, then exit."""


class Measure(Command):
    """The message's id becomes the measurement's, so a resent one never fires twice."""

    recipe: RecipeName = "margin"
    place: Place | None = None
    """In a case, the place that the sender shows; a stale screen is refused."""
    repeat: bool = False
    """The place is an earlier site rather than the next one."""


class Preview(Command):
    """Stream previews for this long. Renew it to go on; 0 ends it."""

    lease_s: float = Field(default=1.5, ge=0, le=2)


class RunStep(Command):
    """Record one step of a procedure. The first step starts afresh; the last makes the record."""

    kind: Code
    step: Code


class ListMeasurements(Query):
    after: int = Field(default=0, ge=0, le=2**62)
    before: int | None = Field(default=None, ge=1, le=2**62)
    newest_first: bool = False
    limit: int = Field(default=PAGE_SIZE, ge=1, le=PAGE_SIZE)


class Measurements(Message):
    measurements: tuple[Measurement, ...]


class GetSpectrum(Query):
    measurement: Id


class ListCalibrations(Query):
    kind: Code | None = None
    limit: int = Field(default=400, ge=1, le=PAGE_SIZE)
    """The newest so many, returned oldest first."""


class CalibrationSummary(Record):
    id: str
    kind: str
    instrument_id: str
    probe_id: str
    created: AwareDatetime
    expires: AwareDatetime
    passed: bool
    findings: tuple[Check, ...]


class Calibrations(Message):
    calibrations: tuple[CalibrationSummary, ...]


class StepDone(Message):
    record: CalibrationSummary | None = None
    """Set once the procedure's last step is in."""


class StepState(Record):
    name: str
    sample: str
    instruction: str
    done: bool


class ProcedureState(Record):
    kind: str
    steps: tuple[StepState, ...]
    cases_only: bool
    single_use: bool
    record: str | None
    expires: AwareDatetime | None
    check: Check
    """Not ok when the procedure is due."""


class LatchedFault(Record):
    reason: Reason
    detail: str


class CaseStatus(Record):
    case: str
    patient: str
    blind: bool
    confirmed: bool
    next_place: Place
    revision: int
    """Rises whenever the case's summary changes."""


class Status(Message):
    """The reply to `get-status`, and the heartbeat on the event stream."""

    ready: bool
    """Whether the daemon can be armed and measure. `checks` says why not."""
    checks: tuple[Check, ...]
    instrument: Instrument
    interlock: Interlock
    armed: bool
    armed_for_s: float
    living: bool
    light: Literal["off", "on", "unknown"]
    fault: LatchedFault | None
    activity: Literal["idle", "measuring", "procedure", "preview"]
    procedures: tuple[ProcedureState, ...]
    model: ModelCard | None
    """Without its wavenumbers."""
    case: CaseStatus | None
    last_number: int
    """The number of the newest stored outcome."""
