"""How each spectrum fared when its patient was held out of everything that was fitted."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...spectra.wording import counted
from ..evidence import tradeoffs
from ..evidence.faces import face_figures
from ..evidence.growth import CurvePoint, patients_needed
from ..model.decision import NON_TUMOUR, OUTCOMES, TUMOUR, Assessment, Ceilings, Thresholds
from . import metrics
from .study import Study


@dataclass(frozen=True, eq=False)
class Validation:
    """The arrays follow the rows of `study`, and are coded as in `Assessment`."""

    study: Study
    assessment: Assessment
    thresholds: tuple[Thresholds | None, ...]
    """Those of each fold, set on the other folds' patients; None if they were too few."""
    ceilings: Ceilings
    mixed: dict[float, Assessment]
    """Held-out tumour mixed with other tissue, by the tumour's share."""
    named: NDArray[np.str_] | None = None
    """The label that each spectrum was found most like, if the model names one."""
    curve: tuple[CurvePoint, ...] = ()

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """A spectrum with no score is no evidence either way, and counts as 0."""
        return np.nan_to_num(self.assessment.scores)

    @property
    def outcomes(self) -> NDArray[np.uint8]:
        return self.assessment.outcomes

    @property
    def reasons(self) -> NDArray[np.uint8]:
        return self.assessment.reasons

    @cached_property
    def figures(self) -> dict[str, metrics.Figure]:
        study = self.study
        truth = study.is_tumour, study.patient
        found = metrics.figures(self.scores, self.outcomes, *truth)
        alone = study.patient.max() + 1 == study.patient.size
        found["patient_auc"] = found["auc"] if alone else metrics.patient_auc(self.scores, *truth)
        return found | face_figures(self.outcomes, *truth, study.plan)

    @property
    def missed_by_fraction(self) -> dict[str, float]:
        """The share of spots called non-tumour, by the tumour's share of the spot."""
        outcomes = {share: each.outcomes for share, each in self.mixed.items()}
        outcomes[1.0] = self.outcomes[self.study.is_tumour]
        return {str(share): float(np.mean(each == NON_TUMOUR)) for share, each in outcomes.items()}

    @property
    def values(self) -> dict[str, Any]:
        found = {name: None if math.isnan(f.value) else f.value for name, f in self.figures.items()}
        # Whoever approves a model must not take "none seen" for "never".
        for name in ("involved_face_missed", "involved_specimen_missed"):
            found[f"{name}_at_most"] = self.figures[name].high
        return {**found, **vars(self.study.plan), "missed_by_fraction": self.missed_by_fraction}

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each true class, the number of spectra with each outcome."""
        return self._count(np.arange(self.scores.size))

    @property
    def by_label(self) -> dict[str, dict[str, int]]:
        """The same for each original label, with those of tumour first."""
        labels, tumour = self.study.labels, self.study.is_tumour
        names = [*np.unique(labels[tumour]).tolist(), *np.unique(labels[~tumour]).tolist()]
        return {name: _tally(self.outcomes[labels == name]) for name in names}

    @property
    def by_batch(self) -> dict[str, dict[str, dict[str, int]]] | None:
        if (batches := self.study.batches) is None:
            return None
        return {
            name: self._count(np.flatnonzero(batches.batch == number))
            for number, name in enumerate(batches.names.tolist())
        }

    @property
    def confusion(self) -> dict[str, dict[str, int]] | None:
        """For each original label, how often each was named. No result names none."""
        if self.named is None:
            return None
        named, labels = np.where(self.reasons == 0, self.named, ""), self.study.labels
        known = list(self.by_label)
        names = [*known, *sorted({*named.tolist()} - {*known, ""})]
        return {
            label: {name: int((named[labels == label] == name).sum()) for name in names}
            for label in known
        }

    @property
    def patients_needed(self) -> dict[str, int | None]:
        """With tumour, to show the study's target for each of three readings of sensitivity."""
        study, tumour = self.study, self.study.is_tumour
        hits = {
            "not_missed": self.outcomes != NON_TUMOUR,
            "tumour_called": self.outcomes == TUMOUR,
            "sensitivity": self.scores > 0,
        }
        return {
            name: patients_needed(each[tumour], study.patient[tumour], study.target_sensitivity)
            for name, each in hits.items()
        }

    @cached_property
    def by_sites(self) -> dict[int, dict[str, float]]:
        return tradeoffs.by_sites(self, self.outcomes)

    @cached_property
    def by_ceilings(self) -> list[dict[str, float]]:
        """Other ceilings, each with the figures that it would give at the planned sites."""
        sites = self.study.plan.sites_per_face
        return [
            ceilings | tradeoffs.faces_of(self, outcomes, sites)
            for ceilings, outcomes in tradeoffs.other_settings(self)
        ]

    def by_patient(self) -> list[dict[str, Any]]:
        """Each patient's name, fold, number of spectra, mean score, errors at 0, and counts."""
        study = self.study
        order = np.argsort(study.patient, kind="stable")
        names = study.spectra.patients or [""] * order.size
        return [
            {
                "patient": names[rows[0]] or f"row {study.rows[rows[0]] + 1}",
                "fold": int(study.fold[rows[0]]),
                "spectra": rows.size,
                "mean_score": float(self.scores[rows].mean()),
                "errors": int(((self.scores[rows] > 0) != study.is_tumour[rows]).sum()),
                "counts": self._count(rows),
            }
            for rows in np.split(order, np.cumsum(np.bincount(study.patient))[:-1])
        ]

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.study.warnings, *self.shortfalls)

    @property
    def shortfalls(self) -> tuple[str, ...]:
        """The warnings that come from the results, and not from the study's design."""
        notes, tested = [], "new" if self.study.frozen else "held-out"
        auc, missed, decided = (self.figures[name] for name in ("auc", "missed", "decided"))
        if auc.low <= 0.5:
            notes.append(
                f"The AUC's interval ({auc.low:.2f} to {auc.high:.2f}) reaches 0.5: this study "
                "does not show that the model is better than chance."
            )
        if None in self.thresholds:
            notes.append(
                "There are too few patients to set thresholds inside every fold. Such folds count "
                "as uncertain, so the study does not show how often the thresholds miss tumour."
            )
        elif decided.value < 0.5:
            notes.append(
                f"Weak model: it decides only {decided.value:.0%} of {tested} spectra, and will "
                "mostly say uncertain."
            )
        ceilings, fraction = self.ceilings, float(self.ceilings.mixed_fraction)
        mixed = self.missed_by_fraction[str(fraction)]
        for what, call, figure, ceiling in (
            ("tumour spectra", "non-tumour", missed, ceilings.max_missed),
            (
                f"spots that are {fraction:.0%} tumour",
                "non-tumour",
                metrics.Figure(mixed, 0, 1),
                ceilings.max_missed_mixed,
            ),
            (
                "non-tumour spectra",
                "tumour",
                self.figures["false_alarms"],
                ceilings.max_false_alarms,
            ),
        ):
            if figure.value > 1.5 * ceiling or figure.low > ceiling:
                notes.append(
                    f"In {tested} patients, {figure.value:.0%} of {what} were called {call}. The "
                    f"aim is at most {ceiling:.0%}. Training on more patients may help."
                )
        if (cleared := self.figures["clean_face_cleared"].value) < 0.5 <= decided.value:
            notes.append(
                f"A face of {counted(self.study.plan.sites_per_face, 'site')} with no tumour would "
                f"be cleared only {cleared:.0%} of the time. The validation report "
                "(`--report`) shows what other thresholds and numbers of sites would give."
            )
        return tuple(notes)

    def summary(self) -> dict[str, Any]:
        study = self.study
        return {
            **self.values,
            "intervals": {name: [f.low, f.high] for name, f in self.figures.items()},
            "counts": self.counts,
            "by_label": self.by_label,
            "by_batch": self.by_batch,
            "confusion": self.confusion,
            "by_sites": {str(sites): each for sites, each in self.by_sites.items()},
            "by_ceilings": self.by_ceilings,
            "target_sensitivity": study.target_sensitivity,
            "patients_needed": self.patients_needed,
            "learning_curve": [{"patients": n, **auc._asdict()} for n, auc in self.curve],
            "spectra": self.scores.size,
            "patients": None if study.assume_independent else int(study.patient.max()) + 1,
            "folds": len(self.thresholds),
            "assume_independent": study.assume_independent,
            "simulated": study.spectra.simulated,
        }

    def _count(self, rows: NDArray) -> dict[str, dict[str, int]]:
        outcomes, tumour = self.outcomes[rows], self.study.is_tumour[rows]
        return {"tumour": _tally(outcomes[tumour]), "non-tumour": _tally(outcomes[~tumour])}


def _tally(outcomes: NDArray) -> dict[str, int]:
    return {str(name): int((outcomes == code).sum()) for code, name in enumerate(OUTCOMES)}
