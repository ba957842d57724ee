"""Writes spectra as the table that every command reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from ..files import atomic_path
from ..progress import Progress, no_progress
from ..spectra import Spectra
from .annotations import text_columns
from .numbers import parse
from .sheet import sheet_text


def write_table(spectra: Spectra, path: str | Path, *, progress: Progress = no_progress) -> None:
    """Write one spectrum a row, at full precision, whole or not at all.

    Units, corrections and the like go in named columns, each written only when it is known.
    """
    columns = text_columns(spectra)
    axis, order = _axis(spectra)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(sheet_text([*columns, *axis], ()).encode())
        for row, texts in enumerate(zip(*columns.values(), strict=True)):
            numbers = _numbers(np.array(spectra.y[row][order], dtype=np.float64))
            file.write(sheet_text(texts, ())[:-1].encode() + b"," + numbers + b"\n")
            if row % 256 == 0:
                progress("Writing", row, len(spectra))


def _numbers(row: NDArray[np.float64]) -> bytes:
    """The shortest digits that read back exactly."""
    if np.isinf(row).any():  # which JSON cannot tell from NaN
        return ",".join(map(repr, row.tolist())).encode()
    return orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"NaN")


def _axis(spectra: Spectra) -> tuple[Sequence[str], NDArray | slice]:
    """The header as the source table spelt and ordered it, if the axis is still that one."""
    texts = spectra.meta.get("axis_text", ())
    stated = np.array([parse(text, "point") for text in texts], dtype=np.float64)
    if np.array_equal(np.sort(stated), spectra.x):
        return texts, np.searchsorted(spectra.x, stated)
    return [repr(x).removesuffix(".0") for x in spectra.x.tolist()], slice(None)
