"""`margent convert`: any files that can be read, to a table or JCAMP-DX."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...spectra.wording import counted
from ..common.options import NEW_FILE
from ..common.output import json_option, note, print_json, progress_bars
from ..common.reading import reading_options

if TYPE_CHECKING:
    from ...spectra import Spectra

_JCAMP = (".jdx", ".dx", ".jcm")

out_option = click.option(
    "--out", required=True, type=NEW_FILE, help="A .csv for a table, or a .jdx for JCAMP-DX."
)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@out_option
@click.option(
    "--modality",
    type=click.Choice(["raman", "ftir", "qcl"], case_sensitive=False),
    help="Convert to what such a model takes: Raman shift, or absorbance against wavenumber.",
)
@reading_options()
@json_option
def convert(
    file: Path, out: Path, modality: str | None, reading: dict[str, Any], as_json: bool
) -> None:
    """Convert a file, or a folder of files, to a table or JCAMP-DX."""
    from ...spectra import for_modality, read

    require_output_name(out)
    with progress_bars() as progress:
        original = read(file, progress=progress, **reading)
    spectra = for_modality(original, modality) if modality else original
    write_converted(spectra, original, reading, out, as_json)


def require_output_name(out: Path) -> None:
    from ...spectra import InputError

    if out.suffix.lower() not in (".csv", *_JCAMP):
        raise InputError(f"{out}: Name the output .csv for a table, or .jdx for JCAMP-DX.")


def write_converted(
    spectra: "Spectra", original: "Spectra", options: dict[str, Any], out: Path, as_json: bool
) -> None:
    """Write spectra with where they came from and the options used, and say so."""
    from ...spectra import refuse_overwrite, write_jcamp, write_table
    from ...spectra.formats.provenance import sources, with_provenance

    inputs = (*set(sources(original)), original.meta.get("label_sheet"), options.get("axis"))
    refuse_overwrite(out, *inputs, *original.meta.get("axis_files", ()))
    write = write_jcamp if out.suffix.lower() in _JCAMP else write_table
    with progress_bars() as progress:
        write(with_provenance(spectra, original, options), out, progress=progress)
    warnings = spectra.meta.get("warnings", ())
    for warning in warnings:
        note(warning)
    count, points = spectra.y.shape
    if as_json:
        units = {"x_unit": spectra.x_unit, "y_quantity": spectra.y_quantity}
        print_json({"out": out, "spectra": count, "points": points, **units, "warnings": warnings})
    else:
        click.echo(f"Wrote {counted(count, 'spectrum')} of {points} points to {out}.")
