"""`margent show`: what a file holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.columns import batch_sheet_option, with_column
from ..common.options import RIG
from ..common.output import json_option, note, print_json, print_table, progress_bars
from ..common.reading import reading_options

if TYPE_CHECKING:
    from ...spectra import Spectra


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the spectra to this .png, .svg or .pdf file.",
)
@click.option(
    "--view",
    type=click.Choice(["spectra", "means", "pca"], case_sensitive=False),
    default="spectra",
    help="Plot the spectra as they are (the default), each group's baseline-corrected mean, or "
    "the first two principal components.",
)
@click.option(
    "--by",
    default="label",
    metavar="COLUMN",
    help="Group by label (the default), patient or another column.",
)
@batch_sheet_option
@click.option(
    "--modality", type=RIG, help="The kind of spectra, for means and pca, if the file does not say."
)
@reading_options()
@json_option
def show(
    file: Path,
    plot: Path | None,
    view: str,
    by: str,
    batch_sheet: Path | None,
    modality: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Summarise and plot a file, or a folder of files, in its own units."""
    from ...spectra import read, refuse_overwrite
    from ...spectra.clipping import is_saturated
    from ...spectra.overview import describe, sketch

    if plot:
        refuse_overwrite(plot, file, reading.get("label_sheet"), reading.get("axis"), batch_sheet)
    elif view != "spectra":
        raise click.UsageError("--view is for a plot. Name its file with --plot.")
    with progress_bars() as progress:
        spectra = read(file, progress=progress, **reading)
    if plot:
        _plot(
            with_column(spectra, batch_sheet, by) if batch_sheet else spectra,
            plot,
            view,
            by,
            modality,
        )
    warnings = spectra.meta.get("warnings", ())
    for warning in warnings:
        note(warning)
    if as_json:
        fields = (
            "x y x_unit y_quantity modality sample_ids patients labels columns positions "
            "position_unit corrections simulated"
        )
        print_json(
            {name: getattr(spectra, name) for name in fields.split()}
            | {name: spectra.meta.get(name) for name in ("format", "laser_nm", "integration_s")}
            | {"saturated": is_saturated(spectra).tolist(), "warnings": warnings}
        )
        return
    first, *facts = describe(spectra).items()
    print_table(first, facts)
    click.echo(f"\n{sketch(spectra)}")


def _plot(spectra: "Spectra", path: Path, view: str, by: str, modality: str | None) -> None:
    from ...spectra.overview import save_plot, spectra_figure

    columns = {"label": spectra.labels, "patient": spectra.patients}
    columns |= {name.casefold(): values for name, values in spectra.columns.items()}
    if by.casefold() not in columns:
        raise click.UsageError(f"There is no column {by!r}. Choose from {', '.join(columns)}.")
    groups = columns[by.casefold()] or [""] * len(spectra)
    if view == "spectra":
        figure = spectra_figure(spectra, groups)
    elif modality := modality or spectra.modality:
        from ...classifier.reports.groups import groups_figure
        from ...protocol import Modality

        figure = groups_figure(spectra, groups, Modality(modality), view)
    else:
        raise click.UsageError("The spectra do not say how they were measured. Give --modality.")
    save_plot(figure, spectra, path)
