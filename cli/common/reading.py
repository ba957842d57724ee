"""The options that every command which reads spectra shares."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_OPTIONS: dict[str, dict[str, Any]] = {
    "variable": {
        "metavar": "NAME",
        "help": "The MATLAB variable, OPUS or JCAMP-DX block, text column or worksheet to read.",
    },
    "axis": {
        "metavar": "NAME|FILE|FIRST:LAST",
        "help": "The x values of a file that has none: a MATLAB variable, a file or an even range.",
    },
    "layout": {
        "type": click.Choice(["rows", "columns"], case_sensitive=False),
        "help": "Whether each row or each column is a spectrum, if the file is unclear.",
    },
    "decimal": {
        "type": click.Choice(["point", "comma"], case_sensitive=False),
        "help": "The decimal mark, if the file is unclear.",
    },
    "x_unit": {
        "type": click.Choice(["cm-1", "nm", "um", "pixel"], case_sensitive=False),
        "help": "The unit of x, where the file gives none or the wrong one.",
    },
    "y_quantity": {
        "metavar": "QUANTITY",
        "help": "What y is, where the file does not say or is wrong: absorbance, transmittance, "
        "percent-transmittance, reflectance, percent-reflectance, counts or intensity.",
    },
    "laser_nm": {
        "type": click.FloatRange(100, 3000),
        "help": "The laser's wavelength, to turn an axis in nm into Raman shift.",
    },
    "label_sheet": {
        "type": click.Path(exists=True, dir_okay=False, path_type=Path),
        "help": "A sheet of file (or sample_id), patient and label.",
    },
}


def reading_options(*, without: tuple[str, ...] = ()) -> Callable[[Callable], Callable]:
    """Adds the options, and hands the command those given as one dict, `reading`.

    The command then calls `read(path, **reading)`. `without` leaves out options whose names the
    command uses for something else.
    """
    names = [name for name in _OPTIONS if name not in without]

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def gathered(*arguments: Any, **values: Any) -> Any:
            given = {name: value for name in names if (value := values.pop(name)) is not None}
            return command(*arguments, reading=given, **values)

        for name in reversed(names):
            click.option("--" + name.replace("_", "-"), **_OPTIONS[name])(gathered)
        return gathered

    return decorate
