"""`margent equation`."""

from pathlib import Path
from typing import Any

import click

from ..common.options import EXISTING_FILE, NEW_FILE, RIG
from ..common.output import json_option, note, print_json, print_table, progress_bars
from ..common.output_paths import check_outputs
from ..common.reading import reading_options
from .protections import ceiling_options
from .results import ReportFiles, deliver
from .tables import load_study, study_options

_preparation_option = click.option(
    "--preparation",
    type=click.Choice(["raw", "baseline", "amide-i", "normalised"], case_sensitive=False),
    help="How spectra are prepared for an equation whose file does not say.",
)


@click.group()
def equation() -> None:
    """Export, apply or import a linear decision equation as CSV."""


@equation.command("export")
@click.argument("model", type=EXISTING_FILE)
@click.option("--out", required=True, type=NEW_FILE, help="The CSV file.")
@json_option
def export_equation(model: Path, out: Path, as_json: bool) -> None:
    """Write a linear model's preparation, mean, deviation, beta and bias."""
    from ...classifier import Equation, load_model
    from ...spectra import refuse_overwrite

    refuse_overwrite(out, model)
    found = Equation.of(load_model(model))
    found.write(out)
    if as_json:
        print_json({"equation": out, "terms": found.scorer.beta.size, "bias": found.scorer.bias})
    else:
        click.echo(f"Wrote {out}: {found.scorer.beta.size} terms. It has no thresholds or gate.")


@equation.command("apply")
@click.argument("source", metavar="EQUATION", type=EXISTING_FILE)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--modality",
    type=RIG,
    help="The kind of spectra, if the equation's file does not say.",
)
@_preparation_option
@reading_options(without=("label_sheet",))
@json_option
def apply_equation(
    source: Path,
    file: Path,
    modality: str | None,
    preparation: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Print each spectrum's decision value. An equation alone gives no outcome."""
    from ...classifier import Equation
    from ...spectra import read

    found = Equation.read(source, modality=modality, preparation=preparation)
    spectra = read(file, **reading)
    values, distances = found.apply(spectra)
    for warning in spectra.meta.get("warnings", ()):
        note(warning)
    header = ("sample_id", "value", "distance")
    rows = zip(spectra.sample_ids or (), values.tolist(), distances.tolist(), strict=True)
    if as_json:
        print_json({"results": [dict(zip(header, row, strict=True)) for row in rows]})
    else:
        print_table(header, rows)
        note(
            "A negative value does not clear a site: `margent equation import` sets thresholds "
            "and a gate.\nDistance is about 1 for spectra like the equation's own."
        )


@equation.command("import")
@click.argument("source", metavar="EQUATION", type=EXISTING_FILE)
@study_options
@ceiling_options
@_preparation_option
@click.option("--out", required=True, type=NEW_FILE, help="The model file.")
@click.option("--report", type=NEW_FILE, help="Also write an HTML validation report.")
@json_option
def import_equation(
    source: Path,
    ceilings: dict[str, float],
    preparation: str | None,
    out: Path,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a model of an equation, with thresholds and a gate from TABLE.

    TABLE holds labelled patients that the equation was not fitted to.
    """
    from ...classifier import Equation
    from ...classifier.equation.importing import adopt

    check_outputs(
        {"--out": out, "--report": report}, options["table"], source, reading=options["reading"]
    )
    if options["range_cm1"]:
        raise click.UsageError("An equation reads all of its wavenumbers. Leave out --range.")
    found = Equation.read(source, modality=options["modality"], preparation=preparation)
    options["modality"] = found.modality
    study = load_study(**options, wavenumbers_cm1=found.x)
    with progress_bars() as progress:
        model = adopt(found, study, progress=progress, **ceilings)
    deliver(model, out, ReportFiles(report), as_json)
