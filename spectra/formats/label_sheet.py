"""A sheet of file, patient and label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..errors import InputError
from ..spectra import Spectra
from ..wording import counted
from .annotations import RESERVED, one_spelling
from .names import ALIASES
from .sheets.rows import clean_text
from .sheets.sheet import Sheet, SheetRow, read_sheet

_FILE_NAMES = ("filename", "file_name", "files", "path", "file_path", "spectrum_file", "folder")
_ALIASES = {
    "file": (*_FILE_NAMES, "sample_id", *ALIASES["sample_id"]),
    "patient": ALIASES["patient"],
    "label": ALIASES["label"],
}


def read_labels(path: Path) -> Sheet:
    sheet = read_sheet(path, required=("file", "label"), aliases=_ALIASES)
    if not sheet.rows:
        raise InputError(f"{path}: It has a header but no rows. List each file below it.")
    seen: dict[str, SheetRow] = {}
    problems = []
    for row in sheet.rows:
        first = seen.setdefault(row["file"], row)
        if not row["file"]:
            problems.append(f"Line {row.line} names no file. Fill it in or delete it.")
        elif (first["patient"], first["label"]) != (row["patient"], row["label"]):
            problems.append(
                f"Lines {first.line} and {row.line} disagree about {row['file']!r}. Delete the "
                "wrong one."
            )
    if problems:
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    return replace(sheet, rows=tuple(seen.values()))


def match_key(name: str) -> str:
    """Windows ignores letter case and writes backslashes."""
    return PurePosixPath(clean_text(name, 0).replace("\\", "/")).as_posix().casefold()


def labelled(spectra: Spectra, sheet: Sheet, rows: Sequence[SheetRow | None]) -> Spectra:
    """What the sheet says of each spectrum; where it is blank, what the file itself said."""
    changes, remarks = {}, list(spectra.meta.get("warnings", ()))
    for name, field in (("patient", "patients"), ("label", "labels")):
        if name in sheet.header:
            own = getattr(spectra, field) or [""] * len(spectra)
            values = [(row and row[name]) or kept for row, kept in zip(rows, own, strict=True)]
            changes[field] = one_spelling(name, tuple(values), remarks.append)
    changes["columns"] = {
        name: tuple(row[name] if row else "" for row in rows)
        for name in sheet.header
        if name and name not in _ALIASES and name not in RESERVED and name not in spectra.columns
    } | dict(spectra.columns)
    meta = {**spectra.meta, "warnings": tuple(remarks), "label_sheet": str(sheet.path)}
    return replace(spectra, **changes, meta=meta)


def label_rows(spectra: Spectra, source: Path, path: Path) -> Spectra:
    """Label the spectra of one file, by sample_id or all at once by the file's name."""
    sheet = read_labels(path)
    by_key = defaultdict(list)
    for row in sheet.rows:
        by_key[match_key(row["file"])].append(row)

    def find(name: str) -> SheetRow | None:
        close = by_key.get(match_key(name), [])
        exact = [row for row in close if row["file"] == name]
        return (exact or close)[0] if exact or len(close) == 1 else None

    whole = find(source.name) or find(source.stem)
    rows = [find(sample_id) or whole for sample_id in spectra.sample_ids or ()]
    if not any(rows):
        raise InputError(
            f"{path}: It names none of the spectra in {source}. List them by sample_id, or give "
            "the folder that holds the files it names."
        )
    if unlisted := rows.count(None):
        spectra = spectra.with_warning(
            f"{path.name} omits {unlisted} of {counted(len(rows), 'spectrum')}."
        )
    return labelled(spectra, sheet, rows)
