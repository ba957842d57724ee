"""The sheet that goes to the pathologist, and the same sheet coming back."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from ..spectra import InputError, explain, read_sheet, sheet_text
from .client import expect
from .study import MAX_LABEL_ROWS, GetWorklist, LabelRow, Worklist, WorklistRow
from .wire import Arrays, Message

_CASES_AT_ONCE = 200
_ALIASES = {
    "case": ("case_id", "case_code"),
    "site": ("site_id", "site_code"),
    "diagnosis": ("label", "pathology"),
}


def whole_worklist(
    ask: Callable[[GetWorklist], tuple[Message, Arrays]], query: GetWorklist
) -> Worklist:
    """In parts, each of which fits in a message and holds up other queries only briefly."""
    rows: list[WorklistRow] = []
    for offset in count(0, _CASES_AT_ONCE):
        window = {"offset": offset, "limit": _CASES_AT_ONCE}
        part = expect(ask(query.model_copy(update=window))[0], Worklist)
        rows += part.rows
        if not part.more:
            break
    if not rows:
        which = "awaits a diagnosis" if query.pending_only else "has been measured"
        raise InputError(f"No site {which}, so the worklist is empty. Measure in a case first.")
    return Worklist(rows=tuple(rows))


def worklist_text(worklist: Worklist) -> str:
    """CSV with an empty diagnosis for each pending site."""
    return sheet_text(
        ("case", "site", "patient", "specimen", "face", "diagnosis"),
        (
            (r.case, r.site, r.patient, r.specimen, r.face, r.label.diagnosis if r.label else "")
            for r in worklist.rows
        ),
    )


def read_labels(path: Path) -> tuple[LabelRow, ...]:
    """From CSV or XLSX with the columns case, site and diagnosis, in any order."""
    sheet = read_sheet(path, required=tuple(_ALIASES), aliases=_ALIASES)
    if not sheet.rows:
        raise InputError(f"{path} has a header but no rows. Import the filled-in worklist.")
    if len(sheet.rows) > MAX_LABEL_ROWS:
        raise InputError(f"The sheet has over {MAX_LABEL_ROWS:,} rows. Import it in parts.")
    rows = []
    for row in sheet.rows:
        try:
            rows.append(LabelRow(line=row.line, **{name: row[name] for name in _ALIASES}))
        except ValidationError as error:
            raise InputError(f"Line {row.line}: {explain(error)}. Shorten it.") from None
    return tuple(rows)
