"""Writes an Excel workbook whose cells are all text, so none turns into a date or a formula."""

import io
import re
from collections.abc import Iterable, Sequence

from xlsxwriter import Workbook

from ...errors import InputError

_MAX_LINES = 1_048_576
_TEXT_FORMAT = "@"
_CONTROL_CHARACTERS = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")


def workbook_bytes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    lines = [header, *rows]
    if len(lines) > _MAX_LINES:
        raise InputError(f"Excel holds at most {_MAX_LINES:,} rows. Write a CSV file instead.")
    # In memory, so that no temporary file holds a patient's code.
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": _TEXT_FORMAT})
        sheet.freeze_panes(1, 0)
        for column, texts in enumerate(zip(*lines, strict=True)):
            sheet.set_column(column, column, min(max(map(len, texts)) + 6, 60))
        for row, line in enumerate(lines):
            for column, text in enumerate(line):
                if text := _CONTROL_CHARACTERS.sub("", text):
                    sheet.write_string(row, column, text, as_text)
                else:
                    sheet.write_blank(row, column, None, as_text)
    return file.getvalue()
