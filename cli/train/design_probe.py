"""`margent design-probe`."""

from pathlib import Path
from typing import Any

import click

from ..common.cluster import cluster_option
from ..common.options import NEW_FILE, jobs_option
from ..common.output import json_option, print_json, print_table, progress_bars
from ..common.output_paths import check_outputs
from .protections import ceiling_options
from .tables import load_study, study_options, wavenumber_range


@click.command("design-probe")
@study_options
@click.option("--points", default=32, show_default=True, help="How many wavenumbers to choose.")
@click.option(
    "--laser",
    "laser_cm1",
    type=wavenumber_range,
    default="780:1870",
    show_default=True,
    metavar="LOW:HIGH",
    help="The range that the laser tunes over, in cm-1.",
)
@click.option(
    "--window",
    "window_cm1",
    default=200.0,
    show_default=True,
    help="The width of the windows to compare, in cm-1.",
)
@ceiling_options
@jobs_option
@click.option("--out", required=True, type=NEW_FILE, help="The scan list, as CSV.")
@click.option("--model", "model_path", type=NEW_FILE, help="Also write a QCL model for the list.")
@click.option("--report", type=NEW_FILE, help="Also write an HTML report.")
@cluster_option
@json_option
def design_probe(
    points: int,
    laser_cm1: tuple[float, float],
    window_cm1: float,
    ceilings: dict[str, float],
    jobs: int | None,
    out: Path,
    model_path: Path | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Choose a QCL probe's wavenumbers from labelled FTIR spectra."""
    from ...classifier.probe_design import design as probe_design
    from ...spectra import atomic_path

    check_outputs(
        {"--out": out, "--model": model_path, "--report": report},
        options["table"],
        reading=options["reading"],
    )
    study = load_study(**options)
    with progress_bars() as progress:
        design = probe_design.design_probe(
            study,
            points=points,
            laser_cm1=laser_cm1,
            window_cm1=window_cm1,
            jobs=jobs or -1,
            progress=progress,
        )
        model = (
            design.probe.model(points, progress, jobs=jobs or -1, **ceilings)
            if model_path
            else None
        )
    design.write_scan_list(out)
    if model and model_path:
        model.save(model_path)
    if report:
        from ...classifier.reports.probe import probe_report

        with atomic_path(report) as scratch:
            scratch.write_text(probe_report(design), encoding="utf-8")
    warnings = dict.fromkeys([*design.warnings, *(model.card.warnings if model else ())])
    if as_json:
        print_json(
            {
                "wavenumbers_cm1": design.wavenumbers_cm1,
                "options": [
                    vars(option) | {"error": option.error._asdict(), "auc": option.auc._asdict()}
                    for option in design.options
                ],
                "validation": model and model.validation and model.validation.summary(),
                "warnings": list(warnings),
                "scan_list": out,
                "model": model_path,
                "report": report,
            }
        )
        return
    print_table(
        ("sampling", "cm-1", "points", "held-out error", "95% interval from", "to", "AUC"),
        [
            (o.name, f"{o.low_cm1:.0f}-{o.high_cm1:.0f}", o.points, *o.error, o.auc.value)
            for o in design.options
        ],
    )
    click.echo(f"\nScan list: {', '.join(f'{point:g}' for point in design.wavenumbers_cm1)}")
    if model:
        held_out = model.provenance.validation
        click.echo(
            f"Its model decided {held_out['decided']:.0%} of held-out spectra, and called "
            f"{held_out['missed']:.1%} of tumour non-tumour."
        )
    for warning in warnings:
        click.echo(f"\nWarning: {warning}")
    click.echo(f"\nWrote {', '.join(str(path) for path in (out, model_path, report) if path)}")
