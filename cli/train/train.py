"""`margent train`: a model from a labelled table."""

from pathlib import Path
from typing import Any

import click

from ..common.cluster import cluster_option
from ..common.options import NEW_FILE, jobs_option
from ..common.output import json_option, progress_bars
from .protections import ceiling_options
from .results import ReportFiles, deliver, report_options
from .tables import load_study, study_options


@click.command()
@study_options
@click.option(
    "--method",
    default="auto",
    help="auto (the default), pca-lda, pls-da, cart, rbf-svm, ewhk, hknn or linear-svm.",
)
@click.option(
    "--preparation",
    help="raw, baseline, amide-i, normalised or a chain's .toml file. Default: the method's.",
)
@click.option("--features", default="spectrum", help="spectrum (the default) or peak-ratios.")
@ceiling_options
@jobs_option
@click.option("--out", required=True, type=NEW_FILE, help="The model file.")
@report_options()
@click.option(
    "--learning-curve",
    "curve",
    is_flag=True,
    help="Also train on fewer patients, to show whether more would help.",
)
@cluster_option
@json_option
def train(
    method: str,
    preparation: str | None,
    features: str,
    ceilings: dict[str, Any],
    jobs: int | None,
    out: Path,
    files: ReportFiles,
    curve: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on a labelled table, and validate it by patient."""
    from ...classifier import train_study

    files.check(out, options, *([Path(preparation)] if preparation else []))
    study = load_study(**options)
    with progress_bars() as progress:
        model = train_study(
            study,
            method.lower(),
            preparation=preparation,
            features=features.lower(),
            curve=curve,
            jobs=jobs or -1,
            progress=progress,
            **ceilings,
        )
    deliver(model, out, files, as_json)
