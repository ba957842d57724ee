"""Writing an analysed map out: a PNG for each picture, the values behind them, and one page."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..classifier import OUTCOMES, REASONS
from ..spectra import (
    InputError,
    Progress,
    atomic_path,
    no_progress,
    refuse_overwrite,
    write_sheet,
)
from ..spectra.report import render
from ..spectra.wording import counted
from .analysis import MapAnalysis
from .pictures import PALETTES, Picture, class_names, pictures
from .pixels import MISSING, SATURATED, STATES

VERSION = 1
MAX_CSV_PIXELS = 100_000
_FORMAT = "margent-image"
_SUMMARY = "summary.json"


def write_images(
    found: MapAnalysis,
    folder: str | Path,
    *,
    palette: str = "safe",
    threshold: float = 0.5,
    inputs: Iterable[str | Path | None] = (),
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Gives the summary, which is also written. No file among `inputs` is ever replaced."""
    if palette not in PALETTES:
        raise InputError(f"There is no palette {palette!r}. Choose from {', '.join(PALETTES)}.")
    folder, columns, sheets = Path(folder), _columns(found), _sheets(found)
    inputs = [found.spectra.meta.get("source"), *inputs]
    if len(found.spectra) <= MAX_CSV_PIXELS:
        sheets["pixels.csv"] = _pixel_sheet(found, columns)
    files = [*sheets, "values.npz", "index.html", _SUMMARY]
    for name in files:
        refuse_overwrite(folder / name, *inputs)
    earlier = _earlier_files(folder)
    captions = {}
    expected = 3 + found.components.shape[1] + len(found.bands)
    expected += 3 * bool(found.reference) + bool(found.model)
    with ThreadPoolExecutor(1) as saver:  # compresses one picture while the next is drawn
        saved = []
        for picture in pictures(found, palette, threshold):
            captions[f"{picture.name}.png"] = picture.caption
            saved.append(saver.submit(_save, picture, folder))
            progress("Drawing", len(captions), expected)
    for each in saved:
        each.result()
    for name, sheet in sheets.items():
        write_sheet(folder / name, list(sheet), zip(*sheet.values(), strict=True))
    with atomic_path(folder / "values.npz") as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, version=VERSION, **columns)
    summary = {**_summary(found), "pictures": list(captions), "files": files}
    page = render("margent.imaging", "map.html", summary=summary, captions=captions)
    for name, text in (("index.html", page), (_SUMMARY, json.dumps(summary, indent=1))):
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    # An earlier run's decision image must not pass for this map's.
    kept = {Path(path).resolve() for path in inputs if path}
    for path in folder.iterdir():
        if path.name in earlier - {*captions, *files} and path.resolve() not in kept:
            path.unlink()
    return summary


def _save(picture: Picture, folder: Path) -> None:
    with atomic_path(folder / f"{picture.name}.png") as scratch:
        Image.fromarray(picture.pixels).save(scratch, "png", compress_level=1)


def _earlier_files(folder: Path) -> set[str]:
    try:
        summary = json.loads((folder / _SUMMARY).read_text(encoding="utf-8"))
        return {*summary["pictures"], *summary["files"]} if summary["format"] == _FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _columns(found: MapAnalysis) -> dict[str, NDArray]:
    columns: dict[str, NDArray] = dict(zip(("x", "y"), found.grid.positions.T, strict=True))
    columns |= dict(zip(("column", "row"), found.grid.cells.T.astype(np.int32), strict=True))
    columns["state"] = found.states
    columns |= {f"pc{k + 1}": scores for k, scores in enumerate(found.components.T)}
    columns |= {"cluster": found.clusters, **found.bands}
    if found.correlation is not None:
        columns["correlation"] = found.correlation
    if decision := found.decision:
        columns |= {"score": decision.scores, "outcome": decision.outcomes}
        columns["reason"] = decision.reasons
    return columns


def _pixel_sheet(found: MapAnalysis, columns: dict[str, NDArray]) -> dict[str, Any]:
    ids = found.spectra.sample_ids or range(1, len(found.spectra) + 1)
    sheet: dict[str, Any] = {"sample_id": ids}
    words = {"state": STATES, "outcome": OUTCOMES, "reason": REASONS}
    for name, values in columns.items():
        if name in words:
            sheet[name] = [words[name][code] for code in values.tolist()]
        else:
            single = values.dtype == np.float32  # its shortest digits, not those of a double
            sheet[name] = (values.astype(str).astype(float) if single else values).tolist()
    return sheet


def _sheets(found: MapAnalysis) -> dict[str, dict[str, Any]]:
    patterns, rows = found.patterns, found.cluster_rows()
    loadings = patterns.axes.T[: found.components.shape[1]].tolist()
    axis = {"wavenumber" if found.pixels.x_unit == "cm-1" else "x": patterns.x.tolist()}
    sheets = {
        "loadings.csv": axis | {f"pc{k + 1}": row for k, row in enumerate(loadings)},
        "clusters.csv": {name: [row[name] for row in rows] for name in rows[0]},
        "cluster_spectra.csv": axis
        | {f"cluster{k + 1}": row for k, row in enumerate(patterns.cluster_means.tolist())},
    }
    if reference := found.reference:
        sheets["reference.csv"] = {"x": reference.x.tolist(), "y": reference.y.tolist()}
    return sheets


def _summary(found: MapAnalysis) -> dict[str, Any]:
    spectra, grid, model = found.spectra, found.grid, found.model
    states = np.bincount(found.states, minlength=len(STATES))
    states[MISSING] += grid.size[0] * grid.size[1] - len(spectra)
    warnings = list(spectra.meta.get("warnings", ()))
    if states[SATURATED]:
        warnings.append(f"Saturation left {counted(states[SATURATED], 'pixel')} with no result.")
    else:
        states = states[:SATURATED]  # programs written for three states see no fourth
    if lost := spectra.x.size - found.pixels.x.size:
        warnings.append(f"{lost} channels are blank in most pixels, and were left out.")
    summary = {
        "format": _FORMAT,
        "version": VERSION,
        "source": Path(spectra.meta.get("source", "map")).name,
        "simulated": spectra.simulated,
        "modality": found.pixels.modality,
        "preparation": found.preparation,
        "width": grid.size[0],
        "height": grid.size[1],
        "pixels": dict(zip(STATES, states.tolist(), strict=False)),
        "explained": found.patterns.explained[: found.components.shape[1]].tolist(),
        "clusters": found.cluster_rows(),
        "decision": None,
        "warnings": warnings,
    }
    if model and found.decision:
        outcomes = np.bincount(found.decision.outcomes, minlength=len(OUTCOMES)).tolist()
        reasons = np.bincount(found.decision.reasons, minlength=len(REASONS)).tolist()
        warnings += model.card.warnings
        summary["decision"] = {
            "model": model.card.hash,
            "method": model.method,
            "classes": class_names(model),
            "thresholds": vars(model.thresholds),
            "counts": dict(zip(OUTCOMES, outcomes, strict=True)),
            "reasons": {why: n for why, n in zip(REASONS, reasons, strict=True) if why and n},
        }
    return summary
