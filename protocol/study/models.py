"""The commands of a model's life cycle."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from ...spectra import Record
from ..commands import Command, Query
from ..measurement import Code, Measurement, Why
from ..model_card import ModelCard
from ..wire import Message

ModelRef = Annotated[str, Field(pattern=r"^[0-9a-f]{6,64}$")]
"""A model's hash, or enough of its start to tell it from the others."""


class ModelScope(Record):
    """What a model is approved for. Outside it, a case collects spectra without calls."""

    organs: tuple[str, ...] = ()
    """With none, the model's organ is unknown: it calls any, and every screen says so."""
    living: bool = False

    @property
    def worded(self) -> str:
        organs = ", ".join(self.organs) or "organ unknown"
        return f"{organs}; {'also living tissue' if self.living else 'excised tissue only'}"


class AddModel(Command):
    """Goes with the array `file`, the model file's bytes. The model becomes a candidate.

    The array `report` may hold its validation report, as HTML in UTF-8.
    """

    needs_idle = True
    has_arrays = True
    from_pages = False

    name: Code


class ApproveModel(Command):
    model: ModelRef
    by: Code
    organs: tuple[Code, ...] | None = Field(default=None, max_length=100)
    living: bool | None = None
    """Whether it may be used on living tissue. Both default to the last approval, or before
    any to what it was trained on."""


class ActivateModel(Command):
    """Between cases only. With no model named, roll back to the one that was active before."""

    needs_idle = True
    between_cases = True

    model: ModelRef | None = None


class RetireModel(Command):
    needs_idle = True
    between_cases = True

    model: ModelRef
    reason: Why


class ListModels(Query):
    """Answered with `models`."""


class GetModel(Query):
    """Answered with `model-entry` and the array `file`, and `report` if one is stored."""

    from_pages = False

    model: ModelRef


class ModelEntry(Message):
    name: str
    card: ModelCard
    """Without its wavenumbers."""
    added: AwareDatetime
    state: Literal["candidate", "approved", "active", "retired"]
    approved_by: str | None = None
    scope: ModelScope | None = None


class Models(Message):
    models: tuple[ModelEntry, ...]
    reported: tuple[str, ...] = ()
    """The hashes of those whose validation report is stored."""
    previous: str | None = None
    """The hash of the one that a rollback would return to."""


class CompareModel(Query):
    """A model's live decisions against final pathology."""

    queue = "slow-queries"

    model: ModelRef


class ModelComparison(Message, topic="comparison"):
    model: str
    counts: dict[str, dict[str, int]]
    """By label (`tumour`, `non-tumour`, `excluded`, `pending`), the count of sites by call."""
    missed: tuple[Measurement, ...]
    """One for each site of tumour that was called non-tumour."""
