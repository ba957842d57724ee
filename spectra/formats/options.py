"""What a user can say about a file when the file does not say it."""

from pathlib import Path
from typing import TypedDict


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`. Each is also an option of every command that reads spectra."""

    variable: str | None
    """The MATLAB variable, OPUS or JCAMP-DX block, text column or worksheet to read."""
    axis: str | Path | None
    """The x values: a MATLAB variable, a file of numbers, or "FIRST:LAST" for an even axis."""
    layout: str | None
    """"rows" or "columns": which way the spectra run."""
    decimal: str | None
    """"point" or "comma"."""
    x_unit: str | None
    y_quantity: str | None
    laser_nm: float | None
    label_sheet: str | Path | None
    """A sheet of file (or sample_id), patient and label."""
