import csv
from pathlib import Path

from ..files import atomic_path
from ..spectra import Spectra


def write_table(spectra: Spectra, path: str | Path) -> None:
    s, n = spectra, len(spectra)
    t = {"sample_id": s.sample_ids or [str(i + 1) for i in range(n)], "patient": s.patients or [""] * n, "label": s.labels or [""] * n}
    if s.simulated: t["simulated"] = ["true"] * n
    if s.modality: t["modality"] = [s.modality] * n
    if s.y_quantity != "unknown": t["y_quantity"] = [s.y_quantity] * n
    if s.corrections is not None: t["corrections"] = ["+".join(s.corrections) or "none"] * n
    with atomic_path(path) as p, p.open("w", encoding="utf-8", newline="") as f:
        w = csv.writer(f)
        w.writerow([*t, *s.x.tolist()])
        w.writerows([*a, *b.tolist()] for a, b in zip(zip(*t.values()), s.y))
