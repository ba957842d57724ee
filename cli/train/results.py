"""What a command that validates a model writes and prints."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...spectra.wording import counted
from ..common.options import NEW_FILE, Decorator, together
from ..common.output import print_json, print_table
from ..common.output_paths import check_outputs
from .protections import figure_row, print_faces, print_missed

if TYPE_CHECKING:
    from ...classifier import Model, Validation

_OUTCOMES = ("tumour", "non-tumour", "uncertain", "no-result")
_FIGURE_NAMES = {
    "auc": "AUC",
    "patient_auc": "AUC of patients' mean scores",
    "balanced_accuracy": "Balanced accuracy if forced to decide",
    "sensitivity": "Sensitivity if forced to decide",
    "specificity": "Specificity if forced to decide",
    "decided": "Spectra decided",
    "missed": "Tumour called non-tumour",
    "false_alarms": "Non-tumour called tumour",
    "ppv": "Tumour calls that are right (PPV)",
    "npv": "Non-tumour calls that are right (NPV)",
}


@dataclass(frozen=True)
class ReportFiles:
    report: Path | None = None
    figures: Path | None = None
    scores: Path | None = None

    def check(self, out: Path | None, options: dict[str, Any], *inputs: Path | None) -> None:
        """That these and the model `out` overwrite neither each other nor what is read."""
        outputs = {"--out": out, "--report": self.report, "the scores": self.scores}
        read = filter(None, (options["batch_sheet"], *inputs))
        check_outputs(outputs, options["table"], *read, reading=options["reading"])

    def write(self, model: "Model", validation: "Validation") -> None:
        if not self.written:
            return
        from ...classifier.reports.validation import ValidationReport

        made = ValidationReport(model, validation)
        for path, save in (
            (self.scores, made.save_scores),
            (self.report, made.save_page),
            (self.figures, made.save_figures),
        ):
            if path:
                save(path)

    @property
    def written(self) -> list[str]:
        return [str(path) for path in vars(self).values() if path]


def report_options(*scores_names: str) -> Decorator:
    """Gives the command `files`. `scores_names` are other names for --scores."""

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def gathered(*arguments: Any, report: Any, figures: Any, scores: Any, **rest: Any) -> Any:
            return command(*arguments, files=ReportFiles(report, figures, scores), **rest)

        return together(
            click.option("--report", type=NEW_FILE, help="Also write an HTML validation report."),
            click.option(
                "--figures",
                type=click.Path(file_okay=False, path_type=Path),
                help="Also save each of the report's figures as SVG in this folder.",
            ),
            click.option(
                *(*scores_names, "--scores", "scores"),
                type=NEW_FILE,
                help="Also write each spectrum's held-out score and outcome as CSV.",
            ),
        )(gathered)

    return decorate


def deliver(model: "Model", out: Path, files: ReportFiles, as_json: bool) -> None:
    """Write a model that has just been validated, and say how it fared."""
    validation = model.validation
    assert validation is not None
    model.save(out)
    files.write(model, validation)
    if as_json:
        print_json(described(model, out, validation, files))
        return
    from ...classifier.reports.explain import describe

    print_validation(f"Trained {model.method}", validation)
    click.echo(
        f"\nScores from {model.thresholds.low:.3g} to {model.thresholds.high:.3g} are uncertain. "
        "A lower score is also uncertain if the spectrum is unusual."
    )
    if description := describe(model):
        click.echo(f"\n{description}")
    print_ending(model, model.card.warnings, [str(out), *files.written])


def described(
    model: "Model", path: Path, validation: "Validation", files: ReportFiles
) -> dict[str, Any]:
    study = validation.study
    return {
        "model": path,
        **model.card.model_dump(exclude={"wavenumbers_cm1"}),
        "validation": validation.summary(),
        "thresholds": vars(model.thresholds),
        "left_out": study.left_out,
        "contaminated": study.contaminated,
        "repeats": study.repeats,
        **vars(files),
    }


def print_ending(model: "Model", warnings: Iterable[str], written: list[str]) -> None:
    for warning in warnings:
        click.echo(f"\nWarning: {warning}")
    if model.card.bench_only:
        click.echo(f"\nWarning: The model is for the bench only, as {model.card.bench_only}.")
    if written:
        click.echo(f"\nWrote {' and '.join(written)}")


def print_validation(done: str, validation: "Validation") -> None:
    study, figures = validation.study, validation.figures
    units = "spectra" if study.assume_independent else "patients"
    patients = counted(study.patient.max() + 1, "patient")
    who = "no patient ids" if study.assume_independent else patients
    click.echo(f"{done} on {len(study.spectra)} spectra ({who}).")
    if study.left_out:
        labels = (f"{count} {name or 'unlabelled'}" for name, count in study.left_out.items())
        click.echo(f"Rows left out: {', '.join(labels)}.")
    if study.repeats:
        click.echo(f"Exact repeats dropped: {study.repeats}.")
    title = f"Held-out {units}, {len(validation.thresholds)} folds"
    _table(
        (f"New {units}" if study.frozen else title, "value", "95% interval from", "to"),
        [figure_row(words, name, figures[name]) for name, words in _FIGURE_NAMES.items()],
    )
    print_missed(validation.missed_by_fraction)
    _table(
        ("True label", *_OUTCOMES),
        [(label, *map(counts.get, _OUTCOMES)) for label, counts in validation.by_label.items()],
    )
    if confusion := validation.confusion:
        rows = [(label, *named.values()) for label, named in confusion.items()]
        _table(("True label, and the one named", *next(iter(confusion.values()))), rows)
    print_faces(validation.values, figures)
    if validation.curve:
        rows = [(point.patients, *point.auc) for point in validation.curve]
        _table((f"{units.capitalize()} learnt from", "AUC", "95% interval from", "to"), rows)
    _table(
        (
            f"To prove that over {study.target_sensitivity:.0%} of tumour is",
            f"{units} with tumour needed",
        ),
        [
            (words, needed or "the model does not reach that share")
            for words, needed in zip(
                ("not called non-tumour", "called tumour", "called tumour if forced to decide"),
                validation.patients_needed.values(),
                strict=True,
            )
        ],
    )


def _table(header: Any, rows: Any) -> None:
    click.echo()
    print_table(header, rows)
