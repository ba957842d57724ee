"""The command that removes a patient's data."""

from pydantic import AwareDatetime

from ...spectra import Record
from ..commands import Command
from ..measurement import Code, Why
from ..wire import Message
from .models import ModelEntry


class ErasePatient(Command):
    """Remove a patient's data for good. Answered with `erased`."""

    needs_idle = True
    between_cases = True
    from_pages = False

    patient: Code
    by: Code
    reason: Why
    dry_run: bool = True


class Erasure(Record):
    """All that the journal keeps of an erasure."""

    time: AwareDatetime
    by: str
    reason: str
    cases: int
    measurements: int


class Erased(Message):
    done: bool
    erasure: Erasure
    models: tuple[ModelEntry, ...]
    backups: tuple[str, ...]
    bench: tuple[int, ...]
    """The numbers of measurements outside cases whose name or notes had one of the patient's codes.

    These three may still hold the patient's data.
    """
