"""The HTML report of one model's validation."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...spectra import InputError, atomic_path, write_sheet
from ...spectra.report import render
from ..evidence.cohort import cohort_warnings
from ..methods.svm.kernel_scorer import KernelScorer
from ..methods.tree.scorer import TreeScorer
from ..model.decision import OUTCOMES, REASONS
from ..model.model import Model
from ..model.scorer import LinearScorer
from ..training.evaluate import Comparison
from ..training.study import Study
from ..training.validation import Validation
from . import evidence_figures, explain
from . import figures as report_figures

_MAX_OUTLIERS_LISTED = 50


@dataclass(frozen=True, eq=False)
class ValidationReport:
    """One validation of a model: as a page, as figures for a paper, and as a sheet of scores."""

    model: Model
    validation: Validation

    @cached_property
    def figures(self) -> dict[str, Figure]:
        model, validation, study = self.model, self.validation, self.validation.study
        drawn = {
            "scores": report_figures.held_out_scores(model, validation),
            "faces": evidence_figures.faces_by_sites(validation),
            "mixed-spots": evidence_figures.misses_by_fraction(validation),
            "bands": report_figures.means_and_contributions(model, study, self._shares),
        }
        if validation.curve:
            drawn["learning-curve"] = evidence_figures.learning_curve(validation)
        if not study.assume_independent:
            drawn["patients"] = report_figures.patient_scores(model, validation)
        if isinstance(tree := model.scorer, TreeScorer):
            drawn["pruning"] = report_figures.pruning_curve(tree)
            if tree.splits.size < report_figures.MAX_LEAVES_DRAWN:
                drawn["tree"] = report_figures.tree_drawing(model, tree)
        return drawn

    def page(self) -> str:
        model, validation, study = self.model, self.validation, self.validation.study
        scorer, shares = model.scorer, self._shares
        svm = scorer if isinstance(scorer, KernelScorer) and not study.frozen else None
        patients = [] if study.assume_independent else validation.by_patient()
        return render(
            "margent.classifier",
            "validation.html",
            model=model,
            study=study,
            validation=validation,
            warnings=cohort_warnings(model, validation) if study.frozen else model.card.warnings,
            refusals=_refusals(validation),
            pictures=self.figures,
            linear=isinstance(scorer, LinearScorer),
            gap=shares.sum(),
            bands=[
                (explain.feature(model, at), shares[at]) for at in explain.strongest(model, shares)
            ],
            settings=explain.settings(model),
            tree=_tree(model, scorer) if isinstance(scorer, TreeScorer) else None,
            outliers=_outliers(study, svm) if svm else [],
            patients=sorted(patients, key=_harm, reverse=True),
        )

    def save_page(self, path: Path) -> None:
        with atomic_path(path) as scratch:
            scratch.write_text(self.page(), encoding="utf-8")

    def save_figures(self, folder: Path) -> None:
        for name, figure in self.figures.items():
            # Text stays text, so that it can be edited for a journal.
            with (
                atomic_path(folder / f"{name}.svg") as scratch,
                rc_context({"svg.fonttype": "none"}),
            ):
                figure.savefig(scratch, format="svg")

    def save_scores(self, path: Path) -> None:
        validation, study = self.validation, self.validation.study
        batches, named = study.batches, validation.named
        columns = {
            "sample_id": study.spectra.sample_ids or study.rows + 1,
            "patient": study.spectra.patients,
            "label": study.labels,
            "class": np.where(study.is_tumour, "tumour", "non-tumour"),
            "batch": batches and batches.names[batches.batch],
            "fold": None if study.frozen else study.fold + 1,
            "score": validation.assessment.scores,
            "outcome": [OUTCOMES[code] for code in validation.outcomes],
            "reason": [REASONS[code] for code in validation.reasons],
            "named": None if named is None else np.where(validation.reasons == 0, named, ""),
        }
        columns = {name: values for name, values in columns.items() if values is not None}
        write_sheet(path, [*columns], zip(*columns.values(), strict=True))

    @cached_property
    def _shares(self) -> NDArray[np.float64]:
        study = self.validation.study
        rows = study.prepare(self.model.chain)
        classes = [rows[(study.is_tumour == side) & np.isfinite(rows[:, 0])] for side in (1, 0)]
        if not all(map(len, classes)):
            return np.zeros(rows.shape[1])
        return explain.contribution_spectrum(self.model.scorer, *classes)


def validation_report(model: Model, validation: Validation | None = None) -> str:
    """One self-contained page, for a model that has just been trained or for a cohort's results."""
    if (validation := validation or model.validation) is None:
        raise InputError("A model file keeps no held-out results. Train again with --report.")
    return ValidationReport(model, validation).page()


def _harm(patient: dict[str, Any]) -> tuple[int, int, float, int]:
    """Misses come first, then false alarms, wrong leanings, and spectra left without a call."""
    counts = patient["counts"]
    wrong = counts["tumour"]["non-tumour"], counts["non-tumour"]["tumour"]
    undecided = sum(each["uncertain"] + each["no-result"] for each in counts.values())
    return *wrong, patient["errors"] / patient["spectra"], undecided


def _refusals(validation: Validation) -> dict[str, Counter]:
    """For each true class, how often each reason gave no result."""
    is_tumour = validation.study.is_tumour
    return {
        truth: Counter(str(REASONS[code]) for code in validation.reasons[members] if code)
        for truth, members in (("tumour", is_tumour), ("non-tumour", ~is_tumour))
    }


def _tree(model: Model, tree: TreeScorer) -> dict[str, Any]:
    used = Counter(tree.column[tree.splits].tolist())
    ranked = zip(tree.peaks.tolist(), tree.p_values, tree.importance, strict=True)
    return {
        "rules": explain.tree_rules(model, tree),
        "peaks": [(explain.feature(model, at), p, share, used[at]) for at, p, share in ranked],
    }


def _outliers(study: Study, svm: KernelScorer) -> list[tuple[str, str, int]]:
    ids, scores = study.spectra.sample_ids, svm.outlier_scores
    count = min((scores > svm.outlier_limit).sum(), _MAX_OUTLIERS_LISTED)
    return [
        (
            ids[int(row)] if ids else f"row {study.rows[row] + 1}",
            "tumour" if study.is_tumour[row] else "non-tumour",
            int(scores[row]),
        )
        for row in np.argsort(-scores, kind="stable")[:count]
    ]


def comparison_report(comparison: Comparison) -> str:
    return render(
        "margent.classifier",
        "comparison.html",
        comparison=comparison,
        roc_figure=report_figures.roc_curves(comparison.ranked),
    )
