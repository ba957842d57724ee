"""`margent image-train`: a model from rectangles marked on maps."""

from pathlib import Path
from typing import Any

import click

from ..common.cluster import cluster_option
from ..common.options import EXISTING_FILE, NEW_FILE, RIG
from ..common.output import json_option, note, print_json, print_table, progress_bars
from ..common.output_paths import check_outputs
from ..common.reading import reading_options
from ..files.image import preparation_option, width_option
from .protections import ceiling_options, figure_row, print_missed, screen_option
from .tables import range_option


def _labels(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [label.strip() for label in ",".join(texts).split(",") if label.strip()]


_CLASS: dict[str, Any] = {"required": True, "multiple": True, "metavar": "A,B", "callback": _labels}


@click.command("image-train")
@click.argument("sheet", type=EXISTING_FILE)
@click.option("--modality", required=True, type=RIG, help="The kind of spectra.")
@click.option("--tumour", "--positive", "positive", help="The labels that score high.", **_CLASS)
@click.option("--non-tumour", "--negative", "negative", help="The labels that score low.", **_CLASS)
@click.option("--out", required=True, type=NEW_FILE, help="The model file.")
@click.option("--report", type=NEW_FILE, help="Write each case's histograms as an HTML page.")
@click.option(
    "--assume-independent",
    is_flag=True,
    help="Leave out rectangles, not cases. The figures may then be far too good.",
)
@range_option
@click.option(
    "--c",
    type=click.FloatRange(0, min_open=True),
    help="The SVM's cost of an error. Default: 20 over the number of pixels.",
)
@click.option(
    "--scratch",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where a large library is kept while it trains. Default: the model's folder.",
)
@ceiling_options
@screen_option
@preparation_option
@width_option
@cluster_option
@reading_options(without=("label_sheet",))
@json_option
def image_train(
    sheet: Path,
    out: Path,
    report: Path | None,
    scratch: Path | None,
    ceilings: dict[str, float],
    as_json: bool,
    **options: Any,
) -> None:
    """Train on labelled rectangles of maps, leaving one case out at a time.

    SHEET has the columns file, case, label, x0, y0, x1 and y1.
    """
    from ... import imaging
    from ...spectra import atomic_path

    rectangles = imaging.read_rectangles(sheet)
    maps = {rectangle.file for rectangle in rectangles}
    check_outputs({"--out": out, "--report": report}, sheet, *maps)
    out.parent.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        found = imaging.train_on_maps(
            rectangles, scratch=scratch or out.parent, progress=progress, **ceilings, **options
        )
    found.model.save(out)
    if report:
        with atomic_path(report) as page:
            page.write_text(imaging.training_report(found), encoding="utf-8")
    card, thresholds, cases = found.model.card, found.model.thresholds, found.by_case()
    for warning in card.warnings:
        note(f"Warning: {warning}")
    if as_json:
        intervals = {name: figure[1:] for name, figure in found.figures.items()}
        print_json(
            {
                "model": out,
                **card.model_dump(exclude={"wavenumbers_cm1"}),
                "validation": {**card.validation, "intervals": intervals},
                "cases": cases,
                "thresholds": vars(thresholds),
                "unusable": found.unusable,
                "contaminated": found.contaminated,
                "left_out": found.left_out,
                "report": report,
            }
        )
        return
    click.echo(
        f"Trained on {found.case.size:,} pixels; {found.unusable:,} were empty, missing or clipped."
    )
    if found.left_out:
        others = (f"{count} {label or 'unlabelled'}" for label, count in found.left_out.items())
        click.echo(f"Rectangles left out: {', '.join(others)}.")
    click.echo()
    header = ("Left out", "pixels", "positive", "errors at 0", "missed", "error rate")
    print_table(header, [[*row.values()] for row in cases])
    click.echo()
    print_table(
        ("", "value", "95% interval from", "to"),
        [figure_row(n, n, f) for n, f in found.figures.items()],
    )
    assert found.model.validation is not None
    print_missed(found.model.validation.missed_by_fraction)
    click.echo(f"\nScores from {thresholds.low:.3g} to {thresholds.high:.3g} are uncertain.")
    click.echo(f"Wrote {out}")
