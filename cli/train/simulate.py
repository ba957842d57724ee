"""`margent simulate`: a labelled table from a simulated rig."""

from pathlib import Path

import click

from ...spectra.wording import counted
from ..common.options import NEW_FILE, SIMULATED_RIG, seed_option
from ..common.output import json_option, print_json, progress_bars


@click.command()
@click.argument("rig", type=SIMULATED_RIG)
@click.option(
    "--patients", type=click.IntRange(1, 5000), default=30, help="How many patients. Default: 30."
)
@click.option(
    "--sites", type=click.IntRange(1, 200), default=6, help="Spectra for each patient. Default: 6."
)
@click.option(
    "--first-patient",
    type=click.IntRange(0, 10**6),
    default=0,
    help="The number of the first patient. The same number always gives the same tissue.",
)
@seed_option
@click.option("--out", required=True, type=NEW_FILE, help="The table to write.")
@json_option
def simulate(
    rig: str, patients: int, sites: int, first_patient: int, seed: int, out: Path, as_json: bool
) -> None:
    """Write a simulated training table, for trying things out."""
    from ... import simulators
    from ...spectra import write_table

    with progress_bars() as progress:
        tissues = simulators.cohort(patients, sites, first_patient=first_patient)
        spectra = simulators.simulate(rig, tissues, seed=seed, progress=progress)
    write_table(spectra, out)
    if as_json:
        print_json({"table": out, "spectra": len(spectra), "refused": spectra.meta["refused"]})
    else:
        what = f"{counted(len(spectra), 'simulated spectrum')} of {counted(patients, 'patient')}"
        click.echo(f"Wrote {what} to {out}")
