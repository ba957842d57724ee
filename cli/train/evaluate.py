"""`margent evaluate`."""

from pathlib import Path
from typing import Any

import click

from ...spectra.wording import percent
from ..common.cluster import cluster_option
from ..common.options import NEW_FILE, jobs_option
from ..common.output import json_option, print_json, print_table, progress_bars
from ..common.output_paths import check_outputs
from .protections import ceiling_options
from .tables import load_study, study_options

_COLUMNS = {
    "balanced_accuracy": "balanced",
    "sensitivity": "sens.",
    "specificity": "spec.",
    "missed": "missed",
    "false_alarms": "alarms",
    "decided": "decided",
}


@click.command()
@study_options
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["all"],
    metavar="A,B",
    help="auto, pca-lda, pls-da, cart, rbf-svm, ewhk, hknn, linear-svm, or all (the default).",
)
@click.option(
    "--preparation",
    "preparations",
    multiple=True,
    default=["own"],
    metavar="A,B",
    help="own (each method's; the default), raw, baseline, amide-i, normalised, a chain's .toml "
    "file, or all.",
)
@click.option(
    "--features",
    multiple=True,
    default=["spectrum"],
    metavar="A,B",
    help="spectrum (the default), peak-ratios, or all.",
)
@ceiling_options
@jobs_option
@click.option("--report", type=NEW_FILE, help="Also write an HTML report.")
@cluster_option
@json_option
def evaluate(
    methods: tuple[str, ...],
    preparations: tuple[str, ...],
    features: tuple[str, ...],
    ceilings: dict[str, float],
    jobs: int | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare methods and preparations on the same patient folds."""
    from ...classifier.training.evaluate import compare
    from ...spectra import atomic_path

    check_outputs({"--report": report}, options["table"], reading=options["reading"])
    study = load_study(**options)
    with progress_bars() as progress:
        found = compare(
            study, methods, preparations, features, jobs=jobs or -1, progress=progress, **ceilings
        )
    if report:
        from ...classifier.reports.validation import comparison_report

        with atomic_path(report) as scratch:
            scratch.write_text(comparison_report(found), encoding="utf-8")
    if as_json:
        print_json({**found.summary(), "report": report})
        return
    unit = "spectra" if study.assume_independent else f"{study.patient.max() + 1} patients"
    click.echo(f"{len(study.spectra)} spectra, in {study.fold.max() + 1} folds of {unit}.\n")
    print_table(
        ("method", "AUC", "95% interval from", "to", *_COLUMNS.values()),
        [
            (name, *held.figures["auc"], *(percent(held.figures[key].value) for key in _COLUMNS))
            for name, held in found.ranked.items()
        ],
    )
    click.echo(
        "\nBalanced accuracy, sensitivity and specificity call every spectrum at score 0.\n"
        "Missed (tumour called non-tumour), alarms and decided use the thresholds and the gate."
    )
    if tied := [name for name, gap in found.behind.items() if gap.low <= 0][1:]:
        click.echo(f"This study cannot tell these from the best: {'; '.join(tied)}.")
    for trial in found.trials:
        if trial.problem:
            click.echo(f"\nNot trained: {trial.name}. {trial.problem}")
    for warning in found.warnings:
        click.echo(f"\nWarning: {warning}")
    if report:
        click.echo(f"\nWrote {report}")
