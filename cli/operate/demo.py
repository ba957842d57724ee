"""`margent demo`: the whole job on a simulated rig."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import SIMULATED_RIG, seed_option
from ..common.output import json_option, note, print_json, print_table, progress_bars

if TYPE_CHECKING:
    from ...simulators import SimulatedService
    from ...spectra import Progress

TRAINING_PATIENTS = 40


@click.command()
@click.option(
    "--rig", type=SIMULATED_RIG, default="raman", help="The rig to simulate. Default: raman."
)
@click.option("--headless", is_flag=True, help="Check a few sites and exit, with no console.")
@seed_option
@json_option
def demo(rig: str, headless: bool, seed: int, as_json: bool) -> None:
    """Calibrate, train and check a specimen on a simulated rig."""
    from ...simulators import SimulatedService

    with tempfile.TemporaryDirectory(prefix="margent-demo-") as scratch:
        model = Path(scratch) / "simulated.model"
        with progress_bars() as progress:
            note(f"Training on {TRAINING_PATIENTS} simulated patients, then calibrating the rig.")
            _train(rig, seed, model, progress)
            service = SimulatedService(
                rig, Path(scratch) / "data", model=model, seed=seed, cold=True, progress=progress
            )
        with service:
            if headless or as_json:
                note("Measuring unseen patients in real time.")
                _report(_check_sites(service), as_json)
            else:
                from .console import show_demo

                show_demo(service)


def _train(rig: str, seed: int, out: Path, progress: "Progress") -> None:
    from ...classifier import train
    from ...simulators import cohort, simulate

    spectra = simulate(rig, cohort(TRAINING_PATIENTS), seed=seed, progress=progress)
    labels = {"tumour": ["tumour"], "non_tumour": ["non-tumour"]}
    train(
        spectra,
        modality=str(spectra.modality),
        method="pca-lda",
        jobs=1,
        progress=progress,
        **labels,
    ).save(out)


def _check_sites(service: "SimulatedService") -> list[dict[str, Any]]:
    from ...simulators import Tissue, cohort
    from ...simulators.service import FIRST_UNSEEN_PATIENT

    spoiled = {"patient": FIRST_UNSEEN_PATIENT, "tumour_fraction": 1}
    sites = [
        *cohort(3, sites=2, first_patient=FIRST_UNSEEN_PATIENT),
        Tissue(**spoiled, site=2, blood=0.8),
        Tissue(**spoiled, site=3, air_gap=1),
    ]
    rows = []
    with progress_bars() as progress:
        for site in sites:
            progress("Checking sites", len(rows), len(sites))
            rows.append({**dict(service.measure(site)), "truth": site.truth})
    return rows


def _report(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({"measurements": rows})
        return
    keys = ("number", "truth", "outcome", "score", "elapsed_s", "action")
    print_table(
        ("site", "truth", "outcome", "score", "seconds", "action"),
        ([r[k] for k in keys] for r in rows),
    )
    note("Simulated tissue: this shows the software at work, not its accuracy on patients.")
