"""The commands that open, change and show a case."""

from typing import Literal

from pydantic import AwareDatetime, Field

from ...spectra import Record
from ..commands import PAGE_SIZE, Command, Query
from ..measurement import Code, Measurement, Place, RecipeName, Text, Why
from ..wire import Id, Message
from .labels import Amendment
from .models import ModelScope

FACES = ("superior", "inferior", "medial", "lateral", "anterior", "posterior")
SHAVE_FACES = ("new margin",)


class FaceRef(Record):
    specimen: Code
    face: Code


class SpecimenPlan(Record):
    kind: Literal["specimen", "cavity"] = "specimen"
    """A cavity is living tissue, so the dose limits apply."""
    faces: tuple[Code, ...] = Field(default=FACES, min_length=1, max_length=24)
    sites_per_face: int = Field(default=3, ge=1, le=100)
    reexcises: FaceRef | None = None


class OpenCase(Command):
    needs_idle = True

    case: Code
    patient: Code
    """A study code, never a name."""
    operator: Code
    organ: Text = ""
    side: Text = ""
    dyes: Text = ""
    notes: Text = ""
    blind: bool = False
    use_model: bool = True
    """False collects spectra without scoring them."""
    plan: SpecimenPlan = Field(default_factory=SpecimenPlan)


class ConfirmCase(Command):
    """After a restart or a long pause: the operator says who is on the table."""

    case: Code
    patient: Code


class CloseCase(Command):
    needs_idle = True

    case: Code


class AddSpecimen(Command):
    """Specimens and cavities are lettered A, B, C... The probe moves to the new one."""

    needs_idle = True

    case: Code
    plan: SpecimenPlan = Field(default_factory=SpecimenPlan)


class SelectFace(Command):
    needs_idle = True

    case: Code
    specimen: Code
    face: Code


class RepeatSite(Command):
    """The next press measures this earlier site again. With no number, the repeat is called off."""

    needs_idle = True

    case: Code
    number: int | None = Field(default=None, ge=1)


class CorrectSite(Command):
    """The site was really on another face. The first entry stays in the journal and report."""

    needs_idle = True

    case: Code
    number: int = Field(ge=1)
    specimen: Code
    face: Code
    by: Code
    reason: Why


class CorrectPatient(Command):
    """The case belongs to another patient. The first entry stays in the journal and report."""

    needs_idle = True

    case: Code
    patient: Code
    by: Code
    reason: Why


class Annotate(Command):
    needs_idle = True

    measurement: Id
    by: Code
    text: Text = Field(min_length=1)
    void: bool = False
    """Void the measurement, with the text as the reason."""


class NameSample(Command):
    """Give a measurement outside a case its `sample_id`, or another one."""

    measurement: Id
    name: Code


class GetCase(Query):
    case: Code


class ListCases(Query):
    queue = "slow-queries"

    search: Text = ""
    """Part of the code of a case, of its patient or of one of its sites."""
    limit: int = Field(default=100, ge=1, le=PAGE_SIZE)
    offset: int = Field(default=0, ge=0, le=2**62)
    """Newest first."""


class PatientCorrection(Record):
    time: AwareDatetime
    was: str
    change: CorrectPatient


class CaseHeader(Record):
    opening: OpenCase
    """With the patient as last corrected."""
    opened: AwareDatetime
    closed: AwareDatetime | None = None
    model: str | None
    simulated: bool
    scope: ModelScope = Field(default_factory=ModelScope)
    """That of the model asked for, as it was when the case opened."""
    validated_sites: int | None = None
    """The sites on a face for which the model's validation gives its figures."""
    scan_lists: dict[RecipeName, tuple[float, ...]] = Field(default_factory=dict)
    """The wavenumbers that a QCL steps through for the whole case."""
    patient_corrections: tuple[PatientCorrection, ...] = ()


class Cases(Message):
    cases: tuple[CaseHeader, ...]


class FaceSummary(Record):
    face: str
    state: Literal["positive", "unresolved", "not-measured", "none-detected", "collected"]
    """`collected` has its sites but no call to show: the case is blind or has no model."""
    sites: int
    """Sites with a usable measurement."""
    planned: int
    reexcised_by: tuple[str, ...] = ()
    settled: bool
    """Nothing is left to do: neither a site, nor a doubt, nor a positive with no re-excision."""


class SpecimenSummary(Record):
    name: str
    plan: SpecimenPlan
    faces: tuple[FaceSummary, ...]


class Correction(Record):
    time: AwareDatetime
    was: FaceRef
    change: CorrectSite


class CaseSummary(Message):
    header: CaseHeader
    specimens: tuple[SpecimenSummary, ...]
    measurements: tuple[Measurement, ...]
    corrections: tuple[Correction, ...]
    next_place: Place | None
    """None once the case is closed."""
    amendments: tuple[Amendment, ...] = ()
    notice: str = ""
    """Why sites were not scored, or what else limits the results."""
