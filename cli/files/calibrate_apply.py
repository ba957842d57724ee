"""`margent calibrate apply`: a fitted calibration, put on recorded spectra."""

from pathlib import Path
from typing import Any

import click

from ..common.options import EXISTING_FILE
from ..common.output import json_option, progress_bars
from ..common.reading import reading_options
from .convert import out_option, require_output_name, write_converted


@click.command()
@click.argument("calibration", metavar="CAL", type=EXISTING_FILE)
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@out_option
@click.option("--dark", type=EXISTING_FILE, help="A dark for the files, in place of any other.")
@click.option("--dark-subtracted", is_flag=True, help="The files' dark is already subtracted.")
@reading_options(without=("laser_nm", "axis"))
@json_option
def apply(
    calibration: Path,
    files: tuple[Path, ...],
    out: Path,
    dark: Path | None,
    dark_subtracted: bool,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Correct files or folders with a calibration that was fitted for their instrument.

    CAL is what `margent calibrate fit --out` wrote.
    """
    from ...calibration.fitting import apply_calibration, read_calibration
    from ...spectra import refuse_overwrite

    require_output_name(out)
    refuse_overwrite(out, calibration, dark)
    with progress_bars() as progress:
        spectra = apply_calibration(
            read_calibration(calibration),
            *files,
            dark=dark,
            dark_subtracted=dark_subtracted,
            progress=progress,
            **reading,
        )
    darks = {"dark": dark} if dark else {"dark_subtracted": True} if dark_subtracted else {}
    write_converted(spectra, spectra, {"calibration": calibration} | darks | reading, out, as_json)
