"""Checking where a long command will write before it starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def check_outputs(
    outputs: Mapping[str, Path | None], options: Mapping[str, Any], *inputs: Path
) -> None:
    """No output, given by its option's name, may be another or a file among the study `options`."""
    from ..spectra import InputError, refuse_overwrite

    taken: dict[Path, str] = {}
    for option, path in outputs.items():
        if path is None:
            continue
        refuse_overwrite(path, options["table"], options["reading"].get("label_sheet"), *inputs)
        if (first := taken.setdefault(path.resolve(), option)) != option:
            raise InputError(f"{first} and {option} name the same file. Give each its own.")
