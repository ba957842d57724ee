"""Checking where a long command will write before it starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def check_outputs(
    outputs: Mapping[str, Path | None], options: Mapping[str, Any], *inputs: Path
) -> None:
    """No output, given by its option's name, may be another or a file among the study `options`."""
    from ..spectra import InputError, refuse_overwrite

    taken: dict[Path, str] = {}
    table, reading = options["table"], options["reading"]
    for option, path in outputs.items():
        if path is None:
            continue
        refuse_overwrite(path, table, reading.get("label_sheet"), reading.get("axis"), *inputs)
        if table and Path(table).is_dir() and path.suffix.lower() == ".csv":
            refuse_overwrite(path, *Path(table).rglob(f"*{path.suffix}"))
        if (first := taken.setdefault(path.resolve(), option)) != option:
            raise InputError(f"{first} and {option} name the same file. Give each its own.")
