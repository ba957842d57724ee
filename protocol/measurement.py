"""A measurement as users see it, and its spectrum."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StringConstraints

from ..spectra import Record
from .instrument import Exposure, Modality
from .outcomes import Outcome, Reason
from .wire import Arrays, Message

if TYPE_CHECKING:
    from ..spectra import Spectra
    from .frames import Frames

Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^\P{C}*$"),
]
"""A short name typed by a user. It stays text: `007` is not `7`."""
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
Why = Annotated[Text, Field(min_length=1)]

RecipeName = Literal["margin", "bench"]


class Place(Record):
    """Where in a case the probe is. Sites are numbered from 1 through the whole case."""

    case: Code
    specimen: Code
    face: Code
    number: int = Field(ge=1)


class Site(Place):
    """A place's identity, frozen at the trigger."""

    patient: Code
    code: str
    """For the cassette and the worklist; no other site, on any rig, has it."""
    operator: str

    @property
    def place(self) -> Place:
        return Place(case=self.case, specimen=self.specimen, face=self.face, number=self.number)


class Label(Record):
    """The pathologist's word on one site."""

    diagnosis: Text
    meaning: Literal["tumour", "non-tumour", "excluded"]


class Started(Message):
    """A measurement's request is stored, and the exposure is about to begin."""

    id: str
    number: int
    """Counts the journal's measurements from 1. Only an erasure leaves gaps."""
    time: AwareDatetime
    site: Site | None = None
    recipe: RecipeName
    expected_s: float
    deadline_s: float
    blind: bool = False
    simulated: bool
    living: bool = False
    model: str | None = None
    """The hash of the model that decides."""
    calibrations: dict[str, str] = Field(default_factory=dict)
    """By kind, the id of each record applied."""


class Measurement(Started, topic="outcome"):
    outcome: Outcome | None
    """None only while a blind case hides the call."""
    score: float | None = None
    reason: Reason | None = None
    action: str | None = None
    detail: str = ""
    tissue: str | None = None
    """The model's label that the spectrum is most like. It has no part in the outcome."""
    elapsed_s: float | None
    """From trigger to decision; None when the daemon died in between."""
    sample_id: str | None = None
    """The name given to a bench spectrum, or the row that a replay handed out."""
    void: str | None = None
    """Why it was voided."""
    notes: tuple[str, ...] = ()
    label: Label | None = None

    def shown(self) -> Self:
        """What screens may see: a blind case hides the call until pathology has spoken."""
        if not self.blind or self.label:
            return self
        failed = self.outcome is Outcome.NO_RESULT
        hidden = (
            {"score": None}
            if failed
            else {"score": None, "outcome": None, "detail": "", "tissue": None}
        )
        return self.model_copy(update=hidden)


class Spectrum(Message):
    """Goes with the arrays `x` and `y`, each of shape (points,)."""

    measurement: str | None = None
    x_unit: str
    y_quantity: str
    modality: Modality | None
    corrections: tuple[str, ...] | None
    simulated: bool
    calibrations: dict[str, str] = Field(default_factory=dict)
    exposures: tuple[Exposure, ...] = ()

    @classmethod
    def of(
        cls,
        spectra: "Spectra",
        measurement: str | None,
        calibrations: dict[str, str],
        taken: Sequence["Frames"],
    ) -> tuple[Self, Arrays]:
        body = cls(
            measurement=measurement,
            x_unit=spectra.x_unit,
            y_quantity=spectra.y_quantity,
            modality=Modality(spectra.modality) if spectra.modality else None,
            corrections=spectra.corrections,
            simulated=spectra.simulated,
            calibrations=calibrations,
            exposures=tuple(frames.exposure for frames in taken),
        )
        return body, {"x": spectra.x, "y": spectra.y[0]}

    def to_spectra(self, arrays: Arrays) -> "Spectra":
        from ..spectra import Spectra

        return Spectra(
            arrays["x"],
            arrays["y"],
            x_unit=self.x_unit,
            y_quantity=self.y_quantity,
            modality=self.modality,
            corrections=self.corrections,
            simulated=self.simulated,
            meta={"measurement": self.measurement, "calibrations": self.calibrations},
        )


class PreviewSpectrum(Spectrum):
    """A look for alignment. It is not a measurement and is not stored."""

    saturated: bool = False
    """The detector was full, so the curve is not the sample's spectrum."""
