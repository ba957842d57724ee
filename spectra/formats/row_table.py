"""Tables with one spectrum a row, under a header that holds the x values."""

import re
from collections.abc import Iterator
from itertools import chain

from ..errors import InputError
from .names import ALIASES, x_unit_of
from .numbers import Matrix, decimal_mark, fitted, is_missing, is_number, trimmed_width
from .options import ReadOptions
from .rows import Row, clean_text, column_name
from .stored import MAX_SPECTRA, Stored, check_size

# R puts an X before a numeric name, and people add the unit.
_DRESSED = re.compile(r"(?:X|wn_?|cm_?)?([-\d.,]+?) ?(?:_?cm\^?-1|cm⁻¹|1/cm|nm)?", re.IGNORECASE)
_TOTALS = ("total", "totals", "sum", "grand_total")


def axis_text(cell: str) -> str:
    """The number in a header cell; "" if the cell is a name."""
    if is_number(cell):
        return cell
    dressed = _DRESSED.fullmatch(cell) if len(cell) < 40 else None
    # X1, X2 are names of spectra or of features, where X400 is a wavenumber.
    if dressed and is_number(dressed[1]) and not re.fullmatch(r"[Xx]\d\d?", cell):
        return dressed[1]
    return ""


def read_rows(header: Row, head: list[Row], rest: Iterator[Row], options: ReadOptions) -> Stored:
    titles = header.cells[: trimmed_width(header.cells)]
    texts = [axis_text(title) for title in titles]
    numeric = [place for place, text in enumerate(texts) if text]
    named = [place for place, text in enumerate(texts) if not text]
    check_size(1, len(numeric))
    _check_axis_ends(header, titles, numeric, head)
    sample = (cell for row in head for cell in row.cells[numeric[0] : numeric[-1] + 1])
    axis_mark = decimal_mark(filter(None, texts))
    decimal = options.get("decimal") or decimal_mark(
        sample, semicolons=header.separator == ";" and not axis_mark
    )
    axis = Matrix(len(numeric), axis_mark or decimal)
    axis.add_cells([texts[place] for place in numeric], header, numeric)

    values = Matrix(len(numeric), decimal or axis_mark)
    columns: list[list[str]] = [[] for _ in named]
    lead, trail = numeric[0], len(titles) - 1 - numeric[-1]
    line = header.line
    opening = header.separator.join([*titles[:lead], ""]) if any(titles[:lead]) else ""
    for row in chain(head, rest):
        if opening and row.text.startswith(opening):  # tables pasted one under another
            if row.cells != header.cells:
                raise InputError(
                    f"Line {row.line} starts a table with other x values. Save each table as a "
                    "file of its own, and read the folder."
                )
            continue
        *before, text = row.text.split(row.separator, lead)
        if len(header.cells) > len(titles):
            text = text.removesuffix(row.separator)
        text, *after = text.rsplit(row.separator, trail)
        cells = before + after
        if len(cells) != len(named) or not values.add_plain(text, row.separator):
            if row.is_comment and trimmed_width(row.cells) <= max(1, lead):
                continue
            cells = fitted(row, len(titles))
            values.add_cells(cells[lead : numeric[-1] + 1], row, numeric)
            cells = [cells[place] for place in named]
        for column, cell in zip(columns, cells, strict=True):
            column.append(clean_text(cell, row.line))
        line = row.line
        if line % 1024 == 0 or line > MAX_SPECTRA:
            check_size(len(values), len(numeric))
    if not len(values):
        raise InputError("It has a header but no spectra. Export it again with its rows.")

    corner = x_unit_of(titles[0]) if lead else "unknown"
    unit = x_unit_of(titles[lead]) if corner == "unknown" else corner
    stored = Stored("table", axis.array()[0], values.array(), "cm-1" if unit == "unknown" else unit)
    _name_columns(stored, [titles[place] for place in named], columns)
    stored.meta["axis_text"] = tuple(texts[place] for place in numeric)
    _refuse_totals(columns, line)
    return stored


def _name_columns(stored: Stored, titles: list[str], columns: list[list[str]]) -> None:
    names = [column_name(title) for title in titles]
    if names == ["", ""] and all(is_number(column[0]) for column in columns):
        # A LabSpec map: two nameless columns of stage position, the slower first.
        names, stored.position_unit = ["x", "y"], "um"
    for role, others in ALIASES.items():
        if names.count(role) > 1:
            raise InputError(f"Two columns are named {role}. Rename or delete one.")
        if found := [name for name in (role, *others) if name in names]:
            names[names.index(found[0])] = role
    if names and "sample_id" not in names and (not names[0] or x_unit_of(titles[0]) != "unknown"):
        names[0] = "sample_id"
    for place, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        unique = name if name and name not in stored.columns else f"column_{place}"
        stored.columns[unique] = tuple(column)


def _refuse_totals(columns: list[list[str]], line: int) -> None:
    names = [column_name(column[-1]) for column in columns if column[-1]]
    if names and names[0] in _TOTALS and all(name in _TOTALS or name.isdigit() for name in names):
        raise InputError(f"Line {line} is a row of totals, not a spectrum. Delete it.")


def _check_axis_ends(header: Row, titles: list[str], numeric: list[int], head: list[Row]) -> None:
    """A spoilt x value must not turn its column of numbers into a column of notes."""
    for place in set(range(numeric[0] - 1, numeric[-1] + 2)) - set(numeric):
        if not 0 <= place < len(titles):
            continue
        title = titles[place]
        spoilt = is_missing(title) or re.fullmatch(r"#\S+[!?]|\D*\d{3,}[.,]?\d*\D*", title)
        holds_numbers = any(is_number("".join(row.cells[place : place + 1])) for row in head[:3])
        among = numeric[0] < place < numeric[-1]
        if among or (spoilt and holds_numbers and any(titles[:place])):
            raise InputError(
                f"Line {header.line}, column {place + 1}: {title!r} stands among the x values "
                "but is not a number. Correct it, or move that column to the front."
            )
