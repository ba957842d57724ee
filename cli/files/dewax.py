"""`margent dewax`: Raman spectra of embedded tissue, without the paraffin."""

from pathlib import Path
from typing import Any

import click

from ...spectra.wording import counted
from ..common.options import NEW_FILE
from ..common.output import json_option, note, print_json, print_table, progress_bars
from ..common.output_paths import check_outputs
from ..common.reading import reading_options


@click.command()
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=NEW_FILE, help="The table to write.")
@click.option(
    "--method",
    type=click.Choice(["adaptive", "ica", "pls", "ic-pls"], case_sensitive=False),
    default="adaptive",
    help="adaptive (the default), or one of the three of Meksiarun et al. (2017).",
)
@click.option(
    "--prepared",
    is_flag=True,
    help="Write spectra as that paper prepares them: no baseline, scaled to 1003 cm-1.",
)
@click.option(
    "--min-snr",
    type=click.FloatRange(0),
    default=5.0,
    show_default=True,
    help="With the paper's methods, skip spectra whose 1003 cm-1 band has a lower signal-to-noise "
    "ratio.",
)
@click.option("--traces", is_flag=True, help="Also take out wax so faint that it may be lipid.")
@click.option("--compare", is_flag=True, help="Also compare all the methods.")
@click.option("--report", type=NEW_FILE, help="Write that comparison as an HTML page.")
@reading_options()
@json_option
def dewax(
    table: Path,
    out: Path,
    compare: bool,
    report: Path | None,
    reading: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Take the signal of paraffin out of a table or a map of Raman spectra."""
    from ... import imaging
    from ...spectra import atomic_path, read, write_table

    check_outputs({"--out": out, "--report": report}, table, reading=reading)
    comparison = None
    with progress_bars() as progress:
        spectra = read(table, progress=progress, **reading)
        check_outputs({"--out": out}, spectra.meta.get("data_file"))
        result = imaging.dewax(spectra, progress=progress, **options)
        if compare or report:
            min_snr = options["min_snr"]
            comparison = imaging.compare_dewaxing(spectra, min_snr=min_snr, progress=progress)
        write_table(result.spectra, out, progress=progress)
    if report and comparison:
        with atomic_path(report) as scratch:
            scratch.write_text(comparison.report(), encoding="utf-8")
    for warning in result.warnings:
        note(f"Warning: {warning}")
    if as_json:
        ids = spectra.sample_ids or range(1, len(spectra) + 1)
        print_json(
            {
                "out": out,
                "method": result.method,
                "spectra": len(result.spectra),
                "paraffin": result.found,
                "removed_share": result.removed_share,
                "set_aside": [ids[row] for row in result.set_aside],
                "comparison": comparison and comparison.rows,
                "warnings": result.warnings,
            }
        )
        return
    if comparison:
        header = ("method", "PC 1 mean", "PC 1 deviation", "RSS", "RSS over ICA's")
        print_table(header, [[*row.values()] for row in comparison.rows])
    click.echo(
        f"Took out {result.removed_share:.1%} of the signal of "
        f"{counted(len(spectra), 'spectrum')} "
        f"({result.method}). Wrote {out}"
    )
