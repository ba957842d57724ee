"""The rows of a CSV, TSV or workbook, streamed with their line numbers."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ..errors import InputError
from .stored import choose, third_party

MAX_LINE_CHARACTERS = 64_000_000
MAX_WORKBOOK_BYTES = 2 * 10**9
HEAD_ROWS = 1000
"""A header is looked for this far down."""
SEPARATORS = ("\t", ";", ",", "|")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_HEAD_CHARACTERS = 1_000_000
_NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
_SPACED = re.compile(rf"\s*{_NUMBER}(?: +{_NUMBER})+\s*")
_COMMA_AND_SPACE = re.compile(rf"\s*{_NUMBER}(?:, +{_NUMBER})+\s*")
_TWO_NUMBERS = re.compile(r'\d[\s;,|"]+[-+]?\.?\d')
_LETTER = re.compile("[A-Za-z]")
_FAILED_FORMULA = re.compile(r"#(N/A|N[VB]|[A-Z/0]+[!?])(?![\w ])")  # such as #N/A and #DIV/0!
_ESCAPED = re.compile(r"'+[=+\-@]")


class Row:
    """One record. A line without quotes is split only on demand, which long rows never need."""

    def __init__(self, line: int, text: str, separator: str) -> None:
        self.line = line
        self.text = text
        self.separator = separator

    @staticmethod
    def of_cells(line: int, cells: Sequence[str]) -> "Row":
        # A unit separator cannot clash with the commas and tabs that quotes were protecting.
        return Row(line, "\x1f".join(cells), "\x1f")

    @cached_property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split(self.separator)]

    @property
    def is_comment(self) -> bool:
        marks = ("#", "//", "```") if self.separator == ";" else ("#", "//", "```", ";")
        return self.text.startswith(marks) and not _FAILED_FORMULA.match(self.text)

    def excerpt(self) -> str:
        return repr(self.text[:60].replace("\x1f", ","))


def clean_text(cell: str, line: int) -> str:
    """A name as its writer meant it: no padding, and no guard against spreadsheet formulas."""
    cell = cell.replace("\0", "").strip()
    if not cell.isascii():
        if "\ufffd" in cell:
            raise InputError(f"Line {line}: {cell!r} is not UTF-8. Save the file as CSV UTF-8.")
        cell = unicodedata.normalize("NFC", cell)
    return cell[1:] if _ESCAPED.match(cell) else cell


def column_name(cell: str) -> str:
    """ "Patient ID" becomes patient_id."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", cell).casefold()).strip("_")


@contextmanager
def open_rows(
    path: Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    worksheet: str | None = None,
) -> Iterator[Iterator[Row]]:
    """The rows that hold anything. The separator is worked out unless it is given."""
    if path.suffix.lower() in WORKBOOKS:
        yield _filled(_workbook_rows(path, worksheet))
        return
    # Vendors' headers come in any code page; `clean_text` refuses a name that was harmed.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = _lines(file)
        head = take_head(lines)
        if head and (head[0].startswith("\ufffd\ufffd") or "\0\0\0" in head[0][:64]):
            raise InputError(
                "It is neither UTF-8 text nor a known binary format. Export it as CSV UTF-8, "
                "JCAMP-DX or SPC."
            )
        if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE)):
            separator, head[0] = declared[1], "\n"
        yield _filled(_records(chain(head, lines), separator or _separator(head, decimal)))


def take_head(items: Iterator) -> list:
    """Enough lines or rows to see the layout in, however long each is."""
    head, size = [], 0
    for item in items:
        head.append(item)
        size += len(item if isinstance(item, str) else item.text)
        if len(head) >= HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) > 8):
            break
    return head


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"A line is past the limit of {MAX_LINE_CHARACTERS:,} characters. Put one "
                "spectrum, or one point, on each line."
            )
        yield line


def _separator(head: list[str], decimal: str | None) -> str:
    for line in head:
        if "sample" in line[:7].lower():
            header = re.match(r'"?sample[ _]?id"? *([\t;,|])', line, re.IGNORECASE)
            if header and line.count(header[1]) > 1:
                return header[1]

    def from_the_end() -> Iterator[str]:
        return (line[:1000] for line in reversed(head) if line.strip(' \t\n;,"'))

    # Lines of numbers decide, since titles and vendors' headers hold any punctuation.
    numeric = (
        line
        for line in from_the_end()
        if _TWO_NUMBERS.search(line) and 3 * len(_LETTER.findall(line)) < len(line)
    )
    lines = list(islice(numeric, 25)) or list(islice(from_the_end(), 50))
    voters = [re.sub(r'"[^"]*("|$)', "q", line) for line in lines]

    def most(votes: Iterable[object]) -> bool:
        return 2 * sum(map(bool, votes)) > len(voters)

    for separator in "\t;|":
        if most(separator in line and not _ends_in_commas(line, separator) for line in voters):
            return separator
    # In "1, 873.5" the comma parts two cells: it is no decimal mark with nothing after it.
    if most(_SPACED.fullmatch(line) and ", " not in line for line in voters):
        return " "
    if most(_COMMA_AND_SPACE.fullmatch(line) and re.search(r"\d,\d", line) for line in voters):
        return ", "
    if decimal == "comma" and not any('"' in line for line in lines):
        return " "
    return "," if most("," in line for line in voters) else " "


def _ends_in_commas(line: str, separator: str) -> bool:
    """Whether the separator is only part of a name, as in `x=1;y=2,P1,0.5,0.7`."""
    last = line.rpartition(separator)[2].strip()
    return len(re.findall(r", ?[-+.]?\d", last)) > 1 and not re.fullmatch(r"-?[\d,]+\.?\d*", last)


def _records(lines: Iterator[str], separator: str) -> Iterator[Row]:
    number = 0
    for line in lines:
        number += 1
        if separator == " ":
            line = " ".join(line.split())
        if '"' not in line or (line.startswith("#") and f'{separator}"' not in line):
            yield Row(number, line.rstrip("\n\x1a"), separator)
            continue
        # The reader asks for the closing None only if the file ends inside quotes.
        more: Iterable[Any] = chain([line], lines, [None])
        reader = csv.reader(more, delimiter=separator[0], skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(f"Line {number} opens a quote that never closes. Mend it.") from error
        # Two stray quotes would fold the rows between them into one cell.
        if any("\n" in cell and cell.count(separator) >= len(cells) - 1 > 2 for cell in cells[:8]):
            raise InputError(f"Line {number} opens a quote that swallows the next row. Mend it.")
        yield Row.of_cells(number, cells)
        number += reader.line_num - 1


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if row.text.strip(" \t\x1f\xa0" + row.separator))


def _workbook_rows(path: Path, worksheet: str | None) -> Iterator[Row]:
    import zipfile

    from python_calamine import CalamineWorkbook

    with third_party("a workbook"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise InputError("The workbook is past the limit of 2 GB. Save it as CSV.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            merges = path.suffix.lower() != ".ods"
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=merges)
                for name in book.sheet_names
            }
        if worksheet:
            sheet = choose(sheets, worksheet, "worksheet")
        else:
            # A cover note is one column wide; two real tables leave the choice to the user.
            tables = [name for name in sheets if min(sheets[name].height, sheets[name].width) > 1]
            if len(tables) > 1:
                raise InputError(
                    f"Several worksheets hold a table: {', '.join(tables)}. Name the spectra's "
                    "with --variable, or save the one you mean as a file of its own."
                )
            sheet = sheets[(tables or list(sheets))[0]]
        rows = sheet.to_python(skip_empty_area=True)
        top, left = sheet.start or (0, 0)
        # A patient typed once beside several rows belongs to each of them.
        for (first, column), (last, _) in sheet.merged_cell_ranges if merges else ():
            if first >= top and 0 <= column - left < sheet.width:
                for cells in rows[first - top + 1 : last - top + 1]:
                    cells[column - left] = rows[first - top][column - left]
    for number, cells in enumerate(rows, top + 1):
        yield Row.of_cells(number, [_cell_text(cell) for cell in cells])


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
