import csv
from pathlib import Path
from typing import Unpack

import numpy as np

from ..errors import InputError
from ..spectra import Spectra
from .options import ReadOptions


def read(path: str | Path, **options: Unpack[ReadOptions]) -> Spectra:
    with Path(path).open(encoding="utf-8-sig", newline="") as f:
        header, *rows = csv.reader(f)
    n = next((i for i, h in enumerate(header) if h[:1].isdigit() or h[:1] == "-"), None)
    if n is None or not rows:
        raise InputError(f"{path}: no spectra found.")
    t = {h: tuple(r[i] for r in rows) for i, h in enumerate(header[:n])}
    y = np.array([[c or "nan" for c in r[n:]] for r in rows], dtype=float)
    one = lambda k, d: t[k][0] if k in t else d
    c = one("corrections", None)
    return Spectra(np.array(header[n:], dtype=float), y, sample_ids=t.get("sample_id"),
        patients=t.get("patient"), labels=t.get("label"), simulated="simulated" in t,
        modality=one("modality", None), y_quantity=one("y_quantity", "unknown"),
        corrections=None if c is None else () if c == "none" else tuple(c.split("+")))
