"""Which wavenumbers a QCL steps through."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from ...spectra import InputError, Record, read_sheet

MAX_STEPS = 2000
_UNIT = re.compile(r"[(\[]?(cm\D{0,3}1?|1/cm)[)\]]?", re.IGNORECASE)

PRESETS = {
    "1350-986": tuple(map(float, range(990, 1351, 10))),
    "1340-1870": tuple(map(float, range(1340, 1871, 10))),
}


class QclRecipe(Record):
    scan: Literal["model"] | tuple[float, ...] = "model"
    """Given as "model", a preset's name, a list of cm-1 or the path of a scan list.

    The last three are kept as numbers, so that a replay needs no file.
    """
    passes: int = Field(default=1, ge=1, le=64)

    @field_validator("scan", mode="before")
    @classmethod
    def _as_numbers(cls, scan: Any, info: ValidationInfo) -> Any:
        if scan == "model":
            return scan
        if isinstance(scan, str | Path):
            path = Path((info.context or {}).get("folder", ""), scan)
            if scan not in PRESETS and not path.is_file():
                raise InputError(
                    f"{str(scan)!r} is neither a scan-list file nor one of "
                    f"{', '.join(map(repr, ('model', *PRESETS)))}"
                )
            scan = PRESETS.get(str(scan)) or read_scan_list(path)
        listed = isinstance(scan, list | tuple) and 0 < len(scan) <= MAX_STEPS
        if not (listed and all(isinstance(step, int | float) and step > 0 for step in scan)):
            raise InputError(f"give a list of 1 to {MAX_STEPS} wavenumbers, each greater than 0")
        return scan

    def wavenumbers_cm1(self, model_cm1: Sequence[float] | None) -> tuple[float, ...]:
        """Ascending, each once. With no model loaded, "model" is the 1350-986 preset."""
        if self.scan != "model":
            return tuple(sorted(set(self.scan)))
        return PRESETS["1350-986"] if model_cm1 is None else tuple(sorted(set(model_cm1)))


def read_scan_list(path: Path) -> list[float]:
    """The `wavenumber_cm1` column of a file, such as `margent design-probe` writes."""
    aliases = {"wavenumber_cm1": ("wavenumber", "wavenumber_cm_1")}
    sheet = read_sheet(path, required=("wavenumber_cm1",), aliases=aliases)
    wavenumbers = []
    for row in sheet.rows:
        if not wavenumbers and _UNIT.fullmatch(row["wavenumber_cm1"]):
            continue
        wavenumbers.append(sheet.number(row, "wavenumber_cm1"))
        if not 0 < wavenumbers[-1] < math.inf:
            raise InputError(f"{path}: line {row.line} needs a wavenumber greater than 0.")
    if not wavenumbers:
        raise InputError(f"{path} lists no wavenumbers. Put one on each line below the header.")
    return wavenumbers
