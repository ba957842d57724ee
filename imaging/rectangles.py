"""The sheet of labelled rectangles that a pathologist has marked on maps."""

from dataclasses import dataclass
from pathlib import Path

from ..spectra import InputError, read_sheet
from ..spectra.formats.annotations import one_spelling

_CORNERS = ("x0", "y0", "x1", "y1")
_ALIASES = {
    "file": ("map", "image", "path", "filename", "file name"),
    "case": ("patient", "patient id", "case id"),
    "label": ("class", "diagnosis"),
    "x0": ("left", "x min", "xmin"),
    "y0": ("top", "y min", "ymin"),
    "x1": ("right", "x max", "xmax"),
    "y1": ("bottom", "y max", "ymax"),
}


@dataclass(frozen=True)
class Rectangle:
    file: Path
    case: str
    """The patient, who may have several sections."""
    label: str
    corner: tuple[float, float]
    opposite: tuple[float, float]
    line: int = 0
    """Where the sheet has it, for messages."""


def read_rectangles(path: str | Path) -> list[Rectangle]:
    """Columns: file, case, label, x0, y0, x1, y1. Files are found from the sheet's folder."""
    sheet = read_sheet(path, required=("file", "label", *_CORNERS), aliases=_ALIASES)
    if not sheet.rows:
        raise InputError(f"{path} lists no rectangles. Add a row for each.")
    cases, labels = (
        one_spelling(name, [row[name] for row in sheet.rows], lambda remark: None)
        for name in ("case", "label")
    )
    rectangles = []
    for row, case, label in zip(sheet.rows, cases, labels, strict=True):
        file = Path(path).parent / row["file"].replace("\\", "/")
        if not (row["file"] and file.exists()):
            raise InputError(
                f"{path}, line {row.line}: there is no map {row['file']!r}. Give its path from the "
                "sheet's folder."
            )
        x0, y0, x1, y1 = (sheet.number(row, name) for name in _CORNERS)
        rectangles.append(Rectangle(file.resolve(), case, label, (x0, y0), (x1, y1), row.line))
    return rectangles
