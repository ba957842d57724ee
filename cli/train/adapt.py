"""`margent adapt`: a model for a second instrument or probe."""

from pathlib import Path
from typing import Any

import click

from ..common.options import NEW_FILE, jobs_option
from ..common.output import json_option, progress_bars
from .protections import ceiling_options
from .results import ReportFiles, deliver, report_options
from .tables import cohort_options, fold_options, load_spectra


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@cohort_options(model_has_labels=True)
@click.option(
    "--original",
    type=click.Path(exists=True, path_type=Path),
    help="The table that MODEL was trained on. With it, the model learns from both instruments.",
)
@fold_options
@ceiling_options
@jobs_option
@click.option("--out", required=True, type=NEW_FILE, help="The new model file.")
@report_options()
@json_option
def adapt(
    model_path: Path,
    original: Path | None,
    ceilings: dict[str, Any],
    jobs: int | None,
    out: Path,
    files: ReportFiles,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a model for another instrument, from a few labelled samples measured on it."""
    from ... import classifier
    from ...spectra import read

    files.check(out, options, model_path, original)
    parent, spectra = classifier.load_model(model_path), load_spectra(options)
    with progress_bars() as progress:
        model = classifier.adapt(
            parent,
            spectra,
            original=original and read(original),
            jobs=jobs or -1,
            progress=progress,
            **options,
            **ceilings,
        )
    deliver(model, out, files, as_json)
