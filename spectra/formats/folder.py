"""A folder of files, with or without a sheet of labels, as one set of spectra."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..progress import Progress
from ..spectra import Spectra
from ..wording import counted
from .axes import is_axis
from .label_sheet import labelled, match_key, read_labels
from .merge import merge
from .options import ReadOptions
from .sheets.sheet import Sheet, SheetRow
from .sheets.source import WORKBOOKS, open_text
from .vendor.cubes import envi_header

_NOT_SPECTRA = (".md", ".pdf", ".png", ".jpg", ".jpeg", ".tif", ".docx", ".html", ".ini", ".db")
_SHEETS = (".csv", ".tsv", ".txt", *WORKBOOKS)
_MAX_AXIS_BYTES = 2_000_000

ReadFile = Callable[[Path, ReadOptions], Spectra]


def read_folder(
    folder: Path,
    read_file: ReadFile,
    options: ReadOptions,
    progress: Progress,
) -> Spectra:
    """The files that the sheet lists, in its order; without a sheet, every file by name."""
    files = sorted(path for path in folder.rglob("*") if _is_candidate(path, folder))
    given = options.get("label_sheet")
    sheet = read_labels(Path(given)) if given else _sheet_in(folder, files)
    problems: list[str] = []
    listed: dict[Path, SheetRow | None] = {path: None for path in files if not envi_header(path)}
    if sheet:
        files = [path for path in files if not path.samefile(sheet.path)]
        listed = dict(_locate(sheet, folder, files, problems))
    parts: dict[Path, Spectra] = {}
    reader = _FolderReader(folder, files, read_file, options)
    for done, path in enumerate(listed):
        progress("Reading", done, len(listed))
        try:
            parts[path] = _in_memory(reader.read(path))
        except InputError as error:
            problems.append(str(error))
    parts = {path: part for path, part in parts.items() if path not in reader.axis_files}
    if not parts and not problems:
        raise InputError(f"{folder}: It holds no files. Check the path.")
    spectra = merge(folder, parts, problems)
    spectra = replace(spectra, meta={**spectra.meta, "axis_files": tuple(reader.axis_files)})
    if not sheet:
        return spectra
    if left_out := [
        path.name for path in files if path not in listed and path not in reader.axis_files
    ]:
        remark = f"Left out {counted(len(left_out), 'file')} that {sheet.path.name} does not list: "
        remark += ", ".join(left_out[:10]) + ("." if len(left_out) <= 10 else ", ...")
        spectra = spectra.with_warning(remark)
    rows = [listed[path] for path, part in parts.items() for _ in range(len(part))]
    return labelled(spectra, sheet, rows)


class _FolderReader:
    """Reads a file that has no axis against the one that lies beside it, or in a folder above."""

    def __init__(
        self, folder: Path, files: list[Path], read_file: ReadFile, options: ReadOptions
    ) -> None:
        self._folder, self._read_file, self._options = folder, read_file, options
        self._siblings: dict[Path, list[Path]] = defaultdict(list)
        for path in files:
            self._siblings[path.parent].append(path)
        self._axes: dict[Path, tuple[float, ...] | None] = {}
        self.axis_files: set[Path] = set()

    def read(self, path: Path) -> Spectra:
        try:
            spectra = self._read_file(path, self._options)
        except InputError:
            if (axis := self._axis_for(path)) is None:
                raise
        else:
            if spectra.x_unit != "pixel" or (axis := self._axis_for(path)) is None:
                return spectra
        return self._read_file(path, self._options | {"axis": axis})

    def _axis_for(self, path: Path) -> tuple[float, ...] | None:
        if self._options.get("axis"):
            return None
        for place in path.parents:
            if place not in self._axes:
                self._axes[place] = self._axis_in(place)
            if self._axes[place] or place == self._folder:
                return None if path in self.axis_files else self._axes[place]
        return None

    def _axis_in(self, place: Path) -> tuple[float, ...] | None:
        found = {}
        for path in self._siblings[place]:
            with suppress(InputError):
                if path.stat().st_size < _MAX_AXIS_BYTES:
                    spectra = self._read_file(path, {"decimal": self._options.get("decimal")})
                    if spectra.x_unit == "pixel" and len(spectra) == 1 and is_axis(spectra.y[0]):
                        found[path] = tuple(spectra.y[0].tolist())
        if len(set(found.values())) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"{place}: {names} are different axes. Keep one, or give --axis.")
        self.axis_files.update(found)
        return next(iter(found.values()), None)


def _in_memory(spectra: Spectra) -> Spectra:
    """A mapped file stays open, and a folder may hold more files than can be open at once."""
    return replace(spectra, y=np.array(spectra.y)) if isinstance(spectra.y, np.memmap) else spectra


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__"))


def is_note(path: Path) -> bool:
    return path.suffix.lower() in _NOT_SPECTRA or path.stem.lower() == "readme"


def _is_candidate(path: Path, folder: Path) -> bool:
    hidden = any(map(is_hidden, path.relative_to(folder).parts))
    return path.is_file() and not (hidden or is_note(path))


def _sheet_in(folder: Path, files: list[Path]) -> Sheet | None:
    """The folder's own label sheet, known by its header and by naming files that are there."""
    sheets = []
    for path in files:
        if path.parent == folder and path.suffix.lower() in _SHEETS and _may_be_sheet(path):
            try:
                sheet = read_labels(path)
            except InputError:
                continue  # reading it as spectra will say what is wrong with it
            if not any(name[:1].isdigit() for name in sheet.header):
                sheets.append(sheet)
    if len(sheets) > 1:
        names = ", ".join(sheet.path.name for sheet in sheets)
        raise InputError(f"{folder}: It holds several label sheets: {names}. Give --label-sheet.")
    return sheets[0] if sheets else None


def _may_be_sheet(path: Path) -> bool:
    if path.suffix.lower() in WORKBOOKS:
        return True
    with open_text(path) as file:
        start = file.read(1000).lower()
    lines = (line for line in start.splitlines() if re.search(r"label|class|diagnosis", line))
    return any(
        re.search(r"(^|[^a-z])(file|path|folder|sample|spectrum|id|name)", line)
        and not re.search(r'([,;\t]"?\d[\d.]*"?){8}', line)  # x values: too costly to read twice
        for line in lines
    )


def _locate(
    sheet: Sheet, folder: Path, files: list[Path], problems: list[str]
) -> dict[Path, SheetRow]:
    """A name may be a path or a bare name, with or without its extension, or a whole subfolder."""
    within: dict[str, list[Path]] = defaultdict(list)
    indexes: list[dict[str, list[Path]]] = [defaultdict(list) for _ in range(4)]
    for path in files:
        inner = path.relative_to(folder)
        for parent in inner.parents[:-1]:
            within[match_key(str(parent))].append(path)
        for index, name in zip(
            indexes, (inner, inner.with_suffix(""), path.name, path.stem), strict=True
        ):
            index[match_key(str(name))].append(path)
    found: dict[Path, SheetRow] = {}
    for row in sheet.rows:
        key, place = match_key(row["file"]), f"{sheet.path}: Line {row.line}"
        # A path from another machine, or from the sheet's own folder, ends in one of ours.
        tails = [key.split("/", cut)[-1] for cut in range(key.count("/") + 1)]
        matches = next((index[key] for index in indexes if key in index), None)
        matches = matches or next((indexes[0][tail] for tail in tails if tail in indexes[0]), [])
        matches = [path for path in matches if path.name == row["file"]] or matches
        if not matches and key in within:
            found |= {path: row for path in within[key] if path not in found}
        elif not matches:
            problems.append(f"{place} names {row['file']!r}, which is not in {folder}. Correct it.")
        elif len(matches) > 1:
            names = " or ".join(str(path.relative_to(folder)) for path in matches[:3])
            problems.append(f"{place}: {row['file']!r} could be {names}. Give its full name.")
        elif (first := found.setdefault(matches[0], row)) is not row:
            problems.append(f"{place} names the same file as line {first.line}. Delete one.")
    return found
