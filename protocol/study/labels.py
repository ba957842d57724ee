"""The commands that send sites to pathology and take in the diagnoses."""

from typing import Literal

from pydantic import AwareDatetime, Field

from ...spectra import Record
from ..commands import PAGE_SIZE, Command, Query
from ..measurement import Code, Label, Text, Why
from ..wire import Message

MAX_LABEL_ROWS = 50_000

Meaning = Literal["tumour", "non-tumour", "excluded", "pending"]
LabelProblemKind = Literal["unknown-site", "duplicate", "conflict", "unknown-diagnosis"]


class LabelEntry(Record):
    """A diagnosis as it was stored. One that means `pending` takes a site's label away."""

    diagnosis: Text
    meaning: Meaning
    by: Code | None = None
    reason: Text = ""

    @property
    def label(self) -> Label | None:
        meaning = self.meaning
        return None if meaning == "pending" else Label(diagnosis=self.diagnosis, meaning=meaning)

    @property
    def worded(self) -> str:
        return f"{self.diagnosis or 'withdrawn'} ({self.meaning})"


class Amendment(Record):
    time: AwareDatetime
    case: str
    site: str
    was: LabelEntry
    now: LabelEntry
    undoes: bool
    """The site had this label once before, as when an older sheet is imported again."""


class GetWorklist(Query):
    queue = "slow-queries"
    from_pages = False

    case: Code | None = None
    pending_only: bool = False
    limit: int | None = Field(default=None, ge=1, le=PAGE_SIZE)
    offset: int = Field(default=0, ge=0, le=2**62)
    """Both count cases, oldest first. A large study does not fit in one message."""


class WorklistRow(Record):
    case: str
    site: str
    patient: str
    specimen: str
    face: str
    label: Label | None


class Worklist(Message):
    rows: tuple[WorklistRow, ...]
    more: bool = False
    """The limit left later cases out."""


class LabelRow(Record):
    """One row of the pathologist's sheet, as typed. A blank diagnosis stays pending."""

    line: int
    case: Text
    site: Text
    diagnosis: Text
    patient: Text = ""
    worksheet: Text = ""


class ImportLabels(Command):
    """All or nothing. Always answered with `label-report`."""

    needs_idle = True
    from_pages = False

    rows: tuple[LabelRow, ...] = Field(max_length=MAX_LABEL_ROWS)
    meanings: dict[Text, Meaning] = Field(default_factory=dict)
    """What detailed diagnoses mean. Those given in earlier imports are remembered."""
    amend: bool = False
    """Allow a row to replace a different stored label, which stays in the journal."""
    by: Code | None = None
    reason: Text = ""
    dry_run: bool = True


class WithdrawLabel(Command):
    """The site is pending again. Answered with `label-report`."""

    needs_idle = True

    site: Code
    by: Code
    reason: Why


class CorrectMeaning(Command):
    """For every site with this diagnosis, and for later sheets. Answered with `label-report`."""

    needs_idle = True

    diagnosis: Text
    meaning: Meaning
    by: Code
    reason: Why
    dry_run: bool = True


class ListMeanings(Query):
    queue = "slow-queries"


class Wording(Record):
    diagnosis: str
    meaning: Meaning | None
    """None until someone has said."""
    sites: int


class Meanings(Message):
    meanings: tuple[Wording, ...]


class LabelProblem(Record):
    line: int
    worksheet: str = ""
    kind: LabelProblemKind
    detail: str


class LabelReport(Message):
    stored: bool
    new: int
    amended: int
    unchanged: int
    pending: int
    problems: tuple[LabelProblem, ...] = ()
    unknown_diagnoses: tuple[str, ...] = ()
    wordings: tuple[Wording, ...] = ()
    """Each diagnosis in the sheet."""
    classes: dict[Meaning, int] = Field(default_factory=dict)
    """How many of the sheet's sites have each meaning."""
    amendments: tuple[Amendment, ...] = ()
