"""The options of every command that reads a labelled table, and the study that they make."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.case_choice import case_options, journal_spectra
from ..common.columns import batch_sheet_option, with_column
from ..common.options import RIG, Decorator, together
from ..common.output import data_dir_option, note
from ..common.reading import reading_options
from .protections import screen_option

if TYPE_CHECKING:
    from ...classifier import Study
    from ...spectra import Spectra


def _folds(text: str) -> int | str:
    if text not in ("patient", "batch") and not text.isdecimal():
        raise ValueError('give a number, "patient" or "batch"')
    return int(text) if text.isdecimal() else text


def wavenumber_range(text: str) -> tuple[float, float]:
    if text.count(":") != 1:
        raise ValueError("give it as LOW:HIGH, such as 600:1800")
    low, high = text.split(":")
    return float(low), float(high)


range_option = click.option(
    "--range",
    "range_cm1",
    type=wavenumber_range,
    metavar="LOW:HIGH",
    help="Use only these wavenumbers, in cm-1.",
)


def cohort_options(*, model_has_labels: bool) -> Decorator:
    """The table, its classes and what to report. `load_spectra` takes its share of them."""
    return together(
        click.argument("table", required=False, type=click.Path(exists=True, path_type=Path)),
        click.option(
            "--journal", is_flag=True, help="Use the labelled cases in the journal, not a TABLE."
        ),
        data_dir_option,
        case_options,
        *(
            click.option(
                f"--{name}",
                multiple=True,
                default=[] if model_has_labels else [name],
                metavar="A,B",
                help=f"The labels that count as {name}. Default: "
                + ("the model's." if model_has_labels else f"{name}."),
            )
            for name in ("tumour", "non-tumour")
        ),
        click.option(
            "--assume-independent",
            is_flag=True,
            help="Do without patient ids. The figures may then be far too good.",
        ),
        click.option(
            "--batch",
            metavar="COLUMN",
            help="A column, such as the day, to check. You are warned if it predicts the label. "
            "Default: `batch`, if there is one.",
        ),
        batch_sheet_option,
        click.option(
            "--sites-per-face",
            type=click.IntRange(1, 100),
            default=3,
            help="How many sites you will measure on each face. Default: 3.",
        ),
        click.option(
            "--faces",
            type=click.IntRange(1, 24),
            default=6,
            help="How many faces a specimen has. Default: 6.",
        ),
        click.option(
            "--target-sensitivity",
            type=click.FloatRange(0, 1, min_open=True, max_open=True),
            default=0.9,
            help="Say how many patients are needed to prove this sensitivity. Default: 0.9.",
        ),
        reading_options(),
    )


fold_options = together(
    click.option(
        "--exploratory",
        is_flag=True,
        help="Allow as few as three patients a class. The model cannot be approved.",
    ),
    click.option(
        "--folds",
        type=_folds,
        default="5",
        metavar="N|patient|batch",
        help="How many groups of patients to hold out in turn (default 5). Give patient or batch "
        "to hold out one at a time.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0),
        default=0,
        help="Another number divides the patients into other folds.",
    ),
    screen_option,
)

study_options = together(
    cohort_options(model_has_labels=False),
    click.option("--modality", type=RIG, help="The kind of spectra, if the file does not say."),
    range_option,
    fold_options,
)
"""Adds the table and the options that `load_study` takes."""


def load_spectra(options: dict[str, Any]) -> "Spectra":
    """Takes the options that say where the spectra are out of `options`."""
    from ...spectra import read

    names = ("table", "journal", "choice", "data_dir", "reading", "batch_sheet")
    table, journal, choice, data_dir, reading, sheet = map(options.pop, names)
    if journal == (table is not None):
        raise click.UsageError("Give either a TABLE or --journal.")
    if table is None:
        spectra = journal_spectra(data_dir, choice, to_train=True)
    elif choice:
        raise click.UsageError("A TABLE has no cases to choose from. Choose when you export it.")
    else:
        spectra = read(table, **reading)
    if journal and not {"tumour", "non-tumour"} & {*(spectra.labels or ())}:
        raise click.ClickException(
            "No site in the journal has a diagnosis yet. Write a sheet for the pathologist with "
            "`margent labels worklist`, and take it in with `margent labels import`."
        )
    if not journal:  # the journal's remarks become the study's own warnings
        for warning in spectra.meta.get("warnings", ()):
            note(warning)
    return with_column(spectra, sheet, options["batch"] or "batch") if sheet else spectra


def load_study(modality: str | None, **options: Any) -> "Study":
    from ...classifier import Study

    spectra = load_spectra(options)
    if not (modality := modality or spectra.modality):
        raise click.UsageError("The spectra do not say how they were measured. Give --modality.")
    return Study.of(spectra, modality=modality, **options)
